//! A little noise for a trace that has almost none.
//!
//! Without noise, the regression gains most by tracing the exact shape of an edge, along a ridge
//! that has no clear top. Noise too small to hide a dwell gives it one.

use crate::Samples;

/// A trace plus nearly Gaussian noise that depends only on a sample's place.
pub(super) struct Dithered<'a> {
    pub of: &'a dyn Samples,
    pub sd: f64,
}

impl Samples for Dithered<'_> {
    fn len(&self) -> usize {
        self.of.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.of.read(start, out);
        // Four uniform numbers, each of variance 65536² / 12.
        let gain = self.sd * 3_f64.sqrt() / 65536.0;
        for (place, z) in (start as u64 + 1..).zip(out) {
            let stir = |x: u64| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let bits = stir(stir(stir(stir(place))));
            let sum: u32 = (0..4).map(|k| u32::from((bits >> (16 * k)) as u16)).sum();
            *z += gain * (f64::from(sum) - 2.0 * 65535.0);
        }
    }
}
