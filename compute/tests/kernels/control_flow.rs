//! Random graphs of `goto`s, most of them irreducible, against a walk over the same graph.

use crate::tools::Modules;
use fastrand::Rng;
use std::fmt::Write;
use tachylite_compute::Range;

const GRAPHS: usize = 12;
const ITEMS: u32 = 40;
const STEPS: u64 = 30;
const FACTOR: u32 = 2_654_435_761;

/// For each block, where it may go. A number past the last block is the way out.
fn graph(random: &mut Rng) -> Vec<Vec<usize>> {
    let len = random.usize(3..14);
    let near = |random: &mut Rng, from: usize| {
        if random.bool() { random.usize(..=len) } else { random.usize(from.saturating_sub(2)..=len.min(from + 2)) }
    };
    (0..len).map(|from| (0..random.usize(1..4)).map(|_| near(random, from)).collect()).collect()
}

fn to_source(number: usize, graph: &[Vec<usize>]) -> String {
    let mut text =
        format!("kernel void walk{number}(global ulong *out) {{\nuint state = get_global_id(0), steps = 0;\n");
    // Where clang knows a switch's range, it makes integers of widths that SPIR-V lacks.
    text += "uint one = get_work_dim();\nif (state & one) goto b1;\nif (state & 2 * one) goto b2;\n";
    for (block, targets) in graph.iter().enumerate() {
        writeln!(text, "b{block}: state = (state + {block}) * {FACTOR}u;").unwrap();
        writeln!(
            text,
            "if (++steps == {STEPS}) goto b{};\nswitch ((state >> 20) % {} * one) {{",
            graph.len(),
            targets.len()
        )
        .unwrap();
        (1..).zip(&targets[1..]).for_each(|(case, target)| writeln!(text, "case {case}: goto b{target};").unwrap());
        writeln!(text, "default: goto b{};\n}}", targets[0]).unwrap();
    }
    // All work-items must have met again here.
    text + &format!("b{}: out[get_global_id(0)] = upsample(state, work_group_reduce_add(steps));\n}}\n", graph.len())
}

fn walk(graph: &[Vec<usize>], item: u32) -> (u64, u64) {
    let (mut state, mut steps, mut block) = (item, 0, [0, 1, 2, 1][item as usize % 4]);
    while let Some(targets) = graph.get(block).filter(|_| steps < STEPS) {
        state = state.wrapping_add(block as u32).wrapping_mul(FACTOR);
        (steps, block) = (steps + 1, targets[(state >> 20) as usize % targets.len()]);
    }
    (state.into(), steps)
}

#[test]
fn any_graph_is_made_structured() {
    // Optimised code has its variables in phis, and the other in memory.
    for (seed, level) in [(1, "-O0"), (2, "-O1")] {
        let mut random = Rng::with_seed(seed);
        let graphs: Vec<_> = (0..GRAPHS).map(|_| graph(&mut random)).collect();
        let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("graphs{level}.cl"));
        std::fs::write(&path, String::from_iter(graphs.iter().enumerate().map(|(at, graph)| to_source(at, graph))))
            .unwrap();
        let modules = Modules::new(&path, &[level]).halved();
        for (number, graph) in graphs.iter().enumerate() {
            let walks: Vec<_> = (0..ITEMS).map(|item| walk(graph, item)).collect();
            let total: u64 = walks.iter().map(|&(_, steps)| steps).sum();
            let [got] =
                modules.run(&format!("walk{number}"), &Range::new([ITEMS]).local([ITEMS]), [&[0; ITEMS as usize]]);
            assert_eq!(got, Vec::from_iter(walks.iter().map(|(state, _)| state << 32 | total)), "{level}: {graph:?}");
        }
    }
}
