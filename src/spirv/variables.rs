//! Declares variables, and translates their initialisers.

use super::Result;
use super::built_ins::BuiltInInput;
use super::error::ModulePosition;
use super::ids::{Def, Id};
use super::pointers::Pointer;
use super::reader::Operands;
use super::slots::IoDirection;
use super::translator::Translator;
use super::types::{Member, TypeId, TypeKind};
use crate::ir::{BindingName, Mode, Op, PrimitiveModes, Resource, ResourceKind, Stage, Type, Variable};
use spirv::{Decoration, Op as Spv, StorageClass};

/// A module-scope variable.
pub struct Global {
    /// The type of the pointer to it.
    pub ty: TypeId,
    /// The same, or for an untyped variable the type of a pointer to its data.
    typed: TypeId,
    id: Id,
    position: ModulePosition,
    volatile: bool,
    /// A private variable's initialiser, unless that is zero, as all memory starts.
    initializer: Option<Id>,
    /// Its index among the shader's variables. It is added on first use, so an unused variable takes no memory.
    variable: Option<u64>,
    /// Its kind, if it is a resource.
    kind: Option<ResourceKind>,
}

impl Translator<'_> {
    pub fn declare_global(&mut self, op: Spv, mut operands: Operands) -> Result<()> {
        let (declared, id) = (self.ids.ty(operands.word()?)?, operands.word()?);
        let class = operands.enumerant("storage class", StorageClass::from_u32)?;
        ensure!(class != StorageClass::Function, "a Function variable must be in a function");
        if self.heap_of(id).is_some() {
            let is_heap =
                self.pointer_type(declared)?.0.ir == Type::Ptr(Mode::Uniform) && self.types.is_untyped(declared);
            ensure!(is_heap, "a heap must be an untyped UniformConstant variable");
            let (index, position) = (self.globals.len() as u32, self.position);
            self.globals.push(Global {
                ty: declared,
                typed: declared,
                id,
                position,
                volatile: false,
                initializer: None,
                variable: None,
                kind: None,
            });
            return self.ids.define(id, Def::Global(index));
        }
        let ty = if op == Spv::Variable { declared } else { self.typed_equivalent(declared, &mut operands)? };
        ensure!(!self.types.is_untyped(ty), "a variable with an untyped pointer needs OpUntypedVariableKHR");
        let given = operands.optional();
        if self.is_checked()
            && class == StorageClass::Workgroup
            && given.is_some_and(|given| !matches!(self.ids.get(given), Def::Zero { undefined: true, .. }))
        {
            self.debugging.initialized.insert(id);
        }
        if self.is_address(ty) {
            return self.declare_addressed_global(ty, id, given);
        }
        let initializer = self.global_initializer(class, given)?;

        let must_be_listed =
            self.module.version >= (1, 4) || matches!(class, StorageClass::Input | StorageClass::Output);
        // The SPIRV-LLVM translator does not list every variable that a kernel uses in its interface.
        if must_be_listed
            && self.shader.stage != Stage::Kernel
            && self.entry.as_ref().is_none_or(|entry| !entry.lists(id))
        {
            return self.ids.define(id, Def::Unusable("the entry point's interface does not list it"));
        }
        if let (TypeKind::Opaque, Some(reason)) = (&self.types[ty].kind, self.types[ty].unusable_reason) {
            return self.ids.define(id, Def::Unusable(reason));
        }
        let (pointer, pointee) = self.pointer_type(ty)?;
        ensure!(pointer.class == class, "the variable's storage class differs from its type's");
        match class {
            StorageClass::Input if !self.has_slots(id, IoDirection::In) => {
                return self.ids.define(id, BuiltInInput::declare(&self.ids, id, ty));
            }
            StorageClass::Output if !self.has_slots(id, IoDirection::Out) => {
                return self.ids.define(id, Def::Unusable("this stage has no such output"));
            }
            StorageClass::Workgroup if !self.shader.stage.has_workgroups() => {
                return self.ids.define(id, Def::Unusable("this stage has no workgroups"));
            }
            StorageClass::TaskPayloadWorkgroupEXT if !matches!(self.shader.stage, Stage::Task | Stage::Mesh) => {
                return self.ids.define(id, Def::Unusable("only task and mesh shaders have a payload"));
            }
            StorageClass::IncomingRayPayloadKHR
            | StorageClass::IncomingCallableDataKHR
            | StorageClass::HitAttributeKHR
            | StorageClass::ShaderRecordBufferKHR
                if !self.shader.stage.is_ray_tracing() =>
            {
                return self.ids.define(id, Def::Unusable("only the ray tracing stages have its storage class"));
            }
            StorageClass::PhysicalStorageBuffer | StorageClass::Image => {
                fail!("a variable cannot be in storage class {class:?}")
            }
            StorageClass::Uniform | StorageClass::StorageBuffer if pointer.ir != Type::Resource => {
                return self.ids.define(id, Def::Unusable("a buffer's type must be decorated as a block"));
            }
            StorageClass::UniformConstant => {
                let (element, _) = self.types.innermost(pointee);
                if self.descriptor_mode(element).is_err() {
                    let reason = self.types[element].unusable_reason.unwrap_or("it is neither an image nor a sampler");
                    return self.ids.define(id, Def::Unusable(reason));
                }
                self.modes.has_coherent_images |= self.is_volatile(id);
            }
            _ => {}
        }
        let index = self.globals.len() as u32;
        let (position, volatile) = (self.position, self.is_volatile(id));
        let kind = (pointer.ir == Type::Resource).then(|| self.resource_kind(id, class, pointee));
        self.globals.push(Global {
            ty: declared,
            typed: ty,
            id,
            position,
            volatile,
            initializer,
            variable: None,
            kind,
        });
        // Resources, inputs and outputs matter whether or not they are used.
        if pointer.ir == Type::Resource || matches!(class, StorageClass::Input | StorageClass::Output) {
            let variable = self.global_variable(index)?;
            match class {
                StorageClass::Input => self.declare_input(id, pointee, variable)?,
                StorageClass::Output => self.declare_output(id, pointee, variable, given.is_some())?,
                StorageClass::UniformConstant => self.declare_input_attachment(pointee, variable),
                _ => {}
            }
        }
        self.ids.define(id, Def::Global(index))
    }

    /// The kind of the resource variable `id`, which holds a `ty`.
    fn resource_kind(&self, id: Id, class: StorageClass, ty: TypeId) -> ResourceKind {
        let (element, is_read_only) = (self.types.innermost(ty).0, self.ids.has(id, Decoration::NonWritable));
        let all_are_read_only = |members: &[Member]| {
            let decorations = members.first().into_iter().flat_map(|member| self.ids.decorations(member.parent));
            decorations.filter(|it| it.kind == Decoration::NonWritable).count() >= members.len()
        };
        match &self.types[element].kind {
            TypeKind::Sampler => ResourceKind::Sampler,
            TypeKind::SampledImage(_) => ResourceKind::CombinedImageSampler,
            TypeKind::Image(image) if image.mode == Mode::Texture => ResourceKind::SampledImage,
            TypeKind::Image(_) if is_read_only => ResourceKind::ReadOnlyStorageImage,
            TypeKind::Image(_) => ResourceKind::StorageImage,
            TypeKind::AccelerationStructure => ResourceKind::AccelerationStructure,
            _ if self.buffer_mode(class, element) == Mode::Uniform => ResourceKind::UniformBuffer,
            TypeKind::Struct(members) if is_read_only || all_are_read_only(members) => {
                ResourceKind::ReadOnlyStorageBuffer
            }
            _ => ResourceKind::StorageBuffer,
        }
    }

    fn declare_addressed_global(&mut self, ty: TypeId, id: Id, initializer: Option<Id>) -> Result<()> {
        let (pointer, pointee) = self.pointer_type(ty)?;
        ensure!(pointer.class != StorageClass::Function, "a Function variable must be in a function");
        let is_shared = pointer.class == StorageClass::Workgroup;
        if is_shared {
            self.global_initializer(pointer.class, initializer)?;
        } else if initializer.is_none() && self.ids.has(id, Decoration::LinkageAttributes) {
            return self.ids.define(id, Def::Unusable("it is imported, and modules are not linked"));
        }
        let (index, position, volatile) = (self.globals.len() as u32, self.position, self.is_volatile(id));
        self.globals.push(Global {
            ty,
            typed: ty,
            id,
            position,
            volatile,
            initializer: None,
            variable: None,
            kind: None,
        });
        self.ids.define(id, Def::Global(index))?;
        if let Some(initializer) = initializer.filter(|_| !is_shared) {
            let variable = self.global_variable(index)?;
            self.initialize_addressed(variable, pointee, initializer)?;
        }
        Ok(())
    }

    fn global_initializer(&self, class: StorageClass, initializer: Option<Id>) -> Result<Option<Id>> {
        let Some(id) = initializer else { return Ok(None) };
        let is_zero = matches!(self.ids.get(id), Def::Zero { .. });
        match class {
            StorageClass::Private | StorageClass::Output => {}
            StorageClass::Workgroup => ensure!(is_zero, "a Workgroup variable's initialiser must be null"),
            _ => fail!("a variable in storage class {class:?} cannot have an initialiser"),
        }
        Ok((!is_zero).then_some(id))
    }

    /// Whether a variable or a parameter is decorated `Coherent` or `Volatile`.
    pub fn is_volatile(&self, id: Id) -> bool {
        self.ids.decorations(id).any(|each| matches!(each.kind, Decoration::Coherent | Decoration::Volatile))
    }

    /// Adds an IR variable for the SPIR-V variable `id`, whose pointer type is `ty`.
    fn add_variable(&mut self, id: Id, ty: TypeId) -> Result<u64> {
        let (pointer, pointee) = self.pointer_type(ty)?;
        if self.is_address(ty) {
            return self.add_addressed_variable(id, pointer.class, self.size_of(pointee));
        }
        let (mode, contents, resource) = match pointer.ir.mode() {
            Some(mode) => (mode, pointee, None),
            None => {
                let (block, count) = self.types.innermost(pointee);
                let [set, binding] = [Decoration::DescriptorSet, Decoration::Binding]
                    .map(|kind| self.ids.decoration(id, kind).unwrap_or(0));
                ensure!(set <= BindingName::MAX_SET, "descriptor set {set} is past the limit");
                let mode = match pointer.class {
                    StorageClass::UniformConstant => self.descriptor_mode(block)?,
                    class => self.buffer_mode(class, block),
                };
                (mode, block, Some(Resource { set, binding, count }))
            }
        };
        let info = &self.types[contents];
        let size = if pointer.class == StorageClass::UniformConstant { 0 } else { info.size[self.layout(mode)] };
        ensure!(size != u32::MAX, "variable %{id} passes the limit of 4 GiB");
        let limit = PrimitiveModes::MAX_PAYLOAD_BYTES;
        ensure!(mode != Mode::TaskPayload || size <= limit, "payload %{id} passes the limit of {limit} bytes");
        // Workgroup blocks all overlap, unless the module has untyped pointers: then only those that say so.
        let aliased = mode == Mode::Workgroup
            && self.modes.explicit_workgroup_layout
            && info.block.is_some()
            && (!self.modes.has_untyped_pointers || self.ids.has(id, Decoration::Aliased));
        let offset = (aliased || matches!(mode, Mode::PushConstant | Mode::TaskPayload)).then_some(0);
        let (name, relaxed) = (self.ids.name(id), self.ids.has(id, Decoration::RelaxedPrecision));
        Ok(self.shader.add_variable(Variable { name, offset, resource, relaxed, ..Variable::new(mode, size) }))
    }

    fn global_variable(&mut self, index: u32) -> Result<u64> {
        let Global { id, typed, variable, .. } = self.globals[index as usize];
        let variable = variable.map_or_else(|| self.add_variable(id, typed), Ok)?;
        self.globals[index as usize].variable = Some(variable);
        if let Some(checks) = &mut self.shader.checks
            && self.debugging.initialized.remove(&id)
        {
            checks.initialized.push(variable);
        }
        Ok(variable)
    }

    pub fn global_pointer(&mut self, index: u32) -> Result<Pointer> {
        let Global { ty, typed, id, volatile, kind, .. } = self.globals[index as usize];
        let (pointer, pointee) = self.pointer_type(typed)?;
        if let Some(heap) = self.heap_of(id) {
            return Ok(Pointer { ty, pointee, value: self.heap_start(heap), volatile });
        }
        if pointer.class == StorageClass::ShaderRecordBufferKHR {
            return Ok(Pointer { ty, pointee, value: self.ray_value(crate::ir::RayValue::ShaderRecord)[0], volatile });
        }
        let variable = self.global_variable(index)?;
        let value = match self.shader.variables[variable as usize].resource.zip(kind) {
            Some((Resource { set, binding, .. }, kind)) => {
                let first = self.b.i32(0);
                self.b.emit(Op::ResourceIndex, Type::Resource, &[first], BindingName { set, binding, kind }.encode())
            }
            None => self.start_of(variable, pointer.ir),
        };
        Ok(Pointer { ty, pointee, value, volatile })
    }

    /// Emits the initialisers of private variables.
    pub fn initialize_globals(&mut self) -> Result<()> {
        for index in 0..self.globals.len() {
            if let Global { initializer: Some(initializer), position, .. } = self.globals[index] {
                self.position = position;
                let pointer = self.global_pointer(index as u32)?;
                self.store_value(pointer, initializer, None)?;
                self.check_size()?;
            }
        }
        Ok(())
    }

    /// Translates an `OpVariable` in a function.
    pub fn declare_local(&mut self, ty: TypeId, id: Id, mut operands: Operands) -> Result<()> {
        let (pointer, pointee) = self.pointer_type(ty)?;
        let local = operands.word()? == StorageClass::Function as u32 && pointer.class == StorageClass::Function;
        ensure!(local, "a variable in a function must be in storage class Function");
        let variable = self.add_variable(id, ty)?;
        self.b.emit(Op::Declare, Type::Void, &[], variable);
        let pointer = Pointer { ty, pointee, value: self.start_of(variable, pointer.ir), volatile: false };
        if let Some(initializer) = operands.optional()
            && !matches!(self.ids.get(initializer), Def::Zero { undefined: true, .. })
        {
            self.store_value(pointer, initializer, None)?;
        }
        self.ids.define(id, Def::Pointer(pointer))
    }
}
