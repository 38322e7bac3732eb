//! Tests of layouts, pointers, atomics and built-in inputs.

use crate::interpreter::{run, run_as};
use crate::tools::{assert_refused, glsl, module, translate};
use tachylite::ir::{Mode, Op};

pub const LAYOUTS: &str = "
    struct Inner { uint16_t small; uvec2 pair; };
    layout(binding = 1, std430) buffer Standard { uint lead; layout(row_major) mat2x3 rows[2]; mat2x3 columns; };
    layout(binding = 2, scalar) buffer Scalar { uint8_t byte; Inner inner[2]; uvec3 tail[]; };
    void main() {
        uint one = words[1];
        uvec3 row_major = floatBitsToUint(rows[one][one]), column_major = floatBitsToUint(columns[1]);
        Inner copy = inner[one];
        uint[] found = {row_major.x, row_major.z, column_major.y, copy.small, copy.pair.y, tail[1].x, tail.length()};
        for (int i = 0; i < found.length(); i++) words[i] = found[i];
    }";

#[test]
fn decorations_lay_out_buffers() {
    let counting: Vec<u32> = (0..32).collect();
    assert_eq!(run(&translate(&glsl(LAYOUTS)), &counting)[..7], [9, 13, 21, 4, 6, 10, 8]);
}

#[test]
fn other_memory_has_natural_layouts() {
    let shader = translate(&glsl(
        "struct Mixed { uint8_t byte; bool flag; double wide; f16vec3 halves; };
        shared Mixed common_to_all[2];
        Mixed own[2];
        void main() { own = common_to_all; }",
    ));
    let size = |mode| shader.variables.iter().find(|variable| variable.mode == mode).unwrap().size;
    assert_eq!([size(Mode::Workgroup), size(Mode::Private)], [24 + 22, 2 * 28]);
}

#[test]
fn explicit_workgroup_blocks_alias() {
    let shader = translate(&glsl(
        "shared First { layout(offset = 16) uint x; } first;
        shared Second { uint y[8]; } second;
        void main() { first.x = second.y[0]; }",
    ));
    let blocks = shader.variables.iter().filter(|variable| variable.mode == Mode::Workgroup);
    assert_eq!(blocks.map(|block| (block.offset, block.size)).collect::<Vec<_>>(), [(Some(0), 32), (Some(0), 20)]);
}

#[test]
fn strides_mean_nothing_in_workgroup_memory_that_is_not_a_block() {
    let declarations = "OpCapability WorkgroupMemoryExplicitLayoutKHR
        OpDecorate %shared_word ArrayStride 8
        %row = OpTypeArray %int %c4
        %shared_row = OpTypePointer Workgroup %row
        %shared_word = OpTypePointer Workgroup %int
        %shared = OpVariable %shared_row Workgroup";
    let body = "%first = OpAccessChain %shared_word %shared %c0
        %next = OpAccessChain %shared_word %shared %c1
        OpStore %next %c7
        %moved = OpPtrAccessChain %shared_word %first %c1
        %r = OpLoad %int %moved
        OpStore %out %r
        OpReturn";
    assert_eq!(run(&translate(&module(declarations, body)), &[0, 0]), [7, 0]);
}

#[test]
fn variable_pointers_are_selected_stored_moved_and_compared() {
    let declarations = "%holder = OpTypePointer Function %word_pointer\n%null = OpConstantNull %word_pointer";
    let body = "%held = OpVariable %holder Function
        %less = OpULessThan %bool %a %b
        %chosen = OpSelect %word_pointer %less %out %second
        OpStore %held %chosen
        %loaded = OpLoad %word_pointer %held
        %moved = OpPtrAccessChain %word_pointer %loaded %c2
        %is_null = OpPtrEqual %bool %moved %null
        %distance = OpPtrDiff %int %out %moved
        %r = OpSelect %int %is_null %c7 %distance
        OpStore %moved %r
        OpReturn";
    let shader = translate(&module(declarations, body));
    assert_eq!(run(&shader, &[0, 1, 0, 0]), [0, 1, -2i32 as u32, 0]);
    assert_eq!(run(&shader, &[1, 0, 0, 0]), [1, 0, 0, -3i32 as u32]);
}

#[test]
fn pointer_arithmetic_crosses_an_array_of_blocks() {
    let declarations = "%blocks = OpTypeArray %block %c4
        %blocks_pointer = OpTypePointer StorageBuffer %blocks
        %buffers = OpVariable %blocks_pointer StorageBuffer";
    let body = "%one = OpAccessChain %block_pointer %buffers %a
        %word = OpPtrAccessChain %word_pointer %one %b %c0 %c2
        OpStore %word %c7
        OpReturn";
    let shader = translate(&module(declarations, body));
    assert_eq!(run(&shader, &[2, -2i32 as u32, 0])[2], 7);
    assert_eq!(run(&shader, &[2, -1i32 as u32, 0])[2], 0);
}

#[test]
fn physical_pointers_are_numbers() {
    let shader = translate(&glsl(
        "layout(buffer_reference) buffer Node;
        layout(buffer_reference, std430) buffer Node { uint value; Node next; };
        void main() {
            uint64_t address = words[0];
            Node node = Node(address);
            node.next = Node(uint64_t(node) + 64);
            node.next.value = 5;
            words[0] = Node(address + 64).value;
            words[1] = Node(address + 8).value;
        }",
    ));
    assert_eq!(run(&shader, &[1000, 0]), [5, 1064]);
}

#[test]
fn a_large_copy_is_a_loop() {
    let declarations = "%many = OpConstant %int 3000
        %large = OpTypeArray %int %many
        %large_pointer = OpTypePointer Function %large";
    let body = "%from = OpVariable %large_pointer Function
        %to = OpVariable %large_pointer Function
        %source = OpAccessChain %local_pointer %from %a
        %target = OpAccessChain %local_pointer %to %a
        OpStore %source %b
        OpCopyMemory %to %from
        OpCopyMemory %out %target
        OpReturn";
    let shader = translate(&module(declarations, body));
    assert!(shader.entry().len() < 100);
    assert_eq!([0, 2999].map(|index| run(&shader, &[index, 9])[0]), [9, 9]);
}

#[test]
fn atomics_give_the_old_value() {
    let atomic = |instruction: &str| {
        let body = format!("%old = {instruction}\nOpStore %second %old\nOpReturn");
        run(&translate(&module("", &body)), &[5, 3])
    };
    assert_eq!(atomic("OpAtomicISub %int %out %c1 %c0 %b"), [2, 5]);
    assert_eq!(atomic("OpAtomicIDecrement %int %out %c1 %c0"), [4, 5]);
    assert_eq!(atomic("OpAtomicLoad %int %out %c1 %c2"), [5, 5]);
    assert_eq!(atomic("OpAtomicCompareExchange %int %out %c1 %c0 %c0 %c7 %c5"), [7, 5]);
    assert_eq!(atomic("OpAtomicCompareExchange %int %out %c1 %c0 %c0 %c5 %c7"), [5, 5]);
}

#[test]
fn only_coherent_members_are_volatile() {
    let shader = translate(&glsl(
        "layout(binding = 1) buffer Flags { uint plain; coherent uint watched; };
        void main() { words[0] = plain + watched; }",
    ));
    let entry = shader.entry();
    let loads = entry.values().map(|value| entry[value]).filter(|inst| inst.op == Op::Load);
    assert_eq!(loads.map(|load| load.access().volatile).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn a_fence_orders_for_other_workgroups_only_if_they_can_tell() {
    use tachylite::ir::FenceOrder::{Acquire, AcquireRelease, Workgroup};
    let orders = |body: &str| {
        let shader =
            translate(&glsl(&format!("#extension GL_KHR_memory_scope_semantics : require\nvoid main() {{ {body}; }}")));
        let entry = shader.entry();
        let fences = entry.values().map(|value| entry[value]).filter(|inst| inst.op == Op::Fence);
        fences.map(|fence| fence.fence_order()).collect::<Vec<_>>()
    };
    assert_eq!(orders("barrier(); memoryBarrierShared(); groupMemoryBarrier()"), [Workgroup; 2]);
    assert_eq!(orders("memoryBarrierBuffer(); memoryBarrierImage()"), [AcquireRelease; 2]);
    let semantics = "gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease";
    assert_eq!(orders(&format!("atomicOr(words[0], 1, gl_ScopeDevice, {semantics})")), [AcquireRelease, Acquire]);
    assert_eq!(orders(&format!("atomicOr(words[0], 1, gl_ScopeWorkgroup, {semantics})")), [Workgroup; 2]);
    assert_eq!(orders(&format!("controlBarrier(gl_ScopeWorkgroup, gl_ScopeDevice, {semantics})")), [AcquireRelease]);
    assert_eq!(orders("memoryBarrier(gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquire)"), [Acquire]);
}

#[test]
fn built_ins_follow_from_the_system_values() {
    let shader = translate(&glsl(
        "layout(local_size_x = 3, local_size_y = 2, local_size_z = 5) in;
        void main() {
            for (int axis = 0; axis < 3; axis++) words[axis] = gl_GlobalInvocationID[axis];
            words[3] = gl_LocalInvocationID.z;
            words[4] = gl_NumSubgroups * 100 + gl_SubgroupID * 10 + gl_SubgroupInvocationID;
            words[5] = gl_SubgroupGtMask.x << 8 | gl_SubgroupLtMask.x;
        }",
    ));
    assert_eq!(run_as(22, &shader, &[0; 6]), [2 * 3 + 1, 3 * 2 + 1, 4 * 5 + 3, 3, 426, 0x803f]);
}

#[test]
fn misused_memory_is_refused() {
    let escape = "%v = OpVariable %local_pointer Function
        %less = OpULessThan %bool %a %b
        %p = OpSelect %local_pointer %less %v %v
        OpReturn";
    assert_refused(&module("", escape), "can only be accessed or passed to a function");
    let constants = "%pointer = OpTypePointer PushConstant %int\n%constants = OpVariable %pointer PushConstant";
    assert_refused(&module(constants, "OpStore %constants %a\nOpReturn"), "push_constant memory cannot be written");
}
