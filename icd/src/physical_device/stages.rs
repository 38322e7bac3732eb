//! The shader stages, as Vulkan's flags and as the compiler's.

use crate::vk::ShaderStageFlags as Stages;
use tachylite::ir::Stage;

pub const GRAPHICS_STAGES: Stages = Stages::ALL_GRAPHICS.union(Stages::TASK_EXT).union(Stages::MESH_EXT);

pub const RAY_STAGES: Stages = Stages::RAYGEN_KHR
    .union(Stages::INTERSECTION_KHR)
    .union(Stages::ANY_HIT_KHR)
    .union(Stages::CLOSEST_HIT_KHR)
    .union(Stages::MISS_KHR)
    .union(Stages::CALLABLE_KHR);

pub const ALL_STAGES: Stages = GRAPHICS_STAGES.union(RAY_STAGES).union(Stages::COMPUTE);

/// Gives `None` unless `flag` is one of [`ALL_STAGES`].
pub fn compiler_stage(flag: Stages) -> Option<Stage> {
    Some(match flag {
        Stages::COMPUTE => Stage::Compute,
        Stages::VERTEX => Stage::Vertex,
        Stages::TESSELLATION_CONTROL => Stage::TessellationControl,
        Stages::TESSELLATION_EVALUATION => Stage::TessellationEvaluation,
        Stages::GEOMETRY => Stage::Geometry,
        Stages::TASK_EXT => Stage::Task,
        Stages::MESH_EXT => Stage::Mesh,
        Stages::FRAGMENT => Stage::Fragment,
        Stages::RAYGEN_KHR => Stage::RayGeneration,
        Stages::INTERSECTION_KHR => Stage::Intersection,
        Stages::ANY_HIT_KHR => Stage::AnyHit,
        Stages::CLOSEST_HIT_KHR => Stage::ClosestHit,
        Stages::MISS_KHR => Stage::Miss,
        Stages::CALLABLE_KHR => Stage::Callable,
        _ => return None,
    })
}
