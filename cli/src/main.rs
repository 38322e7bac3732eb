//! The `tachylite` command.

#![forbid(unsafe_code)]

mod compile;
mod demo;
mod driver;
mod env;
mod exec;
mod info;
mod install;
mod module;
mod numbers;
mod run;
mod system;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use std::io::{self, Write};
use std::process::ExitCode;

const CHECK_FAILED: &str = "the check failed; see the reports above";

const AFTER_HELP: &str = "\
Examples:
  tachylite exec -- vulkaninfo --summary    Run a program on this driver
  eval \"$(tachylite env)\"                   The same for all that this shell runs
  tachylite demo --scene rays               Path trace a picture
  tachylite compile shader.spv --emit asm   See what a shader becomes

Exit status:
  0  Success
  1  A bad file or setting, a failed run, or a failed check
  2  A bad command line
`exec` passes on the program's status; see `tachylite exec --help`.";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(tachylite completions bash)
  tachylite completions fish | source";

/// A Vulkan driver that runs shaders on the CPU
#[derive(Parser)]
#[command(name = "tachylite", version, after_help = AFTER_HELP)]
enum Command {
    /// Run a Vulkan program on this driver alone
    Exec(exec::Args),
    /// Print the variables that make Vulkan programs use this driver alone
    Env(env::Args),
    /// Register the driver beside any others: for the current user, or on Windows for the machine
    Install,
    /// Undo `install`
    Uninstall,
    /// Print the device, the back end and the SPIR-V capabilities
    Info(info::Args),
    /// Render a picture
    Demo(demo::Args),
    /// Run an OpenCL kernel or a Vulkan compute shader on files
    Run(run::Args),
    /// Show the compiler's work on a SPIR-V module
    Compile(compile::Args),
    /// Print a shell's completions for this command
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions { shell: Shell },
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Exec(options) => return exec::run(&options),
        Command::Env(options) => env::run(&options),
        Command::Install => install::install(),
        Command::Uninstall => install::uninstall(),
        Command::Info(options) => info::run(&options),
        Command::Demo(options) => demo::run(&options),
        Command::Run(options) => run::run(&options),
        Command::Compile(options) => compile::run(&options),
        Command::Completions { shell } => print_completions(shell),
    };
    outcome.map_or_else(|error| fail(&error, 1), |()| ExitCode::SUCCESS)
}

fn print_completions(shell: Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "tachylite", &mut script);
    print(&String::from_utf8(script)?)
}

/// Prints `error` with control characters escaped, since it may quote an untrusted file.
fn fail(error: &anyhow::Error, status: u8) -> ExitCode {
    eprintln!("tachylite: {}", tachylite_runtime::escape_controls(&format!("{error:#}")));
    status.into()
}

/// Writes to standard output. A broken pipe, as from `head`, is not an error.
fn print(text: &str) -> anyhow::Result<()> {
    let mut out = io::stdout();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
