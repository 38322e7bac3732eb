//! `tachylite env`: prints the variables that `tachylite exec` sets.

use crate::driver::Driver;
use anyhow::ensure;
use tachylite_runtime::Settings;

const EXAMPLES: &str = "\
Examples:
  eval \"$(tachylite env)\"
  tachylite env --plain >> \"$GITHUB_ENV\"";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print NAME=VALUE with no quoting, as GitHub Actions and Docker take it, and not commands for a shell
    #[arg(long)]
    plain: bool,
}

pub fn run(options: &Args) -> anyhow::Result<()> {
    // A program would report a bad setting only as a failure to initialise.
    Settings::from_env()?;
    let line = |(name, value): (&str, String)| {
        if options.plain {
            ensure!(!value.contains(['\n', '\r']), "{name} would have a line break, which --plain cannot express");
            Ok(format!("{name}={value}\n"))
        } else {
            Ok(format!("export {name}={}\n", shlex::try_quote(&value)?))
        }
    };
    crate::print(&Driver::find()?.variables()?.into_iter().map(line).collect::<anyhow::Result<String>>()?)
}
