//! `tachylite compile`: shows the compiler's work on a SPIR-V module.

use anyhow::{Context, ensure};
use clap::{ArgAction, ArgMatches, Command, arg, value_parser};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Instant;
use tachylite::{Options, abi, ir};
use tachylite_compute::Module;
use tachylite_runtime::Settings;
use vulkan_tachylite::Inspection;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// The descriptors that a run-time array is taken to have.
const RUNTIME_ARRAY_LEN: u32 = 1024;

pub fn command() -> Command {
    Command::new("compile").about("Show the compiler's work on a SPIR-V module").args([
        arg!(<FILE> "The module").value_parser(value_parser!(PathBuf)),
        arg!(--emit <STAGE> "What to print")
            .value_parser(["ir", "lowered", "wave", "asm", "stats"])
            .default_value("stats"),
        arg!(--entry <NAME> "The entry point, if the module has several"),
        arg!(--constant <"ID=VALUE"> "A specialisation constant: an integer, a 32-bit float or a boolean")
            .value_parser(parse_constant)
            .action(ArgAction::Append),
        arg!(--"no-optimize" "Skip the optional passes"),
    ])
}

pub fn run(arguments: &ArgMatches) -> anyhow::Result<String> {
    let settings = Settings::from_env()?;
    let path: &PathBuf = arguments.get_one("FILE").expect("it is required");
    emit(read_module(path, settings)?, arguments, &settings).with_context(|| path.display().to_string())
}

fn emit(mut module: Module, arguments: &ArgMatches, settings: &Settings) -> anyhow::Result<String> {
    for &(id, bits) in arguments.get_many("constant").into_iter().flatten() {
        module.specialize(id, bits)?;
    }
    let options = Options { optimize: !arguments.get_flag("no-optimize"), wave_lanes: settings.wave_lanes };

    let start = Instant::now();
    let shader = module.to_ir(arguments.get_one::<String>("entry").map(String::as_str))?;
    let layout = layout_of(&shader)?;
    // Each stage runs only if it is asked for, so that a later one cannot stand in the way of looking.
    Ok(match arguments.get_one::<String>("emit").expect("it has a default").as_str() {
        "ir" => shader.to_string(),
        "lowered" => tachylite::lower(shader, &layout, &options)?.to_string(),
        "wave" => tachylite::widen(&tachylite::lower(shader, &layout, &options)?, &options).to_string(),
        "asm" => Inspection::new(shader, &layout, &options)?.assembly(),
        _ => {
            let inspection = Inspection::new(shader, &layout, &options)?;
            let time = ("Microseconds", start.elapsed().as_micros() as u64);
            let rows = inspection.statistics().map(|statistic| (statistic.name, statistic.value)).chain([time]);
            rows.map(|(name, value)| format!("{name:16}{value:>9}\n")).collect()
        }
    })
}

pub fn read_module(path: &Path, settings: Settings) -> anyhow::Result<Module> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "the file is larger than {} MiB", MAX_FILE_BYTES >> 20);
        Ok(Module::with_settings(&bytes, settings)?)
    };
    read().with_context(|| path.display().to_string())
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
        layout.bindings.push(abi::Binding { set, binding, first: abi::handle(abi::ALLOCATION_TABLE + 1, next), count });
        next = next.saturating_add(count);
        ensure!(next >> abi::HANDLE_INDEX_BITS == 0, "set {set}, binding {binding}: too many descriptors");
    }
    Ok(layout)
}

fn parse_constant(text: &str) -> Result<(u32, u64), &'static str> {
    let parse = |(id, value): (&str, &str)| {
        let bits = (value.parse::<u64>().ok())
            .or_else(|| value.parse().ok().map(i64::cast_unsigned))
            .or_else(|| value.parse::<bool>().ok().map(u64::from))
            .or_else(|| value.parse::<f32>().ok().map(|float| float.to_bits().into()));
        id.parse().ok().zip(bits)
    };
    text.split_once('=').and_then(parse).ok_or("expected ID=VALUE, such as 0=64, 1=0.5 or 2=true")
}
