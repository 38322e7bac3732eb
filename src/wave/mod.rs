//! Invocation code becomes wave code: one function that runs a whole workgroup, with uniform control flow, explicit
//! masks, and memory accesses in the forms that vector units have. It is still the same IR.

mod ahead;
mod atomics;
mod coalesce;
mod divergence;
mod frame;
mod handles;
mod lanes;
mod masks;
mod memory;
mod operations;
mod phases;
mod ranges;
mod request;
mod scatter;
mod sink;
mod spine;
mod strides;
mod subgroups;
mod width;
mod words;

use crate::Options;
use crate::ir::{Effort, Shader};
use crate::passes::{
    legalize::legalize, lower_vars_to_ssa::lower_vars_to_ssa, opt_dce::opt_dce, opt_licm::opt_licm, run,
};
use divergence::{Divergence, Scope};
use frame::Frame;
use operations::Operations;
use std::fmt;
use subgroups::Crossings;

pub(crate) use phases::clear_private_memory;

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
    /// How much of the frame the code uses. What follows is the back end's.
    pub(crate) frame_bytes: u64,
    /// The private memory that it needs outside the frame.
    pub(crate) private_bytes: u64,
}

impl fmt::Display for Wave {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "; waves of {} lanes\n{}", self.lanes, self.shader)
    }
}

/// Turns what [`crate::lower`] gives into wave code.
pub fn widen(lowered: &Shader, options: &Options) -> Wave {
    // The rules that undo the packing of halves and the splatting of constants are not optional here.
    let effort = Effort::Simplify;
    let mut shader = Shader { functions: vec![opt_dce(lowered.entry(), options.effort())], ..lowered.clone() };
    run(&mut shader, "legalize", |shader| legalize(shader.entry(), effort));
    run(&mut shader, "opt_dce", |shader| opt_dce(shader.entry(), effort));

    let mut lanes = options.wave_lanes.unwrap_or_else(|| width::choose_lanes(&shader));
    let mut exchange_bytes = 0;
    if let Some(crossings) = Crossings::find(&shader, lanes) {
        if (options.wave_lanes.is_some() || crossings.are_rare()) && crossings.are_convergent() {
            let lowered = crossings.lower();
            exchange_bytes = crossings.exchange_bytes();
            run(&mut shader, "subgroups", |_| lowered);
        } else {
            lanes = shader.subgroup_size;
        }
    }
    // From here on, lanes cooperate only within a wave.
    let subgroup_size = shader.subgroup_size.min(lanes);
    shader.subgroup_size = subgroup_size;
    let (phased, storage) = phases::split_into_phases(&shader, lanes);
    run(&mut shader, "phases", |_| phased);

    let frame = Frame::new(&shader, lanes, storage, exchange_bytes);
    let mut variables = Vec::new();
    let scope = Scope::Wave { lanes, subgroup_size };
    let mut divergence = Divergence::new(shader.entry(), scope);
    if options.optimize
        && let Some(unrolled) = ahead::read_ahead(shader.entry(), &divergence, lanes)
    {
        run(&mut shader, "ahead", |_| opt_dce(&unrolled, effort));
        divergence = Divergence::new(shader.entry(), scope);
    }
    let masked =
        masks::apply_masks(Operations::new(shader.entry(), &divergence, &frame, subgroup_size), &mut variables);
    shader.variables = variables;
    run(&mut shader, "masks", |_| masked);
    if !shader.variables.is_empty() {
        run(&mut shader, "lower_vars_to_ssa", |shader| lower_vars_to_ssa(shader.entry(), &shader.variables, effort));
    }
    run(&mut shader, "opt_dce", |shader| opt_dce(shader.entry(), effort));
    shader.variables.clear();
    if options.optimize {
        run(&mut shader, "opt_licm", |shader| opt_licm(shader.entry()));
        run(&mut shader, "sink", |shader| sink::sink_reads(shader.entry()));
    }
    Wave { lanes, shader, frame_bytes: frame.end, private_bytes: frame.outside_bytes }
}
