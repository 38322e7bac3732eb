//! The SPMD vectoriser. It turns the code of one invocation into *wave code*: one function that runs a whole workgroup,
//! with uniform control flow, explicit masks, and memory accesses in the forms that vector units have. Wave code is
//! still the same IR. [`crate::PassManager::widen`] runs the steps, whose entry points are here.

mod atomics;
mod cost;
mod divergence;
mod frame;
mod group_accesses;
mod handles;
mod lane_patterns;
mod lanes;
mod lazy_clearing;
mod likely_strides;
mod lower_subgroups;
mod matrix_product;
mod memory;
mod opt_sink;
mod packed_accesses;
mod patterned_loads;
mod predication;
mod range_analysis;
mod read_ahead;
mod request;
mod scatter;
mod spine;
mod split_phases;
mod vectorize;
pub(crate) mod width;
mod words;

use crate::ir::{OptLevel, Shader};
use crate::passes::opt_dce;
use crate::{Options, PassManager, Target};
use divergence::{Divergence, LaneGroup};
use frame::FrameLayout;
use std::fmt;
use vectorize::Vectorizer;

pub(crate) use opt_sink::opt_sink;
pub(crate) use split_phases::clear_private_memory;

/// As the constant size of a `load_lanes` or `store_lanes`: the access is known to be in bounds.
pub(crate) const UNCHECKED: u32 = u32::MAX;

/// Wave code, ready for a back end.
///
/// A value is a vector if its instruction makes lanes differ (`lane`, `splat`, a shuffle, `gather`, a `load_lanes`
/// with a stride) or if an operand is a vector, and a scalar otherwise.
#[derive(Clone, Debug)]
pub struct Wave {
    /// The lanes in a wave: 8, 16 or 32.
    pub lanes: u32,
    /// The CPU that it is for.
    pub target: &'static Target,
    /// As in [`Options`].
    pub(crate) force_spills: bool,
    pub(crate) shader: Shader,
    /// How much of the frame the code uses. The back end may use what follows.
    pub(crate) frame_bytes: u64,
    /// The size of the private memory that it needs outside the frame.
    pub(crate) private_bytes: u64,
    /// The size of the workgroup memory that its caller must clear. It is zero if the code does that itself.
    pub cleared_workgroup_bytes: u32,
}

impl fmt::Display for Wave {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "; waves of {} lanes\n{}", self.lanes, self.shader)
    }
}

/// Turns what [`crate::lower`] gives into wave code.
///
/// # Panics
/// If the options or the shader ask for a wave that does not have 8, 16 or 32 lanes.
pub fn widen(lowered: &Shader, options: &Options) -> Wave {
    PassManager::new(options).widen(lowered)
}

/// The width that was chosen for a shader's waves.
pub(crate) struct Width {
    target: &'static Target,
    lanes: u32,
    /// The memory through which the waves of a subgroup exchange values.
    exchange_bytes: u32,
}

/// Chooses the width. Afterwards, lanes cooperate only within a wave.
pub(crate) fn lower_subgroups(shader: &mut Shader, options: &Options) -> Width {
    let (lanes, cross_wave_ops) = width::choose(shader, options);
    let mut exchange_bytes = 0;
    if let Some(cross_wave_ops) = cross_wave_ops {
        exchange_bytes = cross_wave_ops.exchange_bytes();
        shader.set_entry(cross_wave_ops.lower());
    }
    shader.subgroup_size = shader.subgroup_size.min(lanes);
    Width { target: options.target, lanes, exchange_bytes }
}

/// Turns the code between barriers into loops over the waves, and analyses the result for the steps that follow.
pub(crate) fn split_phases(shader: &mut Shader, Width { target, lanes, exchange_bytes }: Width) -> WavePlan {
    let (phased, storage) = split_phases::split_into_phases(shader, lanes);
    shader.set_entry(phased);
    WavePlan {
        target,
        frame: FrameLayout::new(shader, lanes, storage, exchange_bytes),
        divergence: divergence(shader, lanes),
    }
}

fn divergence(shader: &Shader, lanes: u32) -> Divergence {
    Divergence::new(shader.entry(), LaneGroup::Wave { lanes, subgroup_size: shader.subgroup_size })
}

/// What the last steps know of a shader that has been split into phases.
pub(crate) struct WavePlan {
    target: &'static Target,
    frame: FrameLayout,
    divergence: Divergence,
}

impl WavePlan {
    /// Unrolls the loops in which each lane walks along its own words, so that their loads can be grouped.
    pub fn read_ahead(&mut self, shader: &mut Shader) {
        if let Some(unrolled) = read_ahead::read_ahead(shader.entry(), &self.divergence, self.frame.lanes) {
            shader.set_entry(opt_dce(&unrolled, OptLevel::Simplify));
            self.divergence = divergence(shader, self.frame.lanes);
        }
    }

    /// Makes scalars, vectors and masks. What changes under a mask is left in variables, which replace the shader's.
    pub fn vectorize(&self, shader: &mut Shader) {
        let mut variables = Vec::new();
        let vectorizer = Vectorizer::new(shader, &self.divergence, &self.frame, self.target);
        let masked = predication::predicate(vectorizer, &mut variables);
        shader.set_entry(masked);
        shader.variables = variables;
    }

    /// Joins the finished code to the sizes of its memory.
    pub fn finish(self, shader: Shader, &Options { target, force_spills, .. }: &Options) -> Wave {
        let FrameLayout { lanes, end, outside_bytes, workgroup_bytes, watermarks, .. } = self.frame;
        let cleared_workgroup_bytes = if watermarks.workgroup.is_some() { 0 } else { workgroup_bytes };
        Wave {
            lanes,
            target,
            force_spills,
            shader,
            frame_bytes: end,
            private_bytes: outside_bytes,
            cleared_workgroup_bytes,
        }
    }
}
