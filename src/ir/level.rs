//! The levels through which the IR passes. They share one data structure, and differ in the operations that they allow.

use std::ops::RangeInclusive;

named_enum! {
    /// How far a shader has been compiled.
    Level {
        /// What the front end makes: functions, variables, pointers, resources and image instructions.
        Translated = "translated",
        /// One function for one invocation, which addresses memory by handles and offsets. The interpreter runs this.
        Lowered = "lowered",
        /// One function for a whole workgroup, with explicit masks and host addresses. A back end takes this.
        Wave = "wave",
    }
}

/// Consecutive levels: those at which an operation may appear, or those that a shader is between.
pub type Levels = RangeInclusive<Level>;

impl Level {
    /// This level alone.
    pub const fn only(self) -> Levels {
        self..=self
    }
}
