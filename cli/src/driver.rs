//! Finds the driver's shared library, and writes the ICD manifest that points the Vulkan loader to it.

use crate::system::{self, LIBRARY, PATH_SEPARATOR};
use anyhow::{Context, ensure};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};
use vulkan_tachylite::MANIFEST;

/// wgpu's own opt-in for drivers that, like this one, report no conformance version.
const WGPU_OPT_IN: &str = "WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER";

/// The driver that goes with this command.
pub struct Driver {
    pub library: PathBuf,
    /// The manifest that came with it in a package.
    pub packaged_manifest: Option<PathBuf>,
}

impl Driver {
    /// Unpacks the embedded library into the user's cache. Each build has its own folder, since running programs may
    /// have another build loaded.
    #[cfg(feature = "bundled")]
    pub fn find() -> anyhow::Result<Self> {
        static CONTENTS: &[u8] = include_bytes!(env!("BUNDLED_LIBRARY"));
        let library = system::cache_folder()?.join(env!("BUNDLED_HASH")).join(LIBRARY);
        ensure_file(&library, CONTENTS).context(
            "cannot unpack the driver; set XDG_CACHE_HOME, or on Windows LOCALAPPDATA, to a writable folder",
        )?;
        Ok(Self { library, packaged_manifest: None })
    }

    /// Finds the library that was built or installed with the command.
    #[cfg(not(feature = "bundled"))]
    pub fn find() -> anyhow::Result<Self> {
        let command = env::current_exe().context("cannot find this command's own path")?;
        let folder = command.parent().unwrap_or(Path::new("/"));
        let nearby = |place: &str, name| dunce::canonicalize(folder.join(place).join(name)).ok();
        // The places of the library and of any manifest: in a build, where `cargo run` updates only the copy in `deps`;
        // in a zip; in a wheel; and in a tarball or a .deb.
        let layouts = [
            ("deps", "deps"),
            (".", "."),
            ("../lib/tachylite", "../lib/tachylite"),
            ("../lib", "../share/vulkan/icd.d"),
        ];
        let driver = layouts.into_iter().find_map(|(library, manifest)| {
            Some(Self { library: nearby(library, LIBRARY)?, packaged_manifest: nearby(manifest, "tachylite_icd.json") })
        });
        driver.with_context(|| {
            let folder = folder.display();
            format!("{LIBRARY} is neither in {folder} nor in ../lib; `cargo install` needs `--features bundled`")
        })
    }

    /// Fails unless the loader finds this build by itself, in a process where it ignores its variables.
    fn check_installed(&self) -> anyhow::Result<()> {
        const CAUSE: &str = "this process is elevated, so the Vulkan loader ignores the variables that choose a driver";
        let [manifest, library] = system::installed_paths()?;
        let is_installed = system::is_registered(&manifest) && fs::read(library).ok() == Some(fs::read(&self.library)?);
        ensure!(is_installed, "{CAUSE}; run `tachylite install` first, to register this build for the machine");
        eprintln!("tachylite: {CAUSE}; programs see the installed Tachylite, and any other driver too");
        Ok(())
    }

    /// The environment variables that make the loader use this driver and no other, and programs accept it.
    pub fn variables(&self) -> anyhow::Result<Vec<(&'static str, String)>> {
        if system::loader_ignores_variables() {
            self.check_installed()?;
        }
        let manifest = self.packaged_manifest.clone().map_or_else(|| self.write_manifest(), Ok)?;
        let manifest = text_of(&manifest)?;
        ensure!(
            !manifest.contains(PATH_SEPARATOR),
            "the Vulkan loader would split the path {manifest} at its '{PATH_SEPARATOR}'"
        );
        // The second is for loaders before 1.3.207.
        let drivers = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(|name| (name, manifest.to_owned()));
        let overrides = ["VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"];
        let emptied =
            overrides.into_iter().filter(|name| env::var_os(name).is_some()).map(|name| (name, String::new()));
        let opt_in = env::var_os(WGPU_OPT_IN).is_none().then(|| (WGPU_OPT_IN, "1".to_owned()));
        Ok(drivers.into_iter().chain(emptied).chain(opt_in).collect())
    }

    /// Writes a manifest beside the library, or else in the user's cache. It must outlive this process.
    fn write_manifest(&self) -> anyhow::Result<PathBuf> {
        let (text, mut hasher) = (manifest_for(&self.library)?, DefaultHasher::new());
        self.library.hash(&mut hasher);
        let name = format!("tachylite-{:016x}.json", hasher.finish());
        let write = |manifest: PathBuf| ensure_file(&manifest, text.as_bytes()).map(|()| manifest);
        write(self.library.with_file_name(&name))
            .or_else(|_| write(system::cache_folder()?.join(&name)))
            .context("cannot write the driver's manifest, beside it or in the user's cache")
    }
}

/// The text of a manifest that names `library`.
pub fn manifest_for(library: &Path) -> anyhow::Result<String> {
    let mut manifest: serde_json::Value = serde_json::from_str(MANIFEST)?;
    manifest["ICD"]["library_path"] = text_of(library)?.into();
    Ok(format!("{manifest:#}\n"))
}

/// Writes `contents` to `path`, unless it already has them. The file is replaced by an atomic rename, since running
/// programs may have it open or mapped.
pub fn ensure_file(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let replace = || -> io::Result<()> {
        let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
        fs::create_dir_all(folder)?;
        let mut temp_file = system::draft_in(folder, 0o644)?;
        temp_file.write_all(contents)?;
        Ok(temp_file.persist(path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

fn text_of(path: &Path) -> anyhow::Result<&str> {
    path.to_str().with_context(|| format!("the path {} is not UTF-8", path.display()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manifest_gives_the_drivers_version() {
        let manifest: serde_json::Value = serde_json::from_str(super::MANIFEST).unwrap();
        assert_eq!(manifest["ICD"]["api_version"], crate::info::version_text(vulkan_tachylite::API_VERSION));
    }
}
