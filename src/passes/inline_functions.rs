//! Inlines every call, leaving the entry point as the only function.

use crate::LimitError;
use crate::ir::{Builder, Function, Imm, Mode, Op, OptLevel, Rewriter, Shader, Value, Values};
use crate::limits::INLINED_SIZE;
use rustc_hash::FxHashMap;

/// The inlined calls, numbered in pre-order. Number zero is the entry point.
#[derive(Default)]
pub(crate) struct CallTree {
    /// The caller of each call from number one on.
    callers: Vec<usize>,
    /// The call that each function variable belongs to.
    owners: FxHashMap<usize, usize>,
}

impl CallTree {
    /// The caller of each call; `None` for the entry point.
    pub fn callers(&self) -> impl Iterator<Item = Option<usize>> {
        std::iter::once(None).chain(self.callers.iter().copied().map(Some))
    }

    /// The call that a function variable belongs to.
    pub fn owner(&self, variable: usize) -> usize {
        self.owners.get(&variable).copied().unwrap_or(0)
    }
}

/// A function that is being inlined. Callers wait on an explicit stack, so deep calls cannot overflow the thread's.
struct Activation<'a> {
    rewriter: Rewriter<'a>,
    /// Its number in the [`CallTree`].
    number: usize,
    next: Value,
    arguments: <Values as IntoIterator>::IntoIter,
    /// Each call gets its own variables, so that dynamic indexing in one call does not keep another's in memory.
    variables: FxHashMap<u64, u64>,
    returned: Values,
}

impl<'a> Activation<'a> {
    fn new(function: &'a Function, number: usize, b: Builder, arguments: Values) -> Self {
        let rewriter = Rewriter::onto(function, b);
        let arguments = arguments.into_iter();
        Self { rewriter, number, next: Value(0), arguments, variables: FxHashMap::default(), returned: Values::new() }
    }
}

pub(crate) fn inline_functions(shader: &mut Shader) -> Result<CallTree, LimitError> {
    let size = inlined_size(&shader.functions);
    INLINED_SIZE.check(size)?;
    let mut calls = CallTree::default();
    if shader.functions.len() == 1 {
        return Ok(calls);
    }
    let functions = std::mem::take(&mut shader.functions);
    let entry = functions.last().expect("a shader has an entry point");
    let mut current = Activation::new(entry, 0, Builder::new(OptLevel::Fold, size as usize), Values::new());
    let mut callers: Vec<Activation> = Vec::new();
    loop {
        let (old, value) = (current.rewriter.old, current.next);
        if value == old.end() {
            let Some(caller) = callers.pop() else { break };
            let callee = std::mem::replace(&mut current, caller);
            current.rewriter.b = callee.rewriter.b;
            let call = Value(current.next.0 - 1);
            current.rewriter.set_all(current.rewriter.old.projs(call), &callee.returned);
            continue;
        }
        current.next = value.next();
        let rewriter = &mut current.rewriter;
        if !rewriter.visit(value) {
            continue;
        }
        let inst = &old[value];
        match inst.op {
            Op::Param => {
                rewriter.set(value, current.arguments.next().expect("a call has an argument for each parameter"))
            }
            Op::Return if !callers.is_empty() => current.returned = rewriter.args(value),
            Op::Call => {
                let arguments = rewriter.args(value);
                let b = rewriter.b.take();
                calls.callers.push(current.number);
                let callee = Activation::new(&functions[inst.imm as usize], calls.callers.len(), b, arguments);
                callers.push(std::mem::replace(&mut current, callee));
            }
            op if op.info().imm == Imm::Variable && shader.variables[inst.imm as usize].mode == Mode::Function => {
                let own = current.variables.entry(inst.imm);
                let own = *own.or_insert_with(|| shader.add_variable(shader.variables[inst.imm as usize].clone()));
                calls.owners.insert(own as usize, current.number);
                let new = rewriter.b.emit(op, inst.ty, &[], own);
                rewriter.set(value, new);
            }
            _ => rewriter.copy(value),
        }
    }
    shader.functions = vec![current.rewriter.b.finish()];
    Ok(calls)
}

/// The number of instructions in the entry point after inlining, computed without inlining.
pub(crate) fn inlined_size(functions: &[Function]) -> u64 {
    let mut sizes: Vec<u64> = Vec::with_capacity(functions.len());
    for function in functions {
        let calls = function.find_all(Op::Call);
        let size =
            calls.fold(function.len() as u64, |size, call| size.saturating_add(sizes[function[call].imm as usize]));
        sizes.push(size);
    }
    sizes.last().copied().unwrap_or(0)
}
