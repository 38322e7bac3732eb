//! `tachylite exec`: runs a program with this driver as the only one that the Vulkan loader sees.

use anyhow::{Context, anyhow, ensure};
use ash::vk;
use clap::{ArgMatches, Command, arg, value_parser};

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{self, ExitCode};
use std::time::Duration;
use std::{env, fmt, fs, io};
use tachylite_runtime::Settings;

const LIBRARY: &str = "libvulkan_tachylite.so";
/// How often `--check` looks for new reports.
const LOG_INTERVAL: Duration = Duration::from_millis(50);

pub fn command() -> Command {
    Command::new("exec")
        .about("Run a Vulkan program on this driver alone")
        .arg(arg!(--check "Report what its shaders do wrong, and fail if there is any such thing"))
        .arg(
            arg!(<PROGRAM> ... "The program and its arguments")
                .value_parser(value_parser!(OsString))
                .trailing_var_arg(true),
        )
}

/// Without `--check`, it returns only if the program did not start.
pub fn run(arguments: &ArgMatches) -> anyhow::Result<ExitCode> {
    // The program would report a bad setting only as a failure to initialise.
    Settings::from_env()?;
    let manifest = write_manifest(&find_library()?)?;
    let mut words = arguments.get_many::<OsString>("PROGRAM").into_iter().flatten();
    let program = words.next().expect("it is required");
    let mut command = process::Command::new(program);
    command
        .args(words)
        .env("VK_DRIVER_FILES", &manifest)
        .env("VK_ICD_FILENAMES", &manifest) // The same, for loaders before 1.3.207.
        .env_remove("VK_ADD_DRIVER_FILES")
        .env_remove("VK_LOADER_DRIVERS_SELECT")
        .env_remove("VK_LOADER_DRIVERS_DISABLE");
    let not_started = |cause| NotStarted { program: program.clone(), cause };
    if !arguments.get_flag("check") {
        return Err(not_started(command.exec()).into());
    }
    // Reports come through a file, since the program's messenger may drop them, and its children may make them.
    let mut log = tempfile::NamedTempFile::new().context("cannot make a file for the reports")?;
    let mut child =
        command.env(Settings::CHECK, "1").env(Settings::CHECK_LOG, log.path()).spawn().map_err(not_started)?;
    let mut has_reports = false;
    let status = loop {
        let status = child.try_wait()?;
        has_reports |= io::copy(&mut log, &mut io::stderr())? != 0;
        match status {
            Some(status) => break status,
            None => std::thread::sleep(LOG_INTERVAL),
        }
    };
    ensure!(!has_reports || !status.success(), crate::CHECK_FAILED);
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

/// The driver that was built or installed with this command. `cargo run` updates only the one in `deps`.
fn find_library() -> anyhow::Result<PathBuf> {
    let command = env::current_exe().context("cannot find this command's own path")?;
    let folder = command.parent().unwrap_or(Path::new("/"));
    ["deps", ".", "../lib"]
        .into_iter()
        .find_map(|place| folder.join(place).join(LIBRARY).canonicalize().ok())
        .ok_or_else(|| {
            anyhow!("{LIBRARY} is neither in {} nor in ../lib; `cargo build --release` makes it", folder.display())
        })
}

/// Writes a manifest for `library` beside it, or else in the user's cache. It must outlive this process.
fn write_manifest(library: &Path) -> anyhow::Result<PathBuf> {
    let path = library.to_str().with_context(|| format!("the path {} is not UTF-8", library.display()))?;
    let text = format!(
        r#"{{"file_format_version": "1.0.0", "ICD": {{"library_path": "{}", "api_version": "{}"}}}}"#,
        path.replace('\\', r"\\").replace('"', r#"\""#),
        api_version(vulkan_tachylite::API_VERSION),
    );
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    let name = format!("tachylite-{:016x}.json", hasher.finish());
    let write_in = |folder: &Path| -> io::Result<PathBuf> {
        // Other programs may be reading it, so it is replaced in one step.
        let (manifest, draft) = (folder.join(&name), folder.join(format!("{name}.{}", process::id())));
        fs::create_dir_all(folder)?;
        fs::write(&draft, &text)?;
        fs::rename(draft, &manifest).map(|()| manifest)
    };
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    write_in(library.parent().unwrap_or(Path::new("/")))
        .or_else(|error| write_in(&cache.ok_or(error)?.join("tachylite")))
        .context("cannot write the driver's manifest, beside it or in the user's cache")
}

/// A Vulkan version as text.
pub fn api_version(version: u32) -> String {
    format!("{}.{}.{}", vk::api_version_major(version), vk::api_version_minor(version), vk::api_version_patch(version))
}

/// The program could not be started.
#[derive(Debug)]
pub struct NotStarted {
    program: OsString,
    cause: io::Error,
}

impl NotStarted {
    /// The status that a shell would give.
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if self.cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
    }
}

impl fmt::Display for NotStarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot run {}: {}", self.program.display(), self.cause)
    }
}

impl std::error::Error for NotStarted {}
