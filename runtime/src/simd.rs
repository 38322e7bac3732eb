//! The runtime's use of SIMD, all through `fearless_simd`: run-time dispatch for inner loops, and prefetching. The
//! loops use the back end's instruction set, and give the same bits with any.

use fearless_simd::{i32x8, prelude::*};

/// Evaluates `$body` with `$simd` as the token of an instruction set: that of `$level`, or else the best. Only code
/// that is inlined into the body is compiled for that set.
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {
        $crate::simd::vectorized!(fearless_simd::Level::new(), $simd => $body)
    };
    ($level:expr, $simd:ident => $body:expr) => {{
        // The library's own dispatch would also compile the body for two levels that gain nothing here.
        #[cfg(target_arch = "x86_64")]
        let result = match $level.as_avx2() {
            Some($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
            None => {
                let $simd = $crate::simd::baseline();
                fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
            }
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!($level, $simd => $body);
        result
    }};
}

/// [`vectorized`] for code that works on sixteen lanes, and so is compiled for AVX-512 too.
macro_rules! vectorized_wide {
    ($level:expr, $simd:ident => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = match $level.as_avx512() {
            Some($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
            None => $crate::simd::vectorized!($level, $simd => $body),
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = $crate::simd::vectorized!($level, $simd => $body);
        result
    }};
}

pub(crate) use {vectorized, vectorized_wide};

/// The instruction set that every CPU of the architecture has. Vectors that are kept in data structures use it.
#[cfg(target_arch = "x86_64")]
pub(crate) type Baseline = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
pub(crate) type Baseline = fearless_simd::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) type Baseline = fearless_simd::Fallback;

#[inline(always)]
pub(crate) fn baseline() -> Baseline {
    #[cfg(target_arch = "x86_64")]
    return fearless_simd::Level::baseline().as_sse2().expect("every x86-64 CPU has SSE2");
    #[cfg(target_arch = "aarch64")]
    return fearless_simd::Level::baseline().as_neon().expect("every AArch64 CPU has Neon");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    return fearless_simd::Fallback::new();
}

/// A minimum and a maximum that give `other` if either is a NaN, on every CPU. On x86 the plain ones do.
pub(crate) trait MinMaxOr<S: Simd>: SimdFloat<S> {
    #[inline(always)]
    fn min_or(self, other: Self) -> Self {
        if cfg!(target_arch = "x86_64") { self.min(other) } else { self.simd_lt(other).select(self, other) }
    }

    #[inline(always)]
    fn max_or(self, other: Self) -> Self {
        if cfg!(target_arch = "x86_64") { self.max(other) } else { self.simd_gt(other).select(self, other) }
    }
}

impl<S: Simd, Vector: SimdFloat<S>> MinMaxOr<S> for Vector {}

/// Prefetches the cache line of an address, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch_line(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast())
    };
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the same holds of this one.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, preserves_flags, readonly))
    };
}

/// The indices of the set bits, lowest first.
#[inline(always)]
pub(crate) fn bits(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

/// For each lane, the word of `words` that the low three bits of its index choose.
#[inline(always)]
pub(crate) fn permute_words<S: Simd>(words: i32x8<S>, indices: i32x8<S>) -> i32x8<S> {
    #[cfg(target_arch = "x86_64")]
    if words.simd.level().as_avx2().is_some() {
        // SAFETY: the token proves that the CPU has AVX2.
        let permuted = unsafe { std::arch::x86_64::_mm256_permutevar8x32_epi32(words.into(), indices.into()) };
        return permuted.simd_into(words.simd);
    }
    words.swizzle_dyn(((indices & 7) * 0x0404_0404 + 0x0302_0100).to_bytes())
}

/// Turns a vector of each of four components into four vectors of whole elements, in order.
#[inline(always)]
pub(crate) fn interleave_four<S: Simd, Vector: SimdBase<S>>([x, y, z, w]: [Vector; 4]) -> [Vector; 4] {
    let ((low_xz, high_xz), (low_yw, high_yw)) = (x.interleave(z), y.interleave(w));
    let ((first, second), (third, fourth)) = (low_xz.interleave(low_yw), high_xz.interleave(high_yw));
    [first, second, third, fourth]
}

/// The inverse of [`interleave_four`].
#[inline(always)]
pub(crate) fn deinterleave_four<S: Simd, Vector: SimdBase<S>>([a, b, c, d]: [Vector; 4]) -> [Vector; 4] {
    let ((low_xz, low_yw), (high_xz, high_yw)) = (a.deinterleave(b), c.deinterleave(d));
    let ((x, z), (y, w)) = (low_xz.deinterleave(high_xz), low_yw.deinterleave(high_yw));
    [x, y, z, w]
}

/// A bit for each lane that is negative. Without registers this wide, asking for each half saves packing the masks.
#[inline(always)]
pub(crate) fn sign_bits<S: Simd>(values: fearless_simd::i32x16<S>) -> u16 {
    if S::i32s::LEN >= 16 {
        return values.simd_lt(0).to_bitmask() as u16;
    }
    let (low, high) = values.split();
    (low.simd_lt(0).to_bitmask() | high.simd_lt(0).to_bitmask() << 8) as u16
}
