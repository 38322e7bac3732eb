//! Physical addresses, as OpenCL kernels use them: integers whose high bits select a *region* of memory, and whose low
//! bits are an offset into that region.

use super::{Builder, Mode, Op, Type, Value};

/// How a shader's physical addresses divide into region and offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct AddressFormat {
    /// How many low bits are the offset. An address is an `i32` if this is below 32, and an `i64` otherwise.
    pub offset_bits: u32,
}

impl AddressFormat {
    /// The region of private memory. Region zero is empty, so that address zero is null.
    pub const PRIVATE: u32 = 1;
    /// The region of workgroup memory.
    pub const WORKGROUP: u32 = 2;
    /// The region of the shader's constant data.
    pub const CONSTANT: u32 = 3;
    /// The region of the module's global variables. From here on, a region's number is also the handle of its buffer.
    pub const GLOBALS: u32 = 4;

    /// The format of 64-bit addresses. Regions lie so far apart that no out-of-range index leads from one to the next.
    pub(crate) const WIDE: Self = Self { offset_bits: 48 };

    /// The 32-bit format with the largest regions that has room for the global variables and `buffers` buffers.
    pub fn narrow(buffers: u32) -> Self {
        Self { offset_bits: (Self::GLOBALS + buffers).leading_zeros() }
    }

    /// The type of an address.
    pub fn ty(self) -> Type {
        if self.offset_bits < 32 { Type::I32 } else { Type::I64 }
    }

    /// The address at which a region starts.
    pub fn start(self, region: u32) -> u64 {
        u64::from(region) << self.offset_bits
    }

    /// The address at which the variables of a mode start, if they are laid out before functions are inlined.
    pub fn start_of(self, mode: Mode) -> Option<u64> {
        Some(self.start(match mode {
            Mode::Workgroup => Self::WORKGROUP,
            Mode::Constant => Self::CONSTANT,
            Mode::Global => Self::GLOBALS,
            _ => return None,
        }))
    }

    /// The maximum size of a region: three quarters of the distance between regions. The last quarter counts as lying
    /// before the next region, because C programs often point just before an array.
    pub fn max_bytes(self) -> u64 {
        self.start(3) / 4
    }

    /// The region that an address is in, or just before.
    pub fn region_of(self, address: u64) -> u32 {
        ((address.wrapping_add(self.start(1) - self.max_bytes()) & self.ty().mask()) >> self.offset_bits) as u32
    }

    /// Emits [`Self::region_of`], with an `i32` result.
    pub(crate) fn region(self, b: &mut Builder, address: Value) -> Value {
        let top = if self.ty() == Type::I64 { b.high(address) } else { address };
        let raised = b.with_constant(Op::Iadd, top, 1 << (self.offset_bits % 32) >> 2);
        b.with_constant(Op::Ushr, raised, (self.offset_bits % 32).into())
    }
}
