//! Turns the sources in `shaders/tests` into modules.

use std::path::{Path, PathBuf};
use tachylite_harness::tools;

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shaders/tests").join(name)
}

/// Compiles the shader that a macro chooses from a source, for the stage with this file suffix.
pub fn compile_part(name: &str, stage: &str, choice: &str) -> Vec<u32> {
    compile_with(name, &["-S", stage, &format!("-D{choice}")])
}

/// Compiles GLSL with more arguments.
pub fn compile_with(name: &str, arguments: &[&str]) -> Vec<u32> {
    tools::glslang(&path(name), &[&["--target-env", "vulkan1.2"], arguments].concat())
        .unwrap_or_else(|why| panic!("{why}"))
}

/// Compiles a source with the producer that its extension names.
pub fn compile(name: &str) -> Vec<u32> {
    let path = path(name);
    let words = match name.rsplit_once('.').unwrap().1 {
        "wgsl" => Ok(naga(&std::fs::read_to_string(path).unwrap())),
        "spvasm" => tools::assemble(&path),
        "hlsl" => tools::glslang(&path, &["-D", "-S", "comp", "-e", "main", "--target-env", "vulkan1.0"]),
        _ => tools::glslang(&path, &["--target-env", "vulkan1.2"]),
    };
    words.unwrap_or_else(|why| panic!("{why}"))
}

/// A source's module as its producer made it, and after `spirv-opt -O`, each with a label for messages.
pub fn builds(name: &str) -> [(String, Vec<u32>); 2] {
    let plain = compile(name);
    let optimized = tools::optimize(&plain).unwrap_or_else(|why| panic!("{why}"));
    [(name.into(), plain), (format!("{name} after spirv-opt"), optimized)]
}

fn naga(source: &str) -> Vec<u32> {
    let module = naga::front::wgsl::parse_str(source).unwrap_or_else(|why| panic!("{}", why.emit_to_string(source)));
    let info = naga::valid::Validator::new(Default::default(), Default::default()).validate(&module).unwrap();
    naga::back::spv::write_vec(&module, &info, &Default::default(), None).unwrap()
}
