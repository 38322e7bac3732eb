//! Turns accesses at physical addresses into accesses through pointers of one mode each.
//!
//! Unoptimised C keeps every pointer in a variable, so this works in rounds. Each finds the function variables whose
//! addresses go nowhere unseen, gives them ordinary pointers and promotes them, which brings the addresses that they
//! held into view. The variables that are left *escape*: they share one stack, where any address can find them.

mod accesses;
mod origins;
mod stack;
mod words;

use super::inline_functions::CallTree;
use super::{opt_dce::opt_dce, promote_within_limit, run};
use crate::LimitError;
use crate::ir::{Addresses, Effort, Mode, Shader, Variable};
use crate::limits::PRIVATE_MEMORY;
use origins::Origins;
use stack::Stack;

/// How many variables, each holding the address of the next, are seen through.
const MAX_ROUNDS: usize = 8;
/// The alignment of the largest vector.
const MAX_ALIGNMENT: u64 = 128;

/// Where variables lie, as far as that is settled.
struct Plan {
    addresses: Addresses,
    /// The address of each variable that this round deals with.
    starts: Vec<Option<u64>>,
    /// In the last round, variables that stand for the whole stack and for all constant data.
    wholes: Option<[u64; 2]>,
}

pub(super) fn lower_addresses(shader: &mut Shader, calls: &CallTree) -> Result<(), LimitError> {
    let Some(addresses) = shader.addresses else { return Ok(()) };
    // Nothing is looked up by the address of a variable that does not escape. It only has to differ from the others.
    let (half, mut taken) = (addresses.start(1).min(1 << 31) / 2, 0);
    for round in 0..MAX_ROUNDS {
        let origins = Origins::new(shader, addresses);
        let mut starts = vec![None; shader.variables.len()];
        for variable in origins.function_variables(false) {
            let offset = half + place(&mut taken, &shader.variables[variable]) % (half / 2);
            starts[variable] = Some(addresses.start(Addresses::PRIVATE) + offset);
        }
        if round > 0 && starts.iter().all(Option::is_none) {
            break;
        }
        resolve(shader, &origins, &Plan { addresses, starts, wholes: None })?;
    }

    let stack =
        Stack::new(&shader.variables, Origins::new(shader, addresses).function_variables(true).collect(), calls);
    PRIVATE_MEMORY.check(stack.bytes)?;
    let start = |variable: &Variable| Some(addresses.start_of(variable.mode)? + u64::from(variable.offset?));
    let mut starts: Vec<_> = shader.variables.iter().map(start).collect();
    for (&variable, offset) in &stack.offsets {
        starts[variable] = Some(addresses.start(Addresses::PRIVATE) + offset);
    }
    let stack = stack.add_to(shader);
    // A read of constant memory wants room for a word.
    shader.data.extend([0; 3]);
    let data = Variable { offset: Some(0), ..Variable::new(Mode::Constant, shader.data.len() as u32) };
    let (origins, wholes) = (Origins::new(shader, addresses), [stack, shader.add_variable(data)]);
    resolve(shader, &origins, &Plan { addresses, starts, wholes: Some(wholes) })
}

/// Takes room for a variable at `end`, and gives its offset.
fn place(end: &mut u64, variable: &Variable) -> u64 {
    let size = u64::from(variable.size).max(4);
    let start = end.next_multiple_of(size.next_power_of_two().min(MAX_ALIGNMENT).max(variable.alignment.into()));
    *end = start + size.next_multiple_of(4);
    start
}

fn resolve(shader: &mut Shader, origins: &Origins, plan: &Plan) -> Result<(), LimitError> {
    run(shader, "lower_addresses", |shader| accesses::resolve_accesses(shader, origins, plan));
    // Private memory is made of words.
    for (variable, start) in shader.variables.iter_mut().zip(&plan.starts) {
        if variable.mode == Mode::Function && start.is_some() {
            variable.size = variable.size.saturating_add(3) & !3;
        }
    }
    promote_within_limit(shader, Effort::Fold)?;
    run(shader, "opt_dce", |shader| opt_dce(shader.entry(), Effort::Simplify));
    Ok(())
}
