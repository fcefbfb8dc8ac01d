//! A quick checksum, so that a result can tell whether its input has changed since the fit.

use crate::simd::{LANES, dispatch};
use crate::{Result, Samples};

/// Depends on every value and its place, but not on the type that the values are stored in.
pub(super) fn fingerprint(traces: &[&dyn Samples]) -> Result<u64> {
    let mix =
        |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let mut hash = 0;
    for trace in traces {
        hash = mix(hash, trace.len() as u64);
        trace.scan(0..trace.len(), |_, block| {
            let (whole, rest) = block.as_chunks::<LANES>();
            let sums = dispatch!(_simd => running_sums(whole));
            let words = sums.into_iter().flatten().chain(rest.iter().map(|z| z.to_bits()));
            hash = words.fold(hash, mix);
        })?;
    }
    Ok(hash)
}

/// Fletcher's two sums in each lane. Folding the halves keeps changes of sign from cancelling.
#[inline(always)]
fn running_sums(chunks: &[[f64; LANES]]) -> [[u64; LANES]; 2] {
    let (mut plain, mut weighted) = ([0u64; LANES], [0u64; LANES]);
    for chunk in chunks {
        for lane in 0..LANES {
            let bits = chunk[lane].to_bits();
            plain[lane] = plain[lane].wrapping_add(bits ^ (bits >> 32));
            weighted[lane] = weighted[lane].wrapping_add(plain[lane]);
        }
    }
    [plain, weighted]
}
