//! Shaders with large arrays, large values and long switches.

use crate::everywhere::{Arguments, STAGES};
use crate::invocations::{GROUP, INPUTS, check, check_with, compare, results, run, workgroup};
use crate::session::{Session, words};
use crate::settings::is_rerun_with;
use crate::shaders;

#[test]
fn every_stage_has_large_private_arrays() {
    let session = Session::with_rays();
    for stage in STAGES {
        let result = session.buffer(&[0]);
        stage.run(&session, "private.glsl", &result, &[Arguments::default()]).unwrap();
        assert_eq!(words(&result), [12], "{}", stage.suffix);
    }
}

#[test]
fn large_private_arrays_last_across_barriers() {
    is_rerun_with(&[&[("TACHYLITE_BACKEND", "interpreter")], &[("TACHYLITE_WAVE_LANES", "32")]]);
    let outputs = &run(&Session::new(), &shaders::compile("language/private.comp"), None, &[])[0];
    compare("private.comp", outputs, |id| {
        let [own, next] = [id, workgroup(id).start + (id + 1) % GROUP].map(|id| INPUTS[id][0] % 200_000);
        assert!(own != next && own.max(next) != 199_999);
        results![id, 0, 1]
    });
}

#[test]
fn large_values_are_copied_passed_and_returned() {
    let record: Vec<u32> = (0..601).chain([9]).collect();
    let [before, after] = [[&record[..], &[0; 602]].concat(), record.repeat(2)];
    check_with("language/aggregates.comp", &[&before], &[&after], |id| {
        let [a, b, c, _] = INPUTS[id];
        let (index, y) = (a % 300, 2 * (a % 300) + 2);
        results![y, if index % 3 == 0 { y } else { y + 1000 }, 9, 1, 1000, 7 * (b % 100 + c % 100), 1, 5]
    });
}

fn walk(selector: u32, mut x: u32) -> u32 {
    'turns: for selector in [selector, selector + 1] {
        let cases = |x: u32, first: u32, end: u32| (first..end).fold(x, |x, n| x.wrapping_mul(3).wrapping_add(n));
        'switch: {
            match selector {
                32..48 => x = cases(x, selector, 48),
                48 => return x,
                49..65 => x = cases(x, selector, 65),
                _ => {
                    x = cases(x, selector, 16);
                    if selector < 16 && x.is_multiple_of(2) {
                        break 'switch;
                    }
                    x = cases(x, selector.max(16), 32);
                    if selector < 32 && x.is_multiple_of(3) {
                        continue 'turns;
                    }
                    x = cases(x.wrapping_add(1000), 32, 48);
                }
            }
        }
        x ^= 1;
    }
    x
}

#[test]
fn a_long_switch_falls_through() {
    check("language/fallthrough.comp", |id| {
        let [a, b, ..] = INPUTS[id];
        results![walk(a % 70, b), walk((id / GROUP * 17) as u32, b), walk(20, b)]
    });
}
