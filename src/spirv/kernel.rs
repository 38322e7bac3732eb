//! OpenCL kernels: their parameters and their built-in variables, and how a caller supplies both.
//!
//! The sizes of a workgroup and of its `local` arguments are compiled in. The rest of the [`Range`] is in the push
//! constants, and the arguments that are passed by value are in one buffer.

use super::built_ins::WORKGROUP_ID;
use super::ids::Id;
use super::translator::Translator;
use super::types::{Layout, Leaf, Shape, TypeId};
use super::{Capabilities, Capability, Result, limits};
use crate::ir::{Addresses, Mode, Op, Shader, SystemValue, Type, Value, Values, Variable};
use smallvec::smallvec;
use spirv::{BuiltIn, Op as Spv, StorageClass};
use std::mem::offset_of;

/// A kernel, translated for one [`Launch`].
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The code.
    pub shader: Shader,
    /// What it takes.
    pub parameters: Vec<Parameter>,
    /// What the buffer of the module's global variables starts as. Its handle is [`Addresses::GLOBALS`].
    pub globals: Vec<u8>,
    /// The workgroup size that the module insists on.
    pub required_size: Option<[u32; 3]>,
    /// Whether it needs a log.
    pub prints: bool,
}

impl Kernel {
    /// The handle of the buffer of by-value arguments. Like the log, it is not in reach of any address.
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
    /// Its type and any name, for people.
    pub declaration: String,
    /// How it is supplied.
    pub kind: ParameterKind,
}

/// How an argument is supplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// As the next buffer after [`Addresses::GLOBALS`].
    Buffer,
    /// As the next of [`Launch::local_bytes`].
    Local,
    /// As bytes of the buffer [`Kernel::ARGUMENTS`].
    Value {
        /// Where they start.
        offset: u32,
        /// How many there are.
        size: u32,
        /// The type and the number of the components of a scalar or a vector.
        components: Option<(Type, u32)>,
    },
}

/// What is compiled into a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    /// The size of a workgroup, as it was asked for.
    pub enqueued_size: [u32; 3],
    /// The size of the workgroups that this code runs. Along an axis where it is less, they are the last ones.
    pub workgroup_size: [u32; 3],
    /// The sizes of the `local` arguments. Any that are missing are empty.
    pub local_bytes: Vec<u32>,
    /// Whether [`Range::offset`] may be other than zero.
    pub has_offset: bool,
}

/// The work-items of a run.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// How many axes were given.
    pub dimensions: u32,
    /// The work-items along each.
    pub size: [u32; 3],
    /// The first global id.
    pub offset: [u64; 3],
}

impl Range {
    /// The start of the push constants.
    pub fn to_bytes(self) -> Vec<u8> {
        let words = [self.dimensions].into_iter().chain(self.size).flat_map(u32::to_le_bytes);
        words.chain(self.offset.into_iter().flat_map(u64::to_le_bytes)).collect()
    }
}

/// What is known of the kernel so far.
#[derive(Default)]
pub struct KernelState {
    pub launch: Option<Launch>,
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
    pub fn finish(self, shader: Shader) -> Kernel {
        let Self { parameters, globals, required_size, prints, .. } = self;
        Kernel { shader, parameters, globals, required_size, prints }
    }
}

impl Translator<'_> {
    /// The parameters of the entry point, counted before the module has been read.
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

    /// The scalars of the argument for the entry point's next parameter.
    pub fn kernel_argument(&mut self, ty: TypeId, id: Id) -> Result<Values> {
        let (earlier, limit) = (&self.kernel.parameters, limits::KERNEL_PARAMETERS);
        ensure!(earlier.len() < limit as usize, "the kernel passes the limit of {limit} parameters");
        let [buffers, locals] = [ParameterKind::Buffer, ParameterKind::Local]
            .map(|kind| earlier.iter().filter(|each| each.kind == kind).count());
        let (mut shown, mut space) = (ty, "");
        let (kind, values) = match self.types[ty].shape {
            Shape::Pointer(pointer) => {
                let addresses = self.addresses()?;
                shown = self.pointer_type(ty)?.1;
                let (kind, address) = match pointer.class {
                    StorageClass::CrossWorkgroup | StorageClass::UniformConstant => {
                        space = if pointer.class == StorageClass::CrossWorkgroup { "global " } else { "constant " };
                        if let Some(checks) = &mut self.shader.checks {
                            checks.buffer_parameters.push((self.kernel.parameters.len() + 1, self.ids.name(id)));
                        }
                        let start = addresses.start(Addresses::GLOBALS + 1 + buffers as u32);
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
                let ((kind, source), leaves) = (self.next_value(ty)?, self.leaves(ty, Layout::Explicit)?);
                let load = |leaf: &Leaf| {
                    let place = self.b.member(source, leaf.offset);
                    self.b.load(leaf.ty, place)
                };
                (kind, leaves.iter().map(load).collect())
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
        let is_plain = matches!(info.shape, Shape::Scalar(_) | Shape::Vector(_));
        let components = info.component.filter(|_| is_plain).map(|component| (component, info.scalars));
        let pointer = self.b.constant(Type::Ptr(Mode::Uniform), u64::from(Kernel::ARGUMENTS) << 32 | u64::from(offset));
        Ok((ParameterKind::Value { offset, size, components }, pointer))
    }

    fn describe(&self, ty: TypeId) -> String {
        match &self.types[ty].shape {
            Shape::Scalar(scalar) => scalar.to_string(),
            Shape::Vector(vector) => format!("{}x{}", self.describe(vector.element), vector.len),
            Shape::Array(array) => format!("{}[{}]", self.describe(array.element), array.len),
            Shape::Struct(_) => format!("struct of {} bytes", self.size_of(ty)),
            Shape::Pointer(_) => "pointer".to_owned(),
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

    /// One component of a built-in that has one for each axis. All but the offset and the ids that include it fit in
    /// 32 bits, which keeps an index made of them cheap.
    fn along(&mut self, built_in: BuiltIn, axis: usize) -> Value {
        let (enqueued, own) = (self.enqueued_size()[axis], self.shader.workgroup_size[axis]);
        match built_in {
            BuiltIn::GlobalSize => self.range_field(Type::I32, offset_of!(Range, size), axis),
            BuiltIn::GlobalOffset => self.range_field(Type::I64, offset_of!(Range, offset), axis),
            BuiltIn::EnqueuedWorkgroupSize => self.b.i32(enqueued),
            BuiltIn::WorkgroupId if own == enqueued => self.b.system(WORKGROUP_ID[axis]),
            BuiltIn::WorkgroupId | BuiltIn::NumWorkgroups => {
                let size = self.along(BuiltIn::GlobalSize, axis);
                let last_item = self.b.with_constant(Op::Isub, size, 1);
                let last = self.b.with_constant(Op::Udiv, last_item, enqueued.into());
                self.b.with_constant(Op::Iadd, last, (built_in == BuiltIn::NumWorkgroups).into())
            }
            _ => {
                let (group, local) = (self.along(BuiltIn::WorkgroupId, axis), self.local_id(axis));
                let first = self.b.with_constant(Op::Imul, group, enqueued.into());
                let id = self.b.iadd(first, local);
                if built_in == BuiltIn::GlobalLinearId || self.kernel.launch.as_ref().is_none_or(|it| !it.has_offset) {
                    return id;
                }
                let (id, offset) = (self.b.uconvert(Type::I64, id), self.along(BuiltIn::GlobalOffset, axis));
                self.b.iadd(offset, id)
            }
        }
    }

    /// The built-ins that only kernels have, or that mean something else there, at any width.
    pub fn kernel_built_in(&mut self, built_in: BuiltIn) -> Option<Values> {
        let (invocations, lanes) = (self.shader.invocations(), self.options.subgroup_size);
        let enqueued = self.enqueued_size().into_iter().fold(1, u32::saturating_mul);
        Some(smallvec![match built_in {
            BuiltIn::GlobalSize
            | BuiltIn::GlobalOffset
            | BuiltIn::EnqueuedWorkgroupSize
            | BuiltIn::WorkgroupId
            | BuiltIn::NumWorkgroups
            | BuiltIn::GlobalInvocationId => return Some((0..3).map(|axis| self.along(built_in, axis)).collect()),
            BuiltIn::GlobalLinearId => (0..3).rfold(self.b.constant(Type::I64, 0), |outer, axis| {
                let [size, id] = [BuiltIn::GlobalSize, built_in].map(|each| self.along(each, axis));
                let [size, id] = [size, id].map(|word| self.b.uconvert(Type::I64, word));
                let first = self.b.imul(outer, size);
                self.b.iadd(first, id)
            }),
            BuiltIn::WorkDim => self.range_field(Type::I32, offset_of!(Range, dimensions), 0),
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

    /// The variable that counts a work-item's barriers. Unless it prints, nothing reads that and it costs nothing.
    fn barriers_passed(&mut self) -> Value {
        let counter = Variable::new(Mode::Private, 4);
        let variable = *self.kernel.barriers_passed.get_or_insert_with(|| self.shader.add_variable(counter));
        self.b.variable(Mode::Private, variable)
    }

    pub fn kernel_barrier(&mut self) {
        self.b.emit(Op::Barrier, Type::Void, &[], 0);
        let counter = self.barriers_passed();
        let before = self.b.load(Type::I32, counter);
        let after = self.b.with_constant(Op::Iadd, before, 1);
        self.b.store(counter, after);
    }

    /// What sorts printed records as if workgroups ran one by one, and their work-items one by one up to a barrier.
    pub fn print_order(&mut self) -> [Value; 4] {
        let [x, y, z] = [0, 1, 2].map(|axis| self.along(BuiltIn::WorkgroupId, axis));
        let (counter, index) = (self.barriers_passed(), self.b.system(SystemValue::LocalIndex));
        let (passed, index_bits) = (self.b.load(Type::I32, counter), limits::WORKGROUP_INVOCATIONS.ilog2());
        let phase = self.b.with_constant(Op::Umin, passed, (u32::MAX >> index_bits).into());
        let phase = self.b.with_constant(Op::Shl, phase, index_bits.into());
        [z, y, x, self.b.or(phase, index)]
    }
}
