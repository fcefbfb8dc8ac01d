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
    let typical = |lag: usize| quantile(&mut distances(lag, PROBES).collect::<Vec<_>>(), 0.5);
    let lags = std::iter::successors(Some(1), |lag| Some(4 * lag))
        .take_while(|&lag| lag <= 64.max(len / 64));
    let typical: Vec<f64> = lags.map(typical).collect();
    let (first, last) = (typical[0], typical[typical.len() - 1]);
    let longest = 4f64.powi(typical.len() as i32 - 1);
    // Four times the lag takes a random walk twice as far, and a slope about four times;
    // the tails of noiseless edges grow much faster.
    let steadily = typical.windows(2).all(|pair| (1.3..30.0).contains(&(pair[1] / pair[0])));
    // A jump between two levels would be two standard deviations or more.
    let grows = steadily && last > 4.5 * first && last < 1.5 * survey.sd();
    // Nor may the wandering end soon after the longest lag, as it does with hum.
    let goes_on = survey.sd() > 0.2 * (len as f64 / longest).sqrt() * last;
    ensure!(
        !(far(first) && grows && goes_on),
        Data,
        "the trace wanders ever further, like the cumulative path X and not its increments; \
         convert it with z = np.diff(X) / dt. If it is a signal on a steep baseline, pass drift=True"
    );
    Ok(())
}
