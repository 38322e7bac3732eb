//! The SPMD vectoriser. It turns the code of one invocation into *wave code*: one function that runs a whole workgroup,
//! with uniform control flow, explicit masks, and memory accesses in the forms that vector units have. Wave code is
//! still the same IR. [`widen`] lists the steps.

mod atomics;
mod divergence;
mod frame;
mod group_accesses;
mod handles;
mod lanes;
mod likely_strides;
mod lower_subgroups;
mod memory;
mod opt_sink;
mod predication;
mod range_analysis;
mod read_ahead;
mod request;
mod scatter;
mod spine;
mod split_phases;
mod vectorize;
mod width;
mod words;

use crate::Options;
use crate::ir::{OptLevel, Shader};
use crate::passes::{
    legalize::legalize, lower_vars_to_ssa::lower_vars_to_ssa, opt_dce::opt_dce, opt_licm::opt_licm, run,
};
use divergence::{Divergence, LaneGroup};
use frame::FrameLayout;
use lower_subgroups::CrossWaveOps;
use std::fmt;
use vectorize::Vectorizer;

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
    pub(crate) shader: Shader,
    /// How much of the frame the code uses. The back end may use what follows.
    pub(crate) frame_bytes: u64,
    /// The size of the private memory that it needs outside the frame.
    pub(crate) private_bytes: u64,
}

impl fmt::Display for Wave {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "; waves of {} lanes\n{}", self.lanes, self.shader)
    }
}

/// Turns what [`crate::lower`] gives into wave code.
pub fn widen(lowered: &Shader, options: &Options) -> Wave {
    // The algebraic rules that undo `pack` and `splat` are not optional here.
    let opt_level = OptLevel::Simplify;
    let mut shader = Shader { functions: vec![opt_dce(lowered.entry(), options.opt_level())], ..lowered.clone() };
    run(&mut shader, "legalize", |shader| legalize(shader.entry(), opt_level));
    run(&mut shader, "opt_dce", |shader| opt_dce(shader.entry(), opt_level));

    let mut lanes = options.wave_lanes.unwrap_or_else(|| width::choose_lanes(&shader));
    if !shader.stage.has_workgroups() {
        // A stage kernel's generator chose its width, and states it as the subgroup size.
        lanes = lanes.max(shader.subgroup_size);
    }
    let mut exchange_bytes = 0;
    if let Some(cross_wave_ops) = CrossWaveOps::find(&shader, lanes) {
        if (options.wave_lanes.is_some() || cross_wave_ops.are_rare()) && cross_wave_ops.are_convergent() {
            let lowered = cross_wave_ops.lower();
            exchange_bytes = cross_wave_ops.exchange_bytes();
            run(&mut shader, "lower_subgroups", |_| lowered);
        } else {
            lanes = shader.subgroup_size;
        }
    }
    // From here on, lanes cooperate only within a wave.
    let subgroup_size = shader.subgroup_size.min(lanes);
    shader.subgroup_size = subgroup_size;
    let (phased, storage) = split_phases::split_into_phases(&shader, lanes);
    run(&mut shader, "split_phases", |_| phased);

    let frame = FrameLayout::new(&shader, lanes, storage, exchange_bytes);
    let mut variables = Vec::new();
    let scope = LaneGroup::Wave { lanes, subgroup_size };
    let mut divergence = Divergence::new(shader.entry(), scope);
    if options.optimize
        && let Some(unrolled) = read_ahead::read_ahead(shader.entry(), &divergence, lanes)
    {
        run(&mut shader, "read_ahead", |_| opt_dce(&unrolled, opt_level));
        divergence = Divergence::new(shader.entry(), scope);
    }
    let masked =
        predication::predicate(Vectorizer::new(shader.entry(), &divergence, &frame, subgroup_size), &mut variables);
    shader.variables = variables;
    run(&mut shader, "predication", |_| masked);
    if !shader.variables.is_empty() {
        run(&mut shader, "lower_vars_to_ssa", |shader| lower_vars_to_ssa(shader.entry(), &shader.variables, opt_level));
    }
    run(&mut shader, "opt_dce", |shader| opt_dce(shader.entry(), opt_level));
    shader.variables.clear();
    if options.optimize {
        run(&mut shader, "opt_licm", |shader| opt_licm(shader.entry()));
        run(&mut shader, "opt_sink", |shader| opt_sink::opt_sink(shader.entry()));
    }
    Wave { lanes, shader, frame_bytes: frame.end, private_bytes: frame.outside_bytes }
}
