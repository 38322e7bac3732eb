//! Which values are in which registers at a label, and the copies that make it so on each edge.

use super::{Allocator, Copy, Loop, NOWHERE, as_set, in_register, members, registers_of};
use crate::x86::machine::{Class, Code, Inst, Opcode, Place, Reg};
use rustc_hash::FxHashMap;

type Contents = [Reg; 32];

pub(super) struct Labels {
    /// The edges to each label that lies ahead, with what the registers held there.
    waiting: Vec<Vec<(usize, Contents)>>,
    /// What the registers hold at the head of each loop.
    heads: FxHashMap<usize, Contents>,
}

impl Labels {
    pub fn new(code: &Code) -> Self {
        Self { waiting: vec![Vec::new(); code.labels.len()], heads: FxHashMap::default() }
    }
}

fn find(contents: &Contents, reg: Reg) -> u8 {
    contents.iter().position(|&held| held == reg).map_or(NOWHERE, |register| register as u8)
}

impl Allocator<'_> {
    /// Notes an edge that leaves from here.
    pub(super) fn depart(&mut self, edge: usize) {
        let (label, contents) = (self.code.edges[edge].label, self.contents);
        match self.labels.heads.remove(&label) {
            Some(head) => self.connect(edge, &contents, &head),
            None => self.labels.waiting[label].push((edge, contents)),
        }
    }

    pub(super) fn arrive(&mut self, inst: &Inst<Reg>) {
        let (code, label) = (self.code, inst.imm as usize);
        let edges = std::mem::take(&mut self.labels.waiting[label]);
        members(self.occupied).for_each(|register| self.vacate(register));
        self.insts.push(super::Placed {
            inst: Inst { op: inst.op, dst: Place::None, src: Default::default(), imm: inst.imm },
            defines: Reg::NONE,
        });
        // The last edge is the one that falls through, if any does, so it gets its way.
        let Some(&(last_edge, last)) = edges.last() else { return };
        let passed = &code.lists[code.edges[last_edge].args.clone()];
        let params = code.params(label).iter().zip(passed).map(|(&param, &arg)| (param, find(&last, arg)));
        let is_live = |reg: Reg| reg != Reg::NONE && self.live.end[reg.index()] > self.position;
        let kept = (0..32).map(|register| (last[usize::from(register)], register));
        let kept = kept.filter(|&(reg, _)| is_live(reg) && edges.iter().all(|(_, contents)| contents.contains(&reg)));
        let (params, kept): (Vec<_>, Vec<_>) = (params.collect(), kept.collect());

        let is_loop = code.labels[label].is_loop;
        if is_loop {
            self.loops.push(Loop { start: self.position, end: self.live.edges_span[label].1, expected: 0 });
        }
        for class in [Class::Scalar, Class::Vector] {
            let of_class = |values: &[(Reg, u8)]| {
                values.iter().copied().filter(|&(reg, _)| self.class(reg) == class).collect::<Vec<_>>()
            };
            let (mut chosen, mut kept) = (of_class(&params), of_class(&kept));
            if is_loop {
                self.choose_for_loop(class, &mut chosen, &mut kept, &last);
            }
            kept.append(&mut chosen);
            let room = registers_of(class).count_ones() as usize;
            if kept.len() > room {
                kept.sort_by_cached_key(|&(reg, _)| self.distance(reg));
                kept.truncate(room);
            }
            self.settle(class, &kept);
        }
        for &param in code.params(label) {
            self.preferred[param.index()] = self.location[param.index()];
            self.carried_in_slot[param.index()] = is_loop && self.location[param.index()] == NOWHERE;
            if self.location[param.index()] != NOWHERE {
                self.push(Opcode::Arrive, in_register(self.location[param.index()]), Place::None, param);
            }
        }
        let here = self.contents;
        edges.iter().for_each(|(edge, contents)| self.connect(*edge, contents, &here));
        if let Some(current) = self.loops.last_mut().filter(|_| is_loop) {
            current.expected = self.occupied;
            self.labels.heads.insert(label, here);
        }
    }

    /// Gives each value a register: the one that it comes with, if that is still free.
    fn settle(&mut self, class: Class, values: &[(Reg, u8)]) {
        for &(reg, register) in values {
            if as_set(register) & !self.occupied != 0 {
                self.occupy(register, reg);
            }
        }
        for &(reg, _) in values {
            if self.location[reg.index()] == NOWHERE {
                let register = self.free_register(class, 0, as_set(self.preferred[reg.index()]));
                self.occupy(register, reg);
            }
        }
    }

    /// Cuts a loop's parameters down to those that get a register, and replaces `outer` by the values from outside
    /// that stay in one throughout: first those that the loop uses most, as far as its own values leave room.
    fn choose_for_loop(
        &self,
        class: Class,
        params: &mut Vec<(Reg, u8)>,
        outer: &mut Vec<(Reg, u8)>,
        before: &Contents,
    ) {
        let Loop { start, end, .. } = self.loops[self.loops.len() - 1];
        let pressure =
            self.live.pressure[start as usize..=end as usize].iter().map(|counts| counts[class as usize] as usize);
        let passing_through =
            (self.live.pressure[start as usize][class as usize] as usize).saturating_sub(params.len());
        let own = pressure.max().unwrap_or(0) - passing_through;
        let room = registers_of(class).count_ones() as usize;
        if own > room {
            let for_temporaries = own.saturating_sub(params.len()).clamp(2, room / 2);
            params.sort_by_cached_key(|&(reg, _)| self.distance(reg));
            params.truncate(room - for_temporaries);
        }

        let mut weights: FxHashMap<Reg, u32> = FxHashMap::default();
        for inst in &self.code.insts[start as usize..=end as usize] {
            for (at, &reg) in inst.src.iter().enumerate() {
                if reg.is_virtual() && self.live.start[reg.index()] < start && self.class(reg) == class {
                    let is_immediate = matches!(self.code.regs[reg.index()].home, Place::Immediate(_));
                    let is_flexible = inst.op.flexible_sources() >> at & 1 != 0;
                    *weights.entry(reg).or_default() += if is_flexible { u32::from(!is_immediate) } else { 3 };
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
        outer.extend(used.iter().map(|&(reg, _)| (reg, find(before, reg))));
    }

    /// Works out an edge's copies.
    fn connect(&mut self, edge: usize, from: &Contents, to: &Contents) {
        let code = self.code;
        let (params, args) = (code.params(code.edges[edge].label), &code.lists[code.edges[edge].args.clone()]);
        let place = |allocator: &mut Self, contents: &Contents, reg: Reg| match find(contents, reg) {
            NOWHERE => allocator.home(reg),
            register => in_register(register),
        };
        let moved =
            to.iter().zip(from).filter(|&(reg, before)| reg != before && reg.is_virtual() && !params.contains(reg));
        let pairs = moved.map(|(&reg, _)| (reg, reg)).chain(params.iter().copied().zip(args.iter().copied()));
        let copies = pairs.map(|(target, source)| Copy {
            class: self.class(target),
            to: place(self, to, target),
            from: place(self, from, source),
        });
        self.copies[edge] = copies.filter(|copy| copy.to != copy.from).collect();
    }
}
