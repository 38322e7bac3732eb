//! `tachylite run`: runs an OpenCL kernel or a Vulkan compute shader on files.

mod arguments;
mod files;
mod numbers;

use crate::compile::read_module;
use anyhow::{Context, bail, ensure};
use arguments::Argument;
use clap::{ArgAction, ArgMatches, Command, arg, value_parser};
use files::Files;
use std::path::PathBuf;
use std::str::FromStr;
use tachylite_compute::{Arg, Binding, Buffer, Module, Printed, Range, Settings, Stage};

const USAGE: &str = "\
tachylite run K.spv [--entry NAME] --global X[,Y[,Z]] [--local X[,Y[,Z]]] [--offset X[,Y[,Z]]] [--arg ARG]...
       tachylite run SHADER.spv [--entry NAME] --groups X[,Y[,Z]] [--bind SET.BINDING=ARG]... [--push TYPE:V]... [--spec ID=V]...";

const ARGUMENTS: &str = "\
ARG is one of:
  in:FILE              A buffer with the file's contents
  inout:FILE           The same, and the file is replaced with what the run leaves
  out:FILE:TYPE:COUNT  A buffer of zeros, which is written to the file
  local:BYTES          Local memory
  TYPE:V[,V...]        A scalar, a vector or a struct
TYPE is i8, i16, i32, i64, u8, u16, u32, u64, f16, f32 or f64.
A FILE named *.npy is a NumPy array, and any other is raw bytes.";

pub fn command() -> Command {
    let for_kernel = [
        arg!(--global <"X[,Y[,Z]]"> "The work-items along each axis").value_parser(parse_axes::<u32>),
        arg!(--local <"X[,Y[,Z]]"> "The size of a workgroup").value_parser(parse_axes::<u32>),
        arg!(--offset <"X[,Y[,Z]]"> "The first global id").value_parser(parse_axes::<u64>),
        arg!(--arg <ARG> "The next argument").value_parser(Argument::from_str).action(ArgAction::Append),
    ];
    let for_shader = [
        arg!(--groups <"X[,Y[,Z]]"> "The workgroups along each axis").value_parser(parse_axes::<u32>),
        arg!(--bind <"SET.BINDING=ARG"> "A buffer; repeat a binding to fill an array")
            .value_parser(parse_binding)
            .action(ArgAction::Append),
        arg!(--push <"TYPE:V[,V...]"> "The next push constants, aligned to their type")
            .value_parser(arguments::parse_values)
            .action(ArgAction::Append),
    ];
    Command::new("run")
        .about("Run an OpenCL kernel or a Vulkan compute shader on files")
        .override_usage(USAGE)
        .after_help(ARGUMENTS)
        .args([
            arg!(<FILE> "The SPIR-V module").value_parser(value_parser!(PathBuf)),
            arg!(--entry <NAME> "The entry point, if the module has several"),
            arg!(--check "Report what the code does wrong, and fail if there is any such thing"),
            arg!(--spec <"ID=V"> "A specialisation constant").value_parser(parse_constant).action(ArgAction::Append),
        ])
        .args(for_kernel.map(|option| option.help_heading("For a kernel")))
        .args(for_shader.map(|option| option.help_heading("For a shader")))
}

pub fn run(options: &ArgMatches) -> anyhow::Result<String> {
    let path: &PathBuf = options.get_one("FILE").expect("it is required");
    let in_module = || path.display().to_string();
    let settings = if options.get_flag("check") { Settings::checked_from_env() } else { Settings::from_env() }?;
    let mut module = read_module(path, settings)?;
    for (id, text) in many::<(u32, String)>(options, "spec") {
        let bits = numbers::parse_constant(module.constant_type(*id)?, text);
        module.specialize(*id, bits.with_context(|| format!("specialisation constant {id}"))?)?;
    }
    let (name, stage) =
        module.entry_point(options.get_one::<String>("entry").map(String::as_str)).with_context(in_module)?;
    let printed = match stage {
        Stage::Kernel => run_kernel(&module, &name, options, in_module),
        _ => run_shader(&module, &name, options, in_module),
    }?;
    crate::print(&printed.text)?;
    if printed.is_incomplete {
        eprintln!("tachylite: more was printed than the log holds, so some of that is missing");
    }
    printed.reports.iter().for_each(|report| eprintln!("tachylite: {report}"));
    ensure!(printed.reports.is_empty() || !options.get_flag("check"), crate::CHECK_FAILED);
    Ok(String::new())
}

fn run_kernel(module: &Module, name: &str, options: &ArgMatches, path: impl Fn() -> String) -> anyhow::Result<Printed> {
    let mut kernel = module.kernel(Some(name)).with_context(path)?;
    let is_for_shader = ["groups", "bind", "push"].iter().any(|id| options.contains_id(id));
    let (Some(global), false) = (options.get_one::<Vec<u32>>("global"), is_for_shader) else {
        bail!(
            "an OpenCL kernel needs --global, and takes --arg but not --groups, --bind or --push\nthe kernel is {}",
            kernel.signature()
        );
    };
    let range = Range::new(global.clone())
        .local(options.get_one::<Vec<u32>>("local").cloned().unwrap_or_default())
        .offset(options.get_one::<Vec<u64>>("offset").cloned().unwrap_or_default());
    let mut files = Files::open(many(options, "arg"))?;
    let mut buffers = files.buffers();
    let arguments = many(options, "arg").map(|argument| match argument {
        Argument::File(_) => Arg::Buffer(buffers.next().expect("each file has a buffer")),
        &Argument::Local(bytes) => Arg::Local(bytes),
        Argument::Values(ty, bytes) => Arg::Value(*ty, bytes.clone()),
    });
    let printed = kernel.run(&range, arguments)?;
    drop(buffers);
    files.save().map(|()| printed)
}

fn run_shader(module: &Module, name: &str, options: &ArgMatches, path: impl Fn() -> String) -> anyhow::Result<Printed> {
    let mut shader = module.shader(Some(name)).with_context(path)?;
    let is_for_kernel = ["global", "local", "offset", "arg"].iter().any(|id| options.contains_id(id));
    let (Some(groups), false) = (options.get_one::<Vec<u32>>("groups"), is_for_kernel) else {
        bail!(
            "a Vulkan shader needs --groups, and takes --bind but not --global, --local, --offset or --arg\nthe shader is {}",
            shader.signature()
        );
    };
    let mut push = Vec::new();
    for (ty, bytes) in many::<arguments::Values>(options, "push") {
        push.resize(push.len().next_multiple_of(ty.bytes() as usize), 0);
        push.extend(bytes);
    }
    let given = || many::<(u32, u32, Argument)>(options, "bind");
    let mut literals = Vec::new();
    for (set, binding, argument) in given() {
        match argument {
            Argument::Local(_) => {
                bail!("{set}.{binding} needs a buffer, not local memory\nthe shader is {}", shader.signature())
            }
            Argument::Values(_, bytes) => literals.push(Buffer::from_slice(bytes)?),
            Argument::File(_) => {}
        }
    }
    let mut files = Files::open(given().map(|(.., argument)| argument))?;
    let (mut from_files, mut literals) = (files.buffers(), literals.iter_mut());
    let bindings = given().map(move |&(set, binding, ref argument)| {
        let buffer = if let Argument::File(_) = argument { from_files.next() } else { literals.next() };
        Binding { set, binding, buffer: buffer.expect("each argument has a buffer") }
    });
    let printed = shader.run([0, 1, 2].map(|axis| groups.get(axis).copied().unwrap_or(1)), bindings, &push)?;
    files.save().map(|()| printed)
}

fn many<'a, T: Clone + Send + Sync + 'static>(options: &'a ArgMatches, id: &str) -> impl Iterator<Item = &'a T> {
    options.get_many(id).into_iter().flatten()
}

fn parse_axes<T: FromStr<Err = std::num::ParseIntError>>(text: &str) -> anyhow::Result<Vec<T>> {
    let numbers: Vec<T> = text.split(',').map(|number| number.trim().parse()).collect::<Result<_, _>>()?;
    ensure!(numbers.len() <= 3, "there are at most three axes");
    Ok(numbers)
}

fn parse_binding(text: &str) -> anyhow::Result<(u32, u32, Argument)> {
    let split = || {
        let (place, argument) = text.split_once('=')?;
        let (set, binding) = place.split_once('.')?;
        Some((set.parse().ok()?, binding.parse().ok()?, argument))
    };
    let (set, binding, argument) = split().context("expected SET.BINDING=ARG, such as 0.1=in:a.npy")?;
    Ok((set, binding, argument.parse()?))
}

fn parse_constant(text: &str) -> anyhow::Result<(u32, String)> {
    let parsed = text.split_once('=').and_then(|(id, value)| Some((id.parse().ok()?, value.to_owned())));
    parsed.context("expected ID=V, such as 0=64, 1=0.5 or 2=true")
}
