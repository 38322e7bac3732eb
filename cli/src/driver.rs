//! Finds the driver's shared library, and writes the ICD manifest that points the Vulkan loader to it.

use anyhow::{Context, ensure};
use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, path};
use vulkan_tachylite::MANIFEST;

pub const LIBRARY: &str = "libvulkan_tachylite.so";
/// Where the loader looks for manifests, under each XDG data folder.
pub const MANIFESTS: &str = "vulkan/icd.d";

/// The driver that goes with this command.
pub struct Driver {
    pub library: PathBuf,
    /// The manifest that came with it in a tarball or a .deb.
    pub packaged_manifest: Option<PathBuf>,
}

impl Driver {
    /// Unpacks the embedded library into the user's cache. Each build has its own folder, since running programs may
    /// have another build loaded.
    #[cfg(feature = "bundled")]
    pub fn find() -> anyhow::Result<Self> {
        static CONTENTS: &[u8] = include_bytes!(env!("BUNDLED_LIBRARY"));
        let library = cache()?.join(env!("BUNDLED_HASH")).join(LIBRARY);
        ensure_file(&library, CONTENTS).context("cannot unpack the driver; set XDG_CACHE_HOME to a writable folder")?;
        Ok(Self { library, packaged_manifest: None })
    }

    /// Finds the library that was built or installed with the command.
    #[cfg(not(feature = "bundled"))]
    pub fn find() -> anyhow::Result<Self> {
        let command = env::current_exe().context("cannot find this command's own path")?;
        let folder = command.parent().unwrap_or(Path::new("/"));
        let nearby = |place: &str, name| folder.join(place).join(name).canonicalize().ok();
        // Look in `deps` first, since `cargo run` updates only that copy.
        if let Some(library) = nearby("deps", LIBRARY).or_else(|| nearby(".", LIBRARY)) {
            return Ok(Self { library, packaged_manifest: None });
        }
        let library = nearby("../lib", LIBRARY).with_context(|| {
            let folder = folder.display();
            format!("{LIBRARY} is neither in {folder} nor in ../lib; `cargo install` needs `--features bundled`")
        })?;
        Ok(Self { library, packaged_manifest: nearby(&format!("../share/{MANIFESTS}"), "tachylite_icd.json") })
    }

    /// The environment variables that make the loader use this driver and no other.
    pub fn variables(&self) -> anyhow::Result<Vec<(&'static str, String)>> {
        let manifest = self.packaged_manifest.clone().map_or_else(|| self.write_manifest(), Ok)?;
        let manifest = text_of(&manifest)?;
        ensure!(!manifest.contains(':'), "the Vulkan loader would split the path {manifest} at its colon");
        // The second is for loaders before 1.3.207.
        let drivers = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(|name| (name, manifest.to_owned()));
        let overrides = ["VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"];
        let emptied =
            overrides.into_iter().filter(|name| env::var_os(name).is_some()).map(|name| (name, String::new()));
        Ok(drivers.into_iter().chain(emptied).collect())
    }

    /// Writes a manifest beside the library, or else in the user's cache. It must outlive this process.
    fn write_manifest(&self) -> anyhow::Result<PathBuf> {
        let (text, mut hasher) = (manifest_for(&self.library)?, DefaultHasher::new());
        self.library.hash(&mut hasher);
        let name = format!("tachylite-{:016x}.json", hasher.finish());
        let write = |manifest: PathBuf| ensure_file(&manifest, text.as_bytes()).map(|()| manifest);
        write(self.library.with_file_name(&name))
            .or_else(|_| write(cache()?.join(&name)))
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
        let mut temp_file = tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder)?;
        temp_file.write_all(contents)?;
        Ok(temp_file.persist(path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

fn cache() -> anyhow::Result<PathBuf> {
    let folder = xdg::BaseDirectories::new().cache_home.context("neither XDG_CACHE_HOME nor HOME is set")?;
    Ok(path::absolute(folder)?.join("tachylite"))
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
