//! Rewrites the accesses whose memory a round has settled.
//!
//! An address is a *root* and the `advance`s after it. The root picks the memory and the rest only adds to a 32-bit
//! offset, so lanes that share a root share a buffer, and consecutive indices stay consecutive. What that offset
//! cannot show, such as an index that is 2^32 too large, is left to a *guard*, which turns the access off.

use super::Plan;
use super::origins::{Origins, Source};
use super::words::{Pieces, Place};
use crate::ir::{Access, Addresses, Builder, Effort, Function, Mode, Op, PerValue, Rewriter, Shader, Type};
use crate::ir::{Value, Values};

/// How an address or a pointer derives from its root.
#[derive(Clone, Copy)]
struct Chain {
    root: Value,
    /// The bytes from there, if they are constant.
    constant: Option<u32>,
}

/// What an access goes through: a `deref_address`, and a constant offset from it.
#[derive(Clone, Copy)]
struct Site {
    deref: Value,
    member: u32,
}

/// Memory of one mode, and a place in it.
struct Target {
    mode: Mode,
    handle: Value,
    offset: Value,
    guard: Value,
}

/// The operands and the immediate of a `store`.
type Store = ([Value; 2], Access);

struct Resolver<'a> {
    r: Rewriter<'a>,
    shader: &'a Shader,
    origins: &'a Origins,
    plan: &'a Plan,
    chains: PerValue<Chain>,
    /// For each `advance`, the new 32-bit value of the bytes from its root.
    sums: PerValue<Option<Value>>,
    pieces: Pieces,
    has_one_workgroup_variable: bool,
    /// Stores that wait for their neighbours, to share the block of this guard with them.
    pending: Option<(Value, Vec<Store>)>,
}

pub fn resolve_accesses(shader: &Shader, origins: &Origins, plan: &Plan) -> Function {
    let function = shader.entry();
    let mut resolver = Resolver {
        r: Rewriter::new(function, Effort::Fold),
        shader,
        origins,
        plan,
        chains: PerValue::new(function, Chain { root: Value(0), constant: None }),
        sums: PerValue::new(function, None),
        pieces: Pieces::default(),
        has_one_workgroup_variable: shader.variables.iter().filter(|each| each.mode == Mode::Workgroup).count() == 1,
        pending: None,
    };
    function.values().for_each(|value| resolver.survey(value));
    function.values().for_each(|value| resolver.instruction(value));
    resolver.r.b.finish()
}

fn site(function: &Function, access: Value) -> Option<Site> {
    let is_access = matches!(function[access].op, Op::Load | Op::Store | Op::Atomic);
    let pointer = *function.args(access).first().filter(|_| is_access)?;
    let site = match function.matches(pointer, Op::DerefMember) {
        Some([deref]) => Site { deref, member: function[pointer].imm as u32 },
        None => Site { deref: pointer, member: 0 },
    };
    (function[site.deref].op == Op::DerefAddress).then_some(site)
}

impl Resolver<'_> {
    fn survey(&mut self, value: Value) {
        let function = self.r.old;
        let (inst, args) = (&function[value], function.args(value));
        self.chains[value] = match inst.op {
            Op::DerefAddress => self.chains[args[0]],
            Op::Advance => {
                let bytes = function.constant(args[1]).map(|index| index.wrapping_mul(inst.imm) as u32);
                let parent = self.chains[args[0]];
                Chain { constant: parent.constant.zip(bytes).map(|(at, bytes)| at.wrapping_add(bytes)), ..parent }
            }
            _ => Chain { root: value, constant: Some(0) },
        };
        if let Some(site) = site(function, value)
            && let Source::Variable(variable) = self.origins.of[site.deref].source
        {
            let ty = if inst.op == Op::Store { function[args[1]].ty } else { inst.ty };
            self.pieces.note(variable, self.constant_offset(site), ty);
        }
    }

    /// Where in its variable an access is, if that is constant.
    fn constant_offset(&self, site: Site) -> Option<u32> {
        let chain = self.chains[site.deref];
        Some(chain.constant.filter(|_| self.r.old[chain.root].op == Op::AddressOf)?.wrapping_add(site.member))
    }

    /// Whether this round deals with the memory that `value` points into.
    fn is_settled(&self, value: Value) -> bool {
        let is_placed = |variable: u32| self.plan.starts[variable as usize].is_some();
        self.plan.wholes.is_some() || matches!(self.origins.of[value].source, Source::Variable(it) if is_placed(it))
    }

    fn instruction(&mut self, value: Value) {
        let function = self.r.old;
        let (inst, site) = (&function[value], site(function, value).filter(|site| self.is_settled(site.deref)));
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
                    && self.is_settled(deref) =>
            {
                self.check(deref, inst.imm)
            }
            (Op::AddressOf, _) if let Some(start) = self.plan.starts[inst.imm as usize] => {
                self.r.b.constant(inst.ty, start)
            }
            (Op::Advance, _) if self.is_settled(value) => {
                let (args, before) = (self.r.args(value), self.sum(function.args(value)[0]));
                let b = &mut self.r.b;
                let index = b.uconvert(Type::I32, args[1]);
                let [short, bytes] = [index, args[1]].map(|index| b.with_constant(Op::Imul, index, inst.imm));
                self.sums[value] = Some(if b.as_constant(before) == Some(0) { short } else { b.iadd(before, short) });
                b.iadd(args[0], bytes)
            }
            _ => return self.r.copy(value),
        };
        self.r.set(value, new);
    }

    /// Gives a [`crate::ir::Check::Address`] its operands.
    fn check(&mut self, deref: Value, site: u64) -> Value {
        let (ty, source) = (self.plan.addresses.ty(), self.origins.of[deref].source);
        let (start, variable) = match source {
            Source::Variable(at) if let Some(start) = self.plan.starts[at as usize] => (Some(start), at),
            Source::Region(region) => (Some(self.plan.addresses.start(region)), u32::MAX),
            _ => (None, u32::MAX),
        };
        let stack = self.plan.wholes.map_or(0, |[stack, _]| self.shader.variables[stack as usize].size);
        let (address, root) = (self.r.get(self.r.old.args(deref)[0]), self.r.get(self.chains[deref].root));
        let b = &mut self.r.b;
        let args = [address, start.map_or(root, |start| b.constant(ty, start)), b.i32(variable), b.i32(stack)];
        b.emit(Op::Check, Type::Void, &args, site)
    }

    fn sum(&mut self, address: Value) -> Value {
        self.sums[address].unwrap_or_else(|| self.r.b.i32(0))
    }

    fn access(&mut self, value: Value, site: Site) -> Value {
        let inst = self.r.old[value];
        let (operands, named) = (self.r.args(value), inst.access());
        let operands = &operands[1..];
        let ty = if inst.op == Op::Store { self.r.b.ty(operands[0]) } else { inst.ty };
        let modes = self.origins.of[site.deref].modes.reached_as(named.mode);
        let (is_narrowed, mut result) = (modes.clone().count() == 1, self.r.b.constant(ty, 0));
        for mode in modes {
            let mut target = self.target(site, mode);
            target.offset = self.r.b.with_constant(Op::Iadd, target.offset, site.member.into());
            let run = |b: &mut Builder, result: Value, access: &dyn Fn(&mut Builder) -> Option<Value>| {
                b.when(target.guard, &[result], |b| Values::from_slice(&[access(b).unwrap_or(result)]))[0]
            };
            if mode == Mode::Function {
                self.flush();
                let place = self.private_place(site, target.offset);
                result = run(&mut self.r.b, result, &|b| place.access(b, &inst, operands));
                continue;
            }
            let pointer = self.pointer(&target, named.mode);
            let plain = self.r.b.access(pointer, ty);
            let access = Access { atomic: named.atomic, volatile: named.volatile, ..plain };
            let args: Values = [pointer].into_iter().chain(operands.iter().copied()).collect();
            let emit = |b: &mut Builder| b.emit(inst.op, inst.ty, &args, access.encode());
            match inst.op {
                Op::Store => self.defer(target.guard, [pointer, operands[0]], access),
                // Every read is safe, and one that is not in a block can be merged with its neighbours.
                // Checked mode would take one that is turned off for the shader's own.
                Op::Load if is_narrowed && self.shader.checks.is_none() => {
                    let loaded = emit(&mut self.r.b);
                    result = self.r.b.select(target.guard, loaded, result);
                }
                _ => result = run(&mut self.r.b, result, &|b| Some(emit(b))),
            }
        }
        result
    }

    fn private_place(&self, site: Site, offset: Value) -> Place {
        let (variable, is_split) = match (self.plan.wholes, self.origins.of[site.deref].source) {
            (Some([stack, _]), _) => (stack, true),
            (None, Source::Variable(variable)) => {
                (variable.into(), self.pieces.splits(variable, self.constant_offset(site)))
            }
            _ => unreachable!("only the last round deals with unknown addresses"),
        };
        Place { variable, variable_size: self.shader.variables[variable as usize].size, offset, is_split }
    }

    fn pointer(&mut self, target: &Target, named: Mode) -> Value {
        let b = &mut self.r.b;
        match (target.mode, self.plan.wholes) {
            (Mode::Constant, Some([_, data])) => {
                let start = b.variable(Mode::Constant, data);
                b.emit(Op::DerefElement, b.ty(start), &[start, target.offset], 1)
            }
            (mode, _) => {
                b.pack(Type::Ptr(if named == Mode::Uniform { named } else { mode }), target.offset, target.handle)
            }
        }
    }

    /// Where a `deref_address` points, supposing that it is into memory of `mode`.
    fn target(&mut self, site: Site, mode: Mode) -> Target {
        let (function, addresses) = (self.r.old, self.plan.addresses);
        let (old_address, old_root) = (function.args(site.deref)[0], self.chains[site.deref].root);
        let (root, sum, source) = (self.r.get(old_root), self.sum(old_address), self.origins.of[site.deref].source);
        let b = &mut self.r.b;
        let variable = match source {
            Source::Variable(at) => {
                self.plan.starts[at as usize].map(|start| (&self.shader.variables[at as usize], start))
            }
            _ => None,
        };
        let known = variable.map_or(root, |(_, start)| b.constant(addresses.ty(), start));
        let known = if let Source::Region(region) = source {
            b.constant(addresses.ty(), addresses.start(region))
        } else {
            known
        };
        let region = addresses.region(b, known);
        let mut guard = match mode {
            Mode::Function => b.with_constant(Op::Ieq, region, Addresses::PRIVATE.into()),
            Mode::Workgroup => b.with_constant(Op::Ieq, region, Addresses::WORKGROUP.into()),
            Mode::Constant => b.with_constant(Op::Ieq, region, Addresses::CONSTANT.into()),
            _ => {
                let first = b.i32(Addresses::GLOBALS);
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
            if self.plan.wholes.is_none() {
                // Pointers into private memory are bounded by their variable when they are lowered.
                return Target { mode, handle: region, offset: within, guard };
            }
            if mode != Mode::Workgroup || !self.has_one_workgroup_variable {
                let room = (u64::from(variable.size) + 1).saturating_sub(function[site.deref].imm);
                let fits = b.with_constant(Op::Ult, within, room.min(u32::MAX.into()));
                guard = b.and(guard, fits);
            }
        }
        if addresses.ty() == Type::I64 && (mode == Mode::Global || function[old_root].op != Op::AddressOf) {
            let is_near = self.is_near(old_address, top);
            guard = self.r.b.and(guard, is_near);
        }
        Target { mode, handle: region, offset, guard }
    }

    /// Whether the high word of an address is `top`.
    fn is_near(&mut self, address: Value, top: Value) -> Value {
        let function = self.r.old;
        // The usual address is a member of an element of an argument, and then the 32-bit index says it all.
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
            let most = if op == Op::Sconvert { 1 << 31 } else { u32::MAX.into() };
            let short = self.r.get(short);
            return self.r.b.with_constant(Op::Ult, short, ((1 << 32) / stride).min(most));
        }
        let address = self.r.get(address);
        let high = self.r.b.high(address);
        self.r.b.ieq(high, top)
    }

    fn defer(&mut self, guard: Value, args: [Value; 2], access: Access) {
        if self.pending.as_ref().is_some_and(|&(other, _)| other != guard) {
            self.flush();
        }
        self.pending.get_or_insert((guard, Vec::new())).1.push((args, access));
    }

    fn flush(&mut self) {
        let Some((guard, stores)) = self.pending.take() else { return };
        self.r.b.when(guard, &[], |b| {
            stores.iter().for_each(|(args, access)| _ = b.emit(Op::Store, Type::Void, args, access.encode()));
            Values::new()
        });
    }
}
