# Draws two rows of columns under three lights with shadows, and reports as compare.py expects.
extends SceneTree

const FRAMES: int = 16
const COLUMNS: int = 12


func place(node: Node3D, position: Vector3, pitch: float = 0.0) -> void:
	node.position = position
	node.rotation_degrees.x = pitch
	root.add_child(node)


func place_mesh(mesh: PrimitiveMesh, position: Vector3, hue: float, texture: Texture2D) -> void:
	var material := StandardMaterial3D.new()
	material.albedo_color = Color.from_hsv(hue, 0.3, 0.9)
	material.albedo_texture = texture
	material.roughness = 0.5
	var instance := MeshInstance3D.new()
	instance.mesh = mesh
	instance.material_override = material
	place(instance, position)


func marble() -> Texture2D:
	var image := FastNoiseLite.new().get_image(512, 512)
	image.convert(Image.FORMAT_RGBA8)
	image.generate_mipmaps()
	return ImageTexture.create_from_image(image)


func build() -> void:
	var texture := marble()
	var paving := PlaneMesh.new()
	paving.size = Vector2(40, 60)
	place_mesh(paving, Vector3.ZERO, 0.1, texture)
	for row: int in COLUMNS:
		for side: int in [-3, 3]:
			var hue := float(row) / COLUMNS
			place_mesh(CylinderMesh.new(), Vector3(side, 1, -2 * row), hue, texture)
			place_mesh(SphereMesh.new(), Vector3(side, 2.5, -2 * row), hue, null)

	for light: Light3D in [DirectionalLight3D.new(), OmniLight3D.new(), SpotLight3D.new()]:
		light.shadow_enabled = true
		place(light, Vector3(1, 3, -1), -55)

	var camera := Camera3D.new()
	camera.environment = Environment.new()
	camera.environment.background_mode = Environment.BG_SKY
	camera.environment.sky = Sky.new()
	camera.environment.sky.sky_material = ProceduralSkyMaterial.new()
	camera.environment.glow_enabled = true
	place(camera, Vector3(0, 2.5, 4), -15)


func _initialize() -> void:
	build()
	var milliseconds: Array[float] = []
	for _frame: int in FRAMES:
		var start := Time.get_ticks_usec()
		await RenderingServer.frame_post_draw
		milliseconds.append((Time.get_ticks_usec() - start) / 1000.0)
	var file := FileAccess.open(OS.get_cmdline_user_args()[0], FileAccess.WRITE)
	file.store_buffer(root.get_texture().get_image().get_data())
	file.close()
	var device := RenderingServer.get_video_adapter_name()
	print("FRAMES ", JSON.stringify({"device": device, "milliseconds": milliseconds}))
	quit()
