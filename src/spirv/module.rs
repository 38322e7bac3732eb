//! The first pass over a module, which handles every instruction outside the functions' bodies.

use super::Result;
use super::ids::{DecorationEntry, Def, Id, InstructionSet};
use super::reader::{Instruction, Operands};
use super::translator::Translator;
use spirv::{AddressingModel, Capability, Decoration, Op as Spv};

impl<'a> Translator<'a> {
    pub fn read_module(&mut self) -> Result<()> {
        let mut instructions = self.module.instructions();
        while let Some(instruction) = instructions.next() {
            let instruction = instruction?;
            self.position = instruction.position();
            match instruction.op {
                Spv::Function => self.declare_function(instruction, &mut instructions)?,
                _ => self.declare(instruction)?,
            }
        }
        Ok(())
    }

    fn declare(&mut self, Instruction { op, mut operands, .. }: Instruction<'a>) -> Result<()> {
        match op {
            Spv::Capability => {
                let capability = self.options.capabilities.check_declared(operands.word()?)?;
                self.modes.has_untyped_pointers |=
                    matches!(capability, Capability::UntypedPointersKHR | Capability::DescriptorHeapEXT);
                self.types.has_heaps |= capability == Capability::DescriptorHeapEXT;
                Ok(())
            }
            Spv::MemoryModel => match operands.enumerant("addressing model", AddressingModel::from_u32)? {
                AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64 => Ok(()),
                model => self.declare_physical_addressing(model),
            },
            Spv::ExtInstImport => {
                let id = operands.word()?;
                self.ids.set_name(id, operands)?;
                self.ids.define(id, Def::Import(instruction_set(&operands.string()?)))
            }
            Spv::EntryPoint => self.declare_entry_point(operands),
            Spv::ExecutionMode | Spv::ExecutionModeId => self.declare_execution_mode(operands),

            Spv::String => self.declare_string(operands),
            Spv::Name => self.ids.set_name(operands.word()?, operands),
            Spv::Line | Spv::NoLine => self.set_line(op, operands),
            Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR => {
                ensure!(self.non_semantic(operands)?, "the instruction must be in a function");
                Ok(())
            }
            Spv::Nop
            | Spv::Extension
            | Spv::Source
            | Spv::SourceContinued
            | Spv::SourceExtension
            | Spv::MemberName
            | Spv::ModuleProcessed
            | Spv::DecorationGroup
            | Spv::DecorateString
            | Spv::MemberDecorateString => Ok(()),

            Spv::Decorate | Spv::DecorateId => self.decorate(operands.word()?, None, operands),
            Spv::MemberDecorate | Spv::MemberDecorateIdEXT => {
                self.decorate(operands.word()?, Some(operands.word()?), operands)
            }
            Spv::GroupDecorate | Spv::GroupMemberDecorate => {
                let group = operands.word()?;
                while let Some(target) = operands.optional() {
                    let member = if op == Spv::GroupMemberDecorate { Some(operands.word()?) } else { None };
                    self.ids.apply_group(group, target, member, &mut self.budget)?;
                }
                Ok(())
            }

            Spv::TypeVoid
            | Spv::TypeBool
            | Spv::TypeInt
            | Spv::TypeFloat
            | Spv::TypeVector
            | Spv::TypeMatrix
            | Spv::TypeArray
            | Spv::TypeRuntimeArray
            | Spv::TypeStruct
            | Spv::TypePointer
            | Spv::TypeUntypedPointerKHR
            | Spv::TypeForwardPointer
            | Spv::TypeFunction
            | Spv::TypeImage
            | Spv::TypeSampler
            | Spv::TypeEvent
            | Spv::TypeOpaque
            | Spv::TypeSampledImage
            | Spv::TypeAccelerationStructureKHR
            | Spv::TypeBufferEXT
            | Spv::TypeCooperativeMatrixKHR
            | Spv::TypeRayQueryKHR => self.declare_type(op, operands),

            Spv::Undef
            | Spv::ConstantNull
            | Spv::ConstantTrue
            | Spv::ConstantFalse
            | Spv::Constant
            | Spv::ConstantComposite
            | Spv::ConstantCompositeReplicateEXT
            | Spv::ConstantSizeOfEXT
            | Spv::SpecConstantTrue
            | Spv::SpecConstantFalse
            | Spv::SpecConstant
            | Spv::SpecConstantComposite
            | Spv::SpecConstantCompositeReplicateEXT
            | Spv::SpecConstantOp => self.declare_constant(op, operands),

            Spv::Variable | Spv::UntypedVariableKHR => self.declare_global(op, operands),
            _ => fail!("the instruction is not supported outside a function"),
        }
    }

    fn decorate(&mut self, id: Id, member: Option<u32>, mut operands: Operands) -> Result<()> {
        // A decoration that affects results needs a capability, so an unknown one can only be a hint.
        let Some(kind) = Decoration::from_u32(operands.word()?) else { return Ok(()) };
        self.ids.decorate(id, DecorationEntry { member, kind, value: operands.optional().unwrap_or(0) })
    }
}

fn instruction_set(name: &str) -> InstructionSet {
    match name {
        "GLSL.std.450" => InstructionSet::Glsl450,
        "NonSemantic.Shader.DebugInfo.100" => InstructionSet::ShaderDebugInfo,
        "NonSemantic.DebugPrintf" => InstructionSet::DebugPrintf,
        "OpenCL.std" => InstructionSet::OpenCl,
        "DebugInfo" | "OpenCL.DebugInfo.100" | "SPIRV.debug" => InstructionSet::Ignored,
        _ if name.starts_with("NonSemantic.") => InstructionSet::Ignored,
        _ => InstructionSet::Unsupported,
    }
}
