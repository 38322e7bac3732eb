//! The constant pool. A vector that repeats one element can also be read as that element alone, by a broadcast, which
//! takes a fraction of the cache. Only the forms that the code refers to are stored.

use super::assembler::{AsmLabel, Assembler, FRAME, Rm};

/// The words of a vector register. Those past the function's vector length are not used.
pub(super) type Vector = [u32; 16];

/// A value that is never spilled, since it can be read from where it is at any time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Constant {
    Vector(Vector),
    /// In every lane, the word at this offset of the frame's header, such as a push constant.
    FrameWord(i32),
}

/// The bytes that are stored of an element. A 32-bit one is stored twice, so it serves for 64-bit broadcasts too.
const ELEMENT_BYTES: usize = 8;

struct Entry {
    constant: Constant,
    whole: AsmLabel,
    element: AsmLabel,
}

pub(super) struct ConstantPool(Vec<Entry>);

impl ConstantPool {
    pub fn new(a: &mut Assembler, constants: &[Constant]) -> Self {
        let entry = |&constant| Entry { constant, whole: a.new_asm_label(), element: a.new_asm_label() };
        Self(constants.iter().map(entry).collect())
    }

    pub fn is_zero(&self, entry: u32) -> bool {
        self.0[entry as usize].constant == Constant::Vector(Vector::default())
    }

    /// All of an entry, unless it exists only as an element.
    pub fn whole(&self, entry: u32) -> Option<Rm> {
        let Entry { constant, whole, .. } = &self.0[entry as usize];
        matches!(constant, Constant::Vector(_)).then_some(Rm::Relative(*whole, 0))
    }

    /// The element of `bytes` that an entry repeats, if there is one.
    pub fn element(&self, entry: u32, bytes: usize) -> Option<Rm> {
        let Entry { constant, element, .. } = &self.0[entry as usize];
        match constant {
            Constant::Vector(words) => {
                (words[bytes / 4..] == words[..words.len() - bytes / 4]).then_some(Rm::Relative(*element, 0))
            }
            &Constant::FrameWord(offset) => (bytes == 4).then_some(Rm::at(FRAME, offset)),
        }
    }

    /// Appends the pool to finished code, which must end at a multiple of the vector length.
    pub fn emit(&self, a: &mut Assembler) {
        let (is_referenced, vector_bytes) = (a.referenced_labels(), a.whole.bytes());
        let vectors = self.0.iter().filter_map(|entry| match &entry.constant {
            Constant::Vector(words) => Some((entry, words)),
            Constant::FrameWord(_) => None,
        });
        let wholes = vectors.clone().map(|(entry, words)| (entry.whole, &words[..vector_bytes / 4]));
        let elements = vectors.map(|(entry, words)| (entry.element, &words[..ELEMENT_BYTES / 4]));
        for (label, words) in wholes.chain(elements).filter(|&(label, _)| is_referenced(label)) {
            a.bind(label);
            a.bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        }
    }
}
