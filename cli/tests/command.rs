//! The `tachylite` command, as a user runs it.

use std::process::Command;

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shaders/demo.spv");

/// The exit code, and what was written to standard output and then to standard error.
fn tachylite(arguments: &[&str], environment: &[(&str, &str)]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tachylite"));
    let output = command.args(arguments).envs(environment.iter().copied()).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn expect(arguments: &[&str], environment: &[(&str, &str)], code: i32, text: &str) {
    let (actual_code, output) = tachylite(arguments, environment);
    assert!(actual_code == code && output.contains(text), "exit code {actual_code}:\n{output}");
}

const ELSEWHERE: &[(&str, &str)] = &[("TACHYLITE_BACKEND", "interpreter"), ("TACHYLITE_THREADS", "3")];

/// The pixels of a tiny demo.
fn draw(name: &str, arguments: &[&str], environment: &[(&str, &str)]) -> Vec<u8> {
    let path = format!("{}/demo-{name}.png", env!("CARGO_TARGET_TMPDIR"));
    expect(&[&["demo", "--width", "9", "--height", "7", "-o", &path], arguments].concat(), environment, 0, "compile");
    let mut reader = png::Decoder::new(std::fs::File::open(path).unwrap()).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size()];
    reader.next_frame(&mut pixels).unwrap();
    pixels
}

#[test]
fn the_demo_draws_the_same_picture_on_any_back_end() {
    let picture = draw("default", &[], &[]);
    assert_eq!(picture, draw("interpreted", &[], ELSEWHERE));
    let pixels = picture.as_chunks().0;
    assert!(pixels.iter().any(|&[red, _, blue, _]| red > 200 && blue < red), "the core glows");
    assert!(pixels.iter().all(|&[.., alpha]: &[u8; 4]| alpha == 255));
}

#[test]
fn the_demo_traces_the_same_paths_on_any_back_end() {
    let trace = |name, environment| draw(name, &["--scene", "rays", "--samples", "2"], environment);
    let picture = trace("rays", &[]);
    assert_eq!(picture, trace("interpreted-rays", ELSEWHERE));
    let pixels: &[[u8; 4]] = picture.as_chunks().0;
    assert!(pixels[0][2] > pixels[0][0], "the sky is blue");
    assert!(pixels.iter().any(|&[red, _, blue, _]| red / 3 > blue / 2), "the knot is golden");
}

#[test]
fn compile_shows_each_stage() {
    for (stage, text) in [("ir", "loop"), ("lowered", "write"), ("wave", "loop"), ("asm", "ymm"), ("stats", "Spills")] {
        expect(&["compile", DEMO, "--emit", stage], &[], 0, text);
    }
}

#[test]
fn info_shows_the_settings_and_the_capabilities() {
    expect(&["info"], &[("TACHYLITE_BACKEND", "interpreter")], 0, "Tachylite (interpreter)");
    expect(&["info"], &[], 0, "VariablePointers");
}

#[test]
fn exec_passes_on_the_manifest_and_the_status() {
    expect(&["exec", "--", "sh", "-c", "cat \"$VK_DRIVER_FILES\"; exit 7"], &[], 7, "libvulkan_tachylite.so");
    expect(&["exec", "--", "./no-such-program"], &[], 127, "cannot run ./no-such-program");
}

#[test]
fn mistakes_are_named() {
    expect(&["compile", "no-such.spv"], &[], 1, "no-such.spv: No such file");
    expect(&["compile", "Cargo.toml"], &[], 1, "word");
    expect(&["compile", DEMO, "--entry", "other"], &[], 1, "the module has: main");
    expect(&["compile", DEMO, "--emit", "llvm"], &[], 2, "possible values");
    expect(&["info"], &[("TACHYLITE_THREADS", "none")], 1, "TACHYLITE_THREADS");
}
