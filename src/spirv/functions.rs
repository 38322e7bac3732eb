//! Translates functions and calls. A function is translated only once a call to it has been, so code that
//! specialisation constants switch off costs nothing.

use super::cfg::Cfg;
use super::error::ModulePosition;
use super::ids::{Def, Id};
use super::physical::ModeAddress;
use super::pointers::Pointer;
use super::reader::{Instruction, Instructions, Operands};
use super::translator::{Translator, WORDS_PER_INSTRUCTION};
use super::types::{TypeId, TypeKind};
use super::{Result, limits};
use crate::ir::{Builder, Function, Mode, Op, OptLevel, Stage, Type, Value, Values};
use smallvec::{SmallVec, smallvec};
use spirv::{Decoration, FunctionParameterAttribute, Op as Spv, StorageClass};

#[derive(Default)]
pub struct Functions<'a> {
    declared: Vec<DeclaredFunction<'a>>,
    /// The indices in `declared` of the functions that are called, the entry point first. Until the functions are
    /// sorted, a `call`'s immediate is an index into this list.
    reached: Vec<usize>,
    /// The number of IR instructions in the finished functions.
    instructions: usize,
    /// Where the current function writes a large result. Callers pass this pointer before the arguments.
    result_pointer: Option<Pointer>,
}

/// A function's signature, and its untranslated body.
#[derive(Clone)]
struct DeclaredFunction<'a> {
    id: Id,
    position: ModulePosition,
    has_body: bool,
    result: TypeId,
    parameters: Vec<(TypeId, Id)>,
    /// What follows the `OpFunction`.
    body: Instructions<'a>,
    words: usize,
    reached_as: Option<usize>,
}

impl<'a> Translator<'a> {
    /// Notes a function's signature and skips its body.
    pub fn declare_function(&mut self, mut header: Instruction, rest: &mut Instructions<'a>) -> Result<()> {
        let (result, id) = (self.ids.ty(header.operands.word()?)?, header.operands.word()?);
        let (body, mut parameters, mut has_body) = (rest.clone(), Vec::new(), false);
        loop {
            let Some(mut instruction) = rest.next().transpose()? else { fail!("the function has no end") };
            match instruction.op {
                Spv::FunctionParameter => {
                    parameters.push((self.ids.ty(instruction.operands.word()?)?, instruction.operands.word()?));
                }
                Spv::Label => has_body = true,
                Spv::FunctionEnd => break,
                _ => {}
            }
        }
        self.ids.define(id, Def::Function(self.functions.declared.len() as u32))?;
        let words = rest.offset() - body.offset();
        self.functions.declared.push(DeclaredFunction {
            id,
            position: self.position,
            has_body,
            result,
            parameters,
            body,
            words,
            reached_as: None,
        });
        Ok(())
    }

    /// Queues a function for translation. Returns its indices in `declared` and in `reached`.
    fn reach(&mut self, id: Id) -> Result<(usize, usize)> {
        let Def::Function(index) = self.ids.get(id) else { return self.ids.mismatch(id, "a function") };
        let Functions { declared, reached, .. } = &mut self.functions;
        let reached_as = declared[index as usize].reached_as.get_or_insert_with(|| {
            reached.push(index as usize);
            reached.len() - 1
        });
        Ok((index as usize, *reached_as))
    }

    pub fn translate_functions(&mut self, entry: Id) -> Result<()> {
        let (entry, _) = self.reach(entry)?;
        let entry = &self.functions.declared[entry];
        let may_take = self.shader.stage == Stage::Kernel;
        let is_plain =
            (may_take || entry.parameters.is_empty()) && matches!(self.types[entry.result].kind, TypeKind::Void);
        ensure!(is_plain, "an entry point can have no parameters and no result");
        self.translate_function(entry.clone(), true)?;
        // The entry point stays open until it is known which outputs the other functions store to.
        let open = (self.b.take(), std::mem::take(&mut self.carriers), self.position);
        let entry_len = open.0.function().len();
        self.functions.instructions = entry_len;
        let mut functions = vec![Function::default()];
        while let Some(&index) = self.functions.reached.get(functions.len()) {
            let results = self.translate_function(self.functions.declared[index].clone(), false)?;
            functions.push(self.finish_function(&results));
        }
        (self.b, self.carriers, self.position) = open;
        self.functions.instructions -= entry_len;
        self.copy_outputs_out()?;
        functions[0] = self.finish_function(&[]);
        self.copy_outputs_to_vertices(&mut functions)?;
        self.shader.functions = self.callees_first(functions)?;
        Ok(())
    }

    /// Translates all of a function but its `return`, and gives its results.
    fn translate_function(&mut self, declared: DeclaredFunction<'a>, is_entry: bool) -> Result<Values> {
        self.ids.enter_function();
        self.scalars.clear();
        self.b = Builder::new(OptLevel::Fold, (2 * declared.words / WORDS_PER_INSTRUCTION).min(limits::INSTRUCTIONS));
        self.position = declared.position;
        self.aggregates.enter_function(declared.body.clone());
        self.functions.result_pointer =
            self.is_large(declared.result).then(|| self.result_parameter(declared.result)).transpose()?;
        let mut arguments = Vec::new();
        for &(ty, id) in &declared.parameters {
            arguments.push(if is_entry { self.kernel_argument(ty, id)? } else { self.parameter(ty)? });
            self.check_size()?;
        }
        for (&(ty, id), values) in declared.parameters.iter().zip(arguments) {
            self.define_parameter(ty, id, &values, !is_entry)?;
        }
        ensure!(declared.has_body, "function {:?} has no body, and modules are not linked", self.ids.name(declared.id));
        let cfg = Cfg::read(self, declared.body)?;
        if is_entry {
            self.identify_invocation()?;
            self.copy_inputs_in()?;
            self.initialize_globals()?;
            self.await_initialized_outputs();
        }
        self.position = declared.position;
        self.translate_body(&cfg, declared.result)
    }

    fn finish_function(&mut self, results: &[Value]) -> Function {
        self.b.emit(Op::Return, Type::Void, results, 0);
        let function = self.b.take().finish();
        let function = self.store_carried_values(function);
        self.functions.instructions += function.len();
        function
    }

    fn parameter(&mut self, ty: TypeId) -> Result<Values> {
        let types = if let TypeKind::Pointer(pointer) = self.types[ty].kind {
            smallvec![pointer.ir]
        } else if self.is_large(ty) {
            smallvec![Type::Ptr(self.temporary_mode())]
        } else {
            self.scalar_types(ty)?
        };
        Ok(types.iter().map(|&ty| self.b.emit(Op::Param, ty, &[], 0)).collect())
    }

    /// Adds the hidden parameter that points to where a large result goes.
    fn result_parameter(&mut self, ty: TypeId) -> Result<Pointer> {
        let value = self.parameter(ty)?[0];
        self.internal_pointer(ty, value)
    }

    /// The types of the scalars that a function with a result of type `ty` returns.
    pub fn result_types(&mut self, ty: TypeId) -> Result<SmallVec<[Type; 16]>> {
        if self.is_large(ty) { Ok(SmallVec::new()) } else { self.scalar_types(ty) }
    }

    /// Translates the operand of an `OpReturnValue`, and gives the scalars to return.
    pub fn return_value(&mut self, id: Id, ty: TypeId) -> Result<Values> {
        let Some(storage) = self.functions.result_pointer else { return self.value_of(id, ty) };
        self.store_value(storage, id, None).map(|()| Values::new())
    }

    /// Defines a parameter's id. `is_called` is false for the entry point. Otherwise, large and by-value arguments
    /// point into the caller's memory, and a by-value one is copied here.
    fn define_parameter(&mut self, ty: TypeId, id: Id, values: &[Value], is_called: bool) -> Result<()> {
        if is_called && self.is_large(ty) {
            let storage = self.internal_pointer(ty, values[0])?;
            return self.ids.define(id, Def::InMemory { ty, storage });
        }
        let TypeKind::Pointer(_) = self.types[ty].kind else { return self.define(id, ty, values) };
        let ((_, pointee), mut value) = (self.pointer_type(ty)?, values[0]);
        if is_called && self.is_address(ty) && self.is_passed_by_value(id) {
            value = self.private_copy(id, (value, Mode::Generic), pointee)?;
        }
        self.ids.define(id, Def::Pointer(Pointer { ty, pointee, value, volatile: self.is_volatile(id) }))
    }

    pub fn is_passed_by_value(&self, id: Id) -> bool {
        let by_value = FunctionParameterAttribute::ByVal as u32;
        self.ids.decorations(id).any(|each| each.kind == Decoration::FuncParamAttr && each.value == by_value)
    }

    /// Copies a `ty` from `source` to a new function variable for the by-value parameter `id`, and returns its address.
    pub fn private_copy(&mut self, id: Id, source: ModeAddress, ty: TypeId) -> Result<Value> {
        let variable = self.add_addressed_variable(id, StorageClass::Function, self.size_of(ty))?;
        let (copy, size) = (self.start_of(variable, self.addresses()?.ty()), self.b.i32(self.size_of(ty)));
        self.copy_bytes((copy, Mode::Function), source, size, self.types[ty].align, false)?;
        Ok(copy)
    }

    /// Whether function bodies are being translated, as opposed to the module's constant expressions.
    pub fn has_reached_functions(&self) -> bool {
        !self.functions.reached.is_empty()
    }

    /// Translates an `OpFunctionCall`. A large result goes to `result_pointer`.
    pub fn call(&mut self, mut operands: Operands, result_pointer: Option<Pointer>) -> Result<Values> {
        let (callee, reached_as) = self.reach(operands.word()?)?;
        let (given, needed) = (operands.rest().len(), self.functions.declared[callee].parameters.len());
        ensure!(given == needed, "the call has {given} arguments where {needed} are needed");
        let result = self.functions.declared[callee].result;
        ensure!(self.is_large(result) == result_pointer.is_some(), "the call's type differs from the function's");
        let mut args: Values = result_pointer.iter().map(|storage| storage.value).collect();
        for (at, &argument) in operands.rest().iter().enumerate() {
            let (ty, _) = self.functions.declared[callee].parameters[at];
            if let TypeKind::Pointer(expected) = self.types[ty].kind {
                let pointer = self.pointer_value(argument)?;
                ensure!(self.b.ty(pointer.value) == expected.ir, "argument {at} points to the wrong kind of memory");
                self.mark_output_written(pointer)?;
                args.push(pointer.value);
            } else if self.is_large(ty) {
                args.push(self.aggregate_argument(argument, ty)?);
            } else {
                args.extend(self.value_of(argument, ty)?);
            }
        }
        let results = self.result_types(result)?;
        Ok(self.b.emit_with_projs(Op::Call, &results, &args, reached_as as u64))
    }

    /// Refuses a shader that has grown too large.
    #[inline]
    pub fn check_size(&self) -> Result<()> {
        let (size, limit) = (self.functions.instructions + self.b.function().len(), limits::INSTRUCTIONS);
        ensure!(size <= limit, "the shader passes the limit of {limit} instructions");
        Ok(())
    }

    /// Sorts the functions so that callees come before their callers, as the IR requires, and refuses recursion.
    fn callees_first(&mut self, mut functions: Vec<Function>) -> Result<Vec<Function>> {
        #[derive(Clone, Copy)]
        enum VisitState {
            Unseen,
            Open,
            Placed(usize),
        }
        let mut states = vec![VisitState::Unseen; functions.len()];
        let mut ordered = Vec::with_capacity(functions.len());
        let mut stack = vec![(0, Value(0))];
        while let Some((caller, from)) = stack.pop() {
            states[caller] = VisitState::Open;
            let function = &mut functions[caller];
            let Some(call) = (from.0..function.end().0).map(Value).find(|&value| function[value].op == Op::Call) else {
                states[caller] = VisitState::Placed(ordered.len());
                ordered.push(std::mem::take(function));
                continue;
            };
            let callee = function[call].imm as usize;
            match states[callee] {
                VisitState::Unseen => stack.extend([(caller, call), (callee, Value(0))]),
                VisitState::Open => {
                    self.position = self.functions.declared[self.functions.reached[callee]].position;
                    fail!("the function is recursive");
                }
                VisitState::Placed(index) => {
                    function[call].imm = index as u64;
                    stack.push((caller, call.next()));
                }
            }
        }
        Ok(ordered)
    }
}
