//! Hashes the sources into the pipeline cache UUID, and keeps the library mapped after `dlclose`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::{env, fs, io};

/// The sources that affect generated code or the format of a pipeline cache.
const SOURCES: [&str; 3] = ["../src", "../runtime/src", "src"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in SOURCES {
        println!("cargo::rerun-if-changed={folder}");
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                (fs::read(&path)?, path).hash(&mut hasher);
            }
        }
    }
    env::var_os("TARGET").hash(&mut hasher);
    println!("cargo::rustc-env=TACHYLITE_BUILD={:016x}", hasher.finish());

    // The standard library may leave thread-local destructors on the application's threads. This also spares the
    // loader mapping the library anew for each enumeration.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
    Ok(())
}
