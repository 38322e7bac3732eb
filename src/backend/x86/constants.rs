//! The constant pool. A vector that repeats one element can also be read as that element alone, by a broadcast, which
//! takes a fraction of the cache. Only the forms that the code refers to are stored.

use super::assembler::{AsmLabel, Assembler, Rm};

/// The words of a vector register. Those past the function's vector length are not used.
pub(super) type Vector = [u32; 16];

/// The bytes that are stored of an element. A 32-bit one is stored twice, so it serves for 64-bit broadcasts too.
const ELEMENT_BYTES: usize = 8;

struct Entry {
    vector: Vector,
    /// The fewest bytes, of 4 and 8, that the vector repeats.
    period: Option<usize>,
    whole: AsmLabel,
    element: AsmLabel,
}

pub(super) struct ConstantPool(Vec<Entry>);

impl ConstantPool {
    pub fn new(a: &mut Assembler, vectors: &[Vector]) -> Self {
        let entry = |&vector: &Vector| {
            let repeats = |&bytes: &usize| vector[bytes / 4..] == vector[..vector.len() - bytes / 4];
            let period = [4, ELEMENT_BYTES].into_iter().find(repeats);
            Entry { vector, period, whole: a.new_asm_label(), element: a.new_asm_label() }
        };
        Self(vectors.iter().map(entry).collect())
    }

    pub fn is_zero(&self, entry: u32) -> bool {
        self.0[entry as usize].vector == Vector::default()
    }

    pub fn whole(&self, entry: u32) -> Rm {
        Rm::Relative(self.0[entry as usize].whole, 0)
    }

    /// The element of `bytes` that an entry repeats, if there is one.
    pub fn element(&self, entry: u32, bytes: usize) -> Option<Rm> {
        let Entry { period, element, .. } = self.0[entry as usize];
        period.filter(|&period| period <= bytes).map(|_| Rm::Relative(element, 0))
    }

    /// Appends the pool to finished code, which must end at a multiple of the vector length.
    pub fn emit(&self, a: &mut Assembler) {
        let (is_referenced, vector_bytes) = (a.referenced_labels(), a.whole.bytes());
        let wholes = self.0.iter().map(|entry| (entry.whole, &entry.vector[..vector_bytes / 4]));
        let elements = self.0.iter().map(|entry| (entry.element, &entry.vector[..ELEMENT_BYTES / 4]));
        for (label, words) in wholes.chain(elements).filter(|&(label, _)| is_referenced(label)) {
            a.bind(label);
            a.bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        }
    }
}
