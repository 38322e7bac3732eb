//! Whole dispatches of small lowered shaders, on every back end and on several numbers of threads.

use std::sync::Arc;
use tachylite::{Options, PreparedShader, ir};
use tachylite_runtime::{Backend, Cancellation, Compiler, Dispatcher, Grid, Memory, Program, Variants, Workers};

/// The program of `text` for each back end, where `BUFFER` is the handle of the one buffer.
fn programs(text: &str) -> impl Iterator<Item = Program> {
    let handle = Dispatcher::plain_layout(1).bindings[0].first;
    let shader: ir::Shader = text.replace("BUFFER", &handle.to_string()).parse().unwrap();
    Backend::available().map(move |backend| Program::new(&shader, &Options::default(), backend).unwrap())
}

#[test]
fn each_workgroup_runs_once_with_fresh_workgroup_memory() {
    let text = "workgroup_bytes 4
        %x: i32 = system [workgroup_id_x]
        %y: i32 = system [workgroup_id_y]
        %width: i32 = system [workgroup_count_x]
        %row: i32 = imul %y, %width
        %index: i32 = iadd %row, %x
        %at: i32 = shl %index, 2
        %stale: i32 = atomic_at [workgroup 4 add] 0, 0, 1000, 0
        %step: i32 = iadd %stale, 1
        %old: i32 = atomic_at [storage 4 add] BUFFER, %at, %step, 0
        return";
    for program in programs(text) {
        for threads in [1, 2, 5] {
            let mut dispatcher = Dispatcher::new(Arc::new(Workers::new(threads)), Cancellation::default());
            // The sizes alternate, so dispatches go both alone and shared.
            for [width, height] in [[2, 2], [97, 31], [1, 1], [0, 5], [3, 1], [1, 500]] {
                let mut buffers = [Memory::new(4 * 4096).unwrap()];
                // SAFETY: the shader has only checked accesses.
                unsafe { dispatcher.run(&program, [width, height, 1], &mut buffers) }.unwrap();
                let expected: Vec<_> = (0..4096).flat_map(|at| u32::from(at < width * height).to_ne_bytes()).collect();
                assert!(buffers[0].bytes_mut() == expected, "{width} x {height} on {threads} threads");
            }
        }
    }
}

#[test]
fn small_workgroups_share_waves_and_keep_their_own_ids() {
    let body = "%x: i32 = system [workgroup_id_x]
        %y: i32 = system [workgroup_id_y]
        %width: i32 = system [workgroup_count_x]
        %local: i32 = system [local_index]
        %row: i32 = imul %y, %width
        %index: i32 = iadd %row, %x
        %set: resource = resource_index [0 0] 0
        %words: *storage = load_descriptor %set
        %own: *storage = deref_element [4] %words, %index
        %bit: i32 = shl 1, %local
        %old: i32 = atomic [storage 4 add] %own, %bit, 0
        return";
    let mut dispatcher = Dispatcher::new(Arc::new(Workers::new(2)), Cancellation::default());
    for (size, backend) in [(1, Backend::detect()), (3, Backend::detect()), (4, Backend::Interpreter)] {
        let (shader, options) = (format!("workgroup_size {size} 1 1\n{body}").parse().unwrap(), Options::default());
        let prepared = PreparedShader::new(shader, &Dispatcher::plain_layout(1), &options).unwrap();
        let variants = Variants::new(prepared, Compiler::new(options, backend)).unwrap();
        let choose = |count, dispatcher: &Dispatcher| {
            // SAFETY: the dispatcher's tables are empty between runs.
            unsafe { variants.choose_for_grid(Grid { base: [0; 3], count }, dispatcher) }.unwrap()
        };
        let plain = choose([1; 3], &dispatcher);
        for (count, is_packed) in [([1, 300, 1], false), ([131, 3, 1], true), ([256, 1, 1], true)] {
            let (program, is_packed) = (choose(count, &dispatcher), is_packed && backend != Backend::Interpreter);
            assert_eq!((!Arc::ptr_eq(&program, &plain), program.invocations()), (is_packed, size));
            let mut buffers = [Memory::new(4 * 512).unwrap()];
            // SAFETY: the shader has only checked accesses.
            unsafe { dispatcher.run(&program, count, &mut buffers) }.unwrap();
            let word = |at| if at < count[0] * count[1] { (1u32 << size) - 1 } else { 0 };
            assert!(buffers[0].bytes_mut() == Vec::from_iter((0..512).flat_map(|at| word(at).to_ne_bytes())));
        }
    }
}

#[test]
fn workgroups_that_may_wait_for_each_other_keep_their_own_waves() {
    let text = "%x: i32 = system [workgroup_id_x]
        %set: resource = resource_index [0 0] 0
        %lock: *storage = load_descriptor %set
        block out
            loop again
                %holder: i32 = atomic [storage 4 exchange] %lock, %x, 0
                %is_free: bool = ieq %holder, 0
                br out %is_free
                br again true
            end
        end
        return";
    let prepared =
        PreparedShader::new(text.parse().unwrap(), &Dispatcher::plain_layout(1), &Options::default()).unwrap();
    assert!(prepared.packed().is_none());
}

#[test]
fn cancelling_ends_an_endless_dispatch() {
    let text = "loop again\n%old: i32 = atomic_at [storage 4 add] BUFFER, 0, 1, 0\nbr again true\nend";
    for program in programs(text) {
        let cancellation = Cancellation::default();
        let mut dispatcher = Dispatcher::new(Arc::new(Workers::new(2)), cancellation.clone());
        std::thread::scope(|scope| {
            scope.spawn(|| cancellation.cancel());
            // SAFETY: the shader has only checked accesses.
            assert_eq!(unsafe { dispatcher.run(&program, [u32::MAX; 3], &mut [Memory::new(4).unwrap()]) }, Ok(()));
        });
    }
}
