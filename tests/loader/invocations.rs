//! Runs shaders that follow `common.glsl`, and compares each invocation's results with a model's.

use crate::session::{Session, words};
use crate::shaders;
use std::ops::Range;
use std::sync::LazyLock;
use tachylite_harness::{ComputeOptions, Dispatch};

pub const GROUP: usize = 44;
pub const TOTAL: usize = 5 * GROUP;
/// What an output holds until the shader writes it.
pub const UNWRITTEN: u32 = 0xCDCD_CDCD;
const MAX_RESULTS: usize = 40;

/// The random words of each invocation.
pub static INPUTS: LazyLock<[[u32; 4]; TOTAL]> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(1);
    [[(); 4]; TOTAL].map(|words| words.map(|()| random.u32(..)))
});

/// The same inputs as the shader's `real` gives them.
pub fn reals(id: usize) -> [f32; 4] {
    INPUTS[id].map(|word| (((word % 2048) | 1) as f32 - 1024.0) / 256.0)
}

/// The invocations that share a workgroup with `id`.
pub fn workgroup(id: usize) -> Range<usize> {
    let first = id - id % GROUP;
    first..first + GROUP
}

/// One expected result, from a test's reference model.
#[derive(Clone, Copy, Debug)]
pub enum Expected {
    Bits(u32),
    /// A float within 1e-5 of this, absolutely or relatively.
    Near(f64),
}

impl Expected {
    fn matches(self, actual: u32) -> bool {
        match self {
            Self::Bits(bits) => bits == actual,
            Self::Near(value) => (f64::from(f32::from_bits(actual)) - value).abs() <= 1e-5 * value.abs().max(1.0),
        }
    }
}

macro_rules! exact {
    ($($ty:ty => $bits:expr),*) => {
        $(impl From<$ty> for Expected {
            fn from(value: $ty) -> Self {
                Self::Bits($bits(value))
            }
        })*
    };
}
exact!(u32 => u32::from, bool => u32::from, i32 => i32::cast_unsigned, f32 => f32::to_bits, usize => |n| n as u32);

/// A list of exact results of mixed types.
macro_rules! results {
    ($($value:expr),* $(,)?) => { vec![$($crate::invocations::Expected::from($value)),*] };
}
pub(crate) use results;

/// Runs a module with `extra` buffers from binding 2 on, and returns the contents of all of its buffers.
pub fn run(session: &Session, module: &[u32], subgroup_size: Option<u32>, extra: &[&[u32]]) -> Vec<Vec<u32>> {
    let standard = [&[UNWRITTEN; TOTAL * MAX_RESULTS], INPUTS.as_flattened()];
    let buffers: Vec<_> = standard.iter().chain(extra).map(|contents| session.buffer(contents)).collect();
    let options = ComputeOptions { buffers: buffers.len() as u32, subgroup_size, ..Default::default() };
    let dispatch = Dispatch {
        pipeline: &session.gpu.compute_pipeline(module, &options).unwrap(),
        buffers: &buffers.iter().collect::<Vec<_>>(),
        images: &[],
        push_constants: &[],
        workgroups: [(TOTAL / GROUP) as u32, 1, 1],
    };
    session.gpu.record(&[dispatch]).unwrap().run().unwrap();
    buffers.iter().map(words).collect()
}

/// Checks that each invocation wrote exactly the results that `model` gives.
pub fn compare(label: &str, outputs: &[u32], model: impl Fn(usize) -> Vec<Expected>) {
    for id in 0..TOTAL {
        let mut results = model(id);
        results.resize(MAX_RESULTS, UNWRITTEN.into());
        for (n, expected) in results.into_iter().enumerate() {
            let actual = outputs[n * TOTAL + id];
            assert!(
                expected.matches(actual),
                "{label}: result {n} of invocation {id} is {actual} ({:e} as a float), not {expected:?}; inputs {:?}",
                f32::from_bits(actual),
                INPUTS[id],
            );
        }
    }
}

/// Checks both builds of a shader against a model, and that they leave the extra buffers as `after`.
pub fn check_with(name: &str, before: &[&[u32]], after: &[&[u32]], model: impl Fn(usize) -> Vec<Expected>) {
    let session = Session::new();
    for (label, module) in shaders::builds(name) {
        let buffers = run(&session, &module, None, before);
        compare(&label, &buffers[0], &model);
        assert_eq!(buffers[1], INPUTS.as_flattened(), "{label}");
        assert_eq!(buffers[2..], *after, "{label}");
    }
}

pub fn check(name: &str, model: impl Fn(usize) -> Vec<Expected>) {
    check_with(name, &[], &[], model);
}
