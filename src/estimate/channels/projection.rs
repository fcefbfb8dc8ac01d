//! Several channels read as one.

use crate::error::ensure;
use crate::{Result, Samples};

/// A weighted sum of channels, computed as it is read. A gap in any channel is a gap.
#[derive(Clone, Copy)]
pub struct Projection<'a> {
    pub(super) channels: &'a [&'a dyn Samples],
    pub(super) weights: &'a [f64],
}

impl<'a> Projection<'a> {
    /// Takes channels of one length, and a weight for each.
    pub fn new(channels: &'a [&'a dyn Samples], weights: &'a [f64]) -> Result<Self> {
        let (given, m) = (channels.len(), weights.len());
        ensure!(given == m && m > 0, Data, "expected {} channels, not {given}", m.max(1));
        let even = channels.iter().all(|channel| channel.len() == channels[0].len());
        ensure!(even, Data, "the channels of a trace differ in length");
        Ok(Self { channels, weights })
    }
}

impl Samples for Projection<'_> {
    fn len(&self) -> usize {
        self.channels[0].len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        const PIECE: usize = 256;
        let mut scratch = [0.0; PIECE];
        for (k, out) in out.chunks_mut(PIECE).enumerate() {
            out.fill(0.0);
            for (channel, weight) in self.channels.iter().zip(self.weights) {
                let values = channel.view(start + k * PIECE, &mut scratch[..out.len()]);
                out.iter_mut().zip(values).for_each(|(out, x)| *out += weight * x);
            }
        }
    }
}
