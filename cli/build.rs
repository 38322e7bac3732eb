//! With the `bundled` feature, builds the driver's shared library so that the executable can embed it.
//!
//! Stable Cargo cannot hand one package's library to another as a file, so this runs Cargo again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if !cfg!(feature = "bundled") {
        return Ok(());
    }
    let (folder, target, profile) = (env::var("OUT_DIR")?, env::var("TARGET")?, env::var("PROFILE")?);
    // Only the inner Cargo knows what the library is built from. Naming a file that never exists makes it run each
    // time.
    println!("cargo::rerun-if-changed={folder}/never");
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--locked", "--package", "tachylite-icd", "--target", &target])
        .args((profile == "release").then_some("--release"))
        // The Cargo that runs this script has its own folders locked.
        .envs(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name, &folder)))
        // Debugging information would be most of the command's size.
        .envs(["CARGO_PROFILE_DEV_DEBUG", "CARGO_PROFILE_RELEASE_DEBUG"].map(|name| (name, "false")))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the driver's library did not build".into());
    }

    let name =
        if env::var_os("CARGO_CFG_WINDOWS").is_some() { "vulkan_tachylite.dll" } else { "libvulkan_tachylite.so" };
    let library = Path::new(&folder).join(target).join(profile).join(name);
    let mut hasher = DefaultHasher::new();
    fs::read(&library)?.hash(&mut hasher);
    println!("cargo::rustc-env=BUNDLED_LIBRARY={}", library.display());
    println!("cargo::rustc-env=BUNDLED_HASH={:016x}", hasher.finish());
    Ok(())
}
