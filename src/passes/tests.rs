//! Text in, text out. Each file of `tests/passes` is named after the pass that it runs, and holds cases: an input, a
//! line of `=>`, and the expected output. `BLESS=1` rewrites the expectations.

use super::*;
use crate::abi::{Binding, Layout, handle};
use crate::ir::{Level, OptLevel, Shader, verify_between};
use crate::{Options, Pass, PassManager};
use std::path::Path;

const BETWEEN_CASES: &str = "\n----\n";
const BEFORE_OUTPUT: &str = "=>\n";

fn apply(pass: &str, mut shader: Shader) -> Shader {
    let layout = Layout::from(vec![Binding { set: 0, binding: 1, first: handle(4, 4), count: 3 }]);
    let entry = shader.entry();
    let function = match pass {
        "lower_descriptors" => lower_descriptors(entry, &layout, OptLevel::Simplify),
        "opt_loop_bound_counters" => opt_loop_bound_counters(entry).unwrap_or_else(|| entry.clone()),
        "fuse_ffma" => fuse_ffma(entry, shader.stage),
        "widen_half_chains" => widen_half_chains(entry).unwrap_or_else(|| entry.clone()),
        "opt_licm" => opt_licm(entry),
        "legalize" => legalize(entry, &crate::Target::AVX2, OptLevel::Simplify),
        "lower_vars_to_ssa" => lower_vars_to_ssa(entry, &shader.variables, OptLevel::Fold),
        "simplify" => opt_dce(entry, OptLevel::Simplify),
        "opt_dce" => opt_dce(entry, OptLevel::Fold),
        "opt_loop_unroll" => opt_loop_unroll(entry, &shader.variables).unwrap_or_else(|| entry.clone()),
        _ => {
            match pass {
                "lower_addresses" => lower_addresses(&mut shader, &Default::default()).unwrap(),
                "lower_copies" => lower_copies(&mut shader),
                "color_private_memory" => color_private_memory(&mut shader),
                "inline_functions" => _ = inline_functions(&mut shader).unwrap(),
                "lower_pointers" => lower_pointers(&mut shader, OptLevel::Simplify).unwrap(),
                "lower_constant_arrays" => lower_constant_arrays(&mut shader),
                "lower_arrayed_io" => lower_arrayed_io(&mut shader),
                "opt_workgroup_zero_init" => opt_workgroup_zero_init(&mut shader.functions[0]),
                _ => shader = crate::widen(&shader, &Options { wave_lanes: Some(8), ..Options::default() }).shader,
            }
            shader.entry().clone()
        }
    };
    // What a pass leaves dead would only clutter the expectation.
    shader.set_entry(opt_dce(&function, OptLevel::Fold));
    verify_between(&shader, Level::Translated..=Level::Wave).unwrap();
    shader
}

fn check_file(pass: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/passes/{pass}.ir"));
    let expected = std::fs::read_to_string(&path).unwrap();
    let run_case = |case: &str| {
        let input = case.split(BEFORE_OUTPUT).next().unwrap();
        let shader: Shader = input.parse().unwrap_or_else(|error| panic!("{error}\n{input}"));
        verify_between(&shader, Level::Translated..=Level::Lowered).unwrap_or_else(|error| panic!("{error}\n{input}"));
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
            super::check_file(stringify!($pass));
        })*
    };
}

mod files {
    file_tests!(lower_addresses opt_loop_bound_counters lower_descriptors fuse_ffma opt_licm inline_functions);
    file_tests!(legalize lower_pointers lower_vars_to_ssa simplify opt_dce lower_constant_arrays opt_loop_unroll);
    file_tests!(lower_copies color_private_memory lower_arrayed_io opt_workgroup_zero_init widen_half_chains);
    // The steps of `widen` share their analyses, so each is tested by running the whole of `widen`.
    file_tests!(wave_masks wave_memory wave_phases);
}

/// `length + 1` functions. The first has the body `first`, and each other has `step`, with `CALL` replaced by a call of
/// the function before it.
fn call_chain(first: &str, length: usize, step: &str) -> String {
    let link = |callee| format!("fn @{}\n{}\nreturn\n", callee + 1, step.replace("CALL", &format!("call [@{callee}]")));
    format!("fn @0\n{first}\nreturn\n{}", (0..length).map(link).collect::<String>())
}

/// A block that writes `count` variables and has `count` exits, each of which would have to pass them all.
fn many_exits(count: usize) -> String {
    let each = |text: &str| (0..count).map(|at| text.replace('#', &at.to_string())).collect::<String>();
    let variables = each("var $# private 4\n");
    let pointers = each("%1#: *private = deref_var [$#]\n");
    let exits = each("store [private 4] %1#, %0\n%2#: bool = ieq %0, #\nbr L0 %2#\n");
    let uses = each("%3#: i32 = load [private 4] %1#\nstore_at [storage 4] 1, 0, %3#\n");
    format!(
        "{variables}fn @0\n%0: i32 = system [local_index]\n{pointers}block L0\n{exits}br L0 true\nend\n{uses}return"
    )
}

#[test]
fn a_shader_that_grows_past_a_limit_is_refused_by_name() {
    let lower = |text: &str| crate::lower(text.parse().unwrap(), &Layout::default(), &Options::default());
    let huge_array = "var $0 private 20000000\nfn @0\n%0: *private = deref_var [$0]\n%1: i32 = system [local_index]\n\
                    %2: *private = deref_element [4] %0, %1\nstore [private 4] %2, 1\nreturn";
    let division = "%0: i64 = load_at [storage 8] 1, 0\n%1: i64 = udiv 7, %0\nstore_at [storage 8] 1, 0, %1";
    let guarded = "block L0\n%0: i32 = load_at [storage 4] 1, 0\n%1: bool = ieq %0, 0\nbr L0 %1\nCALL\nbr L0 true\nend";
    for (text, limit) in [
        (call_chain("fence", 40, "CALL\nCALL"), "instructions after inlining"),
        (call_chain("fence", 5000, guarded), "levels of nesting after inlining"),
        (call_chain(division, 16, "CALL\nCALL"), "units of work"),
        (huge_array.into(), "private memory"),
    ] {
        let error = lower(&text).map(drop).unwrap_err();
        assert!(error.to_string().contains(limit), "{error}");
    }
}

#[test]
fn variables_that_many_branches_would_pass_stay_in_memory() {
    let lower =
        |count| crate::lower(many_exits(count).parse().unwrap(), &Layout::default(), &Options::default()).unwrap();
    assert_eq!(lower(100).private_bytes, 0);
    let function = lower(3000).functions.remove(0);
    let operands: usize = function.values().map(|value| function.args(value).len()).sum();
    assert!(operands < 200_000, "{operands}");
}

#[test]
fn the_observer_sees_each_pass_and_changes_nothing() {
    let shader: Shader = many_exits(3).parse().unwrap();
    let (layout, options, mut seen) = (Layout::default(), Options::default(), Vec::new());
    let mut observer = |pass, _, shader: &Shader| seen.push((pass, shader.entry().to_string()));
    let mut passes = PassManager::observed(&options, &mut observer);
    let lowered = passes.lower(shader.clone(), &layout).unwrap();
    let wave = passes.widen(&lowered);
    let plain = crate::widen(&crate::lower(shader, &layout, &options).unwrap(), &options);
    assert_eq!(wave.to_string(), plain.to_string());

    let after = |wanted| &seen.iter().find(|(pass, _)| *pass == wanted).unwrap().1;
    assert!(after(Pass::LowerCopies).contains("deref_var") && !after(Pass::LowerVarsToSsa).contains("load ["));
    assert_eq!(*after(Pass::LowerPointers), lowered.entry().to_string());
    assert_eq!(*after(Pass::OptSink), wave.shader.entry().to_string());
    let first_runs = Pass::ALL.iter().filter_map(|&wanted| seen.iter().position(|&(pass, _)| pass == wanted));
    assert!(first_runs.is_sorted(), "`Pass` is not declared in order");
}

#[test]
#[should_panic = "broken after the opt_dce pass: fn @0, `poll`: the operation belongs to a later level"]
#[cfg(debug_assertions)]
fn debug_builds_verify_the_level_after_a_pass() {
    crate::widen(&"poll\nreturn".parse().unwrap(), &Options::default());
}

#[test]
#[should_panic = "8, 16 or 32 lanes, not 64"]
fn a_wave_of_another_width_is_refused() {
    crate::widen(&"return".parse().unwrap(), &Options { wave_lanes: Some(64), ..Options::default() });
}

#[test]
fn the_manual_lists_every_pass() {
    let page = include_str!("../../docs/architecture/compiler.md");
    for pass in Pass::ALL {
        assert!(page.contains(&format!("| `{}` |", pass.name())), "{}", pass.name());
    }
}
