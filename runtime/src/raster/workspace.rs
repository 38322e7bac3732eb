//! The memory that the rasteriser's jobs borrow, and that is kept from one scene to the next.

use super::Statistics;
use super::binning::bins::Bins;
use super::geometry::task::GeometryScratch;
use super::scene::Scene;
use super::tiles::shading::TileScratch;
use crate::OutOfMemory;
use crate::fallible::{self, TryGrow};
use parking_lot::Mutex;

/// An upper bound on the fixed-size lists that a new workspace allocates.
const NEW_WORKSPACE_BYTES: usize = 256 << 10;

/// One thread's scratch memory and counters.
#[derive(Default)]
pub(super) struct Workspace {
    pub geometry: GeometryScratch,
    pub tiles: TileScratch,
    pub statistics: Statistics,
}

/// Things that are not in use. The last one in is the first out, since it is the likeliest to be in the cache.
#[derive(Default)]
pub(super) struct Spares<T>(Mutex<Vec<T>>);

impl<T> Spares<T> {
    pub fn take(&self) -> Option<T> {
        self.0.lock().pop()
    }

    pub fn give_back(&self, spare: T) {
        // With no memory to list it, it is freed.
        let _ = self.0.lock().try_push(spare);
    }
}

#[derive(Default)]
pub(super) struct Pools {
    pub scenes: Spares<Scene>,
    pub bins: Spares<Bins>,
    workspaces: Spares<Workspace>,
    /// What the threads have counted, until the renderer takes it.
    pub statistics: Mutex<Statistics>,
}

impl Pools {
    pub fn with_workspace(
        &self,
        work: impl FnOnce(&mut Workspace) -> Result<(), OutOfMemory>,
    ) -> Result<(), OutOfMemory> {
        let new = || fallible::room_for(NEW_WORKSPACE_BYTES).map(|()| Workspace::default());
        let mut workspace = self.workspaces.take().map_or_else(new, Ok)?;
        work(&mut workspace)?;
        *self.statistics.lock() += std::mem::take(&mut workspace.statistics);
        self.workspaces.give_back(workspace);
        Ok(())
    }
}
