//! Control flow, barriers and subgroups, and the same program from each producer.

use crate::everywhere::{Arguments, STAGES};
use crate::invocations::{Expected, GROUP, INPUTS, check, compare, reals, results, run, workgroup};
use crate::session::{Session, words};
use crate::shaders;
use std::iter::successors;
use tachylite_harness::{ComputeOptions, Dispatch};

#[test]
fn divergent_control_flow() {
    check("language/control_flow.comp", |id| {
        let [a, b, c, d] = INPUTS[id];
        let collatz = successors(Some(a % 100 + 1), |n| Some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 }));
        let steps = collatz.take_while(|&n| n != 1).count();
        let factors = (2..9).flat_map(|x| (x..12).map(move |y| (x, y))).find(|(x, y)| x * y == b % 64);
        let (mut sum, mut stop) = (0_u32, 10_u32);
        for i in 0..10 {
            sum = match c >> (3 * i) & 7 {
                0 => (sum + 1) * 3,
                1 => sum * 3,
                2 => continue,
                5 => sum ^ i,
                _ => (sum + 10) ^ i,
            };
            if sum > 60 {
                stop = i;
                break;
            }
            sum += 1;
        }
        let digits = successors(Some(d as usize), |rest| Some(rest / 5)).take_while(|&rest| rest != 0);
        let count = digits.filter(|rest| rest % 5 == id % 5).count();
        let mut all = results![steps, factors.map_or(0, |(x, y)| x * 100 + y), sum, stop, count];
        all.extend((a % 3 != 0).then_some(Expected::Bits(1)));
        all
    });
}

#[test]
fn barriers_in_loops_and_callees() {
    check("language/barriers.comp", |id| {
        let first = workgroup(id).start;
        let sum = (first..=id).map(|other| INPUTS[other][0]).fold(0, u32::wrapping_add);
        let source = first + (id + INPUTS[first][3] as usize % 5) % GROUP;
        results![sum, INPUTS[source][1], INPUTS[id][1 + sum as usize % 2]]
    });
}

fn subgroup_model(size: usize, id: usize) -> Vec<Expected> {
    let (x, takes_part) = (|id: usize| INPUTS[id][0], |id: &usize| !INPUTS[*id][2].is_multiple_of(3));
    let first = id - id % GROUP % size;
    let lanes = first..workgroup(id).end.min(first + size);
    let sum: u64 = lanes.clone().map(|lane| u64::from(x(lane))).sum();
    let mut all = results![
        size,
        GROUP.div_ceil(size),
        id % GROUP,
        sum as u32,
        (first..=id).fold(0.0, |sum, lane| sum + reals(lane)[1]),
        (0..4).fold(0, |bits, n| bits ^ x(id ^ n)),
        x(id ^ (INPUTS[id][1] as usize % 4)),
        x(id ^ 3),
        (sum >> 32) as u32,
        lanes.clone().map(|lane| i32::from(x(lane) as i8)).min().unwrap(),
    ];
    if takes_part(&id) {
        let active: Vec<_> = lanes.filter(takes_part).collect();
        all.extend(results![
            active.iter().map(|lane| 1 << (lane - first)).sum::<u32>(),
            id == active[0],
            x(active[0]),
            active.iter().filter(|&&lane| lane < id).map(|&lane| x(lane)).max().unwrap_or(0),
            active.iter().any(|&lane| x(lane) % 8 == 0),
        ]);
    }
    all
}

fn default_subgroup_size() -> u32 {
    std::env::var("TACHYLITE_SUBGROUP_SIZE").map_or(32, |size| size.parse().unwrap())
}

#[test]
fn every_stage_sees_the_default_subgroup_size_and_absent_lanes_read_zero() {
    let (session, size) = (Session::with_rays(), default_subgroup_size());
    for stage in STAGES {
        let result = session.buffer(&[9; 5]);
        stage.run(&session, "subgroup.glsl", &result, &[Arguments::default()]).unwrap();
        assert_eq!(words(&result), [size, size, 7, 7, 0], "{}", stage.suffix);
    }
}

#[test]
fn subgroups_of_the_default_size_and_of_each_required_size() {
    let session = Session::new();
    let default = default_subgroup_size();
    for (label, module) in shaders::builds("language/subgroups.comp") {
        for required in [None, Some(8), Some(16), Some(32)] {
            let (outputs, size) = (&run(&session, &module, required, &[])[0], required.unwrap_or(default));
            compare(&format!("{label}, size {required:?}"), outputs, |id| subgroup_model(size as usize, id));
        }
    }
}

#[test]
fn subgroups_of_32_span_several_waves_or_are_partly_filled() {
    let session = Session::new();
    let options = ComputeOptions { buffers: 1, subgroup_size: Some(32), ..Default::default() };
    for size in [8, 16, 32, 96] {
        let module = shaders::compile_with("language/convergent_subgroups.comp", &[&format!("-DSIZE={size}")]);
        let (pipeline, results) =
            (&session.gpu.compute_pipeline(&module, &options).unwrap(), session.buffer(&vec![2; 8 * size as usize]));
        let dispatch =
            Dispatch { pipeline, buffers: &[&results], images: &[], push_constants: &[], workgroups: [1; 3] };
        session.gpu.record(&[dispatch]).unwrap().run().unwrap();

        // A lane that does not exist reads as zero.
        let steps = |own: u32| (0..2).flat_map(move |outer| (0..own % 5).map(move |_| outer));
        let x = |own: u32| if own < size { steps(own).fold(own + 1, |x, outer| x * 3 + outer) } else { 0 };
        let model = |own: u32| {
            let lanes = own & !31..size.min((own | 31) + 1);
            let ballot = lanes.clone().filter(|&lane| x(lane) % 3 == 0).map(|lane| 1 << (lane % 32)).sum();
            let (sum, before) = (lanes.clone().map(x).sum(), (lanes.start..own).map(x).sum());
            [
                32,
                sum,
                before,
                x(own ^ 31),
                ballot,
                x(own ^ 19),
                lanes.map(x).max().unwrap(),
                x(own ^ (size.min(32) / 2)),
            ]
        };
        assert_eq!(words(&results), Vec::from_iter((0..size).flat_map(model)), "{size} invocations");
    }
}

fn survey(id: usize) -> Vec<Expected> {
    let [key, a, b, other] = INPUTS[id];
    let keys = workgroup(id).map(|id| INPUTS[id][0]);
    let rank = keys.clone().filter(|&each| each < key).count();
    let (a, b) = (a % 360, b % 360);
    let divisor = (1..=a.max(b)).rfind(|n| a % n == 0 && b % n == 0).unwrap_or(0);
    let picked = [key.count_ones(), key >> 7, key >> 7, key.min(other)][key as usize % 4];
    results![rank, keys.map(|key| key & 1).sum::<u32>(), divisor, picked, 2.0 * (key % 16) as f32 + 4.0 * rank as f32]
}

#[test]
fn glsl_from_glslang() {
    check("producers/survey.comp", survey);
}

#[test]
fn hlsl_from_glslang() {
    check("producers/survey.hlsl", survey);
}

#[test]
fn wgsl_from_naga() {
    check("producers/survey.wgsl", survey);
}
