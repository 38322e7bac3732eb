//! Recognises files that are often passed in place of a SPIR-V binary, and says how to convert each.

use tachylite::spirv::MAGIC_NUMBER;

/// For each text format: substrings that identify it, its name, and how to convert it. The first match wins. Assembly
/// comes first because it may quote its source.
const TEXTS: [(&[&str], &str, &str); 6] = [
    (&["OpMemoryModel", "OpCapability"], "SPIR-V assembly text", "assemble it: spirv-as FILE -o OUT.spv"),
    (&["0x07230203"], "SPIR-V written out as numbers", "have the compiler write a binary, without -x or -mfmt"),
    (&["#version", "gl_"], "GLSL source", "compile it: glslangValidator -V -S STAGE FILE -o OUT.spv"),
    (
        &["__kernel", "kernel void"],
        "OpenCL C source",
        "compile it: clang -c -x cl -target spir64 -O0 -emit-llvm FILE -o K.bc && llvm-spirv K.bc -o OUT.spv",
    ),
    (&["@compute", "@vertex", "@fragment"], "WGSL source", "compile it: naga FILE OUT.spv"),
    (&["numthreads", "SV_"], "HLSL source", "compile it: glslangValidator -V -D -e ENTRY -S STAGE FILE -o OUT.spv"),
];

/// An error message that says what the file is and how to convert it, or `None` if it has SPIR-V's magic number.
pub fn advice(bytes: &[u8]) -> Option<String> {
    if [MAGIC_NUMBER.to_le_bytes(), MAGIC_NUMBER.to_be_bytes()].iter().any(|magic| bytes.starts_with(magic)) {
        return None;
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let (kind, remedy) = if text.trim().is_empty() {
        ("an empty file", "see whether the compiler that was to write it failed")
    } else if bytes.starts_with(b"BC\xc0\xde") {
        ("LLVM bitcode", "translate it: llvm-spirv FILE -o OUT.spv")
    } else if text.contains('\0') {
        ("binary data of another kind", "a module starts with the magic number 0x07230203")
    } else {
        let known = TEXTS.iter().find(|(signs, ..)| signs.iter().any(|sign| text.contains(sign)));
        known.map_or(("text", "compile a shader's source first"), |&(_, kind, remedy)| (kind, remedy))
    };
    Some(format!("this is {kind}, not a SPIR-V binary; {remedy}"))
}
