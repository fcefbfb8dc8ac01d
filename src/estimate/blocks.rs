//! Traces as means of consecutive samples.

use crate::error::filled;
use crate::parallel::check_interrupt;
use crate::samples::{BLOCK, borrowed};
use crate::{Result, Samples};

/// The most block means that are kept in memory; more are worked out again on each pass.
pub(crate) const MOST_KEPT: usize = 1 << 22;

/// The means of blocks of `size` samples. A block that lacks more than half of them is a gap.
#[derive(Clone, Copy)]
pub(crate) struct BlockMeans<'a> {
    pub of: &'a dyn Samples,
    pub size: usize,
}

impl Samples for BlockMeans<'_> {
    fn len(&self) -> usize {
        self.of.len().div_ceil(self.size)
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        if self.size == 1 {
            return self.of.read(start, out);
        }
        let at_once = (BLOCK / self.size).clamp(1, out.len().max(1));
        let mut scratch = vec![0.0; at_once * self.size];
        for (turn, means) in out.chunks_mut(at_once).enumerate() {
            let first = (start + turn * at_once) * self.size;
            let len = (means.len() * self.size).min(self.of.len() - first);
            let samples = self.of.view(first, &mut scratch[..len]);
            for (mean, block) in means.iter_mut().zip(samples.chunks(self.size)) {
                *mean = block_mean(block, self.size);
            }
        }
    }

    fn as_f64(&self) -> Option<&[f64]> {
        self.of.as_f64().filter(|_| self.size == 1)
    }
}

fn block_mean(block: &[f64], size: usize) -> f64 {
    let sum: f64 = block.iter().sum();
    if block.len() == size && !sum.is_nan() {
        return sum / size as f64;
    }
    let seen = block.iter().filter(|z| !z.is_nan());
    let count = seen.clone().count();
    if 2 * count >= size { seen.sum::<f64>() / count as f64 } else { f64::NAN }
}

/// How many blocks of `size` the traces hold.
pub(crate) fn count(traces: &[&dyn Samples], size: usize) -> usize {
    traces.iter().map(|trace| trace.len().div_ceil(size)).sum()
}

/// Each trace's block means, in memory.
pub(crate) fn collect(traces: &[&dyn Samples], size: usize) -> Result<Vec<Vec<f64>>> {
    let at_once = (64 * BLOCK).div_ceil(size);
    let one = |&of: &&dyn Samples| {
        let blocks = BlockMeans { of, size };
        let mut means = filled(0.0, blocks.len())?;
        for (turn, means) in means.chunks_mut(at_once).enumerate() {
            check_interrupt()?;
            blocks.read(turn * at_once, means);
        }
        Ok(means)
    };
    traces.iter().map(one).collect()
}

/// Gives `work` each trace's block means, to be read as often as it likes.
pub(crate) fn with<T>(
    traces: &[&dyn Samples],
    size: usize,
    work: impl FnOnce(&[&dyn Samples]) -> Result<T>,
) -> Result<T> {
    if size > 1 && count(traces, size) <= MOST_KEPT {
        return work(&borrowed(&collect(traces, size)?));
    }
    work(&borrowed(&lazy(traces, size)))
}

/// Each trace's block means, worked out as they are read.
pub(crate) fn lazy<'a>(traces: &[&'a dyn Samples], size: usize) -> Vec<BlockMeans<'a>> {
    traces.iter().map(|&of| BlockMeans { of, size }).collect()
}
