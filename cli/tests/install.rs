//! How the command leads the Vulkan loader to the driver. `scripts/try-install` tries the same with a real loader.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const TACHYLITE: &str = env!("CARGO_BIN_EXE_tachylite");

/// An empty home folder, with a name that needs quoting in a shell and in JSON.
struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("a \"$home's\" ").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    /// Standard output of a script in which `$T` is the command, if it succeeds, and else standard error.
    fn run(&self, script: &str) -> Result<String, String> {
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().env("HOME", self.path("")).env("T", TACHYLITE).current_dir(&self.0);
        // An emulated command needs this to find its C library.
        shell.envs(std::env::vars_os().filter(|(name, _)| name == "QEMU_LD_PREFIX"));
        let output = shell.args(["-ec", script]).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }
}

fn library_in(manifest: &Path) -> PathBuf {
    let manifest: serde_json::Value = serde_json::from_slice(&fs::read(manifest).unwrap()).unwrap();
    manifest["ICD"]["library_path"].as_str().unwrap().into()
}

#[test]
fn install_copies_the_driver_and_uninstall_removes_it() {
    let home = Home::new();
    let manifest = home.path(".local/share/vulkan/icd.d/tachylite_user_icd.json");
    home.run(r#""$T" install; "$T" install"#).unwrap();
    let library = library_in(&manifest);
    assert!(library.starts_with(home.path("")) && fs::read(&library).unwrap().starts_with(b"\x7fELF"));

    assert!(home.run(r#""$T" uninstall"#).unwrap().contains("Removed"));
    assert!(!manifest.exists() && !library.parent().unwrap().exists());
    assert!(home.run(r#""$T" uninstall"#).unwrap().contains("not installed"));
}

#[test]
fn env_gives_what_exec_sets() {
    let (home, show) = (Home::new(), r#"/bin/sh -c 'printf %s "$VK_DRIVER_FILES$VK_LOADER_DRIVERS_DISABLE"'"#);
    let run = |script: &str| home.run(&format!("export VK_LOADER_DRIVERS_DISABLE='*'; {script}")).unwrap();
    let manifest = run(&format!(r#""$T" exec -- {show}"#));
    assert!(library_in(manifest.as_ref()).is_file());
    assert_eq!(run(&format!(r#"eval "$("$T" env)"; {show}"#)), manifest);
    assert!(run(r#""$T" env --plain"#).starts_with(&format!("VK_DRIVER_FILES={manifest}\n")));
}

#[test]
#[cfg(not(feature = "bundled"))]
fn a_package_is_used_as_it_is() {
    let home = Home::new();
    let folders = "mkdir -p .local/bin .local/lib .local/share/vulkan/icd.d";
    let missing = home.run(&format!(r#"{folders}; ln "$T" .local/bin; .local/bin/tachylite env"#)).unwrap_err();
    assert!(missing.contains("--features bundled"), "{missing}");

    let manifest = home.path(".local/share/vulkan/icd.d/tachylite_icd.json");
    fs::write(&manifest, "").unwrap();
    fs::write(home.path(".local/lib/libvulkan_tachylite.so"), "").unwrap();
    let shown = home.run(r#"eval "$(.local/bin/tachylite env)"; printf %s "$VK_DRIVER_FILES""#).unwrap();
    assert_eq!(Path::new(&shown), manifest);
    assert!(home.run(".local/bin/tachylite install").unwrap().contains("already registered"));
    home.run(".local/bin/tachylite uninstall").unwrap();
    assert!(manifest.exists());

    let split = home.run("mv .local a:b; a:b/bin/tachylite env").unwrap_err();
    assert!(split.contains("at its ':'"), "{split}");
}
