//! Checks generated code against the interpreter, which runs each shader with the optional passes off.
//!
//! `TACHYLITE_SEEDS=100..5000` chooses the random shaders that run in every configuration. With `--nocapture`, each
//! seed is printed before it runs.

mod control;
mod generator;
mod harness;
mod idioms;
mod kernels;
mod memory;
mod operations;
mod random;
mod regressions;
mod subgroup;

use harness::{Config, TestCase, native_configs};
use std::ops::Range;
use tachylite::ir::Op;

const DEFAULT_SEEDS: Range<u64> = 0..8;
/// These run in only one configuration each, which tries more shaders in the same time.
const MORE_SEEDS: Range<u64> = 8..408;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("TACHYLITE_SEEDS") else { return DEFAULT_SEEDS };
    let parse = |(start, end): (&str, &str)| Some(start.parse().ok()?..end.parse().ok()?);
    text.split_once("..").and_then(parse).expect("TACHYLITE_SEEDS should be a range, such as 0..1000")
}

fn all_configs() -> Vec<Config> {
    let optimised_interpreter = Config { optimize: true, ..Config::ORACLE };
    [optimised_interpreter].into_iter().chain(native_configs()).collect()
}

#[test]
fn random_shaders_give_the_same_bytes_everywhere() {
    let configs = all_configs();
    on_all_cores(seeds(), |seed| check(seed, &configs));
}

#[test]
fn many_more_give_the_same_bytes_in_one_configuration_each() {
    let configs = all_configs();
    on_all_cores(MORE_SEEDS, |seed| check(seed, &[configs[seed as usize % configs.len()]]));
}

fn on_all_cores(seeds: Range<u64>, run: impl Fn(u64) + Sync) {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        for first in 0..threads {
            let (own, run) = (seeds.clone().skip(first).step_by(threads), &run);
            scope.spawn(move || own.for_each(run));
        }
    });
}

/// Compares a seed's shader with the oracle, under each of `configs`.
fn check(seed: u64, configs: &[Config]) {
    eprintln!("seed {seed}");
    let case = generator::generate(seed);
    tachylite::ir::verify(&case.shader, tachylite::ir::Level::Translated)
        .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{}", case.shader));
    let expected = case.run(Config::ORACLE);
    if let Some(&config) = configs.iter().find(|&&config| case.mismatch(config, &expected).is_some()) {
        let small = shrink(case, config);
        let mismatch = small.mismatch(config, &small.run(Config::ORACLE)).unwrap_or("it does not repeat".into());
        panic!("seed {seed}, {config:?}, {:?} workgroups: {mismatch}\n{}", small.workgroups, small.lowered(config));
    }
}

/// Reduces a failing case by dropping every store that the failure does not need. Fewer stores cannot make a race, and
/// lowering drops the code that only they used.
fn shrink(mut case: TestCase, config: Config) -> TestCase {
    let functions = case.shader.functions.iter().enumerate();
    let stores: Vec<_> = functions
        .flat_map(|(at, function)| function.values().filter(|&v| function[v].op == Op::Store).map(move |v| (at, v)))
        .collect();
    let sizes = std::iter::successors(Some(stores.len().div_ceil(2).max(1)), |&size| (size > 1).then_some(size / 2));
    for chunk in sizes.flat_map(|size| stores.rchunks(size)) {
        if chunk.iter().all(|&(at, store)| case.shader.functions[at][store].op == Op::Nop) {
            continue;
        }
        let mut smaller = case.clone();
        chunk.iter().for_each(|&(at, store)| smaller.shader.functions[at].remove(store));
        if smaller.mismatch(config, &smaller.run(Config::ORACLE)).is_some() {
            case = smaller;
        }
    }
    case
}
