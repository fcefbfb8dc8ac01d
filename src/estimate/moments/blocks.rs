//! Sums over the means of blocks of samples. A block that holds a gap is left out.

use crate::mest::linear::{dot, sum};
use crate::samples::{BLOCK, refuse_infinite};
use crate::{Error, Result, Samples};

/// The most rows kept for the long-run covariance, so that memory does not grow with the trace.
const BATCHES: usize = 1024;

/// Turns samples into a signal whose levels are 0 and 1.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub origin: f64,
    pub step: f64,
}

/// The number of block means, their sum and the sum of their squares.
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub count: usize,
    pub first: f64,
    pub second: f64,
}

impl Sums {
    fn add(&mut self, mean: f64) {
        if !mean.is_nan() {
            *self = self.plus(&Self { count: 1, first: mean, second: mean * mean });
        }
    }

    fn add_all(&mut self, means: &[f64]) {
        let all = Self { count: means.len(), first: sum(means), second: dot(means, means) };
        if all.second.is_nan() {
            means.iter().for_each(|&mean| self.add(mean));
        } else {
            *self = self.plus(&all);
        }
    }

    pub fn plus(self, other: &Self) -> Self {
        Self {
            count: self.count + other.count,
            first: self.first + other.first,
            second: self.second + other.second,
        }
    }

    pub fn mean(&self) -> f64 {
        self.first / self.count as f64
    }

    pub fn mean_square(&self) -> f64 {
        self.second / self.count as f64
    }
}

/// The sums for blocks of 1, 2, 4, … samples, with spikes cut back to the given range. To
/// `close_gaps` is to treat the samples on both sides of one as neighbours.
pub(super) fn pyramid(
    z: &dyn Samples,
    scale: Scale,
    [low, high]: [f64; 2],
    close_gaps: bool,
) -> Result<Vec<Sums>> {
    let mut floors = vec![Sums::default(); z.len().max(2).ilog2() as usize + 1];
    let (mut means, mut spare, mut tops) = (Vec::new(), Vec::new(), Vec::new());
    let (split, shrink) = (floors.len().min(BLOCK.ilog2() as usize), scale.step.recip());
    z.scan(0..z.len(), |_, block| {
        means.extend(block.iter().map(move |z| (z.clamp(low, high) - scale.origin) * shrink));
        if close_gaps {
            means.retain(|mean| !mean.is_nan());
        }
        if means.len() >= BLOCK {
            let rest = means.split_off(BLOCK);
            climb(&mut floors[..split], &mut means, &mut spare);
            tops.append(&mut means);
            means.extend(rest);
        }
    })?;
    climb(&mut floors[..split], &mut means, &mut spare);
    climb(&mut floors[split..], &mut tops, &mut spare);
    Ok(floors)
}

fn climb(floors: &mut [Sums], means: &mut Vec<f64>, spare: &mut Vec<f64>) {
    for floor in floors {
        floor.add_all(means);
        spare.clear();
        spare.extend(means.as_chunks().0.iter().map(|[first, second]| (first + second) / 2.0));
        std::mem::swap(means, spare);
    }
}

/// The sums for blocks of `size` samples, in consecutive batches that are equal but for the last.
pub(super) fn batches(z: &dyn Samples, scale: Scale, size: usize) -> Result<Vec<Sums>> {
    let per_batch = (z.len() / size).div_ceil(BATCHES).max(1);
    let (mut done, mut batch) = (Vec::new(), Sums::default());
    let (mut total, mut missing, shrink) = (0.0, size, (scale.step * size as f64).recip());
    z.scan(0..z.len(), |_, mut rest| {
        while let Some(part) = rest.split_off(..missing.min(rest.len())).filter(|p| !p.is_empty()) {
            total += part.iter().map(|z| z - scale.origin).sum::<f64>();
            missing -= part.len();
            if missing == 0 {
                batch.add(total * shrink);
                (total, missing) = (0.0, size);
                if batch.count == per_batch {
                    done.push(std::mem::take(&mut batch));
                }
            }
        }
    })?;
    done.push(batch);
    if done.iter().fold(Sums::default(), Sums::plus).second.is_finite() {
        return Ok(done);
    }
    refuse_infinite(&[z])?;
    Err(Error::Data("a sample lies too far from both levels: its square overflows".into()))
}
