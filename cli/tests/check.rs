//! `tachylite exec`, and its `--check`.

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

#[test]
fn exec_ends_by_the_signal_that_ended_the_program() {
    use std::os::unix::process::ExitStatusExt;
    let status = Command::new(TACHYLITE).args(["exec", "--", "sh", "-c", "kill -KILL $$"]).status().unwrap();
    assert_eq!(status.signal(), Some(9));
}

#[test]
fn exec_says_when_a_program_lists_the_device_and_does_not_use_it() {
    const ROLE: &str = "ROLE";
    match env::var(ROLE).as_deref() {
        // SAFETY: valid usage.
        Ok("list") => unsafe {
            let instance = vulkan_tachylite::entry().create_instance(&Default::default(), None).unwrap();
            assert_eq!(instance.enumerate_physical_devices().unwrap().len(), 1);
        },
        Ok("create") => drop(Gpu::new(&vulkan_tachylite::entry()).unwrap()),
        Ok(_) => {}
        Err(_) => {
            let (test, thread) = (env::current_exe().unwrap(), std::thread::current());
            let is_noticed = |roles: &str| {
                let script = format!("for role in {roles}; do {ROLE}=$role \"$0\" --exact \"$1\" || exit; done");
                let (code, errors) = exec(&["sh", "-c", &script, test.to_str().unwrap(), thread.name().unwrap()]);
                assert_eq!(code, 0, "{errors}");
                errors.contains("never created one")
            };
            assert_eq!(["list", "list create", "neither"].map(is_noticed), [true, false, false]);
        }
    }
}

#[test]
fn exec_sets_the_opt_in_of_wgpu_unless_the_user_has() {
    const OPT_IN: &str = "WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER";
    for (own, expected) in [(None, b"1\n"), (Some("0"), b"0\n")] {
        let mut command = Command::new(TACHYLITE);
        command.args(["exec", "--", "printenv", OPT_IN]).env_remove(OPT_IN).envs(own.map(|value| (OPT_IN, value)));
        assert_eq!(command.output().unwrap().stdout, expected);
    }
}
