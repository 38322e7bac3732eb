//! What a device's shaders have to say: what they print, and what checked mode finds.

use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};

/// Something for the user to read. Text from a module has had its control characters escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message<'a> {
    /// Why the device is lost.
    Lost(&'a str),
    /// What one call of `debugPrintfEXT` printed.
    Printed(&'a str),
    /// One report of checked mode.
    Report(&'a str),
}

type Listener = Box<dyn Fn(Message) + Send + Sync>;

/// What makes faults the same.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Heading {
    pub shader: String,
    pub line: Option<u32>,
    pub title: String,
}

pub(crate) struct Finding {
    pub count: u64,
    /// The example of least rank is shown, so a report does not depend on the threads.
    pub rank: [u64; 3],
    pub example: String,
}

#[derive(Default)]
struct Findings {
    pending: BTreeMap<Heading, Finding>,
    reported: BTreeSet<Heading>,
}

#[derive(Default)]
pub(crate) struct Journal {
    listener: Option<Listener>,
    findings: Mutex<Findings>,
}

impl Journal {
    pub fn new(listener: Listener) -> Self {
        Self { listener: Some(listener), findings: Mutex::default() }
    }

    pub fn tell(&self, message: Message) {
        self.listener.iter().for_each(|listener| listener(message));
    }

    /// Keeps a finding for [`Self::report`], unless its like has been reported.
    pub fn note(&self, heading: Heading, mut new: Finding) {
        let mut findings = self.findings.lock();
        if findings.reported.contains(&heading) {
            return;
        }
        if let Some(old) = findings.pending.remove(&heading) {
            let count = old.count + new.count;
            new = Finding { count, ..if new.rank < old.rank { new } else { old } };
        }
        findings.pending.insert(heading, new);
    }

    pub fn report(&self) {
        let mut findings = self.findings.lock();
        let pending = std::mem::take(&mut findings.pending);
        findings.reported.extend(pending.keys().cloned());
        drop(findings);
        for (Heading { shader, title, .. }, Finding { count, example, .. }) in pending {
            let times = if count == 1 { "once".into() } else { format!("{count} times") };
            self.tell(Message::Report(&format!("{title}\n  {times} in {shader}\n  {example}")));
        }
    }
}
