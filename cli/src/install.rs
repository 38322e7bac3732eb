//! `tachylite install` and `uninstall`: manage a copy of the driver in the loader's per-user search path.

use crate::driver::{self, Driver, LIBRARY, MANIFESTS};
use anyhow::Context;
use std::path::{self, PathBuf};
use std::{fs, io};

/// Not `tachylite_icd.json`, which a tarball unpacked in `~/.local` puts in the same folder.
const MANIFEST: &str = "tachylite_user_icd.json";

/// The paths of the installed manifest and library.
fn installed_paths() -> anyhow::Result<[PathBuf; 2]> {
    let data = path::absolute(xdg::BaseDirectories::new().data_home.context("neither XDG_DATA_HOME nor HOME is set")?)?;
    Ok([data.join(MANIFESTS).join(MANIFEST), data.join("tachylite").join(LIBRARY)])
}

pub fn install() -> anyhow::Result<()> {
    let (driver, xdg) = (Driver::find()?, xdg::BaseDirectories::new());
    // With a second manifest, programs would see the device twice.
    let mut searched = xdg.data_home.iter().chain(&xdg.data_dirs).flat_map(|data| data.join(MANIFESTS).canonicalize());
    if let Some(manifest) = &driver.packaged_manifest
        && searched.any(|folder| manifest.parent() == Some(&folder))
    {
        return crate::print(&format!("The driver is already registered, by {}\n", manifest.display()));
    }

    let [manifest, library] = installed_paths()?;
    let text = driver::manifest_for(&library)?;
    let contents = fs::read(&driver.library).with_context(|| format!("cannot read {}", driver.library.display()))?;
    driver::ensure_file(&library, &contents)?;
    driver::ensure_file(&manifest, text.as_bytes())?;
    crate::print(&format!("Installed {}\nInstalled {}\n", library.display(), manifest.display()))
}

pub fn uninstall() -> anyhow::Result<()> {
    let ([manifest, library], mut report) = (installed_paths()?, String::new());
    // Remove the manifest first, so that it never points to a missing library.
    for file in [&manifest, &library] {
        match fs::remove_file(file) {
            Ok(()) => report += &format!("Removed {}\n", file.display()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error).with_context(|| format!("cannot remove {}", file.display())),
        }
    }
    // This fails, as it should, if the user keeps something else there.
    let _ = library.parent().map(fs::remove_dir);
    crate::print(if report.is_empty() { "The driver is not installed for this user\n" } else { &report })
}
