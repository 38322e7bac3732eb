//! Translates ray tracing: the instructions and built-ins of its stages, and ray queries. The shader clock is here too,
//! because it also is a request to the runtime.

use super::Result;
use super::ids::Id;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{MemoryLayout, TypeKind};
use super::values::ScalarClass;
use crate::ir::{Mode, Op, RayValue, Service, Stage, Type, Value, Values, Variable};
use crate::rays::StructPointer;
use crate::rays::query::{self, Intersection, RayQuery};
use smallvec::smallvec;
use spirv::{BuiltIn, Capability, Op as Spv};

const WORD: ScalarClass = ScalarClass::Exactly(Type::I32);
const FLOAT: ScalarClass = ScalarClass::Exactly(Type::F32);

/// The [`RayValue`] of a built-in of the ray tracing stages.
pub fn system_value(built_in: BuiltIn) -> Option<RayValue> {
    Some(match built_in {
        BuiltIn::LaunchIdKHR => RayValue::LaunchId,
        BuiltIn::LaunchSizeKHR => RayValue::LaunchSize,
        BuiltIn::WorldRayOriginKHR => RayValue::WorldOrigin,
        BuiltIn::WorldRayDirectionKHR => RayValue::WorldDirection,
        BuiltIn::ObjectRayOriginKHR => RayValue::ObjectOrigin,
        BuiltIn::ObjectRayDirectionKHR => RayValue::ObjectDirection,
        BuiltIn::RayTminKHR => RayValue::TMin,
        BuiltIn::RayTmaxKHR => RayValue::TMax,
        BuiltIn::IncomingRayFlagsKHR => RayValue::Flags,
        BuiltIn::ObjectToWorldKHR => RayValue::ObjectToWorld,
        BuiltIn::WorldToObjectKHR => RayValue::WorldToObject,
        BuiltIn::InstanceId => RayValue::InstanceId,
        BuiltIn::InstanceCustomIndexKHR => RayValue::CustomIndex,
        BuiltIn::RayGeometryIndexKHR => RayValue::GeometryIndex,
        BuiltIn::PrimitiveId => RayValue::PrimitiveId,
        BuiltIn::HitKindKHR => RayValue::HitKind,
        BuiltIn::CullMaskKHR => RayValue::CullMask,
        BuiltIn::HitTriangleVertexPositionsKHR => RayValue::VertexPositions,
        _ => return None,
    })
}

/// What an `OpRayQueryGet*` instruction returns.
#[derive(Clone, Copy)]
pub enum Property {
    OfRay(RayValue),
    OfIntersection(RayValue),
    Type,
    FrontFace,
    CandidateOpaque,
}

impl Property {
    pub fn of(op: Spv) -> Option<Self> {
        use {Property::*, RayValue::*};
        Some(match op {
            Spv::RayQueryGetRayTMinKHR => OfRay(TMin),
            Spv::RayQueryGetRayFlagsKHR => OfRay(Flags),
            Spv::RayQueryGetWorldRayOriginKHR => OfRay(WorldOrigin),
            Spv::RayQueryGetWorldRayDirectionKHR => OfRay(WorldDirection),
            Spv::RayQueryGetIntersectionTKHR => OfIntersection(TMax),
            Spv::RayQueryGetIntersectionInstanceCustomIndexKHR => OfIntersection(CustomIndex),
            Spv::RayQueryGetIntersectionInstanceIdKHR => OfIntersection(InstanceId),
            Spv::RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR => OfIntersection(RecordOffset),
            Spv::RayQueryGetIntersectionGeometryIndexKHR => OfIntersection(GeometryIndex),
            Spv::RayQueryGetIntersectionPrimitiveIndexKHR => OfIntersection(PrimitiveId),
            Spv::RayQueryGetIntersectionBarycentricsKHR => OfIntersection(Barycentrics),
            Spv::RayQueryGetIntersectionObjectRayOriginKHR => OfIntersection(ObjectOrigin),
            Spv::RayQueryGetIntersectionObjectRayDirectionKHR => OfIntersection(ObjectDirection),
            Spv::RayQueryGetIntersectionObjectToWorldKHR => OfIntersection(ObjectToWorld),
            Spv::RayQueryGetIntersectionWorldToObjectKHR => OfIntersection(WorldToObject),
            Spv::RayQueryGetIntersectionTriangleVertexPositionsKHR => OfIntersection(VertexPositions),
            Spv::RayQueryGetIntersectionTypeKHR => Type,
            Spv::RayQueryGetIntersectionFrontFaceKHR => FrontFace,
            Spv::RayQueryGetIntersectionCandidateAABBOpaqueKHR => CandidateOpaque,
            _ => return None,
        })
    }
}

impl Translator<'_> {
    pub fn ray_value(&mut self, which: RayValue) -> Values {
        let (ty, components) = which.signature();
        (0..components).map(|component| self.b.emit(Op::RayValue, ty, &[], which.encode(component))).collect()
    }

    /// Translates an instruction of the ray tracing stages, and gives its result if it has one.
    pub fn ray_instruction(&mut self, op: Spv, mut operands: Operands) -> Result<Value> {
        use Stage::{AnyHit, Callable, ClosestHit, Intersection, Miss, RayGeneration};
        let (op, stages): (Op, &[Stage]) = match op {
            Spv::TraceRayKHR => (Op::Trace, &[RayGeneration, ClosestHit, Miss]),
            Spv::ExecuteCallableKHR => (Op::ExecuteCallable, &[RayGeneration, ClosestHit, Miss, Callable]),
            Spv::ReportIntersectionKHR => (Op::ReportIntersection, &[Intersection]),
            Spv::IgnoreIntersectionKHR => (Op::IgnoreIntersection, &[AnyHit]),
            _ => (Op::TerminateRay, &[AnyHit]),
        };
        ensure!(stages.contains(&self.shader.stage), "the instruction is not supported in this stage");
        let mut args = match op {
            Op::Trace => {
                let [structure, flags, cull_mask, record_offset, record_stride, miss_index] = operands.words()?;
                let mut words = self.ray([structure, flags, cull_mask], &mut operands)?.words(&mut self.b);
                for id in [record_offset, record_stride, miss_index] {
                    words.push(self.scalar(id, WORD)?);
                }
                words
            }
            Op::ExecuteCallable => smallvec![self.scalar(operands.word()?, WORD)?],
            Op::ReportIntersection => {
                let args = [self.scalar(operands.word()?, FLOAT)?, self.scalar(operands.word()?, WORD)?];
                return Ok(self.b.emit(op, Type::Bool, &args, 0));
            }
            _ => return Ok(self.b.emit(op, Type::Void, &[], 0)),
        };
        let data = self.pointer(operands.word()?)?;
        let is_own = self.b.ty(data.value).mode().is_some_and(Mode::is_per_invocation);
        ensure!(is_own, "a payload or callable data must be a variable of the invocation");
        args.insert(0, data.value);
        Ok(self.b.emit(op, Type::Void, &args, self.types[data.pointee].size[MemoryLayout::Words].into()))
    }

    /// Translates an instruction that changes a ray query, and gives its result if it has one.
    pub fn change_query(&mut self, op: Spv, mut operands: Operands) -> Result<Values> {
        let query = self.query(operands.word()?)?;
        match op {
            Spv::RayQueryInitializeKHR => {
                let ray = self.ray(operands.words()?, &mut operands)?;
                query.initialize(&mut self.b, &ray);
            }
            Spv::RayQueryProceedKHR => return Ok(smallvec![query.proceed(&mut self.b)]),
            Spv::RayQueryTerminateKHR => query.terminate(&mut self.b),
            Spv::RayQueryConfirmIntersectionKHR => query.commit(&mut self.b, None),
            _ => {
                let t = self.scalar(operands.word()?, FLOAT)?;
                query.commit(&mut self.b, Some(t));
            }
        }
        Ok(Values::new())
    }

    pub fn read_query(&mut self, property: Property, mut operands: Operands) -> Result<Values> {
        let query = self.query(operands.word()?)?;
        let is_committed = match property {
            Property::OfRay(_) | Property::CandidateOpaque => false,
            _ => self.constant_u32(operands.word()?)? != 0,
        };
        let (of, b) = (if is_committed { Intersection::Committed } else { Intersection::Candidate }, &mut self.b);
        Ok(match property {
            Property::OfRay(which) | Property::OfIntersection(which) => {
                (0..which.signature().1).map(|component| query.value(b, of, which, component)).collect()
            }
            Property::Type => smallvec![query.intersection_type(b, of)],
            Property::FrontFace => smallvec![query.is_front_face(b, of)],
            Property::CandidateOpaque => smallvec![query.is_candidate_opaque(b)],
        })
    }

    /// Translates `OpConvertUToAccelerationStructureKHR`, whose operand is 64 bits or two words.
    pub fn structure_at(&mut self, mut operands: Operands) -> Result<Values> {
        let id = operands.word()?;
        if self.vector(id, ScalarClass::Int)?.len() == 1 {
            return self.vector_of(id, ScalarClass::Exactly(Type::I64), 1);
        }
        let halves = self.vector_of(id, WORD, 2)?;
        Ok(smallvec![self.b.pack(Type::I64, halves[0], halves[1])])
    }

    /// Translates `OpReadClockKHR`, for a result of one or two `scalars`. Every scope has the same clock.
    pub fn read_clock(&mut self, scalars: u32) -> Result<Values> {
        self.require(Capability::ShaderClockKHR)?;
        let variable = self.shader.add_variable(Variable::new(Mode::Private, 8));
        let time = StructPointer(self.b.variable(Mode::Private, variable));
        time.request(&mut self.b, Service::Clock, 8);
        let [low, high] = [0, 4].map(|offset| time.load(&mut self.b, Type::I32, offset));
        Ok(if scalars == 1 { smallvec![self.b.pack(Type::I64, low, high)] } else { smallvec![low, high] })
    }

    fn query(&mut self, id: Id) -> Result<RayQuery> {
        self.require(Capability::RayQueryKHR)?;
        let pointer = self.pointer(id)?;
        let is_own = self.b.ty(pointer.value).mode().is_some_and(Mode::is_per_invocation);
        ensure!(
            is_own && matches!(self.types[pointer.pointee].kind, TypeKind::RayQuery),
            "id %{id} is not a ray query"
        );
        Ok(RayQuery(StructPointer(pointer.value)))
    }

    /// Reads a ray's origin, interval and direction from `operands`, and resolves them with the three ids.
    fn ray(&mut self, [structure, flags, cull_mask]: [Id; 3], operands: &mut Operands) -> Result<query::RayOperands> {
        let is_structure = matches!(self.types[self.type_of(structure)?].kind, TypeKind::AccelerationStructure);
        ensure!(is_structure, "id %{structure} is not an acceleration structure");
        let [origin, t_min, direction, t_max] = operands.words()?;
        let (origin, direction) = (self.vector_of(origin, FLOAT, 3)?, self.vector_of(direction, FLOAT, 3)?);
        let structure = self.value(structure)?[0];
        Ok(query::RayOperands {
            structure,
            flags: self.scalar(flags, WORD)?,
            cull_mask: self.scalar(cull_mask, WORD)?,
            origin: std::array::from_fn(|axis| origin[axis]),
            t_min: self.scalar(t_min, FLOAT)?,
            direction: std::array::from_fn(|axis| direction[axis]),
            t_max: self.scalar(t_max, FLOAT)?,
        })
    }
}
