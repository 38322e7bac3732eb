//! The allocator's numbering of physical registers: the classes one after another, so that any set is one word.

use crate::target::{RegClass, Registers, Target};

/// A bit set of physical registers.
pub(super) type RegSet = u64;
pub(super) const MAX_REGISTERS: usize = RegSet::BITS as usize;
pub(super) const NO_REGISTER: u8 = u8::MAX;

pub(super) struct RegisterFile {
    /// The index of each class's register zero.
    first: [u8; RegClass::ALL.len()],
    allocatable: Registers,
    /// No register's index is as large.
    pub len: usize,
    /// The registers that a call preserves.
    pub callee_saved: RegSet,
}

impl RegisterFile {
    pub fn new(target: &Target) -> Self {
        let mut len = 0;
        let first = RegClass::ALL.map(|class| {
            let first = len as u8;
            len += (u32::BITS - target.allocatable.of(class).leading_zeros()) as usize;
            first
        });
        assert!(len <= MAX_REGISTERS, "a target has no more registers than a set has bits");
        let file = Self { first, allocatable: target.allocatable, len, callee_saved: 0 };
        Self { callee_saved: file.set_of(target.convention.callee_saved), ..file }
    }

    /// The registers that may hold a value of this class.
    pub fn of_class(&self, class: RegClass) -> RegSet {
        self.shifted(class, self.allocatable.of(class))
    }

    /// Those of `registers` that may hold a value.
    pub fn set_of(&self, registers: Registers) -> RegSet {
        let of_class = |class| self.shifted(class, registers.of(class) & self.allocatable.of(class));
        RegClass::ALL.into_iter().fold(0, |set, class| set | of_class(class))
    }

    fn shifted(&self, class: RegClass, numbers: u32) -> RegSet {
        RegSet::from(numbers).unbounded_shl(self.first[class as usize].into())
    }

    /// The target's number for a register.
    pub fn number(&self, class: RegClass, register: u8) -> u8 {
        register - self.first[class as usize]
    }
}

pub(super) fn members(mut set: RegSet) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as u8);
        set &= set.wrapping_sub(1);
        lowest
    })
}

/// The set of one register, which is empty for `NO_REGISTER`.
pub(super) fn as_set(register: u8) -> RegSet {
    RegSet::unbounded_shl(1, register.into())
}
