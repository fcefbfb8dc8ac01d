//! What is left of a trace once the signal is taken out. Hum and drift show far better there.

use crate::error::filled;
use crate::model::Data;
use crate::samples::Stretch;
use crate::{Model, Result, Samples};

/// Samples smoothed at a time.
const PIECE: usize = 1 << 20;
const FULL: f64 = u8::MAX as f64;

/// Each sample's probability of state 1, in a byte.
pub(crate) struct Occupation {
    traces: Vec<Vec<u8>>,
    pub(super) levels: [f64; 2],
    /// The mean of the two dwells, in samples.
    pub(super) dwell: f64,
}

impl Occupation {
    pub fn new(model: &Model, traces: &[&dyn Samples]) -> Result<Self> {
        let mut rows = Vec::new();
        let mut one = |of: &dyn Samples| {
            let mut bytes = filled(0, of.len())?;
            for (piece, bytes) in bytes.chunks_mut(PIECE).enumerate() {
                rows.resize(2 * bytes.len(), 0.0);
                let stretch = Stretch { of, start: piece * PIECE, len: bytes.len() };
                model.smooth_into(Data::even(&[&stretch]), &mut rows)?;
                for (byte, row) in bytes.iter_mut().zip(rows.chunks_exact(2)) {
                    *byte = (row[1] * FULL + 0.5) as u8;
                }
            }
            Ok(bytes)
        };
        let traces = traces.iter().map(|&trace| one(trace)).collect::<Result<_>>()?;
        Ok(Self { traces, levels: model.levels, dwell: model.chain().switches().recip() })
    }

    /// Over the samples of `block`: the sum of the probabilities, of the heights above level 0, and of ones.
    pub(super) fn sums(&self, trace: usize, start: usize, block: &[f64]) -> [f64; 3] {
        let (mut bytes, mut sum, mut seen) = (0u64, 0.0, 0u64);
        for (&z, &byte) in
            block.iter().zip(&self.traces[trace][start..]).filter(|(z, _)| !z.is_nan())
        {
            (bytes, sum, seen) = (bytes + u64::from(byte), sum + (z - self.levels[0]), seen + 1);
        }
        [bytes as f64 / FULL, sum, seen as f64]
    }

    /// `traces` less the expected signal.
    pub fn residuals<'a>(&'a self, traces: &[&'a dyn Samples]) -> Vec<Residual<'a>> {
        let gain = (self.levels[1] - self.levels[0]) / FULL;
        traces.iter().zip(&self.traces).map(|(&of, bytes)| Residual { of, bytes, gain }).collect()
    }
}

pub(crate) struct Residual<'a> {
    of: &'a dyn Samples,
    bytes: &'a [u8],
    gain: f64,
}

impl Samples for Residual<'_> {
    fn len(&self) -> usize {
        self.of.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.of.read(start, out);
        out.iter_mut()
            .zip(&self.bytes[start..])
            .for_each(|(z, &byte)| *z -= self.gain * f64::from(byte));
    }
}
