//! OpenCL kernels: their parameters and built-in variables, and how a caller supplies both.
//!
//! The workgroup size and the sizes of `local` arguments are compiled in. The [`NdRange`] is in the push constants, and
//! the by-value arguments are in one buffer.

use super::built_ins::WORKGROUP_ID;
use super::ids::Id;
use super::translator::Translator;
use super::types::{MemoryLayout, ScalarField, TypeId, TypeKind};
use super::{Capabilities, Capability, Result, limits};
use crate::ir::{AddressFormat, FenceOrder, Mode, Op, Shader, SystemValue, Type, Value, Values, Variable};
use smallvec::smallvec;
use spirv::{BuiltIn, Op as Spv, StorageClass};
use std::mem::offset_of;

/// An OpenCL kernel, translated for one [`KernelLaunch`].
#[derive(Clone, Debug)]
pub struct OpenClKernel {
    /// The code.
    pub shader: Shader,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// The initial contents of the buffer of program-scope global variables, whose handle is
    /// [`AddressFormat::GLOBALS`].
    pub globals: Vec<u8>,
    /// The workgroup size that the module requires (`reqd_work_group_size`).
    pub required_size: Option<[u32; 3]>,
    /// Whether it calls `printf`, and so needs the buffer [`Self::LOG`].
    pub prints: bool,
}

impl OpenClKernel {
    /// The handle of the buffer of by-value arguments. Like the log, no address can reach it.
    pub const ARGUMENTS: u32 = 1;
    /// The handle of the log that [`crate::print`] describes.
    pub const LOG: u32 = 2;

    /// The capabilities that a kernel may declare.
    pub fn capabilities() -> Capabilities {
        use Capability::*;
        let language = [Addresses, Kernel, Linkage, GenericPointer, Groups, ExpectAssumeKHR];
        let types = [Vector16, Float16Buffer, Float16, Float64, Int8, Int16, Int64, Int64Atomics];
        let atomics = [AtomicFloat32AddEXT, AtomicFloat64AddEXT, AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT];
        let subgroups = [GroupNonUniform, GroupNonUniformVote, GroupNonUniformArithmetic, GroupNonUniformBallot];
        let shuffles = [GroupNonUniformShuffle, GroupNonUniformShuffleRelative, GroupNonUniformClustered];
        [&language[..], &types, &atomics, &subgroups, &shuffles].concat().into_iter().collect()
    }
}

/// One of a kernel's parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its type and any name, for messages.
    pub declaration: String,
    /// How it is supplied.
    pub kind: ParameterKind,
}

/// How an argument is supplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// A `global` or `constant` pointer. Such buffers take the handles after [`AddressFormat::GLOBALS`], in order.
    Buffer,
    /// A `local` pointer, whose size is the next of [`KernelLaunch::local_bytes`].
    Local,
    /// A by-value argument, as bytes of the buffer [`OpenClKernel::ARGUMENTS`].
    Value {
        /// Its byte offset in that buffer.
        offset: u32,
        /// Its size in bytes.
        size: u32,
        /// The type and the number of the components of a scalar or a vector.
        components: Option<(Type, u32)>,
    },
}

/// The parameters of a launch that are compiled into an OpenCL kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelLaunch {
    /// The requested workgroup size: OpenCL's enqueued local size.
    pub enqueued_size: [u32; 3],
    /// The size of the workgroups that this code runs. It is smaller along an axis for the last, partial workgroups.
    pub workgroup_size: [u32; 3],
    /// The sizes of the `local` arguments. Any that are missing are empty.
    pub local_bytes: Vec<u32>,
    /// Whether [`NdRange::offset`] may be other than zero.
    pub has_offset: bool,
}

/// OpenCL's NDRange: the work-items of a launch.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    /// The number of dimensions.
    pub dimensions: u32,
    /// The global size along each axis.
    pub size: [u32; 3],
    /// The global offset along each axis.
    pub offset: [u64; 3],
}

impl NdRange {
    /// The first bytes of the push constants.
    pub fn to_bytes(self) -> Vec<u8> {
        let words = [self.dimensions].into_iter().chain(self.size).flat_map(u32::to_le_bytes);
        words.chain(self.offset.into_iter().flat_map(u64::to_le_bytes)).collect()
    }
}

/// The translator's state for an OpenCL kernel.
#[derive(Default)]
pub struct KernelState {
    pub launch: Option<KernelLaunch>,
    pub parameters: Vec<Parameter>,
    pub globals: Vec<u8>,
    pub workgroup_bytes: u32,
    pub required_size: Option<[u32; 3]>,
    pub prints: bool,
    /// The workgroup variable through which collectives pass values.
    pub exchange: Option<u64>,
    barriers_passed: Option<u64>,
    value_bytes: u32,
}

impl KernelState {
    pub fn finish(self, shader: Shader) -> OpenClKernel {
        let Self { parameters, globals, required_size, prints, .. } = self;
        OpenClKernel { shader, parameters, globals, required_size, prints }
    }
}

impl Translator<'_> {
    /// The number of the entry point's parameters. It scans the module, because the address layout needs the count
    /// early.
    pub fn count_entry_parameters(&self) -> Result<u32> {
        let (mut entry, mut function, mut count) = (None, None, 0);
        for instruction in self.module.instructions() {
            let mut instruction = instruction?;
            let id = instruction.operands.rest().get(1).copied();
            match instruction.op {
                Spv::EntryPoint => {
                    instruction.operands.words::<2>()?;
                    entry = if instruction.operands.string()? == self.options.entry_point { id } else { entry };
                }
                Spv::Function => function = id,
                Spv::FunctionParameter if function == entry => count += 1,
                _ => {}
            }
        }
        Ok(limits::KERNEL_PARAMETERS.min(count))
    }

    /// The size of the kernel's workgroups, given the one that the module requires.
    pub fn kernel_workgroup_size(&mut self, required: Option<[u32; 3]>) -> [u32; 3] {
        self.kernel.required_size = required;
        self.kernel.launch.as_ref().map_or(required.unwrap_or([1; 3]), |launch| launch.workgroup_size)
    }

    /// Declares the entry point's next parameter, and returns the scalars of its argument.
    pub fn kernel_argument(&mut self, ty: TypeId, id: Id) -> Result<Values> {
        let (earlier, limit) = (&self.kernel.parameters, limits::KERNEL_PARAMETERS);
        ensure!(earlier.len() < limit as usize, "the kernel passes the limit of {limit} parameters");
        let [buffers, locals] = [ParameterKind::Buffer, ParameterKind::Local]
            .map(|kind| earlier.iter().filter(|each| each.kind == kind).count());
        let (mut shown, mut space) = (ty, "");
        let (kind, values) = match self.types[ty].kind {
            TypeKind::Pointer(pointer) => {
                let addresses = self.addresses()?;
                shown = self.pointer_type(ty)?.1;
                let (kind, address) = match pointer.class {
                    StorageClass::CrossWorkgroup | StorageClass::UniformConstant => {
                        space = if pointer.class == StorageClass::CrossWorkgroup { "global " } else { "constant " };
                        if let Some(checks) = &mut self.shader.checks {
                            checks.buffer_parameters.push((self.kernel.parameters.len() + 1, self.ids.name(id)));
                        }
                        let start = addresses.start(AddressFormat::GLOBALS + 1 + buffers as u32);
                        (ParameterKind::Buffer, self.b.constant(pointer.ir, start))
                    }
                    StorageClass::Workgroup => {
                        space = "local ";
                        let size =
                            self.kernel.launch.as_ref().and_then(|launch| launch.local_bytes.get(locals).copied());
                        let variable = self.add_addressed_variable(id, pointer.class, size.unwrap_or(0))?;
                        (ParameterKind::Local, self.start_of(variable, pointer.ir))
                    }
                    StorageClass::Function if self.is_passed_by_value(id) => {
                        let (kind, source) = self.next_value(shown)?;
                        (kind, self.private_copy(id, (source, Mode::Uniform), shown)?)
                    }
                    class => fail!("a kernel cannot take a pointer in storage class {class:?}"),
                };
                (kind, smallvec![address])
            }
            _ => {
                let ((kind, source), fields) = (self.next_value(ty)?, self.fields(ty, MemoryLayout::Explicit)?);
                let load = |field: &ScalarField| {
                    let pointer = self.b.member(source, field.offset);
                    self.b.load(field.ty, pointer)
                };
                (kind, fields.iter().map(load).collect())
            }
        };
        let star = if space.is_empty() { "" } else { "*" };
        let declaration = format!("{space}{}{star} {}", self.describe(shown), self.ids.name(id));
        self.kernel.parameters.push(Parameter { declaration: declaration.trim_end().to_owned(), kind });
        Ok(values)
    }

    /// Makes room for a by-value argument, and gives the pointer to it.
    fn next_value(&mut self, ty: TypeId) -> Result<(ParameterKind, Value)> {
        let (offset, size, limit) =
            (self.kernel.value_bytes.next_multiple_of(8), self.size_of(ty), limits::ARGUMENT_BYTES);
        self.kernel.value_bytes = offset.saturating_add(size);
        ensure!(self.kernel.value_bytes <= limit, "the kernel's by-value arguments pass the limit of {limit} bytes");
        let info = &self.types[ty];
        let is_plain = matches!(info.kind, TypeKind::Scalar(_) | TypeKind::Vector(_));
        let components = info.component.filter(|_| is_plain).map(|component| (component, info.scalars));
        let pointer =
            self.b.constant(Type::Ptr(Mode::Uniform), u64::from(OpenClKernel::ARGUMENTS) << 32 | u64::from(offset));
        Ok((ParameterKind::Value { offset, size, components }, pointer))
    }

    /// A type's name, for [`Parameter::declaration`].
    fn describe(&self, ty: TypeId) -> String {
        match &self.types[ty].kind {
            TypeKind::Scalar(scalar) => scalar.to_string(),
            TypeKind::Vector(vector) => format!("{}x{}", self.describe(vector.element), vector.len),
            TypeKind::Array(array) => format!("{}[{}]", self.describe(array.element), array.len),
            TypeKind::Struct(_) => format!("struct of {} bytes", self.size_of(ty)),
            TypeKind::Pointer(_) => "pointer".to_owned(),
            _ => "void".to_owned(),
        }
    }

    fn range_field(&mut self, ty: Type, field: usize, index: usize) -> Value {
        let pointer = self.b.constant(Type::Ptr(Mode::PushConstant), (field + index * ty.bytes() as usize) as u64);
        self.b.load(ty, pointer)
    }

    fn enqueued_size(&self) -> [u32; 3] {
        self.kernel.launch.as_ref().map_or(self.shader.workgroup_size, |launch| launch.enqueued_size)
    }

    /// One component of a three-component built-in. All but the global offset, and ids that include it, stay 32 bits
    /// wide, which keeps index arithmetic cheap.
    fn axis_built_in(&mut self, built_in: BuiltIn, axis: usize) -> Value {
        let (enqueued, own) = (self.enqueued_size()[axis], self.shader.workgroup_size[axis]);
        match built_in {
            BuiltIn::GlobalSize => self.range_field(Type::I32, offset_of!(NdRange, size), axis),
            BuiltIn::GlobalOffset => self.range_field(Type::I64, offset_of!(NdRange, offset), axis),
            BuiltIn::EnqueuedWorkgroupSize => self.b.i32(enqueued),
            BuiltIn::WorkgroupId if own == enqueued => self.b.system(WORKGROUP_ID[axis]),
            BuiltIn::WorkgroupId | BuiltIn::NumWorkgroups => {
                let size = self.axis_built_in(BuiltIn::GlobalSize, axis);
                let last_item = self.b.with_constant(Op::Isub, size, 1);
                let last = self.b.with_constant(Op::Udiv, last_item, enqueued.into());
                self.b.with_constant(Op::Iadd, last, (built_in == BuiltIn::NumWorkgroups).into())
            }
            _ => {
                let (group, local) = (self.axis_built_in(BuiltIn::WorkgroupId, axis), self.local_id(axis));
                let first = self.b.with_constant(Op::Imul, group, enqueued.into());
                let id = self.b.iadd(first, local);
                if built_in == BuiltIn::GlobalLinearId || self.kernel.launch.as_ref().is_none_or(|it| !it.has_offset) {
                    return id;
                }
                let (id, offset) = (self.b.uconvert(Type::I64, id), self.axis_built_in(BuiltIn::GlobalOffset, axis));
                self.b.iadd(offset, id)
            }
        }
    }

    /// The built-ins that only OpenCL kernels have, or that differ there. The caller converts them to the declared
    /// width.
    pub fn kernel_built_in(&mut self, built_in: BuiltIn) -> Option<Values> {
        let (invocations, lanes) = (self.shader.invocations(), self.options.subgroup_size);
        let enqueued = self.enqueued_size().into_iter().fold(1, u32::saturating_mul);
        Some(smallvec![match built_in {
            BuiltIn::GlobalSize
            | BuiltIn::GlobalOffset
            | BuiltIn::EnqueuedWorkgroupSize
            | BuiltIn::WorkgroupId
            | BuiltIn::NumWorkgroups
            | BuiltIn::GlobalInvocationId =>
                return Some((0..3).map(|axis| self.axis_built_in(built_in, axis)).collect()),
            BuiltIn::GlobalLinearId => (0..3).rfold(self.b.constant(Type::I64, 0), |outer, axis| {
                let [size, id] = [BuiltIn::GlobalSize, built_in].map(|each| self.axis_built_in(each, axis));
                let [size, id] = [size, id].map(|word| self.b.uconvert(Type::I64, word));
                let first = self.b.imul(outer, size);
                self.b.iadd(first, id)
            }),
            BuiltIn::WorkDim => self.range_field(Type::I32, offset_of!(NdRange, dimensions), 0),
            BuiltIn::SubgroupMaxSize => self.b.i32(lanes.min(enqueued)),
            BuiltIn::NumEnqueuedSubgroups => self.b.i32(enqueued.div_ceil(lanes)),
            BuiltIn::SubgroupSize if !invocations.is_multiple_of(lanes) => {
                let index = self.b.system(SystemValue::LocalIndex);
                let is_full = self.b.with_constant(Op::Ult, index, (invocations / lanes * lanes).into());
                let [full, last] = [lanes, invocations % lanes].map(|size| self.b.i32(size));
                self.b.select(is_full, full, last)
            }
            _ => return None,
        }])
    }

    /// The variable that counts a work-item's barriers, for [`Self::print_order`]. Without `printf` it is dead code.
    fn barriers_passed(&mut self) -> Value {
        let counter = Variable::new(Mode::Private, 4);
        let variable = *self.kernel.barriers_passed.get_or_insert_with(|| self.shader.add_variable(counter));
        self.b.variable(Mode::Private, variable)
    }

    pub fn kernel_barrier(&mut self, order: FenceOrder) {
        self.workgroup_barrier(order);
        let counter = self.barriers_passed();
        let before = self.b.load(Type::I32, counter);
        let after = self.b.with_constant(Op::Iadd, before, 1);
        self.b.store(counter, after);
    }

    /// The sort key of a `printf` record. It orders output as if workgroups ran one by one, and their work-items one by
    /// one from barrier to barrier.
    pub fn print_order(&mut self) -> [Value; 4] {
        let [x, y, z] = [0, 1, 2].map(|axis| self.axis_built_in(BuiltIn::WorkgroupId, axis));
        let (counter, index) = (self.barriers_passed(), self.b.system(SystemValue::LocalIndex));
        let (passed, index_bits) = (self.b.load(Type::I32, counter), limits::WORKGROUP_INVOCATIONS.ilog2());
        let phase = self.b.with_constant(Op::Umin, passed, (u32::MAX >> index_bits).into());
        let phase = self.b.with_constant(Op::Shl, phase, index_bits.into());
        [z, y, x, self.b.or(phase, index)]
    }
}
