//! The `TACHYLITE_*` environment variables.

use fearless_simd::Level;
use std::ffi::OsString;
use std::fmt;
use std::time::Duration;
use tachylite::Target;

/// The sizes that a subgroup, or a wave, may have.
pub const SUBGROUP_SIZES: [u32; 3] = [8, 16, 32];

const MAX_THREADS: usize = 1024;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// How many times longer the default timeout is on the interpreter.
const INTERPRETER_TIMEOUT_FACTOR: u32 = 50;
/// How many times longer the default timeout is in checked mode.
const CHECKED_TIMEOUT_FACTOR: u32 = 100;

/// What runs shaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    /// Machine code that is generated for a target.
    Native(&'static Target),
    /// The IR interpreter, which works on any CPU.
    Interpreter,
}

impl Backend {
    /// The back ends that work on this CPU, fastest first.
    pub fn available() -> impl Iterator<Item = Self> + Clone {
        let all = Target::ALL.iter().map(|&target| Self::Native(target)).chain([Self::Interpreter]);
        all.filter(|backend| backend.is_available())
    }

    /// The fastest back end that works on this CPU.
    pub fn detect() -> Self {
        Self::available().next().unwrap_or(Self::Interpreter)
    }

    /// Whether this back end works on this CPU.
    pub fn is_available(self) -> bool {
        match self {
            Self::Native(target) => target.runs_here(),
            Self::Interpreter => true,
        }
    }

    /// The name that `TACHYLITE_BACKEND` takes. Targets that differ only in optional extensions share one.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native(target) => target.family(),
            Self::Interpreter => "interpreter",
        }
    }

    /// The instruction set of the runtime's own vector code. Beside the interpreter it is the baseline, so that
    /// comparing back ends tests both.
    pub(crate) fn simd_level(self) -> Level {
        match self {
            Self::Interpreter => Level::baseline(),
            #[cfg(target_arch = "x86_64")]
            _ if self.name() == Target::AVX2.family() => Level::new().as_avx2().map_or(Level::baseline(), Level::Avx2),
            Self::Native(_) => Level::new(),
        }
    }

    /// The target that shaders are lowered for. The interpreter's is the same on every CPU.
    pub fn target(self) -> &'static Target {
        match self {
            Self::Native(target) => target,
            Self::Interpreter => &Target::AVX2,
        }
    }
}

/// The user's choices. An unset or empty variable means the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// `TACHYLITE_BACKEND`. The default is [`Backend::detect`].
    pub backend: Backend,
    /// `TACHYLITE_THREADS`: how many threads run a dispatch. The default is the cores that the process may use.
    pub threads: usize,
    /// `TACHYLITE_SUBGROUP_SIZE`: the subgroup size of shaders that require none. The default is 32.
    pub subgroup_size: u32,
    /// `TACHYLITE_CONFORMANCE_VERSION`: what to report instead of 0.0.0.0.
    pub conformance_version: [u8; 4],
    /// `TACHYLITE_WAVE_LANES`: a wave width to force, for tests. By default the compiler chooses.
    pub wave_lanes: Option<u32>,
    /// `TACHYLITE_PERF_MAP`: whether to tell `perf` the names of generated code.
    pub has_perf_map: bool,
    /// `TACHYLITE_TIMEOUT`: how long one workgroup, tile or batch of rays may run, if there is a limit.
    pub timeout: Option<Duration>,
    /// `TACHYLITE_CHECK`: whether to report what shaders do wrong. They then run on the interpreter.
    pub is_checked: bool,
}

impl Settings {
    /// The variable that turns checked mode on.
    pub const CHECK: &str = "TACHYLITE_CHECK";
    /// The variable that names a file for the driver to append checked mode's reports to.
    pub const CHECK_LOG: &str = "TACHYLITE_CHECK_LOG";
    /// The variable that names a file in which the driver notes [`Self::DEVICE_LISTED`] and [`Self::DEVICE_CREATED`].
    pub const USAGE_LOG: &str = "TACHYLITE_USAGE_LOG";
    /// The line that says that a process has enumerated the device.
    pub const DEVICE_LISTED: &str = "listed\n";
    /// The line that says that a process has created a device.
    pub const DEVICE_CREATED: &str = "created\n";

    /// What these settings ask of the compiler.
    pub fn compiler_options(&self) -> tachylite::Options {
        tachylite::Options { target: self.backend.target(), wave_lanes: self.wave_lanes, ..Default::default() }
    }

    /// Reads the process's environment.
    pub fn from_env() -> Result<Self, SettingsError> {
        Self::from_lookup(|name| std::env::var_os(name))
    }

    /// Reads the process's environment as if it turned checked mode on.
    pub fn checked_from_env() -> Result<Self, SettingsError> {
        Self::from_lookup(|name| if name == Self::CHECK { Some("1".into()) } else { std::env::var_os(name) })
    }

    fn from_lookup(lookup: impl Fn(&str) -> Option<OsString>) -> Result<Self, SettingsError> {
        let mut backends = Vec::from_iter(Backend::available().map(Backend::name));
        backends.dedup();
        let backends = format!("one that this CPU runs: {}", backends.join(", "));
        let threads = format!("a number from 1 to {MAX_THREADS}");
        let version = "up to four numbers, such as 1.3.0.0";
        let backend = read(&lookup, "TACHYLITE_BACKEND", &backends, parse_backend)?.unwrap_or_else(Backend::detect);
        let is_checked = read(&lookup, Self::CHECK, "0 or 1", parse_switch)?.unwrap_or(false);
        let (backend, timeout_factor) = match backend {
            _ if is_checked => (Backend::Interpreter, CHECKED_TIMEOUT_FACTOR),
            Backend::Interpreter => (backend, INTERPRETER_TIMEOUT_FACTOR),
            Backend::Native(_) => (backend, 1),
        };
        let timeout = read(&lookup, "TACHYLITE_TIMEOUT", "a number of seconds, or 0 for never", parse_seconds)?;
        Ok(Self {
            backend,
            is_checked,
            timeout: Some(timeout.unwrap_or(DEFAULT_TIMEOUT * timeout_factor)).filter(|timeout| !timeout.is_zero()),
            threads: read(&lookup, "TACHYLITE_THREADS", &threads, parse_threads)?.unwrap_or_else(usable_cores),
            subgroup_size: read(&lookup, "TACHYLITE_SUBGROUP_SIZE", "8, 16 or 32", parse_lanes)?.unwrap_or(32),
            conformance_version: read(&lookup, "TACHYLITE_CONFORMANCE_VERSION", version, parse_version)?
                .unwrap_or_default(),
            wave_lanes: read(&lookup, "TACHYLITE_WAVE_LANES", "8, 16 or 32", parse_lanes)?,
            has_perf_map: read(&lookup, "TACHYLITE_PERF_MAP", "0 or 1", parse_switch)?.unwrap_or(false),
        })
    }
}

fn read<T>(
    lookup: impl Fn(&str) -> Option<OsString>,
    variable: &'static str,
    expected: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<Option<T>, SettingsError> {
    let Some(value) = lookup(variable).filter(|value| !value.is_empty()) else { return Ok(None) };
    let value = value.to_string_lossy().into_owned();
    parse(&value).map(Some).ok_or_else(|| SettingsError { variable, value, expected: expected.to_owned() })
}

fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS))
}

fn parse_backend(text: &str) -> Option<Backend> {
    Backend::available().find(|backend| backend.name() == text)
}

fn parse_seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

fn parse_switch(text: &str) -> Option<bool> {
    ["0", "1"].iter().position(|&it| it == text).map(|at| at == 1)
}

fn parse_threads(text: &str) -> Option<usize> {
    text.parse().ok().filter(|threads| (1..=MAX_THREADS).contains(threads))
}

fn parse_lanes(text: &str) -> Option<u32> {
    text.parse().ok().filter(|lanes| SUBGROUP_SIZES.contains(lanes))
}

fn parse_version(text: &str) -> Option<[u8; 4]> {
    let mut version = [0; 4];
    for (index, part) in text.split('.').enumerate() {
        *version.get_mut(index)? = part.parse().ok()?;
    }
    Some(version)
}

/// An environment variable has a value that it cannot take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingsError {
    variable: &'static str,
    value: String,
    expected: String,
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is {:?}, but must be {}", self.variable, self.value, self.expected)
    }
}

impl std::error::Error for SettingsError {}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(variable: &str, value: &str) -> Result<Settings, SettingsError> {
        Settings::from_lookup(|name| (name == variable).then(|| value.into()))
    }

    #[test]
    fn good_values_are_taken() {
        assert_eq!(with("TACHYLITE_BACKEND", "interpreter").unwrap().backend, Backend::Interpreter);
        assert_eq!(with("TACHYLITE_THREADS", "3").unwrap().threads, 3);
        assert_eq!(with("TACHYLITE_SUBGROUP_SIZE", "8").unwrap().subgroup_size, 8);
        assert_eq!(with("TACHYLITE_SUBGROUP_SIZE", "").unwrap().subgroup_size, 32);
        assert_eq!(with("TACHYLITE_CONFORMANCE_VERSION", "1.3").unwrap().conformance_version, [1, 3, 0, 0]);
        assert_eq!(with("TACHYLITE_WAVE_LANES", "16").unwrap().wave_lanes, Some(16));
        assert_eq!(with("TACHYLITE_TIMEOUT", "1.5").unwrap().timeout, Some(Duration::from_millis(1500)));
        assert_eq!(with("TACHYLITE_TIMEOUT", "0").unwrap().timeout, None);
        assert_eq!(with("TACHYLITE_BACKEND", "interpreter").unwrap().timeout, Some(Duration::from_secs(3000)));
        let checked = with("TACHYLITE_CHECK", "1").unwrap();
        assert_eq!((checked.backend, checked.timeout), (Backend::Interpreter, Some(Duration::from_secs(6000))));
    }

    #[test]
    fn a_bad_value_is_named() {
        for (variable, value) in [
            ("TACHYLITE_BACKEND", "llvm"),
            ("TACHYLITE_THREADS", "0"),
            ("TACHYLITE_THREADS", "100000"),
            ("TACHYLITE_SUBGROUP_SIZE", "64"),
            ("TACHYLITE_CONFORMANCE_VERSION", "1.2.3.4.5"),
            ("TACHYLITE_WAVE_LANES", "wide"),
            ("TACHYLITE_TIMEOUT", "-1"),
            ("TACHYLITE_PERF_MAP", "yes"),
            ("TACHYLITE_CHECK", "on"),
        ] {
            let message = with(variable, value).unwrap_err().to_string();
            assert!(message.starts_with(&format!("{variable} is \"{value}\", but must be ")), "{message}");
        }
    }
}
