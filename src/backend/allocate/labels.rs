//! Register allocation at control-flow joins: chooses which values are in which registers at each label, and resolves
//! each edge with the copies that bring that about.

use super::registers::{NO_REGISTER, as_set, members};
use super::{Move, OpenLoop, RegAllocator, RegisterState, Step};
use crate::backend::machine::Operand;
use crate::backend::operands::{Constraint, Location, MachineOp, Reg};
use crate::target::RegClass;
use rustc_hash::FxHashMap;

pub(super) struct JoinStates {
    /// For each label not reached yet, the edges to it so far, each with the register state at its source.
    waiting: Vec<Vec<(u32, RegisterState)>>,
    /// The register state at the header of each open loop.
    heads: FxHashMap<u32, RegisterState>,
}

impl JoinStates {
    pub fn new(labels: usize) -> Self {
        Self { waiting: vec![Vec::new(); labels], heads: FxHashMap::default() }
    }
}

impl<O: MachineOp> RegAllocator<'_, O> {
    /// The register that holds `reg` in some state, or `NO_REGISTER`.
    fn find(&self, state: &RegisterState, reg: Reg) -> u8 {
        state[..self.file.len].iter().position(|&held| held == reg).map_or(NO_REGISTER, |register| register as u8)
    }

    /// Handles an edge that leaves the current position. A back edge is resolved now, and a forward edge at its label.
    pub(super) fn leave_by_edge(&mut self, edge: u32) {
        let (label, contents) = (self.code.destination(edge), self.contents);
        match self.labels.heads.remove(&label) {
            Some(head) => self.resolve_edge(edge, &contents, &head),
            None => self.labels.waiting[label as usize].push((edge, contents)),
        }
    }

    /// Chooses the register state at a label, and resolves the forward edges to it.
    pub(super) fn enter_label(&mut self, label: u32) {
        let code = self.code;
        let edges = std::mem::take(&mut self.labels.waiting[label as usize]);
        members(self.occupied).for_each(|register| self.vacate(register));
        self.steps.push(Step::Inst(self.position));
        // Start from the last edge's state: if any edge falls through it is that one, and it should need no copies.
        let Some(&(last_edge, ref last)) = edges.last() else { return };
        let passed = code.params(label).iter().zip(code.args(last_edge));
        let params = passed.map(|(&param, &arg)| (param, self.find(last, arg)));
        let is_live = |reg: Reg| reg != Reg::NONE && !self.dies_here(reg);
        let kept = last[..self.file.len].iter().copied().zip(0u8..);
        let is_always_loaded = |reg| edges.iter().all(|(_, state)| state[..self.file.len].contains(&reg));
        let kept = kept.filter(|&(reg, _)| is_live(reg) && is_always_loaded(reg));
        let (params, kept): (Vec<_>, Vec<_>) = (params.collect(), kept.collect());

        let is_loop = code.is_loop(label);
        if is_loop {
            self.loops.push(OpenLoop {
                start: self.position,
                end: self.live.edges_span[label as usize].1,
                expected: 0,
            });
        }
        for class in RegClass::ALL {
            let room = self.file.of_class(class).count_ones() as usize;
            if room == 0 {
                continue;
            }
            let of_class = |values: &[(Reg, u8)]| {
                values.iter().copied().filter(|&(reg, _)| self.code.class(reg) == class).collect::<Vec<_>>()
            };
            let (mut chosen, mut kept) = (of_class(&params), of_class(&kept));
            if is_loop {
                self.choose_for_loop(class, &mut chosen, &mut kept, last);
            }
            kept.append(&mut chosen);
            if kept.len() > room {
                kept.sort_by_cached_key(|&(reg, _)| self.next_use_distance(reg));
                kept.truncate(room);
            }
            self.assign_registers(class, &kept);
        }
        for &param in code.params(label) {
            self.preferred[param.index()] = self.location[param.index()];
            self.carried_in_slot[param.index()] = is_loop && self.location[param.index()] == NO_REGISTER;
            if self.location[param.index()] != NO_REGISTER {
                self.spill(param);
            }
        }
        let here = self.contents;
        edges.iter().for_each(|(edge, contents)| self.resolve_edge(*edge, contents, &here));
        if let Some(current) = self.loops.last_mut().filter(|_| is_loop) {
            current.expected = self.occupied;
            self.labels.heads.insert(label, here);
        }
    }

    /// Gives each value a register, preferring the one that it is paired with in `values`.
    fn assign_registers(&mut self, class: RegClass, values: &[(Reg, u8)]) {
        for &(reg, register) in values {
            if as_set(register) & !self.occupied != 0 {
                self.occupy(register, reg);
            }
        }
        for &(reg, _) in values {
            if self.location[reg.index()] == NO_REGISTER {
                let register = self.free_register(class, 0, as_set(self.preferred[reg.index()]));
                self.occupy(register, reg);
            }
        }
    }

    /// Chooses what is in registers at a loop header. Cuts `params` down to those that get a register. Replaces `outer`
    /// by the values from outside that keep a register throughout, as far as the loop's own values leave room, with
    /// those that the loop uses most coming first.
    fn choose_for_loop(
        &self,
        class: RegClass,
        params: &mut Vec<(Reg, u8)>,
        outer: &mut Vec<(Reg, u8)>,
        before: &RegisterState,
    ) {
        let OpenLoop { start, end, .. } = self.loops[self.loops.len() - 1];
        let pressure =
            self.live.pressure[start as usize..=end as usize].iter().map(|counts| counts[class as usize] as usize);
        let passing_through =
            (self.live.pressure[start as usize][class as usize] as usize).saturating_sub(params.len());
        let own = pressure.max().unwrap_or(0) - passing_through;
        let room = self.file.of_class(class).count_ones() as usize;
        if own > room {
            let for_temporaries = own.saturating_sub(params.len()).max(2).min(room / 2);
            params.sort_by_cached_key(|&(reg, _)| self.next_use_distance(reg));
            params.truncate(room - for_temporaries);
        }

        let mut weights: FxHashMap<Reg, u32> = FxHashMap::default();
        for inst in &self.code.insts[start as usize..=end as usize] {
            for &Operand { reg, role } in self.code.operands(inst) {
                // A result starts inside the loop, so this finds only sources.
                if reg.is_virtual() && self.live.start[reg.index()] < start && self.code.class(reg) == class {
                    let is_immediate = matches!(self.code.regs[reg.index()].constant, Some(Location::Immediate(_)));
                    let may_be_memory = role.constraint == Constraint::Any;
                    *weights.entry(reg).or_default() += if may_be_memory { u32::from(!is_immediate) } else { 3 };
                }
            }
        }
        let mut used: Vec<_> = weights.into_iter().filter(|&(_, weight)| weight > 0).collect();
        used.sort_unstable_by_key(|&(reg, weight)| (std::cmp::Reverse(weight), reg));
        // One register stays free for whatever else the loop has to reload.
        let spare = room.saturating_sub(own + 1);
        used.truncate(spare);
        outer.retain(|&(reg, _)| used.iter().all(|&(chosen, _)| chosen != reg));
        outer.sort_by_key(|&(reg, _)| self.code.is_constant(reg));
        outer.truncate(spare - used.len());
        outer.extend(used.iter().map(|&(reg, _)| (reg, self.find(before, reg))));
    }

    /// Computes the parallel copy that turns state `from` into state `to` and passes the edge's arguments.
    fn resolve_edge(&mut self, edge: u32, from: &RegisterState, to: &RegisterState) {
        let code = self.code;
        let (params, args) = (code.params(code.destination(edge)), code.args(edge));
        let held = to[..self.file.len].iter().zip(from);
        let moved = held.filter(|&(reg, before)| reg != before && reg.is_virtual() && !params.contains(reg));
        let pairs = moved.map(|(&reg, _)| (reg, reg)).chain(params.iter().copied().zip(args.iter().copied()));
        let copies = pairs.map(|(destination, source)| Move {
            class: code.class(destination),
            to: self.place(destination, self.find(to, destination)),
            from: self.place(source, self.find(from, source)),
        });
        self.copies[edge as usize] = copies.filter(|copy| copy.to != copy.from).collect();
    }
}
