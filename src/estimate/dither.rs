//! A little noise for a trace that has too little for a Gaussian model.

use serde::{Deserialize, Serialize};

use crate::Samples;

/// Nearly Gaussian noise that depends only on the trace's number and the sample's place.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Dither {
    pub sd: f64,
    pub trace: usize,
}

impl Dither {
    /// Adds it to `out`, which begins at sample `start`.
    pub fn add(self, start: usize, out: &mut [f64]) {
        // Four uniform numbers, each of variance 65536² / 12.
        let gain = self.sd * 3_f64.sqrt() / 65536.0;
        for (place, z) in (start as u64 + 1..).zip(out) {
            let stir = |x: u64| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let bits = stir(stir(stir(stir(place ^ (self.trace as u64).rotate_left(40)))));
            let sum: u32 = (0..4).map(|k| u32::from((bits >> (16 * k)) as u16)).sum();
            *z += gain * (f64::from(sum) - 2.0 * 65535.0);
        }
    }
}

pub(crate) struct Dithered<'a> {
    pub of: &'a dyn Samples,
    pub by: Dither,
}

impl Samples for Dithered<'_> {
    fn len(&self) -> usize {
        self.of.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.of.read(start, out);
        self.by.add(start, out);
    }
}
