//! Calls stage kernels, and passes them their buffers.

use super::scene::DrawCall;
use crate::fallible::TryGrow;
use crate::memory::tables::table_of;
use crate::shader::program::{Frame, Runner};
use crate::{OutOfMemory, Program};
use tachylite::abi::{BUFFER_PADDING, Buffer, RUNTIME_TABLE};
use tachylite::graphics::{KernelBuffer, PrimitiveArguments};

/// A value with the padding that a buffer needs after it.
#[repr(C)]
pub(crate) struct Padded<T>(pub T, [u8; BUFFER_PADDING]);

impl<T> Padded<T> {
    pub fn new(value: T) -> Self {
        Self(value, [0; BUFFER_PADDING])
    }

    pub fn record(&mut self) -> Buffer {
        Buffer { base: (&raw mut *self).expose_provenance() as u64, size: size_of::<T>() as u64 }
    }
}

/// The buffer of `items`, after reserving the padding that must follow it.
pub(crate) fn record_of<T>(items: &mut Vec<T>) -> Result<Buffer, OutOfMemory> {
    items.try_grow(BUFFER_PADDING.div_ceil(size_of::<T>()))?;
    Ok(Buffer { base: items.as_mut_ptr().expose_provenance() as u64, size: size_of_val(items.as_slice()) as u64 })
}

/// One of a call's kernels, and the frame that it runs in.
pub(crate) struct KernelRunner<'a> {
    pub frame: &'a mut Frame,
    pub program: &'a Program,
    pub call: &'a DrawCall<'a>,
}

impl KernelRunner<'_> {
    /// Sets the frame up with the call's descriptors and push constants.
    #[inline]
    pub fn prepare(&mut self) -> Result<Runner<'_>, OutOfMemory> {
        let mut runner = self.frame.prepare(self.program, self.call.blank_header)?;
        runner.bind(self.call.tables, self.call.push_constants);
        Ok(runner)
    }

    /// # Safety
    /// The call's memory and the buffers in `records` must be valid, and the last of them null.
    pub unsafe fn run(&mut self, workgroups: u32, records: &[Buffer]) -> Result<(), OutOfMemory> {
        let mut runner = self.prepare()?;
        runner.set_table(RUNTIME_TABLE, table_of(records));
        // SAFETY: the caller vouches for the call's tables and for `records`.
        (0..workgroups).for_each(|workgroup| unsafe { runner.run([workgroup, 0, 0]) });
        Ok(())
    }

    /// Runs a tessellation or geometry kernel on a list of `count` entries.
    ///
    /// # Safety
    /// The call's memory and the records must be valid.
    pub unsafe fn run_on_primitives(
        &mut self,
        count: usize,
        view: u32,
        workgroups: u32,
        given: &[(KernelBuffer, Buffer)],
    ) -> Result<(), OutOfMemory> {
        let mut arguments = Padded::new(PrimitiveArguments { count: count as u32, view_index: view });
        let mut records = [Buffer::default(); KernelBuffer::Attributes as usize + 1];
        records[KernelBuffer::Arguments as usize] = arguments.record();
        given.iter().for_each(|&(record, buffer)| records[record as usize] = buffer);
        // SAFETY: the caller vouches for the call and for `given`. The arguments are local, and the last record is
        // null.
        unsafe { self.run(workgroups, &records) }
    }
}
