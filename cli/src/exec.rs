//! `tachylite exec`: runs a program with this driver as the only one that the Vulkan loader sees.

use crate::driver::Driver;
use anyhow::{Context, anyhow};
use std::ffi::OsString;
use std::io::{self, Read};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;
use tachylite_runtime::Settings;
use tachylite_runtime::os::ChildProgram;
use tempfile::NamedTempFile;

/// How often `--check` looks for new reports.
const LOG_INTERVAL: Duration = Duration::from_millis(50);

const NEVER_USED: &str = "\
tachylite: the program listed the Tachylite device and never created one, so it may have run on something else, such \
as OpenGL. See \"Programs that skip the device\" in docs/migrating.md";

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

/// Returns only if the program did not start, or succeeded and failed the check.
pub fn run(options: &Args) -> ExitCode {
    match run_program(options) {
        Ok(Ending::Program(status)) => ChildProgram::exit_with(status),
        Ok(Ending::Own(code)) => code,
        Err(error) => crate::fail(&error, OWN_FAILURE),
    }
}

enum Ending {
    Program(ExitStatus),
    Own(ExitCode),
}

fn run_program(options: &Args) -> anyhow::Result<Ending> {
    // The program would report a bad setting only as a failure to initialise.
    Settings::from_env()?;
    let mut command = Command::new(&options.program[0]);
    command.args(&options.program[1..]).envs(Driver::find()?.variables()?);
    // The driver answers through files, since the program's debug messenger may swallow what it says, and child
    // processes may use it too. A read-only container can do without the notice.
    let usage = NamedTempFile::new().ok();
    command.envs(usage.iter().map(|log| (Settings::USAGE_LOG, log.path())));
    let mut reports =
        options.check.then(NamedTempFile::new).transpose().context("cannot make a file for the reports")?;
    if let Some(log) = &reports {
        command.env(Settings::CHECK, "1").env(Settings::CHECK_LOG, log.path());
    }
    let mut child = match ChildProgram::spawn(&mut command) {
        Ok(child) => child,
        Err(cause) => return Ok(Ending::Own(not_started(cause, &command))),
    };
    let mut has_reports = false;
    let status = loop {
        let status = child.wait_timeout(LOG_INTERVAL)?;
        if let Some(log) = &mut reports {
            has_reports |= io::copy(log, &mut io::stderr())? != 0;
        }
        if let Some(status) = status {
            break status;
        }
    };
    let mut events = String::new();
    usage.map(|mut log| log.read_to_string(&mut events)).transpose()?;
    if events.contains(Settings::DEVICE_LISTED) && !events.contains(Settings::DEVICE_CREATED) {
        eprintln!("{NEVER_USED}");
    }
    if has_reports && status.success() {
        return Ok(Ending::Own(crate::fail(&anyhow!(crate::CHECK_FAILED), 1)));
    }
    Ok(Ending::Program(status))
}

fn not_started(cause: io::Error, command: &Command) -> ExitCode {
    let status = if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
    crate::fail(&anyhow!("cannot run {}: {cause}", command.get_program().display()), status)
}
