//! How much memory the process may use: the machine's, or less if its control group has a limit.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use sysinfo::{CGroupLimits, MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// The memory of the machine, or of the container that the process is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryLimits {
    /// All the bytes that the process may use.
    pub total: u64,
    /// The further bytes that it could use now.
    pub available: u64,
}

impl MemoryLimits {
    /// Asks the system, which may not say.
    pub fn read() -> Option<Self> {
        /// Finding the cgroup takes many file reads, and applications query their memory budget in every frame.
        static IS_UNLIMITED: AtomicBool = AtomicBool::new(false);

        let mut system = System::new().ok()?;
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        let machine = Self { total: system.total_memory(), available: system.available_memory() };
        let group = if IS_UNLIMITED.load(Relaxed) { None } else { control_group(&mut system) };
        IS_UNLIMITED.store(group.as_ref().is_none_or(|group| group.total_memory >= machine.total), Relaxed);
        Some(group.map_or(machine, |group| machine.within(&group))).filter(|limits| limits.total != 0)
    }

    fn within(self, group: &CGroupLimits) -> Self {
        // A cgroup's free memory excludes its page cache, which grows to any limit but is reclaimed on demand.
        let unused = group.total_memory.saturating_sub(group.rss);
        Self { total: self.total.min(group.total_memory), available: self.available.min(unused) }
    }
}

/// The tightest limits of the process's control group and of those above it.
fn control_group(system: &mut System) -> Option<CGroupLimits> {
    let (pid, only_the_process) = (sysinfo::get_current_pid().ok()?, ProcessRefreshKind::nothing().without_tasks());
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, only_the_process);
    system.process(pid)?.cgroup_limits()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tighter_of_the_machine_and_the_container_counts() {
        let machine = MemoryLimits { total: 1000, available: 600 };
        let within = |total_memory, rss| machine.within(&CGroupLimits { total_memory, rss, ..Default::default() });
        assert_eq!(within(200, 50), MemoryLimits { total: 200, available: 150 });
        assert_eq!(within(900, 50), MemoryLimits { total: 900, available: 600 });
        assert_eq!(within(u64::MAX, 50), machine);
        assert!(MemoryLimits::read().is_some_and(|limits| limits.available <= limits.total));
    }
}
