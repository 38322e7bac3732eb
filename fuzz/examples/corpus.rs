//! Fills `fuzz/corpus` with the first inputs of each target.

use std::{fs, io, path::Path};
use tachylite_harness::tools::to_bytes;

fn main() -> io::Result<()> {
    let shaders = tachylite_fuzz::seeds(|_| true, true);
    write("compiler", shaders.iter().map(|words| to_bytes(words)))?;
    let small = tachylite_fuzz::seeds(|name| name.starts_with("tests/api/") && name.ends_with(".comp"), false);
    write("cache", small.iter().flat_map(|words| tachylite_fuzz::cache::seeds(words)))
}

fn write(target: &str, inputs: impl Iterator<Item = Vec<u8>>) -> io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&folder)?;
    inputs.enumerate().try_for_each(|(number, input)| fs::write(folder.join(format!("seed-{number}")), input))
}
