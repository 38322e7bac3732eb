//! `tachylite install` and `uninstall`: manage a copy of the driver that the loader finds by itself.

use crate::driver::{self, Driver};
use crate::system::{self, installed_paths};
use anyhow::Context;
use std::{fs, io};

pub fn install() -> anyhow::Result<()> {
    let driver = Driver::find()?;
    // With a second manifest, programs would see the device twice.
    if let Some(manifest) = driver.packaged_manifest.filter(|manifest| system::is_registered(manifest)) {
        return crate::print(&format!("The driver is already registered, by {}\n", manifest.display()));
    }

    let [manifest, library] = installed_paths()?;
    let text = driver::manifest_for(&library)?;
    let contents = fs::read(&driver.library).with_context(|| format!("cannot read {}", driver.library.display()))?;
    driver::ensure_file(&library, &contents)?;
    driver::ensure_file(&manifest, text.as_bytes())?;
    system::set_registered(&manifest, true)?;
    crate::print(&format!("Installed {}\nInstalled {}\n", library.display(), manifest.display()))
}

pub fn uninstall() -> anyhow::Result<()> {
    let ([manifest, library], mut report) = (installed_paths()?, String::new());
    system::set_registered(&manifest, false)?;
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
    crate::print(if report.is_empty() { "The driver is not installed\n" } else { &report })
}
