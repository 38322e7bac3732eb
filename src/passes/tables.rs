//! Moves look-up tables to constant data.
//!
//! An indexed constant array arrives as a variable that is filled before each use. One that is filled with constants
//! in straight-line code, and only read after that, never needs writing at all.

use super::variables::{for_each_in_scope, own_place, places};
use crate::ir::{Access, Mode, Op, Shader, Type, Value};

#[derive(Clone, Copy)]
enum State {
    Untouched,
    Filling { scope_end: Value },
    Table { scope_end: Value },
    Variable,
}

/// A larger variable is not worth its size in the code, if only a little of it is filled.
const MOST_BYTES_PER_STORE: u32 = 64;

pub(super) fn find_tables(shader: &mut Shader) {
    let Shader { functions, variables, data, .. } = shader;
    let function = functions.last_mut().expect("a shader has an entry point");
    let places = places(function);
    let mut states = vec![(State::Untouched, 0); variables.len()];
    for_each_in_scope(function, |value, here| {
        let Some(place) = own_place(function, &places, value) else { return };
        let (state, stores) = &mut states[place.variable as usize];
        let inst = &function[value];
        let size = variables[place.variable as usize].size;
        let fills = inst.op == Op::Store
            && function.constant(function.args(value)[1]).is_some()
            && place
                .offset
                .is_some_and(|at| at.is_multiple_of(4) && at < size && size - at >= inst.access().bytes.into());
        *stores += u32::from(fills);
        *state = match *state {
            State::Untouched if fills => State::Filling { scope_end: here },
            State::Filling { scope_end } if fills && here == scope_end => *state,
            State::Filling { scope_end } | State::Table { scope_end } if inst.op == Op::Load && value < scope_end => {
                State::Table { scope_end }
            }
            _ => State::Variable,
        };
    });

    for (variable, (state, stores)) in variables.iter_mut().zip(states) {
        if matches!(state, State::Table { .. }) && variable.size / MOST_BYTES_PER_STORE <= stores {
            variable.mode = Mode::Constant;
            variable.offset = Some(data.len() as u32);
            data.resize(data.len() + variable.size.next_multiple_of(4) as usize, 0);
        }
    }
    for value in function.values() {
        let accessed = own_place(function, &places, value);
        let Some(place) = accessed.or(places[value]) else { continue };
        let variable = &variables[place.variable as usize];
        let (Mode::Constant, Some(start)) = (variable.mode, variable.offset) else { continue };
        let inst = function[value];
        match (inst.op, place.offset) {
            (Op::Store, Some(offset)) => {
                let bits = function[function.args(value)[1]].imm.to_le_bytes();
                let bytes = usize::from(inst.access().bytes);
                data[(start + offset) as usize..][..bytes].copy_from_slice(&bits[..bytes]);
                function.remove(value);
            }
            (Op::Load, _) => function[value].imm = Access::new(Mode::Constant, inst.ty).encode(),
            _ => function[value].ty = Type::Ptr(Mode::Constant),
        }
    }
}
