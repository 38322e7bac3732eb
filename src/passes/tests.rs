//! Text in, text out. Each file of `tests/passes` is named after the pass that it runs, and holds cases: an input, a
//! line of `=>`, and the expected output. `BLESS=1` rewrites the expectations.

use super::*;
use crate::abi::{Binding, handle};
use std::path::Path;

const BETWEEN_CASES: &str = "\n----\n";
const BEFORE_OUTPUT: &str = "=>\n";

fn apply(pass: &str, mut shader: Shader) -> Shader {
    let layout = Layout { bindings: vec![Binding { set: 0, binding: 1, first: handle(2, 4), count: 3 }] };
    let entry = shader.entry();
    let function = match pass {
        "descriptors" => descriptors::lower_descriptors(entry, &layout, Effort::Simplify),
        "countdowns" => countdowns::drop_countdowns(entry).unwrap_or_else(|| entry.clone()),
        "fuse" => fuse::fuse(entry),
        "hoist" => hoist::hoist(entry),
        "legalize" => legalize::legalize(entry, Effort::Simplify),
        "promote" => promote::promote(entry, &shader.variables, Effort::Fold),
        "simplify" => sweep::sweep(entry, Effort::Simplify),
        "sweep" => sweep::sweep(entry, Effort::Fold),
        "unroll" => unroll::unroll(entry).unwrap_or_else(|| entry.clone()),
        _ => {
            match pass {
                "addresses" => addresses::lower_addresses(&mut shader).unwrap(),
                "inline" => inline::inline(&mut shader).unwrap(),
                "pointers" => pointers::lower_pointers(&mut shader, Effort::Simplify).unwrap(),
                "tables" => tables::find_tables(&mut shader),
                "windows" => windows::lower_windows(&mut shader),
                "zeros" => zeros::drop_initial_zeros(&mut shader.functions[0]),
                _ => shader = crate::widen(&shader, &Options { optimize: true, wave_lanes: Some(8) }).shader,
            }
            shader.entry().clone()
        }
    };
    // What a pass leaves dead would only clutter the expectation.
    shader.set_entry(sweep::sweep(&function, Effort::Fold));
    crate::ir::verify(&shader).unwrap();
    shader
}

fn check_file(pass: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/passes/{pass}.ir"));
    let expected = std::fs::read_to_string(&path).unwrap();
    let run_case = |case: &str| {
        let input = case.split(BEFORE_OUTPUT).next().unwrap();
        let shader: Shader = input.parse().unwrap_or_else(|error| panic!("{error}\n{input}"));
        crate::ir::verify(&shader).unwrap_or_else(|error| panic!("{error}\n{input}"));
        format!("{input}{BEFORE_OUTPUT}{}", apply(pass, shader))
    };
    let actual: Vec<String> = expected.split(BETWEEN_CASES).map(run_case).collect();
    if std::env::var_os("BLESS").is_some() {
        return std::fs::write(path, actual.join(BETWEEN_CASES)).unwrap();
    }
    for (actual, expected) in actual.iter().zip(expected.split(BETWEEN_CASES)) {
        assert!(actual == expected, "expected\n{expected}\nbut got\n{actual}");
    }
}

macro_rules! file_tests {
    ($($pass:ident)*) => {
        $(#[test]
        fn $pass() {
            check_file(stringify!($pass));
        })*
    };
}

file_tests!(addresses countdowns descriptors fuse hoist inline legalize pointers promote simplify sweep tables unroll);
file_tests!(windows zeros);
// Wave formation's steps share their analyses, so each is seen through the whole of it.
file_tests!(wave_masks wave_memory wave_phases);

#[test]
fn a_shader_that_grows_past_a_limit_is_refused_by_name() {
    let calls = (0..40).map(|callee| format!("fn @{}\ncall [@{callee}]\ncall [@{callee}]\nreturn\n", callee + 1));
    let doubling = format!("fn @0\nfence\nreturn\n{}", calls.collect::<String>());
    let hoarding = "var $0 private 1000000\nfn @0\n%0: *private = deref_var [$0]\n%1: i32 = system [local_index]\n\
                    %2: *private = deref_element [4] %0, %1\nstore [private 4] %2, 1\nreturn";
    for (text, limit) in [(doubling.as_str(), "instructions after inlining"), (hoarding, "private memory")] {
        let error = crate::lower(text.parse().unwrap(), &Layout::default(), &Options::default()).unwrap_err();
        assert!(error.to_string().contains(limit), "{error}");
    }
}
