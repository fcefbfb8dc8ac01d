//! Dwells that are far from exponential.
//!
//! An exponential dwell has no memory: beyond any point, its variance is its mean squared. The test
//! looks beyond the shortest dwells, where filter and noise no longer hide any.

use std::ops::Range;

use crate::error::filled;
use crate::estimate::excerpt::{on_excerpt, quantile};
use crate::model::Data;
use crate::{Model, Noise, Result, Samples, Sampling};

/// The switches that are examined, in at most so many samples.
const EXAMINED: (f64, f64) = (2000.0, 4e6);
const FEWEST: usize = 20;
/// With fewer dwells, only one that outlasts the rest can show. It takes so many switches, a state
/// that holds this share of the time, and a chance below this.
const STOPPED: (f64, f64, f64) = (7.0, 0.8, 1e-4);
/// Variances over squared means between these limits change the meaning of a rate too little to matter.
const TOLERATED: [f64; 2] = [0.7, 1.5];
/// Below this clearance so many short dwells are missed that the rest look too regular.
const SHARP: f64 = 8.0;

/// The state whose dwells are most at fault, and their variance over their squared mean.
pub(super) fn misfit(model: &Model, data: Data<'_>) -> Result<Option<(usize, f64)>> {
    let chain = model.chain();
    let switches = chain.switches() * data.len() as f64;
    let may_have_stopped =
        switches > STOPPED.0 && chain.occupancy.iter().any(|&share| share > STOPPED.1);
    if switches < 1.5 * FEWEST as f64 && !may_have_stopped {
        return Ok(None);
    }
    let size = (EXAMINED.0 / chain.switches()).min(EXAMINED.1) as usize;
    let shorter = chain.rates[0].max(chain.rates[1]).recip();
    let (mut dwells, cut) =
        on_excerpt(data, size, |excerpt| decoded_dwells(model, excerpt, shorter))?;
    let whole = 10 * cut < dwells[0].len() + dwells[1].len();
    let sharp = whole && model.clearance() > SHARP && shorter > 8.0;
    let fault = |state: usize| {
        let stopped = has_endless(&dwells[state]);
        let (dispersion, count) = dispersion(&mut dwells[state], stopped)?;
        // One long dwell moves the statistic far, so its upper tail is much the longer.
        let high = dispersion > TOLERATED[1]
            && (stopped || dispersion > 1.0 + 8.0 / count.sqrt() + 80.0 / count);
        let low = sharp && dispersion < TOLERATED[0].min((-7.5 / count.sqrt()).exp());
        (high || low).then_some((state, dispersion))
    };
    Ok((0..2).filter_map(fault).max_by(|a, b| a.1.ln().abs().total_cmp(&b.1.ln().abs())))
}

/// The lengths of the decoded dwells in each state, and how many an end or a gap cut short.
fn decoded_dwells(model: &Model, data: Data<'_>, shorter: f64) -> Result<([Vec<f64>; 2], usize)> {
    let mut states = filled(0, data.len())?;
    // Point sampling decodes faster, and as well if the noise can account for a jump's sample.
    match model.noise {
        Noise::Gaussian(sds) => {
            let noise = Noise::Gaussian(sds.map(|sd| sd.max(0.1 * model.step().abs())));
            Model { noise, sampling: Sampling::Point, ..model.clone() }
                .decode_into(data, &mut states)?;
        }
        Noise::Correlated(_) => {
            model.decode_into(Data::even(&data.traces().collect::<Vec<_>>()), &mut states)?;
        }
        _ => model.decode_into(data, &mut states)?,
    }
    let (mut dwells, mut cut, mut rest) = ([Vec::new(), Vec::new()], 0, &states[..]);
    for columns in data.columns.chunks(1 + usize::from(data.timed)) {
        let states = rest.split_off(..columns[0].len()).unwrap_or_default();
        let blind = long_gaps(columns[0], 1.0 + shorter / 2.0)?;
        let mut start = 0;
        for run in states.chunk_by(|a, b| a == b) {
            let end = start + run.len();
            let next_gap = blind.get(blind.partition_point(|gap| gap.end < start));
            let is_broken = next_gap.is_some_and(|gap| gap.start <= end);
            cut += usize::from(is_broken || start == 0 || end == states.len());
            // With no memory, the part of a dwell at an end of the trace is no longer than any
            // other. A far longer one shows that switching stopped, or began late.
            if !is_broken {
                dwells[usize::from(run[0])].push(duration(columns.get(1).copied(), start..end)?);
            }
            start = end;
        }
    }
    Ok((dwells, cut))
}

/// The runs of more than `longest` gaps, in which a dwell could hide.
fn long_gaps(trace: &dyn Samples, longest: f64) -> Result<Vec<Range<usize>>> {
    let mut gaps = Vec::new();
    trace.scan(0..trace.len(), |start, block| {
        gaps.extend((0..block.len()).filter(|&k| block[k].is_nan()).map(|k| start + k));
    })?;
    let runs = gaps.chunk_by(|one, next| one + 1 == *next).filter(|run| run.len() as f64 > longest);
    Ok(runs.map(|run| run[0]..run[0] + run.len()).collect())
}

fn duration(intervals: Option<&dyn Samples>, samples: Range<usize>) -> Result<f64> {
    let Some(intervals) = intervals else { return Ok(samples.len() as f64) };
    let mut total = 0.0;
    intervals.scan(samples, |_, block| total += block.iter().sum::<f64>())?;
    Ok(total)
}

/// Whether one dwell takes a share of their time that exponential ones all but never do.
fn has_endless(dwells: &[f64]) -> bool {
    let share = dwells.iter().copied().fold(0.0, f64::max) / dwells.iter().sum::<f64>();
    let count = dwells.len() as f64;
    count > STOPPED.0 / 2.0 && count * (1.0 - share).powf(count - 1.0) < STOPPED.2
}

/// Of the excess over the lowest tenth: the variance over that of a geometric law, and the count.
fn dispersion(dwells: &mut [f64], however_few: bool) -> Option<(f64, f64)> {
    if dwells.len() < FEWEST && !however_few {
        return None;
    }
    let floor = quantile(dwells, 0.1) - 1.0;
    let excess = || dwells.iter().map(|dwell| dwell - floor).filter(|&excess| excess > 0.0);
    let count = excess().count() as f64;
    let mean = excess().sum::<f64>() / count;
    let variance = excess().map(|excess| (excess - mean).powi(2)).sum::<f64>() / count;
    Some((variance / (mean * (mean - 1.0)).max(1.0), count))
}
