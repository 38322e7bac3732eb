//! The kernels that check themselves; see `check.h`.

use crate::tools::{Modules, source};
use tachylite_compute::{Arg, Buffer, Module, Range};
use tachylite_harness::tools;

const ITEMS: u32 = 20;

fn check(file: &str, arguments: &[&str]) {
    let (text, modules) = (std::fs::read_to_string(source(file)).unwrap(), Modules::new(&source(file), arguments));
    let mut failures = Vec::new();
    for (name, _) in text.lines().filter_map(|line| line.strip_prefix("TEST(")?.split_once(')')) {
        let failed_line = modules.agreed(name, |kernel, way| {
            let [mut report, mut memory] = [8, 4096].map(|bytes| Buffer::zeroed(bytes).unwrap());
            let arguments = [(&mut report).into(), (&mut memory).into(), Arg::Local(1024), 0.into()];
            kernel.run(&Range::new([ITEMS]).local([ITEMS]), arguments).unwrap();
            let &mut [line, passed] = report.as_mut_slice::<u32>() else { unreachable!() };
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

#[test]
fn what_only_assembly_has() {
    let bytes = tools::to_bytes(&tools::assemble(&source("assembled.spvasm")).unwrap());
    let x = 0xffff_0000_8001_0f07u64;
    let mut words = Buffer::from_slice(&[x; 16]).unwrap();
    words.as_mut_slice::<u64>()[3] = 0;
    Module::new(&bytes).unwrap().kernel(None).unwrap().run(&Range::new([1]), [(&mut words).into()]).unwrap();
    let floats = [7.0, -1e30, -1e30 % 7.0, (-1e30f64).rem_euclid(7.0)].map(f64::to_bits);
    assert_eq!(
        words.as_mut_slice::<u64>(),
        [[x; 4], [3, 7, 9, 25], floats, [-3i64 as u64, x << 32 | 8, 2, 0]].concat()
    );
}

#[test]
fn large_values() {
    let bytes = tools::to_bytes(&tools::assemble(&source("aggregates.spvasm")).unwrap());
    let record: Vec<u8> = (0..20_001).map(|at| (at % 251) as u8).collect();
    let mut records = Buffer::from_slice(&record.repeat(2)).unwrap();
    Module::new(&bytes).unwrap().kernel(None).unwrap().run(&Range::new([1]), [(&mut records).into()]).unwrap();
    assert!(records.as_mut_slice::<u8>() == [&[0; 20_001][..], &[77], &record[1..]].concat());
}
