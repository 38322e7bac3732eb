//! The formats in which shaders print, and the code that writes them. OpenCL's `printf` appends records to a *log*,
//! which the host sorts and formats afterwards. `DebugPrintf` hands the runtime a *message* at once, so that the output
//! is not lost if the shader never ends.
//!
//! A log is a buffer of 64-bit words that starts as zeros. The first word counts the bytes that records have reserved.
//! A record is its length in words, a sort key of two words, the address of its format string, and for each argument a
//! [`Tag`] and the components. A record that does not fit is dropped.
//!
//! A message is also made of 64-bit words: the length of its format in bytes, the format, and arguments as in a record.

use crate::ir::{AtomicOp, Builder, Mode, Op, Service, Type, Value, Values};

/// The words of a record before its arguments.
pub const RECORD_HEADER_WORDS: usize = 4;

/// The type of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag {
    /// Whether its components are floats, which the log holds as doubles. Anything else is zero-extended.
    pub is_float: bool,
    /// The width that a component had in the shader.
    pub bits: u8,
    /// The number of components.
    pub len: u8,
}

impl Tag {
    fn encode(self) -> u64 {
        u32::from_le_bytes([self.is_float.into(), self.bits, self.len, 0]).into()
    }

    /// The tag that a word of a log holds.
    pub fn decode(word: u64) -> Self {
        let [is_float, bits, len, ..] = word.to_le_bytes();
        Self { is_float: is_float != 0, bits, len }
    }
}

/// Emits code that appends a record to the log whose handle is `log`, and gives whether it fitted. Records are printed
/// sorted by `order`, a key of four words with the most significant first, and otherwise in the order of appending.
pub(crate) fn append(b: &mut Builder, log: u32, order: [Value; 4], format: Value, arguments: &[Values]) -> Value {
    let mut words =
        vec![b.pack(Type::I64, order[1], order[0]), b.pack(Type::I64, order[3], order[2]), widen(b, format)];
    push_arguments(b, &mut words, arguments);
    let len = words.len() as u64 + 1;
    words.insert(0, b.constant(Type::I64, len));

    let ty = Type::Ptr(Mode::Global);
    let (counter, bytes) = (b.constant(ty, u64::from(log) << 32), b.constant(Type::I64, 8 * len));
    let (start, records) = (b.atomic(AtomicOp::Add, counter, bytes, None), b.member(counter, 8));
    let (end, room) = (b.iadd(start, bytes), b.emit(Op::BytesLeft, Type::I32, &[records], 0));
    let room = b.uconvert(Type::I64, room);
    let fits = b.ule(end, room);
    b.when(fits, &[], |b| {
        let start = b.low(start);
        let record = b.emit(Op::DerefElement, ty, &[records, start], 1);
        for (at, word) in (0..).zip(words) {
            let address = b.member(record, 8 * at);
            b.store(address, word);
        }
        Values::new()
    });
    fits
}

/// Emits code that builds a message in the private memory at `pointer` and has it printed. Returns the message's size.
pub(crate) fn send(b: &mut Builder, pointer: Value, format: &str, arguments: &[Values]) -> u32 {
    let pack = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    let text = [format.len() as u64].into_iter().chain(format.as_bytes().chunks(8).map(pack));
    let mut words = text.map(|word| b.constant(Type::I64, word)).collect();
    push_arguments(b, &mut words, arguments);
    for (at, &word) in (0..).zip(&words) {
        let address = b.member(pointer, 8 * at);
        b.store(address, word);
    }
    b.emit(Op::Request, Type::Void, &[pointer], Service::Print.encode(2 * words.len() as u32));
    8 * words.len() as u32
}

fn push_arguments(b: &mut Builder, words: &mut Vec<Value>, arguments: &[Values]) {
    for argument in arguments {
        let ty = b.ty(argument[0]);
        let tag = Tag { is_float: ty.is_float(), bits: 8 * ty.bytes() as u8, len: argument.len() as u8 };
        words.push(b.constant(Type::I64, tag.encode()));
        words.extend(argument.iter().map(|&component| widen(b, component)));
    }
}

fn widen(b: &mut Builder, value: Value) -> Value {
    match b.ty(value) {
        Type::Bool => b.bool_to_int(Type::I64, value),
        ty if ty.is_float() => b.fconvert(Type::F64, value),
        ty => {
            let bits = b.bitcast(ty.as_int(), value);
            b.uconvert(Type::I64, bits)
        }
    }
}
