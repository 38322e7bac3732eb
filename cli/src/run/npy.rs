//! Reads and writes NumPy's `.npy` files.
//!
//! The shader or kernel sees an array in C order, little-endian, and converted to the type that it declares. Writing
//! undoes those changes.

use super::conversion::ElementType;
use crate::numbers::ScalarType;
use anyhow::{Context, bail, ensure};
use npyz::{DType, Endianness, Field, NpyHeader, Order, TypeChar, TypeStr, WriteOptions, WriterBuilder};
use tachylite_compute::{Buffer, NumberType, Type};

/// The maximum size of a `.npy` header.
pub const MAX_HEADER_BYTES: usize = 1 << 20;

/// How an array is stored in its file.
pub struct Array {
    header: Vec<u8>,
    dtype: DType,
    shape: Vec<u64>,
    order: Order,
    /// The element type in the file and that in the buffer, if they differ.
    conversion: Option<(ElementType, ScalarType)>,
}

impl Array {
    /// Reads a file for code that expects numbers of the `wanted` types.
    pub fn read(bytes: &[u8], wanted: &[NumberType]) -> anyhow::Result<(Self, Buffer)> {
        let start = &bytes[..bytes.len().min(MAX_HEADER_BYTES)];
        let mut rest = start;
        let parsed = NpyHeader::from_reader(&mut rest).context("it is not a NumPy array")?;
        let ((header, data), dtype) = (bytes.split_at(start.len() - rest.len()), parsed.dtype());
        let Some(size) = dtype.num_bytes().filter(|_| !dtype.uses_pickled_array()) else {
            bail!("the array holds Python objects, not numbers");
        };
        let needed = parsed.shape().iter().fold(size as u64, |bytes, &len| bytes.saturating_mul(len));
        ensure!(
            data.len() as u64 == needed,
            "the array's header promises {needed} bytes, but {} follow it",
            data.len()
        );

        let (shape, order) = (parsed.shape().into(), parsed.order());
        let array = Self { header: header.into(), dtype, shape, order, conversion: None };
        let mut buffer = Buffer::from_slice(data)?;
        let items = buffer.as_mut_slice::<u8>();
        if order == Order::Fortran {
            transpose(data, array.shape.iter().copied(), items);
        }
        swap_big_endian(&array.dtype, items);
        array.convert(buffer, wanted)
    }

    /// A new array of `count` zeros.
    pub fn zeros(number: ScalarType, count: u64, wanted: &[NumberType]) -> anyhow::Result<(Self, Buffer)> {
        let buffer = Buffer::zeroed(count.saturating_mul(number.ty.bytes().into()) as usize)?;
        Self::new(plain(number)?, vec![count])?.convert(buffer, wanted)
    }

    fn new(dtype: DType, shape: Vec<u64>) -> anyhow::Result<Self> {
        let mut header = Vec::new();
        WriteOptions::new_header_only().dtype(dtype.clone()).shape(&shape).writer(&mut header).write_header_only()?;
        Ok(Self { header, dtype, shape, order: Order::C, conversion: None })
    }

    /// Converts `buffer` to the `wanted` type if necessary. Fails if that would change a value.
    fn convert(self, mut buffer: Buffer, wanted: &[NumberType]) -> anyhow::Result<(Self, Buffer)> {
        let Some(&first) = wanted.first() else { return Ok((self, buffer)) };
        let (scalars, is_mixed) = (scalars(&self.dtype), wanted.iter().any(|other| other.ty != first.ty));
        // A byte array is accepted for a struct of mixed types, since no other plain dtype could fill one.
        let fits = |ty| wanted.iter().any(|it| it.ty == ty) || is_mixed && ty == Type::I8;
        if scalars.iter().all(|scalar| scalar.type_char() == TypeChar::RawData || storage(scalar).is_some_and(fits)) {
            ensure!(
                is_aligned(&self.dtype, 0) || wanted.iter().any(|it| it.is_packed),
                "the array's records are packed, and the code's struct has padding; make the dtype with align=True"
            );
            return Ok((self, buffer));
        }
        let is_uniform = |&from: &ElementType| !is_mixed && scalars.iter().all(|other| element(other) == Some(from));
        let Some(from) = element(scalars[0]).filter(is_uniform) else {
            let wanted: Vec<_> =
                wanted.iter().map(|&it| ElementType::Number(candidate_types(it, None)[0]).to_string()).collect();
            let (dtype, wanted) = (self.dtype.descr(), wanted.join(", "));
            bail!(
                "the array's dtype is {dtype}, and the code expects {wanted}; to pass its bytes, save it with tofile"
            );
        };

        let is_signed = first.is_signed.filter(|_| wanted.iter().all(|other| other.is_signed == first.is_signed));
        let [likely, other] = candidate_types(NumberType { is_signed, ..first }, Some(from));
        let stored = buffer.as_mut_slice::<u8>();
        let mut converted = Buffer::zeroed(stored.len() / from.bytes() * first.ty.bytes() as usize)?;
        let mut attempt = |to| from.convert(stored, ElementType::Number(to), converted.as_mut_slice()).map(|()| to);
        match attempt(likely)
            .or_else(|failure| attempt(other).map_err(|later| std::cmp::max_by_key(later, failure, |it| it.0)))
        {
            Ok(to) => Ok((Self { conversion: Some((from, to)), ..self }, converted)),
            Err((index, value)) => {
                let to = ElementType::Number(likely);
                bail!(
                    "the array is {from} and the code expects {to}, which cannot hold {value} (at flat index {index}); \
                     if that may change, save it with astype(np.{to})"
                )
            }
        }
    }

    /// Returns the header and the data to save. If the file's dtype cannot represent a result, the array keeps the
    /// buffer's type, and `on_new_type` is called with a warning.
    pub fn write(self, mut buffer: Buffer, on_new_type: impl FnOnce(String)) -> anyhow::Result<(Vec<u8>, Buffer)> {
        if let Some((stored, number)) = self.conversion {
            let (from, results) = (ElementType::Number(number), buffer.as_mut_slice::<u8>());
            let mut converted = Buffer::zeroed(results.len() / from.bytes() * stored.bytes())?;
            if let Err((_, value)) = from.convert(results, stored, converted.as_mut_slice()) {
                on_new_type(format!("{stored} cannot hold the result {value}, so the array is now {from}"));
                return Ok((Self::new(retyped(&self.dtype, number)?, self.shape)?.header, buffer));
            }
            buffer = converted;
        }
        swap_big_endian(&self.dtype, buffer.as_mut_slice());
        if self.order == Order::Fortran {
            let mut transposed = Buffer::zeroed(buffer.size())?;
            transpose(buffer.as_mut_slice(), self.shape.iter().copied().rev(), transposed.as_mut_slice());
            buffer = transposed;
        }
        Ok((self.header, buffer))
    }
}

/// The types to try converting `from` to, in order. They differ only if the SPIR-V gives no signedness, as in OpenCL.
fn candidate_types(NumberType { ty, is_signed, .. }: NumberType, from: Option<ElementType>) -> [ScalarType; 2] {
    let letters = match (is_signed, from) {
        _ if ty.is_float() => ['f'; 2],
        (Some(true), _) => ['i'; 2],
        (Some(false), _) => ['u'; 2],
        (None, Some(ElementType::Number(ScalarType { letter: 'u', .. }))) => ['u', 'i'],
        (None, _) => ['i', 'u'],
    };
    letters.map(|letter| ScalarType { letter, ty })
}

fn plain(number: ScalarType) -> anyhow::Result<DType> {
    let order = if number.ty.bytes() == 1 { '|' } else { '<' };
    Ok(DType::Plain(format!("{order}{}{}", number.letter, number.ty.bytes()).parse()?))
}

/// `dtype` with every scalar replaced by `number`.
fn retyped(dtype: &DType, number: ScalarType) -> anyhow::Result<DType> {
    Ok(match dtype {
        DType::Plain(scalar) if scalar.type_char() == TypeChar::Complex => match number.ty {
            Type::F32 | Type::F64 => DType::Plain(format!("<c{}", 2 * number.ty.bytes()).parse()?),
            _ => {
                let part = |name: &str| plain(number).map(|dtype| Field { name: name.into(), dtype });
                DType::Record(vec![part("real")?, part("imag")?])
            }
        },
        DType::Plain(_) => plain(number)?,
        DType::Array(len, item) => DType::Array(*len, retyped(item, number)?.into()),
        DType::Record(fields) => {
            let field = |it: &Field| retyped(&it.dtype, number).map(|dtype| Field { name: it.name.clone(), dtype });
            DType::Record(fields.iter().map(field).collect::<Result<_, _>>()?)
        }
    })
}

/// The scalar types in a dtype, with records and subarrays flattened.
fn scalars(dtype: &DType) -> Vec<&TypeStr> {
    match dtype {
        DType::Plain(scalar) => vec![scalar],
        DType::Array(_, item) => scalars(item),
        DType::Record(fields) => fields.iter().flat_map(|field| scalars(&field.dtype)).collect(),
    }
}

/// The size of the unit that byte order applies to: a number, one part of a complex number, or one character of a
/// string.
fn word_bytes(scalar: &TypeStr) -> usize {
    match scalar.type_char() {
        TypeChar::Complex => scalar.size_field() as usize / 2,
        TypeChar::UnicodeStr => 4,
        TypeChar::ByteStr | TypeChar::RawData => 1,
        _ => scalar.size_field() as usize,
    }
}

/// Whether every scalar is naturally aligned in an array of `dtype` that starts at `offset`.
fn is_aligned(dtype: &DType, offset: usize) -> bool {
    match dtype {
        DType::Plain(scalar) => offset.is_multiple_of(word_bytes(scalar)),
        DType::Array(_, item) => is_aligned(item, offset),
        DType::Record(fields) => {
            let next = |at, field: &Field| is_aligned(&field.dtype, at).then(|| at + item_bytes(&field.dtype));
            fields.iter().try_fold(offset, next).is_some()
                && scalars(dtype).into_iter().all(|scalar| item_bytes(dtype).is_multiple_of(word_bytes(scalar)))
        }
    }
}

fn item_bytes(dtype: &DType) -> usize {
    dtype.num_bytes().expect("the array's items have a size")
}

/// The IR type with the same representation as a scalar dtype, if there is one.
fn storage(scalar: &TypeStr) -> Option<Type> {
    let letter = if let TypeChar::Float | TypeChar::Complex = scalar.type_char() { 'f' } else { 'u' };
    format!("{letter}{}", 8 * word_bytes(scalar)).parse().ok().map(|number: ScalarType| number.ty)
}

/// The element type of a scalar dtype, if it is numeric or boolean.
fn element(scalar: &TypeStr) -> Option<ElementType> {
    let letter = match scalar.type_char() {
        TypeChar::Bool => return Some(ElementType::Bool),
        TypeChar::Int => 'i',
        TypeChar::Uint => 'u',
        TypeChar::Float | TypeChar::Complex => 'f',
        _ => return None,
    };
    storage(scalar).map(|ty| ElementType::Number(ScalarType { letter, ty }))
}

/// Reverses the bytes of the big-endian numbers in some items.
fn swap_big_endian(dtype: &DType, items: &mut [u8]) {
    match dtype {
        _ if items.is_empty() || scalars(dtype).iter().all(|it| it.endianness() != Endianness::Big) => {}
        DType::Plain(scalar) => items.chunks_mut(word_bytes(scalar)).for_each(<[u8]>::reverse),
        DType::Array(_, item) => swap_big_endian(item, items),
        DType::Record(fields) => {
            for mut item in items.chunks_mut(item_bytes(dtype)) {
                for field in fields {
                    swap_big_endian(&field.dtype, item.split_off_mut(..item_bytes(&field.dtype)).unwrap_or_default());
                }
            }
        }
    }
}

/// Reverses the axes of an array. `lengths` starts with the axis along which the items of `from` are consecutive.
fn transpose(from: &[u8], lengths: impl Iterator<Item = u64>, to: &mut [u8]) {
    if from.is_empty() {
        return;
    }
    let lengths: Vec<_> = lengths.map(|len| len as usize).collect();
    let size = from.len() / lengths.iter().product::<usize>();
    for (index, item) in from.chunks(size).enumerate() {
        let (_, position) =
            lengths.iter().fold((index, 0), |(rest, position), len| (rest / len, position * len + rest % len));
        to[position * size..][..size].copy_from_slice(item);
    }
}
