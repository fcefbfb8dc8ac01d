//! The path `X` given in place of its increments.

use crate::error::ensure;
use crate::estimate::survey::Survey;
use crate::{Result, Samples};

const SHORTEST: usize = 128;
const PROBES: usize = 200;

/// Refuses a trace that keeps wandering further at every lag. A signal that stays near two levels
/// stops doing so, whatever its filter, long before the lag is a good part of its length.
pub(super) fn refuse(traces: &[&dyn Samples], survey: &Survey) -> Result<()> {
    let Some(&trace) = traces.iter().max_by_key(|trace| trace.len()) else { return Ok(()) };
    let len = trace.len();
    if len < SHORTEST {
        return Ok(());
    }
    let distances = |lag: usize, probes: usize| {
        let at = move |index: usize| {
            let mut value = [0.0];
            trace.read(index, &mut value);
            value[0]
        };
        let starts = (0..probes).map(move |probe| (len - lag - 1) * probe / (probes - 1));
        starts.map(move |k| (at(k + lag) - at(k)).abs()).filter(|distance| !distance.is_nan())
    };
    // A random walk spreads over about 0.4 √n of its steps, and a path with a slope further still.
    let far = |step: f64| survey.sd() > 0.15 * (len as f64).sqrt().max(120.0) * step;
    if distances(1, 16).filter(|&step| far(step)).count() < 3 {
        return Ok(());
    }
    let typical = |lag: usize| {
        let mut all: Vec<f64> = distances(lag, PROBES).collect();
        all.sort_by(f64::total_cmp);
        all.get(all.len() / 2).copied().unwrap_or(f64::NAN)
    };
    let lags = std::iter::successors(Some(1), |lag| Some(4 * lag))
        .take_while(|&lag| lag <= 16.max(len / 64));
    let typical: Vec<f64> = lags.map(typical).collect();
    ensure!(
        !(far(typical[0]) && typical.windows(2).all(|pair| pair[1] > 1.3 * pair[0])),
        Data,
        "the trace wanders ever further, like the cumulative path X and not its increments; \
         convert it with z = np.diff(X) / dt"
    );
    Ok(())
}
