//! Lowerings and optimisations on invocation code, one to a file.

mod addresses;
mod checks;
mod copies;
mod countdowns;
mod descriptors;
mod fuse;
pub(crate) mod hoist;
pub(crate) mod images;
pub(crate) mod inline;
pub(crate) mod legalize;
mod overlay;
pub(crate) mod pack;
mod pointers;
pub(crate) mod promote;
pub(crate) mod sweep;
mod tables;
#[cfg(test)]
mod tests;
mod unroll;
mod variables;
mod windows;
mod work;
mod zeros;

use crate::abi::Layout;
use crate::image::StaticState;
use crate::ir::{Effort, Function, Shader};
use crate::{LimitError, Options};

/// Turns a translated shader into one function that reaches memory by handles and offsets. Only its image
/// instructions are left to lower.
pub(crate) fn bind(mut shader: Shader, layout: &Layout, options: &Options) -> Result<Shader, LimitError> {
    // These decide what undefined variables hold and which multiplies are fused, so no option changes them.
    let calls = inline::inline(&mut shader)?;
    check(&shader, "inline");
    work::check_work(shader.entry())?;
    checks::lower_checks(&mut shader, layout);
    copies::lower_copies(&mut shader);
    check(&shader, "copies");
    if shader.stage.is_ray_tracing() {
        crate::rays::stage::lower_stage(&mut shader)?;
        check(&shader, "rays");
    }
    windows::lower_windows(&mut shader);
    check(&shader, "windows");
    addresses::lower_addresses(&mut shader, &calls)?;
    promote_within_limit(&mut shader, Effort::Fold)?;
    tables::find_tables(&mut shader);
    check(&shader, "tables");
    overlay::overlay_variables(&mut shader);
    check(&shader, "overlay");
    run(&mut shader, "fuse", |shader| fuse::fuse(shader.entry(), shader.stage));

    // From here on, no pass changes a result.
    let effort = options.effort();
    if options.optimize {
        if let Some(simpler) = countdowns::drop_countdowns(shader.entry()) {
            run(&mut shader, "countdowns", |_| simpler);
        }
        // Checked mode must see that the memory was initialised.
        if shader.checks.is_none() {
            zeros::drop_initial_zeros(&mut shader.functions[0]);
        }
        run(&mut shader, "sweep", |shader| sweep::sweep(shader.entry(), effort));
        if let Some(unrolled) = unroll::unroll(shader.entry(), &shader.variables) {
            run(&mut shader, "unroll", |_| unrolled);
            // Arrays that would be too much work to free stay in memory.
            _ = promote_within_limit(&mut shader, effort);
        }
    }
    run(&mut shader, "descriptors", |shader| descriptors::lower_descriptors(shader.entry(), layout, effort));
    pointers::lower_pointers(&mut shader, effort)?;
    check(&shader, "pointers");
    work::check_work(shader.entry())?;
    Ok(shader)
}

fn promote_within_limit(shader: &mut Shader, effort: Effort) -> Result<(), LimitError> {
    let promoted = promote::promote_where_cheap(shader.entry(), &shader.variables, effort)?;
    run(shader, "promote", |_| promoted);
    Ok(())
}

/// Finishes lowering a shader that has image instructions. `known` gives the static words behind a handle.
pub(crate) fn specialize(mut shader: Shader, known: &dyn Fn(u32) -> Option<StaticState>) -> Shader {
    run(&mut shader, "images", |shader| images::lower_images(shader.entry(), known));
    run(&mut shader, "sweep", |shader| sweep::sweep(shader.entry(), Effort::Simplify));
    shader
}

/// Replaces the entry point with what `pass` makes of it.
pub(crate) fn run(shader: &mut Shader, name: &str, pass: impl FnOnce(&Shader) -> Function) {
    let function = pass(shader);
    shader.set_entry(function);
    check(shader, name);
}

fn check(shader: &Shader, pass: &str) {
    if cfg!(debug_assertions)
        && let Err(error) = crate::ir::verify(shader)
    {
        panic!("the {pass} pass broke the IR: {error}\n{shader}");
    }
}
