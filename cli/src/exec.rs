//! `tachylite exec`: runs a program with this driver as the only one that the Vulkan loader sees.

use crate::driver::Driver;
use anyhow::{Context, anyhow};
use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode};
use std::time::Duration;
use tachylite_runtime::Settings;
use tachylite_runtime::os::SignalRelay;

/// How often `--check` looks for new reports.
const LOG_INTERVAL: Duration = Duration::from_millis(50);

// The exit statuses that `env` and `timeout` use for the same cases.
const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

const AFTER_HELP: &str = "\
Examples:
  tachylite exec -- vulkaninfo --summary
  tachylite exec --check -- cargo test

The exit status is the program's, or:
  1    The program succeeded, but --check found a fault
  125  A setting is bad, or the driver is missing
  126  The program cannot be run
  127  The program was not found";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Report what its shaders do wrong, and fail if there is any such thing
    #[arg(long)]
    check: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    program: Vec<OsString>,
}

/// Without `--check` this replaces the process, and so returns only if the program did not start.
pub fn run(options: &Args) -> ExitCode {
    start(options).unwrap_or_else(|error| crate::fail(&error, OWN_FAILURE))
}

fn start(options: &Args) -> anyhow::Result<ExitCode> {
    // The program would report a bad setting only as a failure to initialise.
    Settings::from_env()?;
    let mut command = Command::new(&options.program[0]);
    command.args(&options.program[1..]).envs(Driver::find()?.variables()?);
    if options.check { check(command) } else { Ok(not_started(command.exec(), &command)) }
}

fn check(mut command: Command) -> anyhow::Result<ExitCode> {
    // Reports come through a file, since the program's debug messenger may swallow them, and its child processes may
    // produce them too.
    let mut log = tempfile::NamedTempFile::new().context("cannot make a file for the reports")?;
    let mut child = match SignalRelay::spawn(command.env(Settings::CHECK, "1").env(Settings::CHECK_LOG, log.path())) {
        Ok(child) => child,
        Err(cause) => return Ok(not_started(cause, &command)),
    };
    let mut has_reports = false;
    let status = loop {
        let status = child.wait_timeout(LOG_INTERVAL)?;
        has_reports |= io::copy(&mut log, &mut io::stderr())? != 0;
        if let Some(status) = status {
            break status;
        }
    };
    if has_reports && status.success() {
        return Ok(crate::fail(&anyhow!(crate::CHECK_FAILED), 1));
    }
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

fn not_started(cause: io::Error, command: &Command) -> ExitCode {
    let status = if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
    crate::fail(&anyhow!("cannot run {}: {cause}", command.get_program().display()), status)
}
