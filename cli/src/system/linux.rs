//! Linux, where the loader reads every manifest in some folders.

use anyhow::Context;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use tempfile::NamedTempFile;

pub const LIBRARY: &str = "libvulkan_tachylite.so";
/// What the loader splits a list of paths at.
pub const PATH_SEPARATOR: char = ':';
/// Where the loader looks for manifests, under each XDG data folder.
const MANIFESTS: &str = "vulkan/icd.d";

pub fn cache_folder() -> anyhow::Result<PathBuf> {
    let folder = xdg::BaseDirectories::new().cache_home.context("neither XDG_CACHE_HOME nor HOME is set")?;
    Ok(path::absolute(folder)?.join("tachylite"))
}

/// A temporary file that is to become an ordinary one, with the permissions `mode` less the umask.
pub fn draft_in(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)
}

/// Where `install` puts the manifest and the library.
pub fn installed_paths() -> anyhow::Result<[PathBuf; 2]> {
    let data = path::absolute(xdg::BaseDirectories::new().data_home.context("neither XDG_DATA_HOME nor HOME is set")?)?;
    // Not `tachylite_icd.json`, which a tarball unpacked in `~/.local` puts in the same folder.
    Ok([data.join(MANIFESTS).join("tachylite_user_icd.json"), data.join("tachylite").join(LIBRARY)])
}

/// Whether the loader reads a manifest without being told to.
pub fn is_registered(manifest: &Path) -> bool {
    let xdg = xdg::BaseDirectories::new();
    let mut searched = xdg.data_home.iter().chain(&xdg.data_dirs).flat_map(|data| data.join(MANIFESTS).canonicalize());
    searched.any(|folder| manifest.parent() == Some(&folder))
}

/// An installed manifest is registered by being there.
pub fn set_registered(_manifest: &Path, _is_registered: bool) -> anyhow::Result<()> {
    Ok(())
}

/// The loader ignores its variables only in set-user-id programs, which cannot be known beforehand.
pub fn loader_ignores_variables() -> bool {
    false
}
