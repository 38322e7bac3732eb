//! Run-time SIMD dispatch for the rasteriser's inner loops, and prefetching. The loops use AVX2 where the CPU has it,
//! and give the same bits either way.

/// Evaluates `$body` with `$simd` as the token of the best instruction set. Only code that is inlined into the body is
/// compiled for that set.
#[cfg(target_arch = "x86_64")]
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {{
        use fearless_simd::{Level, Simd};
        // The library's own dispatch would also compile the body for two levels that gain nothing here.
        match Level::new().as_avx2() {
            Some($simd) => $simd.vectorize(
                #[inline(always)]
                || $body,
            ),
            None => {
                let $simd = Level::baseline().as_sse2().expect("every x86-64 CPU has SSE2");
                $simd.vectorize(
                    #[inline(always)]
                    || $body,
                )
            }
        }
    }};
}

#[cfg(not(target_arch = "x86_64"))]
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}

pub(crate) use vectorized;

/// Prefetches the first and the last cache line of a slice.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T]) {
    let bytes = items.as_ptr().cast::<u8>();
    prefetch_line(bytes);
    prefetch_line(bytes.wrapping_add(size_of_val(items)).wrapping_sub(1));
}

/// Prefetches the cache line of an address, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch_line(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast())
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
