//! A vector of eight floats, for testing a node's children or a leaf's triangles at once. The portable and the AVX
//! implementation give the same bits.

use super::layout::WIDTH;

pub type Floats = [f32; WIDTH];

pub trait Float8: Copy {
    fn new(floats: Floats) -> Self;
    fn floats(self) -> Floats;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    /// `other`, if either is a NaN.
    fn min(self, other: Self) -> Self;
    /// `other`, if either is a NaN.
    fn max(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    /// A bit for each lane that is less than or equal to `other`'s.
    fn le(self, other: Self) -> u32;

    #[inline(always)]
    fn splat(float: f32) -> Self {
        Self::new([float; WIDTH])
    }

    #[inline(always)]
    fn from_bits(bits: [u32; WIDTH]) -> Self {
        Self::new(bytemuck::cast(bits))
    }
}

/// Defines each operation twice: for one lane, and as an AVX intrinsic.
macro_rules! operations {
    ($($name:ident: |$a:ident, $b:ident| $lane:expr, $intrinsic:ident;)*) => {
        impl Float8 for Floats {
            fn new(floats: Floats) -> Self {
                floats
            }

            fn floats(self) -> Floats {
                self
            }

            fn le(self, other: Self) -> u32 {
                (0..WIDTH).map(|lane| u32::from(self[lane] <= other[lane]) << lane).sum()
            }

            $(fn $name(self, other: Self) -> Self {
                std::array::from_fn(|lane| {
                    let ($a, $b) = (self[lane], other[lane]);
                    $lane
                })
            })*
        }

        #[cfg(target_arch = "x86_64")]
        impl Float8 for Avx {
            #[inline(always)]
            fn new(floats: Floats) -> Self {
                Self(bytemuck::cast(floats))
            }

            #[inline(always)]
            fn floats(self) -> Floats {
                bytemuck::cast(self.0)
            }

            #[inline(always)]
            fn le(self, other: Self) -> u32 {
                use std::arch::x86_64::{_CMP_LE_OQ, _mm256_cmp_ps, _mm256_movemask_ps};
                // SAFETY: the type is used only where the CPU has AVX.
                unsafe { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(self.0, other.0)) as u32 }
            }

            $(#[inline(always)]
            fn $name(self, other: Self) -> Self {
                // SAFETY: the type is used only where the CPU has AVX.
                Self(unsafe { std::arch::x86_64::$intrinsic(self.0, other.0) })
            })*
        }
    };
}

/// Only functions that are compiled for AVX may use it.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub struct Avx(std::arch::x86_64::__m256);

operations! {
    sub: |a, b| a - b, _mm256_sub_ps;
    mul: |a, b| a * b, _mm256_mul_ps;
    min: |a, b| if a < b { a } else { b }, _mm256_min_ps;
    max: |a, b| if a > b { a } else { b }, _mm256_max_ps;
    and: |a, b| f32::from_bits(a.to_bits() & b.to_bits()), _mm256_and_ps;
    or: |a, b| f32::from_bits(a.to_bits() | b.to_bits()), _mm256_or_ps;
}
