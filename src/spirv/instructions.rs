//! Dispatches each instruction of a basic block to the code that translates it.

use super::Result;
use super::ids::{Def, Id, InstructionSet};
use super::reader::{Instruction, Operands};
use super::translator::Translator;
use super::types::TypeId;
use crate::ir::{Flags, Op, Stage, Type, Values};
use smallvec::smallvec;
use spirv::{Decoration, FPRoundingMode, GlslStd450Op, Op as Spv, OpenclStd100Op};

impl Translator<'_> {
    pub fn translate_instruction(&mut self, Instruction { op, mut operands, .. }: Instruction) -> Result<()> {
        self.b.flags = Flags::default();
        match op {
            // `control_flow` handles these.
            Spv::Phi | Spv::SelectionMerge | Spv::LoopMerge => {}
            Spv::Nop | Spv::AssumeTrueKHR | Spv::LifetimeStart | Spv::LifetimeStop => {}
            Spv::Line | Spv::NoLine => self.set_line(op, operands)?,
            Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR if self.non_semantic(operands)? => {}
            Spv::Store => self.translate_store(operands)?,
            Spv::CooperativeMatrixStoreKHR => self.store_matrix(operands)?,
            Spv::CopyMemory => self.translate_copy(operands)?,
            Spv::CopyMemorySized => self.translate_sized_copy(operands)?,
            Spv::ImageWrite => self.image_write(operands)?,
            Spv::AtomicStore | Spv::AtomicFlagClear => _ = self.atomic(op, None, operands)?,
            Spv::ControlBarrier | Spv::GroupWaitEvents => self.control_barrier(op, operands)?,
            Spv::EmitVertex | Spv::EndPrimitive | Spv::EmitStreamVertex | Spv::EndStreamPrimitive => {
                self.emit_to_stream(op, operands)?
            }
            Spv::SetMeshOutputsEXT => self.set_mesh_outputs(operands)?,
            Spv::MemoryBarrier => self.memory_barrier(operands)?,
            Spv::TraceRayKHR | Spv::ExecuteCallableKHR => _ = self.ray_instruction(op, operands)?,
            _ if is_within(op, Spv::RayQueryInitializeKHR, Spv::RayQueryConfirmIntersectionKHR) => {
                self.change_query(op, operands)?;
            }
            Spv::BeginInvocationInterlockEXT | Spv::EndInvocationInterlockEXT => self.interlock()?,
            Spv::DemoteToHelperInvocation => _ = self.fragment_op(Op::Demote, Type::Void)?,
            _ => {
                let Some(first) = operands.optional() else { fail!("the instruction is not supported") };
                let ty = match self.ids.get(first) {
                    Def::Type(ty) => ty,
                    Def::Undefined => return self.ids.mismatch(first, "a type"),
                    _ => fail!("the instruction is not supported, or id %{first} is not a type"),
                };
                self.translate_result(op, ty, operands.word()?, operands)?;
            }
        }
        Ok(())
    }

    fn translate_result(&mut self, op: Spv, ty: TypeId, id: Id, operands: Operands) -> Result<()> {
        let rounding = self.apply_decorations(id, ty);
        let values = match op {
            Spv::Undef => return self.ids.define(id, Def::Zero { ty, undefined: true }),
            Spv::Variable => return self.declare_local(ty, id, operands),
            _ if is_access_chain(op) && !self.is_address(ty) || is_untyped_access_chain(op) => {
                let pointer = self.access_chain(op, ty, operands)?;
                return self.ids.define(id, pointer);
            }
            Spv::BufferPointerEXT => {
                let pointer = self.buffer_pointer(ty, id, operands)?;
                return self.ids.define(id, pointer);
            }
            Spv::CopyObject
                if let pointer @ (Def::Pointer(_) | Def::Global(_) | Def::Input(_)) =
                    self.ids.get(operands.clone().word()?) =>
            {
                return self.ids.define(id, pointer);
            }
            _ if self.is_large(ty) && self.translate_aggregate(op, ty, id, operands)? => return Ok(()),
            Spv::ImageTexelPointer | Spv::UntypedImageTexelPointerEXT | Spv::ImageSparseRead => {
                self.image(op, ty, operands)?
            }
            _ if is_within(op, Spv::ImageSparseSampleImplicitLod, Spv::ImageSparseTexelsResident) => {
                self.image(op, ty, operands)?
            }
            _ if is_within(op, Spv::SampledImage, Spv::ImageQuerySamples) => self.image(op, ty, operands)?,
            Spv::Load => self.translate_load(ty, operands)?,
            Spv::CooperativeMatrixLoadKHR => self.load_matrix(ty, operands)?,
            Spv::CooperativeMatrixMulAddKHR => self.multiply_matrices(ty, operands)?,
            Spv::FunctionCall => self.call(operands, None)?,
            Spv::ArrayLength | Spv::UntypedArrayLengthKHR => smallvec![self.array_length(op, ty, operands)?],
            Spv::PtrEqual | Spv::PtrNotEqual | Spv::PtrDiff => smallvec![self.compare_pointers(op, ty, operands)?],
            _ if is_within(op, Spv::ConvertFToU, Spv::FConvert) => {
                self.convert_number(op, ty, operands, rounding, self.ids.has(id, Decoration::SaturatedConversion))?
            }
            Spv::ExtInst => self.extended_instruction(ty, operands)?,
            Spv::ReportIntersectionKHR => smallvec![self.ray_instruction(op, operands)?],
            Spv::RayQueryProceedKHR => self.change_query(op, operands)?,
            _ if let Some(property) = super::rays::Property::of(op) => self.read_query(property, operands)?,
            Spv::ConvertUToAccelerationStructureKHR => self.structure_at(operands)?,
            Spv::ReadClockKHR => self.read_clock(self.types[ty].scalars)?,
            Spv::IsHelperInvocationEXT => smallvec![self.fragment_op(Op::IsHelper, Type::Bool)?],
            _ if is_within(op, Spv::DPdx, Spv::FwidthCoarse) => self.derivative(op, operands)?,
            _ if is_within(op, Spv::AtomicLoad, Spv::AtomicXor) => smallvec![self.atomic(op, Some(ty), operands)?],
            Spv::AtomicFAddEXT | Spv::AtomicFMinEXT | Spv::AtomicFMaxEXT => {
                smallvec![self.atomic(op, Some(ty), operands)?]
            }
            _ if is_within(op, Spv::GroupNonUniformElect, Spv::GroupNonUniformQuadSwap) => {
                self.subgroup(op, ty, operands)?
            }
            Spv::AtomicFlagTestAndSet => smallvec![self.atomic(op, Some(ty), operands)?],
            Spv::GroupAsyncCopy => self.async_copy(ty, operands)?,
            _ if is_within(op, Spv::GroupAll, Spv::GroupSMax) => self.collective(op, operands)?,
            Spv::GroupNonUniformRotateKHR => self.subgroup(op, ty, operands)?,
            Spv::GroupNonUniformQuadAllKHR => smallvec![self.quad_vote(Op::And, operands)?],
            Spv::GroupNonUniformQuadAnyKHR => smallvec![self.quad_vote(Op::Or, operands)?],
            Spv::SubgroupBallotKHR => self.unscoped_subgroup(Spv::GroupNonUniformBallot, ty, operands)?,
            Spv::SubgroupFirstInvocationKHR => {
                self.unscoped_subgroup(Spv::GroupNonUniformBroadcastFirst, ty, operands)?
            }
            Spv::SubgroupReadInvocationKHR => self.unscoped_subgroup(Spv::GroupNonUniformBroadcast, ty, operands)?,
            Spv::SubgroupAllKHR => self.unscoped_subgroup(Spv::GroupNonUniformAll, ty, operands)?,
            Spv::SubgroupAnyKHR => self.unscoped_subgroup(Spv::GroupNonUniformAny, ty, operands)?,
            Spv::SubgroupAllEqualKHR => self.unscoped_subgroup(Spv::GroupNonUniformAllEqual, ty, operands)?,
            _ => self.translate_pure(op, ty, operands)?,
        };
        self.define(id, ty, &values)
    }

    fn extended_instruction(&mut self, ty: TypeId, mut operands: Operands) -> Result<Values> {
        let set = operands.word()?;
        match self.ids.get(set) {
            Def::Import(InstructionSet::Glsl450) => {
                self.glsl450(operands.enumerant("GLSL.std.450 instruction", GlslStd450Op::from_u32)?, ty, operands)
            }
            Def::Import(InstructionSet::OpenCl) => {
                self.opencl(operands.enumerant("OpenCL.std instruction", OpenclStd100Op::from_u32)?, ty, operands)
            }
            Def::Import(_) => fail!("the extended instruction set {:?} is not supported", self.ids.name(set)),
            _ => self.ids.mismatch(set, "an extended instruction set"),
        }
    }

    /// Translates an instruction whose result depends on its operands alone. `OpSpecConstantOp` uses this too.
    pub fn translate_pure(&mut self, op: Spv, ty: TypeId, operands: Operands) -> Result<Values> {
        match op {
            Spv::CooperativeMatrixLengthKHR => self.matrix_length(operands),
            Spv::CompositeConstruct if self.is_cooperative_matrix(ty) => self.replicate(ty, operands),
            Spv::MatrixTimesScalar if self.is_cooperative_matrix(ty) => self.scale_matrix(ty, operands),
            Spv::Dot if self.types[ty].is_bfloat16 => self.bfloat16_dot(operands),
            Spv::CopyLogical | Spv::Select | Spv::ExpectKHR => self.composite(op, operands),
            Spv::CompositeConstructReplicateEXT => self.replicate(ty, operands),
            _ if is_within(op, Spv::VectorExtractDynamic, Spv::CopyObject) => self.composite(op, operands),
            _ if is_within(op, Spv::ConvertFToU, Spv::Bitcast) => self.convert(op, ty, operands),
            _ if is_access_chain(op) => Ok(smallvec![self.address_chain(op, operands)?]),
            Spv::GenericPtrMemSemantics => Ok(smallvec![self.generic_pointer(op, operands)?]),
            Spv::SizeOf => Ok(smallvec![self.size_of_pointee(ty, operands)?]),
            Spv::Transpose => self.linear_algebra(op, operands),
            _ if is_within(op, Spv::VectorTimesScalar, Spv::Dot) => self.linear_algebra(op, operands),
            _ if is_within(op, Spv::SDot, Spv::SUDotAccSat) => self.integer_dot(op, ty, operands),
            _ => self.alu(op, ty, operands),
        }
    }

    /// Sets the builder's flags for the result `id` of type `ty`, and gives the rounding that it asks for.
    fn apply_decorations(&mut self, id: Id, ty: TypeId) -> Option<FPRoundingMode> {
        let mut rounding = None;
        self.modes.fast_math.current = self.default_fast_math_mode(ty);
        self.b.flags.exact = self.modes.exact;
        for decorated in self.ids.decorations(id) {
            match decorated.kind {
                // In an OpenCL kernel, this decoration only ever relaxes the rules.
                Decoration::FPFastMathMode if self.shader.stage == Stage::Kernel => {}
                Decoration::FPFastMathMode => self.modes.fast_math.current = Some(decorated.value),
                Decoration::NoContraction => self.b.flags.exact = true,
                Decoration::RelaxedPrecision => self.b.flags.relaxed = true,
                Decoration::FPRoundingMode => rounding = FPRoundingMode::from_u32(decorated.value),
                _ => {}
            }
        }
        self.b.flags.exact |= self.modes.fast_math.is_exact();
        rounding
    }
}

fn is_access_chain(op: Spv) -> bool {
    matches!(op, Spv::AccessChain | Spv::InBoundsAccessChain | Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain)
}

pub fn is_untyped_access_chain(op: Spv) -> bool {
    is_within(op, Spv::UntypedAccessChainKHR, Spv::UntypedInBoundsAccessChainKHR)
        || is_within(op, Spv::UntypedPtrAccessChainKHR, Spv::UntypedInBoundsPtrAccessChainKHR)
}

/// Whether `op` is in an inclusive range of opcodes. SPIR-V numbers related instructions consecutively.
pub fn is_within(op: Spv, first: Spv, last: Spv) -> bool {
    (first as u32..=last as u32).contains(&(op as u32))
}
