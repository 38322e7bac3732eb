//! Turns accesses at OpenCL's physical addresses, which are integers, into accesses through pointers of one mode each.
//!
//! Unoptimised C keeps every pointer in a variable, so the pass works in rounds. Each round finds the function
//! variables whose addresses do not escape, gives them ordinary pointers and promotes them to SSA, which exposes the
//! addresses that they held. The variables that are left share one stack, where any address can reach them.

mod accesses;
mod origins;
mod stack;
mod subword;

use super::inline_functions::CallTree;
use super::{opt_dce, promote_within_limit};
use crate::LimitError;
use crate::ir::{AddressFormat, Mode, OptLevel, Shader, Variable};
use crate::limits::PRIVATE_MEMORY;
use origins::Origins;
use stack::StackLayout;

/// The longest chain of variables, each holding the address of the next, that can be promoted.
const MAX_ROUNDS: usize = 8;
/// The alignment of the largest vector.
const MAX_ALIGNMENT: u64 = 128;

/// The variables that one round resolves.
struct RoundPlan {
    addresses: AddressFormat,
    /// The address of each variable, or `None` if this round leaves it alone.
    starts: Vec<Option<u64>>,
    /// In the last round only: variables that stand for the whole stack and for all constant data.
    stack_and_data: Option<[u64; 2]>,
}

pub(crate) fn lower_addresses(shader: &mut Shader, calls: &CallTree) -> Result<(), LimitError> {
    let Some(addresses) = shader.addresses else { return Ok(()) };
    // The address of a variable that does not escape is never dereferenced. It only has to differ from the others, so
    // it is made up, from offset `half` of the private region on.
    let (half, mut taken) = (addresses.start(1).min(1 << 31) / 2, 0);
    for round in 0..MAX_ROUNDS {
        let origins = Origins::new(shader, addresses);
        let mut starts = vec![None; shader.variables.len()];
        for variable in origins.function_variables(false) {
            let offset = half + allocate(&mut taken, &shader.variables[variable]) % (half / 2);
            starts[variable] = Some(addresses.start(AddressFormat::PRIVATE) + offset);
        }
        if round > 0 && starts.iter().all(Option::is_none) {
            break;
        }
        resolve(shader, &origins, &RoundPlan { addresses, starts, stack_and_data: None })?;
    }

    // The last round gives every variable that is left its real address.
    let stack =
        StackLayout::new(&shader.variables, Origins::new(shader, addresses).function_variables(true).collect(), calls);
    PRIVATE_MEMORY.check(stack.bytes)?;
    let start = |variable: &Variable| Some(addresses.start_of(variable.mode)? + u64::from(variable.offset?));
    let mut starts: Vec<_> = shader.variables.iter().map(start).collect();
    for (&variable, offset) in &stack.offsets {
        starts[variable] = Some(addresses.start(AddressFormat::PRIVATE) + offset);
    }
    let stack = stack.add_to(shader);
    // Padding, because a load from constant memory needs a whole word to be in bounds.
    shader.data.extend([0; 3]);
    let data = Variable { offset: Some(0), ..Variable::new(Mode::Constant, shader.data.len() as u32) };
    let (origins, stack_and_data) = (Origins::new(shader, addresses), [stack, shader.add_variable(data)]);
    resolve(shader, &origins, &RoundPlan { addresses, starts, stack_and_data: Some(stack_and_data) })
}

/// Allocates a variable at `end`, advances `end`, and returns the variable's offset.
fn allocate(end: &mut u64, variable: &Variable) -> u64 {
    let size = u64::from(variable.size).max(4);
    let start = end.next_multiple_of(size.next_power_of_two().min(MAX_ALIGNMENT).max(variable.alignment.into()));
    *end = start + size.next_multiple_of(4);
    start
}

/// One round: rewrites the accesses, and promotes the variables that this frees.
fn resolve(shader: &mut Shader, origins: &Origins, plan: &RoundPlan) -> Result<(), LimitError> {
    shader.set_entry(accesses::resolve_accesses(shader, origins, plan));
    // Private memory is made of words.
    for (variable, start) in shader.variables.iter_mut().zip(&plan.starts) {
        if variable.mode == Mode::Function && start.is_some() {
            variable.size = variable.size.saturating_add(3) & !3;
        }
    }
    promote_within_limit(shader, OptLevel::Fold)?;
    shader.set_entry(opt_dce(shader.entry(), OptLevel::Simplify));
    Ok(())
}
