//! `tachylite info`: the device, the settings in force, and the capability table.

use crate::exec::api_version;
use clap::Command;
use tachylite_harness::Gpu;
use tachylite_runtime::Settings;

pub fn command() -> Command {
    Command::new("info").about("Print the device, the back end and the SPIR-V capabilities")
}

pub fn run() -> anyhow::Result<String> {
    let settings = Settings::from_env()?;
    let gpu = Gpu::new(&vulkan_tachylite::entry())?;
    let facts = [
        ("device", gpu.name()),
        ("Vulkan", api_version(gpu.properties().api_version)),
        ("conformance", settings.conformance_version.map(|part| part.to_string()).join(".")),
        ("back end", settings.backend.name().to_owned()),
        ("threads", settings.threads.to_string()),
        ("subgroup size", settings.subgroup_size.to_string()),
    ];
    let capabilities = vulkan_tachylite::capabilities().iter().map(|capability| format!("{capability:?}")).collect();
    Ok(facts.map(|(name, value)| format!("{name:15}{value}\n")).concat()
        + &list("Device extensions", gpu.extensions()?)
        + &list("SPIR-V capabilities", capabilities))
}

fn list(title: &str, mut names: Vec<String>) -> String {
    names.sort();
    format!("\n{title} ({})\n  {}\n", names.len(), names.join("\n  "))
}
