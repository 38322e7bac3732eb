//! `tachylite info`: the device, the settings in force, and the capability table.

use ash::vk;
use std::collections::BTreeSet;
use std::fmt;
use tachylite_harness::Gpu;
use tachylite_runtime::Settings;

const EXAMPLES: &str = "\
Examples:
  tachylite info
  TACHYLITE_BACKEND=interpreter tachylite info --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Info {
    version: &'static str,
    device: String,
    vulkan: String,
    conformance: String,
    backend: &'static str,
    threads: usize,
    subgroup_size: u32,
    extensions: BTreeSet<String>,
    capabilities: BTreeSet<String>,
}

pub fn run(options: &Args) -> anyhow::Result<()> {
    let settings = Settings::from_env()?;
    let gpu = Gpu::new(&vulkan_tachylite::entry())?;
    let info = Info {
        version: env!("CARGO_PKG_VERSION"),
        device: gpu.name(),
        vulkan: version_text(gpu.properties().api_version),
        conformance: settings.conformance_version.map(|part| part.to_string()).join("."),
        backend: settings.backend.name(),
        threads: settings.threads,
        subgroup_size: settings.subgroup_size,
        extensions: gpu.extensions()?.into_iter().collect(),
        capabilities: vulkan_tachylite::capabilities().iter().map(|capability| format!("{capability:?}")).collect(),
    };
    crate::print(&if options.json { serde_json::to_string_pretty(&info)? + "\n" } else { info.to_string() })
}

impl fmt::Display for Info {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "version        {}", self.version)?;
        writeln!(f, "device         {}", self.device)?;
        writeln!(f, "Vulkan         {}", self.vulkan)?;
        writeln!(f, "conformance    {}", self.conformance)?;
        writeln!(f, "back end       {}", self.backend)?;
        writeln!(f, "threads        {}", self.threads)?;
        writeln!(f, "subgroup size  {}", self.subgroup_size)?;
        for (title, names) in [("Device extensions", &self.extensions), ("SPIR-V capabilities", &self.capabilities)] {
            writeln!(f, "\n{title} ({})", names.len())?;
            names.iter().try_for_each(|name| writeln!(f, "  {name}"))?;
        }
        Ok(())
    }
}

/// A Vulkan version as text.
pub fn version_text(version: u32) -> String {
    format!("{}.{}.{}", vk::api_version_major(version), vk::api_version_minor(version), vk::api_version_patch(version))
}
