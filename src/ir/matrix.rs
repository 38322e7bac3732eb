//! Describes a `matrix_multiply_add`, in a form that fits an instruction's immediate.
//!
//! A subgroup holds a matrix as a list of words: word `i` is value `i / subgroup_size` of lane `i % subgroup_size`.
//! The operands are the values of A, then of B, then of C, and the `proj`s are those of A × B + C. B lists its rows in
//! turn, and the others their columns. So a vector of lanes runs along a column of the result, and each step of the
//! product multiplies a column of A by one word of B.

use super::{Op, Type};

named_enum! {
    /// How a word of A and a word of B add to an element of the result. The terms are added first to last.
    MatrixTerm {
        /// A fused multiply-add of singles.
        Ffma = "ffma",
        /// A dot product of four signed bytes.
        Sdot4 = "sdot4",
        /// A dot product of four unsigned bytes.
        Udot4 = "udot4",
        /// A dot product in which only A's bytes are signed.
        Sudot4 = "sudot4",
        /// A dot product in which only B's bytes are signed.
        Usdot4 = "usdot4",
    }
}

impl MatrixTerm {
    /// The type of all operands and results.
    pub fn ty(self) -> Type {
        if self == Self::Ffma { Type::F32 } else { Type::I32 }
    }

    /// `sum` plus the term of `a` and `b`, where `apply` computes an operation.
    pub fn accumulate<T>(self, sum: T, a: T, b: T, mut apply: impl FnMut(Op, &[T]) -> T) -> T {
        let product = match self {
            Self::Ffma => return apply(Op::Ffma, &[a, b, sum]),
            Self::Sdot4 => apply(Op::Sdot4, &[a, b]),
            Self::Udot4 => apply(Op::Udot4, &[a, b]),
            Self::Sudot4 => apply(Op::Sudot4, &[a, b]),
            Self::Usdot4 => apply(Op::Sudot4, &[b, a]),
        };
        apply(Op::Iadd, &[sum, product])
    }
}

/// The shape and the arithmetic of a `matrix_multiply_add`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixProduct {
    /// The arithmetic.
    pub term: MatrixTerm,
    /// The rows of the result, and its columns.
    pub size: u32,
    /// The terms of each element: the words in a row of A, and in a column of B.
    pub depth: u32,
}

impl MatrixProduct {
    /// The numbers of rows and of columns that a matrix may have.
    pub const SIZES: [u32; 3] = [8, 16, 32];

    /// How many values each lane has of A or B, and how many of C.
    pub fn values(self, subgroup_size: u32) -> [usize; 2] {
        [self.depth, self.size].map(|len| (len * self.size / subgroup_size) as usize)
    }

    /// Splits an instruction's operands into those of A, B and C.
    pub fn operands<T>(self, args: &[T], subgroup_size: u32) -> [&[T]; 3] {
        let [len, _] = self.values(subgroup_size);
        [&args[..len], &args[len..2 * len], &args[2 * len..]]
    }

    /// The form that an instruction's immediate holds.
    pub fn encode(self) -> u64 {
        u64::from(self.depth) << 32 | u64::from(self.size) << 8 | self.term as u64
    }

    /// The inverse of [`Self::encode`], for a shape that exists.
    pub fn decode(imm: u64) -> Option<Self> {
        let (term, size, depth) = (*MatrixTerm::ALL.get(imm as u8 as usize)?, imm as u32 >> 8, (imm >> 32) as u32);
        let exists = Self::SIZES.contains(&size) && depth.is_power_of_two() && depth <= Self::SIZES[2];
        exists.then_some(Self { term, size, depth })
    }
}
