//! `tachylite exec --check`.

use std::env;
use std::path::Path;
use std::process::Command;
use tachylite_harness::{ComputeOptions, Dispatch, Gpu, tools};

const TACHYLITE: &str = env!("CARGO_BIN_EXE_tachylite");
const FAILED: &str = "tachylite: the check failed; see the reports above\n";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The exit code and standard error of `tachylite exec --check`.
fn exec(program: &[&str]) -> (i32, String) {
    let output = Command::new(TACHYLITE).args(["exec", "--check", "--"]).args(program).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn exec_fails_after_a_report_that_the_program_ignores() {
    if env::var_os("TACHYLITE_CHECK").is_none() {
        let (test, thread) = (env::current_exe().unwrap(), std::thread::current());
        let (code, errors) = exec(&[test.to_str().unwrap(), "--exact", thread.name().unwrap()]);
        assert!(code == 1 && errors.starts_with("tachylite: race on") && errors.ends_with(FAILED), "{errors}");
        return;
    }
    let gpu = Gpu::new(&vulkan_tachylite::entry()).unwrap();
    let module = tools::glslang(&root().join("shaders/examples/sum.comp"), &["-V"]).unwrap();
    let pipeline = &gpu.compute_pipeline(&module, &ComputeOptions { buffers: 2, ..Default::default() }).unwrap();
    let [numbers, sums] = [256, 4].map(|bytes| gpu.buffer(&vec![0; bytes]).unwrap());
    let buffers = &[&numbers, &sums];
    let dispatch = Dispatch { pipeline, buffers, images: &[], push_constants: &[], workgroups: [1; 3] };
    gpu.record(&[dispatch]).unwrap().run().unwrap();
}

#[test]
fn exec_passes_on_the_status_when_there_is_no_report() {
    assert_eq!(exec(&["sh", "-c", "exit 7"]), (7, String::new()));
    let folder = tempfile::tempdir().unwrap();
    let picture = folder.path().join("demo.png");
    let demo = [TACHYLITE, "demo", "--width", "4", "--height", "3", "-o", picture.to_str().unwrap()];
    for scene in [&[][..], &["--scene", "rays", "--samples", "1"]] {
        assert_eq!(exec(&[&demo, scene].concat()), (0, String::new()));
    }
}

#[test]
fn exec_passes_signals_on() {
    // The shell's parent is `tachylite`. The loop only bounds the test if no signal comes.
    for signal in ["TERM", "INT", "HUP", "USR1"] {
        let script = format!("trap 'exit 7' {signal}; kill -{signal} $PPID; for _ in $(seq 600); do sleep 0.1; done");
        let reset = ["--default-signal", TACHYLITE, "exec", "--check", "--", "sh", "-c", &script];
        assert_eq!(Command::new("env").args(reset).status().unwrap().code(), Some(7), "{signal}");
    }
}

#[test]
fn exec_leaves_ignored_signals_ignored() {
    let ignoring =
        ["--ignore-signal=HUP", TACHYLITE, "exec", "--check", "--", "sh", "-c", "kill -HUP $PPID $$; exit 3"];
    assert_eq!(Command::new("env").args(ignoring).status().unwrap().code(), Some(3));
}
