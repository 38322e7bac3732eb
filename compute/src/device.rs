//! Runs compiled programs on the worker threads, under a watchdog, and collects what they print.

use crate::{Error, Printed, Result};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tachylite_runtime::{Cancellation, Dispatcher, Message, OutOfMemory, Settings, Watchdog, Workers, trace};

/// The size of one run's `printf` log. Only the pages that are written take memory.
pub(crate) const LOG_BYTES: usize = 64 << 20;
/// The number of printed lines that a timeout error quotes.
const LAST_LINES: usize = 20;

pub(crate) struct Device {
    workers: Arc<Workers>,
    timeout: Option<Duration>,
}

impl Device {
    pub fn new(settings: &Settings) -> Self {
        Self { workers: Workers::shared(settings.threads), timeout: settings.timeout }
    }

    /// Calls `work` with a dispatcher, and returns the printed text and the reports. Each call has its own cancellation
    /// flag, so a timeout does not affect later calls.
    pub fn run(
        &self,
        push: &[u8],
        work: impl FnOnce(&mut Dispatcher) -> std::result::Result<(), OutOfMemory>,
    ) -> Result<Printed> {
        let printed = Arc::new(Mutex::new(Printed::default()));
        let sink = printed.clone();
        let cancellation = Cancellation::reporting(move |message| collect_message(&mut sink.lock(), message));
        let _watchdog = Watchdog::start(cancellation.clone(), self.timeout).map_err(Error::new)?;
        let mut dispatcher = Dispatcher::new(self.workers.clone(), cancellation.clone());
        dispatcher.push_constants_mut()[..push.len()].copy_from_slice(push);
        trace::command_buffer(|| work(&mut dispatcher)).map_err(Error::new)?;
        trace::flush().map_err(Error::new)?;
        cancellation.report_findings();
        let printed = std::mem::take(&mut *printed.lock());
        let Some(cause) = cancellation.cause() else { return Ok(printed) };
        // The last lines printed often explain an endless loop.
        let lines: Vec<_> = printed.text.lines().collect();
        let output = lines[lines.len().saturating_sub(LAST_LINES)..]
            .iter()
            .copied()
            .chain(printed.reports.iter().map(String::as_str));
        Err(Error::new([cause].into_iter().chain(output).collect::<Vec<_>>().join("\n")))
    }
}

fn collect_message(printed: &mut Printed, message: Message) {
    match message {
        Message::Printed(text) if printed.text.len() + text.len() > LOG_BYTES => printed.is_incomplete = true,
        Message::Printed(text) => printed.text.extend([text.strip_suffix('\n').unwrap_or(text), "\n"]),
        Message::Report(report) => printed.reports.push(report.to_owned()),
        Message::Lost(_) => {}
    }
}
