//! Several channels read as one.

use super::phase::phasors;
use crate::error::ensure;
use crate::estimate::cleanup::track::Track;
use crate::{Fit, Result, Samples};

/// A weighted sum of channels, computed as it is read. A gap in any channel is a gap.
#[derive(Clone, Copy)]
pub struct Projection<'a> {
    pub(super) channels: &'a [&'a dyn Samples],
    pub(super) weights: &'a [f64],
    /// The angle by which a pair of channels is first turned back.
    pub(super) phase: Option<&'a Track<1>>,
}

impl<'a> Projection<'a> {
    /// Takes channels of one length, and a weight for each.
    pub fn new(channels: &'a [&'a dyn Samples], weights: &'a [f64]) -> Result<Self> {
        let (given, m) = (channels.len(), weights.len());
        ensure!(given == m && m > 0, Data, "expected {} channels, not {given}", m.max(1));
        let even = channels.iter().all(|channel| channel.len() == channels[0].len());
        ensure!(even, Data, "the channels of a trace differ in length");
        Ok(Self { channels, weights, phase: None })
    }

    /// The sum as `fit` saw it in its trace of this `number`: with any drift of the phase taken out.
    pub fn as_fitted(self, fit: &'a Fit, number: usize) -> Self {
        Self { phase: fit.cleanup.phases.get(number).filter(|_| self.weights.len() == 2), ..self }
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
            if let Some(phase) = self.phase {
                let (start, weights) = (start + k * PIECE, self.weights);
                self.channels[0].read(start, out);
                let mut second = self.channels[1].view(start, &mut scratch[..out.len()]).iter();
                phase.pieces(start, out, |_, [angle], [slope], piece| {
                    for ((i, q), turn) in
                        piece.iter_mut().zip(&mut second).zip(phasors(angle, slope))
                    {
                        *i = weights[0] * (*i * turn.re + q * turn.im)
                            + weights[1] * (q * turn.re - *i * turn.im);
                    }
                });
                continue;
            }
            out.fill(0.0);
            for (channel, weight) in self.channels.iter().zip(self.weights) {
                let values = channel.view(start + k * PIECE, &mut scratch[..out.len()]);
                out.iter_mut().zip(values).for_each(|(out, x)| *out += weight * x);
            }
        }
    }
}
