//! `tachylite demo`: renders a picture through the driver, with no Vulkan loader.

mod lattice;
mod rays;

use anyhow::Context;
use clap::{ArgMatches, Command, arg, value_parser};
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tachylite_harness::Gpu;
use tachylite_runtime::Settings;

/// What a scene gives.
struct Picture {
    rgba: Vec<u8>,
    compiling: Duration,
    running: Duration,
}

pub fn command() -> Command {
    let pixels = || value_parser!(u32).range(1..=16384);
    Command::new("demo").about("Render a picture").args([
        arg!(--scene <NAME> "A lattice, ray marched by a compute shader, or a path-traced still life")
            .value_parser(["lattice", "rays"])
            .default_value("lattice"),
        arg!(-o --output <FILE> "The PNG to write").value_parser(value_parser!(PathBuf)).default_value("tachylite.png"),
        arg!(--width <PIXELS> "The picture's width").value_parser(pixels()).default_value("1280"),
        arg!(--height <PIXELS> "The picture's height").value_parser(pixels()).default_value("720"),
        arg!(--samples <COUNT> "The paths through each pixel of the rays scene")
            .value_parser(value_parser!(u32).range(1..))
            .default_value("16"),
    ])
}

pub fn run(arguments: &ArgMatches) -> anyhow::Result<String> {
    let output: &PathBuf = arguments.get_one("output").expect("it has a default");
    let [width, height, samples] =
        ["width", "height", "samples"].map(|name| *arguments.get_one(name).expect("it has a default"));
    let threads = Settings::from_env()?.threads;
    let gpu = Gpu::with_rays(&vulkan_tachylite::entry(), &[], &[])?;
    let picture = match arguments.get_one::<String>("scene").expect("it has a default").as_str() {
        "rays" => rays::render(&gpu, [width, height], samples)?,
        _ => lattice::render(&gpu, [width, height])?,
    };
    write_png(output, width, height, &picture.rgba).with_context(|| format!("cannot write {}", output.display()))?;
    let [compile_ms, run_ms] = [picture.compiling, picture.running].map(|time| time.as_secs_f64() * 1e3);
    Ok(format!(
        "device   {}, threads: {threads}\n\
         compile  {compile_ms:.1} ms\n\
         run      {run_ms:.1} ms\n\
         wrote    {} ({width} x {height})\n",
        gpu.name(),
        output.display(),
    ))
}

fn words(module: &[u8]) -> Vec<u32> {
    ash::util::read_spv(&mut Cursor::new(module)).expect("the command's own modules are SPIR-V")
}

fn timed<T>(work: impl FnOnce() -> Result<T, tachylite_harness::Error>) -> anyhow::Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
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
    /// A module carries its source as debug information, so this holds whichever glslang built it.
    #[test]
    fn the_modules_are_built_from_the_current_sources() {
        for (module, source) in [
            (super::lattice::MODULE, &include_bytes!("../../../shaders/demo.comp")[..]),
            (super::rays::MODULE, include_bytes!("../../../shaders/demo_rays.glsl")),
        ] {
            assert!(module.windows(source.len()).any(|text| text == source), "rebuild a module as its source says");
        }
    }
}
