//! Turns the primitives that rays meet into candidates and committed hits, under the ray flags and instance flags.

use super::Fault;
use super::layout::{Bvh, LeafHeader, PrimitiveKey};
use super::packet::{LANES, Lanes, PerRay};
use super::traversal::Intervals;
use super::triangle::{PacketShear, TriangleHit, TriangleLeaf};
use crate::simd::bits;
use fearless_simd::Simd;
use tachylite::abi::rays::{BACK_FACE, FRONT_FACE, Hit, Query};
use tachylite::spirv::RayFlags;

// Vulkan's geometry instance flags.
const NO_FACE_CULLING: u32 = 1;
const FLIP_FACING: u32 = 2;
const FORCE_OPAQUE: u32 = 4;
const FORCE_NO_OPAQUE: u32 = 8;

/// The queries of a packet.
pub struct PacketQueries<'a, 'q> {
    pub queries: &'a mut [&'q mut Query],
    pub intervals: Intervals,
    pub flags: PerRay<u32>,
    pub cull_masks: PerRay<u32>,
}

/// A packet in one instance.
pub struct InstanceHits<'a, 'p, 'q> {
    pub packet: &'a mut PacketQueries<'p, 'q>,
    pub tree: Bvh<'a>,
    pub instance: u32,
    pub instance_flags: u32,
}

impl InstanceHits<'_, '_, '_> {
    /// Tests a leaf's triangles, from the one numbered `first` on.
    #[inline(always)]
    pub fn triangles<S: Simd>(
        &mut self,
        shear: &PacketShear<S>,
        offset: u32,
        first: u32,
        lanes: Lanes,
    ) -> Result<(), Fault> {
        let leaf = TriangleLeaf::new(self.tree.bytes, offset).ok_or(Fault::Damaged)?;
        // Testing a packet against two triangles costs about as much as one ray against a leaf. A resumed ray is always
        // alone.
        if lanes.count_ones() as usize > 1 + leaf.count / 2 {
            for index in 0..leaf.count {
                let (sheared, may_hit) = shear.filter_together(leaf, index);
                let lanes = lanes & may_hit & self.packet.intervals.active;
                if lanes == 0 {
                    continue;
                }
                let found = shear.intersect_together(&sheared);
                for lane in bits(lanes & found.may_be_within(&self.packet.intervals)) {
                    self.triangle(leaf, index, lane, |has_all_edges| found.hit(&sheared, lane, has_all_edges));
                }
            }
            return Ok(());
        }
        for lane in bits(lanes) {
            let (sheared, may_hit) = shear.filter_alone(leaf, lane);
            for index in bits(may_hit & u32::MAX.unbounded_shl(first)) {
                self.triangle(leaf, index, lane, |has_all_edges| {
                    shear.intersect_alone(&sheared, index, lane, has_all_edges)
                });
                if self.packet.intervals.active >> lane & 1 == 0 {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Commits a ray's hit on a triangle or makes it the candidate, if `intersect` finds one and it is not culled.
    #[inline(always)]
    fn triangle(
        &mut self,
        leaf: TriangleLeaf,
        index: usize,
        lane: usize,
        intersect: impl FnOnce(bool) -> Option<TriangleHit>,
    ) {
        let (id, flags) = (leaf.primitive(index), self.flags(lane));
        let Some(is_opaque) = self.opacity(id, flags) else { return };
        let Some(TriangleHit { t, barycentrics, is_front }) = intersect(is_opaque) else { return };
        let (kind, culling) = match is_front != (self.instance_flags & FLIP_FACING != 0) {
            true => (FRONT_FACE, RayFlags::CULL_FRONT_FACING_TRIANGLES_KHR),
            false => (BACK_FACE, RayFlags::CULL_BACK_FACING_TRIANGLES_KHR),
        };
        let is_culled = flags.contains(culling) & (self.instance_flags & NO_FACE_CULLING == 0);
        let hit = self.hit(Hit::TRIANGLE, id, is_opaque, lane);
        if is_culled | !((self.packet.intervals.near[lane % LANES] < t) & (t < hit.t)) {
            return;
        }
        let (vertices, coordinate_stride) =
            (leaf.offset + leaf.first_coordinate(index) as u32, leaf.row_bytes() as u32);
        let hit = Hit { t, barycentrics, kind, vertices, coordinate_stride, ..hit };
        if !is_opaque {
            return self.suspend(lane, hit, [leaf.offset, index as u32 + 1]);
        }
        (self.packet.queries[lane].committed, self.packet.intervals.far[lane % LANES]) = (hit, t);
        self.packet.intervals.active &= !(Lanes::from(flags.contains(RayFlags::TERMINATE_ON_FIRST_HIT_KHR)) << lane);
    }

    /// Makes the box of a leaf the candidate of each ray that does not cull it.
    pub fn aabb(&mut self, leaf: u32, lanes: Lanes) {
        let id = self.tree.bytes.get_or_zero(leaf as usize + LeafHeader::id(0));
        for lane in bits(lanes) {
            if let Some(is_opaque) = self.opacity(id, self.flags(lane)) {
                self.suspend(lane, self.hit(Hit::BOX, id, is_opaque, lane), [leaf, 1]);
            }
        }
    }

    #[inline(always)]
    fn flags(&self, lane: usize) -> RayFlags {
        RayFlags::from_bits_retain(self.packet.flags[lane % LANES])
    }

    /// Whether a primitive is opaque, or `None` if the ray flags cull it for its opacity.
    #[inline(always)]
    fn opacity(&self, id: PrimitiveKey, flags: RayFlags) -> Option<bool> {
        let is_opaque = if flags.intersects(RayFlags::OPAQUE_KHR | RayFlags::NO_OPAQUE_KHR) {
            flags.contains(RayFlags::OPAQUE_KHR)
        } else if self.instance_flags & (FORCE_OPAQUE | FORCE_NO_OPAQUE) != 0 {
            self.instance_flags & FORCE_OPAQUE != 0
        } else {
            id.is_opaque()
        };
        let culling = if is_opaque { RayFlags::CULL_OPAQUE_KHR } else { RayFlags::CULL_NO_OPAQUE_KHR };
        (!flags.contains(culling)).then_some(is_opaque)
    }

    /// A hit at the ray's present end.
    #[inline(always)]
    fn hit(&self, shape: u32, id: PrimitiveKey, is_opaque: bool, lane: usize) -> Hit {
        let (t, instance, is_opaque) = (self.packet.queries[lane].committed.t, self.instance, is_opaque.into());
        Hit { shape, t, instance, geometry: id.geometry(), primitive: id.primitive, is_opaque, ..Hit::default() }
    }

    #[inline(always)]
    fn suspend(&mut self, lane: usize, candidate: Hit, cursor: [u32; 2]) {
        let query = &mut *self.packet.queries[lane];
        (query.progress, query.candidate, query.cursor) = (Query::SUSPENDED, candidate, cursor);
        self.packet.intervals.active &= !(1 << lane);
    }
}
