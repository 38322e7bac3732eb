//! The shared library's exported symbols and dependencies.

use std::process::Command;

fn inspect(tool: &str, arguments: &[&str]) -> String {
    let library = std::env::current_exe().unwrap().with_file_name("libvulkan_tachylite.so");
    let output = Command::new(tool).args(arguments).arg(library).output().expect(tool);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn only_the_loaders_entry_points_are_exported() {
    let listing = inspect("nm", &["--dynamic", "--defined-only"]);
    let names: Vec<_> = listing.lines().filter_map(|line| line.split_whitespace().last()).collect();
    assert!(
        names.contains(&"vk_icdGetInstanceProcAddr") && names.iter().all(|it| it.starts_with("vk_icd")),
        "{names:?}"
    );
}

#[test]
fn only_the_c_runtime_is_linked() {
    // Before glibc 2.34, threads and dynamic loading were libraries of their own.
    const ALLOWED: [&str; 6] = ["libc.", "libm.", "libgcc_s.", "ld-linux", "libpthread.", "libdl."];
    let listing = inspect("objdump", &["--private-headers"]);
    let needed: Vec<_> = listing.lines().filter_map(|line| line.trim().strip_prefix("NEEDED")).map(str::trim).collect();
    let is_allowed = |name: &&str| ALLOWED.iter().any(|start| name.starts_with(start));
    assert!(!needed.is_empty() && needed.iter().all(is_allowed), "{needed:?}");
}
