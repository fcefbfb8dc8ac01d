//! Eight numbers at a time, on whatever vector unit the processor has.
//!
//! Kernels are generic over [`Simd`] and marked `#[inline(always)]` down from a [`dispatch!`], which
//! compiles them once for each instruction set. Avoid closures in them, `array::map` included: one
//! that is not inlined loses the instruction set and runs many times slower.

use std::sync::OnceLock;

use fearless_simd::Level;
pub(crate) use fearless_simd::prelude::*;

/// Lanes in a vector: one register with AVX-512, two with AVX2, four otherwise.
pub(crate) const LANES: usize = 8;

/// A vector in registers.
pub(crate) type V<S> = fearless_simd::f64x8<S>;

/// A vector at rest in memory.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [f64; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> V<S> {
        V::load_array_ref(simd, &self.0)
    }
}

impl<S: Simd> From<V<S>> for Lanes {
    #[inline(always)]
    fn from(vector: V<S>) -> Self {
        Self(vector.to_array())
    }
}

/// The first `N` vectors of a row.
#[inline(always)]
pub(crate) fn load<S: Simd, const N: usize>(simd: S, row: &[Lanes]) -> [V<S>; N] {
    let mut vectors = [V::splat(simd, 0.0); N];
    for j in 0..N {
        vectors[j] = row[j].load(simd);
    }
    vectors
}

/// The best instruction set here, unless `HIDDEN_TELEGRAPH_SIMD` caps it at `avx2` or `baseline`.
pub(crate) fn level() -> Level {
    static LEVEL: OnceLock<Level> = OnceLock::new();
    *LEVEL.get_or_init(|| match std::env::var("HIDDEN_TELEGRAPH_SIMD").as_deref() {
        Ok("baseline") => Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        Ok("avx2") => Level::new().as_avx2().map_or(Level::baseline(), Level::Avx2),
        _ => Level::new(),
    })
}

/// `dispatch!(simd => kernel(simd, ...))` runs the kernel on the instruction set of [`level`].
#[cfg(target_arch = "x86_64")]
macro_rules! dispatch {
    ($simd:ident => $kernel:expr) => {{
        // The library's own macro adds SSE4.2, which costs build time and gains nothing on f64.
        let level = $crate::simd::level();
        if let Some($simd) = level.as_avx512() {
            fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                || $kernel,
            )
        } else if let Some($simd) = level.as_avx2() {
            fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                || $kernel,
            )
        } else {
            let $simd = level.as_sse2().expect("SSE2 is part of x86-64");
            fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                || $kernel,
            )
        }
    }};
}
#[cfg(not(target_arch = "x86_64"))]
macro_rules! dispatch {
    ($simd:ident => $kernel:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $kernel)
    };
}
pub(crate) use dispatch;

/// `unrolled!(i < N, { ... })` is `for i in 0..N` written out, for a constant `N` up to 16. The
/// compiler leaves a large loop rolled, and then every array that it indexes stays in memory.
macro_rules! unrolled {
    ($index:ident < $count:expr, $body:block) => {
        const { assert!($count <= 16) };
        unrolled!($index < $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident < $count:expr, $body:block, $($value:literal)*) => {{$(
        if const { $value < $count } {
            let $index: usize = const { if $value < $count { $value } else { 0 } };
            $body
        }
    )*}};
}
pub(crate) use unrolled;

/// The start of a sum. Unlike +0, adding −0 changes nothing, so the compiler drops it.
#[inline(always)]
pub(crate) fn nothing<S: Simd>(simd: S) -> V<S> {
    V::splat(simd, -0.0)
}

/// Adding this to a number below 2^51 rounds it and leaves the integer in the lowest bits.
pub(crate) const ROUND: f64 = 1.5 * (1u64 << 52) as f64;

/// `2^k` and `e^r − 1` such that `e^x = 2^k e^r`, for `|x| < 708`.
#[inline(always)]
fn exp_parts<S: Simd>(x: V<S>) -> (V<S>, V<S>) {
    const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
    const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
    // Chebyshev interpolant of (e^r − 1 − r) / r² on |r| ≤ ln(2) / 2.
    const SERIES: [f64; 9] = [
        0.5,
        0.16666666666648303,
        0.041666666666651364,
        0.008333333353717156,
        0.0013888888905871347,
        0.0001984120875699232,
        2.4801536409064087e-05,
        2.7625102005388108e-06,
        2.761379555451986e-07,
    ];
    let shifted = x.mul_add(std::f64::consts::LOG2_E, ROUND + 1023.0);
    let k = shifted - (ROUND + 1023.0);
    let r = k.mul_add(-LN_2_LOW, k.mul_add(-LN_2_HIGH, x));
    // Even and odd powers apart, to halve the chain of dependent operations.
    let square = r * r;
    let even = square.mul_add(SERIES[8], SERIES[6]).mul_add(square, SERIES[4]);
    let even = even.mul_add(square, SERIES[2]).mul_add(square, SERIES[0]);
    let odd = square.mul_add(SERIES[7], SERIES[5]).mul_add(square, SERIES[3]);
    let series = odd.mul_add(square, SERIES[1]).mul_add(r, even);
    (V::from_bits(shifted.to_bits() << 52), series.mul_add(square, r))
}

/// `e^x` for `|x| < 708`, to 2e-14. The caller clamps.
#[inline(always)]
pub(crate) fn exp<S: Simd>(x: V<S>) -> V<S> {
    let (power, rest) = exp_parts(x);
    power.mul_add(rest, power)
}

/// `e^x` and `e^x − 1` for `|x| < 708`, the second without cancellation.
#[inline(always)]
pub(crate) fn exp_and_minus_one<S: Simd>(x: V<S>) -> (V<S>, V<S>) {
    let (power, rest) = exp_parts(x);
    (power.mul_add(rest, power), power.mul_add(rest, power - 1.0))
}

/// The mantissa in [1, 2) and the binary exponent of a positive, normal number.
#[inline(always)]
pub(crate) fn split<S: Simd>(x: V<S>) -> (V<S>, V<S>) {
    let bits = x.to_bits();
    let mantissa = V::from_bits((bits & ((1u64 << 52) - 1)) | 1f64.to_bits());
    (mantissa, V::from_bits((bits >> 52) | ROUND.to_bits()) - (ROUND + 1023.0))
}

/// The natural logarithm of a positive, normal number, to the same bits on any instruction set.
#[inline(always)]
pub(crate) fn ln<S: Simd>(x: V<S>) -> V<S> {
    use std::f64::consts::{LN_2, SQRT_2};
    let (mantissa, exponent) = split(x);
    let ratio = (mantissa - SQRT_2) / (mantissa + SQRT_2);
    let mut series = [0.0; 10];
    for term in 0..10 {
        series[term] = 2.0 / (2 * term + 1) as f64;
    }
    polynomial(ratio * ratio, series) * ratio + (exponent + 0.5) * LN_2
}

/// `Σ coefficients[k] · x^k` for an even count of them, to the same bits on any instruction set.
#[inline(always)]
pub(crate) fn polynomial<S: Simd, const K: usize>(x: V<S>, coefficients: [f64; K]) -> V<S> {
    let (square, mut sum) = (x * x, x * coefficients[K - 1] + coefficients[K - 2]);
    for pair in (0..K / 2 - 1).rev() {
        sum = sum * square + (x * coefficients[2 * pair + 1] + coefficients[2 * pair]);
    }
    sum
}

/// Swaps the rows and columns of an 8 × 8 block.
#[inline(always)]
pub(crate) fn transpose<S: Simd>(mut rows: [V<S>; LANES]) -> [V<S>; LANES] {
    for _ in 0..3 {
        let old = rows;
        for i in 0..LANES / 2 {
            (rows[2 * i], rows[2 * i + 1]) = old[i].interleave(old[i + LANES / 2]);
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        for step in -7000..7000 {
            for x in [f64::from(step) * 0.100_3, f64::from(step) * 1e-9] {
                let [plain, less_one, back] = dispatch!(simd => {
                    let x = V::splat(simd, x);
                    [exp(x)[0], exp_and_minus_one(x).1[0], ln(exp(x))[0]]
                });
                assert!((plain / x.exp() - 1.0).abs() < 2e-14, "exp({x})");
                assert!((less_one - x.exp_m1()).abs() <= 1e-13 * x.exp_m1().abs(), "expm1({x})");
                assert!((back - plain.ln()).abs() < 1e-15 * (1.0 + x.abs()), "ln at {x}");
            }
        }
    }
}
