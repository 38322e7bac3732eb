//! The `tachylite` command.

mod compile;
mod demo;
mod exec;
mod info;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;

const CHECK_FAILED: &str = "the check failed; see the reports above";

fn command() -> clap::Command {
    clap::Command::new("tachylite")
        .version(env!("CARGO_PKG_VERSION"))
        .about("A Vulkan driver that runs shaders on the CPU")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([demo::command(), exec::command(), run::command(), compile::command(), info::command()])
}

fn main() -> ExitCode {
    let report = match command().get_matches().subcommand() {
        Some(("demo", arguments)) => demo::run(arguments),
        Some(("exec", arguments)) => match exec::run(arguments) {
            Ok(code) => return code,
            Err(error) => Err(error),
        },
        Some(("run", arguments)) => run::run(arguments),
        Some(("compile", arguments)) => compile::run(arguments),
        Some(("info", _)) => info::run(),
        _ => unreachable!("clap requires a known subcommand"),
    };
    match report.and_then(|text| print(&text)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tachylite: {}", tachylite_runtime::escape_controls(&format!("{error:#}")));
            error.downcast_ref().map_or(ExitCode::FAILURE, exec::NotStarted::exit_code)
        }
    }
}

/// A reader that stops early, such as `head`, is no error.
fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
