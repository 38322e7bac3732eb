//! Windows, where the loader reads the manifests that the machine's registry lists. It has no list for one user.

use anyhow::Context;
use std::path::{Path, PathBuf};
use std::{env, io};
use tempfile::NamedTempFile;
use windows_registry::LOCAL_MACHINE;

pub use tachylite_runtime::os::is_elevated as loader_ignores_variables;

pub const LIBRARY: &str = "vulkan_tachylite.dll";
/// What the loader splits a list of paths at.
pub const PATH_SEPARATOR: char = ';';
/// The key with a value for each manifest: its path is the name, and zero enables it.
const DRIVERS: &str = r"SOFTWARE\Khronos\Vulkan\Drivers";

fn folder_in(variable: &str) -> anyhow::Result<PathBuf> {
    Ok(Path::new(&env::var_os(variable).with_context(|| format!("{variable} is not set"))?).join("Tachylite"))
}

pub fn cache_folder() -> anyhow::Result<PathBuf> {
    folder_in("LOCALAPPDATA")
}

/// A temporary file that is to become an ordinary one. It inherits its folder's permissions.
pub fn draft_in(folder: &Path, _mode: u32) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder)
}

/// Where `install` puts the manifest and the library. Elevated programs load them, so only administrators may write there.
pub fn installed_paths() -> anyhow::Result<[PathBuf; 2]> {
    let folder = folder_in("ProgramFiles")?;
    Ok([folder.join("tachylite_icd.json"), folder.join(LIBRARY)])
}

/// Whether the loader reads a manifest without being told to.
pub fn is_registered(manifest: &Path) -> bool {
    LOCAL_MACHINE.open(DRIVERS).and_then(|key| key.get_u32(manifest.to_string_lossy())) == Ok(0)
}

pub fn set_registered(manifest: &Path, wanted: bool) -> anyhow::Result<()> {
    if is_registered(manifest) == wanted {
        return Ok(());
    }
    let name = manifest.to_string_lossy();
    LOCAL_MACHINE
        .create(DRIVERS)
        .and_then(|key| if wanted { key.set_u32(name, 0) } else { key.remove_value(name) })
        .with_context(|| format!(r"cannot change HKEY_LOCAL_MACHINE\{DRIVERS}; that needs an administrator"))
}
