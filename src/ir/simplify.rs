//! Algebraic rules. None of them changes a result's bits.

use super::{Builder, Op, Type, Value};

/// A simpler way to compute `op` of `args`, if there is one.
pub(super) fn simplify(_b: &mut Builder, _op: Op, _ty: Type, _args: &[Value]) -> Option<Value> {
    None
}
