//! Advances ray queries through the top and bottom levels of an acceleration structure, a packet at a time. Ray tracing
//! pipelines trace their rays with it too.

use super::Fault;
use super::hits::{InstanceHits, PacketQueries};
use super::layout::{Bvh, GeometryType, LeafHeader, from_halves};
use super::packet::{LANES, Lanes, LocalRays};
use super::traversal::{Intervals, Traversal, TraversalStacks};
use super::triangle::PacketShear;
use crate::OutOfMemory;
use crate::memory::tables::AddressMap;
use crate::simd::{bits, vectorized_wide};
use crate::tasks::cancellation::CancelFlag;
use fearless_simd::{Level, f32x16, prelude::*, u32x16};
use std::cell::Cell;
use tachylite::abi::rays::{Instance, Query};
use tachylite::spirv::RayFlags;

thread_local! {
    /// For the top level and the bottom level. No shader runs during a traversal, so all levels of calls share them.
    static STACKS: Cell<Option<Box<[TraversalStacks; 2]>>> = const { Cell::new(None) };
}

pub struct Tracer<'a> {
    addresses: AddressMap<'a>,
    level: Level,
    flag: &'a CancelFlag,
    more_flags: u32,
    /// The structure that was last opened at each level, with its address. The next ray is likely to want the same.
    opened: [Option<(u64, Bvh<'a>)>; 2],
}

impl<'a> Tracer<'a> {
    /// `more_flags` adds to the flags of every ray.
    #[inline]
    pub fn new(addresses: AddressMap<'a>, level: Level, flag: &'a CancelFlag, more_flags: u32) -> Self {
        Self { addresses, level, flag, more_flags, opened: [None; 2] }
    }

    /// Traverses until each query has a candidate for a shader to judge, or is finished. Neighbours share a packet.
    pub fn proceed(&mut self, queries: &mut [&mut Query]) -> Result<(), Fault> {
        let mut stacks = STACKS.take().map_or_else(bytemuck::try_zeroed_box, Ok).map_err(|()| OutOfMemory)?;
        let outcome = queries
            .chunks_mut(LANES)
            .try_for_each(|packet| vectorized_wide!(self.level, simd => self.packet(simd, packet, &mut stacks)));
        STACKS.set(Some(stacks));
        outcome
    }

    #[inline(always)]
    fn packet<S: Simd>(
        &mut self,
        simd: S,
        queries: &mut [&mut Query],
        stacks: &mut [TraversalStacks; 2],
    ) -> Result<(), Fault> {
        let (mut origin, mut direction) = ([f32x16::splat(simd, 0.0); 3], [f32x16::splat(simd, 1.0); 3]);
        let intervals = Intervals { near: [0.0; _], far: [0.0; _], active: 0 };
        let mut packet = PacketQueries { queries, intervals, flags: [0; _], cull_masks: [0; _] };
        let (mut unfinished, mut suspended, mut structures) = (0, 0, [0; LANES]);
        for (lane, query) in packet.queries.iter_mut().enumerate().take(LANES) {
            let (progress, ray, far) =
                (std::mem::replace(&mut query.progress, Query::FINISHED), &query.ray, query.committed.t);
            for axis in 0..3 {
                (origin[axis][lane], direction[axis][lane]) = (ray.origin[axis], ray.direction[axis]);
            }
            packet.intervals.near[lane] = if ray.t_min > 0.0 { ray.t_min } else { 0.0 };
            packet.intervals.far[lane] = if far < f32::MAX { far } else { f32::MAX };
            packet.intervals.active |= Lanes::from(ray.t_min <= far) << lane;
            (packet.flags[lane], packet.cull_masks[lane]) = (ray.flags | self.more_flags, ray.cull_mask);
            structures[lane] = from_halves(ray.structure);
            unfinished |= Lanes::from(progress != Query::FINISHED) << lane;
            suspended |= Lanes::from(progress == Query::SUSPENDED) << lane;
        }
        let rays = LocalRays::new(origin, direction);
        packet.intervals.active &= rays.valid;
        // Suspended rays resume one by one, and the others start together if they share a structure.
        while let Some(first) = bits(unfinished).next() {
            let (address, mut lanes, is_resumed) = (structures[first], 1 << first, suspended >> first & 1 != 0);
            if !is_resumed {
                (0..LANES).for_each(|lane| lanes |= Lanes::from(structures[lane] == address) << lane);
                lanes &= unfinished & !suspended;
            }
            unfinished &= !lanes;
            // A null address has no structure, and that is no fault.
            if address != 0 {
                let tree = self.open(address, true)?;
                self.top_level(tree, &rays, &mut packet, lanes, is_resumed, stacks)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn open(&mut self, address: u64, is_top_level: bool) -> Result<Bvh<'a>, Fault> {
        match &mut self.opened[usize::from(is_top_level)] {
            Some((known, tree)) if *known == address => Ok(*tree),
            last => {
                let span = self.addresses.span(address);
                let tree = if is_top_level { Bvh::top_level(span) } else { Bvh::bottom_level(span, address) };
                Ok(last.insert((address, tree?)).1)
            }
        }
    }

    /// Traverses a top-level structure with `lanes`, of which there is only one if it `is_resumed`.
    #[inline(always)]
    fn top_level<S: Simd>(
        &mut self,
        tree: Bvh,
        rays: &LocalRays<S>,
        packet: &mut PacketQueries,
        lanes: Lanes,
        is_resumed: bool,
        [upper, lower]: &mut [TraversalStacks; 2],
    ) -> Result<(), Fault> {
        let (simd, first) = (rays.origin[0].simd, &packet.queries[lanes.trailing_zeros() as usize]);
        let mut resumed =
            is_resumed.then(|| (first.candidate.instance.wrapping_sub(LeafHeader::INSTANCE as u32), first.cursor));
        let any_order = having(simd, packet.flags, RayFlags::TERMINATE_ON_FIRST_HIT_KHR.bits());
        let mut traversal = Traversal::new(tree, rays, [lanes, any_order], upper, resumed.map(|(leaf, _)| leaf));
        loop {
            let ((leaf, lanes), cursor) = match resumed.take() {
                Some((leaf, cursor)) => ((leaf, lanes & packet.intervals.active), Some(cursor)),
                None => match traversal.next_leaf(&packet.intervals)? {
                    Some(found) if !self.flag.is_raised() => (found, None),
                    _ => return Ok(()),
                },
            };
            let offset = leaf as usize + LeafHeader::INSTANCE;
            let instance: Instance = tree.bytes.get(offset).ok_or(Fault::Damaged)?;
            let (address, lanes) =
                (from_halves(instance.structure), lanes & having(simd, packet.cull_masks, instance.mask));
            if lanes == 0 || address == 0 {
                continue;
            }
            let (tree, rays) = (self.open(address, false)?, rays.transformed(&instance.world_to_object));
            let skipped = match tree.geometry_type {
                GeometryType::Boxes => RayFlags::SKIP_AAB_BS_KHR,
                _ => RayFlags::SKIP_TRIANGLES_KHR,
            };
            let lanes = lanes & rays.valid & !having(simd, packet.flags, skipped.bits());
            if lanes != 0 {
                let traversal = Traversal::new(tree, &rays, [lanes, any_order], lower, cursor.map(|[leaf, _]| leaf));
                let hits = InstanceHits { packet, tree, instance: offset as u32, instance_flags: instance.flags };
                bottom_level(traversal, &rays, hits, cursor.map(|cursor| (cursor, lanes)))?;
            }
        }
    }
}

/// The lanes whose word has any of `bits`.
#[inline(always)]
fn having<S: Simd>(simd: S, words: [u32; LANES], bits: u32) -> Lanes {
    (u32x16::load_array(simd, words) & bits).simd_ne(0).to_bitmask() as Lanes
}

/// Tests the leaves that a traversal finds. A ray that is `resumed` first finishes the leaf of its cursor.
#[inline(always)]
fn bottom_level<S: Simd>(
    mut traversal: Traversal<S>,
    rays: &LocalRays<S>,
    mut hits: InstanceHits,
    mut resumed: Option<([u32; 2], Lanes)>,
) -> Result<(), Fault> {
    // Computed lazily, since many rays leave an instance without reaching a leaf.
    let mut shear = None;
    loop {
        let ([leaf, first], lanes) = match resumed.take() {
            Some(cursor) => cursor,
            None => match traversal.next_leaf(&hits.packet.intervals)? {
                Some((leaf, lanes)) => ([leaf, 0], lanes),
                None => return Ok(()),
            },
        };
        if hits.tree.geometry_type == GeometryType::Triangles {
            let shear = match shear {
                Some(ref known) => known,
                None => &*shear.insert(PacketShear::new(rays)),
            };
            hits.triangles(shear, leaf, first, lanes)?;
        } else if first == 0 {
            hits.aabb(leaf, lanes);
        }
    }
}
