//! Advances ray queries through the top and bottom levels of an acceleration structure, applying the ray flags and
//! instance flags. Ray tracing pipelines trace their rays with it too.

use super::Fault;
use super::layout::{Bvh, GeometryType, LeafHeader, PADDING, PrimitiveKey, WIDTH, from_halves};
use super::traversal::{LocalRay, Traversal, TraversalStack};
use super::triangle::RayShear;
use crate::memory::tables::AddressMap;
use crate::simd::vectorized;
use crate::tasks::cancellation::CancelFlag;
use fearless_simd::{Level, Simd};
use std::ops::ControlFlow::{self, Break, Continue};
use tachylite::abi::rays::{BACK_FACE, FRONT_FACE, Hit, Instance, Query, Transform};
use tachylite::spirv::RayFlags;

// Vulkan's geometry instance flags.
const NO_FACE_CULLING: u32 = 1;
const FLIP_FACING: u32 = 2;
const FORCE_OPAQUE: u32 = 4;
const FORCE_NO_OPAQUE: u32 = 8;

pub struct Tracer<'a> {
    addresses: AddressMap<'a>,
    level: Level,
    flag: &'a CancelFlag,
    /// One for the top level and one for the bottom level.
    stacks: [TraversalStack; 2],
    /// The structure that was last opened at each level, with its address. The next ray is likely to want the same.
    opened: [Option<(u64, Bvh<'a>)>; 2],
}

impl<'a> Tracer<'a> {
    #[inline]
    pub fn new(addresses: AddressMap<'a>, level: Level, flag: &'a CancelFlag) -> Self {
        Self { addresses, level, flag, stacks: [[0; _]; 2], opened: [None; 2] }
    }

    /// Traverses until the query has a candidate for a shader to judge, or is finished. `more_flags` adds to the ray's
    /// flags.
    pub fn proceed(&mut self, query: &mut Query, more_flags: u32) -> Result<(), Fault> {
        vectorized!(self.level, simd => self.proceed_with(simd, query, more_flags))
    }

    #[inline(always)]
    fn proceed_with<S: Simd>(&mut self, simd: S, query: &mut Query, more_flags: u32) -> Result<(), Fault> {
        let (progress, ray) = (std::mem::replace(&mut query.progress, Query::FINISHED), query.ray);
        let address = from_halves(ray.structure);
        let tree = match self.opened[0] {
            _ if progress == Query::FINISHED => return Ok(()),
            Some((known, tree)) if known == address => tree,
            _ => match top_level(self.addresses, address)? {
                Some(tree) => self.opened[0].insert((address, tree)).1,
                None => return Ok(()),
            },
        };
        let (Some(local_ray), true) = (LocalRay::new(ray.origin, ray.direction), ray.t_min <= query.committed.t) else {
            return Ok(());
        };
        let near = if ray.t_min > 0.0 { ray.t_min } else { 0.0 };
        let flags = RayFlags::from_bits_retain(ray.flags | more_flags);

        let [upper, lower] = &mut self.stacks;
        let mut unfinished = (progress == Query::SUSPENDED)
            .then_some(query.candidate.instance.wrapping_sub(LeafHeader::INSTANCE as u32));
        let mut traversal = Traversal::new(simd, tree, &local_ray, near, upper, unfinished);
        loop {
            let (leaf, cursor) = match unfinished.take() {
                Some(leaf) => (leaf, Some(query.cursor)),
                None => match traversal.next_leaf(far(query))? {
                    Some(leaf) if !self.flag.is_raised() => (leaf, None),
                    _ => return Ok(()),
                },
            };
            let offset = leaf as usize + LeafHeader::INSTANCE;
            let instance: Instance = tree.bytes.get(offset).ok_or(Fault::Damaged)?;
            let address = from_halves(instance.structure);
            if instance.mask & ray.cull_mask == 0 || address == 0 {
                continue;
            }
            let tree = match self.opened[1] {
                Some((known, tree)) if known == address => tree,
                _ => self.opened[1].insert((address, Bvh::bottom_level(self.addresses.span(address), address)?)).1,
            };
            let skipped = if tree.geometry_type == GeometryType::Boxes {
                RayFlags::SKIP_AAB_BS_KHR
            } else {
                RayFlags::SKIP_TRIANGLES_KHR
            };
            let to_object = &instance.world_to_object;
            if let Some(local_ray) =
                LocalRay::new(apply(to_object, ray.origin, 1.0), apply(to_object, ray.direction, 0.0))
                && !flags.contains(skipped)
                && (InstanceTraversal {
                    query,
                    flags,
                    instance: offset as u32,
                    instance_flags: instance.flags,
                    tree,
                    near,
                })
                .run(simd, &local_ray, lower, cursor)?
                .is_break()
            {
                return Ok(());
            }
        }
    }
}

/// The structure at an address. A null address has none, and that is no fault.
fn top_level(addresses: AddressMap, address: u64) -> Result<Option<Bvh>, Fault> {
    if address == 0 {
        return Ok(None);
    }
    Bvh::open(addresses.span(address))
        .filter(|tree| tree.geometry_type == GeometryType::Instances)
        .map(Some)
        .ok_or(Fault::NotTopLevel)
}

/// The ray's current `t_max`, made finite. An infinite one would hit boxes that the ray passes parallel to.
#[inline(always)]
fn far(query: &Query) -> f32 {
    if query.committed.t < f32::MAX { query.committed.t } else { f32::MAX }
}

/// The traversal of one instance's bottom-level structure.
struct InstanceTraversal<'a> {
    query: &'a mut Query,
    flags: RayFlags,
    instance: u32,
    instance_flags: u32,
    tree: Bvh<'a>,
    near: f32,
}

impl InstanceTraversal<'_> {
    /// Starts at the root, or resumes at `cursor`: a leaf's offset and the next primitive in it. Breaks if the query is
    /// suspended or finished.
    #[inline(always)]
    fn run<S: Simd>(
        mut self,
        simd: S,
        local_ray: &LocalRay,
        stack: &mut TraversalStack,
        mut cursor: Option<[u32; 2]>,
    ) -> Result<ControlFlow<()>, Fault> {
        let mut traversal = Traversal::new(simd, self.tree, local_ray, self.near, stack, cursor.map(|[leaf, _]| leaf));
        // Computed lazily, since many rays leave an instance without reaching a leaf.
        let mut shear = None;
        loop {
            let [leaf, first] = match cursor.take() {
                Some(cursor) => cursor,
                None => match traversal.next_leaf(far(self.query))? {
                    Some(leaf) => [leaf, 0],
                    None => return Ok(Continue(())),
                },
            };
            let flow = match self.tree.geometry_type {
                GeometryType::Triangles => {
                    let shear = match shear {
                        Some(ref known) => known,
                        None => &*shear.insert(RayShear::new(simd, local_ray)),
                    };
                    self.triangles(shear, leaf, first)?
                }
                _ if first == 0 => self.aabb(leaf),
                _ => Continue(()),
            };
            if flow.is_break() {
                return Ok(flow);
            }
        }
    }

    /// Tests a leaf's triangles, from the one numbered `first` on.
    #[inline(always)]
    fn triangles<S: Simd>(&mut self, shear: &RayShear<S>, offset: u32, first: u32) -> Result<ControlFlow<()>, Fault> {
        let count = (self.tree.bytes.get_or_zero::<LeafHeader>(offset as usize).count as usize).min(WIDTH);
        let leaf = self.tree.bytes.part(offset as usize, GeometryType::Triangles.leaf_bytes(count) + PADDING);
        let leaf = leaf.ok_or(Fault::Damaged)?;
        let (may_hit, projected) = shear.project(leaf.skip(LeafHeader::id(count)), count);
        for index in crate::simd::bits(may_hit & u32::MAX.unbounded_shl(first)) {
            let id: PrimitiveKey = leaf.get_or_zero(LeafHeader::id(index));
            let Some(is_opaque) = self.opacity(id) else { continue };
            let Some(intersection) = shear.intersect(&projected, index, is_opaque) else { continue };
            let is_front = intersection.is_front != (self.instance_flags & FLIP_FACING != 0);
            let (kind, culling) = match is_front {
                true => (FRONT_FACE, RayFlags::CULL_FRONT_FACING_TRIANGLES_KHR),
                false => (BACK_FACE, RayFlags::CULL_BACK_FACING_TRIANGLES_KHR),
            };
            let is_culled = self.flags.contains(culling) && self.instance_flags & NO_FACE_CULLING == 0;
            if is_culled || !(self.near < intersection.t && intersection.t < self.query.committed.t) {
                continue;
            }
            let hit = Hit {
                t: intersection.t,
                barycentrics: intersection.barycentrics,
                kind,
                ..self.hit(Hit::TRIANGLE, id, is_opaque)
            };
            if !is_opaque {
                return Ok(self.suspend(hit, [offset, index as u32 + 1]));
            }
            self.query.committed = hit;
            if self.flags.contains(RayFlags::TERMINATE_ON_FIRST_HIT_KHR) {
                return Ok(Break(()));
            }
        }
        Ok(Continue(()))
    }

    fn aabb(&mut self, leaf: u32) -> ControlFlow<()> {
        let id = self.tree.bytes.get_or_zero(leaf as usize + LeafHeader::id(0));
        self.opacity(id).map_or(Continue(()), |is_opaque| self.suspend(self.hit(Hit::BOX, id, is_opaque), [leaf, 1]))
    }

    /// Whether a primitive is opaque, or `None` if the ray flags cull it for its opacity.
    #[inline(always)]
    fn opacity(&self, id: PrimitiveKey) -> Option<bool> {
        let is_opaque = if self.flags.intersects(RayFlags::OPAQUE_KHR | RayFlags::NO_OPAQUE_KHR) {
            self.flags.contains(RayFlags::OPAQUE_KHR)
        } else if self.instance_flags & (FORCE_OPAQUE | FORCE_NO_OPAQUE) != 0 {
            self.instance_flags & FORCE_OPAQUE != 0
        } else {
            id.is_opaque()
        };
        let culling = if is_opaque { RayFlags::CULL_OPAQUE_KHR } else { RayFlags::CULL_NO_OPAQUE_KHR };
        (!self.flags.contains(culling)).then_some(is_opaque)
    }

    #[inline(always)]
    fn hit(&self, shape: u32, id: PrimitiveKey, is_opaque: bool) -> Hit {
        let (t, instance, is_opaque) = (self.query.committed.t, self.instance, is_opaque.into());
        Hit { shape, t, instance, geometry: id.geometry(), primitive: id.primitive, is_opaque, ..Hit::default() }
    }

    #[inline(always)]
    fn suspend(&mut self, candidate: Hit, cursor: [u32; 2]) -> ControlFlow<()> {
        (self.query.progress, self.query.candidate, self.query.cursor) = (Query::SUSPENDED, candidate, cursor);
        Break(())
    }
}

/// Transforms a point, whose `w` is one, or a direction, whose `w` is zero. Shaders round in the same way.
#[inline(always)]
pub fn apply(transform: &Transform, [x, y, z]: [f32; 3], w: f32) -> [f32; 3] {
    let mut mapped = [0.0; 3];
    for (mapped, row) in mapped.iter_mut().zip(transform) {
        *mapped = row[2].mul_add(z, row[1].mul_add(y, row[0].mul_add(x, if w == 0.0 { 0.0 } else { row[3] })));
    }
    mapped
}
