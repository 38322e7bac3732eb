//! Formats the output of OpenCL's `printf` and of `debugPrintfEXT`, by the rules of the former. [`tachylite::print`]
//! describes the raw logs and messages that shaders write.

use fish_printf::{Arg, printf_c_locale};
use tachylite::print::{RECORD_HEADER_WORDS, Tag};

/// The largest field width or precision.
const MAX_DIGITS: usize = 4096;

/// What a dispatch printed, and what checked mode reported about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Printed {
    /// The text, as [`escape_controls`] leaves it.
    pub text: String,
    /// Whether some calls found the log full.
    pub is_incomplete: bool,
    /// The reports of checked mode.
    pub reports: Vec<String>,
}

impl Printed {
    /// Reads a log. Strings are in the shader's constant `data`, which its code sees at `address`.
    pub fn read(log: &[u64], data: &[u8], address: u64) -> Self {
        let Some((&wanted, mut rest)) = log.split_first() else { return Self::default() };
        let (is_incomplete, mut records) = (wanted > size_of_val(rest) as u64, Vec::new());
        while let Some(record) = rest.first().and_then(|&len| rest.get(..len as usize))
            && let Some((&[_, major, minor, format], arguments)) = record.split_first_chunk::<RECORD_HEADER_WORDS>()
        {
            records.push(((major, minor), format, arguments));
            rest = &rest[record.len()..];
        }
        records.sort_by_key(|&(order, ..)| order);
        let mut formatter = PrintfFormatter { data, address, separator: b",", out: Vec::new() };
        records.into_iter().for_each(|(_, format, arguments)| formatter.format(formatter.string(format), arguments));
        Self { text: formatter.finish(), is_incomplete, reports: Vec::new() }
    }
}

/// The text of a `DebugPrintf`.
pub(crate) fn message_text(message: &[u64]) -> String {
    let Some((&len, rest)) = message.split_first() else { return String::new() };
    let (format, arguments) = rest.split_at_checked(len.div_ceil(8) as usize).unwrap_or_default();
    let format = String::from_utf8_lossy(bytemuck::cast_slice(format).get(..len as usize).unwrap_or_default());
    let mut formatter = PrintfFormatter { data: &[], address: 0, separator: b", ", out: Vec::new() };
    // The validation layer accepts `%ul` as well as `%lu`.
    formatter.format(format.replace("%ul", "%lu").as_bytes(), arguments);
    formatter.finish()
}

/// Makes text from a module safe for a terminal: control characters but newline and tab become escapes such as `\x1b`.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => escaped.push(character),
            _ if character.is_control() => escaped.push_str(&format!("\\x{:02x}", u32::from(character))),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// A conversion specification: `%[flags][width][.precision][vN][length]letter`.
struct Conversion {
    flags: String,
    width: usize,
    precision: Option<usize>,
    /// The width that the length modifier cuts an integer to.
    bits: u32,
    letter: char,
}

impl Conversion {
    /// Parses a specification from the start of `text`, which follows the `%`.
    fn take(text: &mut &[u8]) -> Option<Self> {
        fn run<'a>(text: &mut &'a [u8], set: &[u8]) -> &'a str {
            let len = text.iter().take_while(|byte| set.contains(byte)).count();
            text.split_off(..len).and_then(|run| str::from_utf8(run).ok()).unwrap_or_default()
        }
        let number = |text: &mut &[u8]| {
            run(text, b"0123456789")
                .bytes()
                .fold(0, |high, digit| MAX_DIGITS.min(10 * high + usize::from(digit - b'0')))
        };
        let (flags, width) = (run(text, b"-+ #0").to_owned(), number(text));
        let precision = (!run(text, b".").is_empty()).then(|| number(text));
        // The vector length is skipped, since each argument's tag holds its own.
        let is_vector = !run(text, b"v0123456789").is_empty();
        let bits = match run(text, b"hlzjt") {
            "hh" => 8,
            "h" => 16,
            "" | "hl" if !is_vector => 32,
            _ => 64,
        };
        Some(Self { flags, width, precision, bits, letter: char::from(*text.split_off_first()?) })
    }
}

struct PrintfFormatter<'a> {
    data: &'a [u8],
    address: u64,
    /// What stands between the components of a vector.
    separator: &'a [u8],
    out: Vec<u8>,
}

impl<'a> PrintfFormatter<'a> {
    fn string(&self, address: u64) -> &'a [u8] {
        let bytes = self.data.get(address.wrapping_sub(self.address) as usize..).unwrap_or(b"(null)");
        bytes.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    fn finish(self) -> String {
        escape_controls(&String::from_utf8_lossy(&self.out))
    }

    /// Formats one call: `rest` is its format string.
    fn format(&mut self, mut rest: &[u8], mut arguments: &[u64]) {
        while let Some(&byte) = rest.split_off_first() {
            let (mut after, start) = (rest, self.out.len());
            match byte {
                b'%' if let Some(after) = rest.strip_prefix(b"%") => {
                    self.out.push(b'%');
                    rest = after;
                }
                b'%' if Conversion::take(&mut after).and_then(|it| self.argument(&it, &mut arguments)).is_some() => {
                    rest = after
                }
                // A conversion that is unknown, or has no fitting argument, is shown as it was written.
                _ => {
                    self.out.truncate(start);
                    self.out.push(byte);
                }
            }
        }
    }

    fn argument(&mut self, conversion: &Conversion, arguments: &mut &[u64]) -> Option<()> {
        let tag = Tag::decode(*arguments.split_off_first()?);
        for (at, &word) in arguments.split_off(..usize::from(tag.len))?.iter().enumerate() {
            self.out.extend(if at == 0 { &[] } else { self.separator });
            self.component(conversion, tag, word)?;
        }
        Some(())
    }

    fn component(&mut self, conversion: &Conversion, tag: Tag, word: u64) -> Option<()> {
        let Conversion { ref flags, width, precision, bits, letter } = *conversion;
        let unused = 64 - bits.min(tag.bits.into()).max(1);
        let argument = match (letter, tag.is_float) {
            ('a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G', true) => Arg::Float(f64::from_bits(word)),
            ('d' | 'i', false) => Arg::SInt((word << unused) as i64 >> unused, 64),
            ('o' | 'u' | 'x' | 'X', false) => Arg::UInt(word << unused >> unused),
            ('c' | 's' | 'p', false) => {
                let text = match letter {
                    'c' => vec![word as u8],
                    's' => self.string(word).iter().copied().take(precision.unwrap_or(usize::MAX)).collect(),
                    _ => format!("{word:#x}").into_bytes(),
                };
                let padding = vec![b' '; width.saturating_sub(text.len())];
                self.out.extend(if flags.contains('-') { [text, padding] } else { [padding, text] }.concat());
                return Some(());
            }
            _ => return None,
        };
        let width = if width == 0 { String::new() } else { width.to_string() };
        let (precision, mut text) = (precision.map(|digits| format!(".{digits}")).unwrap_or_default(), String::new());
        printf_c_locale(&mut text, format!("%{flags}{width}{precision}{letter}").as_str(), &mut [argument]).ok()?;
        self.out.extend(text.bytes());
        Some(())
    }
}
