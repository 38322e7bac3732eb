//! Uses the SPIR-V front end alone, as the driver of another device would:
//! `cargo run -p tachylite --example front_end`.
//!
//! It prints the IR of a module, which is a small one of its own unless you name a file.

use std::error::Error;
use tachylite::ir::Shader;
use tachylite::spirv::{self, Capabilities, Capability, Options};

const SQUARE: &[u8] = include_bytes!("../shaders/square.spv");

/// What the imagined device can do. A module that declares anything else is refused.
const TABLE: [Capability; 4] = [Capability::Shader, Capability::Matrix, Capability::Int16, Capability::Float16];

/// Translates each entry point of a module.
fn translate(module: &[u8], capabilities: &Capabilities) -> Result<Vec<Shader>, spirv::Error> {
    let words: Vec<u32> = module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let (index, mut shaders) = (spirv::Index::new(&words)?, Vec::new());
    for (name, stage) in spirv::entry_points(&words)? {
        let options = Options {
            entry_point: &name,
            stage,
            specialization: &[],
            capabilities,
            subgroup_size: 32,
            is_checked: false,
        };
        shaders.push(index.excerpt(&words, &name).translate(&options)?);
    }
    Ok(shaders)
}

fn main() -> Result<(), Box<dyn Error>> {
    let module = std::env::args_os().nth(1).map_or_else(|| Ok(SQUARE.to_vec()), std::fs::read)?;
    for shader in translate(&module, &TABLE.into_iter().collect()).map_err(|error| error.to_string())? {
        print!("{shader}");
    }
    Ok(())
}

#[test]
fn the_table_decides_what_is_accepted() {
    assert!(translate(SQUARE, &TABLE.into_iter().collect()).unwrap()[0].to_string().contains("fmul"));
    let refusal = translate(SQUARE, &Capabilities::default()).unwrap_err().to_string();
    assert!(refusal.contains("capability Shader is not supported"), "{refusal}");
}
