//! The inputs and the reference results of each workload. Its shader says what it stresses.

use crate::benchmark::{Benchmark, BufferId};
use crate::drawing::{deferred, layers, mesh, meshlets, pebbles, shadow_map, sprites, terrain, textures, widgets};
use crate::raymarch::raymarch;
use glam::{DVec2, Vec4, dvec2};
use half::f16;
use sha2::{Digest, Sha256};
use std::iter::successors;

type Workload = (&'static str, fn(&mut Benchmark));

macro_rules! workloads {
    ($($name:ident)*) => { &[$((stringify!($name), $name)),*] };
}

pub const COMPUTE: &[Workload] =
    workloads![collatz dispatches hash histogram mandelbrot matvec_q4 nbody raymarch reduce saxpy scan sgemm sort spmv];
pub const GRAPHICS: &[Workload] =
    workloads![deferred layers mesh meshlets pebbles shadow_map sprites terrain textures widgets];

fn collatz(benchmark: &mut Benchmark) {
    const COUNT: u32 = 65_535;
    let numbers = benchmark.words(&Vec::from_iter(1..=COUNT));
    benchmark.dispatch("collatz", [COUNT as usize, 1], &[numbers], &[]);
    let next = |&n: &u32| (n > 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    benchmark.expect_words(numbers, (1..=COUNT).map(|n| successors(Some(n), next).count() as u32 - 1).collect());
}

fn dispatches(benchmark: &mut Benchmark) {
    const WORDS: u32 = 256;
    let mut values = benchmark.random_words(WORDS as usize);
    let mut buffers = [benchmark.words(&values), benchmark.output(values.len())];
    for serial in 0..2000 {
        benchmark.dispatch("dispatches", [values.len() / 64, 1], &buffers, &[serial]);
        let next = |i: u32| values[((i + serial) % WORDS) as usize].wrapping_mul(747_796_405).wrapping_add(i ^ serial);
        values = (0..WORDS).map(next).collect();
        buffers.reverse();
    }
    benchmark.expect_words(buffers[0], values);
}

fn hash(benchmark: &mut Benchmark) {
    const MESSAGES: usize = 1 << 18;
    let messages = benchmark.random_words(8 * MESSAGES);
    let buffers = [benchmark.words(&messages), benchmark.output(messages.len())];
    benchmark.dispatch("hash", [MESSAGES / 64, 1], &buffers, &[]);
    let digest = |message: &[u32; 8]| Sha256::digest(message.map(u32::to_be_bytes).as_flattened());
    let digests: Vec<u8> = messages.as_chunks().0.iter().flat_map(digest).collect();
    benchmark.expect_words(buffers[1], digests.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word)).collect());
}

fn histogram(benchmark: &mut Benchmark) {
    const BYTES: usize = 1 << 24;
    const WORKGROUPS: usize = 1024;
    let data: Vec<_> = (0..BYTES).map(|_| (120.0 + 40.0 * benchmark.random_normal()) as u8).collect();
    let mut counts = vec![0; 256];
    data.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let buffers = [benchmark.bytes(data), benchmark.words(&[0; 256])];
    benchmark.dispatch("histogram", [WORKGROUPS, 1], &buffers, &[(BYTES / 4 / WORKGROUPS) as u32]);
    benchmark.expect_words(buffers[1], counts);
}

fn mandelbrot(benchmark: &mut Benchmark) {
    let (width, height, limit, corner, pitch) = (1536, 1024, 256, dvec2(-2.125, -1.0), 1.0 / 512.0);
    let counts = benchmark.output(width * height);
    let [left, top, step] = [corner.x, corner.y, pitch].map(|value| (value as f32).to_bits());
    benchmark.dispatch(
        "mandelbrot",
        [width / 16, height / 16],
        &[counts],
        &[left, top, step, width as u32, limit as u32],
    );
    let escape = |pixel: usize| {
        let c = corner + dvec2((pixel % width) as f64, (pixel / width) as f64) * pitch;
        let orbit = successors(Some(DVec2::ZERO), |&z| Some(z.rotate(z) + c));
        orbit.take(limit).take_while(|z| z.length_squared() <= 4.0).count() as u32
    };
    let expected: Vec<_> = (0..width * height).map(escape).collect();
    benchmark.expect(counts, 0.005, move |pixel, count| count == expected[pixel]);
}

fn matvec_q4(benchmark: &mut Benchmark) {
    const ROWS: usize = 8192;
    const BLOCKS: usize = 4096 / 32;
    let mut weights = vec![0; ROWS * BLOCKS * 16];
    benchmark.random.fill(&mut weights);
    let scales: Vec<_> = benchmark.random_floats(ROWS * BLOCKS, 0.005, 0.02).into_iter().map(f16::from_f32).collect();
    let x = benchmark.random_floats(BLOCKS * 32, -1.0, 1.0);
    let block = |block: usize| {
        let weight = |i: usize| f64::from(weights[block * 16 + i % 16] >> (i / 16 * 4) & 15) - 8.0;
        scales[block].to_f64() * (0..32).map(|i| weight(i) * f64::from(x[block % BLOCKS * 32 + i])).sum::<f64>()
    };
    let expected = (0..ROWS).map(|row| (row * BLOCKS..(row + 1) * BLOCKS).map(block).sum()).collect();
    let scales = benchmark.bytes(scales.iter().flat_map(|scale| scale.to_ne_bytes()).collect());
    let buffers = [benchmark.bytes(weights), scales, benchmark.floats(&x), benchmark.output(ROWS)];
    benchmark.dispatch("matvec_q4", [ROWS, 1], &buffers, &[BLOCKS as u32]);
    benchmark.expect_floats(buffers[3], expected, 1e-4);
}

fn nbody(benchmark: &mut Benchmark) {
    const BODIES: usize = 4096;
    const SOFTENING: f32 = 0.01;
    let mut floats = benchmark.random_floats(4 * BODIES, -1.0, 1.0);
    floats.iter_mut().skip(3).step_by(4).for_each(|mass| *mass = (1.0 + 0.5 * *mass) / BODIES as f32);
    let buffers = [benchmark.floats(&floats), benchmark.output(floats.len())];
    benchmark.dispatch("nbody", [BODIES / 256, 1], &buffers, &[BODIES as u32, SOFTENING.to_bits()]);
    let bodies: Vec<_> = floats.chunks(4).map(|body| Vec4::from_slice(body).as_dvec4()).collect();
    let acceleration = |body: &glam::DVec4| {
        let pulls = bodies.iter().map(|other| {
            let offset = (other - body).truncate();
            offset * other.w / (offset.length_squared() + f64::from(SOFTENING)).sqrt().powi(3)
        });
        pulls.sum::<glam::DVec3>().extend(0.0).to_array()
    };
    benchmark.expect_floats(buffers[1], bodies.iter().flat_map(acceleration).collect(), 2e-5);
}

fn reduce(benchmark: &mut Benchmark) {
    let floats = benchmark.random_floats(1 << 22, 0.0, 1.0);
    let (mut source, mut values) = (benchmark.floats(&floats), Vec::from_iter(floats.into_iter().map(f64::from)));
    while let count @ 2.. = values.len() {
        values = values.chunks(512).map(|chunk| chunk.iter().sum()).collect();
        let sums = benchmark.output(values.len());
        benchmark.dispatch("reduce", [values.len(), 1], &[source, sums], &[count as u32]);
        benchmark.expect_floats(sums, values.clone(), 1e-5);
        source = sums;
    }
}

fn saxpy(benchmark: &mut Benchmark) {
    const VECTORS: usize = 1 << 22;
    const FACTOR: f32 = 2.5;
    let [x, y] = [(); 2].map(|()| benchmark.random_floats(4 * VECTORS, -1.0, 1.0));
    let buffers = [benchmark.floats(&x), benchmark.floats(&y)];
    benchmark.dispatch("saxpy", [VECTORS / 256, 1], &buffers, &[FACTOR.to_bits(), VECTORS as u32]);
    benchmark.expect_floats(buffers[1], x.iter().zip(&y).map(|(x, y)| f64::from(FACTOR * x + y)).collect(), 1e-6);
}

fn scan(benchmark: &mut Benchmark) {
    fn scan_in_place(benchmark: &mut Benchmark, values: BufferId, count: usize) {
        let workgroups = count.div_ceil(256);
        let totals = benchmark.output(workgroups);
        benchmark.dispatch("scan", [workgroups, 1], &[values, totals], &[]);
        if workgroups > 1 {
            scan_in_place(benchmark, totals, workgroups);
            benchmark.dispatch("scan_add", [workgroups, 1], &[values, totals], &[]);
        }
    }
    let mut values: Vec<_> = (0..1 << 21).map(|_| benchmark.random.u32(..1000)).collect();
    let buffer = benchmark.words(&values);
    scan_in_place(benchmark, buffer, values.len());
    (1..values.len()).for_each(|i| values[i] += values[i - 1]);
    benchmark.expect_words(buffer, values);
}

fn sgemm(benchmark: &mut Benchmark) {
    const SIZE: usize = 512;
    let [a, b] = [(); 2].map(|()| benchmark.random_floats(SIZE * SIZE, -1.0, 1.0));
    let buffers = [benchmark.floats(&a), benchmark.floats(&b), benchmark.output(SIZE * SIZE)];
    benchmark.dispatch("sgemm", [SIZE / 64; 2], &buffers, &[SIZE as u32; 2]);
    let element =
        |at: usize| (0..SIZE).map(|k| f64::from(a[at - at % SIZE + k]) * f64::from(b[k * SIZE + at % SIZE])).sum();
    benchmark.expect_floats(buffers[2], (0..SIZE * SIZE).map(element).collect(), 2e-4);
}

fn sort(benchmark: &mut Benchmark) {
    const RUN: usize = 512;
    let mut keys = benchmark.random_words(1 << 20);
    let buffer = benchmark.words(&keys);
    benchmark.dispatch("sort", [keys.len() / RUN, 1], &[buffer], &[]);
    keys.chunks_mut(RUN).for_each(<[u32]>::sort_unstable);
    benchmark.expect_words(buffer, keys);
}

fn spmv(benchmark: &mut Benchmark) {
    const ROWS: usize = 1 << 18;
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for row in 0..ROWS {
        for _ in 0..benchmark.random.usize(4..=36) {
            columns.push((row.wrapping_add_signed((5000.0 * benchmark.random_normal()) as isize) % ROWS) as u32);
        }
        columns[starts[row] as usize..].sort_unstable();
        starts.push(columns.len() as u32);
    }
    let [values, x] = [columns.len(), ROWS].map(|count| benchmark.random_floats(count, -1.0, 1.0));
    let buffers = [
        benchmark.words(&starts),
        benchmark.words(&columns),
        benchmark.floats(&values),
        benchmark.floats(&x),
        benchmark.output(ROWS),
    ];
    benchmark.dispatch("spmv", [ROWS / 128, 1], &buffers, &[ROWS as u32]);
    let product = |i: u32| f64::from(values[i as usize]) * f64::from(x[columns[i as usize] as usize]);
    benchmark.expect_floats(
        buffers[4],
        starts.windows(2).map(|row| (row[0]..row[1]).map(product).sum()).collect(),
        2e-5,
    );
}
