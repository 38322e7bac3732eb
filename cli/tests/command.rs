//! The `tachylite` command, as a user runs it.

use std::process::Command;
use tachylite_harness::tools;

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/demo.spv");
const SQUARE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shaders/square.spv");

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
    for (stage, text) in
        [("ir", "loop"), ("lowered", "store_at"), ("wave", "loop"), ("asm", " ret"), ("stats", "Spills")]
    {
        expect(&["compile", DEMO, "--emit", stage], &[], 0, text);
    }
}

#[test]
fn compile_prints_the_ir_after_a_pass() {
    let (_, lowered) = tachylite(&["compile", SQUARE, "--emit", "lowered"], &[]);
    let after = |passes| tachylite(&["compile", SQUARE, "--print-after", passes], &[]);
    assert_eq!(after("lower_pointers"), (0, format!("; after lower_pointers\n{lowered}")));
    let (_, several) = after("vectorize,opt_dce,legalize");
    let order = Vec::from_iter(several.lines().filter_map(|line| line.strip_prefix("; after ")));
    assert_eq!(order, ["opt_dce", "opt_dce", "legalize", "opt_dce", "vectorize", "opt_dce"]);

    expect(&["compile", SQUARE, "--print-after", "sweep"], &[], 2, "possible values: inline_functions, lower_");
    let skipped = ["compile", SQUARE, "--print-after", "opt_licm", "--no-optimize"];
    expect(&skipped, &[], 1, "the opt_licm pass did not run on this shader; these did: inline_functions");
    expect(&["compile", SQUARE, "--print-after", "legalize", "--emit", "asm"], &[], 2, "cannot be used with");
}

#[test]
fn compile_times_each_pass() {
    expect(&["compile", SQUARE, "--time-passes"], &[], 0, "\nsplit_phases ");
    expect(&["compile", SQUARE, "--time-passes", "--emit", "ir"], &[], 2, "--time-passes goes only with --emit stats");
    let (_, text) = tachylite(&["compile", SQUARE, "--time-passes", "--json"], &[]);
    let statistics: serde_json::Value = serde_json::from_str(&text).unwrap();
    let passes = statistics["passes"].as_array().unwrap();
    let [first, second, .., last] = &passes[..] else { panic!("{text}") };
    assert!(first["name"] == "front_end" && second["name"] == "inline_functions" && last["name"] == "back_end");
    assert_eq!(last["instructions"], statistics["instructions"]);
    let parts: u64 = passes.iter().map(|pass| pass["microseconds"].as_u64().unwrap()).sum();
    assert!(parts <= statistics["microseconds"].as_u64().unwrap(), "{text}");
}

#[test]
fn compile_takes_a_graphics_shader_as_far_as_it_goes_without_a_draw() {
    let module = tools::glslang_text("#version 450\nvoid main() { gl_Position = vec4(1); }", "vert", &["-V"]).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, tools::to_bytes(&module)).unwrap();
    for (stage, code, text) in [("lowered", 0, "output"), ("stats", 0, "IR instructions"), ("asm", 1, "each draw")] {
        expect(&["compile", file.path().to_str().unwrap(), "--emit", stage], &[], code, text);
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
    expect(&["compile", DEMO, "--emit", "asm", "--json"], &[], 2, "--json goes only with --emit stats");
    expect(&["compile", DEMO, "--entry", "other"], &[], 1, "the module has: main");
    expect(&["compile", DEMO, "--emit", "llvm"], &[], 2, "possible values");
    expect(&["info"], &[("TACHYLITE_THREADS", "none")], 1, "TACHYLITE_THREADS");
    expect(&["env"], &[("TACHYLITE_TIMEOUT", "soon")], 1, "TACHYLITE_TIMEOUT");
    expect(&["exec", "true"], &[("TACHYLITE_BACKEND", "llvm")], 125, "TACHYLITE_BACKEND");
}

/// Writes a module with a capability and an empty `main` in some stages, and gives its path.
fn module_with(capability: &str, stages: &[&str], more_words: &[u32]) -> String {
    let entries: String = stages.iter().map(|stage| format!("OpEntryPoint {stage} %main \"main\"\n")).collect();
    let text = format!(
        "OpCapability {capability}\nOpMemoryModel Logical GLSL450\n{entries}OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid\n%procedure = OpTypeFunction %void
        %main = OpFunction %void None %procedure\n%entry = OpLabel\nOpReturn\nOpFunctionEnd"
    );
    let path = format!("{}/{capability}-{}.spv", env!("CARGO_TARGET_TMPDIR"), stages.concat());
    let words = [&tools::assemble_text(&text, "1.4").unwrap(), more_words].concat();
    std::fs::write(&path, tools::to_bytes(&words)).unwrap();
    path
}

#[test]
fn a_stage_tells_entry_points_of_one_name_apart() {
    let path = &module_with("Shader", &["Vertex", "Fragment", "GLCompute"], &[]);
    expect(&["compile", path], &[], 1, "the module has: main:vertex, main:fragment, main:compute");
    expect(&["compile", path, "--emit", "ir", "--entry", "main:fragment"], &[], 0, "\"main\" fragment");
    expect(&["compile", path, "--emit", "asm", "--entry", "main"], &[], 0, "ret");
    expect(&["run", path, "--groups", "1", "--entry", "main:compute"], &[], 0, "");
    expect(&["run", path, "--groups", "1", "--entry", "main:vertex"], &[], 1, "main is a vertex entry point");
    let path = &module_with("Shader", &["Vertex", "Fragment"], &[]);
    expect(&["compile", path, "--entry", "main"], &[], 1, "choose an entry point");
}

#[test]
fn the_stage_or_the_capability_that_is_lacking_is_named() {
    expect(&["compile", &module_with("Shader", &["MeshNV"], &[])], &[], 1, "not supported");
    let unknown_opcode = module_with("FragmentMaskAMD", &["GLCompute"], &[0x0001_fff0]);
    expect(&["compile", &unknown_opcode], &[], 1, "capability FragmentMaskAMD is not supported");
}

#[test]
fn json_has_numbers_as_numbers() {
    let json = |arguments| serde_json::from_str::<serde_json::Value>(&tachylite(arguments, ELSEWHERE).1).unwrap();
    let info = json(&["info", "--json"]);
    assert!(info["threads"] == 3 && info["backend"] == "interpreter", "{info}");
    assert!(info["extensions"].as_array().unwrap().contains(&"VK_KHR_swapchain".into()));
    let statistics = json(&["compile", SQUARE, "--emit", "stats", "--json"]);
    assert!(statistics["invocations"] == 64 && statistics["code_bytes"].as_u64() > Some(0), "{statistics}");
}

#[test]
fn help_has_examples_and_completions_have_options() {
    for subcommand in ["exec", "env", "info", "demo", "run", "compile", "completions"] {
        expect(&[subcommand, "--help"], &[], 0, &format!("tachylite {subcommand} "));
        expect(&[subcommand, "--help"], &[], 0, "Examples:");
    }
    expect(&["--version"], &[], 0, concat!("tachylite ", env!("CARGO_PKG_VERSION")));
    expect(&["completions", "bash"], &[], 0, "--no-optimize");
}

#[test]
fn a_file_that_is_no_module_is_called_what_it_is() {
    let glsl = include_str!("../../shaders/square.comp");
    let from_windows = format!("\u{feff}{}", glsl.replace('\n', "\r\n"));
    let utf16: Vec<u8> = from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let module = std::fs::read(SQUARE).unwrap();
    for (contents, expected) in [
        (&b""[..], "an empty file"),
        (glsl.as_bytes(), "GLSL source, not a SPIR-V binary; compile it: glslangValidator"),
        (&utf16, "GLSL source"),
        (b"OpCapability Shader\nOpSource GLSL 450 %1 \"#version 450\"", "assemble it: spirv-as"),
        (include_bytes!("../../shaders/saxpy.cl"), "OpenCL C source"),
        (include_bytes!("../../shaders/tests/producers/survey.hlsl"), "HLSL source"),
        (include_bytes!("../../shaders/tests/producers/survey.wgsl"), "WGSL source"),
        (b"BC\xc0\xde\x35\x14\0\0", "LLVM bitcode"),
        (b"\x7fELF\x02\x01\x01\0", "binary data of another kind"),
        (b"Hello", "this is text"),
        (&module[..module.len() - 1], "end inside a word"),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, contents).unwrap();
        for subcommand in ["compile", "run"] {
            expect(&[subcommand, file.path().to_str().unwrap()], &[], 1, expected);
        }
    }
}

#[test]
fn a_module_in_the_other_byte_order_is_read() {
    let (mut module, file) = (std::fs::read(SQUARE).unwrap(), tempfile::NamedTempFile::new().unwrap());
    module.chunks_mut(4).for_each(<[u8]>::reverse);
    std::fs::write(&file, module).unwrap();
    let [swapped, plain] =
        [file.path().to_str().unwrap(), SQUARE].map(|it| tachylite(&["compile", it, "--emit=ir"], &[]));
    assert!(swapped == plain && plain.0 == 0, "{swapped:?}");
}
