//! `tachylite compile`: prints a SPIR-V module's IR, wave code, assembly or statistics, or what each pass does.

use crate::module::ModuleOptions;
use anyhow::{bail, ensure};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use tachylite::{Pass, PassManager, Target, abi, backend, ir};
use tachylite_compute::Module;
use tachylite_runtime::Settings;
use vulkan_tachylite::Inspection;

/// The number of descriptors to assume for a runtime descriptor array.
const RUNTIME_ARRAY_LEN: u32 = 1024;

const EXAMPLES: &str = "\
Examples:
  tachylite compile shader.spv --emit asm
  tachylite compile shader.spv --emit asm --target avx2
  tachylite compile shader.spv --spec 0=64 --emit stats --json
  tachylite compile shader.spv --print-after fuse_ffma
  tachylite compile shader.spv --time-passes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    module: ModuleOptions,
    /// What to print
    #[arg(long, value_name = "STAGE", default_value = "stats")]
    emit: Emit,
    /// The CPU to compile for, which need not be this one [default: that of TACHYLITE_BACKEND]
    #[arg(long, value_parser = target_names())]
    target: Option<&'static Target>,
    /// Print the IR after each run of these passes, instead of --emit
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = pass_names())]
    #[arg(conflicts_with_all = ["emit", "json", "time_passes"])]
    print_after: Vec<Pass>,
    /// Add the time that each pass took to the statistics
    #[arg(long)]
    time_passes: bool,
    /// Skip the optional passes
    #[arg(long)]
    no_optimize: bool,
    /// Print the statistics as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Emit {
    Ir,
    Lowered,
    Wave,
    Asm,
    Stats,
}

fn pass_names() -> impl TypedValueParser<Value = Pass> {
    PossibleValuesParser::new(Pass::ALL.iter().map(|pass| pass.name()))
        .map(|name| Pass::from_name(&name).expect("only the name of a pass gets here"))
}

fn target_names() -> impl TypedValueParser<Value = &'static Target> {
    PossibleValuesParser::new(Target::ALL.iter().map(|target| target.name())).map(|name| {
        *Target::ALL.iter().find(|target| target.name() == name).expect("only the name of a target gets here")
    })
}

/// The furthest form that a shader was compiled to.
enum Form {
    Ir(ir::Shader),
    Wave(tachylite::wave::Wave),
    Code(Box<Inspection>),
}

/// One row of `--time-passes`: a run of a pass, the front end or the back end.
struct Step {
    name: &'static str,
    time: Duration,
    /// The instructions that it left.
    instructions: usize,
}

impl Step {
    fn new(name: &'static str, time: Duration, shader: &ir::Shader) -> Self {
        Self { name, time, instructions: shader.functions.iter().map(ir::Function::len).sum() }
    }
}

/// What was seen on the way.
#[derive(Default)]
struct Log {
    steps: Vec<Step>,
    /// The output of `--print-after`.
    listings: String,
}

pub fn run(options: &Args) -> anyhow::Result<()> {
    for (flag, is_given) in [("--json", options.json), ("--time-passes", options.time_passes)] {
        if is_given && options.emit != Emit::Stats {
            let message = format!("{flag} goes only with --emit stats\n");
            clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
        }
    }
    let settings = Settings::from_env()?;
    let module = options.module.read(settings)?;
    let (start, mut log) = (Instant::now(), Log::default());
    let compiled = compile(&module, options, &settings, &mut log);
    let time = start.elapsed();
    // The listings come first, so that a failure in a later pass does not hide them.
    crate::print(&log.listings)?;
    crate::print(&options.module.in_file(compiled.and_then(|form| output(&form, options, time, &log.steps)))?)
}

/// Compiles only as far as was asked, so that a failure in a later step does not hide an earlier form.
fn compile(module: &Module, options: &Args, settings: &Settings, log: &mut Log) -> anyhow::Result<Form> {
    let start = Instant::now();
    let translated = module.to_ir(options.module.entry.as_deref())?;
    log.steps.push(Step::new("front_end", start.elapsed(), &translated));
    let layout = layout_of(&translated)?;
    let (compiles_alone, stage) = (Inspection::supports_stage(translated.stage), translated.stage.name());
    match options.emit {
        Emit::Ir => return Ok(Form::Ir(translated)),
        Emit::Wave | Emit::Asm if !compiles_alone => {
            bail!("a {stage} shader is compiled with the state of each draw; it has only --emit ir, lowered and stats")
        }
        _ => {}
    }

    let mut observer = |pass: Pass, time, shader: &ir::Shader| {
        log.steps.push(Step::new(pass.name(), time, shader));
        if options.print_after.contains(&pass) {
            log.listings += &format!("; after {}\n{shader}", pass.name());
        }
    };
    let target = options.target.unwrap_or(settings.backend.target());
    let compiler_options = tachylite::Options { target, optimize: !options.no_optimize, ..settings.compiler_options() };
    let mut passes = PassManager::observed(&compiler_options, &mut observer);
    let lowered = passes.lower(translated.clone(), &layout)?;
    if options.emit == Emit::Lowered || !compiles_alone {
        return Ok(Form::Ir(lowered));
    }
    let wave = passes.widen(&lowered);
    if options.emit == Emit::Wave || !options.print_after.is_empty() {
        return Ok(Form::Wave(wave));
    }

    let start = Instant::now();
    let code = backend::compile(&wave);
    log.steps.push(Step { name: "back_end", time: start.elapsed(), instructions: code.instructions as usize });
    Ok(Form::Code(Box::new(Inspection { translated, lowered, wave, code })))
}

fn output(form: &Form, options: &Args, time: Duration, steps: &[Step]) -> anyhow::Result<String> {
    let has_run = |pass: &&Pass| steps.iter().any(|step| step.name == pass.name());
    if let Some(idle) = options.print_after.iter().find(|pass| !has_run(pass)) {
        let others = Vec::from_iter(Pass::ALL.iter().filter(has_run).map(|pass| pass.name()));
        bail!("the {} pass did not run on this shader; these did: {}", idle.name(), others.join(", "));
    }
    let mut statistics = match (form, options.emit) {
        _ if !options.print_after.is_empty() => return Ok(String::new()),
        (Form::Ir(lowered), Emit::Stats) => {
            vec![("IR instructions", lowered.entry().len() as u64), ("Private bytes", lowered.private_bytes.into())]
        }
        (Form::Code(inspection), Emit::Stats) => inspection.statistics().map(|it| (it.name, it.value)).collect(),
        (Form::Ir(shader), _) => return Ok(shader.to_string()),
        (Form::Wave(wave), _) => return Ok(wave.to_string()),
        (Form::Code(inspection), _) => return Ok(inspection.assembly()),
    };
    statistics.push(("Microseconds", time.as_micros() as u64));
    let steps = options.time_passes.then_some(steps);
    Ok(if options.json { format!("{:#}\n", to_json(&statistics, steps)) } else { to_table(&statistics, steps) })
}

fn to_json(statistics: &[(&str, u64)], steps: Option<&[Step]>) -> Value {
    let members = statistics.iter().map(|&(name, value)| (name.to_lowercase().replace(' ', "_"), value.into()));
    let mut object = Map::from_iter(members);
    if let Some(steps) = steps {
        let row = |step: &Step| json!({ "name": step.name, "microseconds": step.time.as_micros() as u64, "instructions": step.instructions });
        object.insert("passes".into(), steps.iter().map(row).collect());
    }
    object.into()
}

fn to_table(statistics: &[(&str, u64)], steps: Option<&[Step]>) -> String {
    let mut text: String = statistics.iter().map(|(name, value)| format!("{name:16}{value:>9}\n")).collect();
    if let Some(steps) = steps {
        text += &format!("\n{:24}{:>14}{:>14}\n", "Pass", "Microseconds", "Instructions");
        for Step { name, time, instructions } in steps {
            text += &format!("{name:24}{:>14}{instructions:>14}\n", time.as_micros());
        }
    }
    text
}

/// A layout with just the shader's own resources, one after another in one table.
fn layout_of(shader: &ir::Shader) -> anyhow::Result<abi::Layout> {
    let mut counts = BTreeMap::new();
    for resource in shader.variables.iter().filter_map(|variable| variable.resource) {
        let count = counts.entry((resource.set, resource.binding)).or_insert(0);
        *count = if resource.count == 0 { RUNTIME_ARRAY_LEN } else { resource.count }.max(*count);
    }
    let (mut layout, mut next) = (abi::Layout::default(), 0u32);
    for ((set, binding), count) in counts {
        layout.bindings.push(abi::Binding {
            set,
            binding,
            first: abi::handle(abi::FIRST_DESCRIPTOR_TABLE, next),
            count,
        });
        next = next.saturating_add(count);
        ensure!(next >> abi::HANDLE_INDEX_BITS == 0, "set {set}, binding {binding}: too many descriptors");
    }
    Ok(layout)
}
