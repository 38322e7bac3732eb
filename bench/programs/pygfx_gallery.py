"""Draws a ring of textured, lit and shadowed shapes with pygfx, and reports as compare.py expects."""
import json
import math
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pygfx as gfx
from rendercanvas.offscreen import RenderCanvas

SIZE = (1280, 720)
FRAMES = 16
SHAPES = 9


def stripes(hue: float) -> Any:
    """A texture of diagonal stripes, with mipmaps."""
    y, x = np.indices((512, 512))
    shade = np.where((x + y) // 16 % 2 == 0, 255, 150)[..., None]
    texels = (shade * np.array(gfx.Color.from_hsv(hue, 0.5, 1).rgba)).astype(np.uint8)
    texels[..., 3] = 255
    return gfx.Texture(texels, dim=2, generate_mipmaps=True)


def gallery() -> Any:
    scene = gfx.Scene()
    ring = [(6 * math.cos(n * math.tau / SHAPES), 1.5, 6 * math.sin(n * math.tau / SHAPES)) for n in range(SHAPES)]
    shapes = [gfx.torus_knot_geometry(0.9, 0.25, 128, 16), gfx.sphere_geometry(1.2, 48, 24), gfx.box_geometry(2, 2, 2)]
    placed = [(gfx.box_geometry(30, 0.2, 30), (0, 0, 0)), *((shapes[n % 3], at) for n, at in enumerate(ring))]
    for n, (geometry, position) in enumerate(placed):
        mesh = gfx.Mesh(geometry, gfx.MeshStandardMaterial(map=stripes(n / len(placed)), roughness=0.4))
        mesh.local.position = position
        mesh.cast_shadow = mesh.receive_shadow = True
        scene.add(mesh)
    lamp = gfx.SpotLight(intensity=4, angle=0.9, cast_shadow=True)
    lamp.local.position = (4, 14, 5)
    scene.add(lamp, gfx.AmbientLight(intensity=0.4))
    return scene


def main() -> None:
    canvas, scene, camera = RenderCanvas(size=SIZE, pixel_ratio=1), gallery(), gfx.PerspectiveCamera(55)
    renderer = gfx.WgpuRenderer(canvas, pixel_ratio=1)
    camera.local.position = (0, 9, 13)
    camera.look_at((0, 0, 1))
    canvas.request_draw(lambda: renderer.render(scene, camera))
    ends = [time.perf_counter()]
    for _ in range(FRAMES):
        picture = canvas.draw()
        ends.append(time.perf_counter())
    Path(sys.argv[1]).write_bytes(np.asarray(picture).tobytes())
    frames = (1000 * np.diff(ends)).tolist()
    print("FRAMES", json.dumps({"device": renderer.device.adapter.info["device"], "milliseconds": frames}))


main()
