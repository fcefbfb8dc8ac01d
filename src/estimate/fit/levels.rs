//! More than two levels.
//!
//! A likelihood always prefers a third state, if only for the samples that hold a jump. A level
//! that matters is plainer than that: the signal rests on it, so it is a mode of the histogram, set
//! apart by deep valleys, in which one block is followed by another.

use crate::estimate::blocks;
use crate::estimate::excerpt::{on_excerpt, quantile};
use crate::model::Data;
use crate::{Result, Samples};

const EXAMINED: usize = 1 << 18;
const BINS: usize = 256;
const FEWEST_BLOCKS: usize = 400;
/// A valley is at most this share of the lower peak beside it.
const VALLEY: f64 = 0.55;
/// A level holds at least this share of the time that the second level does, since a rare one is
/// soon outweighed, and the next share of all.
const OCCUPIED: (f64, f64) = (0.025, 0.002);
/// This share of its blocks stay on it.
const PERSISTENT: f64 = 0.55;
/// A rail matters if it holds this share of the samples.
const RAILED: f64 = 0.0125;
/// On a steady baseline, a level's variance is at most this many times that of its quick noise.
const NARROW: f64 = 1.4;
/// Clipped noise stays on its rail for fewer samples than this, on average.
const BRIEF: usize = 8;

/// Whether the signal rests on three levels or more. Unless the baseline is known to be `steady`,
/// only levels as narrow as the noise count, since drift piles samples up too.
pub(super) fn exceed_two(traces: &[&dyn Samples], steady: bool) -> Result<bool> {
    let mut values = Vec::new();
    on_excerpt(Data::even(traces), EXAMINED, |excerpt| {
        let mut keep = |_, block: &[f64]| values.extend_from_slice(block);
        excerpt.traces().try_for_each(|trace| trace.scan(0..trace.len(), &mut keep))
    })?;
    let steps = values.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    let mut quantum = steps.filter(|&step| step > 0.0).fold(f64::INFINITY, f64::min);
    let mut size = 1;
    let shortest = if touches_a_rail(&values) { BRIEF / 2 } else { 1 };
    while values.len() >= FEWEST_BLOCKS {
        if size >= shortest && count(&values, quantum, steady) > 2 {
            return Ok(true);
        }
        values = blocks::collect(&[&values], 2)?.concat();
        (size, quantum) = (2 * size, quantum / 2.0);
    }
    Ok(false)
}

/// Whether the least or the greatest value comes often, but only briefly. Clipped noise piles up
/// there, and behind a filter it stays long enough to pass for a level.
fn touches_a_rail(values: &[f64]) -> bool {
    [f64::min, f64::max].into_iter().any(|outer| {
        let rail = values.iter().copied().fold(f64::NAN, outer);
        let runs = values.chunk_by(|a, b| a == b).filter(|run| run[0] == rail);
        let (visits, held) =
            runs.fold((0, 0), |(visits, held), run| (visits + 1, held + run.len()));
        held as f64 > RAILED * values.len() as f64 && held < BRIEF * visits
    })
}

/// The levels among block means that are multiples of `quantum`.
fn count(values: &[f64], quantum: f64, steady: bool) -> usize {
    let seen = values.iter().step_by(values.len().div_ceil(4096)).filter(|z| !z.is_nan());
    let mut seen: Vec<f64> = seen.copied().collect();
    let (low, high) = (quantile(&mut seen, 0.001), quantile(&mut seen, 0.999));
    let (origin, density) = (low - 0.1 * (high - low), BINS as f64 / (1.2 * (high - low)));
    if !density.is_finite() {
        return 0;
    }
    let bin = |z: f64| (((z - origin) * density) as usize).min(BINS - 1);
    let pairs = || values.windows(2).filter(|pair| !(pair[0] + pair[1]).is_nan());
    let mut histogram = [0.0; BINS];
    pairs().for_each(|pair| histogram[bin(pair[0])] += 1.0);
    let total: f64 = histogram.iter().sum();

    if total < FEWEST_BLOCKS as f64 / 2.0 {
        return 0;
    }

    // Wide enough to hide the digitiser's steps, unless those are the levels themselves.
    let width = (0.6 * quantum * density).min(BINS as f64 / 16.0).max(60.0 / total.powf(0.3));
    let valleys = valleys(&smoothed(&histogram, width));
    if valleys.len() < 2 {
        return 0;
    }
    let mode_of: [usize; BINS] =
        std::array::from_fn(|bin| valleys.partition_point(|&valley| valley <= bin));
    let mut modes = vec![Mode::default(); valleys.len() + 1];
    for pair in pairs() {
        let [here, next] = [pair[0], pair[1]].map(|z| mode_of[bin(z)]);
        modes[here].add([pair[0], pair[1]].map(|z| (z - origin) * density), here == next);
    }
    modes.sort_by(|a, b| b.blocks.total_cmp(&a.blocks));
    let least = (OCCUPIED.0 * modes[1].blocks).max(OCCUPIED.1 * total);
    let is_level = |mode: &&Mode| {
        mode.blocks > least
            && mode.stayed > PERSISTENT * mode.blocks
            && (steady || mode.variance() <= NARROW * mode.quick / mode.stayed / 2.0 + 1e-6)
    };
    modes.iter().filter(is_level).count()
}

/// Sums over the blocks of one mode; all but `blocks` over those whose next block is there too.
#[derive(Clone, Default)]
struct Mode {
    blocks: f64,
    stayed: f64,
    sum: f64,
    squares: f64,
    quick: f64,
}

impl Mode {
    fn add(&mut self, [here, next]: [f64; 2], stays: bool) {
        self.blocks += 1.0;
        if stays {
            self.stayed += 1.0;
            self.sum += here;
            self.squares += here * here;
            self.quick += (next - here).powi(2);
        }
    }

    fn variance(&self) -> f64 {
        self.squares / self.stayed - (self.sum / self.stayed).powi(2)
    }
}

/// The counts under a Gaussian window of height one and standard deviation `width`.
fn smoothed(histogram: &[f64; BINS], width: f64) -> [f64; BINS] {
    let reach = (4.0 * width) as usize;
    let window: Vec<f64> = (0..=reach).map(|k| (-0.5 * (k as f64 / width).powi(2)).exp()).collect();
    std::array::from_fn(|bin| {
        let near = bin.saturating_sub(reach)..BINS.min(bin + reach + 1);
        near.map(|other| histogram[other] * window[other.abs_diff(bin)]).sum()
    })
}

/// The bins where the density falls well below a peak on each side, by more than chance.
fn valleys(density: &[f64; BINS]) -> Vec<usize> {
    let deep = |peak: f64, floor: f64| floor < VALLEY * peak && peak.sqrt() - floor.sqrt() > 3.0;
    let (mut valleys, mut peak, mut lowest) = (Vec::new(), 0.0, None::<usize>);
    for (bin, &here) in density.iter().enumerate() {
        match lowest {
            None if deep(peak, here) => lowest = Some(bin),
            None => peak = here.max(peak),
            Some(valley) if deep(here, density[valley]) => {
                valleys.push(valley);
                (peak, lowest) = (here, None);
            }
            Some(valley) if here < density[valley] => lowest = Some(bin),
            Some(_) => {}
        }
    }
    valleys
}
