//! Rewrites the accesses whose memory the current round has resolved, from physical addresses to pointers.
//!
//! An address is a *root* followed by `advance`s. The root selects the memory, and the `advance`s only add to a 32-bit
//! offset. So lanes that share a root share a buffer, and consecutive indices stay consecutive. What the 32-bit offset
//! cannot show, such as an index that is 2^32 too large, is tested by a *guard*, which disables the access.

use super::RoundPlan;
use super::origins::{Origins, Provenance};
use super::subword::{NarrowAccesses, PrivateLocation};
use crate::ir::{Access, AddressFormat, Builder, Function, Mode, Op, OptLevel, PerValue, Rewriter, Shader, Type};
use crate::ir::{Value, Values};

/// How an address or a pointer derives from its root.
#[derive(Clone, Copy)]
struct AddressChain {
    root: Value,
    /// The byte offset from the root, if it is constant.
    constant: Option<u32>,
}

/// The pointer of an access: a `deref_address`, and a constant offset from it.
#[derive(Clone, Copy)]
struct AccessPointer {
    deref: Value,
    member: u32,
}

/// Where an access goes if its address is in memory of `mode`. `guard` holds where that is so, and the access may run.
struct GuardedPointer {
    mode: Mode,
    handle: Value,
    offset: Value,
    guard: Value,
}

/// The operands and the immediate of a `store`.
type PendingStore = ([Value; 2], Access);

struct AccessLowering<'a> {
    r: Rewriter<'a>,
    shader: &'a Shader,
    origins: &'a Origins,
    plan: &'a RoundPlan,
    chains: PerValue<AddressChain>,
    /// For each `advance`, its 32-bit byte offset from its root, as a value of the new function.
    offsets_from_root: PerValue<Option<Value>>,
    narrow_accesses: NarrowAccesses,
    has_one_workgroup_variable: bool,
    /// Consecutive stores with the same guard, held back so that they can share one conditional block.
    pending: Option<(Value, Vec<PendingStore>)>,
}

pub fn resolve_accesses(shader: &Shader, origins: &Origins, plan: &RoundPlan) -> Function {
    let function = shader.entry();
    let mut lowering = AccessLowering {
        r: Rewriter::new(function, OptLevel::Fold),
        shader,
        origins,
        plan,
        chains: PerValue::new(function, AddressChain { root: Value(0), constant: None }),
        offsets_from_root: PerValue::new(function, None),
        narrow_accesses: NarrowAccesses::default(),
        has_one_workgroup_variable: shader.variables.iter().filter(|each| each.mode == Mode::Workgroup).count() == 1,
        pending: None,
    };
    function.values().for_each(|value| lowering.analyze(value));
    function.values().for_each(|value| lowering.instruction(value));
    lowering.r.b.finish()
}

fn site(function: &Function, access: Value) -> Option<AccessPointer> {
    let is_access = matches!(function[access].op, Op::Load | Op::Store | Op::Atomic);
    let pointer = *function.args(access).first().filter(|_| is_access)?;
    let site = match function.matches(pointer, Op::DerefMember) {
        Some([deref]) => AccessPointer { deref, member: function[pointer].imm as u32 },
        None => AccessPointer { deref: pointer, member: 0 },
    };
    (function[site.deref].op == Op::DerefAddress).then_some(site)
}

impl AccessLowering<'_> {
    /// The first pass: finds each address's chain, and notes the narrow accesses to variables.
    fn analyze(&mut self, value: Value) {
        let function = self.r.old;
        let (inst, args) = (&function[value], function.args(value));
        self.chains[value] = match inst.op {
            Op::DerefAddress => self.chains[args[0]],
            Op::Advance => {
                let bytes = function.constant(args[1]).map(|index| index.wrapping_mul(inst.imm) as u32);
                let parent = self.chains[args[0]];
                AddressChain {
                    constant: parent.constant.zip(bytes).map(|(at, bytes)| at.wrapping_add(bytes)),
                    ..parent
                }
            }
            _ => AddressChain { root: value, constant: Some(0) },
        };
        if let Some(site) = site(function, value)
            && let Provenance::Variable(variable) = self.origins.of[site.deref].provenance
        {
            let ty = if inst.op == Op::Store { function[args[1]].ty } else { inst.ty };
            self.narrow_accesses.note(variable, self.constant_offset(site), ty);
        }
    }

    /// The offset of an access in its variable, if that is constant.
    fn constant_offset(&self, site: AccessPointer) -> Option<u32> {
        let chain = self.chains[site.deref];
        Some(chain.constant.filter(|_| self.r.old[chain.root].op == Op::AddressOf)?.wrapping_add(site.member))
    }

    /// Whether this round resolves the memory that `value` points into.
    fn is_resolved(&self, value: Value) -> bool {
        let is_placed = |variable: u32| self.plan.starts[variable as usize].is_some();
        self.plan.stack_and_data.is_some()
            || matches!(self.origins.of[value].provenance, Provenance::Variable(it) if is_placed(it))
    }

    fn instruction(&mut self, value: Value) {
        let function = self.r.old;
        let (inst, site) = (&function[value], site(function, value).filter(|site| self.is_resolved(site.deref)));
        if !matches!(inst.op, Op::DerefMember | Op::Const | Op::Nop) && (inst.op != Op::Store || site.is_none()) {
            self.flush();
        }
        if !self.r.visit(value) {
            return;
        }
        let new = match (inst.op, site) {
            (_, Some(site)) => self.access(value, site),
            (Op::Check, _)
                if let [deref] = *function.args(value)
                    && function[deref].op == Op::DerefAddress
                    && self.is_resolved(deref) =>
            {
                self.check(deref, inst.imm)
            }
            (Op::AddressOf, _) if let Some(start) = self.plan.starts[inst.imm as usize] => {
                self.r.b.constant(inst.ty, start)
            }
            (Op::Advance, _) if self.is_resolved(value) => {
                let (args, before) = (self.r.args(value), self.sum(function.args(value)[0]));
                let b = &mut self.r.b;
                let index = b.uconvert(Type::I32, args[1]);
                let [short, bytes] = [index, args[1]].map(|index| b.with_constant(Op::Imul, index, inst.imm));
                self.offsets_from_root[value] =
                    Some(if b.as_constant(before) == Some(0) { short } else { b.iadd(before, short) });
                b.iadd(args[0], bytes)
            }
            _ => return self.r.copy(value),
        };
        self.r.set(value, new);
    }

    /// Gives a [`crate::ir::Check::Address`] its operands.
    fn check(&mut self, deref: Value, site: u64) -> Value {
        let (ty, source) = (self.plan.addresses.ty(), self.origins.of[deref].provenance);
        let (start, variable) = match source {
            Provenance::Variable(at) if let Some(start) = self.plan.starts[at as usize] => (Some(start), at),
            Provenance::Region(region) => (Some(self.plan.addresses.start(region)), u32::MAX),
            _ => (None, u32::MAX),
        };
        let stack = self.plan.stack_and_data.map_or(0, |[stack, _]| self.shader.variables[stack as usize].size);
        let (address, root) = (self.r.get(self.r.old.args(deref)[0]), self.r.get(self.chains[deref].root));
        let b = &mut self.r.b;
        let args = [address, start.map_or(root, |start| b.constant(ty, start)), b.i32(variable), b.i32(stack)];
        b.emit(Op::Check, Type::Void, &args, site)
    }

    /// The 32-bit offset of an address from its root.
    fn sum(&mut self, address: Value) -> Value {
        self.offsets_from_root[address].unwrap_or_else(|| self.r.b.i32(0))
    }

    /// Emits an access once for each mode that its address may be in, each under its guard.
    fn access(&mut self, value: Value, site: AccessPointer) -> Value {
        let inst = self.r.old[value];
        let (operands, named) = (self.r.args(value), inst.access());
        let operands = &operands[1..];
        let ty = if inst.op == Op::Store { self.r.b.ty(operands[0]) } else { inst.ty };
        let modes = self.origins.of[site.deref].modes.reached_as(named.mode);
        let (is_narrowed, mut result) = (modes.clone().count() == 1, self.r.b.constant(ty, 0));
        for mode in modes {
            let mut guarded = self.guarded(site, mode);
            guarded.offset = self.r.b.with_constant(Op::Iadd, guarded.offset, site.member.into());
            let run = |b: &mut Builder, result: Value, access: &dyn Fn(&mut Builder) -> Option<Value>| {
                b.when(guarded.guard, &[result], |b| Values::from_slice(&[access(b).unwrap_or(result)]))[0]
            };
            if mode == Mode::Function {
                self.flush();
                let location = self.private_location(site, guarded.offset);
                result = run(&mut self.r.b, result, &|b| location.access(b, &inst, operands));
                continue;
            }
            let pointer = self.pointer(&guarded, named.mode);
            let plain = self.r.b.access(pointer, ty);
            let access = Access { atomic: named.atomic, volatile: named.volatile, ..plain };
            let args: Values = [pointer].into_iter().chain(operands.iter().copied()).collect();
            let emit = |b: &mut Builder| b.emit(inst.op, inst.ty, &args, access.encode());
            match inst.op {
                Op::Store => self.defer(guarded.guard, [pointer, operands[0]], access),
                // Any load is safe, so it runs unconditionally, which lets it merge with its neighbours. Not in checked
                // mode, which would take a disabled load for one that the shader made.
                Op::Load if is_narrowed && self.shader.checks.is_none() => {
                    let loaded = emit(&mut self.r.b);
                    result = self.r.b.select(guarded.guard, loaded, result);
                }
                _ => result = run(&mut self.r.b, result, &|b| Some(emit(b))),
            }
        }
        result
    }

    fn private_location(&self, site: AccessPointer, offset: Value) -> PrivateLocation {
        let (variable, is_split) = match (self.plan.stack_and_data, self.origins.of[site.deref].provenance) {
            (Some([stack, _]), _) => (stack, true),
            (None, Provenance::Variable(variable)) => {
                (variable.into(), self.narrow_accesses.splits(variable, self.constant_offset(site)))
            }
            _ => unreachable!("only the last round deals with unknown addresses"),
        };
        PrivateLocation { variable, variable_size: self.shader.variables[variable as usize].size, offset, is_split }
    }

    fn pointer(&mut self, guarded: &GuardedPointer, named: Mode) -> Value {
        let b = &mut self.r.b;
        match (guarded.mode, self.plan.stack_and_data) {
            (Mode::Constant, Some([_, data])) => {
                let start = b.variable(Mode::Constant, data);
                b.emit(Op::DerefElement, b.ty(start), &[start, guarded.offset], 1)
            }
            (mode, _) => {
                b.pack(Type::Ptr(if named == Mode::Uniform { named } else { mode }), guarded.offset, guarded.handle)
            }
        }
    }

    /// Where a `deref_address` points, supposing that it is into memory of `mode`.
    fn guarded(&mut self, site: AccessPointer, mode: Mode) -> GuardedPointer {
        let (function, addresses) = (self.r.old, self.plan.addresses);
        let (old_address, old_root) = (function.args(site.deref)[0], self.chains[site.deref].root);
        let (root, sum, source) = (self.r.get(old_root), self.sum(old_address), self.origins.of[site.deref].provenance);
        let b = &mut self.r.b;
        let variable = match source {
            Provenance::Variable(at) => {
                self.plan.starts[at as usize].map(|start| (&self.shader.variables[at as usize], start))
            }
            _ => None,
        };
        let known = variable.map_or(root, |(_, start)| b.constant(addresses.ty(), start));
        let known = if let Provenance::Region(region) = source {
            b.constant(addresses.ty(), addresses.start(region))
        } else {
            known
        };
        let region = addresses.region(b, known);
        let mut guard = match mode {
            Mode::Function => b.with_constant(Op::Ieq, region, AddressFormat::PRIVATE.into()),
            Mode::Workgroup => b.with_constant(Op::Ieq, region, AddressFormat::WORKGROUP.into()),
            Mode::Constant => b.with_constant(Op::Ieq, region, AddressFormat::CONSTANT.into()),
            _ => {
                let first = b.i32(AddressFormat::GLOBALS);
                b.ule(first, region)
            }
        };
        let top = b.with_constant(Op::Shl, region, (addresses.offset_bits % 32).into());
        let mut offset = b.uconvert(Type::I32, root);
        if addresses.ty() == Type::I32 {
            offset = b.isub(offset, top);
        }
        offset = b.iadd(sum, offset);

        if let Some((variable, start)) = variable {
            let within = b.with_constant(Op::Isub, offset, start % addresses.start(1));
            if self.plan.stack_and_data.is_none() {
                // Pointers into private memory are bounded by their variable when they are lowered.
                return GuardedPointer { mode, handle: region, offset: within, guard };
            }
            if mode != Mode::Workgroup || !self.has_one_workgroup_variable {
                let room = (u64::from(variable.size) + 1).saturating_sub(function[site.deref].imm);
                let fits = b.with_constant(Op::Ult, within, room.min(u32::MAX.into()));
                guard = b.and(guard, fits);
            }
        }
        if addresses.ty() == Type::I64 && (mode == Mode::Global || function[old_root].op != Op::AddressOf) {
            let has_high_word = self.has_high_word(old_address, top);
            guard = self.r.b.and(guard, has_high_word);
        }
        GuardedPointer { mode, handle: region, offset, guard }
    }

    /// Emits a test that the high word of an address is `top`, which means that its offset fits in 32 bits.
    fn has_high_word(&mut self, address: Value, top: Value) -> Value {
        let function = self.r.old;
        // The usual address is `argument[index].member` with a 32-bit index, and then a test of the index is enough.
        let (element, member) = match function.matches_constant(address, Op::Advance) {
            Some((element, index)) => (element, index.wrapping_mul(function[address].imm)),
            None => (address, 0),
        };
        if let Some([root, index]) = function.matches(element, Op::Advance)
            && let (stride, op @ (Op::Sconvert | Op::Uconvert)) = (function[element].imm, function[index].op)
            && let [short] = *function.args(index)
            && function[short].ty == Type::I32
            && member < stride
            && function.constant(root).is_some_and(|root| Some(root) == self.r.b.as_constant(top).map(|top| top << 32))
        {
            let max = if op == Op::Sconvert { 1 << 31 } else { u32::MAX.into() };
            let short = self.r.get(short);
            return self.r.b.with_constant(Op::Ult, short, ((1 << 32) / stride).min(max));
        }
        let address = self.r.get(address);
        let high = self.r.b.high(address);
        self.r.b.ieq(high, top)
    }

    /// Adds a store to the pending ones.
    fn defer(&mut self, guard: Value, args: [Value; 2], access: Access) {
        if self.pending.as_ref().is_some_and(|&(other, _)| other != guard) {
            self.flush();
        }
        self.pending.get_or_insert((guard, Vec::new())).1.push((args, access));
    }

    /// Emits the pending stores under their guard.
    fn flush(&mut self) {
        let Some((guard, stores)) = self.pending.take() else { return };
        self.r.b.when(guard, &[], |b| {
            stores.iter().for_each(|(args, access)| _ = b.emit(Op::Store, Type::Void, args, access.encode()));
            Values::new()
        });
    }
}
