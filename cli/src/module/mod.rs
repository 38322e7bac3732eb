//! The SPIR-V module that `run` and `compile` take.

mod wrong_format;

use crate::numbers;
use anyhow::{Context, bail, ensure};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use tachylite_compute::{Module, Settings};

const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct ModuleOptions {
    /// The SPIR-V module
    file: PathBuf,
    /// The entry point, if the module has several. Where stages share a name, add one, as in main:vertex
    #[arg(long, value_name = "NAME[:STAGE]")]
    pub entry: Option<String>,
    /// A specialisation constant, with a value of its own type
    #[arg(long, alias = "constant", value_name = "ID=V", value_parser = split_constant)]
    spec: Vec<(u32, String)>,
}

impl ModuleOptions {
    /// Reads the module, and applies the `--spec` constants.
    pub fn read(&self, settings: Settings) -> anyhow::Result<Module> {
        let mut module = self.in_file(self.read_file(settings))?;
        for (id, text) in &self.spec {
            let bits = numbers::parse_constant(self.in_file(module.constant_type(*id))?, text);
            module.specialize(*id, bits.with_context(|| format!("specialisation constant {id}"))?)?;
        }
        Ok(module)
    }

    /// Puts the file's name before any error.
    pub fn in_file<T>(&self, result: Result<T, impl Into<anyhow::Error>>) -> anyhow::Result<T> {
        result.map_err(|error| error.into().context(self.file.display().to_string()))
    }

    fn read_file(&self, settings: Settings) -> anyhow::Result<Module> {
        let mut bytes = Vec::new();
        File::open(&self.file)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "the file is larger than {} MiB", MAX_FILE_BYTES >> 20);
        if let Some(advice) = wrong_format::advice(&bytes) {
            bail!(advice);
        }
        Ok(Module::with_settings(&bytes, settings)?)
    }
}

fn split_constant(text: &str) -> anyhow::Result<(u32, String)> {
    let parsed = text.split_once('=').and_then(|(id, value)| Some((id.parse().ok()?, value.to_owned())));
    parsed.context("expected ID=V, such as 0=64, 1=0.5 or 2=true")
}
