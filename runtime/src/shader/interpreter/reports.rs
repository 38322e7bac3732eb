//! Checked mode: the text of its reports.

use crate::tasks::message_log::{Finding, FindingKey};
use std::collections::BTreeMap;
use tachylite::ir::{AccessType, CheckedBinding, Mode, Shader, Stage, Variable};

/// Identifies an invocation. [`invocation_name`] shows what the numbers mean in each stage.
pub(super) type InvocationId = [u64; 3];

/// One error by one invocation.
pub(super) struct Violation {
    /// The report's heading. Violations on one line with the same title are merged.
    pub title: String,
    /// The text that follows the invocation's name.
    pub detail: String,
    /// Whether it is an out-of-range access to workgroup memory, which may have reached another variable.
    pub in_workgroup: bool,
}

impl Violation {
    pub fn new(title: String, detail: String) -> Self {
        Self { title, detail, in_workgroup: false }
    }

    pub fn out_of_range(access_type: AccessType, name: &str, detail: String) -> Self {
        Self::new(format!("out-of-range {} of {name}", access_type.name()), detail)
    }
}

/// The violations of one workgroup, by source line and title: their count, and the first one's invocation and detail.
#[derive(Default)]
pub(super) struct Violations(BTreeMap<(u32, String), (u64, InvocationId, String)>);

impl Violations {
    pub fn add(&mut self, line: u32, invocation: InvocationId, Violation { title, detail, .. }: Violation) {
        self.0.entry((line, title)).or_insert((0, invocation, detail)).0 += 1;
    }

    pub fn into_findings(
        self,
        shader: &Shader,
        name: impl Fn() -> String,
    ) -> impl Iterator<Item = (FindingKey, Finding)> {
        self.0.into_iter().map(move |((line, title), (count, invocation, detail))| {
            let number = line.checked_sub(1).map(|at| shader.lines[at as usize].line);
            let key = FindingKey { shader: name(), line: number, title: title + &at_line(shader, line) };
            // In a grid, z is the most significant coordinate.
            let is_grid = !matches!(shader.stage, Stage::Vertex | Stage::Geometry) && !is_tessellation(shader.stage);
            let rank = if is_grid { [invocation[2], invocation[1], invocation[0]] } else { invocation };
            (key, Finding { count, rank, example: format!("{} {detail}", invocation_name(shader.stage, invocation)) })
        })
    }
}

fn is_tessellation(stage: Stage) -> bool {
    matches!(stage, Stage::TessellationControl | Stage::TessellationEvaluation)
}

pub(super) fn invocation_name(stage: Stage, [x, y, z]: InvocationId) -> String {
    let float = |bits: u64| f32::from_bits(bits as u32);
    match stage {
        Stage::Compute | Stage::Task | Stage::Mesh => format!("invocation ({x}, {y}, {z})"),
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
    let Some(location) = line.checked_sub(1).map(|at| &shader.lines[at as usize]) else { return String::new() };
    let escape = |it: char| if it.is_control() { it.escape_debug().to_string() } else { it.to_string() };
    format!(" at {}:{}", location.file.chars().map(escape).collect::<String>(), location.line)
}

pub(super) fn binding_name(CheckedBinding { set, binding, name, .. }: &CheckedBinding) -> String {
    let location = format!("set {set}, binding {binding}");
    if name.is_empty() { location } else { format!("{name:?} ({location})") }
}

pub(super) fn variable_name(variable: &Variable) -> String {
    let kind = match variable.mode {
        Mode::Function | Mode::Private => "variable".into(),
        mode => mode.name().replace('_', " ") + " variable",
    };
    if variable.name.is_empty() { format!("an unnamed {kind}") } else { format!("{kind} {:?}", variable.name) }
}
