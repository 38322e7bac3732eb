//! SPIR-V's types: the scalars that each is made of, and where those lie in memory.

mod declare;

pub use declare::number_type;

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
pub enum Layout {
    /// As the decorations say, and naturally where there are none.
    Explicit,
    /// In order, each aligned to its size.
    Natural,
    /// In order, each in whole 32-bit words.
    Words,
}

/// A number of bytes in each layout. Sums saturate, and a variable of the greatest size is refused.
#[derive(Clone, Copy, Default)]
pub struct Bytes([u32; 3]);

impl Bytes {
    fn new(bytes: impl Fn(Layout) -> u32) -> Self {
        Self([Layout::Explicit, Layout::Natural, Layout::Words].map(bytes))
    }

    /// The first place from here at which something with the natural alignment `align` may start.
    fn aligned(self, align: u32) -> Self {
        let align = |layout| if layout == Layout::Words { 4 } else { align };
        Self::new(|layout| self[layout].checked_next_multiple_of(align(layout)).unwrap_or(u32::MAX))
    }

    fn with_explicit(mut self, bytes: Option<u32>) -> Self {
        self.0[Layout::Explicit as usize] = bytes.unwrap_or(self[Layout::Explicit]);
        self
    }
}

impl Index<Layout> for Bytes {
    type Output = u32;

    fn index(&self, layout: Layout) -> &u32 {
        &self.0[layout as usize]
    }
}

/// A vector, a matrix or an array.
#[derive(Clone, Copy)]
pub struct Sequence {
    pub element: TypeId,
    /// Zero for a run-time array.
    pub len: u32,
    pub stride: Bytes,
}

#[derive(Clone, Copy)]
pub struct Member {
    /// For a matrix, or an array of them, a copy of the declared type that has this member's strides.
    pub ty: TypeId,
    pub offset: Bytes,
    pub first_scalar: u32,
    /// The struct, which has its decorations.
    pub parent: Id,
    pub volatile: bool,
}

#[derive(Clone, Copy)]
pub struct PointerType {
    pub class: StorageClass,
    /// A pointer, or a resource if it points to whole buffers, images or samplers.
    pub ir: Type,
    /// None while it is only forward declared.
    pub pointee: Option<TypeId>,
    pub array_stride: Option<u32>,
}

pub enum Shape {
    Void,
    Scalar(Type),
    Vector(Sequence),
    Matrix(Sequence),
    Array(Sequence),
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

/// How a struct is decorated as the contents of a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Block {
    Plain,
    /// `BufferBlock`, which makes a `Uniform` variable a storage buffer.
    Buffer,
}

pub struct TypeInfo {
    pub shape: Shape,
    pub size: Bytes,
    pub scalars: u32,
    /// The scalars and composites in it, itself included: the cost of a walk over it.
    pub parts: u32,
    /// The type of all its scalars, if it is a scalar or a sequence of them.
    pub component: Option<Type>,
    /// Whether those are integers that are declared signed.
    pub signed: bool,
    /// Set on a block and on arrays of blocks.
    pub block: Option<Block>,
    /// Whether a member at any depth is coherent or volatile.
    pub volatile: bool,
    /// Why there can be no value of this type.
    pub obstacle: Option<&'static str>,
    pub align: u32,
    depth: u32,
}

impl TypeInfo {
    pub fn sequence(&self) -> Option<Sequence> {
        if let Shape::Vector(each) | Shape::Matrix(each) | Shape::Array(each) = self.shape { Some(each) } else { None }
    }

    /// The distance between the elements of an undecorated array of this type.
    pub fn stride(&self) -> Bytes {
        self.size.aligned(self.align)
    }
}

/// One scalar of a type.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub ty: Type,
    pub offset: u32,
}

pub type Leaves = SmallVec<[Leaf; 16]>;

#[derive(Default)]
pub struct Types {
    all: Vec<TypeInfo>,
    /// The type of a physical address, if the module has them. The explicit layout is then that of C.
    pub address: Option<Type>,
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
    pub fn flatten(&self, ty: TypeId, layout: Layout, offset: u32, leaves: &mut Leaves) {
        match &self[ty].shape {
            &Shape::Scalar(ty) | &Shape::Pointer(PointerType { ir: ty, .. }) => leaves.push(Leaf { ty, offset }),
            Shape::Vector(each) | Shape::Matrix(each) | Shape::Array(each) => {
                for index in 0..each.len {
                    self.flatten(
                        each.element,
                        layout,
                        offset.wrapping_add(index.wrapping_mul(each.stride[layout])),
                        leaves,
                    );
                }
            }
            Shape::Struct(members) => {
                for member in members {
                    self.flatten(member.ty, layout, offset.wrapping_add(member.offset[layout]), leaves);
                }
            }
            Shape::Image(_) | Shape::Sampler | Shape::SampledImage(_) => {
                let offsets = (0..self[ty].scalars).map(|at| offset.wrapping_add(at * Type::Resource.bytes()));
                leaves.extend(offsets.map(|offset| Leaf { ty: Type::Resource, offset }));
            }
            Shape::AccelerationStructure => leaves.push(Leaf { ty: Type::I64, offset }),
            Shape::RayQuery => {
                leaves.extend(
                    (0..self[ty].scalars).map(|at| Leaf { ty: Type::I32, offset: offset.wrapping_add(4 * at) }),
                );
            }
            Shape::Void | Shape::Opaque => {}
        }
    }

    /// The innermost element of nested arrays, and how many there are: zero if that is settled at run time.
    pub fn innermost(&self, mut ty: TypeId) -> (TypeId, u32) {
        let mut count = 1u32;
        while let Shape::Array(array) = self[ty].shape {
            (ty, count) = (array.element, count.saturating_mul(array.len));
        }
        (ty, count)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }
}
