//! What a pipeline keeps of each stage for `VK_KHR_pipeline_executable_properties`.

use crate::vk;
use crate::{Inspection, Statistic};
use std::sync::Arc;
use tachylite::ir;

/// One stage of a pipeline.
#[derive(Clone)]
pub struct Executable {
    pub stage: vk::ShaderStageFlags,
    pub subgroup_size: u32,
    /// Present if the pipeline was created with a `CAPTURE_*` flag.
    pub inspected: Option<InspectedShader>,
}

/// The forms of a shader that tools can ask to see.
#[derive(Clone)]
pub enum InspectedShader {
    Compiled(Arc<Inspection>),
    /// A graphics shader. Only its IR is available, since its machine code depends on each draw's state.
    Translated(Arc<ir::Shader>),
}

impl InspectedShader {
    pub fn statistics(&self) -> Vec<Statistic> {
        match self {
            Self::Compiled(inspection) => inspection.statistics().collect(),
            Self::Translated(shader) => {
                let (name, description) = ("Functions", "Functions that the entry point reaches, itself included");
                vec![Statistic { name, description, value: shader.functions.len() as u64 }]
            }
        }
    }

    /// The name, the description and the text of each internal representation.
    pub fn internal_representations(&self) -> Vec<(&'static str, &'static str, String)> {
        let translated = |shader: &ir::Shader| ("IR", "The shader as the front end translated it", shader.to_string());
        match self {
            Self::Compiled(inspection) => vec![
                translated(&inspection.translated),
                ("Lowered IR", "One invocation's code, after the passes", inspection.lowered.to_string()),
                ("Wave code", "A whole wave's code, with masks and phases", inspection.wave.to_string()),
                ("Assembly", "The machine code", inspection.assembly()),
            ],
            Self::Translated(shader) => vec![translated(shader)],
        }
    }
}
