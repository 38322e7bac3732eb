//! The kernels that check themselves; see `check.h`.

use crate::tools::{Modules, source};
use tachylite_compute::{Arg, Buffer, Range};

const ITEMS: u32 = 20;

fn check(file: &str, arguments: &[&str]) {
    let (text, modules) = (std::fs::read_to_string(source(file)).unwrap(), Modules::new(&source(file), arguments));
    let mut failures = Vec::new();
    for (name, _) in text.lines().filter_map(|line| line.strip_prefix("TEST(")?.split_once(')')) {
        let failed_line = modules.agreed(name, |kernel, way| {
            let [mut report, mut memory] = [8, 4096].map(|bytes| Buffer::zeroed(bytes).unwrap());
            let arguments = [(&mut report).into(), (&mut memory).into(), Arg::Local(1024), 0.into()];
            kernel.run(&Range::new([ITEMS]).local([ITEMS]), arguments).unwrap();
            let &mut [line, passed] = report.as_slice::<u32>() else { unreachable!() };
            assert!(line != 0 || passed >= ITEMS && passed.is_multiple_of(ITEMS), "{name}, {way}: {passed} checks ran");
            if line != 0 {
                eprintln!("{file}:{line} fails with {way}");
            }
            line
        });
        failures.extend((failed_line != 0).then_some(name));
    }
    assert!(failures.is_empty(), "{failures:?}");
}

#[test]
fn pointers() {
    check("pointers.cl", &[]);
}

#[test]
fn strays() {
    check("strays.cl", &[]);
}

#[test]
fn layout() {
    check("layout.cl", &[]);
}

#[test]
fn groups() {
    check("groups.cl", &[]);
}

#[test]
fn vectors() {
    check("vectors.cl", &[]);
}

#[test]
fn optimized_code() {
    check("pointers.cl", &["-O2"]);
    check("layout.cl", &["-O2"]);
    check("vectors.cl", &["-O2"]);
}
