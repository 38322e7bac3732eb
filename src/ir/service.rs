//! The services that a running shader can call in the runtime.

named_enum! {
    /// Work that the runtime does for each active invocation, on words of the invocation's private memory. The records
    /// named here are those of [`crate::abi::rays`].
    Service {
        /// Writes the time in nanoseconds, low half first.
        Clock = "clock",
        /// Advances a `Query` to its next candidate, or to its end.
        Proceed = "proceed",
        /// Writes the `Invocation` record, at the start of a ray tracing shader.
        Enter = "enter",
        /// Copies the caller's payload or callable data into private memory.
        TakeCallData = "take_call_data",
        /// Copies the payload or callable data back to the caller.
        ReturnCallData = "return_call_data",
        /// Copies the hit attributes into private memory.
        TakeAttributes = "take_attributes",
        /// Tells the runtime where the payload, callable data or hit attributes of the next `trace`, `call` or `report`
        /// are. The runtime keeps using that memory after this request.
        Lend = "lend",
        /// Queues a `Trace`.
        Trace = "trace",
        /// Queues a call of the callable shader with this record index.
        Call = "call",
        /// Queues a `Report`.
        Report = "report",
        /// Runs all the traces, calls and reports that the workgroup has queued.
        Resume = "resume",
        /// Drops the candidate hit.
        Ignore = "ignore",
        /// Accepts the candidate hit, and ends the traversal.
        Terminate = "terminate",
        /// Prints the message that [`crate::print`] describes.
        Print = "print",
        /// Does an image instruction, by a [`crate::image::Routine`].
        Image = "image",
        /// Serves a [`crate::image::pages::PageRequest`].
        DecodePage = "decode_page",
        /// Does the load of a [`crate::abi::TailRequest`], or finds a buffer's whole size.
        ReadTail = "read_tail",
        /// Does the store or the atomic operation of a [`crate::abi::TailRequest`].
        WriteTail = "write_tail",
    }
}

impl Service {
    /// The immediate that requests this service on `words` words.
    pub fn encode(self, words: u32) -> u64 {
        u64::from(words) << 32 | self as u64
    }

    /// The inverse of [`Self::encode`].
    pub fn decode(imm: u64) -> Option<(Self, u32)> {
        Some((*Self::ALL.get(imm as u32 as usize)?, (imm >> 32) as u32))
    }
}
