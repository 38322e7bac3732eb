//! Runs the `body` of a shader in `shaders/tests/debugging` in any stage, by way of `stages.glsl`.

use crate::session::Session;
use crate::shaders;
use ash::vk::{self, ShaderStageFlags as Stages};
use std::sync::OnceLock;
use tachylite_harness::{
    Buffer, ComputeOptions, Dispatch, Draw, Error, Geometry, Instance, Pipeline, RayOptions, ShaderRecord,
};

#[derive(Clone, Copy)]
pub struct TestStage {
    pub suffix: &'static str,
    flag: Stages,
    name: &'static str,
    /// How checked mode's reports describe the invocation that runs the body.
    pub invocation: &'static str,
}

const fn stage(suffix: &'static str, flag: Stages, name: &'static str, invocation: &'static str) -> TestStage {
    TestStage { suffix, flag, name, invocation }
}

const RAY: &str = "launch index (2, 0, 0)";
pub const STAGES: [TestStage; 12] = [
    stage("comp", Stages::COMPUTE, "compute", "invocation (5, 0, 0)"),
    stage("vert", Stages::VERTEX, "vertex", "vertex 0 of instance 0"),
    stage("tesc", Stages::TESSELLATION_CONTROL, "tessellation control", "invocation 1 of patch 0"),
    stage("tese", Stages::TESSELLATION_EVALUATION, "tessellation evaluation", "point (1, 0) of patch 0"),
    stage("geom", Stages::GEOMETRY, "geometry", "invocation 0 of primitive 0"),
    stage("frag", Stages::FRAGMENT, "fragment", "pixel (3, 5)"),
    stage("rgen", Stages::RAYGEN_KHR, "ray generation", RAY),
    stage("rmiss", Stages::MISS_KHR, "miss", RAY),
    stage("rint", Stages::INTERSECTION_KHR, "intersection", RAY),
    stage("rahit", Stages::ANY_HIT_KHR, "any hit", RAY),
    stage("rchit", Stages::CLOSEST_HIT_KHR, "closest hit", RAY),
    stage("rcall", Stages::CALLABLE_KHR, "callable", RAY),
];

/// The push constants that a body may use.
#[derive(Clone, Copy, Default)]
pub struct Arguments {
    pub near: u64,
    pub stray: u64,
    pub far: i32,
}

/// Gives a pipeline a debug name with control characters, which messages must escape.
pub fn name(session: &Session, pipeline: &Pipeline) {
    let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(pipeline.raw()).object_name(c"own\x1b[2J");
    let debug = ash::ext::debug_utils::Device::new(session.gpu.instance(), &session.device);
    // SAFETY: valid usage.
    unsafe { debug.set_debug_utils_object_name(&info) }.unwrap();
}

impl TestStage {
    /// How messages refer to the shader, once its pipeline has been given a [`name`].
    pub fn label(self) -> String {
        format!(r#"{} shader "main" of pipeline "own\u{{1b}}[2J""#, self.name)
    }

    fn compile(self, source: &str, choices: &[&str]) -> Vec<u32> {
        let arguments = ["-g", "-S", self.suffix, &format!("-D{}", self.suffix)];
        shaders::compile_with(&format!("debugging/{source}"), &[&arguments, choices].concat())
    }

    /// Makes one pipeline, and runs it with each of `runs`.
    pub fn run(self, session: &Session, source: &str, result: &Buffer, runs: &[Arguments]) -> Result<(), Error> {
        static OTHERS: [OnceLock<Vec<u32>>; STAGES.len()] = [const { OnceLock::new() }; _];
        let (gpu, subject) = (&session.gpu, self.compile(source, &["-DSUBJECT"]));
        let pick = |suffixes: &[&str]| -> Vec<(Stages, &[u32])> {
            let picked = STAGES.iter().zip(&OTHERS).filter(|(it, _)| suffixes.contains(&it.suffix));
            let words = |it: &TestStage, other: &'static OnceLock<_>| match it.suffix == self.suffix {
                true => &subject[..],
                false => &other.get_or_init(|| it.compile(source, &[]))[..],
            };
            picked.map(|(it, other)| (it.flag, words(it, other))).collect()
        };
        let target = gpu.target([8, 8], false)?;
        let pipeline = match self.suffix {
            "comp" => gpu.compute_pipeline(&subject, &ComputeOptions { buffers: 1, ..Default::default() }),
            "tesc" | "tese" => target.graphics_pipeline(&pick(&["vert", "tesc", "tese"]), 1, 1),
            "vert" | "geom" | "frag" => target.graphics_pipeline(&pick(&["vert", self.suffix]), 1, 1),
            _ => {
                let groups = [&["rgen"][..], &["rmiss"], &["rint", "rahit", "rchit"], &["rcall"]].map(pick);
                let records = groups.each_ref().map(|shaders| [ShaderRecord { shaders, data: &[] }]);
                gpu.ray_tracing_pipeline(&RayOptions {
                    tables: records.each_ref().map(|it| &it[..]),
                    recursion: 1,
                    buffers: 1,
                })
            }
        }?;
        name(session, &pipeline);

        let cube = gpu.structure(&[Geometry::Boxes(&[[[-1.0, -1.0, 1.0], [1.0, 1.0, 2.0]]])])?;
        let flags = vk::GeometryInstanceFlagsKHR::FORCE_NO_OPAQUE;
        let world =
            gpu.structure(&[Geometry::Instances(&[Instance { flags, ..Instance::new(&cube, 1.0, [0.0; 3]) }])])?;
        runs.iter().try_for_each(|run| {
            let words = [world.address(), run.near, run.stray, run.far as u64];
            let (pipeline, buffers, push_constants) = (&pipeline, &[result], bytemuck::cast_slice(&words));
            if Stages::ALL_GRAPHICS.contains(self.flag) {
                gpu.record_pass(&target, &[Draw { pipeline, buffers, push_constants, indices: None, counts: [1, 1] }])
            } else {
                gpu.record(&[Dispatch { pipeline, buffers, images: &[], push_constants, workgroups: [4, 1, 1] }])
            }?
            .run()
        })
    }
}
