//! Parses the text form that [`super::print`] describes. Values and labels may have any names, and `;` starts a
//! comment. Nothing is folded or checked: that is for [`super::verify()`].

use super::print::{TYPE_NAMES, blank_shader, implied_type};
use super::{
    Access, AtomicOp, FenceOrder, Function, Imm, Inst, Mode, Op, Resource, Shader, SourceLine, Stage, SystemValue,
};
use super::{Dimension, ImageAccess, ImageOp, Type, Value, Variable, from_f64};
use super::{Interpolation, Port, Slot};
use rustc_hash::FxHashMap;
use std::fmt;
use std::str::FromStr;

/// A syntax error in the text form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    line: usize,
    cause: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {}: {}", self.line, self.cause)
    }
}

impl std::error::Error for ParseError {}

impl FromStr for Shader {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut parser = Parser { shader: blank_shader(), body: None };
        for (index, line) in text.lines().enumerate() {
            parser.line(Tokens::new(line)).map_err(|cause| ParseError { line: index + 1, cause })?;
        }
        parser.finish_function().map_err(|cause| ParseError { line: text.lines().count(), cause })?;
        Ok(parser.shader)
    }
}

pub(super) type Parsed<T> = Result<T, String>;

/// The remaining tokens of a line. Punctuation only separates tokens.
pub(super) struct Tokens<'a>(std::iter::Peekable<std::vec::IntoIter<&'a str>>);

impl<'a> Tokens<'a> {
    fn new(line: &'a str) -> Self {
        let code = line.split_once(';').map_or(line, |(code, _)| code);
        let tokens = code.split([' ', '\t', ',', '=', '[', ']']).filter(|word| !word.is_empty());
        Self(tokens.collect::<Vec<_>>().into_iter().peekable())
    }

    fn eat(&mut self, word: &str) -> bool {
        self.0.next_if_eq(&word).is_some()
    }

    pub(super) fn optional<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let parsed = read(self.0.peek()?)?;
        self.0.next();
        Some(parsed)
    }

    pub(super) fn expect<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        self.optional(read).ok_or_else(|| match self.0.peek() {
            Some(word) => format!("expected {what}, found `{word}`"),
            None => format!("expected {what}"),
        })
    }

    pub(super) fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.expect("a number", |word| word.parse().ok())
    }

    pub(super) fn index(&mut self, sigil: char) -> Parsed<u64> {
        self.expect(&format!("`{sigil}` and a number"), |word| word.strip_prefix(sigil)?.parse().ok())
    }

    /// Consumes the index in a declaration. Declarations are numbered in order, so it must equal `next`.
    fn declared(&mut self, sigil: char, next: usize) -> Parsed<()> {
        let name = format!("{sigil}{next}");
        self.expect(&format!("`{name}`"), |word| (word == name).then_some(()))
    }

    fn quoted(&mut self) -> Parsed<String> {
        self.expect("a name in quotes", |word| {
            let mut pieces = word.strip_prefix('"')?.strip_suffix('"')?.split('%');
            let mut bytes = Vec::from(pieces.next()?);
            for piece in pieces {
                let (code, rest) = piece.split_at_checked(2)?;
                bytes.push(u8::from_str_radix(code, 16).ok()?);
                bytes.extend(rest.bytes());
            }
            String::from_utf8(bytes).ok()
        })
    }

    fn variable(&mut self) -> Parsed<Variable> {
        let mut variable = Variable::new(self.expect("a mode", Mode::from_name)?, self.number()?);
        if self.eat("name") {
            variable.name = self.quoted()?;
        }
        if self.eat("offset") {
            variable.offset = Some(self.number()?);
        }
        if self.eat("alignment") {
            variable.alignment = self.number()?;
        }
        if self.eat("descriptors") {
            variable.resource = Some(Resource { set: self.number()?, binding: self.number()?, count: self.number()? });
        }
        variable.relaxed = self.eat("relaxed");
        Ok(variable)
    }

    fn access(&mut self) -> Parsed<Access> {
        Ok(Access {
            mode: self.expect("a mode", Mode::from_name)?,
            bytes: self.number()?,
            atomic: self.optional(AtomicOp::from_name),
            volatile: self.eat("volatile"),
            is_bounded: self.eat("bounded"),
            stride: if self.eat("stride") { self.number()? } else { 0 },
        })
    }

    fn image(&mut self) -> Parsed<ImageAccess> {
        let op = self.expect("an image operation", ImageOp::from_name)?;
        let mut access = ImageAccess::new(op, self.expect("a dimension", Dimension::from_name)?, false, Type::F32);
        while let Some(more) = self.optional(|word| access.with_word(word)) {
            access = more;
        }
        Ok(access)
    }
}

struct Parser<'a> {
    shader: Shader,
    body: Option<FunctionParser<'a>>,
}

impl<'a> Parser<'a> {
    fn line(&mut self, mut tokens: Tokens<'a>) -> Parsed<()> {
        let Some(first) = tokens.0.next() else { return Ok(()) };
        let shader = &mut self.shader;
        match first {
            "shader" => (shader.name, shader.stage) = (tokens.quoted()?, tokens.expect("a stage", Stage::from_name)?),
            "early_tests" => shader.fragment.early_tests = true,
            "per_sample" => shader.fragment.per_sample = true,
            "workgroup_size" => shader.workgroup_size = [tokens.number()?, tokens.number()?, tokens.number()?],
            "subgroup_size" => shader.subgroup_size = tokens.number()?,
            "min_wave_lanes" => shader.min_wave_lanes = tokens.number()?,
            "address_offset_bits" => shader.addresses = Some(super::AddressFormat { offset_bits: tokens.number()? }),
            "workgroup_bytes" => shader.workgroup_bytes = tokens.number()?,
            "scratch_bytes" => shader.scratch_bytes = tokens.number()?,
            "private_bytes" => shader.private_bytes = tokens.number()?,
            "data" => {
                shader.data.extend(std::iter::from_fn(|| tokens.optional(|hex| u8::from_str_radix(hex, 16).ok())))
            }
            "source" => {
                tokens.declared('!', shader.lines.len() + 1)?;
                shader.lines.push(SourceLine { file: tokens.quoted()?.into(), line: tokens.number()? });
            }
            "var" => {
                tokens.declared('$', shader.variables.len())?;
                shader.add_variable(tokens.variable()?);
            }
            "fn" => {
                self.finish_function()?;
                tokens.declared('@', self.shader.functions.len())?;
                self.body = Some(FunctionParser::default());
            }
            _ if shader.primitives.read_line(first, &mut tokens)? => {}
            _ => self.body.get_or_insert_default().instruction(first, &mut tokens)?,
        }
        tokens.0.next().map_or(Ok(()), |word| Err(format!("unexpected `{word}`")))
    }

    fn finish_function(&mut self) -> Parsed<()> {
        let Some(body) = self.body.take() else { return Ok(()) };
        self.shader.functions.push(body.function);
        body.open.last().map_or(Ok(()), |(label, _)| Err(format!("`{label}` has no `end`")))
    }
}

/// The state of the function that is being parsed.
#[derive(Default)]
struct FunctionParser<'a> {
    function: Function,
    values: FxHashMap<&'a str, Value>,
    constants: FxHashMap<(Type, u64), Value>,
    open: Vec<(&'a str, Value)>,
}

impl<'a> FunctionParser<'a> {
    fn instruction(&mut self, first: &'a str, tokens: &mut Tokens<'a>) -> Parsed<()> {
        let name = first.strip_suffix(':');
        let (ty, op) = match name {
            Some(_) => (tokens.expect("a type", type_named)?, tokens.expect("an operation", op_named)?),
            None => (Type::Void, op_named(first).ok_or_else(|| format!("expected an operation, found `{first}`"))?),
        };
        let opened = matches!(op, Op::Block | Op::Loop).then(|| tokens.expect("a label", Some)).transpose()?;
        let mut inst = Inst::new(op, ty, if opened.is_some() { 0 } else { self.imm(op, tokens)? });
        let mut args = Vec::new();
        for word in tokens.0.by_ref() {
            match word {
                "exact" => inst.flags.exact = true,
                "relaxed" => inst.flags.relaxed = true,
                _ if let Some(line) = word.strip_prefix('!').and_then(|line| line.parse().ok()) => inst.line = line,
                _ => args.push(self.operand(&inst, &args, word).ok_or_else(|| format!("`{word}` is not a value"))?),
            }
        }
        let value = self.function.push(inst, &args);
        self.open.extend(opened.map(|label| (label, value)));
        if op == Op::End {
            self.function[inst.label()].imm = value.0.into();
        }
        match name {
            Some(name) if self.values.insert(name, value).is_some() => Err(format!("`{name}` is defined twice")),
            _ => Ok(()),
        }
    }

    fn imm(&mut self, op: Op, tokens: &mut Tokens<'a>) -> Parsed<u64> {
        Ok(match op.info().imm {
            Imm::None => 0,
            Imm::Bits | Imm::Number => tokens.number()?,
            Imm::Label if op == Op::End => self.open.pop().ok_or("there is nothing to `end`")?.1.0.into(),
            Imm::Label => {
                let find = |word| self.open.iter().rfind(|&&(label, _)| label == word);
                tokens.expect("the label of an open construct", find)?.1.0.into()
            }
            Imm::Slot => Slot::new(tokens.expect("a port", Port::from_name)?, tokens.number()?)
                .encode(tokens.optional(Interpolation::from_name).unwrap_or(Interpolation::Flat)),
            Imm::Variable => tokens.index('$')?,
            Imm::Function => tokens.index('@')?,
            Imm::Binding => {
                let (set, binding) = (tokens.number()?, tokens.number()?);
                let kind = super::ResourceKind::ALL.iter().copied().find(|kind| tokens.eat(kind.name()));
                super::BindingName { set, binding, kind: kind.unwrap_or(super::ResourceKind::StorageBuffer) }.encode()
            }
            Imm::SystemValue => tokens.expect("a system value", SystemValue::from_name)? as u64,
            Imm::RayValue => tokens.expect("a ray value", super::RayValue::from_name)?.encode(tokens.number()?),
            Imm::Service => tokens.expect("a service", super::Service::from_name)?.encode(tokens.number()?),
            Imm::FenceOrder => FenceOrder::ALL.iter().position(|order| tokens.eat(order.name())).unwrap_or(0) as u64,
            Imm::MatrixProduct => {
                let term = tokens.expect("a term", super::MatrixTerm::from_name)?;
                super::MatrixProduct { term, size: tokens.number()?, depth: tokens.number()? }.encode()
            }
            Imm::Image => tokens.image()?.encode(),
            Imm::Access => tokens.access()?.encode(),
        })
    }

    fn operand(&mut self, inst: &Inst, earlier: &[Value], word: &str) -> Option<Value> {
        if word.starts_with('%') {
            return self.values.get(word).copied();
        }
        let (literal, ty) = match word.split_once(':') {
            Some((literal, ty)) => (literal, type_named(ty)?),
            None => (word, implied_type(inst, earlier.len(), earlier.first().map(|&arg| self.function[arg].ty), word)),
        };
        let bits = literal_bits(ty, literal)?;
        let push = || self.function.push(Inst::new(Op::Const, ty, bits), &[]);
        Some(*self.constants.entry((ty, bits)).or_insert_with(push))
    }
}

fn op_named(name: &str) -> Option<Op> {
    Op::ALL.iter().copied().find(|op| op.info().name == name)
}

fn type_named(name: &str) -> Option<Type> {
    match name.strip_prefix('*') {
        Some(mode) => Mode::from_name(mode).map(Type::Ptr),
        None => TYPE_NAMES.iter().find(|(_, each)| *each == name).map(|&(ty, _)| ty),
    }
}

fn literal_bits(ty: Type, literal: &str) -> Option<u64> {
    let bits = match ty {
        Type::Void => return None,
        _ if let Some(hex) = literal.strip_prefix("0x") => u64::from_str_radix(hex, 16).ok()?,
        Type::Bool => literal.parse::<bool>().ok()?.into(),
        Type::F32 => literal.parse::<f32>().ok()?.to_bits().into(),
        Type::F16 | Type::F64 => from_f64(ty, literal.parse().ok()?),
        _ if literal.starts_with('-') => {
            literal.parse::<i64>().ok().filter(|&number| ty.signed(number as u64) == number)? as u64 & ty.mask()
        }
        _ => literal.parse().ok()?,
    };
    (bits <= ty.mask()).then_some(bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_feature_round_trips() {
        let text = r#"shader "odd%20name%3b" compute
workgroup_size 4 2 1
subgroup_size 16
workgroup_bytes 64
private_bytes 8
data 00 ff 10
source !1 "a.comp" 12
var $0 workgroup 64 name="tile" offset=0
var $1 storage 4 descriptors=1 2 3 relaxed
fn @0
  %0: f16 = param
  %1: f16 = ffma %0, 0.099975586, -inf exact relaxed !1
  return %1, -0.0, 0x7fc00001:f32, 1e-300:f64, -1:i8, 0x80000000, 0x0:*storage
fn @1
  %0: i32 = system [local_index]
  %1: resource = resource_index [1 2] %0
  %2: *workgroup = deref_var [$0]
  %3: i32 = atomic [workgroup 4 compare_exchange volatile bounded stride=4] %2, 1, %0
  block L0
    loop L1 0:i64
      %4: i64 = phi
      %5: bool = ult %4, 7
      br L0 %5, 1.5
      br L1 true, %4
    end
  end
  %6: f32 = phi
  image [write 2d array i32 R8_UINT volatile sample] %1, 0, 1, 2, %0, 4, 5, 6, 7
  call [@0] 2.0:f16
  return
"#;
        assert_eq!(text.parse::<Shader>().unwrap().to_string(), text);
    }

    #[test]
    fn a_graphics_stage_round_trips() {
        let text = r#"shader "main" fragment
early_tests
per_sample
fn @0
  %0: f32 = input [location 5 perspective]
  %1: f32 = interpolate [clip_distance 1 linear] %0, 0.25
  output [frag_depth 0] %1
  return
"#;
        assert_eq!(text.parse::<Shader>().unwrap().to_string(), text);
    }

    #[test]
    fn names_are_renumbered_and_nothing_is_folded() {
        let shader: Shader = "%sum: i32 = iadd 1, 2 ; three\nnop\n\nblock out\nbr out true\nend".parse().unwrap();
        assert_eq!(shader.to_string(), "%0: i32 = iadd 1, 2\nblock L0\n  br L0 true\nend\n");
    }

    #[test]
    fn errors_name_the_line_and_the_cause() {
        for (text, message) in [
            ("nop\nfrob", "line 2: expected an operation, found `frob`"),
            ("%a: i33 = param", "line 1: expected a type, found `i33`"),
            ("return %a", "line 1: `%a` is not a value"),
            ("return 256:i8", "line 1: `256:i8` is not a value"),
            ("%a: i8 = param\n%a: i8 = param", "line 2: `%a` is defined twice"),
            ("br L0 true", "line 1: expected the label of an open construct, found `L0`"),
            ("block L0", "line 1: `L0` has no `end`"),
            ("end", "line 1: there is nothing to `end`"),
            ("fn @1", "line 1: expected `@0`, found `@1`"),
            ("subgroup_size 8 8", "line 1: unexpected `8`"),
        ] {
            assert_eq!(text.parse::<Shader>().unwrap_err().to_string(), message);
        }
    }
}
