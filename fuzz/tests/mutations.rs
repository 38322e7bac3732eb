//! A short run of the fuzzers from fixed seeds, with no coverage to guide it.

use fastrand::Rng;
use std::collections::HashSet;
use tachylite_fuzz::{cache, compile, cross, mutate, seeds};
use tachylite_harness::tools::to_bytes;

const MUTANTS_OF_EACH: usize = 40;

/// Compiles mutants of the shaders whose paths start with one of `starts`, which must be of so many `stages`.
fn survive(starts: &[&str], stages: usize) {
    let seeds = seeds(|name| starts.iter().any(|start| name.starts_with(start)), false);
    let (mut compiled, mut refused) = (Vec::new(), 0);
    for (seed, number) in seeds.iter().flat_map(|seed| std::iter::repeat_n(seed, MUTANTS_OF_EACH)).zip(0..) {
        let random = &mut Rng::with_seed(number);
        let donor = random.choice(&seeds).unwrap();
        let mutant = if number % 4 == 0 { cross(seed, donor, random) } else { mutate(seed, random) };
        let stages = std::panic::catch_unwind(|| compile(&mutant)).unwrap_or_else(|_| {
            let path = format!("{}/mutant-{number}.spv", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&path, to_bytes(&mutant)).unwrap();
            panic!("the compiler panics on {path}")
        });
        refused += usize::from(stages.is_empty());
        compiled.extend(stages);
    }
    // Otherwise the mutations have become too timid or too wild to test much.
    assert!(refused > seeds.len() && compiled.len() > seeds.len(), "{refused} refused, {} compiled", compiled.len());
    assert_eq!(HashSet::<_>::from_iter(compiled).len(), stages);
}

#[test]
fn compute_shaders() {
    survive(&["tests/language/c", "tests/language/variable", "tests/api/paint", "tests/api/indexing"], 1);
    survive(&["tests/language/aggregates", "tests/language/fallthrough"], 1);
}

#[test]
fn graphics_stages() {
    survive(&["tests/stages/", "tests/draw/interpolated"], 5);
}

#[test]
fn task_and_mesh_shaders() {
    survive(&["tests/draw/stairs", "tests/draw/wild", "bench/meshlets"], 2);
}

#[test]
fn heaps_and_residency() {
    survive(&["tests/extensions/heaps", "tests/api/residency", "tests/api/every_descriptor"], 1);
}

#[test]
fn ray_tracing_stages() {
    survive(&["tests/rays/pipeline", "tests/rays/cast.comp"], 7);
}

#[test]
fn kernels() {
    survive(&["kernels/running", "kernels/strays"], 1);
}

#[test]
fn pipeline_caches() {
    let mut random = Rng::with_seed(1);
    for input in seeds(|name| name == "tests/api/mark.comp", false).iter().flat_map(|words| cache::seeds(words)) {
        let whole = cache::read(&input);
        assert_ne!(whole, 0);
        for _ in 0..200 {
            let mut damaged = input.clone();
            damaged[random.usize(1..input.len())] ^= random.u8(1..);
            let is_forged = input[0] == 1;
            assert_eq!(cache::read(&damaged) == whole, is_forged);
        }
    }
}
