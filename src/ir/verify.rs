//! Checks the rules that every pass may rely on and must keep:
//!
//! - A subgroup has 8, 16 or 32 lanes, and the number of invocations in a workgroup is positive and fits a word.
//! - Each operation is at a [`Level`] that the table allows it. Only translated code has pointers, resources and more
//!   than one function, it has no `bounded` access, and only wave code has an access with a stride.
//! - Operands and results have the number and the types that the table of operations gives. A `bitcast` keeps the
//!   width, `low`, `high` and `pack` work on 64 bits, and operands that the table calls constant are.
//! - A physical address has the shader's address width.
//! - An immediate is in range. An access has its pointer's mode, is atomic exactly if its operation is, and does not
//!   write memory that is read-only.
//! - Constructs nest like brackets, an opener and its `end` refer to each other, and a branch's target is open.
//! - An operand is defined earlier, and not in a construct that has ended unless it is a constant.
//! - `param`s come first, `phi`s directly follow a `loop` or a block's `end`, and `proj`s their instruction.
//! - A `loop`, and every branch, has an operand of the right type for each `phi`.
//! - A branch to a loop is unconditional and directly in its body, so it is the last and the only one.
//! - Control never falls into an `end` or off the end of a function: before it comes an unconditional branch, a
//!   `return` or a construct that is never left. Unreachable code has only constants and `nop`s.
//! - A `return` is outside every construct.
//! - A call goes to an earlier function, matches its parameters, and has a `proj` for each value that it returns.
//! - An `image` has the operands and the `proj`s that its immediate describes.

use super::print::Printer;
use super::{
    Effect, FenceOrder, Function, Imm, Level, Levels, Op, PerValue, Shader, Slot, SystemValue, Type, TypeConstraint,
    Value,
};
use std::fmt;

/// A broken rule, and the instruction that breaks it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError {
    location: String,
    cause: &'static str,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", self.location, self.cause)
    }
}

impl std::error::Error for VerifyError {}

/// Checks that a shader is well formed, and has only what `level` allows.
///
/// That does not make it safe to run: the verifier cannot tell whether a `bounded` access keeps its promise.
pub fn verify(shader: &Shader, level: Level) -> Result<(), VerifyError> {
    verify_between(shader, level.only())
}

/// [`verify`] for a shader on its way from one level to another, which may have what any of `levels` allows.
pub(crate) fn verify_between(shader: &Shader, levels: Levels) -> Result<(), VerifyError> {
    header(shader, &levels).map_err(|cause| VerifyError { location: "shader".into(), cause })?;
    for (index, function) in shader.functions.iter().enumerate() {
        let mut verifier = Verifier {
            shader,
            levels: levels.clone(),
            callees: &shader.functions[..index],
            function,
            open: Vec::new(),
            visible_until: PerValue::new(function, function.end()),
            reachable: true,
            is_past_params: false,
        };
        for value in function.values() {
            verifier.instruction(value).map_err(|cause| VerifyError {
                location: format!("fn @{index}, `{}`", Printer::new(function).inst(value)),
                cause,
            })?;
        }
        require(verifier.open.is_empty(), "a construct is never closed")
            .and(require(!verifier.reachable, "the `return` is missing"))
            .map_err(|cause| VerifyError { location: format!("fn @{index}"), cause })?;
    }
    Ok(())
}

type RuleResult = Result<(), &'static str>;

fn require(holds: bool, cause: &'static str) -> RuleResult {
    if holds { Ok(()) } else { Err(cause) }
}

fn header(shader: &Shader, levels: &Levels) -> RuleResult {
    require(!shader.functions.is_empty(), "there is no entry point")?;
    require(shader.functions.len() == 1 || levels.contains(&Level::Translated), "a function was not inlined")?;
    require(matches!(shader.subgroup_size, 8 | 16 | 32), "the subgroup size is not 8, 16 or 32")?;
    let invocations = shader.workgroup_size.into_iter().try_fold(1, u32::checked_mul);
    require(invocations.is_some_and(|count| count > 0), "the workgroup size is out of range")
}

fn types(function: &Function, values: impl IntoIterator<Item = Value>) -> impl Iterator<Item = Type> {
    values.into_iter().map(|value| function[value].ty)
}

struct Construct {
    opener: Value,
    is_target: bool,
}

struct Verifier<'a> {
    shader: &'a Shader,
    levels: Levels,
    callees: &'a [Function],
    function: &'a Function,
    open: Vec<Construct>,
    visible_until: PerValue<Value>,
    reachable: bool,
    /// Whether an instruction other than a `param` has been seen.
    is_past_params: bool,
}

impl Verifier<'_> {
    fn instruction(&mut self, value: Value) -> RuleResult {
        let function = self.function;
        for &arg in function.args(value) {
            require(arg < value && function[arg].ty != Type::Void, "an operand is not an earlier value")?;
            require(value < self.visible_until[arg], "an operand's construct has ended")?;
        }
        self.signature(value)?;
        self.immediate(value)?;
        self.level(value)?;
        self.operation(value)?;
        if matches!(function[value].op, Op::Const | Op::Nop) {
            return Ok(());
        }
        if let Some(construct) = self.open.last() {
            self.visible_until[value] = function[construct.opener].label();
        }
        self.structure(value)
    }

    fn level(&self, value: Value) -> RuleResult {
        let (inst, levels) = (&self.function[value], &self.levels);
        let info = inst.op.info();
        require(levels.start() <= info.levels.end(), "the operation should have been lowered by now")?;
        require(levels.end() >= info.levels.start(), "the operation belongs to a later level")?;
        if matches!(inst.ty, Type::Ptr(_) | Type::Resource) && inst.op != Op::Const {
            require(levels.contains(&Level::Translated), "the type should have been lowered by now")?;
        }
        if info.imm == Imm::Access {
            let access = inst.access();
            require(!access.is_bounded || *levels.end() > Level::Translated, "a module's access cannot be bounded")?;
            require(access.stride == 0 || levels.contains(&Level::Wave), "only wave code has strides")?;
        }
        Ok(())
    }

    fn signature(&self, value: Value) -> RuleResult {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let info = inst.op.info();
        let fits = |kind, ty: Type| match kind {
            TypeConstraint::Is(wanted) => ty == wanted,
            TypeConstraint::Int => ty.is_int(),
            TypeConstraint::Bits => ty.is_int() || ty == Type::Bool,
            TypeConstraint::Float => ty.is_float(),
            TypeConstraint::Ptr => ty.mode().is_some(),
            TypeConstraint::Any | TypeConstraint::Rest => ty != Type::Void,
            TypeConstraint::Same => ty == inst.ty,
            TypeConstraint::First => ty == self.function[args[0]].ty,
        };
        let (fixed, counted) = match info.operands {
            [fixed @ .., TypeConstraint::Rest] => (fixed, args.len() >= fixed.len()),
            fixed => (fixed, args.len() == fixed.len()),
        };
        require(counted, "the number of operands is wrong")?;
        require(fits(info.result, inst.ty), "the result has the wrong type")?;
        let typed = fixed.iter().zip(args).all(|(&kind, &arg)| fits(kind, self.function[arg].ty));
        require(typed, "an operand has the wrong type")
    }

    fn immediate(&self, value: Value) -> RuleResult {
        let inst = &self.function[value];
        let below = |len: usize| inst.imm < len as u64;
        let in_range = match inst.op.info().imm {
            Imm::None => inst.imm == 0,
            Imm::Bits => inst.imm <= inst.ty.mask(),
            Imm::Slot => Slot::try_decode(inst.imm).is_some(),
            Imm::RayValue => super::RayValue::decode(inst.imm).is_some_and(|(which, _)| which.signature().0 == inst.ty),
            Imm::Service => super::Service::decode(inst.imm).is_some(),
            Imm::MatrixProduct => super::MatrixProduct::decode(inst.imm).is_some(),
            Imm::Label => below(self.function.len()),
            Imm::Variable => below(self.shader.variables.len()),
            Imm::Function => below(self.callees.len()),
            Imm::FenceOrder => below(FenceOrder::ALL.len()),
            Imm::SystemValue => below(SystemValue::ALL.len()),
            Imm::Number | Imm::Binding | Imm::Image => true,
            Imm::Access => return self.access(value),
        };
        require(in_range, "the immediate is out of range")
    }

    fn access(&self, value: Value) -> RuleResult {
        let inst = &self.function[value];
        let (info, access) = (inst.op.info(), inst.access());
        let writes = info.effect == Effect::Writes;
        if info.operands.first() == Some(&TypeConstraint::Ptr) {
            let pointer = self.function[self.function.args(value)[0]].ty;
            require(pointer == Type::Ptr(access.mode), "the access and its pointer differ in mode")?;
        }
        require(!(writes && access.mode.is_read_only()), "the memory is read-only")?;
        require(access.atomic.is_some() == (writes && inst.ty != Type::Void), "the access and its operation differ")?;
        require(matches!(access.bytes, 1 | 2 | 4 | 8), "the access has an odd size")
    }

    /// The rules that the table cannot express.
    fn operation(&self, value: Value) -> RuleResult {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        match inst.op {
            Op::Bitcast => require(function[args[0]].ty.bits() == inst.ty.bits(), "the widths differ"),
            Op::Low | Op::High => require(function[args[0]].ty.bits() == 64, "the operand is not 64 bits wide"),
            Op::Pack => require(inst.ty.bits() == 64, "the result is not 64 bits wide"),
            Op::AddressOf | Op::Advance | Op::DerefAddress => {
                let address = args.first().map_or(inst.ty, |&arg| function[arg].ty);
                require(self.shader.addresses.is_some_and(|it| it.ty() == address), "the address has the wrong width")
            }
            Op::SetInactive | Op::ShuffleUp => {
                require(function.constant(args[1]).is_some(), "the second operand is not a constant")
            }
            Op::ShuffleXor => require(inst.imm < self.shader.subgroup_size.into(), "the lane is in another subgroup"),
            Op::MatrixMultiplyAdd => {
                let product = inst.matrix_product();
                let ([factor, sums], projs) = (product.values(self.shader.subgroup_size), function.projs(value));
                let is_counted = factor > 0 && args.len() == 2 * factor + sums && projs.len() == sums;
                let is_typed = types(function, args.iter().copied().chain(projs)).all(|ty| ty == product.term.ty());
                require(is_counted && is_typed, "the operands or the projs do not match the immediate")
            }
            Op::LaneTable => {
                require(args.iter().all(|&arg| function.constant(arg).is_some()), "an operand is not a constant")
            }
            Op::LoadPattern => require(function[args[2]].op == Op::LaneTable, "the pattern is not a `lane_table`"),
            Op::Image => {
                let access = inst.image();
                let groups = access.operands().map(|operand| access.signature(operand));
                let wanted = groups.flat_map(|(ty, len)| std::iter::repeat_n(ty, len));
                let lowered = |ty| if ty == Type::Resource { Type::I32 } else { ty };
                let passed = types(function, args.iter().copied()).map(lowered);
                require(passed.eq(wanted.map(lowered)), "the operands do not match the immediate")?;
                require(
                    types(function, function.projs(value)).eq(access.results()),
                    "the projs do not match the results",
                )
            }
            Op::Call => {
                let callee = &self.callees[inst.imm as usize];
                let params = callee.find_all(Op::Param);
                let passed = types(function, args.iter().copied());
                require(passed.eq(types(callee, params)), "the operands do not match the parameters")?;
                let Some(exit) = callee.find_all(Op::Return).next_back() else { return Ok(()) };
                let returned = types(callee, callee.args(exit).iter().copied());
                require(returned.eq(types(function, function.projs(value))), "the projs do not match the results")
            }
            _ => Ok(()),
        }
    }

    fn structure(&mut self, value: Value) -> RuleResult {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        let previous = value.0.checked_sub(1).map(|at| function[Value(at)].op);
        require(self.reachable || inst.op == Op::End, "no lane gets here")?;
        self.is_past_params |= inst.op != Op::Param;
        match inst.op {
            Op::Param => require(!self.is_past_params, "a parameter comes late")?,
            Op::Phi => require(matches!(previous, Some(Op::Loop | Op::End | Op::Phi)), "the phi has no construct")?,
            Op::Proj => {
                require(previous.is_some_and(|op| op.has_projs() || op == Op::Proj), "the proj has no instruction")?
            }
            Op::Block | Op::Loop => {
                let end = &function[inst.label()];
                require(end.op == Op::End && end.label() == value, "the construct's label is not its `end`")?;
                self.open.push(Construct { opener: value, is_target: false });
                if inst.op == Op::Loop {
                    self.check_phi_args(value, args)?;
                }
            }
            Op::End => {
                let construct = self.open.pop().ok_or("no construct is open")?;
                let paired = construct.opener == inst.label() && function[construct.opener].label() == value;
                require(paired, "constructs do not nest")?;
                require(!self.reachable, "lanes get here without a branch")?;
                self.reachable = construct.is_target && function[construct.opener].op == Op::Block;
            }
            Op::Branch => {
                let depth = self.open.iter().rposition(|open| open.opener == inst.label());
                let depth = depth.ok_or("the target is not open")?;
                self.open[depth].is_target = true;
                self.reachable = !function.is_unconditional(value);
                if function[inst.label()].op == Op::Loop {
                    require(!self.reachable && depth + 1 == self.open.len(), "the back edge does not end its loop")?;
                }
                self.check_phi_args(inst.label(), &args[1..])?;
            }
            Op::Return => {
                require(self.open.is_empty(), "a construct is open")?;
                self.reachable = false;
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks that `values` have the types of the construct's `phi`s.
    fn check_phi_args(&self, construct: Value, values: &[Value]) -> RuleResult {
        let phis = types(self.function, self.function.phis(construct));
        require(phis.eq(types(self.function, values.iter().copied())), "the operands do not match the phis")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) -> Result<(), VerifyError> {
        verify_between(&parse(text), Level::Translated..=Level::Lowered)
    }

    fn parse(text: &str) -> Shader {
        text.replace('|', "\n").parse().unwrap()
    }

    #[test]
    fn each_level_allows_only_its_own() {
        use Level::{Lowered, Translated, Wave};
        let rows: [(&str, &[Level]); 9] = [
            ("%a: i32 = not 1|fence", &[Translated, Lowered, Wave]),
            ("barrier", &[Translated, Lowered]),
            ("store [storage 4] 0:*storage, 1", &[Translated]),
            ("store [storage 4 bounded] 0:*storage, 1", &[]),
            ("%a: *storage = bitcast 0:i64", &[Translated]),
            ("fn @0|return|fn @1", &[Translated]),
            ("store_at [storage 4 bounded] 1, 0, 1", &[Lowered]),
            ("store_at [storage 4 stride=64] 1, 0, 1", &[]),
            ("%a: i32 = load_invariant [0] 0, 0", &[Wave]),
        ];
        for (text, expected) in rows {
            let shader = parse(&format!("{text}|return"));
            let allowed = Vec::from_iter(Level::ALL.iter().copied().filter(|&level| verify(&shader, level).is_ok()));
            assert_eq!(allowed, expected, "{text}");
        }
    }

    #[test]
    fn accepts_well_formed_shaders() {
        for text in [
            "return",
            "loop L|br L true|end",
            "block B|loop L 0|%i: i32 = phi|%c: bool = ult 3, %i|br B %c, %i|br L true, 4|end|end|%r: i32 = phi|return",
            "fn @0|%p: f32 = param|return %p, 1|fn @1|call [@0] 1.0|%a: f32 = proj|%b: i32 = proj|return",
        ] {
            assert_eq!(check(text), Ok(()), "{text}");
        }
    }

    #[test]
    fn rejects_each_broken_rule() {
        for (text, cause) in [
            ("", "there is no entry point"),
            ("subgroup_size 64|return", "the subgroup size is not 8, 16 or 32"),
            ("workgroup_size 65536 65536 1|return", "the workgroup size is out of range"),
            ("poll", "the operation belongs to a later level"),
            ("%a: i32 = iadd 1", "the number of operands is wrong"),
            ("%a: f32 = iadd 1, 2", "the result has the wrong type"),
            ("%a: bool = ult 1, 2:i64", "an operand has the wrong type"),
            ("%a: f64 = bitcast 1", "the widths differ"),
            ("%a: i32 = low 1", "the operand is not 64 bits wide"),
            ("%a: i32 = param|%b: i32 = set_inactive 1, %a", "the second operand is not a constant"),
            ("%a: i64 = system [local_index]", "the result has the wrong type"),
            ("address_offset_bits 48|%a: *global = deref_address [4] 1", "the address has the wrong width"),
            ("declare [$0]", "the immediate is out of range"),
            ("call [@0]", "the immediate is out of range"),
            ("store_at [uniform 4] 0, 0, 1", "the memory is read-only"),
            ("store [storage 4] 0:*global, 1", "the access and its pointer differ in mode"),
            ("%a: i32 = atomic_at [storage 4] 0, 0, 1, 0", "the access and its operation differ"),
            ("block B|%a: i32 = not 1|br B true|end|return %a", "an operand's construct has ended"),
            ("fence|%a: i32 = param", "a parameter comes late"),
            ("fence|%a: i32 = phi", "the phi has no construct"),
            ("fence|%a: i32 = proj", "the proj has no instruction"),
            ("block B|br B true, 1|end|%a: f32 = phi", "the operands do not match the phis"),
            ("loop L 1|br L true|end", "the operands do not match the phis"),
            ("loop L|block B|br L true|end|end", "the back edge does not end its loop"),
            ("block B|end", "lanes get here without a branch"),
            ("loop L|br L true|end|return", "no lane gets here"),
            ("block B|return|end", "a construct is open"),
            ("image [fetch 2d f32] 0, 1", "the operands do not match the immediate"),
            ("image [size 2d array i32] 0|%w: i32 = proj", "the projs do not match the results"),
            ("fence", "the `return` is missing"),
            ("fn @0|return|fn @1|call [@0] 1", "the operands do not match the parameters"),
            ("fn @0|return 1|fn @1|call [@0]", "the projs do not match the results"),
        ] {
            assert_eq!(check(text).unwrap_err().cause, cause, "{text}");
        }
    }

    #[test]
    fn the_message_shows_the_instruction() {
        let message = check("%a: i32 = not 1.0:f32").unwrap_err().to_string();
        assert_eq!(message, "fn @0, `%0: i32 = not 1.0:f32`: an operand has the wrong type");
    }
}
