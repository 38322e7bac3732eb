//! Turns each `mark_access` into a `check` of its whole access chain, and adds checks before each image instruction.
//!
//! A check never takes a pointer to private memory, so the same variables are promoted to SSA as in unchecked mode.

use crate::abi::Layout;
use crate::ir::{AccessRoot, AccessType, Resource, Rewriter, Shader, Type, Value, Values, Variable, rewrite};
use crate::ir::{
    BindingName, Builder, Check, CheckedBinding, Checks, ImageAccess, ImageOp, ImageOperand, Mode, Op, OptLevel,
};
use smallvec::smallvec;
use std::collections::BTreeMap;

pub(crate) fn lower_checks(shader: &mut Shader, layout: &Layout) {
    let Some(mut checks) = shader.checks.take() else { return };
    checks.bindings = bindings(&shader.variables, layout);
    let mut lowering = CheckLowering { variables: &shader.variables, checks: &mut checks };
    let lowered = rewrite(shader.entry(), OptLevel::Fold, |rewriter, value| match rewriter.old[value].op {
        Op::MarkAccess => {
            lowering.mark_access(rewriter, value);
            Some(Value::default())
        }
        Op::Image if !rewriter.old[value].image().residency => {
            lowering.image(rewriter, value);
            None
        }
        _ => None,
    });
    shader.set_entry(lowered);
    shader.checks = Some(checks);
}

/// The shader's bindings, sorted by set and binding number.
fn bindings(variables: &[Variable], layout: &Layout) -> Vec<CheckedBinding> {
    let mut names: BTreeMap<_, &str> = BTreeMap::new();
    for variable in variables {
        if let Some(Resource { set, binding, .. }) = variable.resource {
            names.entry((set, binding)).and_modify(|aliased| *aliased = "").or_insert(&variable.name);
        }
    }
    let describe = |((set, binding), name): (_, &str)| {
        let given = layout.bindings.iter().find(|it| (it.set, it.binding) == (set, binding));
        let (first, count) = given.map_or((0, 0), |it| (it.first, it.count));
        CheckedBinding { set, binding, name: name.to_owned(), first, count }
    };
    names.into_iter().map(describe).collect()
}

struct CheckLowering<'a> {
    variables: &'a [Variable],
    checks: &'a mut Checks,
}

impl CheckLowering<'_> {
    fn emit(&mut self, b: &mut Builder, check: Check, args: &[Value]) {
        b.emit(Op::Check, Type::Void, args, self.checks.add(check));
    }

    fn mark_access(&mut self, rewriter: &mut Rewriter, mark_access: Value) {
        let function = rewriter.old;
        let ((access_type, bytes), mut pointer) =
            (AccessType::decode(function[mark_access].imm), function.args(mark_access)[0]);
        if function[pointer].op == Op::DerefAddress {
            // The `lower_addresses` pass finds the operands.
            let pointer = rewriter.get(pointer);
            return self.emit(&mut rewriter.b, Check::Address { access_type, bytes }, &[pointer]);
        }
        let mode = function[pointer].ty.mode().expect("a mark_access takes a pointer");
        let (mut offset, mut indices, mut lengths) = (rewriter.b.constant(Type::I64, 0), Values::new(), Vec::new());
        let mut is_constant = true;
        loop {
            let (inst, args) = (&function[pointer], function.args(pointer));
            let step = match inst.op {
                Op::DerefMember => rewriter.b.constant(Type::I64, inst.imm as i32 as u64),
                Op::DerefElement => {
                    let (index, (stride, length)) = (rewriter.get(args[1]), inst.element());
                    if length != 0 {
                        indices.insert(0, index);
                        lengths.insert(0, length);
                    }
                    is_constant = false;
                    let index = rewriter.b.sconvert(Type::I64, index);
                    rewriter.b.with_constant(Op::Imul, index, stride.into())
                }
                _ => break,
            };
            (offset, pointer) = (rewriter.b.iadd(offset, step), args[0]);
        }
        let (none, null) = (rewriter.b.i32(0), rewriter.b.constant(Type::I64, 0));
        let ((root, index), start) = match function[pointer].op {
            Op::DerefVar => {
                let (variable, known) =
                    (&self.variables[function[pointer].imm as usize], rewriter.b.as_constant(offset));
                // The variable of an `ArrayedIo` has no size of its own.
                if is_constant && (mode.is_per_invocation() || known.is_some_and(|at| at < variable.size.into())) {
                    return;
                }
                ((AccessRoot::Variable(variable.clone()), none), null)
            }
            Op::LoadDescriptor => (self.descriptor(rewriter, function.args(pointer)[0], mode), rewriter.get(pointer)),
            // A texel was checked when it was located.
            _ if matches!(mode, Mode::Image | Mode::PushConstant)
                || mode.is_per_invocation()
                || access_type == AccessType::DescriptorOnly =>
            {
                return;
            }
            _ => ((AccessRoot::Unknown(mode), none), rewriter.get(pointer)),
        };
        let args: Values = [index, start, offset].into_iter().chain(indices).collect();
        self.emit(&mut rewriter.b, Check::Memory { access_type, bytes, root, lengths }, &args);
    }

    /// The binding that a descriptor of the old function derives from, and its array index in that binding.
    fn descriptor(&self, rewriter: &mut Rewriter, mut resource: Value, mode: Mode) -> (AccessRoot, Value) {
        let (function, mut index) = (rewriter.old, rewriter.b.i32(0));
        while let Some([first, distance]) = function.matches(resource, Op::ResourceReindex) {
            let distance = rewriter.get(distance);
            (resource, index) = (first, rewriter.b.iadd(index, distance));
        }
        let Some([first]) = function.matches(resource, Op::ResourceIndex) else {
            return (AccessRoot::Unknown(mode), index);
        };
        let (first, name) = (rewriter.get(first), BindingName::decode(function[resource].imm));
        let found = self.checks.bindings.binary_search_by_key(&(name.set, name.binding), |it| (it.set, it.binding));
        (found.map_or(AccessRoot::Unknown(mode), AccessRoot::Binding), rewriter.b.iadd(first, index))
    }

    fn image(&mut self, rewriter: &mut Rewriter, value: Value) {
        let (access, old_args) = (rewriter.old[value].image(), rewriter.old.args(value));
        let access_type = match access.op {
            ImageOp::Read | ImageOp::Fetch => AccessType::Read,
            ImageOp::Write => AccessType::Write,
            ImageOp::Locate => AccessType::Atomic,
            _ => AccessType::DescriptorOnly,
        };
        let image = access.group(old_args, ImageOperand::Image)[0];
        let sampler = access.group(old_args, ImageOperand::Sampler).iter().find(|&&sampler| sampler != image);
        for (resource, mode) in [(image, Mode::Image)].into_iter().chain(sampler.map(|&it| (it, Mode::Sampler))) {
            let (root, index) = self.descriptor(rewriter, resource, mode);
            let mut args: Values = smallvec![index, rewriter.get(resource)];
            if access_type != AccessType::DescriptorOnly {
                let operands = rewriter.args(value);
                let is_attachment = rewriter.old.reads_attachment(value);
                args.extend(texel_limits(&mut rewriter.b, access, &operands, is_attachment));
            } else if let (ImageOp::Size, &[level]) = (access.op, access.group(old_args, ImageOperand::Lod)) {
                let (level, levels) = (rewriter.get(level), query(&mut rewriter.b, access, ImageOp::Levels, args[1]));
                args.extend([level, levels]);
            }
            self.emit(&mut rewriter.b, Check::Image { access_type, root }, &args);
        }
        self.format(rewriter, access, image);
    }

    /// Checks the view's format against what an instruction that accesses texels expects.
    fn format(&mut self, rewriter: &mut Rewriter, access: ImageAccess, image: Value) {
        let (access_type, texel) = match access.op {
            ImageOp::Read | ImageOp::Fetch | ImageOp::Sample | ImageOp::Gather => {
                (AccessType::Read, Some(access.texel))
            }
            ImageOp::Write => (AccessType::Write, Some(access.texel)),
            ImageOp::Locate => (AccessType::Atomic, None),
            ImageOp::Lod | ImageOp::Size | ImageOp::Levels | ImageOp::Samples | ImageOp::Format => return,
        };
        let ((root, index), image) = (self.descriptor(rewriter, image, Mode::Image), rewriter.get(image));
        let id = query(&mut rewriter.b, access, ImageOp::Format, image);
        self.emit(
            &mut rewriter.b,
            Check::Format { access_type, root, declared: access.format, texel },
            &[index, image, id],
        );
    }
}

/// Emits a query with one result on the image of `access`.
fn query(b: &mut Builder, access: ImageAccess, op: ImageOp, image: Value) -> Value {
    let query = ImageAccess::new(op, access.dimension, access.arrayed, Type::I32);
    b.emit_with_projs(Op::Image, &query.results(), &[image], query.encode())[0]
}

/// The level, the sample and the coordinates of an instruction's texel, each followed by its limit.
fn texel_limits(b: &mut Builder, access: ImageAccess, args: &[Value], is_attachment: bool) -> Values {
    let (group, zero) = (|operand| access.group(args, operand), b.i32(0));
    let [image, level, sample] =
        [ImageOperand::Image, ImageOperand::Lod, ImageOperand::Sample].map(|it| *group(it).first().unwrap_or(&zero));
    let [levels, samples] = [ImageOp::Levels, ImageOp::Samples].map(|op| query(b, access, op, image));
    // A multisampled pass may read any of its samples from a single-sampled attachment.
    let sample = b.expr([sample, samples], |[sample, samples]| (samples.eq(1) & is_attachment).select(0, sample));
    let size = ImageAccess::new(ImageOp::Size, access.dimension, access.arrayed, Type::I32).with(ImageOperand::Lod);
    let extent = b.emit_with_projs(Op::Image, &size.results(), &[image, level], size.encode());
    let mut pairs: Values = smallvec![level, levels, sample, samples];
    for (axis, (&coordinate, limit)) in group(ImageOperand::Coordinates).iter().zip(extent).enumerate() {
        pairs.extend([b.iadd(coordinate, *group(ImageOperand::Offset).get(axis).unwrap_or(&zero)), limit]);
    }
    pairs
}
