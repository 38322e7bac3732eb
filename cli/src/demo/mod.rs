//! `tachylite demo`: renders a picture through the driver, with no Vulkan loader.

mod lattice;
mod rays;

use anyhow::Context;
use clap::{ValueEnum, value_parser};
use std::io::Cursor;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tachylite_harness::Gpu;
use tachylite_runtime::Settings;

const SIDES: RangeInclusive<i64> = 1..=16384;

/// A rendered image, with the times taken to compile and to run.
struct Picture {
    rgba: Vec<u8>,
    compiling: Duration,
    running: Duration,
}

const EXAMPLES: &str = "\
Examples:
  tachylite demo
  tachylite demo --scene rays --samples 64 -o rays.png";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A lattice, ray marched by a compute shader, or a path-traced still life
    #[arg(long, value_name = "NAME", default_value = "lattice")]
    scene: DemoScene,
    /// The PNG to write
    #[arg(short, long, value_name = "FILE", default_value = "tachylite.png")]
    output: PathBuf,
    /// The picture's width
    #[arg(long, value_name = "PIXELS", default_value_t = 1280, value_parser = value_parser!(u32).range(SIDES))]
    width: u32,
    /// The picture's height
    #[arg(long, value_name = "PIXELS", default_value_t = 720, value_parser = value_parser!(u32).range(SIDES))]
    height: u32,
    /// The paths through each pixel of the rays scene
    #[arg(long, value_name = "COUNT", default_value_t = 16, value_parser = value_parser!(u32).range(1..))]
    samples: u32,
}

#[derive(Clone, Copy, ValueEnum)]
enum DemoScene {
    Lattice,
    Rays,
}

pub fn run(&Args { scene, ref output, width, height, samples }: &Args) -> anyhow::Result<()> {
    let threads = Settings::from_env()?.threads;
    let gpu = Gpu::with_rays(&vulkan_tachylite::entry(), &[], &[])?;
    let picture = match scene {
        DemoScene::Lattice => lattice::render(&gpu, [width, height])?,
        DemoScene::Rays => rays::render(&gpu, [width, height], samples)?,
    };
    write_png(output, width, height, &picture.rgba).with_context(|| format!("cannot write {}", output.display()))?;
    let [compile_ms, run_ms] = [picture.compiling, picture.running].map(|time| time.as_secs_f64() * 1e3);
    crate::print(&format!(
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
            (super::lattice::MODULE, &include_bytes!("../../shaders/demo.comp")[..]),
            (super::rays::MODULE, include_bytes!("../../shaders/demo_rays.glsl")),
        ] {
            assert!(module.windows(source.len()).any(|text| text == source), "rebuild a module as its source says");
        }
    }
}
