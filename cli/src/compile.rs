//! `tachylite compile`: prints a SPIR-V module's IR, wave code, assembly or statistics.

use crate::module::ModuleOptions;
use anyhow::{bail, ensure};
use clap::ValueEnum;
use std::collections::BTreeMap;
use std::time::Instant;
use tachylite::{abi, ir};
use tachylite_compute::Module;
use tachylite_runtime::Settings;
use vulkan_tachylite::Inspection;

/// The number of descriptors to assume for a runtime descriptor array.
const RUNTIME_ARRAY_LEN: u32 = 1024;

const EXAMPLES: &str = "\
Examples:
  tachylite compile shader.spv --emit asm
  tachylite compile shader.spv --spec 0=64 --emit stats --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    module: ModuleOptions,
    /// What to print
    #[arg(long, value_name = "STAGE", default_value = "stats")]
    emit: Emit,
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

pub fn run(options: &Args) -> anyhow::Result<()> {
    if options.json && options.emit != Emit::Stats {
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, "--json goes only with --emit stats\n").exit();
    }
    let settings = Settings::from_env()?;
    let module = options.module.read(settings)?;
    crate::print(&options.module.in_file(emit(&module, options, &settings))?)
}

fn emit(module: &Module, options: &Args, settings: &Settings) -> anyhow::Result<String> {
    let compiler_options = tachylite::Options { optimize: !options.no_optimize, ..settings.compiler_options() };
    let start = Instant::now();
    let shader = module.to_ir(options.module.entry.as_deref())?;
    let layout = layout_of(&shader)?;
    let (compiles_alone, stage) = (Inspection::supports_stage(shader.stage), shader.stage.name());
    // Compile only as far as was asked, so that a failure in a later step does not hide an earlier form.
    let mut statistics = match options.emit {
        Emit::Ir => return Ok(shader.to_string()),
        Emit::Lowered => return Ok(tachylite::lower(shader, &layout, &compiler_options)?.to_string()),
        Emit::Wave | Emit::Asm if !compiles_alone => {
            bail!("a {stage} shader is compiled with the state of each draw; it has only --emit ir, lowered and stats")
        }
        Emit::Wave => {
            return Ok(
                tachylite::widen(&tachylite::lower(shader, &layout, &compiler_options)?, &compiler_options).to_string()
            );
        }
        Emit::Asm => return Ok(Inspection::new(shader, &layout, &compiler_options)?.assembly()),
        Emit::Stats if compiles_alone => {
            Inspection::new(shader, &layout, &compiler_options)?.statistics().map(|it| (it.name, it.value)).collect()
        }
        Emit::Stats => {
            let lowered = tachylite::lower(shader, &layout, &compiler_options)?;
            vec![("IR instructions", lowered.entry().len() as u64), ("Private bytes", lowered.private_bytes.into())]
        }
    };
    statistics.push(("Microseconds", start.elapsed().as_micros() as u64));
    Ok(if options.json {
        let members = statistics.into_iter().map(|(name, value)| (name.to_lowercase().replace(' ', "_"), value));
        serde_json::to_string_pretty(&BTreeMap::from_iter(members))? + "\n"
    } else {
        statistics.into_iter().map(|(name, value)| format!("{name:16}{value:>9}\n")).collect()
    })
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
