//! When samples were taken, and how uneven ones are laid on a grid.
//!
//! Clean-up and the models of correlated noise need even samples, so a long interval becomes a run
//! of gaps. What unevenness is left goes to the filter as a column of intervals.

use crate::error::{ensure, filled, positive};
use crate::{Result, Samples};

/// An interval this close to a whole number of steps, in steps, lies on the grid.
const ON_GRID: f64 = 0.02;
/// Among jittered intervals, only one this many times the usual is a gap.
const LONG: f64 = 2.5;

/// When the samples were taken. A plain `f64` converts into `Every`.
#[derive(Clone, Copy, Debug)]
pub enum Clock<'a> {
    /// At this fixed interval.
    Every(f64),
    /// At these rising times, one slice for each trace.
    At(&'a [&'a [f64]]),
}

impl From<f64> for Clock<'_> {
    fn from(dt: f64) -> Self {
        Self::Every(dt)
    }
}

/// Traces on a grid.
pub(super) struct Grid<'a> {
    given: &'a [&'a dyn Samples],
    /// Empty if the samples were even to begin with.
    laid: Vec<Laid>,
    pub dt: f64,
    /// Whether the intervals differ from `dt`.
    pub timed: bool,
}

struct Laid {
    values: Vec<f64>,
    intervals: Vec<f64>,
    /// Where each given sample lies.
    slots: Vec<usize>,
}

impl<'a> Grid<'a> {
    pub fn new(traces: &'a [&'a dyn Samples], clock: Clock<'_>) -> Result<Self> {
        let times = match clock {
            Clock::Every(dt) => {
                let dt = positive("dt", dt)?;
                ensure!(
                    (1e-140..1e140).contains(&dt),
                    Parameter,
                    "dt must lie between 1e-140 and 1e140, not {dt:e}"
                );
                return Ok(Self { given: traces, laid: Vec::new(), dt, timed: false });
            }
            Clock::At(times) => times,
        };
        let mut intervals = checked_intervals(traces, times)?;
        let middle = intervals.len() / 2;
        let median = *intervals.select_nth_unstable_by(middle, f64::total_cmp).1;
        let mean_below = |limit: f64| {
            let usual = intervals.iter().filter(|&&interval| interval < limit * median);
            usual.clone().sum::<f64>() / usual.count() as f64
        };
        let regular_dt = mean_below(1.5);
        let on_grid = |steps: f64| steps > 0.5 && (steps - steps.round()).abs() < ON_GRID * steps;
        let regular = intervals.iter().all(|interval| on_grid(interval / regular_dt));
        let (dt, long) = if regular { (regular_dt, 1.5) } else { (mean_below(LONG), LONG) };
        let dt = Self::new(traces, Clock::Every(dt))?.dt;

        let steps = |interval: f64, most: f64| {
            if interval < long * dt { 1.0 } else { (interval / dt).round().min(most) }
        };
        let room = 4.0 * intervals.len() as f64 + 1e6;
        let fits = |&most: &f64| {
            intervals.iter().map(|&interval| steps(interval, most)).sum::<f64>() <= room
        };
        let most = [f64::INFINITY, 4096.0, 64.0].into_iter().find(fits).unwrap_or(4.0);
        let timed = !regular || most.is_finite();

        let lay = |(trace, times): (&&dyn Samples, &&[f64])| {
            let mut slots = filled(0, times.len())?;
            for k in 1..times.len() {
                slots[k] = slots[k - 1] + steps(times[k] - times[k - 1], most) as usize;
            }
            let len = slots.last().map_or(0, |last| last + 1);
            let mut values = filled(f64::NAN, len)?;
            trace.scan(0..trace.len(), |start, block| {
                block.iter().zip(&slots[start..]).for_each(|(&z, &slot)| values[slot] = z);
            })?;
            let mut intervals = filled(1.0, if timed { len } else { 0 })?;
            for k in (1..times.len()).filter(|_| timed) {
                let span = &mut intervals[slots[k - 1] + 1..=slots[k]];
                span.fill(((times[k] - times[k - 1]) / dt / span.len() as f64).clamp(1e-12, 1e100));
            }
            Ok(Laid { values, intervals, slots })
        };
        let laid = traces.iter().zip(times).map(lay).collect::<Result<_>>()?;
        Ok(Self { given: traces, laid, dt, timed })
    }

    pub fn traces(&self) -> Vec<&dyn Samples> {
        match self.laid.is_empty() {
            true => self.given.to_vec(),
            false => self.laid.iter().map(|laid| &laid.values as _).collect(),
        }
    }

    /// `traces`, which lie on this grid, each followed by its intervals if the grid is `timed`.
    pub fn columns<'b>(&'b self, traces: &[&'b dyn Samples]) -> Vec<&'b dyn Samples> {
        match self.timed {
            true => {
                traces.iter().zip(&self.laid).flat_map(|(&z, laid)| [z, &laid.intervals]).collect()
            }
            false => traces.to_vec(),
        }
    }

    /// Has `fill` write a value for every slot, and keeps in `out` those of the given samples.
    pub fn collect<T: Copy + Default>(
        &self,
        out: &mut [T],
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<()> {
        if self.laid.is_empty() {
            return fill(out);
        }
        let mut all = filled(T::default(), self.laid.iter().map(|laid| laid.values.len()).sum())?;
        fill(&mut all)?;
        let (mut out, mut offset) = (out.iter_mut(), 0);
        for laid in &self.laid {
            laid.slots.iter().zip(&mut out).for_each(|(slot, out)| *out = all[offset + slot]);
            offset += laid.values.len();
        }
        Ok(())
    }
}

fn checked_intervals(traces: &[&dyn Samples], times: &[&[f64]]) -> Result<Vec<f64>> {
    let (given, needed) = (times.len(), traces.len());
    ensure!(given == needed, Parameter, "there are {needed} traces but {given} sets of times");
    let mut intervals = filled(0.0, times.iter().map(|times| times.len().saturating_sub(1)).sum())?;
    let mut unset = intervals.iter_mut();
    for (trace, times) in traces.iter().zip(times) {
        let (given, needed) = (times.len(), trace.len());
        ensure!(given == needed, Data, "a trace has {needed} samples but {given} timestamps");
        for ((k, pair), interval) in times.windows(2).enumerate().zip(&mut unset) {
            *interval = pair[1] - pair[0];
            let rising = interval.is_finite() && *interval > 0.0;
            ensure!(
                rising,
                Data,
                "the timestamps must rise, but go from {} to {} at index {}",
                pair[0],
                pair[1],
                k + 1
            );
        }
    }
    ensure!(!intervals.is_empty(), Data, "an interval needs at least two timestamps");
    Ok(intervals)
}
