//! Five of the workloads in AVX2 intrinsics, on all cores. They show how far the compiler is from tuned native code.

use crate::benchmark::par_chunks;
use bytemuck::{cast, cast_slice, cast_slice_mut};
use std::arch::x86_64::*;
use std::array::from_fn;
use std::sync::LazyLock;

/// Takes a benchmark's buffers and push constants.
///
/// # Safety
/// The CPU must have AVX2 and FMA.
pub type Routine = unsafe fn(&mut [Vec<u32>], &[u32]);

pub const ROUTINES: [(&str, Routine); 5] =
    [("hash", hash), ("mandelbrot", mandelbrot), ("nbody", nbody), ("saxpy", saxpy), ("sgemm", sgemm)];

type U32x8 = [u32; 8];

#[target_feature(enable = "avx2,fma")]
fn saxpy(buffers: &mut [Vec<u32>], push: &[u32]) {
    let ([x, y], factor) = (buffers.first_chunk_mut().unwrap(), _mm256_set1_ps(f32::from_bits(push[0])));
    let x: &[U32x8] = cast_slice(x);
    par_chunks(cast_slice_mut(y), 1 << 13, |start, chunk: &mut [U32x8]| {
        for (y, &x) in chunk.iter_mut().zip(&x[start..]) {
            *y = cast(_mm256_fmadd_ps(factor, cast(x), cast(*y)));
        }
    });
}

#[target_feature(enable = "avx2,fma")]
fn mandelbrot(buffers: &mut [Vec<u32>], push: &[u32]) {
    const VECTORS: usize = 3;
    let ([left, top, pitch], width, limit) = (from_fn(|at| f32::from_bits(push[at])), push[3] as usize, push[4]);
    par_chunks(&mut buffers[0], width, |start, row| {
        let imaginary = _mm256_set1_ps(top + (start / width) as f32 * pitch);
        for (column, out) in (0..).step_by(8 * VECTORS).zip(cast_slice_mut::<_, [U32x8; VECTORS]>(row)) {
            let real: [__m256; VECTORS] =
                cast(from_fn::<_, { 8 * VECTORS }, _>(|at| left + (column + at) as f32 * pitch));
            let [mut x, mut y] = [[_mm256_setzero_ps(); VECTORS]; 2];
            let mut counts = [_mm256_setzero_si256(); VECTORS];
            for _ in 0..limit {
                let mut any = _mm256_setzero_ps();
                for at in 0..VECTORS {
                    let square = _mm256_mul_ps(y[at], y[at]);
                    let inside =
                        _mm256_cmp_ps::<_CMP_LE_OQ>(_mm256_fmadd_ps(x[at], x[at], square), _mm256_set1_ps(4.0));
                    (any, counts[at]) = (_mm256_or_ps(any, inside), _mm256_sub_epi32(counts[at], cast(inside)));
                    y[at] = _mm256_fmadd_ps(_mm256_add_ps(x[at], x[at]), y[at], imaginary);
                    x[at] = _mm256_fmadd_ps(x[at], x[at], _mm256_sub_ps(real[at], square));
                }
                if _mm256_movemask_ps(any) == 0 {
                    break;
                }
            }
            *out = cast(counts);
        }
    });
}

/// Uses `rsqrtps`, which the driver avoids because its results differ between CPUs.
#[target_feature(enable = "avx2,fma")]
fn nbody(buffers: &mut [Vec<u32>], push: &[u32]) {
    let ([bodies, accelerations], softening) = (buffers.first_chunk_mut().unwrap(), f32::from_bits(push[1]));
    let bodies: &[[f32; 4]] = cast_slice(bodies);
    par_chunks(cast_slice_mut(accelerations), 8, |start, chunk: &mut [[f32; 4]]| {
        let own: [__m256; 3] = cast(from_fn::<[f32; 8], 3, _>(|axis| from_fn(|lane| bodies[start + lane][axis])));
        let mut sums = [_mm256_setzero_ps(); 3];
        for other in bodies {
            let (mut offset, mut square) = (own, _mm256_set1_ps(softening));
            for axis in 0..3 {
                offset[axis] = _mm256_sub_ps(_mm256_set1_ps(other[axis]), own[axis]);
                square = _mm256_fmadd_ps(offset[axis], offset[axis], square);
            }
            let rough = _mm256_rsqrt_ps(square);
            // One step of Newton's method gives twice the inverse.
            let twice =
                _mm256_mul_ps(rough, _mm256_fnmadd_ps(_mm256_mul_ps(square, rough), rough, _mm256_set1_ps(3.0)));
            let pull = _mm256_mul_ps(_mm256_mul_ps(twice, twice), _mm256_mul_ps(twice, _mm256_set1_ps(other[3])));
            for axis in 0..3 {
                sums[axis] = _mm256_fmadd_ps(offset[axis], pull, sums[axis]);
            }
        }
        let [x, y, z]: [[f32; 8]; 3] = cast(sums);
        (0..8).for_each(|lane| chunk[lane] = [x[lane] / 8.0, y[lane] / 8.0, z[lane] / 8.0, 0.0]);
    });
}

#[target_feature(enable = "avx2,fma")]
fn sgemm(buffers: &mut [Vec<u32>], push: &[u32]) {
    const ROWS: usize = 4;
    let ([a, b, c], [width, depth]) = (buffers.first_chunk_mut().unwrap(), from_fn(|at| push[at] as usize));
    let (a, b): (&[f32], &[[U32x8; 2]]) = (cast_slice(a), cast_slice(b));
    par_chunks(cast_slice_mut(c), 64 * width / 16, |start, chunk: &mut [[U32x8; 2]]| {
        let pitch = width / 16;
        for column in 0..pitch {
            let panel: Vec<[__m256; 2]> = b[column..].iter().step_by(pitch).map(|&pair| cast(pair)).collect();
            for (block, out) in chunk.chunks_mut(ROWS * pitch).enumerate() {
                let rows: [&[f32]; ROWS] =
                    from_fn(|row| &a[(start / pitch + ROWS * block + row) * depth..][..panel.len()]);
                let mut sums = [[_mm256_setzero_ps(); 2]; ROWS];
                for (k, &[first, second]) in panel.iter().enumerate() {
                    for (sums, row) in sums.iter_mut().zip(rows) {
                        let factor = _mm256_set1_ps(row[k]);
                        *sums = [_mm256_fmadd_ps(factor, first, sums[0]), _mm256_fmadd_ps(factor, second, sums[1])];
                    }
                }
                (0..ROWS).for_each(|row| out[row * pitch + column] = cast(sums[row]));
            }
        }
    });
}

/// SHA-256's first state and its round constants: the fractions of the square and cube roots of the primes.
static SHA: LazyLock<([u32; 8], [u32; 64])> = LazyLock::new(|| {
    let primes: Vec<_> = (2..312u32).filter(|&n| (2..n).all(|by| n % by != 0)).map(f64::from).collect();
    let fraction = |root: f64| (root.fract() * 2f64.powi(32)) as u32;
    (from_fn(|at| fraction(primes[at].sqrt())), from_fn(|at| fraction(primes[at].cbrt())))
});

#[target_feature(enable = "avx2,fma")]
fn hash(buffers: &mut [Vec<u32>], _: &[u32]) {
    macro_rules! mix {
        ($x:expr, $($by:literal),* $(; $shift:literal)?) => {
            [$(_mm256_srli_epi32::<$by>($x), _mm256_slli_epi32::<{ 32 - $by }>($x),)* $(_mm256_srli_epi32::<$shift>($x))?]
                .into_iter()
                .fold(_mm256_setzero_si256(), |all, part| _mm256_xor_si256(all, part))
        };
    }
    let ([messages, digests], (first, constants)) = (buffers.first_chunk_mut().unwrap(), &*SHA);
    let (messages, add): (&[[U32x8; 8]], _) = (cast_slice(messages), |a, b| _mm256_add_epi32(a, b));
    let transposed = |rows: [U32x8; 8]| -> [U32x8; 8] { from_fn(|row| from_fn(|column| rows[column][row])) };
    par_chunks(cast_slice_mut(digests), 128, |start, chunk: &mut [[U32x8; 8]]| {
        for (digest, &message) in chunk.iter_mut().zip(&messages[start..]) {
            let mut w = [_mm256_setzero_si256(); 64];
            w[..8].copy_from_slice(&cast::<_, [__m256i; 8]>(transposed(message)));
            (w[8], w[15]) = (_mm256_set1_epi32(i32::MIN), _mm256_set1_epi32(256));
            for i in 16..64 {
                w[i] = add(add(w[i - 16], w[i - 7]), add(mix!(w[i - 15], 7, 18; 3), mix!(w[i - 2], 17, 19; 10)));
            }
            let mut state: [__m256i; 8] = cast(first.map(|word| [word; 8]));
            for (words, constants) in w.as_chunks::<8>().0.iter().zip(constants.as_chunks::<8>().0) {
                for (&word, &constant) in words.iter().zip(constants) {
                    let [a, b, c, d, e, f, g, h] = state;
                    let choice = _mm256_xor_si256(_mm256_and_si256(e, f), _mm256_andnot_si256(e, g));
                    let majority =
                        _mm256_xor_si256(b, _mm256_and_si256(_mm256_xor_si256(a, b), _mm256_xor_si256(b, c)));
                    let sum =
                        add(add(h, add(word, _mm256_set1_epi32(constant as i32))), add(mix!(e, 6, 11, 25), choice));
                    state = [add(sum, add(mix!(a, 2, 13, 22), majority)), a, b, c, add(d, sum), e, f, g];
                }
            }
            *digest = transposed(cast(from_fn::<_, 8, _>(|at| add(state[at], _mm256_set1_epi32(first[at] as i32)))));
        }
    });
}
