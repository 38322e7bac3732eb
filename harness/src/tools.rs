//! What the tests and the benchmark need from outside: the Khronos shader tools, and a loader that sees one driver.

use ash::vk;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::{env, fs};

/// Words as they lie in memory.
pub fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

/// The whole words in `bytes`.
pub fn to_words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect()
}

/// The stage that a GLSL file's extension names.
pub fn stage_of(file: &str) -> vk::ShaderStageFlags {
    match file.rsplit('.').next() {
        Some("vert") => vk::ShaderStageFlags::VERTEX,
        Some("tesc") => vk::ShaderStageFlags::TESSELLATION_CONTROL,
        Some("tese") => vk::ShaderStageFlags::TESSELLATION_EVALUATION,
        Some("geom") => vk::ShaderStageFlags::GEOMETRY,
        Some("task") => vk::ShaderStageFlags::TASK_EXT,
        Some("mesh") => vk::ShaderStageFlags::MESH_EXT,
        Some("frag") => vk::ShaderStageFlags::FRAGMENT,
        _ => vk::ShaderStageFlags::COMPUTE,
    }
}

/// Compiles GLSL or HLSL with `glslangValidator`.
pub fn glslang(source: &Path, arguments: &[&str]) -> io::Result<Vec<u32>> {
    run(Command::new("glslangValidator").args(arguments).arg("--quiet").arg(source), &[])
}

/// The same for GLSL text of the stage with this file extension.
pub fn glslang_text(source: &str, stage: &str, arguments: &[&str]) -> io::Result<Vec<u32>> {
    let mut glslang = Command::new("glslangValidator");
    run(glslang.args(arguments).args(["--quiet", "--stdin", "-S", stage]), source.as_bytes())
}

/// Assembles SPIR-V 1.5 with `spirv-as`.
pub fn assemble(source: &Path) -> io::Result<Vec<u32>> {
    assemble_text(&fs::read_to_string(source)?, "1.5")
}

/// The same for text, and any version.
pub fn assemble_text(source: &str, version: &str) -> io::Result<Vec<u32>> {
    run(Command::new("spirv-as").args(["--target-env", &format!("spv{version}"), "-"]), source.as_bytes())
}

/// Validates a module and optimises it, with `spirv-opt -O`.
pub fn optimize(module: &[u32]) -> io::Result<Vec<u32>> {
    run(Command::new("spirv-opt").args(["-O", "--scalar-block-layout", "-"]), &to_bytes(module))
}

/// Compiles OpenCL C with `clang-15` and `llvm-spirv-15`, for addresses of 32 or 64 bits. `arguments` go to the first.
pub fn opencl(source: &Path, address_bits: u32, arguments: &[&str]) -> io::Result<Vec<u32>> {
    let target = if address_bits == 32 { "spir" } else { "spir64" };
    let mut clang = Command::new("clang-15");
    clang.args(["-c", "-x", "cl", "-cl-std=CL2.0", "-target", target, "-O0", "-emit-llvm"]);
    let bitcode = run(clang.args(["-Xclang", "-no-opaque-pointers"]).args(arguments).arg(source), &[])?;
    run(Command::new("llvm-spirv-15").arg("-"), &to_bytes(&bitcode))
}

/// Runs a tool that reads all of its input and then writes a module to the file after `-o`.
fn run(command: &mut Command, input: &[u8]) -> io::Result<Vec<u32>> {
    let module = tempfile::NamedTempFile::new()?.into_temp_path();
    let started =
        command.arg("-o").arg(&module).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let tool = command.get_program().display();
    let mut child =
        started.map_err(|why| io::Error::other(format!("cannot run {tool}, which scripts/test installs: {why}")))?;
    child.stdin.take().expect("it is piped").write_all(input)?;
    let output = child.wait_with_output()?;
    if !output.status.success() {
        let message = [output.stdout, output.stderr].concat();
        return Err(io::Error::other(format!("{tool}: {}", String::from_utf8_lossy(&message))));
    }
    Ok(to_words(&fs::read(module)?))
}

/// Writes a manifest for the driver that Cargo built beside the running test or benchmark, which must depend on it.
pub fn manifest_of_this_build() -> io::Result<PathBuf> {
    const TEXT: &str = r#"{
    "file_format_version": "1.0.0",
    "ICD": { "library_path": "./libvulkan_tachylite.so", "api_version": "1.4.0" }
}"#;
    // Other processes may be reading it, so it is replaced in one step.
    let manifest = env::current_exe()?.with_file_name("tachylite.json");
    let draft = manifest.with_extension(process::id().to_string());
    fs::write(&draft, TEXT)?;
    fs::rename(draft, &manifest).map(|()| manifest)
}

/// The environment in which the loader sees only this driver, and no layer that the user did not ask for.
pub fn loader_environment(manifest: &Path) -> [(&'static str, &OsStr); 3] {
    [
        ("VK_DRIVER_FILES", manifest.as_os_str()),
        ("VK_ICD_FILENAMES", manifest.as_os_str()), // The same, for loaders before 1.3.207.
        ("VK_LOADER_LAYERS_DISABLE", OsStr::new("~implicit~")),
    ]
}
