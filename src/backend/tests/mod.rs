//! Tests the shared back end with random functions for a made-up target.

mod checker;
mod generator;
mod scheduling;
mod simulator;
mod toy;

use super::allocate::{Move, Place, RegAllocation, Step, allocate};
use super::machine::{InstKind, MachineFunction};
use super::operands::Reg;
use crate::target::RegClass;
use toy::{TOY, ToyFunction, ToyOp};

fn allocated(seed: u64) -> (ToyFunction, RegAllocation) {
    let mut code = generator::generate(seed);
    code.remove_dead_code();
    super::schedule::schedule(&mut code, &TOY, false);
    let allocation = allocate(&code, &TOY);
    (code, allocation)
}

#[test]
fn every_operand_finds_its_value_on_every_path() {
    let mut spilled_classes = Vec::new();
    for seed in 0..300 {
        let (code, allocation) = allocated(seed);
        checker::check(&code, &allocation, &TOY).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        spilled_classes.extend(allocation.steps.iter().filter_map(|step| match step {
            Step::Move(Move { class, to: Place::Home(_), .. }) => Some(*class),
            _ => None,
        }));
    }
    assert!(RegClass::ALL.iter().all(|class| spilled_classes.contains(class)));
}

#[test]
fn emitted_code_does_what_its_function_does() {
    for seed in 0..300 {
        let (code, allocation) = allocated(seed);
        let emitted = super::emit::emit(&code, &allocation, simulator::Recorder::default());
        for path in 0..4 {
            assert_eq!(emitted.run(&code, path), simulator::run_virtual(&code, path), "seed {seed}, path {path}");
        }
    }
}

/// A function that holds a value of `class` across a call.
fn across_a_call(class: RegClass) -> (ToyFunction, RegAllocation) {
    let mut code = MachineFunction::new(&TOY, 0);
    let (held, result) = (code.new_reg(class), code.new_reg(RegClass::Scalar));
    toy::push(&mut code, |at| ToyOp::Load { at, dst: held, address: Reg::FRAME });
    toy::push(&mut code, |at| ToyOp::Call { at, dst: result, first: Reg::FRAME, second: Reg::FRAME });
    toy::push(&mut code, |at| ToyOp::Store { at, value: held });
    code.push(InstKind::Return);
    let allocation = allocate(&code, &TOY);
    (code, allocation)
}

#[test]
fn a_call_spills_only_what_the_convention_does_not_preserve() {
    // Each value gets the first register of its class, which is callee-saved only among the scalars.
    assert_eq!(RegClass::ALL.map(|class| across_a_call(class).1.spills), [0, 1, 1]);
}

#[test]
fn the_checker_notices_a_missing_spill_or_reload() {
    let (code, whole) = across_a_call(RegClass::Mask);
    assert_eq!(checker::check(&code, &whole, &TOY), Ok(()));
    let moves: Vec<_> = (0..whole.steps.len()).filter(|&at| matches!(whole.steps[at], Step::Move(_))).collect();
    assert_eq!(moves.len(), 2);
    for at in moves {
        let mut broken = allocate(&code, &TOY);
        broken.steps.remove(at);
        assert!(checker::check(&code, &broken, &TOY).is_err());
    }
}

#[test]
fn an_unused_result_is_dropped_unless_its_operation_has_a_side_effect() {
    let mut code = MachineFunction::new(&TOY, 0);
    let [loaded, sum, result] = [(); 3].map(|()| code.new_reg(RegClass::Scalar));
    toy::push(&mut code, |at| ToyOp::Load { at, dst: loaded, address: Reg::FRAME });
    toy::push(&mut code, |at| ToyOp::Add { at, dst: sum, left: loaded, right: loaded });
    toy::push(&mut code, |at| ToyOp::Call { at, dst: result, first: Reg::FRAME, second: Reg::FRAME });
    code.remove_dead_code();
    assert!(matches!(&code.insts[..], [only] if matches!(only.kind, InstKind::Op(ToyOp::Call { .. }))));
}
