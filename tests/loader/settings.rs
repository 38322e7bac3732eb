//! The driver reads its settings from the environment, so these tests run others in a child process.

use crate::session::Session;
use crate::{invocations, rasterization, shaders};
use std::process::Command;

const CHILD: &str = "TACHYLITE_TEST_CHILD";

/// Runs the tests that `arguments` select, and returns what they wrote to standard error.
pub fn rerun(environment: &[(&str, &str)], arguments: &[&str]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(arguments).arg("--nocapture").envs(environment.iter().copied()).output().unwrap();
    let [report, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && !report.contains(" 0 passed"), "with {environment:?}:\n{report}{errors}");
    errors
}

/// Runs the calling test again in each environment, unless this is one of those runs.
pub fn is_rerun_with(environments: &[&[(&str, &str)]]) -> bool {
    let is_rerun = std::env::var_os(CHILD).is_some();
    for &environment in environments.iter().filter(|_| !is_rerun) {
        rerun(&[environment, &[(CHILD, "1")]].concat(), &["--exact", std::thread::current().name().unwrap()]);
    }
    is_rerun
}

#[test]
fn the_language_works_under_each_setting() {
    for setting in [
        ("TACHYLITE_BACKEND", "interpreter"),
        ("TACHYLITE_WAVE_LANES", "8"),
        ("TACHYLITE_WAVE_LANES", "16"),
        ("TACHYLITE_SUBGROUP_SIZE", "32"),
    ] {
        rerun(&[setting], &["arithmetic::", "execution::", "memory::", "rays::pipelines::", "stages::"]);
    }
}

#[test]
fn the_perf_map_names_generated_code() {
    if !is_rerun_with(&[&[("TACHYLITE_PERF_MAP", "1")]]) {
        return;
    }
    rasterization::sensitive_picture(&Session::new());
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let line = map.lines().find_map(|line| line.strip_suffix(" fragment shader \"main\"")).expect(&map);
    assert!(line.split(' ').map(|number| u64::from_str_radix(number, 16).unwrap() > 64).eq([true; 2]), "{map}");
}

#[test]
fn no_back_end_thread_count_or_wave_width_changes_a_bit() {
    let session = Session::new();
    let outputs = &invocations::run(&session, &shaders::compile("language/repeatable.comp"), None, &[])[0];
    let text =
        format!("{outputs:?}{:?}{:?}", rasterization::sensitive_picture(&session), crate::rays::sensitive_hits());
    if std::env::var_os(CHILD).is_some() {
        return eprint!("{}\n{text}", session.gpu.name());
    }
    assert!(!outputs[..9 * invocations::TOTAL].contains(&invocations::UNWRITTEN));
    for setting in [
        ("TACHYLITE_BACKEND", "interpreter"),
        ("TACHYLITE_THREADS", "1"),
        ("TACHYLITE_THREADS", "3"),
        ("TACHYLITE_THREADS", "7"),
        ("TACHYLITE_WAVE_LANES", "8"),
        ("TACHYLITE_WAVE_LANES", "32"),
    ] {
        let printed = rerun(&[setting, (CHILD, "1")], &["--exact", std::thread::current().name().unwrap()]);
        let (device, theirs) = printed.split_once('\n').unwrap();
        assert!(setting.0 != "TACHYLITE_BACKEND" || device.contains(setting.1), "{device}");
        assert!(theirs == text, "{setting:?} changes the results");
    }
}
