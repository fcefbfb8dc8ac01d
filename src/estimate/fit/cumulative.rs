//! The path `X` given in place of its increments.

use crate::error::ensure;
use crate::estimate::excerpt::{probes, quantile};
use crate::estimate::survey::Survey;
use crate::{Result, Samples};

const SHORTEST: usize = 256;
const PROBES: usize = 500;

/// Refuses a trace that keeps wandering further at every lag. A signal that stays near two levels
/// stops doing so, whatever its filter, long before the lag is a good part of its length.
pub(super) fn refuse(traces: &[&dyn Samples], survey: &Survey) -> Result<()> {
    let Some(&trace) = traces.iter().max_by_key(|trace| trace.len()) else { return Ok(()) };
    let len = trace.len();
    if len < SHORTEST {
        return Ok(());
    }
    let traces = [trace];
    let distances =
        |lag: usize, count: usize| probes(&traces, count, [0, lag]).map(|[a, b]| (b - a).abs());
    // A random walk spreads over about 0.4 √n of its steps, and a path with a slope further still.
    let far = |step: f64| survey.sd() > 0.15 * (len as f64).sqrt().max(120.0) * step;
    if distances(1, 16).filter(|&step| far(step)).count() < 3 {
        return Ok(());
    }
    // The median distance at each lag, and how far beyond it the greater distances lie.
    let lags = std::iter::successors(Some(1), |lag| Some(4 * lag))
        .take_while(|&lag| lag <= 64.max(len / 32));
    let spread = |lag: usize| {
        let mut all: Vec<f64> = distances(lag, PROBES).collect();
        let median = quantile(&mut all, 0.5);
        (median, quantile(&mut all, 0.97) / median)
    };
    let (typical, tails): (Vec<f64>, Vec<f64>) = lags.map(spread).unzip();
    // Four times the lag takes a random walk twice as far, and a slope about four times; the tails
    // of noiseless edges grow much faster.
    let steadily = typical.windows(2).all(|pair| (1.3..30.0).contains(&(pair[1] / pair[0])));
    // Between two levels, a long lag gives either noise or a whole step of two deviations or more.
    let last = typical[typical.len() - 1];
    let jumpless = last < 1.5 * survey.sd() && tails.iter().rev().take(2).all(|&tail| tail < 4.5);
    // Nor may the wandering end soon after the longest lag, as it does with hum.
    let longest = 4f64.powi(typical.len() as i32 - 1);
    let goes_on = survey.sd() > 0.2 * (len as f64 / longest).sqrt() * last;
    ensure!(
        !(far(typical[0]) && steadily && (jumpless && goes_on || climbs(trace, survey))),
        Data,
        "the trace wanders ever further, like the cumulative path X and not its increments; \
         convert it with z = np.diff(X) / dt. If it is a signal on a steep baseline, pass drift=True"
    );
    Ok(())
}

/// Whether the trace runs from one end of its range to the other, and takes its time on the way.
fn climbs(trace: &dyn Samples, survey: &Survey) -> bool {
    let traces = [trace];
    let heights = probes(&traces, PROBES, [0]).map(|[z]| (z - survey.lowest) / survey.range());
    let heights: Vec<f64> = heights.collect();
    let between = heights.iter().filter(|height| (0.25..0.75).contains(*height)).count();
    let crosses = heights.first().zip(heights.last()).is_some_and(|(a, b)| (a - b).abs() > 0.9);
    crosses && 8 * between > heights.len()
}
