//! Turns a shader of a ray tracing stage into a workgroup that runs a batch of invocations (wavefront ray tracing).
//!
//! An invocation that traces a ray or calls a shader queues the call and waits at a barrier. The runtime then has the
//! calls of the whole batch, sorts them by shader, and runs each shader on all the lanes that need it.

use super::StructPointer;
use super::values::system_value;
use crate::LimitError;
use crate::abi::rays::{BATCH, Hit, Invocation, Report, Trace};
use crate::ir::{Builder, Label, Mode, Op, OptLevel, RayValue, Rewriter, Service, Shader, Stage, SystemValue};
use crate::ir::{Type, Value, Variable};
use crate::limits::HIT_ATTRIBUTES;
use std::mem::offset_of;

/// A variable, and its size in bytes.
type SizedVariable = (StructPointer, usize);

/// The variables and the label that rewritten instructions refer to.
struct StageLowering {
    invocation: StructPointer,
    /// Holds a call while it is queued.
    call: StructPointer,
    attributes: Option<SizedVariable>,
    /// A branch to this ends the invocation.
    body: Label,
}

/// Wraps the entry point in the requests that fetch and return its payload, and rewrites its ray instructions.
pub(crate) fn lower_stage(shader: &mut Shader) -> Result<(), LimitError> {
    let function = shader.functions.pop().expect("a shader has an entry point");
    let own = [size_of::<Invocation>(), size_of::<Trace>()];
    let own = own.map(|bytes| shader.add_variable(Variable::new(Mode::Private, bytes as u32)));
    let mut rewriter = Rewriter::new(&function, OptLevel::Fold);
    let b = &mut rewriter.b;

    let done = b.begin_block();
    let (index, count) = (b.system(SystemValue::LocalIndex), b.system(SystemValue::WorkgroupCountX));
    let is_padding = b.ule(count, index);
    b.branch_if(is_padding, done, &[]);
    let [invocation, call] = own.map(|variable| StructPointer(b.variable(Mode::Private, variable)));
    invocation.request(b, Service::Enter, size_of::<Invocation>());
    let [call_data, attributes] = [Mode::CallData, Mode::HitAttribute].map(|mode| variables(b, shader, mode));
    for &(variable, bytes) in &call_data {
        variable.request(b, Service::TakeCallData, bytes);
    }
    for &(variable, bytes) in &attributes {
        HIT_ATTRIBUTES.check(bytes as u64 / 4)?;
        if shader.stage != Stage::Intersection {
            variable.request(b, Service::TakeAttributes, bytes);
        }
    }

    let lowering = StageLowering { invocation, call, attributes: attributes.first().copied(), body: b.begin_block() };
    for value in function.values() {
        if rewriter.visit(value) {
            lowering.instruction(&mut rewriter, value);
        }
    }
    let mut b = rewriter.b;
    b.end_block(lowering.body, &[]);
    for &(variable, bytes) in &call_data {
        variable.request(&mut b, Service::ReturnCallData, bytes);
    }
    b.end_block(done, &[]);
    b.emit(Op::Return, Type::Void, &[], 0);
    shader.functions.push(b.finish());
    shader.workgroup_size = [BATCH, 1, 1];
    Ok(())
}

fn variables(b: &mut Builder, shader: &Shader, mode: Mode) -> Vec<SizedVariable> {
    let of_mode = (0..).zip(&shader.variables).filter(|(_, variable)| variable.mode == mode);
    of_mode.map(|(at, it)| (StructPointer(b.variable(mode, at)), it.size as usize)).collect()
}

impl StageLowering {
    fn instruction(&self, rewriter: &mut Rewriter, value: Value) {
        let (inst, args) = (&rewriter.old[value], rewriter.args(value));
        let b = &mut rewriter.b;
        match inst.op {
            Op::RayValue => {
                let (which, component) = RayValue::decode(inst.imm).expect("the immediate is a ray value");
                let new = system_value(b, self.invocation, which, component);
                rewriter.set(value, new);
            }
            Op::Trace | Op::ExecuteCallable => {
                let service = if inst.op == Op::Trace { Service::Trace } else { Service::Call };
                self.suspend(b, service, Some((StructPointer(args[0]), inst.imm as usize)), &args[1..]);
            }
            Op::ReportIntersection => {
                let is_accepted = self.report(b, args[0], args[1]);
                rewriter.set(value, is_accepted);
            }
            Op::IgnoreIntersection | Op::TerminateRay => {
                self.call.request(b, if inst.op == Op::TerminateRay { Service::Terminate } else { Service::Ignore }, 0);
                b.branch(self.body, &[]);
            }
            Op::Return => {}
            _ => rewriter.copy(value),
        }
    }

    /// Queues a call with the arguments `words`, and waits until the runtime has run it. `lent` is the payload, the
    /// callable data or the hit attributes, which the callee gets access to.
    fn suspend(&self, b: &mut Builder, service: Service, lent: Option<SizedVariable>, words: &[Value]) {
        if let Some((variable, bytes)) = lent {
            variable.request(b, Service::Lend, bytes);
        }
        self.call.store(b, 0, words);
        self.call.request(b, service, 4 * words.len());
        b.emit(Op::Barrier, Type::Void, &[], 0);
        self.call.request(b, Service::Resume, 0);
    }

    /// `OpReportIntersectionKHR`. An accepted hit shortens the ray, and one that ends the traversal ends the
    /// invocation.
    fn report(&self, b: &mut Builder, t: Value, kind: Value) -> Value {
        let no = b.i32(0);
        self.suspend(b, Service::Report, self.attributes, &[t, kind, no, no]);
        let is_last = self.call.equals(b, offset_of!(Report, is_last), 1);
        b.branch_if(is_last, self.body, &[]);
        let is_accepted = self.call.equals(b, offset_of!(Report, is_accepted), 1);
        let t_max_offset = offset_of!(Invocation, hit) + offset_of!(Hit, t);
        let before = self.invocation.load(b, Type::F32, t_max_offset);
        let after = b.select(is_accepted, t, before);
        self.invocation.store(b, t_max_offset, &[after]);
        is_accepted
    }
}
