//! Value types and memory modes.

named_enum! {
    /// The kind of memory that a variable lives in or a pointer points to: NIR's variable mode, or SPIR-V's storage
    /// class.
    Mode {
        /// Private to an invocation, for one call of a function.
        Function = "function",
        /// Private to an invocation.
        Private = "private",
        /// Shared by a workgroup. It starts as zeros.
        Workgroup = "workgroup",
        /// A buffer that does not change while the shader runs.
        Uniform = "uniform",
        /// A buffer reached through a descriptor.
        Storage = "storage",
        /// Memory reached through a device address. Once lowered, its handle is the index of an allocation.
        Global = "global",
        /// A storage image or storage texel buffer.
        Image = "image",
        /// A sampled image, with or without a sampler, or a uniform texel buffer. It does not change while the shader
        /// runs.
        Texture = "texture",
        /// The sampler that a descriptor ends with, as [`crate::image::SamplerWords`]; zeros if it has none.
        Sampler = "sampler",
        /// The view that a descriptor starts with; see [`crate::abi::ImageDescriptor`]. It is zeros if it has none.
        Descriptor = "descriptor",
        /// An image's [`crate::image::LevelTable`]. Its handle is the index of an allocation.
        LevelTable = "level_table",
        /// A record of [`crate::abi::PAGE_MAP_TABLE`]. Its handle is the index of an allocation.
        PageMap = "page_map",
        /// The thread's [page cache](crate::image::pages). Only requests change it.
        PageCache = "page_cache",
        /// The push constants.
        PushConstant = "push_constant",
        /// The shader's own read-only data.
        Constant = "constant",
        /// The payload or callable data of the shader that called this one.
        CallData = "call_data",
        /// What a task workgroup passes to the mesh workgroups that it launches. It starts as zeros.
        TaskPayload = "task_payload",
        /// The hit attributes of an intersection shader or of the built-in triangle test.
        HitAttribute = "hit_attribute",
        /// Wave code: memory through which the waves of one subgroup exchange values.
        Exchange = "exchange",
        /// Function, workgroup or global memory, whichever a physical address turns out to be in.
        Generic = "generic",
    }
}

impl Mode {
    /// Whether nothing writes this memory while the shader runs, so that reading it is a pure operation.
    pub const fn is_read_only(self) -> bool {
        use Mode::*;
        matches!(self, Uniform | Texture | Sampler | Descriptor | LevelTable | PageMap | PushConstant | Constant)
    }

    /// Whether each invocation has its own copy. Such memory is made of 32-bit words: a narrower value fills one.
    pub const fn is_per_invocation(self) -> bool {
        matches!(self, Self::Function | Self::Private | Self::CallData | Self::HitAttribute)
    }

    /// Whether a pointer's handle selects the memory.
    pub(crate) const fn is_buffer(self) -> bool {
        use Mode::*;
        matches!(self, Uniform | Storage | Global | Image | Texture | Sampler | Descriptor | LevelTable | PageMap)
    }
}

named_enum! {
    /// The pipeline stage that a shader is for.
    Stage {
        /// A compute shader.
        Compute = "compute",
        /// A vertex shader.
        Vertex = "vertex",
        /// A tessellation control shader. Its barriers are for the invocations of one patch.
        TessellationControl = "tessellation_control",
        /// A tessellation evaluation shader.
        TessellationEvaluation = "tessellation_evaluation",
        /// A geometry shader.
        Geometry = "geometry",
        /// A task shader.
        Task = "task",
        /// A mesh shader.
        Mesh = "mesh",
        /// A fragment shader. Each four lanes are a quad of pixels, row by row.
        Fragment = "fragment",
        /// A ray generation shader.
        RayGeneration = "ray_generation",
        /// An intersection shader.
        Intersection = "intersection",
        /// An any-hit shader.
        AnyHit = "any_hit",
        /// A closest-hit shader.
        ClosestHit = "closest_hit",
        /// A miss shader.
        Miss = "miss",
        /// A callable shader.
        Callable = "callable",
        /// An OpenCL kernel.
        Kernel = "kernel",
    }
}

impl Stage {
    /// Whether its invocations come in workgroups.
    pub const fn has_workgroups(self) -> bool {
        matches!(self, Self::Compute | Self::Kernel | Self::Task | Self::Mesh)
    }

    /// Whether it is run by a dispatch.
    pub const fn is_dispatched(self) -> bool {
        matches!(self, Self::Compute | Self::Kernel)
    }

    /// Whether it is a stage of a graphics pipeline.
    pub const fn is_graphics(self) -> bool {
        !self.is_dispatched() && !self.is_ray_tracing()
    }

    /// Whether it is a stage of a ray tracing pipeline.
    pub const fn is_ray_tracing(self) -> bool {
        use Stage::*;
        matches!(self, RayGeneration | Intersection | AnyHit | ClosestHit | Miss | Callable)
    }
}

named_enum! {
    /// A 32-bit integer that the caller supplies. The front end derives the other built-in variables from these.
    SystemValue {
        /// `LocalInvocationIndex`. A subgroup is an aligned run of these indices.
        LocalIndex = "local_index",
        /// The workgroup's first coordinate.
        WorkgroupIdX = "workgroup_id_x",
        /// The workgroup's second coordinate.
        WorkgroupIdY = "workgroup_id_y",
        /// The workgroup's third coordinate.
        WorkgroupIdZ = "workgroup_id_z",
        /// The dispatch's width.
        WorkgroupCountX = "workgroup_count_x",
        /// The dispatch's height.
        WorkgroupCountY = "workgroup_count_y",
        /// The dispatch's depth.
        WorkgroupCountZ = "workgroup_count_z",
    }
}

/// The type of an SSA value. All are scalars: the front end takes vectors, matrices and aggregates apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Type {
    /// No value.
    Void,
    /// True or false. In memory it is a 32-bit word, true when not zero.
    Bool,
    /// An 8-bit integer. Operations, not types, are signed or unsigned.
    I8,
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// An IEEE half.
    F16,
    /// An IEEE single.
    F32,
    /// An IEEE double.
    F64,
    /// One descriptor of a binding, 32 bits wide. Zero is the null descriptor.
    Resource,
    /// A pointer, 64 bits wide. Zero is null.
    Ptr(Mode),
}

impl Type {
    /// The number of significant bits.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 | Self::Resource => 32,
            Self::I64 | Self::F64 | Self::Ptr(_) => 64,
        }
    }

    /// The size in memory.
    pub const fn bytes(self) -> u32 {
        if matches!(self, Self::Bool) { 4 } else { self.bits() / 8 }
    }

    /// A value with every significant bit set.
    pub const fn mask(self) -> u64 {
        if self.bits() == 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// `bits`, a value of this type, read as a signed integer.
    pub const fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits as i64) << unused >> unused
    }

    /// Whether this is an integer type.
    pub const fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// The width of a floating-point type's fraction field.
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::F32 => 23,
            _ => 52,
        }
    }

    /// The integer type of the same size in memory.
    pub const fn as_int(self) -> Self {
        match self.bytes() {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }

    /// The mode of a pointer type.
    pub const fn mode(self) -> Option<Mode> {
        if let Self::Ptr(mode) = self { Some(mode) } else { None }
    }
}
