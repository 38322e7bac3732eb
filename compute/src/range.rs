//! The work-items of a run, and how they are grouped.

use crate::{Result, ensure};
use tachylite::spirv;

/// The size of a workgroup that nobody chose.
const USUAL_WORK_ITEMS: u32 = 256;
/// A row that is a multiple of this fills waves of either usual width.
const WAVE_LANES: u32 = 16;

/// The work-items of a run, along one to three axes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Range {
    global: Vec<u32>,
    local: Vec<u32>,
    offset: Vec<u64>,
}

impl Range {
    /// So many work-items, in workgroups of the size that the kernel requires, or else of one that divides them.
    pub fn new(global: impl Into<Vec<u32>>) -> Self {
        Self { global: global.into(), ..Self::default() }
    }

    /// Chooses the size of a workgroup. Where that does not divide the work-items, the last ones are smaller.
    pub fn local(self, local: impl Into<Vec<u32>>) -> Self {
        Self { local: local.into(), ..self }
    }

    /// Chooses the first global id.
    pub fn offset(self, offset: impl Into<Vec<u64>>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// The range on three axes, and the size of a workgroup. No id may pass `last_id`.
    pub(crate) fn settle(&self, required: Option<[u32; 3]>, last_id: u64) -> Result<(spirv::Range, [u32; 3])> {
        let axes = self.global.len();
        ensure!((1..=3).contains(&axes), "a range has one to three axes, and this has {axes}");
        for (what, len) in [("local size", self.local.len()), ("offset", self.offset.len())] {
            ensure!([0, axes].contains(&len), "the {what} has {len} numbers, but the global size has {axes}");
        }
        let range =
            spirv::Range { dimensions: axes as u32, size: padded(&self.global, 1), offset: padded(&self.offset, 0) };
        let fits = |axis: usize| range.offset[axis] <= last_id - u64::from(range.size[axis].saturating_sub(1));
        ensure!((0..3).all(fits), "the offset puts a global id past {last_id}");

        let chosen = (!self.local.is_empty()).then(|| padded(&self.local, 1));
        let local = chosen.or(required).unwrap_or_else(|| dividing(range.size));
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
fn dividing(global: [u32; 3]) -> [u32; 3] {
    let mut room = USUAL_WORK_ITEMS;
    global.map(|len| {
        let divisors = (1..=room.min(len)).filter(|&size| len.is_multiple_of(size));
        let size = divisors.max_by_key(|size| size.is_multiple_of(WAVE_LANES)).unwrap_or(1);
        room /= size;
        size
    })
}
