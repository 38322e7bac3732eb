//! What a running shader can ask of the runtime.

named_enum! {
    /// Work that the runtime does for each active invocation, on some words of its private memory. The records are
    /// those of [`crate::abi::rays`].
    Service {
        /// Writes the time in nanoseconds, low half first.
        Clock = "clock",
        /// Advances a `Query` to its next candidate, or to its end.
        Proceed = "proceed",
        /// Writes the `Invocation`.
        Enter = "enter",
        /// Copies the caller's payload or callable data in.
        TakeCallData = "take_call_data",
        /// Copies it back.
        ReturnCallData = "return_call_data",
        /// Copies the hit's attributes in.
        TakeAttributes = "take_attributes",
        /// Names the payload, callable data or hit attributes of the next `trace`, `call` or `report`.
        Lend = "lend",
        /// Queues a `Trace`.
        Trace = "trace",
        /// Queues a call of the callable shader whose record has this number.
        Call = "call",
        /// Queues a `Report`.
        Report = "report",
        /// Carries out all that the workgroup has queued.
        Resume = "resume",
        /// Drops the candidate hit.
        Ignore = "ignore",
        /// Accepts the candidate hit, and ends the traversal.
        Terminate = "terminate",
        /// Prints the message that [`crate::print`] describes.
        Print = "print",
    }
}

impl Service {
    /// The immediate that asks for it on so many words.
    pub fn encode(self, words: u32) -> u64 {
        u64::from(words) << 32 | self as u64
    }

    /// The inverse of [`Self::encode`].
    pub fn decode(imm: u64) -> Option<(Self, u32)> {
        Some((*Self::ALL.get(imm as u32 as usize)?, (imm >> 32) as u32))
    }
}
