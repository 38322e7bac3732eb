//! `tachylite run`: runs an OpenCL kernel or a Vulkan compute shader on files.

mod arguments;
mod conversion;
mod files;
mod npy;

use crate::module::ModuleOptions;
use anyhow::{Context, bail, ensure};
use arguments::{Argument, Literal};
use files::Files;
use std::str::FromStr;
use tachylite_compute::{Arg, Binding, Buffer, Kernel, Printed, Range, Settings, Shader, Stage};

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
A FILE named *.npy is a NumPy array, which is converted to the parameter's type if that loses nothing.
Any other is raw bytes.

Examples:
  tachylite run saxpy.spv --global 1024 --arg f32:2 --arg in:x.npy --arg inout:y.npy
  tachylite run square.spv --groups 16 --bind 0.0=inout:numbers.npy";

/// One to three numbers. The alias keeps clap from taking them for a repeated option.
type Axes<T> = Vec<T>;

#[derive(clap::Args)]
#[command(override_usage = USAGE, after_help = ARGUMENTS)]
pub struct Args {
    #[command(flatten)]
    module: ModuleOptions,
    /// Report what the code does wrong, and fail if there is any such thing
    #[arg(long)]
    check: bool,
    #[command(flatten, next_help_heading = "For a kernel")]
    kernel: Option<KernelOptions>,
    #[command(flatten, next_help_heading = "For a shader")]
    shader: Option<ShaderOptions>,
}

#[derive(clap::Args)]
struct KernelOptions {
    /// The work-items along each axis
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_axes::<u32>)]
    global: Option<Axes<u32>>,
    /// The size of a workgroup
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_axes::<u32>)]
    local: Option<Axes<u32>>,
    /// The first global id
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_axes::<u64>)]
    offset: Option<Axes<u64>>,
    /// The next argument
    #[arg(long)]
    arg: Vec<Argument>,
}

#[derive(clap::Args)]
struct ShaderOptions {
    /// The workgroups along each axis
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_axes::<u32>)]
    groups: Option<Axes<u32>>,
    /// A buffer; repeat a binding to fill an array
    #[arg(long, value_name = "SET.BINDING=ARG", value_parser = parse_binding)]
    bind: Vec<(u32, u32, Argument)>,
    /// The next push constants, aligned to their type
    #[arg(long, value_name = "TYPE:V[,V...]", value_parser = arguments::parse_values)]
    push: Vec<Literal>,
}

pub fn run(options: &Args) -> anyhow::Result<()> {
    let settings = if options.check { Settings::checked_from_env() } else { Settings::from_env() }?;
    let (source, module) = (&options.module, options.module.read(settings)?);
    let entry = source.entry.as_deref();
    let printed = match source.in_file(module.entry_point(entry))? {
        (_, Stage::Kernel) => run_kernel(source.in_file(module.kernel(entry))?, options),
        _ => run_shader(source.in_file(module.shader(entry))?, options),
    }?;
    crate::print(&printed.text)?;
    if printed.is_incomplete {
        eprintln!("tachylite: more was printed than the log holds, so some of that is missing");
    }
    printed.reports.iter().for_each(|report| eprintln!("tachylite: {report}"));
    ensure!(printed.reports.is_empty() || !options.check, crate::CHECK_FAILED);
    Ok(())
}

fn run_kernel(mut kernel: Kernel, options: &Args) -> anyhow::Result<Printed> {
    let (Some(KernelOptions { global: Some(global), local, offset, arg }), None) = (&options.kernel, &options.shader)
    else {
        bail!(
            "an OpenCL kernel needs --global, and takes --arg but not --groups, --bind or --push\nthe kernel is {}",
            kernel.signature()
        );
    };
    let range =
        Range::new(global.clone()).local(local.clone().unwrap_or_default()).offset(offset.clone().unwrap_or_default());
    let mut files = Files::open(arg.iter().zip((0..).map(|index| kernel.parameter_contents(index))))?;
    let mut buffers = files.buffers();
    let arguments = arg.iter().map(|argument| match argument {
        Argument::File(_) => Arg::Buffer(buffers.next().expect("each file has a buffer")),
        &Argument::Local(bytes) => Arg::Local(bytes),
        Argument::Literal(ty, bytes) => Arg::Value(*ty, bytes.clone()),
    });
    let printed = kernel.run(&range, arguments)?;
    drop(buffers);
    files.save().map(|()| printed)
}

fn run_shader(mut shader: Shader, options: &Args) -> anyhow::Result<Printed> {
    let (Some(ShaderOptions { groups: Some(groups), bind, push }), None) = (&options.shader, &options.kernel) else {
        bail!(
            "a Vulkan shader needs --groups, and takes --bind but not --global, --local, --offset or --arg\nthe shader is {}",
            shader.signature()
        );
    };
    let mut constants = Vec::new();
    for (ty, bytes) in push {
        constants.resize(constants.len().next_multiple_of(ty.bytes() as usize), 0);
        constants.extend(bytes);
    }
    let mut literals = Vec::new();
    for (set, binding, argument) in bind {
        match argument {
            Argument::Local(_) => {
                bail!("{set}.{binding} needs a buffer, not local memory\nthe shader is {}", shader.signature())
            }
            Argument::Literal(_, bytes) => literals.push(Buffer::from_slice(bytes)?),
            Argument::File(_) => {}
        }
    }
    let mut files =
        Files::open(bind.iter().map(|(set, binding, argument)| (argument, shader.binding_contents(*set, *binding))))?;
    let (mut from_files, mut literals) = (files.buffers(), literals.iter_mut());
    let bindings = bind.iter().map(move |&(set, binding, ref argument)| {
        let buffer = if let Argument::File(_) = argument { from_files.next() } else { literals.next() };
        Binding { set, binding, buffer: buffer.expect("each argument has a buffer") }
    });
    let printed = shader.run([0, 1, 2].map(|axis| groups.get(axis).copied().unwrap_or(1)), bindings, &constants)?;
    files.save().map(|()| printed)
}

fn parse_axes<T: FromStr<Err = std::num::ParseIntError>>(text: &str) -> anyhow::Result<Vec<T>> {
    let numbers: Vec<T> = text.split(',').map(|number| number.trim().parse()).collect::<Result<_, _>>()?;
    ensure!(numbers.len() <= 3, "there are at most three axes");
    Ok(numbers)
}

fn parse_binding(text: &str) -> anyhow::Result<(u32, u32, Argument)> {
    let split = || {
        let (location, argument) = text.split_once('=')?;
        let (set, binding) = location.split_once('.')?;
        Some((set.parse().ok()?, binding.parse().ok()?, argument))
    };
    let (set, binding, argument) = split().context("expected SET.BINDING=ARG, such as 0.1=in:a.npy")?;
    Ok((set, binding, argument.parse()?))
}
