//! Which lanes of a workgroup are running.

use tachylite::ir::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LaneState {
    Active,
    /// Inactive until execution reaches this `end`.
    Waiting(Value),
    /// Padding of the last subgroup, with no invocation.
    Absent,
}

pub(super) fn active(lanes: &[LaneState]) -> impl Iterator<Item = usize> {
    (0..lanes.len()).filter(|&lane| lanes[lane] == LaneState::Active)
}
