//! Runs programs, within the time that the settings allow.

use crate::{Error, Printed, Result};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tachylite_runtime::{Cancellation, Dispatcher, Message, OutOfMemory, Settings, Watchdog, Workers};

/// The room for what one run prints. Only what is used takes memory.
pub(crate) const LOG_BYTES: usize = 64 << 20;
/// How much of that the error of a timeout quotes.
const LAST_LINES: usize = 20;

pub(crate) struct Device {
    workers: Arc<Workers>,
    timeout: Option<Duration>,
}

impl Device {
    pub fn new(settings: &Settings) -> Self {
        Self { workers: Workers::shared(settings.threads), timeout: settings.timeout }
    }

    /// Calls `work` with a way to run programs, and gives what they had to say. Each call has a flag of its own, so one
    /// that is timed out does not spoil the next.
    pub fn session(
        &self,
        push: &[u8],
        work: impl FnOnce(&mut Dispatcher) -> std::result::Result<(), OutOfMemory>,
    ) -> Result<Printed> {
        let printed = Arc::new(Mutex::new(Printed::default()));
        let heard = printed.clone();
        let cancellation = Cancellation::reporting(move |message| hear(&mut heard.lock(), message));
        let _watchdog = Watchdog::start(cancellation.clone(), self.timeout).map_err(Error::new)?;
        let mut dispatcher = Dispatcher::new(self.workers.clone(), cancellation.clone());
        dispatcher.push_constants_mut()[..push.len()].copy_from_slice(push);
        work(&mut dispatcher).map_err(Error::new)?;
        cancellation.report_findings();
        let printed = std::mem::take(&mut *printed.lock());
        let Some(cause) = cancellation.cause() else { return Ok(printed) };
        // What a shader said on its way into an endless loop is often the clue.
        let lines: Vec<_> = printed.text.lines().collect();
        let said = lines[lines.len().saturating_sub(LAST_LINES)..]
            .iter()
            .copied()
            .chain(printed.reports.iter().map(String::as_str));
        Err(Error::new([cause].into_iter().chain(said).collect::<Vec<_>>().join("\n")))
    }
}

fn hear(printed: &mut Printed, message: Message) {
    match message {
        Message::Printed(text) if printed.text.len() + text.len() > LOG_BYTES => printed.is_incomplete = true,
        Message::Printed(text) => printed.text.extend([text.strip_suffix('\n').unwrap_or(text), "\n"]),
        Message::Report(report) => printed.reports.push(report.to_owned()),
        Message::Lost(_) => {}
    }
}
