//! Checked mode: the words of its reports.

use crate::journal::{Finding, Heading};
use std::collections::BTreeMap;
use tachylite::ir::{CheckedBinding, Mode, Shader, Stage, Variable, Verb};

/// What tells an invocation from the others. [`invocation_name`] says what the numbers are in each stage.
pub(super) type Identity = [u64; 3];

/// One thing that one invocation did wrong.
pub(super) struct Fault {
    /// What it has in common with its repeats.
    pub title: String,
    /// What follows the invocation's name.
    pub detail: String,
    /// Whether it may have reached another workgroup variable.
    pub in_workgroup: bool,
}

impl Fault {
    pub fn new(title: String, detail: String) -> Self {
        Self { title, detail, in_workgroup: false }
    }

    pub fn out_of_range(verb: Verb, name: &str, detail: String) -> Self {
        Self::new(format!("out-of-range {} of {name}", verb.name()), detail)
    }
}

/// The faults of one workgroup, by their source line and title.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<(u32, String), (u64, Identity, String)>);

impl Tally {
    pub fn add(&mut self, line: u32, who: Identity, Fault { title, detail, .. }: Fault) {
        self.0.entry((line, title)).or_insert((0, who, detail)).0 += 1;
    }

    pub fn into_findings(self, shader: &Shader, name: impl Fn() -> String) -> impl Iterator<Item = (Heading, Finding)> {
        self.0.into_iter().map(move |((line, title), (count, who, detail))| {
            let number = line.checked_sub(1).map(|at| shader.lines[at as usize].line);
            let heading = Heading { shader: name(), line: number, title: title + &at_line(shader, line) };
            // Invocations count along x first.
            let is_grid = !matches!(shader.stage, Stage::Vertex | Stage::Geometry) && !is_tessellation(shader.stage);
            let rank = if is_grid { [who[2], who[1], who[0]] } else { who };
            (heading, Finding { count, rank, example: format!("{} {detail}", invocation_name(shader.stage, who)) })
        })
    }
}

fn is_tessellation(stage: Stage) -> bool {
    matches!(stage, Stage::TessellationControl | Stage::TessellationEvaluation)
}

pub(super) fn invocation_name(stage: Stage, [x, y, z]: Identity) -> String {
    let float = |bits: u64| f32::from_bits(bits as u32);
    match stage {
        Stage::Compute => format!("invocation ({x}, {y}, {z})"),
        Stage::Kernel => format!("work-item ({x}, {y}, {z})"),
        Stage::Vertex => format!("vertex {y} of instance {x}"),
        Stage::TessellationControl => format!("invocation {y} of patch {x}"),
        Stage::TessellationEvaluation => format!("point ({}, {}) of patch {x}", float(y), float(z)),
        Stage::Geometry => format!("invocation {y} of primitive {x}"),
        Stage::Fragment => format!("pixel ({}, {})", float(x) as u32, float(y) as u32),
        _ => format!("launch index ({x}, {y}, {z})"),
    }
}

/// Such as ` at blur.comp:17`, or nothing where the module has no lines.
pub(super) fn at_line(shader: &Shader, line: u32) -> String {
    let Some(place) = line.checked_sub(1).map(|at| &shader.lines[at as usize]) else { return String::new() };
    let escape = |it: char| if it.is_control() { it.escape_debug().to_string() } else { it.to_string() };
    format!(" at {}:{}", place.file.chars().map(escape).collect::<String>(), place.line)
}

pub(super) fn binding_name(CheckedBinding { set, binding, name, .. }: &CheckedBinding) -> String {
    let place = format!("set {set}, binding {binding}");
    if name.is_empty() { place } else { format!("{name:?} ({place})") }
}

pub(super) fn variable_name(variable: &Variable) -> String {
    let kind = match variable.mode {
        Mode::Function | Mode::Private => "variable".into(),
        mode => mode.name().replace('_', " ") + " variable",
    };
    if variable.name.is_empty() { format!("an unnamed {kind}") } else { format!("{kind} {:?}", variable.name) }
}
