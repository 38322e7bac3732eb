//! Seeded families of shaders for the wave code that neural networks rely on, which random shaders seldom reach.

use crate::harness::{Config, TestCase, native_configs};
use crate::random::Random;
use std::fmt::Write;
use tachylite::ir::{MatrixProduct, MatrixTerm};

/// Compares `body` with the oracle. It has `%index` in the workgroup, `%id` in the dispatch, `%input` and `%output`.
fn check(header: &str, invocations: u32, body: &str, buffers: [Vec<u8>; 2], configs: &[Config]) {
    let text = format!(
        "workgroup_size {invocations} 1 1
        {header}
        %index: i32 = system [local_index]
        %group: i32 = system [workgroup_id_x]
        %start: i32 = imul %group, {invocations}
        %id: i32 = iadd %start, %index
        %first: resource = resource_index [0 0] 0
        %input: *storage = load_descriptor %first
        %second: resource = resource_index [0 1] 0
        %output: *storage = load_descriptor %second
        {body}
        return"
    );
    let case = TestCase { shader: text.parse().unwrap(), workgroups: [2, 1, 1], buffers: buffers.into() };
    let expected = case.run(Config::ORACLE);
    assert_ne!(expected, case.buffers, "nothing was written by\n{text}");
    for &config in configs {
        assert_eq!(case.mismatch(config, &expected), None, "{config:?}\n{text}");
    }
}

#[test]
fn matrix_products_of_every_shape_agree() {
    let configs = Vec::from_iter(native_configs().filter(|config| config.wave_lanes.is_none()));
    let shapes = [8, 16, 32].into_iter().flat_map(|lanes| MatrixProduct::SIZES.map(|size| (lanes, size)));
    let terms = MatrixTerm::ALL[1..].iter().cycle().flat_map(|&term| [MatrixTerm::Ffma, term]);
    for ((lanes, size), term) in shapes.flat_map(|shape| [shape; 2]).zip(terms) {
        let (product, ty, name) = (MatrixProduct { term, size, depth: 4 }, term.ty(), term.name());
        let ([factor, sums], row) = (product.values(lanes), 4 * 4 * lanes as usize);
        let mut body = String::from("%from: *storage = deref_element [4] %input, %id\n");
        let operands = Vec::from_iter((0..2 * factor + sums).map(|at| {
            writeln!(body, "%p{at}: *storage = deref_member [{}] %from", at * row).unwrap();
            writeln!(body, "%v{at}: {ty} = load [storage 4] %p{at}").unwrap();
            format!("%v{at}")
        }));
        // One lane stays away, so that its part of the factors counts as zero.
        body +=
            "%to: *storage = deref_element [4] %output, %id\n%leaves: bool = ieq %id, 5\nblock out\nbr out %leaves\n";
        writeln!(body, "matrix_multiply_add [{name} {size} 4] {}", operands.join(", ")).unwrap();
        (0..sums).for_each(|at| writeln!(body, "%r{at}: {ty} = proj").unwrap());
        for at in 0..sums {
            writeln!(body, "%q{at}: *storage = deref_member [{}] %to\nstore [storage 4] %q{at}, %r{at}", at * row)
                .unwrap();
        }
        let mut random = Random(size.into());
        let input = (0..operands.len() * row / 4).flat_map(|_| (random.bits() as i32 as f32).to_le_bytes());
        let buffers = [input.collect(), vec![0; sums * row]];
        check(&format!("subgroup_size {lanes}"), 2 * lanes, &(body + "br out true\nend"), buffers, &configs);
    }
}

/// Lanes read components of blocks, as from quantised weights, and write them next to each other. The buffers end
/// within the last waves, and some offsets break the pattern that the compiler guesses.
#[test]
fn patterned_and_packed_accesses_agree() {
    let configs = Vec::from_iter(native_configs());
    for seed in 0..96 {
        let mut random = Random(seed);
        let (bytes, sharing) = (random.pick(&[1, 2, 4]), random.pick(&[1, 2, 4, 8, 16, 32]));
        let (count, pitch) = (1 + random.below(16 / bytes), bytes * random.pick(&[0, 1, 2, 4, 16]));
        let (block, skew) = (bytes * random.pick(&[0, 1, 9, 16, 17, 200]), random.pick(&[0, 0, 0, 1, -4]));
        let (own, idle) = (count * bytes + random.pick(&[0, 4]), random.pick(&[0, 7, 1000]));
        let mut body = format!(
            "%skew: i32 = imul %group, {skew}
            %item: i32 = iadd %id, %skew
            %block: i32 = udiv %item, {sharing}
            %within: i32 = urem %item, {sharing}
            %row: *storage = deref_element [{block}] %input, %block
            %from: *storage = deref_element [{pitch}] %row, %within
            %place: i32 = xor %id, {}
            %to: *storage = deref_element [{own}] %output, %place
            %leaves: bool = ieq %index, {idle}
            block out
            br out %leaves\n",
            random.below(2)
        );
        let sources = Vec::from_iter((0..count).map(|at| if random.one_in(4) { 0 } else { at }));
        for at in 0..count {
            writeln!(body, "%p{at}: *storage = deref_member [{}] %from", at * bytes).unwrap();
            writeln!(body, "%v{at}: i{} = load [storage {bytes}] %p{at}", 8 * bytes).unwrap();
        }
        for (at, source) in (0..).zip(sources) {
            writeln!(body, "%q{at}: *storage = deref_member [{}] %to", at * bytes).unwrap();
            writeln!(body, "store [storage {bytes}] %q{at}, %v{source}").unwrap();
        }
        let lengths = [120 / sharing * block + sharing * pitch + 8 + random.below(16), 126 * own + random.below(own)];
        let (buffers, config) = (lengths.map(|len| random.bytes(len)), configs[seed as usize % configs.len()]);
        check("", 64, &(body + "br out true\nend"), buffers, &[config]);
    }
}

/// Each workgroup dirties memory for the next, at places that reach ever further, and at last out of bounds.
#[test]
fn memory_that_is_cleared_on_demand_starts_as_zeros() {
    for (mode, bytes, factors) in
        [("private", 1028, "%index, 9"), ("private", 1028, "%first_word, 1"), ("workgroup", 16390, "%index, 70")]
    {
        let body = format!(
            "%array: *{mode} = deref_var [$0]
            %first_word: i32 = load [storage 4] %input
            %place: i32 = imul {factors}
            %slot: *{mode} = deref_element [4] %array, %place
            %before: i32 = load [{mode} 4] %slot
            %marked: i32 = iadd %before, %id
            store [{mode} 4] %slot, %marked
            %again: i32 = load [{mode} 4] %slot
            %to: *storage = deref_element [4] %output, %id
            store [storage 4] %to, %again"
        );
        let configs = Vec::from_iter(native_configs().filter(|config| !config.force_spills));
        check(&format!("var $0 {mode} {bytes}"), 64, &body, [vec![200, 0, 0, 0], vec![0; 512]], &configs);
    }
}

#[test]
fn dot_products_of_masked_bytes_agree() {
    let mut body = String::from(
        "%from: *storage = deref_element [4] %input, %id
        %word: i32 = load [storage 4] %from
        %other: i32 = imul %word, %word
        %small: i32 = and %other, 0x7f0f7f0f
        %to: *storage = deref_element [32] %output, %id\n",
    );
    for (at, dot) in [
        "sdot4 %word, %small",
        "sdot4 %small, %word",
        "udot4 %word, %small",
        "udot4 %small, %word",
        "udot4 %small, %small",
        "sudot4 %word, %small",
        "sudot4 %small, %word",
    ]
    .iter()
    .enumerate()
    {
        writeln!(body, "%d{at}: i32 = {dot}\n%q{at}: *storage = deref_member [{}] %to", 4 * at).unwrap();
        writeln!(body, "store [storage 4] %q{at}, %d{at}").unwrap();
    }
    let configs = Vec::from_iter(native_configs().filter(|config| config.wave_lanes.is_none()));
    check("", 16, &body, [Random(0).bytes(128), vec![0; 1024]], &configs);
}
