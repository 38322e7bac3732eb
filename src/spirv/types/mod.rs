//! SPIR-V's types: the scalars that each is made of, and their offsets in each memory layout.

mod declare;

pub use declare::number_type;

use super::cooperative_matrix::MatrixShape;
use super::ids::Id;
use super::images::ImageType;
use crate::ir::Type;
use smallvec::SmallVec;
use spirv::StorageClass;
use std::ops::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeId(u32);

/// A rule for placing scalars in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryLayout {
    /// As the decorations say, and like `Natural` where there are none.
    Explicit,
    /// In order, each aligned to its size.
    Natural,
    /// In order, each in whole 32-bit words.
    Words,
}

/// A size or an offset in bytes, for each [`MemoryLayout`]. Sums saturate, and a variable whose size has done so is
/// refused.
#[derive(Clone, Copy, Default)]
pub struct LayoutBytes([u32; 3]);

impl LayoutBytes {
    fn new(bytes: impl Fn(MemoryLayout) -> u32) -> Self {
        Self([MemoryLayout::Explicit, MemoryLayout::Natural, MemoryLayout::Words].map(bytes))
    }

    /// Rounds up to the natural alignment `align`, or in [`MemoryLayout::Words`] to a whole word.
    fn aligned(self, align: u32) -> Self {
        let align = |layout| if layout == MemoryLayout::Words { 4 } else { align };
        Self::new(|layout| self[layout].checked_next_multiple_of(align(layout)).unwrap_or(u32::MAX))
    }

    fn with_explicit(mut self, bytes: Option<u32>) -> Self {
        self.0[MemoryLayout::Explicit as usize] = bytes.unwrap_or(self[MemoryLayout::Explicit]);
        self
    }
}

impl Index<MemoryLayout> for LayoutBytes {
    type Output = u32;

    fn index(&self, layout: MemoryLayout) -> &u32 {
        &self.0[layout as usize]
    }
}

/// The element type, length and stride of a vector, a matrix or an array.
#[derive(Clone, Copy)]
pub struct Sequence {
    pub element: TypeId,
    /// Zero for a run-time array.
    pub len: u32,
    pub stride: LayoutBytes,
}

#[derive(Clone, Copy)]
pub struct Member {
    /// For a matrix, or an array of them, a copy of the declared type that has this member's strides.
    pub ty: TypeId,
    pub offset: LayoutBytes,
    /// The index of its first scalar among those of the struct.
    pub first_scalar: u32,
    /// The id of the struct, which carries the member's decorations.
    pub parent: Id,
    pub volatile: bool,
}

#[derive(Clone, Copy)]
pub struct PointerType {
    pub class: StorageClass,
    /// The IR type of its values: a pointer, an integer address, or a resource if it points to whole descriptors.
    pub ir: Type,
    /// None while it is only forward declared.
    pub pointee: Option<TypeId>,
    pub array_stride: Option<u32>,
}

pub enum TypeKind {
    Void,
    Scalar(Type),
    Vector(Sequence),
    Matrix(Sequence),
    Array(Sequence),
    /// The elements that one invocation holds, and the shape of the whole.
    CooperativeMatrix(Sequence, MatrixShape),
    Struct(Box<[Member]>),
    Pointer(PointerType),
    Image(ImageType),
    Sampler,
    SampledImage(ImageType),
    /// As a value it is a 64-bit address.
    AccelerationStructure,
    RayQuery,
    Opaque,
}

/// The decoration that makes a struct an interface block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockDecoration {
    Plain,
    /// `BufferBlock`, which makes a `Uniform` variable a storage buffer.
    Buffer,
}

/// A type, with its layouts and what the translator needs to know of it.
pub struct TypeInfo {
    pub kind: TypeKind,
    pub size: LayoutBytes,
    pub scalars: u32,
    /// The nodes of its tree: the scalars and composites in it, itself included. This is the cost of a walk over a
    /// value.
    pub nodes: u32,
    /// The type of all its scalars, if it is a scalar or a sequence of them.
    pub component: Option<Type>,
    /// Whether those are integers that are declared signed.
    pub signed: bool,
    /// Whether they are `bfloat16`s, whose bits the IR holds as integers.
    pub is_bfloat16: bool,
    /// Set on a block and on arrays of blocks.
    pub block: Option<BlockDecoration>,
    /// Whether a member at any depth is coherent or volatile.
    pub volatile: bool,
    /// If there can be no value of this type, the reason, as an error message.
    pub unusable_reason: Option<&'static str>,
    /// For a matrix, an array of them or a column that has a struct member's strides, the declared type.
    pub restrided_from: Option<TypeId>,
    /// Its natural alignment in bytes.
    pub align: u32,
    depth: u32,
}

impl TypeInfo {
    pub fn sequence(&self) -> Option<Sequence> {
        if let TypeKind::Vector(each)
        | TypeKind::Matrix(each)
        | TypeKind::Array(each)
        | TypeKind::CooperativeMatrix(each, _) = self.kind
        {
            Some(each)
        } else {
            None
        }
    }

    /// The distance between the elements of an undecorated array of this type.
    pub fn stride(&self) -> LayoutBytes {
        self.size.aligned(self.align)
    }
}

/// One scalar of a type.
#[derive(Clone, Copy)]
pub struct ScalarField {
    pub ty: Type,
    pub offset: u32,
}

pub type ScalarFields = SmallVec<[ScalarField; 16]>;

#[derive(Default)]
pub struct Types {
    all: Vec<TypeInfo>,
    /// The type of a physical address, if the module has them. The explicit layout is then that of C.
    pub address: Option<Type>,
    /// Whether the module may use descriptor heaps. Its untyped `UniformConstant` pointers are then into those.
    pub has_heaps: bool,
    /// The stand-in pointee of all untyped pointers, once there is one.
    unknown: Option<TypeId>,
}

impl Index<TypeId> for Types {
    type Output = TypeInfo;

    #[inline]
    fn index(&self, ty: TypeId) -> &TypeInfo {
        &self.all[ty.0 as usize]
    }
}

impl Types {
    /// Appends the scalars of `ty`, which lies at `offset`.
    pub fn flatten(&self, ty: TypeId, layout: MemoryLayout, offset: u32, fields: &mut ScalarFields) {
        match &self[ty].kind {
            &TypeKind::Scalar(ty) | &TypeKind::Pointer(PointerType { ir: ty, .. }) => {
                fields.push(ScalarField { ty, offset })
            }
            TypeKind::Vector(each)
            | TypeKind::Matrix(each)
            | TypeKind::Array(each)
            | TypeKind::CooperativeMatrix(each, _) => {
                for index in 0..each.len {
                    self.flatten(
                        each.element,
                        layout,
                        offset.wrapping_add(index.wrapping_mul(each.stride[layout])),
                        fields,
                    );
                }
            }
            TypeKind::Struct(members) => {
                for member in members {
                    self.flatten(member.ty, layout, offset.wrapping_add(member.offset[layout]), fields);
                }
            }
            TypeKind::Image(_) | TypeKind::Sampler | TypeKind::SampledImage(_) => {
                let offsets = (0..self[ty].scalars).map(|at| offset.wrapping_add(at * Type::Resource.bytes()));
                fields.extend(offsets.map(|offset| ScalarField { ty: Type::Resource, offset }));
            }
            TypeKind::AccelerationStructure => fields.push(ScalarField { ty: Type::I64, offset }),
            TypeKind::RayQuery => {
                fields.extend(
                    (0..self[ty].scalars).map(|at| ScalarField { ty: Type::I32, offset: offset.wrapping_add(4 * at) }),
                );
            }
            TypeKind::Void | TypeKind::Opaque => {}
        }
    }

    /// The innermost element type of nested arrays, and the total number of elements: zero for a run-time array.
    pub fn innermost(&self, mut ty: TypeId) -> (TypeId, u32) {
        let mut count = 1u32;
        while let TypeKind::Array(array) = self[ty].kind {
            (ty, count) = (array.element, count.saturating_mul(array.len));
        }
        (ty, count)
    }

    /// Whether `ty` is an `OpTypeUntypedPointerKHR`.
    pub fn is_untyped(&self, ty: TypeId) -> bool {
        self.unknown.is_some() && matches!(self[ty].kind, TypeKind::Pointer(pointer) if pointer.pointee == self.unknown)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }
}
