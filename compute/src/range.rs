//! An OpenCL NDRange: the global size, the local size and the global offset.

use crate::{Result, ensure};
use tachylite::spirv;

/// The maximum size of a workgroup when neither the caller nor the kernel chooses one.
const DEFAULT_WORKGROUP_ITEMS: u32 = 256;
/// A workgroup width that is a multiple of this fills waves of both 8 and 16 lanes.
const WAVE_LANES: u32 = 16;

/// The work-items of a run, along one to three axes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Range {
    global: Vec<u32>,
    local: Vec<u32>,
    offset: Vec<u64>,
}

impl Range {
    /// A range with this global size. The workgroup size defaults to the one that the kernel requires, or else to a
    /// divisor of the global size.
    pub fn new(global: impl Into<Vec<u32>>) -> Self {
        Self { global: global.into(), ..Self::default() }
    }

    /// Sets the workgroup size. Where it does not divide the global size, the last workgroups are smaller.
    pub fn local(self, local: impl Into<Vec<u32>>) -> Self {
        Self { local: local.into(), ..self }
    }

    /// Sets the global offset, which is the first global id.
    pub fn offset(self, offset: impl Into<Vec<u64>>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// Validates the range, and returns it padded to three axes, with the workgroup size. No global id may exceed
    /// `last_id`.
    pub(crate) fn resolve(&self, required: Option<[u32; 3]>, last_id: u64) -> Result<(spirv::NdRange, [u32; 3])> {
        let axes = self.global.len();
        ensure!((1..=3).contains(&axes), "a range has one to three axes, and this has {axes}");
        for (what, len) in [("local size", self.local.len()), ("offset", self.offset.len())] {
            ensure!([0, axes].contains(&len), "the {what} has {len} numbers, but the global size has {axes}");
        }
        let range =
            spirv::NdRange { dimensions: axes as u32, size: padded(&self.global, 1), offset: padded(&self.offset, 0) };
        let fits = |axis: usize| range.offset[axis] <= last_id - u64::from(range.size[axis].saturating_sub(1));
        ensure!((0..3).all(fits), "the offset puts a global id past {last_id}");

        let chosen = (!self.local.is_empty()).then(|| padded(&self.local, 1));
        let local = chosen.or(required).unwrap_or_else(|| default_local_size(range.size));
        let show = |[x, y, z]: [u32; 3]| format!("{x} x {y} x {z}");
        let required = required.unwrap_or(local);
        ensure!(local == required, "the kernel requires workgroups of {}, not {}", show(required), show(local));
        let (items, limit) = (local.into_iter().fold(1, u32::saturating_mul), spirv::limits::WORKGROUP_INVOCATIONS);
        ensure!((1..=limit).contains(&items), "a workgroup must have 1 to {limit} work-items, not {}", show(local));
        Ok((range, local))
    }
}

fn padded<T: Copy>(numbers: &[T], filler: T) -> [T; 3] {
    std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(filler))
}

/// A workgroup size that divides `global`.
fn default_local_size(global: [u32; 3]) -> [u32; 3] {
    let mut room = DEFAULT_WORKGROUP_ITEMS;
    global.map(|len| {
        let divisors = (1..=room.min(len)).filter(|&size| len.is_multiple_of(size));
        let size = divisors.max_by_key(|size| size.is_multiple_of(WAVE_LANES)).unwrap_or(1);
        room /= size;
        size
    })
}
