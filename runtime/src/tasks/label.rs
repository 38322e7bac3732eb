//! The names by which messages refer to pipelines and their shaders.

use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tachylite::ir::Stage;

static LABELS: Mutex<BTreeMap<u64, (String, Stage, PipelineName)>> = Mutex::new(BTreeMap::new());

/// A pipeline's debug name. Clones share it, since applications name a pipeline after they have created it.
#[derive(Clone, Default)]
pub struct PipelineName(Arc<Mutex<Names>>);

impl PartialEq for PipelineName {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Default)]
struct Names {
    /// Stands in for the name in profiles. It is given when first needed.
    number: Option<u64>,
    pipeline: Option<String>,
    modules: Vec<(Stage, String)>,
}

impl PipelineName {
    /// Sets or replaces the name.
    pub fn set(&self, name: String) {
        self.0.lock().pipeline = Some(name);
    }

    /// Adds the debug name of a module, which messages about the shaders of `stage` then include.
    pub fn add_module(&self, stage: Stage, name: String) {
        self.0.lock().modules.push((stage, name));
    }

    /// What profiles and traces call the pipeline: its name, or else a number that no other has.
    pub(crate) fn unique(&self) -> String {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        match &mut *self.0.lock() {
            Names { pipeline: Some(name), .. } => format!("pipeline {name}"),
            Names { number, .. } => format!("pipeline {}", number.get_or_insert_with(|| SERIAL.fetch_add(1, Relaxed))),
        }
    }
}

impl fmt::Display for PipelineName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "pipeline {}", self.0.lock().pipeline.as_deref().unwrap_or("with no name"))
    }
}

/// A program's description, kept in a global registry. The watchdog looks it up by number, since it cannot borrow from
/// a program that may be dropped at any time.
pub(crate) struct ShaderLabel(u64);

impl ShaderLabel {
    pub fn new(shader: String, stage: Stage, pipeline: PipelineName) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let number = SERIAL.fetch_add(1, Relaxed);
        LABELS.lock().insert(number, (shader, stage, pipeline));
        Self(number)
    }

    pub fn number(&self) -> u64 {
        self.0
    }

    pub fn describe(&self) -> String {
        Self::text(self.0).unwrap_or_default()
    }

    /// What profiles and traces call the program. Its number tells the variants of one shader apart.
    pub fn unique(&self) -> String {
        let (shader, _, pipeline) = LABELS.lock()[&self.0].clone();
        format!("{shader} of {}, program {}", pipeline.unique(), self.0)
    }

    /// The description of the label with this number, if it still exists.
    pub fn text(number: u64) -> Option<String> {
        let (mut text, stage, PipelineName(names)) = LABELS.lock().get(&number)?.clone();
        let Names { pipeline, modules, .. } = &*names.lock();
        if let Some(pipeline) = pipeline {
            text += &format!(" of pipeline {pipeline}");
        }
        let modules: Vec<_> = modules.iter().filter(|it| it.0 == stage).map(|(_, name)| name.as_str()).collect();
        if !modules.is_empty() {
            text += &format!(" (module {})", modules.join(" or "));
        }
        Some(text)
    }
}

impl Drop for ShaderLabel {
    fn drop(&mut self) {
        LABELS.lock().remove(&self.0);
    }
}
