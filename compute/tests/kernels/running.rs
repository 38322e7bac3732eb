//! Ranges, arguments and printing, as the host sees them.

use crate::tools::{Modules, compile, source};
use std::sync::LazyLock;
use tachylite::ir::Op;
use tachylite_compute::{Arg, Buffer, Module, Range, Type};

static MODULES: LazyLock<Modules> = LazyLock::new(|| Modules::new(&source("running.cl"), &["-w"]));

#[test]
fn built_ins_describe_the_range() {
    for (axes, size, local, offset) in [(1, [48, 1, 1], [16, 1, 1], [0; 3]), (3, [11, 5, 3], [4, 2, 3], [1000, 0, 7])] {
        let range = Range::new(&size[..axes]).local(&local[..axes]).offset(&offset[..axes]);
        let items = size.iter().product::<u32>() as usize;
        let [got] = MODULES.run("built_ins", &range, [&vec![0; 26 * items]]);
        let (size, local) = (size.map(u64::from), local.map(u64::from));
        for (item, got) in (0..).zip(got.chunks(26)) {
            let id = [item % size[0], item / size[0] % size[1], item / size[0] / size[1]];
            let rows = [0, 1, 2].map(|axis| {
                let (id, size, local, offset) = (id[axis], size[axis], local[axis], offset[axis]);
                let own = local.min(size - id / local * local);
                [id + offset, size, offset, id % local, own, local, id / local, size.div_ceil(local)]
            });
            let linear = rows.iter().rfold(0, |outer, row| outer * row[4] + row[3]);
            assert_eq!(got, [rows.as_flattened(), &[axes as u64, linear]].concat(), "work-item {item}");
        }
    }
}

#[test]
fn ids_have_the_width_of_an_address() {
    for (bits, fits) in [(64, true), (32, false)] {
        let mut kernel =
            Module::new(&compile(&source("running.cl"), bits, &["-w"])).unwrap().kernel(Some("built_ins")).unwrap();
        let mut out = Buffer::zeroed(8 * 52).unwrap();
        match kernel.run(&Range::new([2]).offset([u32::MAX.into()]), [(&mut out).into()]) {
            Ok(_) => assert!(fits && out.as_mut_slice::<u64>()[26] == 1 << 32),
            Err(error) => assert!(!fits && error.to_string().contains("past 4294967295"), "{error}"),
        }
    }
}

#[test]
fn arguments_of_every_kind_arrive() {
    let got = MODULES.agreed("arguments", |kernel, _| {
        let (mut out, mut table) = (Buffer::zeroed(8 * 24).unwrap(), Buffer::from_slice(&[100, 200, 300]).unwrap());
        let options = [vec![7, 0, 0, 0], [10, 20, 30].map(i32::to_le_bytes).concat(), 0.25f64.to_le_bytes().into()];
        let arguments = [
            (&mut out).into(),
            (-3i8).into(),
            [1.5f32, 2.5, 3.5].into(),
            Arg::Value(Type::I8, options.concat()),
            (&mut table).into(),
            Arg::Local(12),
            Arg::Local(3),
            half::f16::from_f32(0.5).into(),
            (1u64 << 50).into(),
        ];
        kernel.run(&Range::new([3]), arguments).unwrap();
        out.as_mut_slice::<f64>().to_vec()
    });
    let row = |b, part, entry| [-3.0, b, 7.0, part, 0.25, entry, 0.5, 2f64.powi(50)];
    assert_eq!(got, [row(1.5, 30.0, 301.0), row(2.5, 30.0, 201.0), row(3.5, 31.0, 101.0)].concat());
}

#[test]
fn a_required_size_is_the_default_and_the_only_choice() {
    assert_eq!(MODULES.run("required", &Range::new([4, 6]), [&[0]]), [[23]]);
    let error = MODULES.agreed("required", |kernel, _| {
        kernel.run(&Range::new([4]).local([4]), [(&mut Buffer::zeroed(4).unwrap()).into()]).unwrap_err()
    });
    assert_eq!(error.to_string(), "the kernel requires workgroups of 2 x 3 x 1, not 4 x 1 x 1");
}

#[test]
fn global_variables_last_from_run_to_run() {
    let counts = MODULES.agreed("count_runs", |kernel, _| {
        [(); 3].map(|()| {
            let mut out = Buffer::zeroed(4).unwrap();
            kernel.run(&Range::new([1]), [(&mut out).into()]).unwrap();
            out.as_mut_slice::<i32>()[0]
        })
    });
    assert_eq!(counts, [1, 2, 3]);
}

#[test]
fn contraction_can_be_switched_off() {
    let (x, y) = (1.0 + f32::EPSILON, -1.0 - 2.0 * f32::EPSILON);
    for (name, want) in [("contracted", libm::fmaf(x, x, y)), ("uncontracted", 0.0)] {
        let [got] = MODULES.run(name, &Range::new([1]), [&[u64::from(y.to_bits()) << 32 | u64::from(x.to_bits())]]);
        assert_eq!(f32::from_bits(got[0] as u32), want, "{name}");
    }
}

#[test]
fn printf_knows_opencls_conversions() {
    let (printed, status) = MODULES.agreed("formats", |kernel, _| {
        let mut status = Buffer::from_slice(&[9]).unwrap();
        let printed = kernel.run(&Range::new([1]), [(&mut status).into(), 42.into(), 1.25f32.into()]).unwrap();
        (printed, status.as_mut_slice::<i32>()[0])
    });
    let want = [
        "-42|   42|42   |0x2a|002A|52|-114|65494|-1099511627776|18446744073709551615|A|%",
        "1.250000|1.25e+00|1.25E-06|1e+10|0x1.4p+0|-INF| 2",
        "1,-42,3|0xff,0x2a|1.2,1.2,1.2,1.2|18446744073709551615,0|1.000000,2.000000",
        "é|    ab|xy  |yes|0x0",
        "\\x07\\x1b[2J\\x0d\ttab \\x7f %y %d",
    ];
    assert_eq!(Vec::from_iter(printed.text.lines()), want);
    assert_eq!((status, printed.is_incomplete), (0, false));
}

#[test]
fn printing_has_one_order() {
    let printed = MODULES.agreed("order", |kernel, _| kernel.run(&Range::new([100]).local([40]), []).unwrap());
    let groups = [0..40, 40..80, 80..100].map(|items| {
        let later = items.clone().flat_map(|item| (0..item % 40 % 3).map(move |at| format!("b{item}.{at} ")));
        String::from_iter(items.map(|item| format!("a{item} ")).chain(later))
    });
    assert_eq!(printed.text, groups.concat());
}

#[test]
fn unoptimized_variables_become_values_and_generic_pointers_get_one_mode() {
    for bits in [32, 64] {
        let module = Module::new(&compile(&source("../bench/nbody.cl"), bits, &[])).unwrap();
        let lowered = tachylite::lower(module.to_ir(None).unwrap(), &Default::default(), &Default::default()).unwrap();
        let function = lowered.entry();
        let reads = function.values().filter(|&value| function[value].op == Op::LoadAt);
        assert!(reads.map(|read| function.args(read)[0]).all(|handle| function.constant(handle).is_some()));
        assert_eq!(lowered.private_bytes, 0);
    }
}

#[test]
fn only_sequential_consistency_across_workgroups_costs_a_fence() {
    let module = Module::new(&compile(&source("running.cl"), 64, &["-w"])).unwrap();
    let lowered =
        tachylite::lower(module.to_ir(Some("orders")).unwrap(), &Default::default(), &Default::default()).unwrap();
    let wave = tachylite::widen(&lowered, &Default::default()).to_string();
    let ops =
        wave.lines().filter_map(|line| ["store_lanes", "store_load_fence"].into_iter().find(|op| line.contains(op)));
    assert_eq!(
        Vec::from_iter(ops),
        ["store_lanes", "store_load_fence", "store_lanes", "store_load_fence", "store_lanes"]
    );
}
