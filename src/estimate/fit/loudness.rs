//! Noise whose size changes with time, or from one pooled trace to the next.
//!
//! Under one noise level, the excursions of the loud parts pass for brief dwells. So the recording
//! is sorted into parts of like noise, each is fitted by itself, and their rates are pooled.

use std::collections::BTreeMap;

use super::{Fit, FitOptions, NoiseKind};
use crate::estimate::blocks;
use crate::estimate::cleanup::Cleanup;
use crate::estimate::pool::Pool;
use crate::estimate::survey::Survey;
use crate::model::Data;
use crate::samples::{Stretch, borrowed};
use crate::{Error, Result, Samples, Status};

/// The recording is cut into about this many bins, each judged by two probes of so many samples.
const BINS: usize = 48;
const PROBE: usize = 256;
const FEWEST_BINS: usize = 8;
/// With fewer switches, the noise of each state would pass for a change with time.
const FEWEST_SWITCHES: f64 = 60.0;
/// Below the first step over the noise, the two states may be nothing but such a change. Above the
/// second, none matters.
const WEAK: f64 = 0.5;
const CLEAR: f64 = 12.0;
/// The first is higher for a misfit, or a step of fewer than so many standard errors.
const SHAKY: (f64, f64) = (1.5, 6.0);
/// The parts with rates must hold this share of all that are no louder, and this many times the
/// samples of those without.
const SHOWING: (f64, f64) = (0.7, 0.25);
/// The log-noise must vary by this sd, and by this many times what chance gives.
const VARIED: (f64, f64) = (0.1, 2.0);
/// The range of the log-noise within one part.
const ALIKE: f64 = 0.26;
/// A bin beside noise this much louder may hold some of it, and is left out.
const SUDDEN: f64 = 0.6;
/// A part's rates or levels differ from this many standard errors, and this share of rate or step.
const DIFFERENT: (f64, f64) = (4.0, 0.2);
/// A part this many times as noisy as the rest stays set aside, if it has been taken for a burst.
const DROWNED: f64 = 3.0;
/// The reported noise is not exceeded by this share of the samples.
const COVERED: f64 = 0.75;

/// The default fit of some stretches, with no search for changes of the noise.
type Fitter<'a> = &'a dyn Fn(&[&dyn Samples], &FitOptions) -> Result<Fit>;

/// The fit to use in place of `whole`, which is that of these traces, if their noise varies.
pub(super) fn in_parts(
    whole: &Fit,
    raw: &[&dyn Samples],
    options: &FitOptions,
    fit: Fitter<'_>,
) -> Result<Option<Fit>> {
    let can_vary = blocks::count(raw, 2 * PROBE) >= FEWEST_BINS
        && options.is_searching()
        && options.noise_sd.is_none()
        && !matches!(whole.noise, NoiseKind::Binary | NoiseKind::Counts);
    if !can_vary {
        return Ok(None);
    }
    let is_explained = whole.noise == NoiseKind::PerState && whole.status == Status::Ok;
    let is_shaky =
        whole.status != Status::Ok || whole.step().value.abs() < SHAKY.1 * whole.step().se;
    let weak = if is_shaky { SHAKY.0 } else { WEAK };
    let is_weak = whole.model.is_none() || whole.snr().value < weak && !is_explained;
    if !(is_weak || whole.switches().value > FEWEST_SWITCHES && whole.snr().value < CLEAR) {
        return Ok(None);
    }
    // The loud parts may have passed for spikes or drift, so the raw traces come first.
    let fits = fit_parts(raw, options, fit)?;
    let is_clean = fits.iter().all(|fit| fit.cleanup.is_slight(fit.n_samples));
    let has_spikes = fits.iter().any(|fit| fit.cleanup.has_set_aside());
    // The model of a far louder part would find few of the quiet parts' events.
    let is_drowned = |joined: &Fit| {
        whole.cleanup.bursts > 0
            && whole.status == Status::Ok
            && DROWNED * joined.snr().value < whole.snr().value
    };
    let mut joined = conclude(fits, is_weak, options.equal_rates)
        .filter(|joined| is_clean && !is_drowned(joined));
    let mut cleanup = Cleanup::default();
    if joined.is_some() && has_spikes {
        cleanup.set_aside_far(raw)?;
    }
    if joined.is_none() && !(is_clean && whole.cleanup.is_empty()) {
        cleanup = whole.cleanup.clone();
        // A baseline for each part would move its levels.
        let off = Some(false);
        let own = FitOptions { hum: off, drift: off, offsets: off, ..*options };
        let fits = fit_parts(&borrowed(&cleanup.lazily(raw)), &own, fit)?;
        joined = conclude(fits, is_weak, options.equal_rates);
    }
    let Some(mut joined) = joined else { return Ok(None) };
    let cleaned = cleanup.lazily(raw);
    let cleaned = borrowed(&cleaned);
    if let Some(model) = &joined.model {
        joined.loglik = model.totals::<0>(Data::even(&cleaned))?.loglik;
    }
    let survey = Survey::checked(&cleaned)?;
    let (n_samples, moments) = (survey.seen, [survey.mean, survey.sd()]);
    Ok(Some(Fit { n_samples, n_traces: raw.len(), moments, cleanup, ..joined }))
}

/// From quiet to loud, but for parts that cannot be fitted.
fn fit_parts(traces: &[&dyn Samples], options: &FitOptions, fit: Fitter<'_>) -> Result<Vec<Fit>> {
    let fits = parts(traces).into_iter().map(|part| fit(&borrowed(&part), options));
    fits.filter(|fit| !matches!(fit, Err(Error::Data(_)))).collect()
}

/// What the parts say together. That they show no signal counts only if the whole `is_weak`.
fn conclude(fits: Vec<Fit>, is_weak: bool, equal_rates: bool) -> Option<Fit> {
    // A signal that shows in a loud part shows in the quieter ones too.
    let has_rates = |fit: &Fit| fit.cov()[0][0].is_finite();
    let quieter = samples(&fits[..fits.iter().rposition(has_rates).map_or(0, |last| last + 1)]);
    let (sure, unsure): (Vec<_>, Vec<_>) = fits.into_iter().partition(has_rates);
    let shows = samples(&sure) > f64::max(SHOWING.0 * quieter, SHOWING.1 * samples(&unsure));
    // A slope within a part passes for a few switches.
    if shows && sure.iter().map(|fit| fit.switches().value).sum::<f64>() > FEWEST_SWITCHES {
        return join(&sure, equal_rates);
    }
    unsure.into_iter().filter(|_| is_weak).max_by_key(|fit| fit.n_samples)
}

fn samples(fits: &[Fit]) -> f64 {
    fits.iter().map(|fit| fit.n_samples as f64).sum()
}

/// The stretches of each level of noise, from quiet to loud. None if the noise is steady.
fn parts<'a>(traces: &[&'a dyn Samples]) -> Vec<Vec<Stretch<'a>>> {
    let length = (blocks::count(traces, 1) / BINS).max(2 * PROBE);
    let cut = |&of: &&'a dyn Samples| {
        let count = (of.len() / length).max(1);
        let edge = move |k: usize| of.len() * k / count;
        (0..count).map(move |k| Stretch { of, start: edge(k), len: edge(k + 1) - edge(k) })
    };
    let probed = traces.iter().flat_map(cut).map(|bin| (bin, [0, 1].map(|k| log_noise(&bin, k))));
    let bins: Vec<_> = probed.filter(|(_, [first, second])| (first + second).is_finite()).collect();

    let mean = |of: &dyn Fn([f64; 2]) -> f64| {
        bins.iter().map(|bin| of(bin.1)).sum::<f64>() / bins.len() as f64
    };
    let centre = mean(&|[a, b]| (a + b) / 2.0);
    let shared = mean(&|[a, b]| (a - centre) * (b - centre));
    let chance = mean(&|[a, b]| (a - b).powi(2) / 4.0);
    if bins.len() < FEWEST_BINS || shared.sqrt().max(0.0) < VARIED.0.max(VARIED.1 * chance.sqrt()) {
        return Vec::new();
    }
    let mut parts = BTreeMap::<i32, Vec<Stretch<'a>>>::new();
    for (k, &(bin, [first, second])) in bins.iter().enumerate() {
        let before = bins[..k].last().filter(|before| before.0.is_followed_by(&bin));
        let after = bins.get(k + 1).filter(|after| bin.is_followed_by(&after.0));
        let near = before.map(|bin| bin.1[1]).into_iter().chain(after.map(|bin| bin.1[0]));
        if near.fold(first.max(second), f64::max) > first.min(second) + SUDDEN {
            continue;
        }
        let part = parts.entry((((first + second) / 2.0 - centre) / ALIKE).floor() as i32);
        let part = part.or_default();
        match part.last_mut().filter(|before| before.is_followed_by(&bin)) {
            Some(before) => before.len += bin.len,
            None => part.push(bin),
        }
    }
    parts.into_values().collect()
}

/// In one `half` of a bin, from the roots of the changes between samples, which jumps hardly move.
fn log_noise(bin: &Stretch<'_>, half: usize) -> f64 {
    let mut probe = [0.0; PROBE];
    let probe = &mut probe[..PROBE.min(bin.len / 2)];
    bin.read(half * (bin.len / 2) + (bin.len / 2 - probe.len()) / 2, probe);
    let changes = probe.windows(2).map(|pair| (pair[1] - pair[0]).abs()).filter(|x| !x.is_nan());
    let (sum, count) = changes.fold((0.0, 0.0), |(sum, count), x| (sum + x.sqrt(), count + 1.0));
    2.0 * f64::ln(sum / count)
}

/// A loud part's fit with the rates of all, unless it is the signal that differs between them.
fn join(fits: &[Fit], equal_rates: bool) -> Option<Fit> {
    let pools = fits.iter().map(|fit| Pool::of(fit, equal_rates));
    let pool = pools.reduce(|past, next| next.after(past, equal_rates))?;
    let rates = pool.evidence.anchor;
    let differs = |fit: &Fit| {
        fit.rates().iter().zip(rates).any(|(own, all)| {
            (own.value / all).ln().abs() > DIFFERENT.1.max(DIFFERENT.0 * own.se / own.value)
        })
    };
    let noise = |fit: &Fit| fit.step().value / fit.snr().value;
    let (quiet, loud) = (noise(fits.first()?), noise(fits.last()?));
    if fits.iter().any(differs) || fits.len() > 1 && loud < VARIED.0.exp() * quiet {
        return None;
    }
    let mut left = COVERED * samples(fits);
    let covers = |fit: &&Fit| {
        left -= fit.n_samples as f64;
        left <= 0.0
    };
    let mut joined = fits.iter().find(covers)?.clone();
    let is_shifted = |fit: &Fit| {
        fit.levels().iter().zip(joined.levels()).any(|(own, loud)| {
            let chance = DIFFERENT.0 * own.se.hypot(loud.se);
            (own.value - loud.value).abs() > chance.max(DIFFERENT.1 * joined.step().value)
        })
    };
    if fits.iter().any(is_shifted) {
        return None;
    }
    joined.model.as_mut()?.rates = rates;
    (joined.status, joined.message) = pool.verdict();
    let cov = pool.evidence.step(equal_rates).cov;
    for (p, row) in joined.covariance.iter_mut().enumerate() {
        for (q, entry) in row.iter_mut().enumerate().filter(|&(q, _)| p.min(q) < 2) {
            *entry = if p.max(q) < 2 { cov[p][q] } else { 0.0 };
        }
    }
    joined.findings.push(
        "The size of the noise changes, so parts of like noise were fitted apart and their rates \
         pooled. The levels and noise are those of a loud part."
            .into(),
    );
    Some(joined)
}
