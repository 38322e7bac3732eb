//! Keeps the library mapped after `dlclose`, since the standard library may leave thread-local destructors on the
//! application's threads. It also spares the loader mapping it anew for each enumeration.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
