//! How a target declares its machine operations: the [`Role`] of each named operand, and the [`Effects`] of the whole.
//! That is all that the shared back end knows of them.

use crate::target::Registers;

/// A virtual register. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Reg(pub u32);

impl Reg {
    /// A placeholder, which is never an operand.
    pub const NONE: Self = Self(0);
    /// The address of the frame, which is always in the target's register for it.
    pub const FRAME: Self = Self(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether the allocator assigns it a register, as it does all but `NONE` and `FRAME`.
    pub fn is_virtual(self) -> bool {
        self > Self::FRAME
    }
}

/// Where an operand is after register allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Location {
    /// A register of the value's class.
    Register(u8),
    /// A spill slot of the frame.
    Slot(u32),
    /// An entry of the target's constant pool.
    Pool(u32),
    /// A 32-bit scalar constant.
    Immediate(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Constraint {
    /// A result, in a register. It is written after the sources have been read, so it may take a source's register.
    Def,
    /// An early clobber: a result that is written while the sources are still needed, and so takes no source's
    /// register, but for that of a tied source.
    EarlyDef,
    /// A source in a register.
    Register,
    /// A source in any [`Location`]: it may be a memory operand or an immediate.
    Any,
}

/// What an operation does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Role {
    pub constraint: Constraint,
    /// For a source that the result is tied to, the rank of the tie, with the best lowest. The result reuses the
    /// register of a tied source that dies here. If none does, the encoder copies one.
    pub tie: Option<u8>,
    /// Whether this source may change places with the next.
    pub commutes: bool,
    /// How many results, from this one on, would be best in consecutive registers. The encoder must cope with any.
    pub run: u8,
}

pub(super) const DEF: Role = Role { constraint: Constraint::Def, tie: None, commutes: false, run: 1 };
pub(super) const EARLY_DEF: Role = Role { constraint: Constraint::EarlyDef, ..DEF };
pub(super) const REG: Role = Role { constraint: Constraint::Register, ..DEF };
pub(super) const ANY: Role = Role { constraint: Constraint::Any, ..DEF };

impl Role {
    pub const fn tied(self, rank: u8) -> Self {
        Self { tie: Some(rank), ..self }
    }

    pub const fn commuting_if(self, commutes: bool) -> Self {
        Self { commutes, ..self }
    }

    pub const fn first_of(self, run: u8) -> Self {
        Self { run, ..self }
    }

    pub fn is_def(self) -> bool {
        matches!(self.constraint, Constraint::Def | Constraint::EarlyDef)
    }
}

/// What an operation does to memory, from least to most. Spill slots and constants do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MemoryEffect {
    None,
    Reads,
    /// It reads, and writes memory that only the users of its results look at.
    WritesScratch,
    Writes,
    /// No access may move across it: it is an atomic, a fence or a call, or it may leave the function.
    Ordered,
}

/// What an operation does besides defining its results.
#[derive(Clone, Copy, Debug)]
pub(super) struct Effects {
    pub memory: MemoryEffect,
    /// The registers that it overwrites once it has read its sources.
    pub clobbers: Registers,
    /// Whether it also clobbers every register that the target's calling convention does not preserve.
    pub is_call: bool,
    /// The cycles until its results are ready. A rough figure will do, since the core reorders too.
    pub latency: u8,
}

pub(super) const PURE: Effects =
    Effects { memory: MemoryEffect::None, clobbers: Registers::NONE, is_call: false, latency: 1 };
pub(super) const READS: Effects = Effects { memory: MemoryEffect::Reads, latency: 5, ..PURE };
pub(super) const WRITES_SCRATCH: Effects = Effects { memory: MemoryEffect::WritesScratch, ..PURE };
pub(super) const WRITES: Effects = Effects { memory: MemoryEffect::Writes, ..PURE };
pub(super) const ORDERED: Effects = Effects { memory: MemoryEffect::Ordered, ..PURE };
pub(super) const CALL: Effects = Effects { is_call: true, ..ORDERED };

impl Effects {
    pub const fn taking(self, latency: u8) -> Self {
        Self { latency, ..self }
    }

    pub const fn clobbering(self, clobbers: Registers) -> Self {
        Self { clobbers, ..self }
    }
}

/// A target's operation without its operands, which the function keeps in one list. [`machine_ops`] implements this.
pub(super) trait MachineOp: Copy {
    /// The operation with its named operands: virtual registers from the selector, or locations for the encoder.
    type With<R>;

    /// Hands the operands to `take`, in order.
    fn strip(op: Self::With<Reg>, take: impl FnMut(Reg, Role)) -> Self;

    /// Gets the operands from `next`, in the same order.
    fn fill(self, next: impl FnMut() -> Location) -> Self::With<Location>;

    fn effects(&self) -> Effects;
}

/// Declares a target's operations, as an enum that is generic over the type `R` of an operand. A row is
///
/// ```text
/// Name { attribute: Type, .. } (operand: R = ROLE, ..) => EFFECTS;
/// ```
///
/// The roles and the effects may depend on the attributes. An operand may also be an `Option<R>`, or a group such as an
/// address, which gives its members' roles in a `map_operands` of its own.
macro_rules! machine_ops {
    (
        $(#[$enum_doc:meta])*
        $visibility:vis enum $enum:ident<$r:ident> {$(
            $(#[$doc:meta])*
            $name:ident { $($attribute:ident: $attribute_type:ty),* $(,)? }
            ( $($operand:ident: $kind:ident $(<$member:ident>)? $(= $role:expr)?),* $(,)? ) => $effects:expr;
        )*}
    ) => {
        $(#[$enum_doc])*
        #[derive(Clone, Copy, Debug)]
        $visibility enum $enum<$r> {$(
            $(#[$doc])*
            $name { $($attribute: $attribute_type,)* $($operand: $kind $(<$member>)?,)* },
        )*}

        impl<$r> $enum<$r> {
            fn map_operands<S>(self, map: &mut impl FnMut($r, $crate::backend::operands::Role) -> S) -> $enum<S> {
                match self {$(
                    Self::$name { $($attribute,)* $($operand,)* } => $enum::$name {
                        $($attribute,)*
                        $($operand: machine_ops!(@map map, $operand, $kind $(, $role)?),)*
                    },
                )*}
            }
        }

        impl $crate::backend::operands::MachineOp for $enum<()> {
            type With<$r> = $enum<$r>;

            fn strip(
                op: $enum<$crate::backend::operands::Reg>,
                mut take: impl FnMut($crate::backend::operands::Reg, $crate::backend::operands::Role),
            ) -> Self {
                op.map_operands(&mut take)
            }

            fn fill(
                self,
                mut next: impl FnMut() -> $crate::backend::operands::Location,
            ) -> $enum<$crate::backend::operands::Location> {
                self.map_operands(&mut |(), _| next())
            }

            #[allow(unused_variables)]
            fn effects(&self) -> $crate::backend::operands::Effects {
                match *self {
                    $(Self::$name { $($attribute,)* $($operand,)* } => $effects,)*
                }
            }
        }
    };
    (@map $map:ident, $operand:ident, Option, $role:expr) => { $operand.map(|operand| $map(operand, $role)) };
    (@map $map:ident, $operand:ident, $single:ident, $role:expr) => { $map($operand, $role) };
    (@map $map:ident, $operand:ident, $group:ident) => { $operand.map_operands($map) };
}
pub(super) use machine_ops;
