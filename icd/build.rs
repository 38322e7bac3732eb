//! Hashes the driver's sources for the pipeline cache UUID, and keeps the library mapped after `dlclose`.

use std::{env, io};

fn main() -> io::Result<()> {
    tachylite_identity::emit_source_hash()?;

    // The standard library may leave thread-local destructors on the application's threads. This also spares the
    // loader mapping the library anew for each enumeration.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
    Ok(())
}
