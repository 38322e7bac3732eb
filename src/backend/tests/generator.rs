//! Generates random functions for the made-up target: nested blocks and loops, with many more values than registers.

use super::toy::{self, TOY, ToyFunction, ToyOp};
use crate::backend::machine::{InstKind, MachineFunction};
use crate::backend::operands::{Location, Reg};
use crate::target::RegClass;
use fastrand::Rng;

const MAX_DEPTH: usize = 4;

struct Generator {
    code: ToyFunction,
    random: Rng,
    /// The values that may be used here.
    scope: Vec<Reg>,
    /// The labels of the blocks around here.
    exits: Vec<u32>,
}

pub(super) fn generate(seed: u64) -> ToyFunction {
    let mut code = MachineFunction::new(&TOY, 0);
    let mut scope = vec![code.constant(Location::Immediate(1), RegClass::Scalar)];
    scope.extend((0..).zip(RegClass::ALL).map(|(entry, class)| code.constant(Location::Pool(entry), class)));
    let mut generator = Generator { code, random: Rng::with_seed(seed), scope, exits: Vec::new() };
    (0..4).for_each(|_| generator.statements());
    generator.code.push(InstKind::Return);
    generator.code
}

impl Generator {
    fn any_class(&mut self) -> RegClass {
        RegClass::ALL[self.random.usize(..RegClass::ALL.len())]
    }

    /// A value in scope, which is more likely to be a recent one.
    fn value(&mut self, class: RegClass) -> Reg {
        let values: Vec<_> = self.scope.iter().rev().filter(|&&reg| self.code.class(reg) == class).collect();
        let reach = self.random.usize(1..=values.len());
        *values[self.random.usize(..reach)]
    }

    fn new_value(&mut self, class: RegClass) -> Reg {
        self.scope.push(self.code.new_reg(class));
        self.scope[self.scope.len() - 1]
    }

    fn statements(&mut self) {
        for _ in 0..self.random.usize(..8) {
            match self.random.u8(..10) {
                0 if self.exits.len() < MAX_DEPTH => self.block(),
                1 if self.exits.len() < MAX_DEPTH => self.repeat(),
                2 if let Some(&label) = self.random.choice(&self.exits) => self.branch(label),
                _ => self.operation(),
            }
        }
    }

    fn operation(&mut self) {
        let (class, other) = (self.any_class(), self.any_class());
        let [left, right, mask, foreign] = [class, class, RegClass::Mask, other].map(|class| self.value(class));
        let kind = self.random.u8(..12);
        if kind < 3 {
            return toy::push(&mut self.code, |at| ToyOp::Store { at, value: left });
        }
        let dst = self.new_value(class);
        let high = if kind == 3 { self.new_value(other) } else { Reg::NONE };
        toy::push(&mut self.code, |at| match kind {
            3 => ToyOp::Split { at, low: dst, high, src: left },
            4 => ToyOp::Select { at, dst, mask, yes: left, no: right },
            5 => ToyOp::Rotate { at, dst, left, right: (class == other).then_some(right) },
            6 => ToyOp::Divide { at, dst, left, right: foreign },
            7 => ToyOp::Load { at, dst, address: Reg::FRAME },
            8 => ToyOp::Call { at, dst, first: left, second: foreign },
            _ => ToyOp::Add { at, dst, left, right },
        });
    }

    fn new_label(&mut self, is_loop: bool) -> u32 {
        let count = if self.random.bool() { self.random.usize(..9) } else { 0 };
        let classes: Vec<_> = (0..count).map(|_| self.any_class()).collect();
        let params: Vec<_> = classes.into_iter().map(|class| self.code.new_reg(class)).collect();
        self.code.new_label(&params, is_loop)
    }

    fn bind(&mut self, label: u32) {
        self.code.push(InstKind::Label(label));
        self.scope.extend(self.code.params(label));
    }

    fn edge(&mut self, label: u32) -> u32 {
        let classes: Vec<_> = self.code.params(label).iter().map(|&param| self.code.class(param)).collect();
        let args: Vec<_> = classes.into_iter().map(|class| self.value(class)).collect();
        self.code.new_edge(label, &args)
    }

    fn jump(&mut self, label: u32) {
        let edge = self.edge(label);
        self.code.push(InstKind::Jump { edge });
    }

    fn branch(&mut self, label: u32) {
        let (edge, value) = (self.edge(label), self.value(RegClass::Mask));
        let test = ToyOp::Test { at: self.code.operands.len(), value };
        self.code.push(InstKind::Branch { test, edge });
    }

    /// A block whose `body` ends with a jump.
    fn enclose(&mut self, body: impl FnOnce(&mut Self, u32)) {
        let (label, outer) = (self.new_label(false), self.scope.len());
        self.exits.push(label);
        body(self, label);
        self.exits.pop();
        self.scope.truncate(outer);
        self.bind(label);
    }

    fn block(&mut self) {
        self.enclose(|generator, label| {
            generator.branch(label);
            generator.statements();
            let exit = generator.exits[generator.random.usize(..generator.exits.len())];
            generator.jump(exit);
        });
    }

    fn repeat(&mut self) {
        self.enclose(|generator, exit| {
            let header = generator.new_label(true);
            generator.jump(header);
            generator.bind(header);
            generator.statements();
            generator.branch(exit);
            if generator.random.bool() {
                generator.statements();
            }
            generator.jump(header);
        });
    }
}
