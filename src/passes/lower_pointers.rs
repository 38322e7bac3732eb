//! Lays out the variables that are still in memory, and turns pointers into integers: a handle in the high half and a
//! byte offset in the low half. Loads, stores and atomics become their `_at` forms.
//!
//! A `global` pointer is a 64-bit device address instead, and may point below its buffer as long as the access does
//! not. An access takes its allocation from the address at which its access chain starts, and adds only the low halves.
//! So lanes that share that address share a buffer, and consecutive indices stay consecutive.

use super::deref_analysis::{DerefLocation, deref_locations, private_location};
use crate::LimitError;
use crate::abi::heaps::PUSH_DATA_HANDLE;
use crate::ir::{
    Access, Builder, Function, Mode, Op, OptLevel, PerValue, Service, Shader, Type, Value, Values, Variable, rewrite,
};
use crate::limits::{PRIVATE_MEMORY, WORKGROUP_MEMORY};

/// An offset that is out of bounds in all private and constant memory.
const OUT_OF_BOUNDS: u32 = 1 << 31;
/// The handle of a pointer into a variable. Its only purpose is to make such pointers differ from null.
const VARIABLE_HANDLE: u32 = 1;
/// A private array of this size may well be a stack that is seldom full.
pub(crate) const LARGE_ARRAY_BYTES: u32 = 1 << 10;

pub(crate) fn lower_pointers(shader: &mut Shader, opt_level: OptLevel) -> Result<(), LimitError> {
    let mut function = shader.functions.pop().expect("a shader has an entry point");
    let locations = deref_locations(&function);
    lay_out(shader, &function, &locations)?;
    // A kernel's `global` pointers were given their handles by the `lower_addresses` pass.
    let roots = if shader.addresses.is_none() { address_roots(&function) } else { PerValue::new(&function, None) };
    let is_push_data = push_data_pointers(&function);
    for value in function.values() {
        let inst = &mut function[value];
        if matches!(inst.ty, Type::Ptr(_) | Type::Resource) {
            inst.ty = inst.ty.as_int();
        }
    }
    let lowered = rewrite(&function, opt_level, |rewriter, value| {
        let inst = &function[value];
        if inst.op == Op::Declare {
            clear(&mut rewriter.b, &shader.variables[inst.imm as usize]);
            return Some(Value::default());
        }
        if !matches!(
            inst.op,
            Op::DerefVar
                | Op::DerefMember
                | Op::DerefElement
                | Op::BytesLeft
                | Op::Load
                | Op::Store
                | Op::Atomic
                | Op::Request
        ) {
            return None;
        }
        let args = rewriter.args(value);
        let root = function.args(value).first().and_then(|&pointer| roots[pointer]).map(|root| rewriter.get(root));
        let b = &mut rewriter.b;
        if inst.op == Op::DerefVar {
            let variable = &shader.variables[inst.imm as usize];
            let start = if has_own_bounds(variable.mode) { 0 } else { variable.offset.unwrap_or(0) };
            return Some(b.constant(Type::I64, u64::from(VARIABLE_HANDLE) << 32 | u64::from(start)));
        }
        let variable =
            || locations[function.args(value)[0]].map(|location| &shader.variables[location.variable as usize]);
        let (offset, high) = (b.low(args[0]), b.high(root.unwrap_or(args[0])));
        Some(match inst.op {
            Op::DerefMember | Op::DerefElement => {
                let (index, stride) = match inst.op {
                    Op::DerefMember => (b.i32(inst.imm as u32), 1),
                    _ => (args[1], inst.element().0.into()),
                };
                let bytes = if stride == 1 { index } else { b.with_constant(Op::Imul, index, stride) };
                let offset = b.iadd(offset, bytes);
                // Only an address that is stored, compared or merged by a `phi` keeps this code alive.
                let high = if root.is_some() { high_word_after(b, args[0], index, stride) } else { high };
                b.pack(Type::I64, offset, high)
            }
            Op::BytesLeft => {
                let handle = if root.is_some() { b.allocation_handle(high) } else { high };
                let size = b.emit(Op::BufferSize, Type::I32, &[handle], 0);
                let end = b.umax(size, offset);
                b.isub(end, offset)
            }
            Op::Request => {
                let (_, words) = Service::decode(inst.imm).expect("the immediate is a service");
                let args = [b.i32(0), bounded_offset(b, offset, variable(), words.saturating_mul(4))];
                b.emit(Op::RequestAt, Type::Void, &args, inst.imm)
            }
            _ => {
                let mut access = inst.access();
                let mut offset = with_constant_outermost(b, offset);
                if has_own_bounds(access.mode) {
                    // A narrow value takes a whole word in a constant array, as it did in the private variable before.
                    offset = bounded_offset(b, offset, variable(), access.bytes.max(4).into());
                }
                if let Some(bits) =
                    b.as_constant(offset).and_then(|at| constant_data(&shader.data, access, inst.ty, at))
                {
                    return Some(b.constant(inst.ty, bits));
                }
                if access.mode.is_per_invocation() {
                    access.mode = Mode::Private;
                } else if inst.op == Op::Load && is_push_data[function.args(value)[0]] {
                    access.mode = Mode::PushConstant;
                }
                let handle = match root {
                    Some(_) => b.allocation_index(high),
                    None if access.mode.is_buffer() => high,
                    None => b.i32(0),
                };
                let args: Values = [handle, offset].into_iter().chain(args[1..].iter().copied()).collect();
                let op = match inst.op {
                    Op::Load => Op::LoadAt,
                    Op::Store => Op::StoreAt,
                    _ => Op::AtomicAt,
                };
                b.emit(op, inst.ty, &args, access.encode())
            }
        })
    });
    shader.functions.push(lowered);
    Ok(())
}

/// For each `global` pointer, the pointer at which its access chain starts.
fn address_roots(function: &Function) -> PerValue<Option<Value>> {
    let mut roots = PerValue::new(function, None);
    for value in function.values().filter(|&value| function[value].ty == Type::Ptr(Mode::Global)) {
        let is_derived = matches!(function[value].op, Op::DerefMember | Op::DerefElement);
        roots[value] = if is_derived { roots[function.args(value)[0]] } else { Some(value) };
    }
    roots
}

/// For each pointer, whether it is into a uniform buffer that is mapped to the push constants.
fn push_data_pointers(function: &Function) -> PerValue<bool> {
    let mut found = PerValue::new(function, false);
    for value in function.values().filter(|&value| function[value].ty == Type::Ptr(Mode::Uniform)) {
        found[value] = match function[value].op {
            Op::DerefMember | Op::DerefElement => found[function.args(value)[0]],
            _ => function.constant(value).is_some_and(|pointer| pointer >> 32 == PUSH_DATA_HANDLE.into()),
        };
    }
    found
}

/// The high word of `address + index * stride`, where the index is signed.
fn high_word_after(b: &mut Builder, address: Value, index: Value, stride: u64) -> Value {
    let index = b.sconvert(Type::I64, index);
    let bytes = b.with_constant(Op::Imul, index, stride);
    let sum = b.iadd(address, bytes);
    b.high(sum)
}

/// Whether accesses are checked against their own variable's bounds, and not only the whole memory's. Which neighbours
/// are still in memory depends on the optimiser, and results must not.
fn has_own_bounds(mode: Mode) -> bool {
    mode.is_per_invocation() || mode == Mode::Constant
}

fn lay_out(
    shader: &mut Shader,
    function: &Function,
    locations: &PerValue<Option<DerefLocation>>,
) -> Result<(), LimitError> {
    let mut used = vec![false; shader.variables.len()];
    for value in function.values() {
        if let Some(location) = private_location(function, locations, value) {
            used[location.variable as usize] = true;
        }
    }
    // The `color_private_memory` pass has placed some function variables, which may have been promoted since.
    for (variable, &used) in shader.variables.iter_mut().zip(&used) {
        variable.offset.take_if(|_| !used && variable.mode == Mode::Function);
    }
    let [mut workgroup, mut private] = [Mode::Workgroup, Mode::Function].map(|mode| {
        let placed = shader.variables.iter().filter(|variable| variable.mode == mode);
        placed.filter_map(|variable| Some(u64::from(variable.offset?) + u64::from(variable.size))).max().unwrap_or(0)
    });
    // Large private arrays come last, since memory may be cleared only as far as it is used.
    let mut in_order = Vec::from_iter(shader.variables.iter_mut().zip(used));
    in_order.sort_by_key(|(variable, _)| variable.mode.is_per_invocation() && variable.size >= LARGE_ARRAY_BYTES);
    for (variable, used) in in_order {
        let (end, alignment) = match variable.mode {
            // Every workgroup variable counts, so that where it lies does not depend on the optimiser.
            Mode::Workgroup if variable.offset.is_none() => (&mut workgroup, 32),
            mode if used && mode.is_per_invocation() && variable.offset.is_none() => (&mut private, 4),
            _ => continue,
        };
        let start = end.next_multiple_of(alignment);
        variable.offset = Some(start as u32);
        *end = start + u64::from(variable.size);
    }
    WORKGROUP_MEMORY.check(workgroup)?;
    PRIVATE_MEMORY.check(private)?;
    shader.workgroup_bytes = workgroup as u32;
    shader.private_bytes = private.next_multiple_of(4) as u32;
    Ok(())
}

/// Zeroes a private variable, if it is in memory.
fn clear(b: &mut Builder, variable: &Variable) {
    let Some(start) = variable.offset else { return };
    b.repeat(variable.size.div_ceil(4), |b, index| {
        let (bytes, zero) = (b.with_constant(Op::Shl, index, 2), b.i32(0));
        let offset = b.with_constant(Op::Iadd, bytes, start.into());
        b.emit(Op::StoreAt, Type::Void, &[zero, offset, zero], Access::new(Mode::Private, Type::I32).encode());
    });
}

/// Turns an offset in `variable` into an offset in its mode's memory, or `OUT_OF_BOUNDS` if `bytes` there do not fit.
fn bounded_offset(b: &mut Builder, offset: Value, variable: Option<&Variable>, bytes: u32) -> Value {
    let out_of_bounds = b.i32(OUT_OF_BOUNDS);
    let room = variable.and_then(|variable| variable.size.checked_sub(bytes));
    let (Some(last), Some(start)) = (room, variable.and_then(|variable| variable.offset)) else { return out_of_bounds };
    let inside = b.with_constant(Op::Ule, offset, last.into());
    let moved = b.with_constant(Op::Iadd, offset, start.into());
    b.select(inside, moved, out_of_bounds)
}

/// Folds a load, if `access` reads constant memory and lies within `data`.
pub(super) fn constant_data(data: &[u8], access: Access, ty: Type, offset: u64) -> Option<u64> {
    let bytes = data.get(offset as usize..)?.get(..access.bytes.into()).filter(|_| access.mode == Mode::Constant)?;
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    Some(if ty == Type::Bool { (bits != 0).into() } else { bits })
}

/// Reassociates an offset as `base + constant`, so that neighbouring accesses visibly share their base.
fn with_constant_outermost(b: &mut Builder, offset: Value) -> Value {
    const DEPTH: u32 = 6;
    match split_constant(b, offset, DEPTH) {
        (_, 0) => offset,
        (rest, constant) => b.with_constant(Op::Iadd, rest, constant.into()),
    }
}

fn split_constant(b: &mut Builder, value: Value, depth: u32) -> (Value, u32) {
    let op = b.function()[value].op;
    if let Some(constant) = b.as_constant(value) {
        return (b.i32(0), constant as u32);
    }
    if depth == 0 {
        return (value, 0);
    }
    match op {
        Op::Iadd if let Some(terms) = b.function().matches(value, op) => {
            match terms.map(|term| split_constant(b, term, depth - 1)) {
                [(_, 0), (_, 0)] => (value, 0),
                [(left, first), (right, second)] => (b.iadd(left, right), first.wrapping_add(second)),
            }
        }
        Op::Imul | Op::Shl if let Some((scaled, by)) = b.function().matches_constant(value, op) => {
            let factor = if op == Op::Shl { 1 << (by % 32) } else { by as u32 };
            match split_constant(b, scaled, depth - 1) {
                (_, 0) => (value, 0),
                (rest, constant) => (b.with_constant(op, rest, by), constant.wrapping_mul(factor)),
            }
        }
        _ => (value, 0),
    }
}
