//! `tachylite demo`: renders a picture through the driver, with no Vulkan loader.

use anyhow::Context;
use clap::{ArgMatches, Command, arg, value_parser};
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::time::Instant;
use tachylite_harness::{Dispatch, Gpu, KernelOptions};
use tachylite_runtime::Settings;

const SHADER: &[u8] = include_bytes!("../../shaders/demo.spv");
/// The side of the shader's workgroup.
const TILE: u32 = 8;

pub fn command() -> Command {
    let pixels = || value_parser!(u32).range(1..=16384);
    Command::new("demo").about("Render a picture with a compute shader").args([
        arg!(-o --output <FILE> "The PNG to write").value_parser(value_parser!(PathBuf)).default_value("tachylite.png"),
        arg!(--width <PIXELS> "The picture's width").value_parser(pixels()).default_value("1280"),
        arg!(--height <PIXELS> "The picture's height").value_parser(pixels()).default_value("720"),
    ])
}

pub fn run(arguments: &ArgMatches) -> anyhow::Result<String> {
    let output: &PathBuf = arguments.get_one("output").expect("it has a default");
    let [width, height]: [u32; 2] = ["width", "height"].map(|name| *arguments.get_one(name).expect("it has a default"));
    let threads = Settings::from_env()?.threads;
    let gpu = Gpu::new(&vulkan_tachylite::entry())?;
    let picture = gpu.buffer(&vec![0; width as usize * height as usize * 4])?;
    let words = ash::util::read_spv(&mut Cursor::new(SHADER))?;

    let start = Instant::now();
    let kernel = gpu.kernel(&words, &KernelOptions { buffers: 1, ..Default::default() })?;
    let compile_ms = start.elapsed().as_secs_f64() * 1e3;

    let start = Instant::now();
    let dispatch = Dispatch {
        kernel: &kernel,
        buffers: &[&picture],
        images: &[],
        push_constants: &[width, height].map(u32::to_ne_bytes).concat(),
        workgroups: [width.div_ceil(TILE), height.div_ceil(TILE), 1],
    };
    gpu.record(&[dispatch])?.run()?;
    let run_ms = start.elapsed().as_secs_f64() * 1e3;

    write_png(output, width, height, &picture.read()).with_context(|| format!("cannot write {}", output.display()))?;
    Ok(format!(
        "device   {}, threads: {threads}\n\
         compile  {compile_ms:.1} ms\n\
         run      {run_ms:.1} ms\n\
         wrote    {} ({width} x {height})\n",
        gpu.name(),
        output.display(),
    ))
}

fn write_png(path: &Path, width: u32, height: u32, rgba: &[u8]) -> anyhow::Result<()> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header()?.write_image_data(rgba)?;
    Ok(std::fs::write(path, file)?)
}

#[cfg(test)]
mod tests {
    /// The module carries its source as debug information, so this holds whichever glslang built it.
    #[test]
    fn the_module_is_built_from_the_current_source() {
        let source = include_bytes!("../../shaders/demo.comp");
        assert!(super::SHADER.windows(source.len()).any(|text| text == source), "rebuild demo.spv as demo.comp says");
    }
}
