//! Physical addressing, as OpenCL kernels use it. A pointer is an integer *address* here, so it can be stored, compared
//! and cast like any other integer. It becomes an IR pointer only for an access. Types are laid out as in C.

use super::ids::{Def, Id};
use super::pointers::Pointer;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{MemoryLayout, TypeId, TypeKind};
use super::values::ScalarClass;
use super::{Capability, Result, limits};
use crate::ir::{Access, AccessType, AddressFormat, Mode, Op, Type, Value, Values, Variable};
use spirv::{AddressingModel, Decoration, MemorySemantics, Op as Spv, StorageClass};

/// The maximum natural alignment of a module-scope variable: that of the largest vector.
const ALIGNMENT: u32 = 128;
/// A copy that needs more loads than this becomes a loop.
const MAX_UNROLLED_PIECES: u64 = 512;

/// The mode of the pointers through which a storage class is accessed, if it has addresses.
pub fn addressed_mode(class: StorageClass) -> Option<Mode> {
    Some(match class {
        StorageClass::Function => Mode::Function,
        StorageClass::Workgroup => Mode::Workgroup,
        StorageClass::CrossWorkgroup => Mode::Global,
        StorageClass::UniformConstant => Mode::Uniform,
        StorageClass::Generic => Mode::Generic,
        _ => return None,
    })
}

/// An address, or else an IR pointer, with the mode of the memory that it points into.
pub type ModeAddress = (Value, Mode);

impl Translator<'_> {
    pub fn declare_physical_addressing(&mut self, model: AddressingModel) -> Result<()> {
        ensure!(
            self.options.capabilities.contains(Capability::Addresses),
            "addressing model {model:?} is not supported"
        );
        ensure!(self.shader.addresses.is_none() && self.types.is_empty(), "the memory model comes too late");
        let is_wide = model == AddressingModel::Physical64;
        let addresses =
            if is_wide { AddressFormat::WIDE } else { AddressFormat::narrow(self.count_entry_parameters()?) };
        (self.shader.addresses, self.types.address) = (Some(addresses), Some(addresses.ty()));
        Ok(())
    }

    pub fn addresses(&self) -> Result<AddressFormat> {
        let Some(addresses) = self.shader.addresses else { fail!("the instruction needs physical addressing") };
        Ok(addresses)
    }

    /// Whether `ty` is a pointer type whose values are integer addresses.
    pub fn is_address(&self, ty: TypeId) -> bool {
        matches!(self.types[ty].kind, TypeKind::Pointer(pointer) if pointer.ir.is_int())
    }

    /// The mode and the pointee of an address's type.
    fn address_type(&self, ty: TypeId) -> Result<(Mode, TypeId)> {
        let (pointer, pointee) = self.pointer_type(ty)?;
        let Some(mode) = addressed_mode(pointer.class).filter(|_| pointer.ir.is_int()) else {
            fail!("a pointer in storage class {:?} has no address", pointer.class);
        };
        Ok((mode, pointee))
    }

    /// An address, with the mode and the type of what it points to.
    pub fn address(&mut self, id: Id) -> Result<(ModeAddress, TypeId)> {
        let (mode, pointee) = self.address_type(self.type_of(id)?)?;
        Ok(((self.pointer(id)?.value, mode), pointee))
    }

    pub fn size_of(&self, ty: TypeId) -> u32 {
        self.types[ty].size[MemoryLayout::Explicit]
    }

    pub fn size_of_pointee(&mut self, ty: TypeId, mut operands: Operands) -> Result<Value> {
        let (_, pointee) = self.address_type(self.type_of(operands.word()?)?)?;
        Ok(self.b.constant(self.component(ty, ScalarClass::Int)?, self.size_of(pointee).into()))
    }

    /// Turns `pointer` from an address into an IR pointer, and returns its mode.
    pub fn resolve_address(&mut self, pointer: &mut Pointer) -> Result<Mode> {
        let (mode, _) = self.address_type(pointer.ty)?;
        pointer.value = self.deref((pointer.value, mode), self.size_of(pointer.pointee));
        Ok(mode)
    }

    /// The IR pointer for an access to the `extent` bytes at an address. An IR pointer is returned unchanged.
    pub fn deref(&mut self, (address, mode): ModeAddress, extent: u32) -> Value {
        if self.b.ty(address).is_int() {
            self.b.emit(Op::DerefAddress, Type::Ptr(mode), &[address], extent.into())
        } else {
            address
        }
    }

    /// `address + index * stride`, where the index is signed.
    pub fn advance_address(&mut self, address: Value, index: Value, stride: u32) -> Value {
        let ty = self.b.ty(address);
        let index = self.b.sconvert(if ty.is_int() { ty } else { Type::I32 }, index);
        if self.b.as_constant(index) == Some(0) || stride == 0 {
            return address;
        }
        if !self.has_reached_functions() {
            let bytes = self.b.with_constant(Op::Imul, index, stride.into());
            return self.b.iadd(address, bytes);
        }
        self.b.emit(if ty.is_int() { Op::Advance } else { Op::DerefElement }, ty, &[address, index], stride.into())
    }

    /// Adds a variable of `size` bytes that has an address, for the variable or the parameter `id`.
    pub fn add_addressed_variable(&mut self, id: Id, class: StorageClass, size: u32) -> Result<u64> {
        let alignment = match self.ids.decoration(id, Decoration::AlignmentId) {
            Some(constant) => self.constant_u32(constant)?,
            None => self.ids.decoration(id, Decoration::Alignment).unwrap_or(1),
        };
        ensure!(alignment.is_power_of_two(), "an alignment of {alignment} is not a power of two");
        let max_bytes = self.addresses()?.max_bytes().min(limits::VARIABLE_BYTES);
        let (mode, used) = match class {
            StorageClass::Function => (Mode::Function, 0),
            StorageClass::Workgroup => (Mode::Workgroup, self.kernel.workgroup_bytes as usize),
            StorageClass::UniformConstant => (Mode::Constant, self.shader.data.len()),
            StorageClass::CrossWorkgroup => (Mode::Global, self.kernel.globals.len()),
            _ => fail!("a variable cannot be in storage class {class:?}"),
        };
        let offset = (used as u64).next_multiple_of(size.clamp(1, ALIGNMENT).next_power_of_two().max(alignment).into());
        let end = offset + u64::from(size);
        ensure!(
            end.max(alignment.into()) <= max_bytes,
            "the {} variables pass the limit of {max_bytes} bytes",
            mode.name()
        );
        match mode {
            Mode::Workgroup => self.kernel.workgroup_bytes = end as u32,
            Mode::Constant => self.shader.data.resize(end as usize, 0),
            Mode::Global => self.kernel.globals.resize(end as usize, 0),
            _ => {}
        }
        let offset = (mode != Mode::Function).then_some(offset as u32);
        Ok(self.shader.add_variable(Variable {
            name: self.ids.name(id),
            offset,
            alignment,
            ..Variable::new(mode, size)
        }))
    }

    /// The pointer to a variable, as a value of type `ty`.
    pub fn start_of(&mut self, variable: u64, ty: Type) -> Value {
        let Variable { mode, offset, .. } = self.shader.variables[variable as usize];
        match (self.shader.addresses.and_then(|addresses| addresses.start_of(mode)), offset) {
            _ if !ty.is_int() => self.b.emit(Op::DerefVar, ty, &[], variable),
            (Some(start), Some(offset)) if !self.has_reached_functions() => {
                self.b.constant(ty, start + u64::from(offset))
            }
            _ => self.b.emit(Op::AddressOf, ty, &[], variable),
        }
    }

    /// Writes the initialiser of a constant or global variable into the variable's initial bytes.
    pub fn initialize_addressed(&mut self, variable: u64, ty: TypeId, initializer: Id) -> Result<()> {
        if let Def::Zero { .. } = self.ids.get(initializer) {
            return Ok(());
        }
        let (values, fields) = (self.value_of(initializer, ty)?, self.fields(ty, MemoryLayout::Explicit)?);
        let Variable { mode, offset, size, .. } = self.shader.variables[variable as usize];
        let memory = if mode == Mode::Constant { &mut self.shader.data } else { &mut self.kernel.globals };
        let memory = &mut memory[offset.unwrap_or(0) as usize..][..size as usize];
        for (field, value) in fields.iter().zip(values) {
            let (start, len) = (field.offset as usize, field.ty.bytes() as usize);
            let (Some(bits), Some(room)) = (self.b.as_constant(value), memory.get_mut(start..start + len)) else {
                fail!("the initialiser is not a constant that fits its variable");
            };
            room.copy_from_slice(&bits.to_le_bytes()[..len]);
        }
        Ok(())
    }

    /// Translates an access chain whose base is an address.
    pub fn address_chain(&mut self, op: Spv, mut operands: Operands) -> Result<Value> {
        let ((mut address, _), mut ty) = self.address(operands.word()?)?;
        if matches!(op, Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain) {
            let index = self.scalar(operands.word()?, ScalarClass::Int)?;
            address = self.advance_address(address, index, self.size_of(ty));
        }
        for &index in operands.rest() {
            let index = self.scalar(index, ScalarClass::Int)?;
            let (part, index, stride) = self.address_step(ty, index)?;
            (ty, address) = (part, self.advance_address(address, index, stride));
        }
        Ok(address)
    }

    /// The type of an element or a member of a `ty`, and the index and the stride that lead to it.
    pub fn address_step(&mut self, ty: TypeId, index: Value) -> Result<(TypeId, Value, u32)> {
        match (&self.types[ty].kind, self.types[ty].sequence()) {
            (_, Some(sequence)) => Ok((sequence.element, index, sequence.stride[MemoryLayout::Explicit])),
            (TypeKind::Struct(members), _) => {
                let Some(at) = self.b.as_constant(index) else { fail!("an index into a struct must be constant") };
                let Some(member) = members.get(at as usize) else { fail!("index {at} is out of range") };
                Ok((member.ty, self.b.i32(1), member.offset[MemoryLayout::Explicit]))
            }
            _ => fail!("there are too many indices"),
        }
    }

    /// Translates `OpPtrEqual`, `OpPtrNotEqual` and `OpPtrDiff`.
    pub fn compare_addresses(&mut self, op: Spv, ty: TypeId, mut operands: Operands) -> Result<Value> {
        let (((left, _), pointee), ((right, _), _)) =
            (self.address(operands.word()?)?, self.address(operands.word()?)?);
        Ok(match op {
            Spv::PtrEqual => self.b.ieq(left, right),
            Spv::PtrNotEqual => self.b.ine(left, right),
            _ => {
                let bytes = self.b.isub(left, right);
                let elements = self.b.with_constant(Op::Sdiv, bytes, self.size_of(pointee).into());
                self.b.sconvert(self.component(ty, ScalarClass::Int)?, elements)
            }
        })
    }

    /// Whether an address lies in the memory of the storage class `class`.
    fn is_in_class(&mut self, address: Value, class: StorageClass) -> Result<Value> {
        let region = self.addresses()?.region(&mut self.b, address);
        let globals = self.b.i32(AddressFormat::GLOBALS);
        Ok(match class {
            StorageClass::Function => self.b.with_constant(Op::Ieq, region, AddressFormat::PRIVATE.into()),
            StorageClass::Workgroup => self.b.with_constant(Op::Ieq, region, AddressFormat::WORKGROUP.into()),
            StorageClass::CrossWorkgroup => self.b.ule(globals, region),
            _ => fail!("a generic pointer cannot be in storage class {class:?}"),
        })
    }

    /// Translates the casts to and from generic pointers, and `OpGenericPtrMemSemantics`.
    pub fn generic_pointer(&mut self, op: Spv, mut operands: Operands) -> Result<Value> {
        let ((address, _), _) = self.address(operands.word()?)?;
        Ok(match op {
            Spv::GenericCastToPtrExplicit => {
                let fits = self.is_in_class(address, operands.enumerant("storage class", StorageClass::from_u32)?)?;
                let null = self.b.constant(self.b.ty(address), 0);
                self.b.select(fits, address, null)
            }
            Spv::GenericPtrMemSemantics => {
                let is_shared = self.is_in_class(address, StorageClass::Workgroup)?;
                let semantics = [MemorySemantics::WORKGROUP_MEMORY, MemorySemantics::CROSS_WORKGROUP_MEMORY];
                let [shared, other] = semantics.map(|each| self.b.i32(each.bits()));
                self.b.select(is_shared, shared, other)
            }
            _ => address,
        })
    }

    /// Copies `size` bytes between addresses that are both aligned to the lowest set bit of `align`.
    pub fn copy_bytes(
        &mut self,
        to: ModeAddress,
        from: ModeAddress,
        size: Value,
        align: u32,
        volatile: bool,
    ) -> Result<()> {
        ensure!(!to.1.is_read_only(), "constant memory cannot be written");
        let piece = 1u32 << align.trailing_zeros().min(3);
        if let Some(size) = self.b.as_constant(size).filter(|size| size / u64::from(piece) <= MAX_UNROLLED_PIECES) {
            self.copy_pieces(to, from, size as u32, piece, volatile);
            return Ok(());
        }
        let size = self.b.uconvert(self.types.address.unwrap_or(Type::I32), size);
        let pieces = self.b.with_constant(Op::Ushr, size, piece.ilog2().into());
        let [zero, tail] = [0, !u64::from(piece - 1)].map(|mask| self.b.with_constant(Op::And, size, mask));
        // The private variables of a Vulkan shader are accessed in whole words.
        let has_tail = self.shader.addresses.is_some() || !(to.1.is_per_invocation() || from.1.is_per_invocation());
        for (first, end, piece) in [(zero, pieces, piece)].into_iter().chain(has_tail.then_some((tail, size, 1))) {
            self.emit_counted_loop(first, end, 1, &[], |this, index, _| {
                let [to, from] = [to, from].map(|(start, mode)| (this.advance_address(start, index, piece), mode));
                this.copy_pieces(to, from, piece, piece, volatile);
                Values::new()
            });
        }
        Ok(())
    }

    /// Copies `size` bytes with unrolled accesses of up to `widest` bytes. All loads come before the stores.
    pub fn copy_pieces(&mut self, to: ModeAddress, from: ModeAddress, size: u32, widest: u32, volatile: bool) {
        let access = |mode: Mode, ty| {
            let is_shared = !mode.is_per_invocation() && !mode.is_read_only();
            Access { volatile: volatile && is_shared, ..Access::new(mode, ty) }.encode()
        };
        let ((_, to_mode), (_, from_mode)) = (to, from);
        let (to, from) = (self.deref(to, size), self.deref(from, size));
        self.mark_access(AccessType::Read, from, size);
        self.mark_access(AccessType::Write, to, size);
        let (mut pieces, mut at) = (Vec::new(), 0);
        for ty in [Type::I64, Type::I32, Type::I16, Type::I8].into_iter().filter(|ty| ty.bytes() <= widest) {
            while size - at >= ty.bytes() {
                let source = self.b.member(from, at);
                pieces.push((at, self.b.emit(Op::Load, ty, &[source], access(from_mode, ty))));
                at += ty.bytes();
            }
        }
        for (at, piece) in pieces {
            let target = self.b.member(to, at);
            self.b.emit(Op::Store, Type::Void, &[target, piece], access(to_mode, self.b.ty(piece)));
        }
    }

    /// Emits a loop that folds `body` over the unsigned indices `first`, `first + step` and so on, below `end`.
    pub fn emit_counted_loop(
        &mut self,
        first: Value,
        end: Value,
        step: u32,
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Values,
    ) -> Values {
        let types: Vec<Type> = initial.iter().map(|&value| self.b.ty(value)).collect();
        let done = self.b.begin_block();
        let (again, phis) = self.b.begin_loop(&[&[first], initial].concat());
        let is_over = self.b.ule(end, phis[0]);
        self.b.branch_if(is_over, done, &phis[1..]);
        let mut next = body(self, phis[0], &phis[1..]);
        next.insert(0, self.b.with_constant(Op::Iadd, phis[0], step.into()));
        self.b.branch(again, &next);
        self.b.end_loop(again);
        self.b.end_block_of(&types)
    }
}
