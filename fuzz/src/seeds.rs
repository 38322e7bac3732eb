//! Builds the seed corpus from the project's own shaders.

use crate::module::Module;
use std::path::{Path, PathBuf};
use tachylite_harness::tools;
use walkdir::WalkDir;

/// Sources that hold several shaders, each with its stage and the macro that chooses it.
const PARTS: [(&str, &[(&str, &str)]); 5] = [
    ("demo_rays.glsl", &[("rgen", "rgen"), ("rmiss", "rmiss"), ("rint", "rint"), ("rchit", "rchit")]),
    ("bench/rays.glsl", &[("comp", "comp"), ("rgen", "rgen"), ("rahit", "rahit"), ("rchit", "rchit")]),
    ("tests/debugging/print.glsl", &[("comp", "SUBJECT"), ("rmiss", "SUBJECT")]),
    ("tests/debugging/wild.glsl", &[("comp", "SUBJECT"), ("vert", "SUBJECT")]),
    (
        "tests/rays/pipeline.glsl",
        &[
            ("rgen", "CALL"),
            ("rmiss", "MISS"),
            ("rcall", "CALLABLE"),
            ("rint", "SLAB"),
            ("rchit", "RECURSE"),
            ("rahit", "JUDGE"),
        ],
    ),
];

/// An input for each entry point of the files under `shaders/` and `cli/shaders/` whose relative path `wanted` accepts.
/// With `both_ways`, each appears twice: GLSL also after `spirv-opt`, and OpenCL C also with 32-bit addresses.
pub fn seeds(wanted: impl Fn(&str) -> bool, both_ways: bool) -> Vec<Vec<u32>> {
    let mut inputs = Vec::new();
    for root in ["../shaders", "../cli/shaders"].map(|folder| Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)) {
        for path in WalkDir::new(&root).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path()) {
            let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
            for second in [false, true].into_iter().filter(|&second| wanted(name) && (both_ways || !second)) {
                inputs.extend(inputs_of(&root, name, second).unwrap_or_else(|why| panic!("{name}: {why}")));
            }
        }
    }
    inputs
}

fn inputs_of(root: &Path, name: &str, second: bool) -> std::io::Result<Vec<Vec<u32>>> {
    let path = root.join(name);
    let lines: &[_] = if name.starts_with("tests/debugging/") { &["-g"] } else { &[] };
    let glsl = |path: &Path, arguments: &[&str]| {
        let words = tools::glslang(path, &[&["--target-env", "vulkan1.2"], lines, arguments].concat())?;
        if second { tools::optimize(&words) } else { Ok(words) }
    };
    // A stage that cannot be compiled alone is appended to the module of the stage before it.
    let after = |before: PathBuf| Ok(vec![[glsl(&before, &[])?, glsl(&path, &[])?].concat()]);
    let sibling = |stage| Some(path.with_extension(stage)).filter(|path| path.exists());
    match path.extension().and_then(|it| it.to_str()).unwrap_or_default() {
        "comp" | "vert" | "geom" => Ok(vec![glsl(&path, &[])?]),
        "tese" => after(path.with_extension("tesc")),
        "mesh" => sibling("task").map_or_else(|| Ok(vec![glsl(&path, &[])?]), after),
        "frag" => {
            after(sibling("mesh").or(sibling("geom")).or(sibling("vert")).unwrap_or(root.join("tests/draw/plain.vert")))
        }
        "glsl" => {
            let parts = PARTS.iter().filter(|(source, _)| *source == name).flat_map(|(_, parts)| *parts);
            parts.map(|(stage, choice)| glsl(&path, &["-S", stage, &format!("-D{choice}")])).collect()
        }
        "spvasm" => Ok(vec![tools::assemble(&path)?]),
        "cl" => {
            let words = tools::opencl(&path, if second { 32 } else { 64 }, &["-w", "-DT=float"])?;
            Ok(Module::parse(&words).iter().flat_map(Module::by_entry_point).map(|it| it.to_words()).collect())
        }
        _ => Ok(Vec::new()),
    }
}
