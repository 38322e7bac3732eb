//! Tests the list scheduler.

use super::generator::generate;
use super::toy::{self, TOY, ToyFunction, ToyOp};
use crate::backend::allocate::allocate;
use crate::backend::machine::{InstKind, MachineFunction, MachineInst};
use crate::backend::operands::{MachineOp, MemoryEffect, Reg};
use crate::backend::schedule::{is_load_order_visible, schedule};
use crate::target::{RegClass, Registers, Target};

/// Whether an instruction must stay before a later one.
fn must_precede(code: &ToyFunction, [first, second]: [&MachineInst<ToyOp<()>>; 2], keeps_load_order: bool) -> bool {
    let (InstKind::Op(a), InstKind::Op(b)) = (first.kind, second.kind) else { return true };
    let (a, b, mut is_used) = (a.effects().memory, b.effects().memory, false);
    code.for_each_def(first, |result| code.for_each_use(second, |source| is_used |= result == source));
    is_used || a.min(b) > MemoryEffect::None && (keeps_load_order || a.max(b) > MemoryEffect::Reads)
}

#[test]
fn no_instruction_passes_one_that_it_depends_on() {
    let mut moved = 0;
    for seed in 0..300 {
        let (before, mut after, keeps_load_order) = (generate(seed), generate(seed), seed % 2 == 0);
        schedule(&mut after, &TOY, keeps_load_order);
        let text = |code: &ToyFunction| Vec::from_iter(code.insts.iter().map(|inst| format!("{inst:?}")));
        let (old, new) = (text(&before), text(&after));
        let places = Vec::from_iter(old.iter().map(|inst| new.iter().position(|other| other == inst).unwrap()));
        assert_eq!(old.len(), new.len());
        for (second, first) in (0..old.len()).flat_map(|second| (0..second).map(move |first| (second, first))) {
            if places[first] > places[second] {
                assert!(
                    !must_precede(&before, [first, second].map(|at| &before.insts[at]), keeps_load_order),
                    "seed {seed}"
                );
                moved += 1;
            }
        }
    }
    assert!(moved > 100);
}

#[test]
fn loads_keep_their_order_where_another_workgroup_could_tell() {
    let is_visible = |flags: &str, fence: &str| {
        let text = format!(
            "%guard: i32 = load_at [storage 4 {flags}] 1, 0
            {fence}
            %payload: i32 = load_at [storage 4] 2, 0
            %both: i32 = iadd %guard, %payload
            store_at [storage 4] 3, 0, %both
            return"
        );
        is_load_order_visible(crate::widen(&text.parse().unwrap(), &crate::Options::default()).shader.entry())
    };
    assert!(is_visible("volatile", "") && is_visible("", "fence [acquire]"));
    assert!(!is_visible("", "fence"));
}

fn add(code: &mut ToyFunction, left: Reg, right: Reg) -> Reg {
    let dst = code.new_reg(RegClass::Vector);
    toy::push(code, |at| ToyOp::Add { at, dst, left, right });
    dst
}

fn load(code: &mut ToyFunction) -> Reg {
    let dst = code.new_reg(RegClass::Vector);
    toy::push(code, |at| ToyOp::Load { at, dst, address: Reg::FRAME });
    dst
}

#[test]
fn independent_chains_are_interleaved() {
    let mut code = MachineFunction::new(&TOY, 0);
    let start = load(&mut code);
    let [left, right] = [(); 2].map(|()| (0..6).fold(start, |last, _| add(&mut code, last, last)));
    let value = add(&mut code, left, right);
    toy::push(&mut code, |at| ToyOp::Store { at, value });
    schedule(&mut code, &Target { allocatable: Registers { vector: 0xffff, ..TOY.allocatable }, ..TOY }, false);
    let mut chains = code.insts[1..13].windows(2);
    assert!(chains.all(|pair| code.operands(&pair[0])[0].reg != code.operands(&pair[1])[1].reg));
}

#[test]
fn values_that_are_computed_early_sink_to_their_uses_instead_of_spilling() {
    let mut code = MachineFunction::new(&TOY, 0);
    let start = load(&mut code);
    let terms = [(); 12].map(|()| add(&mut code, start, start));
    let value = terms.into_iter().fold(start, |sum, term| add(&mut code, sum, term));
    toy::push(&mut code, |at| ToyOp::Store { at, value });
    assert!(allocate(&code, &TOY).spills > 0);
    schedule(&mut code, &TOY, false);
    assert_eq!(allocate(&code, &TOY).spills, 0);
}
