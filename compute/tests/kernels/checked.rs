//! Checked mode.

use crate::tools::{compile, source};
use tachylite_compute::{Arg, Buffer, Module, Range, Settings};

#[test]
fn each_fault_of_a_kernel_is_reported_at_its_line() {
    let path = source("faults.cl");
    let text = std::fs::read_to_string(&path).unwrap();
    let remarks: Vec<_> =
        (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, line.split_once("; // ")?.1))).collect();
    for bits in [32, 64] {
        let bytes = compile(&path, bits, &["-gline-tables-only", "-fno-discard-value-names"]);
        let mut kernel =
            Module::with_settings(&bytes, Settings::checked_from_env().unwrap()).unwrap().kernel(None).unwrap();
        let mut numbers = Buffer::from_slice(&[0; 8]).unwrap();
        let reports =
            kernel.run(&Range::new([8]).local([8]), [Arg::Buffer(&mut numbers), Arg::Local(32)]).unwrap().reports;
        assert_eq!(reports.len(), remarks.len(), "{reports:#?}");
        for (report, (number, remark)) in reports.iter().zip(&remarks) {
            let (title, detail) = remark.split_once(": ").unwrap();
            let place = format!("faults.cl:{number}\n");
            assert!(report.starts_with(title) && report.contains(&place) && report.contains(detail), "{report}");
        }
    }
}
