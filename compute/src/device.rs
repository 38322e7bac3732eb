//! Runs programs, within the time that the settings allow.

use crate::{Error, Result};
use std::sync::Arc;
use std::time::Duration;
use tachylite_runtime::{Cancellation, Dispatcher, Memory, Program, Settings, Watchdog, Workers};

pub(crate) struct Device {
    workers: Arc<Workers>,
    timeout: Option<Duration>,
}

impl Device {
    pub fn new(settings: &Settings) -> Self {
        Self { workers: Workers::shared(settings.threads), timeout: settings.timeout }
    }

    /// Each run has a flag of its own, so one that is timed out does not spoil the next.
    pub fn run(&self, program: &Program, count: [u32; 3], push: &[u8], memories: &mut [&mut Memory]) -> Result<()> {
        let cancellation = Cancellation::default();
        let _watchdog = Watchdog::start(cancellation.clone(), self.timeout).map_err(Error::new)?;
        let mut dispatcher = Dispatcher::new(self.workers.clone(), cancellation.clone());
        dispatcher.push_constants_mut()[..push.len()].copy_from_slice(push);
        dispatcher.run(program, count, memories).map_err(Error::new)?;
        cancellation.cause().map_or(Ok(()), |cause| Err(Error::new(cause)))
    }
}
