//! The `rays` demo: builds the scene and the ray tracing pipeline for the path tracer in `cli/shaders/demo_rays.glsl`.

use super::{Picture, timed, words};
use ash::vk::ShaderStageFlags as Stages;
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator, ProgressStyle};
use tachylite_harness::{Dispatch, Geometry, Gpu, Instance, RayOptions, ShaderRecord, TriangleMesh};

pub const MODULE: &[u8] = include_bytes!("../../shaders/demo_rays.spv");

// Material types and instance custom indices. They must match the shader's.
const MATTE: u32 = 0;
const METAL: u32 = 1;
const GLASS: u32 = 2;
const GLOSSY: u32 = 3;
const KNOT: u32 = 1;
const FLOOR: u32 = 2;

/// The colour and the material type in each hit group record. The first is the floor's, the second the knot's, and the
/// rest are for spheres.
const MATERIALS: [([f32; 3], u32); 8] = [
    ([0.5, 0.48, 0.45], MATTE),
    ([0.98, 0.7, 0.27], METAL),
    ([0.96, 0.99, 0.98], GLASS),
    ([0.85, 0.87, 0.9], METAL),
    ([0.008, 0.008, 0.012], GLOSSY),
    ([0.7, 0.05, 0.03], GLOSSY),
    ([0.03, 0.2, 0.45], GLOSSY),
    ([0.8, 0.78, 0.7], MATTE),
];

/// The position on the floor, the radius and the hit record index of each sphere: three large ones, and a spiral of
/// small ones.
fn spheres() -> impl Iterator<Item = ([f32; 2], f32, u32)> {
    const LARGE: [([f32; 2], f32, u32); 3] = [([-4.4, 2.6], 1.5, 2), ([5.6, -1.0], 1.9, 3), ([3.9, 4.6], 0.95, 4)];
    let small = (4..160u32).map(|number| {
        let (distance, angle) = (1.25 * (number as f32).sqrt(), 2.399_963 * number as f32);
        (
            [distance * libm::cosf(angle), distance * libm::sinf(angle) - 5.0],
            0.22 + 0.03 * (number * 7 % 8) as f32,
            2 + number % 6,
        )
    });
    let is_clear = |&([x, z], radius, _): &([f32; 2], f32, u32)| {
        let knot = [([-1.6, 0.0], 1.0, 0), ([1.6, 0.0], 1.0, 0)];
        LARGE.iter().chain(&knot).all(|([u, v], other, _)| libm::hypotf(x - u, z - v) > radius + other)
    };
    LARGE.into_iter().chain(small.filter(is_clear))
}

pub fn render(gpu: &Gpu, [width, height]: [u32; 2], samples: u32) -> anyhow::Result<Picture> {
    let (mesh, corners) =
        (TriangleMesh::knot(600, 40), [[-1.0, 0.0, -1.0], [-1.0, 0.0, 1.0], [1.0, 0.0, 1.0], [1.0, 0.0, -1.0]]);
    let floor = Geometry::Triangles { vertices: &corners, indices: &[[0, 1, 2], [0, 2, 3]], is_opaque: true };
    let [floor, knot, sphere] =
        [floor, mesh.geometry(true), Geometry::Boxes(&[[[-1.0; 3], [1.0; 3]]])].map(|it| gpu.structure(&[it]));
    let (floor, knot, sphere) = (floor?, knot?, sphere?);
    let mut instances = vec![
        Instance { custom_index: FLOOR, ..Instance::new(&floor, 200.0, [0.0; 3]) },
        Instance { custom_index: KNOT, record: 1, ..Instance::new(&knot, 1.0, [0.0, 3.5, 0.0]) },
    ];
    instances.extend(
        spheres().map(|([x, z], radius, record)| Instance { record, ..Instance::new(&sphere, radius, [x, radius, z]) }),
    );
    let world = gpu.structure(&[Geometry::Instances(&instances)])?;

    let module = words(MODULE);
    let [generation, miss, closest_hit, intersection] =
        [Stages::RAYGEN_KHR, Stages::MISS_KHR, Stages::CLOSEST_HIT_KHR, Stages::INTERSECTION_KHR]
            .map(|stage| (stage, &module[..]));
    let (hit, materials) = (
        [closest_hit, intersection],
        MATERIALS.map(|(colour, kind)| [bytemuck::bytes_of(&colour), &kind.to_ne_bytes()].concat()),
    );
    let hits: Vec<_> = (0..)
        .zip(&materials)
        .map(|(at, data)| ShaderRecord { shaders: &hit[..if at < 2 { 1 } else { 2 }], data })
        .collect();
    let tables = [
        &[ShaderRecord { shaders: &[generation], data: &[] }],
        &[ShaderRecord { shaders: &[miss], data: &[] }],
        &hits[..],
        &[],
    ];
    let (pipeline, compiling) = timed(|| gpu.ray_tracing_pipeline(&RayOptions { tables, recursion: 1, buffers: 3 }))?;

    let sums = gpu.buffer(&vec![0; width as usize * height as usize * size_of::<[f32; 3]>()])?;
    let (normals, indices) =
        (gpu.buffer(bytemuck::cast_slice(&mesh.normals))?, gpu.buffer(bytemuck::cast_slice(&mesh.indices))?);
    let trace = |pass: u32| {
        let push_constants = &[&world.address().to_ne_bytes()[..], &pass.to_ne_bytes()].concat();
        let (buffers, workgroups) = (&[&sums, &normals, &indices], [width, height, 1]);
        gpu.record(&[Dispatch { pipeline: &pipeline, buffers, images: &[], push_constants, workgroups }])?.run()
    };
    let style = ProgressStyle::with_template("tracing  {bar:40} {pos}/{len} samples, {eta} left")?;
    let bar = ProgressBar::new(samples.into()).with_style(style).with_finish(ProgressFinish::AndClear);
    let ((), running) = timed(|| (0..samples).progress_with(bar).try_for_each(trace))?;

    let sums: Vec<[f32; 3]> = bytemuck::pod_collect_to_vec(&sums.read());
    let pixel = |sum: [f32; 3]| sum.map(|light| encode(light / samples as f32)).into_iter().chain([u8::MAX]);
    Ok(Picture { rgba: sums.into_iter().flat_map(pixel).collect(), compiling, running })
}

/// Tone maps linear radiance to a byte, with a gamma of 2.
fn encode(light: f32) -> u8 {
    (255.0 * (light / (1.0 + light * light).sqrt()).sqrt()).round() as u8
}
