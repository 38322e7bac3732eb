//! Generates the operations on a ray query. Only `OpRayQueryProceedKHR` calls the runtime.

use super::StructPointer;
use super::values::RayHit;
use crate::abi::rays::{FRONT_FACE, Hit, Query, Ray};
use crate::ir::{Builder, Op, RayValue, Service, Type, Value, Values};
use spirv::RayFlags;
use std::mem::offset_of;

/// The operands that describe a ray.
pub(crate) struct RayOperands {
    pub structure: Value,
    pub flags: Value,
    pub cull_mask: Value,
    pub origin: [Value; 3],
    pub t_min: Value,
    pub direction: [Value; 3],
    pub t_max: Value,
}

impl RayOperands {
    /// The words of a [`Ray`], followed by `t_max`.
    pub fn words(&self, b: &mut Builder) -> Values {
        let mut words =
            Values::from_slice(&[b.low(self.structure), b.high(self.structure), self.flags, self.cull_mask]);
        words.extend(self.origin.into_iter().chain([self.t_min]).chain(self.direction).chain([self.t_max]));
        words
    }
}

/// One of a query's two hits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intersection {
    Candidate,
    Committed,
}

/// A pointer to a ray query.
#[derive(Clone, Copy)]
pub(crate) struct RayQuery(pub StructPointer);

impl RayQuery {
    pub fn initialize(self, b: &mut Builder, operands: &RayOperands) {
        let words = operands.words(b);
        self.0.store(b, offset_of!(Query, ray), &words[..size_of::<Ray>() / 4]);
        let (committed, none) = (self.hit(b, Intersection::Committed), b.i32(Hit::NONE));
        committed.store(b, offset_of!(Hit, shape), &[none]);
        committed.store(b, offset_of!(Hit, t), &[operands.t_max]);
        self.set_progress(b, Query::FRESH);
    }

    pub fn proceed(self, b: &mut Builder) -> Value {
        self.0.request(b, Service::Proceed, size_of::<Query>());
        self.0.equals(b, offset_of!(Query, progress), Query::SUSPENDED)
    }

    pub fn terminate(self, b: &mut Builder) {
        self.set_progress(b, Query::FINISHED);
    }

    /// Commits the candidate intersection if it is within the ray's interval: a triangle at its own distance, or a
    /// bounding box at the distance `generated`.
    pub fn commit(self, b: &mut Builder, generated: Option<Value>) {
        let [candidate, committed] = [Intersection::Candidate, Intersection::Committed].map(|which| self.hit(b, which));
        let t = generated.unwrap_or_else(|| candidate.load(b, Type::F32, offset_of!(Hit, t)));
        let [near, far] = [RayValue::TMin, RayValue::TMax].map(|end| self.value(b, Intersection::Committed, end, 0));
        let shape = if generated.is_some() { Hit::BOX } else { Hit::TRIANGLE };
        let conditions = [candidate.equals(b, offset_of!(Hit, shape), shape), b.fle(near, t), b.fle(t, far)];
        let is_closer = conditions[1..].iter().fold(conditions[0], |all, &condition| b.and(all, condition));
        b.when(is_closer, &[], |b| {
            for offset in (0..size_of::<Hit>()).step_by(4) {
                let word = if offset == offset_of!(Hit, t) { t } else { candidate.load(b, Type::I32, offset) };
                committed.store(b, offset, &[word]);
            }
            let flags = self.value(b, Intersection::Committed, RayValue::Flags, 0);
            let flag = b.with_constant(Op::And, flags, RayFlags::TERMINATE_ON_FIRST_HIT_KHR.bits().into());
            let is_last = b.with_constant(Op::Ine, flag, 0);
            b.when(is_last, &[], |b| {
                self.terminate(b);
                Values::new()
            })
        });
    }

    pub fn value(self, b: &mut Builder, of: Intersection, which: RayValue, component: u8) -> Value {
        RayHit { ray: self.0.field(b, offset_of!(Query, ray)), hit: self.hit(b, of) }.value(b, which, component)
    }

    /// SPIR-V's number for the type of an intersection. Candidates have no "none" type, so their numbers are one less.
    pub fn intersection_type(self, b: &mut Builder, of: Intersection) -> Value {
        let shape = self.hit(b, of).load(b, Type::I32, offset_of!(Hit, shape));
        b.with_constant(Op::Isub, shape, (of == Intersection::Candidate).into())
    }

    pub fn is_front_face(self, b: &mut Builder, of: Intersection) -> Value {
        self.hit(b, of).equals(b, offset_of!(Hit, kind), FRONT_FACE)
    }

    pub fn is_candidate_opaque(self, b: &mut Builder) -> Value {
        self.hit(b, Intersection::Candidate).equals(b, offset_of!(Hit, is_opaque), 1)
    }

    fn hit(self, b: &mut Builder, which: Intersection) -> StructPointer {
        match which {
            Intersection::Candidate => self.0.field(b, offset_of!(Query, candidate)),
            Intersection::Committed => self.0.field(b, offset_of!(Query, committed)),
        }
    }

    fn set_progress(self, b: &mut Builder, progress: u32) {
        let progress = b.i32(progress);
        self.0.store(b, offset_of!(Query, progress), &[progress]);
    }
}
