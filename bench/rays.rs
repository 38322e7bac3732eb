//! The ray tracing workloads. `shaders/bench/rays.glsl` has their shaders.

use crate::benchmark::{Times, milliseconds, steady_time};
use anyhow::ensure;
use ash::vk::{BuildAccelerationStructureFlagsKHR as BuildFlags, ShaderStageFlags as Stages};
use glam::{DVec3, Vec3, vec3};
use std::path::Path;
use std::time::Instant;
use tachylite_harness::{
    ComputeOptions, Dispatch, Geometry, Gpu, Instance, RayOptions, ShaderRecord, TriangleMesh, tools,
};

/// The launch size.
const SIZE: [u32; 2] = [512, 256];
/// How many of the rays are checked.
const CHECKED: usize = 151;
pub const ENDS: std::ops::Range<f32> = 0.01..100.0;
/// The direction of the second ray of [`RayWorkload::Cutout`].
pub const TO_LIGHT: Vec3 = vec3(0.3, 1.0, 0.2);

#[derive(Clone, Copy, PartialEq)]
pub enum RayWorkload {
    /// Builds a structure of 50,000 shuffled triangles.
    Build,
    /// Queries from random points in random directions, among 27 instances of that structure.
    Scatter,
    /// A ray tracing pipeline that views the same instances from outside. Its any-hit shader ignores every other
    /// triangle.
    Cutout,
}

impl RayWorkload {
    pub const ALL: [(&str, Self); 3] =
        [("ray_build", Self::Build), ("ray_cutout", Self::Cutout), ("ray_scatter", Self::Scatter)];

    fn rays(self, random: &mut fastrand::Rng) -> Vec<[Vec3; 2]> {
        let mut within = |reach: f32| Vec3::from([(); 3].map(|()| reach * (2.0 * random.f32() - 1.0)));
        let ray = |index: u32| {
            let [x, y] = [index % SIZE[0], index / SIZE[0]].map(|at| at as f32 / SIZE[1] as f32);
            if self == Self::Cutout {
                [vec3(1.0, 2.0, 22.0), vec3(x - 1.0, 0.5 - y, -1.3)]
            } else {
                [within(9.0), within(1.0)]
            }
        };
        (0..SIZE[0] * SIZE[1]).map(ray).collect()
    }

    /// The reference result for a ray, or `None` if it depends on rounding.
    fn expected(
        self,
        mesh: &TriangleMesh,
        instances: &[Instance],
        ray @ [origin, direction]: [DVec3; 2],
    ) -> Option<f64> {
        let distance = |ray| {
            let mut seen = mesh.reference_hits(instances, ray, ENDS)?.into_iter();
            Some(seen.find(|hit| self != Self::Cutout || hit.primitive % 2 == 0).map_or(0.0, |hit| hit.t))
        };
        let first = distance(ray)?;
        let goes_on = self == Self::Cutout && first != 0.0;
        Some(if goes_on { first + distance([origin + first * direction, TO_LIGHT.into()])? } else { first })
    }

    /// The cold time is that of the pipeline and of one workgroup or ray. A driver's first build is not part of it.
    pub fn measure(self) -> anyhow::Result<Times> {
        // SAFETY: this is the system's Vulkan loader.
        let gpu = Gpu::with_rays(&unsafe { ash::Entry::load() }?, &[], &[])?;
        let scene @ RayScene { mesh, rays, .. } = &RayScene::new(self);
        let knot = gpu.unbuilt_structure(&[mesh.geometry(false)], BuildFlags::PREFER_FAST_TRACE)?;
        let build = knot.record_build()?;
        build.run()?;
        let instances = RayScene::instances(knot.address());
        let buffers = &[
            &gpu.buffer(bytemuck::cast_slice(&Vec::from_iter(rays.iter().map(|ray| ray.map(<[f32; 3]>::from)))))?,
            &gpu.buffer(&vec![0xcd; 4 * rays.len()])?,
        ];
        let world = gpu.structure(&[Geometry::Instances(&instances)])?;

        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shaders/bench/rays.glsl");
        let compile =
            |stage: &str| tools::glslang(&source, &["--target-env", "vulkan1.2", "-S", stage, &format!("-D{stage}")]);
        let modules: Vec<_> =
            ["comp", "rgen", "rmiss", "rchit", "rahit"].into_iter().map(compile).collect::<Result<_, _>>()?;
        let start = Instant::now();
        let (pipeline, workgroups) = if self == Self::Cutout {
            let stages = [Stages::RAYGEN_KHR, Stages::MISS_KHR, Stages::CLOSEST_HIT_KHR, Stages::ANY_HIT_KHR];
            let shaders: Vec<_> = stages.into_iter().zip(modules[1..].iter().map(Vec::as_slice)).collect();
            let [generation, miss, hit] =
                [0..1, 1..2, 2..4].map(|group| [ShaderRecord { shaders: &shaders[group], data: &[] }]);
            let options = RayOptions { tables: [&generation, &miss, &hit, &[]], recursion: 2, buffers: 2 };
            (gpu.ray_tracing_pipeline(&options)?, [SIZE[0], SIZE[1], 1])
        } else {
            (
                gpu.compute_pipeline(&modules[0], &ComputeOptions { buffers: 2, ..Default::default() })?,
                [rays.len() as u32 / 64, 1, 1],
            )
        };
        let dispatch = Dispatch {
            pipeline: &pipeline,
            buffers,
            images: &[],
            push_constants: &world.address().to_ne_bytes(),
            workgroups,
        };
        gpu.record(&[Dispatch { workgroups: [1; 3], ..dispatch }])?.run()?;
        let cold = milliseconds(start);

        let trace = gpu.record(&[dispatch])?;
        let steady = steady_time(|| {
            let start = Instant::now();
            if self == Self::Build { &build } else { &trace }.run().map(|()| milliseconds(start))
        })?;
        if self == Self::Build {
            world.record_build()?.run()?;
            trace.run()?;
        }
        scene.check(&bytemuck::pod_collect_to_vec(&buffers[1].read())).map(|()| [steady, cold])
    }
}

/// A workload's mesh and rays.
pub struct RayScene {
    workload: RayWorkload,
    pub mesh: TriangleMesh,
    /// The origin and the direction of each.
    pub rays: Vec<[Vec3; 2]>,
}

impl RayScene {
    pub fn new(workload: RayWorkload) -> Self {
        let (mut random, mut mesh) = (fastrand::Rng::with_seed(1), TriangleMesh::knot(1000, 25));
        random.shuffle(&mut mesh.indices);
        Self { workload, mesh, rays: workload.rays(&mut random) }
    }

    /// The instances of the mesh's structure, which has this device address.
    pub fn instances(structure: u64) -> Vec<Instance> {
        let position = |at: u32| [at % 3, at / 3 % 3, at / 9].map(|step| 6.0 * (step as f32 - 1.0));
        (0..27).map(|at| Instance::of_address(structure, 0.9, position(at))).collect()
    }

    /// Compares some of the distances that were found with the reference.
    pub fn check(&self, distances: &[f32]) -> anyhow::Result<()> {
        let checked = self.rays.iter().zip(distances).step_by(self.rays.len() / CHECKED);
        let is_wrong = |&(ray, &found): &(&[Vec3; 2], &f32)| {
            let expected = self.workload.expected(&self.mesh, &Self::instances(0), ray.map(DVec3::from));
            expected.is_some_and(|expected| (expected - f64::from(found)).abs() > 1e-3 * expected.max(1.0))
        };
        let wrong = checked.filter(is_wrong).count();
        ensure!(wrong <= 1, "{wrong} of the {CHECKED} rays that were checked are wrong");
        Ok(())
    }
}
