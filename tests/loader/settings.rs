//! The driver reads its settings from the environment, so these tests run others in a child process.

use crate::rasterization;
use crate::session::Session;
use std::process::Command;

pub const CHILD: &str = "TACHYLITE_TEST_CHILD";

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
        ("TACHYLITE_SUBGROUP_SIZE", "8"),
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
    let lines: Vec<Vec<_>> = map.lines().map(|line| line.splitn(3, ' ').collect()).collect();
    assert!(lines.iter().all(|line| line[..2].iter().all(|it| u64::from_str_radix(it, 16).unwrap() > 64)), "{map}");
    let names: std::collections::BTreeSet<_> = lines.iter().map(|line| line[2]).collect();
    assert_eq!(names.len(), lines.len(), "{map}");
    assert!(names.iter().any(|name| name.starts_with("fragment shader \"main\" of pipeline ")), "{map}");
}
