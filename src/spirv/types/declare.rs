//! Reads the `OpType*` instructions, and lays each type out.

use super::{
    BlockDecoration, LayoutBytes, Member, MemoryLayout, PointerType, Sequence, TypeId, TypeInfo, TypeKind, Types,
};
use crate::ir::{Mode, Type};
use crate::spirv::ids::{Def, Id, Ids};
use crate::spirv::physical::addressed_mode;
use crate::spirv::reader::Operands;
use crate::spirv::translator::Translator;
use crate::spirv::{Result, limits};
use spirv::{Decoration, FPEncoding, Op as Spv, StorageClass};

const ESCAPING_POINTER: &str =
    "a pointer to a function or private variable can only be accessed or passed to a function";

impl TypeInfo {
    fn empty(kind: TypeKind) -> Self {
        let size = LayoutBytes::default();
        let (component, block, unusable_reason) = (None, None, None);
        Self {
            kind,
            size,
            scalars: 0,
            nodes: 1,
            component,
            signed: false,
            is_bfloat16: false,
            block,
            volatile: false,
            unusable_reason,
            restrided_from: None,
            align: 1,
            depth: 0,
        }
    }

    fn opaque(unusable_reason: &'static str) -> Self {
        Self { unusable_reason: Some(unusable_reason), ..Self::empty(TypeKind::Opaque) }
    }

    fn scalar(ty: Type) -> Self {
        let size =
            LayoutBytes::new(|layout| if layout == MemoryLayout::Words { ty.bytes().max(4) } else { ty.bytes() });
        Self { size, scalars: 1, component: Some(ty), align: ty.bytes(), ..Self::empty(TypeKind::Scalar(ty)) }
    }

    fn pointer(pointer: PointerType) -> Self {
        let unusable_reason = pointer.ir.mode().is_some_and(Mode::is_per_invocation).then_some(ESCAPING_POINTER);
        Self { kind: TypeKind::Pointer(pointer), unusable_reason, ..Self::scalar(pointer.ir) }
    }

    /// A type whose values are `scalars` IR resources.
    fn resources(kind: TypeKind, scalars: u32) -> Self {
        Self {
            kind,
            size: LayoutBytes::new(|_| scalars * Type::Resource.bytes()),
            scalars,
            ..Self::scalar(Type::Resource)
        }
    }

    /// The type with alignment `align`, and its size rounded up to a multiple of that, as in C.
    fn padded(self, align: u32) -> Self {
        Self { size: self.size.aligned(align), align, ..self }
    }

    /// A ray query is laid out as plain words, so it can even be copied.
    fn ray_query() -> Self {
        let bytes = size_of::<crate::abi::rays::Query>() as u32;
        let (size, scalars) = (LayoutBytes::new(|_| bytes), bytes / 4);
        Self { kind: TypeKind::RayQuery, size, scalars, nodes: scalars, ..Self::scalar(Type::I32) }
    }

    /// Adds `count` children of type `child` to the counts and properties of this composite.
    fn absorb(&mut self, child: &Self, count: u32) {
        self.scalars = self.scalars.saturating_add(child.scalars.saturating_mul(count));
        self.nodes = self.nodes.saturating_add(child.nodes.saturating_mul(count));
        self.volatile |= child.volatile;
        self.unusable_reason = self.unusable_reason.or(child.unusable_reason);
        self.align = self.align.max(child.align);
        self.depth = self.depth.max(child.depth + 1);
    }
}

/// What a struct's decorations say about one member.
#[derive(Clone, Copy, Default)]
struct MemberDecorations {
    offset: Option<u32>,
    matrix_stride: Option<u32>,
    row_major: bool,
    volatile: bool,
}

impl Types {
    fn add(&mut self, info: TypeInfo) -> Result<TypeId> {
        ensure!(self.all.len() < limits::TYPES, "the module passes the limit of {} types", limits::TYPES);
        ensure!(info.depth <= limits::TYPE_DEPTH, "a type passes the limit of {} levels", limits::TYPE_DEPTH);
        self.all.push(info);
        Ok(TypeId(self.all.len() as u32 - 1))
    }

    fn sequence(
        &self,
        kind: impl Fn(Sequence) -> TypeKind,
        element: TypeId,
        len: u32,
        stride: Option<u32>,
    ) -> TypeInfo {
        let child = &self[element];
        let stride = child.stride().with_explicit(stride);
        let mut info = TypeInfo::empty(kind(Sequence { element, len, stride }));
        info.absorb(child, len);
        (info.component, info.signed, info.block) = (child.component, child.signed, child.block);
        info.is_bfloat16 = child.is_bfloat16;
        match len.checked_sub(1) {
            Some(last) => {
                info.size = LayoutBytes::new(|at| stride[at].saturating_mul(last).saturating_add(child.size[at]))
            }
            None => info.unusable_reason = Some("an array without a length cannot be used whole"),
        }
        info
    }

    /// A copy of `ty`, a matrix or an array of matrices, with a struct member's `MatrixStride` and `RowMajor` applied.
    fn with_matrix_stride(&mut self, ty: TypeId, stride: u32, row_major: bool) -> Result<TypeId> {
        let info = match self[ty].kind {
            TypeKind::Array(array) => {
                let element = self.with_matrix_stride(array.element, stride, row_major)?;
                self.sequence(TypeKind::Array, element, array.len, Some(array.stride[MemoryLayout::Explicit]))
            }
            TypeKind::Matrix(matrix) if row_major && let TypeKind::Vector(column) = self[matrix.element].kind => {
                let spread = self.sequence(TypeKind::Vector, column.element, column.len, Some(stride));
                let spread = self.add(TypeInfo { restrided_from: Some(matrix.element), ..spread })?;
                self.sequence(TypeKind::Matrix, spread, matrix.len, Some(column.stride[MemoryLayout::Explicit]))
            }
            TypeKind::Matrix(matrix) => self.sequence(TypeKind::Matrix, matrix.element, matrix.len, Some(stride)),
            _ => return Ok(ty),
        };
        self.add(TypeInfo { restrided_from: Some(ty), ..info })
    }

    fn structure(&mut self, ids: &Ids, id: Id, member_types: &[Id]) -> Result<TypeInfo> {
        let mut info = TypeInfo::empty(TypeKind::Void);
        let mut decorations = vec![MemberDecorations::default(); member_types.len()];
        for decorated in ids.decorations(id) {
            match (decorated.kind, decorated.member.and_then(|member| decorations.get_mut(member as usize))) {
                (Decoration::Block, None) => info.block = Some(BlockDecoration::Plain),
                (Decoration::BufferBlock, None) => info.block = Some(BlockDecoration::Buffer),
                (Decoration::Offset, Some(member)) => member.offset = Some(decorated.value),
                (Decoration::MatrixStride, Some(member)) => member.matrix_stride = Some(decorated.value),
                (Decoration::RowMajor, Some(member)) => member.row_major = true,
                (Decoration::Coherent | Decoration::Volatile, Some(member)) => member.volatile = true,
                _ => {}
            }
        }
        let is_packed = ids.has(id, Decoration::CPacked);
        let mut members = Vec::with_capacity(member_types.len());
        for (&ty, decorations) in member_types.iter().zip(decorations) {
            let mut ty = ids.ty(ty)?;
            if let Some(stride) = decorations.matrix_stride {
                ty = self.with_matrix_stride(ty, stride, decorations.row_major)?;
            }
            let child = &self[ty];
            let offset = info.size.aligned(if is_packed { 1 } else { child.align }).with_explicit(decorations.offset);
            members.push(Member { ty, offset, first_scalar: info.scalars, parent: id, volatile: decorations.volatile });
            info.size =
                LayoutBytes::new(|layout| info.size[layout].max(offset[layout].saturating_add(child.size[layout])));
            info.volatile |= decorations.volatile;
            info.absorb(child, 1);
        }
        let align = if is_packed { 1 } else { info.align };
        let info = TypeInfo { kind: TypeKind::Struct(members.into()), ..info };
        Ok(if self.address.is_some() { info.padded(align) } else { info })
    }

    /// The pointee of an untyped pointer. Vulkan has those only for descriptors, texels and explicit layouts.
    fn unknown_pointee(&mut self, class: StorageClass) -> Result<TypeId> {
        use StorageClass::*;
        let is_allowed = matches!(
            class,
            Image | UniformConstant | Workgroup | StorageBuffer | Uniform | PushConstant | PhysicalStorageBuffer
        );
        ensure!(is_allowed && self.address.is_none(), "untyped pointers in storage class {class:?} are not supported");
        let unknown = TypeInfo::opaque("an untyped pointer is used where nothing gives it a type");
        let unknown = self.unknown.map_or_else(|| self.add(unknown), Ok)?;
        Ok(*self.unknown.insert(unknown))
    }

    fn pointer(&self, class: StorageClass, pointee: Option<TypeId>, array_stride: Option<u32>) -> TypeInfo {
        let to_block = pointee.is_some_and(|pointee| self[pointee].block.is_some());
        let ir = match class {
            _ if let (Some(address), Some(_)) = (self.address, addressed_mode(class)) => address,
            StorageClass::Uniform | StorageClass::StorageBuffer if to_block => Type::Resource,
            StorageClass::Uniform => Type::Ptr(Mode::Uniform),
            StorageClass::StorageBuffer => Type::Ptr(Mode::Storage),
            StorageClass::PhysicalStorageBuffer => Type::Ptr(Mode::Global),
            StorageClass::PushConstant => Type::Ptr(Mode::PushConstant),
            StorageClass::Workgroup => Type::Ptr(Mode::Workgroup),
            StorageClass::Private | StorageClass::Input | StorageClass::Output => Type::Ptr(Mode::Private),
            StorageClass::RayPayloadKHR | StorageClass::CallableDataKHR => Type::Ptr(Mode::Private),
            StorageClass::IncomingRayPayloadKHR | StorageClass::IncomingCallableDataKHR => Type::Ptr(Mode::CallData),
            StorageClass::TaskPayloadWorkgroupEXT => Type::Ptr(Mode::TaskPayload),
            StorageClass::HitAttributeKHR => Type::Ptr(Mode::HitAttribute),
            StorageClass::ShaderRecordBufferKHR => Type::Ptr(Mode::Uniform),
            StorageClass::Function => Type::Ptr(Mode::Function),
            StorageClass::Image => Type::Ptr(Mode::Image),
            StorageClass::UniformConstant if self.has_heaps && pointee == self.unknown => Type::Ptr(Mode::Uniform),
            StorageClass::UniformConstant => Type::Resource,
            _ => return TypeInfo::opaque("its storage class is not supported in this stage"),
        };
        TypeInfo::pointer(PointerType { class, ir, pointee, array_stride })
    }
}

impl Translator<'_> {
    /// Adds a pointer type that the module does not declare.
    pub fn add_pointer_type(&mut self, class: StorageClass, pointee: TypeId) -> Result<TypeId> {
        self.note_workgroup_layout(class, pointee);
        self.types.add(self.types.pointer(class, Some(pointee), None))
    }

    fn note_workgroup_layout(&mut self, class: StorageClass, pointee: TypeId) {
        self.modes.explicit_workgroup_layout |= class == StorageClass::Workgroup && self.types[pointee].block.is_some();
    }

    /// Declares the type of an `OpType*` instruction.
    pub fn declare_type(&mut self, op: Spv, mut operands: Operands) -> Result<()> {
        let id = operands.word()?;
        if self.types.has_heaps {
            self.resolve_layout_ids(id)?;
        }
        let array_stride = self.ids.decoration(id, Decoration::ArrayStride);
        let info = match op {
            Spv::TypeVoid => TypeInfo::empty(TypeKind::Void),
            Spv::TypeBool => TypeInfo::scalar(Type::Bool),
            Spv::TypeFloat if operands.rest() == [16, FPEncoding::BFloat16KHR as u32] => {
                self.require(spirv::Capability::BFloat16TypeKHR)?;
                TypeInfo { is_bfloat16: true, ..TypeInfo::scalar(Type::I16) }
            }
            Spv::TypeInt | Spv::TypeFloat => {
                TypeInfo { signed: operands.rest().get(1) == Some(&1), ..TypeInfo::scalar(number_type(op, operands)?) }
            }
            Spv::TypeVector => {
                let (element, len) = (self.ids.ty(operands.word()?)?, operands.word()?);
                ensure!(
                    matches!(self.types[element].kind, TypeKind::Scalar(_)),
                    "a vector's components must be scalars"
                );
                let is_long = matches!(len, 8 | 16) && self.options.capabilities.contains(spirv::Capability::Vector16);
                ensure!(is_long || (2..=4).contains(&len), "a vector cannot have {len} components");
                let info = self.types.sequence(TypeKind::Vector, element, len, None);
                let whole = info.size[MemoryLayout::Explicit].next_power_of_two();
                if self.types.address.is_some() { info.padded(whole) } else { info }
            }
            Spv::TypeMatrix => {
                let (column, len) = (self.ids.ty(operands.word()?)?, operands.word()?);
                let info = &self.types[column];
                let floats = matches!(info.kind, TypeKind::Vector(_)) && info.component.is_some_and(Type::is_float);
                ensure!(floats && info.scalars <= 4, "a matrix's columns must be vectors of floats");
                ensure!((2..=4).contains(&len), "a matrix cannot have {len} columns");
                self.types.sequence(TypeKind::Matrix, column, len, None)
            }
            Spv::TypeCooperativeMatrixKHR => {
                let (element, shape) = (self.ids.ty(operands.word()?)?, self.matrix_shape(operands)?);
                let is_number = matches!(self.types[element].kind, TypeKind::Scalar(ty) if ty != Type::Bool);
                ensure!(is_number, "a cooperative matrix's components must be numbers");
                self.types.sequence(|each| TypeKind::CooperativeMatrix(each, shape), element, shape.scalars(), None)
            }
            Spv::TypeArray | Spv::TypeRuntimeArray => {
                let element = self.ids.ty(operands.word()?)?;
                let len = if op == Spv::TypeArray { self.constant_u32(operands.word()?)? } else { 0 };
                self.types.sequence(TypeKind::Array, element, len, array_stride)
            }
            Spv::TypeStruct => self.types.structure(&self.ids, id, operands.rest())?,
            Spv::TypeForwardPointer => {
                let class = operands.enumerant("storage class", StorageClass::from_u32)?;
                self.types.pointer(class, None, None)
            }
            Spv::TypePointer | Spv::TypeUntypedPointerKHR => {
                let class = operands.enumerant("storage class", StorageClass::from_u32)?;
                let pointee = match op {
                    Spv::TypePointer => self.ids.ty(operands.word()?)?,
                    _ => self.types.unknown_pointee(class)?,
                };
                self.note_workgroup_layout(class, pointee);
                if let Def::Type(TypeId(index)) = self.ids.get(id)
                    && let TypeKind::Pointer(forward) = &mut self.types.all[index as usize].kind
                    && forward.pointee.is_none()
                {
                    ensure!(forward.class == class, "the storage class differs from the forward declaration's");
                    (forward.pointee, forward.array_stride) = (Some(pointee), array_stride);
                    return Ok(());
                }
                self.types.pointer(class, Some(pointee), array_stride)
            }
            Spv::TypeEvent => TypeInfo::scalar(self.addresses()?.ty()),
            Spv::TypeOpaque => TypeInfo::opaque("a struct that is only declared has no contents"),
            Spv::TypeBufferEXT => TypeInfo::opaque("the descriptor of a buffer is not a value"),
            Spv::TypeFunction => TypeInfo::opaque("a function is not a value"),
            Spv::TypeImage => match self.image_type(operands)? {
                Some(image) => TypeInfo::resources(TypeKind::Image(image), 1),
                None => TypeInfo::opaque("attachments are not supported in this stage"),
            },
            Spv::TypeSampler => TypeInfo::resources(TypeKind::Sampler, 1),
            Spv::TypeSampledImage => match self.types[self.ids.ty(operands.word()?)?].kind {
                TypeKind::Image(image) => TypeInfo::resources(TypeKind::SampledImage(image), 2),
                _ => TypeInfo::opaque("its image type cannot be sampled"),
            },
            Spv::TypeAccelerationStructureKHR => {
                TypeInfo { kind: TypeKind::AccelerationStructure, ..TypeInfo::scalar(Type::I64) }
            }
            _ => TypeInfo::ray_query(),
        };
        let ty = self.types.add(info)?;
        self.ids.define(id, Def::Type(ty))
    }
}

/// The IR type of an `OpTypeInt` or `OpTypeFloat`, from the operands after its id.
pub fn number_type(op: Spv, mut operands: Operands) -> Result<Type> {
    let (integer, width) = (op == Spv::TypeInt, operands.word()?);
    ensure!(integer || operands.optional().is_none(), "only IEEE floats are supported");
    let types: &[Type] =
        if integer { &[Type::I8, Type::I16, Type::I32, Type::I64] } else { &[Type::F16, Type::F32, Type::F64] };
    let Some(&ty) = types.iter().find(|ty| ty.bits() == width) else {
        fail!("a width of {width} bits is not supported")
    };
    Ok(ty)
}
