//! Layouts, pointers, atomics and bounds.

use crate::invocations::{Expected, INPUTS, TOTAL, UNWRITTEN, check_with, compare, reals, results, run, workgroup};
use crate::session::{Session, words};
use crate::shaders;
use ash::vk;
use tachylite_harness::tools::to_bytes;

#[test]
fn block_layouts_and_matrices() {
    // In words: the item's stride, and the offsets of `position`, of the frame's second column and of `pair`'s
    // elements.
    const LAYOUTS: [(usize, usize, usize, [usize; 2]); 3] =
        [(24, 4, 12, [16, 20]), (20, 4, 12, [16, 17]), (12, 1, 7, [10, 11])];
    let bits = |n: usize| (n as f32).to_bits();
    let counting: Vec<_> = (0..24 * TOTAL).map(bits).collect();
    let transposed: Vec<_> = (0..TOTAL).flat_map(|id| [4, 7, 5, 8, 6, 9].map(|at| bits(12 * id + at))).collect();
    check_with("language/layouts.comp", &[&counting, &[0; 6 * TOTAL]], &[&counting, &transposed], |id| {
        let items = LAYOUTS.map(|(stride, position, column, pair)| {
            [0, position + 2, column + id % 3, pair[id % 2]].map(|at| bits(stride * id + at).into())
        });
        let rows = [0, 2, 4].map(|at| (6 * id + at) as f32);
        let (column, product) = (rows.map(|left| left + 1.0), rows.map(|left| left + 2.0 * (left + 1.0)));
        let [a, b, c, d] = reals(id).map(f64::from);
        let algebra = [a * d - b * c, a * b + c * d, a * c - b, -c, 1.0].map(Expected::Near);
        [items.as_flattened(), &[TOTAL.into()], &column.map(Into::into), &product.map(Into::into), &algebra].concat()
    });
}

#[test]
fn atomics() {
    let (column, total) = (|n: usize| INPUTS.iter().map(move |words| words[n]), TOTAL as u32);
    let sum: u64 = column(0).map(u64::from).sum();
    let totals = [
        (sum << 8) as u32,
        (sum >> 24) as u32,
        sum as u32,
        column(1).fold(0, |all, word| all ^ word),
        column(2).max().unwrap(),
        column(3).min_by_key(|&word| word as i32).unwrap(),
        (TOTAL as f32 / 2.0).to_bits(),
        3 * total,
        total,
    ];
    let after = [&totals[..], &[1; TOTAL]].concat();
    check_with("language/atomics.comp", &[&vec![0; after.len()]], &[&after], |id| {
        let group = &INPUTS[workgroup(id)];
        let in_bin = group.iter().filter(|words| words[0] as usize % 4 == id % 4).count();
        results![in_bin, group.iter().map(|words| (words[2] % 4, words[1])).max().unwrap().1]
    });
}

#[test]
fn variable_pointers_into_different_buffers() {
    let table: Vec<_> = (0..TOTAL as u32 + 4).map(|n| n * n).collect();
    let sum = |source: &[u32], id: usize| source[id].wrapping_add(source[id + 2]).wrapping_add(source[id + 4]);
    let even: Vec<_> = (0..TOTAL).map(|id| if id % 2 == 0 { sum(&table, id) } else { UNWRITTEN }).collect();
    check_with("language/variable_pointers.spvasm", &[&table, &[UNWRITTEN; TOTAL]], &[&table, &even], |id| {
        if id % 2 == 1 { results![sum(INPUTS.as_flattened(), id)] } else { Vec::new() }
    });
}

#[test]
fn device_addresses_into_different_allocations() {
    const NODES: usize = 10;
    let session = Session::new();
    let pools = [(); 2].map(|()| session.buffer(&[0; 2 * NODES]));
    let bases = pools.each_ref().map(|pool| {
        // SAFETY: the buffer was made for this use.
        unsafe { session.device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(pool.raw())) }
    });
    let address = |node: usize| {
        let address = if node < NODES { bases[node % 2] + 16 * (node / 2) as u64 } else { 0 };
        [address as u32, (address >> 32) as u32]
    };
    let contents = |pool: usize, visits_each: usize| -> Vec<u32> {
        let node = |n: usize| [address(n + 1), [1 << n, (visits_each * (n + 1)) as u32]];
        (pool..NODES).step_by(2).flat_map(node).flatten().collect()
    };
    let heads: Vec<_> = (0..NODES).flat_map(address).collect();
    for (label, module) in shaders::builds("language/addresses.comp") {
        (0..2).for_each(|pool| pools[pool].write(&to_bytes(&contents(pool, 0))));
        let outputs = &run(&session, &module, None, &[&heads])[0];
        compare(&label, outputs, |id| results![(1_u32 << NODES) - (1 << (id % NODES)), 0]);
        assert_eq!(pools.each_ref().map(words), [0, 1].map(|pool| contents(pool, TOTAL / NODES)), "{label}");
    }
}

#[test]
fn an_address_below_its_buffer_carries_into_it() {
    let (session, counting) = (Session::new(), Vec::from_iter(0..TOTAL as u32));
    let buffers = [(); 3].map(|()| session.buffer(&[UNWRITTEN; 2 * TOTAL]));
    let module = shaders::compile("language/carry.comp");
    for distance in [1, 100, (1 << 30) - 1] {
        buffers[1].write(&to_bytes(&[&counting[..], &[UNWRITTEN; TOTAL]].concat()));
        let below = buffers[1].address() - 4 * u64::from(distance);
        let outputs = &run(&session, &module, None, &[&[below as u32, (below >> 32) as u32, distance]])[0];
        compare("carry", outputs, |id| results![id, id]);
        let untouched = vec![UNWRITTEN; 2 * TOTAL];
        assert_eq!(buffers.each_ref().map(words), [untouched.clone(), counting.repeat(2), untouched]);
    }
}

#[test]
fn out_of_bounds_reads_give_zero_and_writes_are_dropped() {
    let few: Vec<_> = (100..113).collect();
    let written: Vec<_> = (0..51).collect();
    let at = |index: usize| few.get(index).copied().unwrap_or(0_u32);
    check_with("language/out_of_bounds.comp", &[&few, &[7; 51]], &[&few, &written], |id| {
        results![at(id), 0, 0, at(id.wrapping_sub(3)), 0, id]
    });
}
