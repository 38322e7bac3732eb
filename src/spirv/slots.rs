//! Assigns each scalar of an input or output variable its slot in the stage's interface, and its place in transform
//! feedback.

use super::Result;
use super::ids::{DecorationEntry, Id};
use super::translator::Translator;
use super::types::{MemoryLayout, TypeId, TypeKind};
use crate::ir::{Capture, Interpolation, Port, Slot, Stage, Type};
use spirv::{BuiltIn, Decoration};

/// The location given to the second source of dual-source blending, after those of the colour attachments.
const SECOND_SOURCE: u32 = 8;
/// The locations between the tessellation stages, where per-patch variables come on top of per-vertex ones.
const PATCH_LOCATIONS: u32 = 2 * Slot::LOCATIONS as u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IoDirection {
    In,
    Out,
}

/// One scalar of an input or output variable.
#[derive(Clone, Copy)]
pub struct IoScalar {
    /// Its byte offset in the variable.
    pub offset: u32,
    /// The offset of the built-in that it belongs to, or zero. Scalars with the same value count as written together.
    pub group: u32,
    pub ty: Type,
    pub signed: bool,
    /// The slot of its first word.
    pub slot: Slot,
    pub interpolation: Interpolation,
    pub centroid: bool,
}

/// The qualifiers that a scalar inherits from the decorations of its variable and of the enclosing members.
#[derive(Clone, Copy, Default)]
struct Qualifiers {
    built_in: Option<u32>,
    group: u32,
    component: u32,
    second_source: bool,
    interpolation: Option<Interpolation>,
    centroid: bool,
    /// Whether transform feedback captures it, in which case the next three fields apply.
    is_captured: bool,
    stream: u32,
    buffer: u32,
    stride: u32,
}

/// The port of a built-in and its maximum size in words, if the stage has it in that direction.
pub fn port(built_in: u32, stage: Stage, direction: IoDirection) -> Option<(Port, u8)> {
    use {IoDirection::*, Stage::*};
    let is_between = matches!(stage, TessellationControl | TessellationEvaluation | Geometry);
    let has_vertices = is_between || matches!((stage, direction), (Vertex | Mesh, Out));
    let is_fragment_input = (stage, direction) == (Fragment, In);
    let may_be_last = matches!(stage, Vertex | TessellationEvaluation | Geometry | Mesh) && direction == Out;
    let has_levels = matches!((stage, direction), (TessellationControl, Out) | (TessellationEvaluation, In));
    Some(match (BuiltIn::from_u32(built_in)?, stage, direction) {
        (BuiltIn::VertexIndex, Vertex, In) => (Port::VertexIndex, 1),
        (BuiltIn::InstanceIndex, Vertex, In) => (Port::InstanceIndex, 1),
        (BuiltIn::BaseVertex, Vertex, In) => (Port::BaseVertex, 1),
        (BuiltIn::BaseInstance, Vertex, In) => (Port::BaseInstance, 1),
        (BuiltIn::DrawIndex, Vertex | Task | Mesh, In) => (Port::DrawIndex, 1),
        (BuiltIn::ViewIndex, _, In) if stage.is_graphics() => (Port::ViewIndex, 1),
        (BuiltIn::Position, ..) if has_vertices => (Port::Position, 4),
        (BuiltIn::PointSize, ..) if has_vertices => (Port::PointSize, 1),
        (BuiltIn::ClipDistance, ..) if has_vertices || is_fragment_input => (Port::ClipDistance, Slot::DISTANCES),
        (BuiltIn::CullDistance, ..) if has_vertices || is_fragment_input => (Port::CullDistance, Slot::DISTANCES),
        (BuiltIn::Layer, ..) if may_be_last || is_fragment_input => (Port::Layer, 1),
        (BuiltIn::ViewportIndex, ..) if may_be_last || is_fragment_input => (Port::ViewportIndex, 1),
        (BuiltIn::PrimitiveId, _, In) if is_between || is_fragment_input => (Port::PrimitiveId, 1),
        (BuiltIn::PrimitiveId, Geometry | Mesh, Out) => (Port::PrimitiveId, 1),
        (BuiltIn::PrimitivePointIndicesEXT, Mesh, Out) => (Port::PrimitiveIndices, 1),
        (BuiltIn::PrimitiveLineIndicesEXT, Mesh, Out) => (Port::PrimitiveIndices, 2),
        (BuiltIn::PrimitiveTriangleIndicesEXT, Mesh, Out) => (Port::PrimitiveIndices, 3),
        (BuiltIn::CullPrimitiveEXT, Mesh, Out) => (Port::CullPrimitive, 1),
        (BuiltIn::InvocationId, TessellationControl | Geometry, In) => (Port::InvocationId, 1),
        (BuiltIn::PatchVertices, TessellationControl | TessellationEvaluation, In) => (Port::PatchVertices, 1),
        (BuiltIn::TessLevelOuter, ..) if has_levels => (Port::TessLevelOuter, 4),
        (BuiltIn::TessLevelInner, ..) if has_levels => (Port::TessLevelInner, 2),
        (BuiltIn::TessCoord, TessellationEvaluation, In) => (Port::TessCoord, 3),
        (BuiltIn::FragCoord, Fragment, In) => (Port::FragCoord, 4),
        (BuiltIn::FrontFacing, Fragment, In) => (Port::FrontFacing, 1),
        (BuiltIn::PointCoord, Fragment, In) => (Port::PointCoord, 2),
        (BuiltIn::SampleId, Fragment, In) => (Port::SampleId, 1),
        (BuiltIn::SamplePosition, Fragment, In) => (Port::SamplePosition, 2),
        (BuiltIn::SampleMask, Fragment, _) => (Port::SampleMask, 1),
        (BuiltIn::FragDepth, Fragment, Out) => (Port::FragDepth, 1),
        (BuiltIn::FragStencilRefEXT, Fragment, Out) => (Port::FragStencilRef, 1),
        (BuiltIn::BaryCoordKHR | BuiltIn::BaryCoordNoPerspKHR, Fragment, In) => (Port::BaryCoord, 3),
        _ => return None,
    })
}

/// The state of assigning slots to one variable.
struct SlotAssigner<'t, 'a> {
    t: &'t mut Translator<'a>,
    direction: IoDirection,
    /// The next free location, once one has been given.
    location: Option<u32>,
    /// The next free byte of a vertex in a transform feedback buffer.
    capture_offset: u32,
    scalars: Vec<IoScalar>,
}

impl Translator<'_> {
    /// The scalars of variable `id` of type `ty`, in the order of their offsets. Decorations that affect the whole
    /// shader, such as `Sample` and `Invariant`, take effect too.
    pub fn assign_slots(&mut self, id: Id, ty: TypeId, direction: IoDirection) -> Result<Vec<IoScalar>> {
        self.check_value_type(ty)?;
        let mut assigner = SlotAssigner { t: self, direction, location: None, capture_offset: 0, scalars: Vec::new() };
        let qualifiers = assigner.qualify(Qualifiers::default(), id, None, 0)?;
        assigner.visit(ty, 0, qualifiers)?;
        Ok(assigner.scalars)
    }
}

impl SlotAssigner<'_, '_> {
    fn is_fragment(&self, direction: IoDirection) -> bool {
        self.t.shader.stage == Stage::Fragment && self.direction == direction
    }

    /// Adds the decorations of `id`, or of one of its members, which lies at `offset`.
    fn qualify(&mut self, mut known: Qualifiers, id: Id, member: Option<u32>, offset: u32) -> Result<Qualifiers> {
        self.t.budget.spend(self.t.ids.decorations(id).count())?;
        let is_interpolated = self.is_fragment(IoDirection::In);
        for DecorationEntry { kind, value, .. } in self.t.ids.decorations(id).filter(|each| each.member == member) {
            match kind {
                Decoration::BuiltIn => (known.built_in, known.group) = (Some(value), offset),
                Decoration::Location => self.location = Some(value),
                Decoration::Component => known.component = value,
                Decoration::Index => known.second_source = value != 0,
                Decoration::Flat | Decoration::PerPrimitiveEXT => known.interpolation = Some(Interpolation::Flat),
                Decoration::NoPerspective => _ = known.interpolation.get_or_insert(Interpolation::Linear),
                Decoration::Offset if self.t.interface.is_captured && self.direction == IoDirection::Out => {
                    (known.is_captured, self.capture_offset) = (true, value)
                }
                Decoration::Stream => known.stream = value,
                Decoration::XfbBuffer => known.buffer = value,
                Decoration::XfbStride => known.stride = value,
                Decoration::Centroid => known.centroid = true,
                Decoration::Sample => self.t.shader.fragment.per_sample |= is_interpolated,
                // Whether a product is fused depends on whether its variables are promoted to SSA, which unrelated code
                // can change. So an invariant output turns fusing off for the whole shader.
                Decoration::Invariant => self.t.modes.exact |= self.direction == IoDirection::Out,
                _ => {}
            }
        }
        Ok(known)
    }

    fn visit(&mut self, ty: TypeId, offset: u32, qualifiers: Qualifiers) -> Result<()> {
        if qualifiers.is_captured && self.t.fields(ty, MemoryLayout::Words)?.iter().any(|field| field.ty.bytes() == 8) {
            self.capture_offset = self.capture_offset.saturating_add(7) & !7;
        }
        match (&self.t.types[ty].kind, qualifiers.built_in) {
            (_, Some(built_in)) => self.built_in(built_in, ty, offset, qualifiers),
            (TypeKind::Scalar(_) | TypeKind::Vector(_), _) => self.assign_location(ty, offset, qualifiers),
            (&(TypeKind::Matrix(each) | TypeKind::Array(each)), _) => {
                // Each block of an array is captured in a buffer of its own.
                let (element, count) = self.t.types.innermost(each.element);
                let buffers = if self.t.types[element].block.is_some() { count } else { 0 };
                (0..each.len).try_for_each(|at| {
                    let buffer = qualifiers.buffer.saturating_add(at.saturating_mul(buffers));
                    self.visit(
                        each.element,
                        offset + at * each.stride[MemoryLayout::Words],
                        Qualifiers { buffer, ..qualifiers },
                    )
                })
            }
            (TypeKind::Struct(members), _) => (0..).zip(members.clone()).try_for_each(|(index, member)| {
                let offset = offset + member.offset[MemoryLayout::Words];
                let qualifiers = self.qualify(qualifiers, member.parent, Some(index), offset)?;
                self.visit(member.ty, offset, qualifiers)
            }),
            _ => fail!("an input or an output must be made of numbers"),
        }
    }

    fn built_in(&mut self, built_in: u32, ty: TypeId, offset: u32, qualifiers: Qualifiers) -> Result<()> {
        // A block such as `gl_PerVertex` may declare built-ins that this stage cannot use. They are skipped.
        let Some((port, words)) = port(built_in, self.t.shader.stage, self.direction) else { return Ok(()) };
        let info = &self.t.types[ty];
        let is_float = matches!(
            port,
            Port::Position
                | Port::PointSize
                | Port::ClipDistance
                | Port::CullDistance
                | Port::FragCoord
                | Port::PointCoord
                | Port::SamplePosition
                | Port::FragDepth
                | Port::BaryCoord
                | Port::TessLevelOuter
                | Port::TessLevelInner
                | Port::TessCoord
        );
        let needed = match port {
            Port::FrontFacing | Port::CullPrimitive => Type::Bool,
            _ if is_float => Type::F32,
            _ => Type::I32,
        };
        ensure!(info.component == Some(needed), "built-in `{}` must be made of {needed:?}", port.name());
        // `SampleMask` may be declared with more words than any sample count needs.
        let count = if port == Port::SampleMask { 1 } else { info.scalars };
        ensure!(count <= words.into(), "built-in `{}` passes the limit of {words} components", port.name());
        self.t.shader.fragment.per_sample |= matches!(port, Port::SampleId | Port::SamplePosition);
        let is_linear = built_in == BuiltIn::BaryCoordNoPerspKHR as u32;
        let interpolation = is_linear.then_some(Interpolation::Linear).or(qualifiers.interpolation);
        self.add(Slot::new(port, 0), count, ty, offset, Qualifiers { interpolation, ..qualifiers })
    }

    /// Places a scalar or a vector at the next location.
    fn assign_location(&mut self, ty: TypeId, offset: u32, qualifiers: Qualifiers) -> Result<()> {
        let Some(location) = self.location else { fail!("an input or an output has no location") };
        let info = &self.t.types[ty];
        ensure!(qualifiers.component < 4, "a location has no component {}", qualifiers.component);
        let end = location.saturating_add((qualifiers.component + info.size[MemoryLayout::Words] / 4).div_ceil(4));
        let is_color = self.is_fragment(IoDirection::Out);
        let limit = match (self.t.shader.stage, self.direction) {
            _ if is_color => SECOND_SOURCE,
            (Stage::TessellationControl, IoDirection::Out) | (Stage::TessellationEvaluation, IoDirection::In) => {
                PATCH_LOCATIONS
            }
            _ => Slot::LOCATIONS.into(),
        };
        ensure!(end <= limit, "location {} passes the limit of {limit} locations", end - 1);
        self.location = Some(end);
        let location = location + if is_color && qualifiers.second_source { SECOND_SOURCE } else { 0 };
        let first = Slot::new(Port::Location, (4 * location + qualifiers.component) as u8);
        self.add(first, info.scalars, ty, offset, qualifiers)
    }

    /// Gives consecutive slots to the first `count` scalars of `ty`, which all have one type.
    fn add(&mut self, first: Slot, count: u32, ty: TypeId, offset: u32, qualifiers: Qualifiers) -> Result<()> {
        let (signed, ty) = (self.t.types[ty].signed, self.t.types[ty].component.expect("its scalars are of one type"));
        let varies = self.is_fragment(IoDirection::In)
            && matches!(ty, Type::F16 | Type::F32)
            && matches!(first.port, Port::Location | Port::ClipDistance | Port::CullDistance | Port::BaryCoord);
        let interpolation =
            if varies { qualifiers.interpolation.unwrap_or(Interpolation::Perspective) } else { Interpolation::Flat };
        let (words, Qualifiers { group, centroid, .. }) = (ty.bytes().div_ceil(4), qualifiers);
        self.scalars.extend((0..count).map(|at| {
            let slot = Slot::new(first.port, first.index + (at * words) as u8);
            IoScalar { offset: offset + 4 * at * words, group, ty, signed, slot, interpolation, centroid }
        }));
        if qualifiers.is_captured {
            ensure!(ty.bytes() >= 4, "transform feedback captures only numbers of 32 or 64 bits");
            (0..count * words)
                .try_for_each(|at| self.capture(Slot::new(first.port, first.index + at as u8), qualifiers))?;
        }
        Ok(())
    }

    /// Adds a word to what transform feedback captures, at the next offset.
    fn capture(&mut self, slot: Slot, Qualifiers { stream, buffer, stride, .. }: Qualifiers) -> Result<()> {
        let (offset, captures) = (self.capture_offset, &mut self.t.shader.primitives.captures);
        ensure!(stream < Capture::STREAMS as u32, "stream {stream} passes the limit of {} streams", Capture::STREAMS);
        ensure!(
            buffer < Capture::BUFFERS as u32,
            "XfbBuffer {buffer} passes the limit of {} buffers",
            Capture::BUFFERS
        );
        ensure!(stride <= Capture::MAX_STRIDE, "XfbStride {stride} passes the limit of {}", Capture::MAX_STRIDE);
        ensure!(
            offset.saturating_add(4) <= stride,
            "a captured word at offset {offset} passes its XfbStride of {stride}"
        );
        self.t.budget.spend(captures.len())?;
        let clashes =
            |it: &Capture| u32::from(it.buffer) == buffer && (u32::from(it.stream), it.stride) != (stream, stride);
        ensure!(!captures.iter().any(clashes), "XfbBuffer {buffer} is given two streams or two strides");
        captures.push(Capture { slot, stream: stream as u8, buffer: buffer as u8, offset, stride });
        self.capture_offset += 4;
        Ok(())
    }
}
