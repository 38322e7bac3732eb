//! Generates the loads and arithmetic behind each [`RayValue`]. The runtime writes only the ray and the hit; the rest
//! is read from the instance, or computed, by the shaders that use it.

use super::StructPointer;
use crate::abi::rays::{Hit, Instance, Invocation, Ray};
use crate::ir::{Builder, Mode, Op, RayValue, Type, Value};
use std::mem::offset_of;

/// Pointers to a ray and to one of its hits.
#[derive(Clone, Copy)]
pub(super) struct RayHit {
    pub ray: StructPointer,
    pub hit: StructPointer,
}

impl RayHit {
    pub fn value(self, b: &mut Builder, which: RayValue, component: u8) -> Value {
        let component = usize::from(component);
        let (record, offset) = match which {
            RayValue::WorldOrigin => (self.ray, offset_of!(Ray, origin)),
            RayValue::WorldDirection => (self.ray, offset_of!(Ray, direction)),
            RayValue::TMin => (self.ray, offset_of!(Ray, t_min)),
            RayValue::Flags => (self.ray, offset_of!(Ray, flags)),
            RayValue::TMax => (self.hit, offset_of!(Hit, t)),
            RayValue::GeometryIndex => (self.hit, offset_of!(Hit, geometry)),
            RayValue::PrimitiveId => (self.hit, offset_of!(Hit, primitive)),
            RayValue::HitKind => (self.hit, offset_of!(Hit, kind)),
            RayValue::Barycentrics => (self.hit, offset_of!(Hit, barycentrics)),
            RayValue::InstanceId => (self.instance(b), offset_of!(Instance, index)),
            RayValue::CustomIndex => (self.instance(b), offset_of!(Instance, custom_index)),
            RayValue::RecordOffset => (self.instance(b), offset_of!(Instance, record_offset)),
            RayValue::ObjectToWorld => {
                return self.element(b, offset_of!(Instance, object_to_world), component % 3, component / 3);
            }
            RayValue::WorldToObject => {
                return self.element(b, offset_of!(Instance, world_to_object), component % 3, component / 3);
            }
            RayValue::ObjectOrigin => {
                let translation = self.element(b, offset_of!(Instance, world_to_object), component, 3);
                return self.in_object_space(b, offset_of!(Ray, origin), component, translation);
            }
            RayValue::ObjectDirection => {
                let zero = b.constant(Type::F32, 0);
                return self.in_object_space(b, offset_of!(Ray, direction), component, zero);
            }
            RayValue::CullMask => {
                let mask = self.ray.load(b, Type::I32, offset_of!(Ray, cull_mask));
                return b.with_constant(Op::And, mask, 0xff);
            }
            RayValue::VertexPositions => return self.coordinate(b, component),
            RayValue::LaunchId | RayValue::LaunchSize | RayValue::ShaderRecord => {
                unreachable!("{which:?} belongs to an invocation")
            }
        };
        record.load(b, which.signature().0, offset + 4 * component)
    }

    /// The instance that was hit. The hit holds its offset from the start of the acceleration structure.
    fn instance(self, b: &mut Builder) -> StructPointer {
        let [start, high] = [0, 4].map(|at| self.ray.load(b, Type::I32, offset_of!(Ray, structure) + at));
        let distance = self.hit.load(b, Type::I32, offset_of!(Hit, instance));
        let offset = b.iadd(start, distance);
        StructPointer(b.pack(Type::Ptr(Mode::Global), offset, high))
    }

    /// One of the nine coordinates of the triangle that was hit, from the instance's bottom-level structure.
    fn coordinate(self, b: &mut Builder, index: usize) -> Value {
        let [start, high] = [0, 4].map(|at| self.instance(b).load(b, Type::I32, offset_of!(Instance, structure) + at));
        let [first, stride] =
            [offset_of!(Hit, vertices), offset_of!(Hit, coordinate_stride)].map(|at| self.hit.load(b, Type::I32, at));
        let (first, skipped) = (b.iadd(start, first), b.with_constant(Op::Imul, stride, index as u64));
        let offset = b.iadd(first, skipped);
        StructPointer(b.pack(Type::Ptr(Mode::Global), offset, high)).load(b, Type::F32, 0)
    }

    fn element(self, b: &mut Builder, matrix: usize, row: usize, column: usize) -> Value {
        self.instance(b).load(b, Type::F32, matrix + 16 * row + 4 * column)
    }

    /// One component of the ray's origin or direction in object space. It rounds as the traversal does, so that a
    /// shader sees exactly the ray that was tested.
    fn in_object_space(self, b: &mut Builder, vector: usize, row: usize, translation: Value) -> Value {
        (0..3).fold(translation, |sum, column| {
            let factor = self.element(b, offset_of!(Instance, world_to_object), row, column);
            let world = self.ray.load(b, Type::F32, vector + 4 * column);
            b.ffma(factor, world, sum)
        })
    }
}

/// A system value, from the record that the runtime wrote when the invocation started.
pub(super) fn system_value(b: &mut Builder, invocation: StructPointer, which: RayValue, component: u8) -> Value {
    let word = |b: &mut Builder, field: usize, at: u8| invocation.load(b, Type::I32, field + 4 * usize::from(at));
    match which {
        RayValue::LaunchId => word(b, offset_of!(Invocation, launch_id), component),
        RayValue::LaunchSize => word(b, offset_of!(Invocation, launch_size), component),
        RayValue::ShaderRecord => {
            let [offset, high] = [0, 1].map(|half| word(b, offset_of!(Invocation, record), half));
            let handle = b.allocation_handle(high);
            b.pack(which.signature().0, offset, handle)
        }
        _ => {
            let [ray, hit] =
                [offset_of!(Invocation, ray), offset_of!(Invocation, hit)].map(|at| invocation.field(b, at));
            RayHit { ray, hit }.value(b, which, component)
        }
    }
}
