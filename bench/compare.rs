//! Times the shaders in `shaders/bench` on Tachylite and on other Vulkan drivers, and checks every output.
//!
//! ```sh
//! cargo bench -- /usr/share/vulkan/icd.d/lvp_icd.x86_64.json --only sgemm,nbody --rounds 3
//! ```

mod benchmark;
#[cfg(target_arch = "x86_64")]
mod by_hand;
mod chart;
mod compiling;
mod drawing;
mod embree;
mod kernels;
mod raymarch;
mod rays;
mod starting;
mod workloads;

use anyhow::{Context, bail, ensure};
use benchmark::{Times, median};
use clap::builder::PossibleValuesParser;
use clap::{Command, arg, value_parser};
use kernels::KERNELS;
use std::path::{Path, PathBuf};
use std::{env, fs, process};
use tachylite_harness::tools;
use workloads::{COMPUTE, GRAPHICS};

const COLUMN: usize = 20;

/// The workloads' names, in suites that each get a geometric mean.
fn suites() -> [Vec<&'static str>; 3] {
    let [compute, graphics] = [COMPUTE, GRAPHICS].map(|suite| suite.iter().map(|&(name, _)| name).collect());
    [compute, graphics, rays::RayWorkload::ALL.map(|(name, _)| name).into()]
}

/// Every name that `--measure` accepts.
fn names() -> impl Iterator<Item = &'static str> {
    suites().into_iter().flatten().chain([starting::NAME])
}

/// Runs one workload on the loader's first driver.
fn measure_here(wanted: &str) -> anyhow::Result<Times> {
    if let Some((_, workload)) = rays::RayWorkload::ALL.into_iter().find(|&(name, _)| name == wanted) {
        return workload.measure();
    }
    if wanted == starting::NAME { starting::measure() } else { benchmark_of(wanted).measure() }
}

fn benchmark_of(workload: &str) -> benchmark::Benchmark {
    let (_, define) =
        COMPUTE.iter().chain(GRAPHICS).find(|&&(name, _)| name == workload).expect("the parser checked the name");
    let mut benchmark = benchmark::Benchmark::new();
    define(&mut benchmark);
    benchmark
}

fn command() -> Command {
    let all_names = PossibleValuesParser::new(names().chain(KERNELS.map(|kernel| kernel.name)).chain([
        "by_hand",
        "compiling",
        "embree",
        "threads",
    ]));
    let names = || PossibleValuesParser::new(names());
    Command::new("compare").bin_name("cargo bench --").args([
        arg!([MANIFEST] ... "The ICD manifests of drivers to compare with").value_parser(value_parser!(PathBuf)),
        arg!(--only <NAMES> "The workloads to run, separated by commas").value_parser(all_names).value_delimiter(','),
        arg!(--rounds <N> "Fresh processes for each figure")
            .value_parser(value_parser!(u32).range(1..))
            .default_value("1"),
        arg!(--chart <FILE> "Draw the ratios as an SVG picture").value_parser(value_parser!(PathBuf)),
        arg!(--measure <NAME> "Run one workload in this process, on the loader's first driver").value_parser(names()),
        arg!(--bench).hide(true), // Cargo passes it.
    ])
}

/// Runs one workload in a fresh process that sees only one driver, and has no shader cache.
fn measure(manifest: &Path, workload: &str, settings: &[(&str, &str)]) -> anyhow::Result<Times> {
    let output = process::Command::new(env::current_exe()?)
        .args(["--measure", workload])
        .envs(tools::loader_environment(manifest))
        .envs(settings.iter().copied())
        .env("MESA_SHADER_CACHE_DISABLE", "true")
        .output()?;
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim());
    let printed = String::from_utf8(output.stdout)?;
    let Some((steady, cold)) = printed.lines().last().and_then(|line| line.split_once(' ')) else {
        bail!("no times were printed");
    };
    Ok([steady.parse()?, cold.parse()?])
}

/// The median times of each driver. Drivers take turns, so that they share any drift in the machine's speed.
fn measure_all(manifests: &[PathBuf], workload: &str, rounds: u32) -> Vec<anyhow::Result<Times>> {
    let mut samples: Vec<_> = manifests.iter().map(|_| Vec::new()).collect();
    for _ in 0..rounds {
        samples
            .iter_mut()
            .zip(manifests)
            .for_each(|(samples, manifest)| samples.push(measure(manifest, workload, &[])));
    }
    let summarize = |samples: Vec<anyhow::Result<Times>>| {
        let samples: Vec<_> = samples.into_iter().collect::<Result<_, _>>()?;
        Ok([0, 1].map(|kind| median(samples.iter().map(|times| times[kind]).collect())))
    };
    samples.into_iter().map(summarize).collect()
}

/// The fastest other driver's times divided by Tachylite's, or `None` if either side has no result.
fn ratios(results: &[anyhow::Result<Times>]) -> Option<Times> {
    let ours = results[0].as_ref().ok()?;
    let best = |kind: usize| results[1..].iter().flatten().map(|times| times[kind]).reduce(f64::min);
    Some([best(0)? / ours[0], best(1)? / ours[1]])
}

fn print_row(label: &str, cells: impl IntoIterator<Item = String>) {
    println!("{label:<14}{}", String::from_iter(cells.into_iter().map(|cell| format!("  {cell:>COLUMN$.COLUMN$}"))));
}

fn pair([steady, cold]: Times, unit: &str) -> String {
    format!("{steady:.2}{unit} {:>9}", format!("{cold:.2}{unit}"))
}

/// Prints a table of two figures for each driver, and gives each workload's ratios.
fn compare<'a>(
    manifests: &[PathBuf],
    [first, second]: [&str; 2],
    workloads: &[&'a str],
    rounds: u32,
) -> anyhow::Result<Vec<(&'a str, Times)>> {
    let names: Vec<_> =
        manifests.iter().map(|path| path.file_stem().unwrap_or_default().display().to_string()).collect();
    let ratio_title = (names.len() > 1).then(|| "best peer / ours".to_owned());
    let titles: Vec<_> = names.iter().cloned().chain(ratio_title).collect();
    println!();
    print_row("", titles.clone());
    print_row("", titles.iter().map(|_| format!("{first} {second:>9}")));

    let (mut all_ratios, mut failures, mut ours_passed) = (Vec::new(), Vec::new(), true);
    for &workload in workloads {
        let results = measure_all(manifests, workload, rounds);
        let cells = results.iter().map(|result| result.as_ref().map_or("failed".into(), |&times| pair(times, "")));
        let ratios = ratios(&results);
        print_row(workload, cells.chain(ratios.map(|ratios| pair(ratios, "x"))));
        all_ratios.extend(ratios.map(|ratios| (workload, ratios)));
        ours_passed &= results[0].is_ok();
        let describe =
            |(name, result): (_, anyhow::Result<_>)| Some(format!("{workload} on {name}: {}", result.err()?));
        failures.extend(names.iter().zip(results).filter_map(describe));
    }
    if let count @ 2.. = all_ratios.len() {
        let mean = |kind: usize| (all_ratios.iter().map(|(_, it)| it[kind].ln()).sum::<f64>() / count as f64).exp();
        print_row("geometric mean", names.iter().map(|_| String::new()).chain([pair([0, 1].map(mean), "x")]));
    }
    failures.iter().for_each(|failure| eprintln!("{failure}"));
    ensure!(ours_passed, "Tachylite failed a workload");
    Ok(all_ratios)
}

/// Prints the medians of two steady times for each workload, measured in turn, and the second over the first.
fn side_by_side<'a>(
    titles: [&str; 3],
    workloads: impl IntoIterator<Item = (&'a str, impl Fn() -> anyhow::Result<[f64; 2]>)>,
    rounds: u32,
) -> anyhow::Result<()> {
    println!("\nSteady milliseconds.\n");
    print_row("", titles.map(String::from));
    for (name, measure) in workloads {
        let samples: Vec<_> = (0..rounds).map(|_| measure()).collect::<Result<_, _>>()?;
        let [first, second] = [0, 1].map(|side| median(samples.iter().map(|both| both[side]).collect()));
        print_row(name, [format!("{first:.2}"), format!("{second:.2}"), format!("{:.2}x", second / first)]);
    }
    Ok(())
}

#[cfg(target_arch = "x86_64")]
fn against_hand_written(ours: &Path, rounds: u32) -> anyhow::Result<()> {
    ensure!(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"), "this CPU lacks AVX2 or FMA");
    let both = |(name, routine): (&'static str, by_hand::Routine)| {
        // SAFETY: the CPU has those features.
        let (benchmark, routine) =
            (benchmark_of(name), move |buffers: &mut [Vec<u32>], push: &[u32]| unsafe { routine(buffers, push) });
        (name, move || Ok([benchmark.measure_by_hand(routine)?, measure(ours, name, &[])?[0]]))
    };
    side_by_side(["by hand", "tachylite", "ours / by hand"], by_hand::ROUTINES.into_iter().map(both), rounds)
}

fn against_embree(ours: &Path, rounds: u32) -> anyhow::Result<()> {
    let embree = &match embree::Embree::load() {
        Ok(embree) => embree,
        Err(why) => {
            println!("\nEmbree is left out: {why}");
            return Ok(());
        }
    };
    let both = |(name, workload)| (name, move || Ok([measure(ours, name, &[])?[0], embree.measure(workload)?]));
    side_by_side(["tachylite", "embree", "embree / ours"], rays::RayWorkload::ALL.map(both), rounds)
}

fn against_one_thread(ours: &Path, rounds: u32) -> anyhow::Result<()> {
    let both =
        |name| move || Ok([measure(ours, name, &[])?[0], measure(ours, name, &[("TACHYLITE_THREADS", "1")])?[0]]);
    let unbound_by_memory = ["hash", "mandelbrot", "nbody", "raymarch", "sgemm", "layers", "mesh", "ray_cutout"];
    side_by_side(["all threads", "one thread", "one / all"], unbound_by_memory.map(|name| (name, both(name))), rounds)
}

fn main() -> anyhow::Result<()> {
    let arguments = command().get_matches();
    if let Some(wanted) = arguments.get_one::<String>("measure") {
        let [steady, cold] = measure_here(wanted)?;
        println!("{steady} {cold}");
        return Ok(());
    }
    // Cargo starts a benchmark in its package's folder, but leaves the user's in this variable.
    let users_folder = PathBuf::from(env::var_os("PWD").unwrap_or_default());
    let mut manifests = vec![tools::manifest_of_this_build()?];
    for path in arguments.get_many::<PathBuf>("MANIFEST").into_iter().flatten() {
        let found = users_folder.join(path).canonicalize();
        manifests.push(found.with_context(|| format!("no manifest at {}; --only chooses workloads", path.display()))?);
    }
    let is_chosen = |name: &str| arguments.get_many::<String>("only").is_none_or(|mut only| only.any(|it| it == name));
    let kernels: Vec<_> = KERNELS.iter().filter(|kernel| is_chosen(kernel.name)).collect();
    let rounds = *arguments.get_one("rounds").expect("it has a default");
    let mut all_ratios = Vec::new();
    for mut suite in suites() {
        suite.retain(|name| is_chosen(name));
        if !suite.is_empty() {
            all_ratios.extend(compare(&manifests, ["steady ms", "cold ms"], &suite, rounds)?);
        }
    }
    if let Some(path) = arguments.get_one::<PathBuf>("chart") {
        fs::write(users_folder.join(path), chart::chart(&all_ratios)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    if is_chosen(starting::NAME) {
        compare(&manifests, ["start ms", "peak MB"], &[starting::NAME], rounds)?;
    }
    #[cfg(target_arch = "x86_64")]
    if is_chosen("by_hand") {
        against_hand_written(&manifests[0], rounds)?;
    }
    if is_chosen("embree") {
        against_embree(&manifests[0], rounds)?;
    }
    if is_chosen("threads") {
        against_one_thread(&manifests[0], rounds)?;
    }
    if is_chosen("compiling") {
        compiling::report()?;
    }
    if kernels.is_empty() { Ok(()) } else { kernels::compare(&kernels, rounds) }
}
