//! Passes a device's messages to the application: device loss, shader printing, and the findings of checked mode.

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

type MessageCallback = Box<dyn Fn(Message) + Send + Sync>;

/// Identifies a finding of checked mode. Findings with equal keys are merged into one report.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FindingKey {
    pub shader: String,
    pub line: Option<u32>,
    pub title: String,
}

/// How often a finding occurred, and one example of it.
pub(crate) struct Finding {
    pub count: u64,
    /// The example of lowest rank is shown, so that a report does not depend on thread timing.
    pub rank: [u64; 3],
    pub example: String,
}

#[derive(Default)]
struct Findings {
    pending: BTreeMap<FindingKey, Finding>,
    reported: BTreeSet<FindingKey>,
}

#[derive(Default)]
pub(crate) struct MessageLog {
    listener: Option<MessageCallback>,
    findings: Mutex<Findings>,
}

impl MessageLog {
    pub fn new(listener: MessageCallback) -> Self {
        Self { listener: Some(listener), findings: Mutex::default() }
    }

    pub fn send(&self, message: Message) {
        self.listener.iter().for_each(|listener| listener(message));
    }

    /// Keeps a finding for [`Self::report`], unless one with its key has already been reported.
    pub fn add_finding(&self, key: FindingKey, mut new: Finding) {
        let mut findings = self.findings.lock();
        if findings.reported.contains(&key) {
            return;
        }
        if let Some(old) = findings.pending.remove(&key) {
            let count = old.count + new.count;
            new = Finding { count, ..if new.rank < old.rank { new } else { old } };
        }
        findings.pending.insert(key, new);
    }

    pub fn report(&self) {
        let mut findings = self.findings.lock();
        let pending = std::mem::take(&mut findings.pending);
        findings.reported.extend(pending.keys().cloned());
        drop(findings);
        for (FindingKey { shader, title, .. }, Finding { count, example, .. }) in pending {
            let times = if count == 1 { "once".into() } else { format!("{count} times") };
            self.send(Message::Report(&format!("{title}\n  {times} in {shader}\n  {example}")));
        }
    }
}
