//! Hashes a crate's sources in its build script, so that a pipeline cache is read only by the build that wrote it.
//!
//! Each crate that affects generated code hashes its own sources, since it may be packaged or vendored apart from the
//! others. The driver combines the hashes into its `pipelineCacheUUID`.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, io};

/// Sets `TACHYLITE_SOURCE_HASH`, for the crate that is being built, to a hash of its `src` folder and of the target.
pub fn emit_source_hash() -> io::Result<()> {
    let mut hasher = hash_sources(Path::new("src"))?;
    env::var_os("TARGET").hash(&mut hasher);
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=TACHYLITE_SOURCE_HASH={:016x}", hasher.finish());
    Ok(())
}

/// Hashes the name and the contents of each Rust file under `folder`.
fn hash_sources(folder: &Path) -> io::Result<DefaultHasher> {
    let mut hasher = DefaultHasher::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            (path.strip_prefix(folder).ok(), fs::read(&path)?).hash(&mut hasher);
        }
    }
    Ok(hasher)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_follows_the_sources_and_not_where_they_are() {
        let hash = |name: &str, text: &str| {
            let folder = tempfile::tempdir().unwrap();
            fs::create_dir(folder.path().join("passes")).unwrap();
            fs::write(folder.path().join("passes").join(name), text).unwrap();
            hash_sources(folder.path()).unwrap().finish()
        };
        let original = hash("a.rs", "1");
        assert_eq!(hash("a.rs", "1"), original);
        assert_ne!(hash("a.rs", "2"), original);
        assert_ne!(hash("b.rs", "1"), original);
    }
}
