//! Ray tracing. `shaders/tests/rays/cast.glsl` casts the rays of the tests that need no pipeline.

mod pipelines;
mod queries;
mod stored;
mod structures;

pub use queries::sensitive_hits;
pub use structures::measure;

use crate::session::Session;
use crate::shaders;
use bytemuck::{Pod, Zeroable};
use std::sync::LazyLock;
use tachylite_harness::{AccelerationStructure, ComputeOptions, Dispatch, Error, Geometry};

const OPAQUE: u32 = 1;
const NO_OPAQUE: u32 = 2;
const FIRST_HIT: u32 = 4;
const SKIP_CLOSEST_HIT: u32 = 8;

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
struct Ray {
    origin: [f32; 3],
    near: f32,
    direction: [f32; 3],
    far: f32,
    flags: u32,
    mask: u32,
    every: u32,
    unused: u32,
}

impl Ray {
    fn new(origin: [f32; 3], direction: [f32; 3]) -> Self {
        Self { origin, near: 0.0, direction, far: f32::INFINITY, flags: 0, mask: 0xff, every: 1, unused: 0 }
    }

    /// From the plane z = 0, along z.
    fn at(x: f32, y: f32) -> Self {
        Self::new([x, y, 0.0], [0.0, 0.0, 1.0])
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
struct HitResult {
    /// Zero for a miss, one for a triangle and two for a box.
    ty: u32,
    instance: u32,
    custom: u32,
    record: u32,
    geometry: u32,
    primitive: u32,
    is_front: u32,
    candidates: u32,
    object_point: [f32; 3],
    t: f32,
    world_point: [f32; 3],
    opaque_boxes: u32,
    weights: [f32; 2],
    unused: [f32; 2],
}

fn try_cast(session: &Session, world: u64, rays: &[Ray]) -> Result<Vec<HitResult>, Error> {
    static SHADER: LazyLock<Vec<u32>> = LazyLock::new(|| shaders::compile("rays/cast.comp"));
    let gpu = &session.gpu;
    let (input, output) =
        (gpu.buffer(bytemuck::cast_slice(rays))?, gpu.buffer(&vec![0xcd; rays.len() * size_of::<HitResult>()])?);
    let pipeline = gpu.compute_pipeline(&SHADER, &ComputeOptions { buffers: 2, ..Default::default() })?;
    let (buffers, workgroups) = (&[&input, &output], [rays.len().div_ceil(24) as u32, 1, 1]);
    gpu.record(&[Dispatch {
        pipeline: &pipeline,
        buffers,
        images: &[],
        push_constants: &world.to_ne_bytes(),
        workgroups,
    }])?
    .run()?;
    Ok(bytemuck::pod_collect_to_vec(&output.read()))
}

fn cast(session: &Session, world: &AccelerationStructure, rays: &[Ray]) -> Vec<HitResult> {
    try_cast(session, world.address(), rays).unwrap_or_else(|why| panic!("{why}: {:?}", session.take_messages()))
}

/// A triangle at depth `z` that covers the first quadrant up to 100. Rays along z see its back.
fn wall(z: f32) -> [[f32; 3]; 3] {
    [[0.0, 0.0, z], [200.0, 0.0, z], [0.0, 200.0, z]]
}

/// Triangles that share no vertex.
pub fn triangles(triangles: &[[[f32; 3]; 3]], is_opaque: bool) -> Geometry<'_> {
    static INDICES: LazyLock<Vec<[u32; 3]>> =
        LazyLock::new(|| (0..4096).map(|at| [0, 1, 2].map(|it| 3 * at + it)).collect());
    Geometry::Triangles { vertices: triangles.as_flattened(), indices: &INDICES[..triangles.len()], is_opaque }
}

#[track_caller]
fn assert_lost<T>(session: &Session, outcome: Result<T, Error>, cause: &str) {
    assert_eq!(outcome.err().map(|error| error.code), Some(ash::vk::Result::ERROR_DEVICE_LOST));
    let messages = session.take_messages();
    assert!(matches!(&messages[..], [only] if only.contains(cause)), "{messages:?} lacks {cause:?}");
}
