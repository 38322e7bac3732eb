//! The lowering and optimisation passes on the code of one invocation, and the order in which they run.

mod color_private_memory;
mod compile_cost;
mod deref_analysis;
mod fuse_ffma;
pub(crate) mod inline_functions;
pub(crate) mod legalize;
mod lower_addresses;
mod lower_arrayed_io;
mod lower_checks;
mod lower_constant_arrays;
mod lower_copies;
mod lower_descriptors;
pub(crate) mod lower_images;
mod lower_pointers;
pub(crate) mod lower_vars_to_ssa;
pub(crate) mod opt_dce;
pub(crate) mod opt_licm;
mod opt_loop_bound_counters;
mod opt_loop_unroll;
mod opt_workgroup_zero_init;
pub(crate) mod pack_workgroups;
#[cfg(test)]
mod tests;

use crate::abi::Layout;
use crate::image::StaticState;
use crate::ir::{Function, OptLevel, Shader};
use crate::{LimitError, Options};

/// Turns a translated shader into one function that addresses memory by handles and offsets. Only its image
/// instructions are left to lower.
pub(crate) fn prepare(mut shader: Shader, layout: &Layout, options: &Options) -> Result<Shader, LimitError> {
    // These passes decide what undefined variables hold and which multiplies are fused, so no option affects them.
    let calls = inline_functions::inline_functions(&mut shader)?;
    verify_after(&shader, "inline_functions");
    compile_cost::check_work(shader.entry())?;
    lower_checks::lower_checks(&mut shader, layout);
    lower_copies::lower_copies(&mut shader);
    verify_after(&shader, "lower_copies");
    if shader.stage.is_ray_tracing() {
        crate::rays::stage::lower_stage(&mut shader)?;
        verify_after(&shader, "rays");
    }
    lower_arrayed_io::lower_arrayed_io(&mut shader);
    verify_after(&shader, "lower_arrayed_io");
    lower_addresses::lower_addresses(&mut shader, &calls)?;
    promote_within_limit(&mut shader, OptLevel::Fold)?;
    lower_constant_arrays::lower_constant_arrays(&mut shader);
    verify_after(&shader, "lower_constant_arrays");
    color_private_memory::color_private_memory(&mut shader);
    verify_after(&shader, "color_private_memory");
    run(&mut shader, "fuse_ffma", |shader| fuse_ffma::fuse_ffma(shader.entry(), shader.stage));

    // From here on, no pass changes a result.
    let opt_level = options.opt_level();
    if options.optimize {
        if let Some(simpler) = opt_loop_bound_counters::opt_loop_bound_counters(shader.entry()) {
            run(&mut shader, "opt_loop_bound_counters", |_| simpler);
        }
        // Checked mode must see that the memory was initialised.
        if shader.checks.is_none() {
            opt_workgroup_zero_init::opt_workgroup_zero_init(&mut shader.functions[0]);
        }
        run(&mut shader, "opt_dce", |shader| opt_dce::opt_dce(shader.entry(), opt_level));
        if let Some(unrolled) = opt_loop_unroll::opt_loop_unroll(shader.entry(), &shader.variables) {
            run(&mut shader, "opt_loop_unroll", |_| unrolled);
            // If promoting the arrays that unrolling freed would cost too much, they stay in memory.
            _ = promote_within_limit(&mut shader, opt_level);
        }
    }
    run(&mut shader, "lower_descriptors", |shader| {
        lower_descriptors::lower_descriptors(shader.entry(), layout, opt_level)
    });
    lower_pointers::lower_pointers(&mut shader, opt_level)?;
    verify_after(&shader, "lower_pointers");
    compile_cost::check_work(shader.entry())?;
    Ok(shader)
}

fn promote_within_limit(shader: &mut Shader, opt_level: OptLevel) -> Result<(), LimitError> {
    let promoted = lower_vars_to_ssa::promote_where_cheap(shader.entry(), &shader.variables, opt_level)?;
    run(shader, "lower_vars_to_ssa", |_| promoted);
    Ok(())
}

/// Finishes lowering a shader that has image instructions. `known` gives the static state of a handle's descriptor.
pub(crate) fn specialize(mut shader: Shader, known: &dyn Fn(u32) -> Option<StaticState>) -> Shader {
    run(&mut shader, "lower_images", |shader| lower_images::lower_images(shader.entry(), known));
    run(&mut shader, "opt_dce", |shader| opt_dce::opt_dce(shader.entry(), OptLevel::Simplify));
    shader
}

/// Replaces the entry point with the result of `pass`, and verifies it in debug builds.
pub(crate) fn run(shader: &mut Shader, name: &str, pass: impl FnOnce(&Shader) -> Function) {
    let function = pass(shader);
    shader.set_entry(function);
    verify_after(shader, name);
}

fn verify_after(shader: &Shader, pass: &str) {
    if cfg!(debug_assertions)
        && let Err(error) = crate::ir::verify(shader)
    {
        panic!("the {pass} pass broke the IR: {error}\n{shader}");
    }
}
