//! Prints the IR's text form, which [`super::parse`] reads back.
//!
//! ```text
//! workgroup_size 64 1 1
//! var $0 workgroup 256 name="tile"
//! fn @0
//!   %0: i32 = system [local_index]
//!   %1: bool = ult %0, 16
//!   block L0
//!     br L0 %1, 0.0
//!     %2: *workgroup = deref_var [$0]
//!     %3: f32 = load [workgroup 4] %2
//!     %4: f32 = fmul %3, 0.5 exact
//!     br L0 true, %4
//!   end
//!   %5: f32 = phi
//!   return
//! ```
//!
//! A header line appears only where it differs from [`blank_shader`], and a lone function with no header is just its
//! instructions. A constant is written where it is used, followed by its type (`1:i64`) unless the operation or the
//! literal's spelling implies the type. A float in hexadecimal is its bits.

use super::{
    Access, FenceOrder, Function, Imm, Inst, Op, PerValue, Shader, Stage, SystemValue, Type, TypeConstraint, Value,
    to_f64,
};
use super::{Interpolation, Slot};
use std::fmt::{self, Display, Formatter};

/// The names of the types that are not pointers.
pub(super) const TYPE_NAMES: [(Type, &str); 10] = [
    (Type::Void, "void"),
    (Type::Bool, "bool"),
    (Type::I8, "i8"),
    (Type::I16, "i16"),
    (Type::I32, "i32"),
    (Type::I64, "i64"),
    (Type::F16, "f16"),
    (Type::F32, "f32"),
    (Type::F64, "f64"),
    (Type::Resource, "resource"),
];

/// What a text with no header lines describes.
pub(super) fn blank_shader() -> Shader {
    Shader::new("main", Stage::Compute, 8)
}

/// The type of a constant that is written as `literal`, with no type, as operand `at` of `inst`.
pub(super) fn implied_type(inst: &Inst, at: usize, first: Option<Type>, literal: &str) -> Type {
    match (inst.op.info().operands.get(at), first) {
        (Some(&TypeConstraint::Is(ty)), _) | (Some(TypeConstraint::First), Some(ty)) => ty,
        (Some(TypeConstraint::Same), _) => inst.ty,
        _ if matches!(literal, "true" | "false") => Type::Bool,
        _ if literal.starts_with("0x") || literal.parse::<i128>().is_ok() => Type::I32,
        _ => Type::F32,
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.mode() {
            Some(mode) => write!(out, "*{}", mode.name()),
            None => out.write_str(TYPE_NAMES.iter().find(|(ty, _)| ty == self).expect("every type has a name").1),
        }
    }
}

impl Display for Access {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} {}", self.mode.name(), self.bytes)?;
        if let Some(atomic) = self.atomic {
            write!(out, " {}", atomic.name())?;
        }
        if self.volatile {
            out.write_str(" volatile")?;
        }
        if self.is_bounded {
            out.write_str(" bounded")?;
        }
        if self.stride != 0 {
            write!(out, " stride={}", self.stride)?;
        }
        Ok(())
    }
}

impl Display for Shader {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let mut header = String::new();
        write_header(&mut header, self)?;
        if let ("", [only]) = (header.as_str(), &self.functions[..]) {
            return only.fmt(out);
        }
        out.write_str(&header)?;
        for (index, function) in self.functions.iter().enumerate() {
            writeln!(out, "fn @{index}")?;
            Printer::new(function).write_all(out, 1)?;
        }
        Ok(())
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        Printer::new(self).write_all(out, 0)
    }
}

fn write_header(out: &mut impl fmt::Write, shader: &Shader) -> fmt::Result {
    let blank = blank_shader();
    if (&shader.name, shader.stage) != (&blank.name, blank.stage) {
        writeln!(out, "shader {} {}", Quoted(&shader.name), shader.stage.name())?;
    }
    for (name, set) in [("early_tests", shader.fragment.early_tests), ("per_sample", shader.fragment.per_sample)] {
        if set {
            writeln!(out, "{name}")?;
        }
    }
    write!(out, "{}", shader.primitives)?;
    if shader.workgroup_size != blank.workgroup_size {
        let [x, y, z] = shader.workgroup_size;
        writeln!(out, "workgroup_size {x} {y} {z}")?;
    }
    for (name, number, default) in [
        ("subgroup_size", shader.subgroup_size, blank.subgroup_size),
        ("min_wave_lanes", shader.min_wave_lanes, blank.min_wave_lanes),
        ("address_offset_bits", shader.addresses.map_or(0, |addresses| addresses.offset_bits), 0),
        ("workgroup_bytes", shader.workgroup_bytes, blank.workgroup_bytes),
        ("private_bytes", shader.private_bytes, blank.private_bytes),
        ("scratch_bytes", shader.scratch_bytes, blank.scratch_bytes),
    ] {
        if number != default {
            writeln!(out, "{name} {number}")?;
        }
    }
    for row in shader.data.chunks(32) {
        out.write_str("data")?;
        row.iter().try_for_each(|byte| write!(out, " {byte:02x}"))?;
        writeln!(out)?;
    }
    for (index, source) in shader.lines.iter().enumerate() {
        writeln!(out, "source !{} {} {}", index + 1, Quoted(&source.file), source.line)?;
    }
    for (index, variable) in shader.variables.iter().enumerate() {
        write!(out, "var ${index} {} {}", variable.mode.name(), variable.size)?;
        if !variable.name.is_empty() {
            write!(out, " name={}", Quoted(&variable.name))?;
        }
        if let Some(offset) = variable.offset {
            write!(out, " offset={offset}")?;
        }
        if variable.alignment != 1 {
            write!(out, " alignment={}", variable.alignment)?;
        }
        if let Some(resource) = variable.resource {
            write!(out, " descriptors={} {} {}", resource.set, resource.binding, resource.count)?;
        }
        writeln!(out, "{}", if variable.relaxed { " relaxed" } else { "" })?;
    }
    Ok(())
}

/// A name in quotes. Bytes that could end a token are percent-encoded.
struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str("\"")?;
        for byte in self.0.bytes() {
            if byte.is_ascii_graphic() && !b"\"%,;=[]".contains(&byte) {
                write!(out, "{}", char::from(byte))?;
            } else {
                write!(out, "%{byte:02x}")?;
            }
        }
        out.write_str("\"")
    }
}

fn literal(ty: Type, bits: u64) -> String {
    let number = to_f64(ty, bits);
    match ty {
        Type::Bool => (bits != 0).to_string(),
        Type::F64 if !number.is_nan() => format!("{number:?}"),
        Type::F16 | Type::F32 if !number.is_nan() => format!("{:?}", number as f32),
        _ if ty.is_int() && ty.signed(bits).unsigned_abs() < 0xffff => ty.signed(bits).to_string(),
        _ => format!("{bits:#x}"),
    }
}

/// Writes a function, even one that breaks the verifier's rules.
pub(super) struct Printer<'a> {
    function: &'a Function,
    /// The printed number of each value and each label. The two are numbered separately.
    numbers: PerValue<u32>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(function: &'a Function) -> Self {
        let mut numbers = PerValue::new(function, u32::MAX);
        let (mut values, mut labels) = (0, 0);
        for value in function.values() {
            let counter = match function[value].op {
                Op::Block | Op::Loop => &mut labels,
                op if op == Op::Const || function[value].ty == Type::Void => continue,
                _ => &mut values,
            };
            numbers[value] = *counter;
            *counter += 1;
        }
        Self { function, numbers }
    }

    fn write_all(&self, out: &mut Formatter, mut depth: usize) -> fmt::Result {
        for value in self.function.values() {
            let op = self.function[value].op;
            if matches!(op, Op::Const | Op::Nop) {
                continue;
            }
            depth = depth.saturating_sub((op == Op::End).into());
            writeln!(out, "{:indent$}{}", "", self.inst(value), indent = 2 * depth)?;
            depth += usize::from(matches!(op, Op::Block | Op::Loop));
        }
        Ok(())
    }

    /// One instruction's line.
    pub(super) fn inst(&self, value: Value) -> impl Display {
        fmt::from_fn(move |out| {
            let inst = &self.function[value];
            if inst.ty != Type::Void {
                write!(out, "%{}: {} = ", self.numbers[value], inst.ty)?;
            }
            out.write_str(inst.op.info().name)?;
            self.write_imm(out, value)?;
            self.write_operands(out, value)?;
            for (set, name) in [(inst.flags.exact, " exact"), (inst.flags.relaxed, " relaxed")] {
                out.write_str(if set { name } else { "" })?;
            }
            if inst.line != 0 { write!(out, " !{}", inst.line) } else { Ok(()) }
        })
    }

    fn write_imm(&self, out: &mut Formatter, value: Value) -> fmt::Result {
        let inst = &self.function[value];
        match inst.op.info().imm {
            Imm::None => Ok(()),
            Imm::Label if inst.op == Op::End => Ok(()),
            Imm::Label if inst.op != Op::Branch => write!(out, " L{}", self.numbers[value]),
            Imm::Label if inst.label() < value => write!(out, " L{}", self.numbers[inst.label()]),
            Imm::Slot => match Slot::try_decode(inst.imm) {
                Some((Slot { port, index }, Interpolation::Flat)) => write!(out, " [{} {index}]", port.name()),
                Some((Slot { port, index }, how)) => write!(out, " [{} {index} {}]", port.name(), how.name()),
                None => write!(out, " [{}]", inst.imm),
            },
            Imm::Variable => write!(out, " [${}]", inst.imm),
            Imm::Function => write!(out, " [@{}]", inst.imm),
            Imm::Binding => match super::BindingName::decode(inst.imm) {
                super::BindingName { set, binding, kind: super::ResourceKind::StorageBuffer } => {
                    write!(out, " [{set} {binding}]")
                }
                super::BindingName { set, binding, kind } => write!(out, " [{set} {binding} {}]", kind.name()),
            },
            Imm::SystemValue if let Some(which) = SystemValue::ALL.get(inst.imm as usize) => {
                write!(out, " [{}]", which.name())
            }
            Imm::RayValue if let Some((which, component)) = super::RayValue::decode(inst.imm) => {
                write!(out, " [{} {component}]", which.name())
            }
            Imm::Service if let Some((service, words)) = super::Service::decode(inst.imm) => {
                write!(out, " [{} {words}]", service.name())
            }
            Imm::FenceOrder if inst.imm == FenceOrder::Workgroup as u64 => Ok(()),
            Imm::FenceOrder if let Some(order) = FenceOrder::ALL.get(inst.imm as usize) => {
                write!(out, " [{}]", order.name())
            }
            Imm::MatrixProduct if let Some(product) = super::MatrixProduct::decode(inst.imm) => {
                write!(out, " [{} {} {}]", product.term.name(), product.size, product.depth)
            }
            Imm::Image => write!(out, " [{}]", inst.image()),
            Imm::Access => write!(out, " [{}]", inst.access()),
            Imm::Bits
            | Imm::Number
            | Imm::Label
            | Imm::SystemValue
            | Imm::RayValue
            | Imm::Service
            | Imm::MatrixProduct
            | Imm::FenceOrder => {
                write!(out, " [{}]", inst.imm)
            }
        }
    }

    fn write_operands(&self, out: &mut Formatter, value: Value) -> fmt::Result {
        let function = self.function;
        let mut first = None;
        for (at, &arg) in function.args(value).iter().enumerate() {
            out.write_str(if at == 0 { " " } else { ", " })?;
            if arg >= function.end() || function[arg].ty == Type::Void {
                out.write_str("?")?;
                continue;
            }
            let ty = function[arg].ty;
            if let Some(bits) = function.constant(arg) {
                let literal = literal(ty, bits);
                out.write_str(&literal)?;
                if implied_type(&function[value], at, first, &literal) != ty {
                    write!(out, ":{ty}")?;
                }
            } else {
                write!(out, "%{}", self.numbers[arg])?;
            }
            first.get_or_insert(ty);
        }
        Ok(())
    }
}
