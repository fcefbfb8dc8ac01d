//! The power spectrum of a trace, and the total rate λ + μ that its corner gives.

mod bands;
pub(crate) mod welch;
mod whittle;

use std::f64::consts::TAU;

use crate::error::{ensure, positive};
use crate::estimate::cleanup::Cleanup;
use crate::estimate::scales::{Scale, scales};
use crate::estimate::survey::Survey;
use crate::mest::student_critical_value;
use crate::{Result, Samples, Status};
use bands::bands;
use welch::{LONGEST_SEGMENT, Periodogram};
use whittle::{Lorentzian, REACH, Whittle};

const SHORTEST_SEGMENT: usize = 16;
/// Errors need at least this many disjoint segments.
const FEWEST_SEGMENTS: usize = 8;
/// A segment of this many correlation times loses little of what the trace knows.
const RESOLVED: f64 = 24.0;
/// White noise gains this much log-likelihood from a Lorentzian less than once in a thousand.
const CONVINCING: f64 = 9.0;

/// An averaged periodogram, with a Lorentzian on a white floor fitted to it.
#[derive(Clone, Debug)]
pub struct Spectrum {
    /// In cycles per unit of time, from the first bin up to Nyquist's frequency.
    pub frequencies: Vec<f64>,
    /// The one-sided power spectral density, in squared units of the samples per unit frequency.
    pub psd: Vec<f64>,
    /// The fit, as the window and the gaps let it be seen.
    pub fitted_psd: Vec<f64>,
    /// λ + μ; NaN if the spectrum shows no corner.
    pub total_rate: f64,
    /// Its sandwich standard error.
    pub total_rate_se: f64,
    /// How well that error is itself known; the interval allows for it.
    pub degrees_of_freedom: f64,
    /// The frequencies fitted: fewer than all if a filter or drift is in the way.
    pub band: [f64; 2],
    /// The number of samples in a segment.
    pub segment: usize,
    /// Whether the Lorentzian describes the spectrum.
    pub status: Status,
    /// The cause of a status other than `Ok`, and what to try.
    pub message: &'static str,
}

impl Spectrum {
    /// The frequency at which the Lorentzian has fallen by half: `(λ + μ) / 2π`.
    pub fn corner_frequency(&self) -> f64 {
        self.total_rate / TAU
    }

    /// An interval for λ + μ with coverage `level`, symmetric in its logarithm.
    pub fn total_rate_ci(&self, level: f64) -> Result<[f64; 2]> {
        let critical = student_critical_value(level, self.degrees_of_freedom)?;
        let factor = (critical * self.total_rate_se / self.total_rate).exp();
        Ok([self.total_rate / factor, self.total_rate * factor])
    }
}

/// Estimates the spectrum of samples taken `dt` apart, and λ + μ from it.
///
/// No levels and no law of the noise are assumed, so 0/1 readouts will do. NaN is a gap. Unless
/// `segment` gives it, the length of a segment follows the corner.
///
/// ```
/// // Dwells of 1 to 40 samples, seen as 0 and 1.
/// let mut z: Vec<f64> = Vec::new();
/// (0..2000usize).for_each(|k| z.extend(vec![(k % 2) as f64; 1 + k * k % 41]));
/// let spectrum = hidden_telegraph::spectrum(&z, 1e-3, None)?;
/// let area = spectrum.psd.iter().sum::<f64>() * spectrum.frequencies[0];
/// assert!((area - 0.25).abs() < 0.03);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
pub fn spectrum(samples: &dyn Samples, dt: f64, segment: Option<usize>) -> Result<Spectrum> {
    let (n, dt) = (samples.len(), positive("dt", dt)?);
    let least = 2 * FEWEST_SEGMENTS * SHORTEST_SEGMENT;
    ensure!(n >= least, Data, "a spectrum needs at least {least} samples, not {n}");
    let survey = Survey::checked(&[samples])?;
    let mut cleanup = Cleanup::default();
    let hums = cleanup.subtract_lines_over(&[samples], 1)?;
    let cleaned = &cleanup.apply(&[samples])?[0];
    let scales = scales([cleaned as _].into_iter(), survey.mean, survey.sd())?;
    let mut found = search(&Trace { samples: cleaned, survey, scales }, dt, segment)?;
    if hums {
        found.psd = density(&Periodogram::new(samples, survey.mean, found.segment, &[])?.power, dt);
    }
    Ok(found)
}

/// A trace without its spectral lines.
struct Trace<'a> {
    samples: &'a dyn Samples,
    survey: Survey,
    scales: Vec<Scale>,
}

impl Trace<'_> {
    /// Whether long means move together more than `fit` allows on this `plateau`, by enough to
    /// raise the first bin.
    fn drifts(&self, fit: &Lorentzian, plateau: f64, segment: usize) -> bool {
        self.scales.iter().enumerate().any(|(level, scale)| {
            let len = (level as f64).exp2();
            // What the Lorentzian itself shares between neighbours, as a share of a mean's variance.
            let own = 0.5 / (fit.rate() * len);
            // Twice what the fitted 1/f noise would share between neighbours.
            let flicker = 4.0 * fit.flicker * scale.pairs.ln_1p();
            let shared = scale.covariance() * self.survey.sd().powi(2) - flicker;
            let excess = shared * len / plateau - own;
            // Hann's window puts a sixth of a segment's offset into the first bin.
            let matters = excess * segment as f64 / (6.0 * len) > 0.02;
            let chance = 3.5 / scale.pairs.sqrt() + 5.0 / scale.pairs;
            own < 0.25 && excess > chance && matters
        })
    }
}

/// The one-sided density, from the first bin on.
fn density(power: &[f64], dt: f64) -> Vec<f64> {
    power[1..].iter().map(|x| 2.0 * dt * x).collect()
}

/// The spectrum at the given length of segment, or at one that suits the corner.
fn search(trace: &Trace<'_>, dt: f64, segment: Option<usize>) -> Result<Spectrum> {
    let n = trace.samples.len();
    if let Some(segment) = segment {
        let longest = (n / FEWEST_SEGMENTS).min(LONGEST_SEGMENT);
        ensure!(
            (SHORTEST_SEGMENT..=longest).contains(&segment) && segment % 2 == 0,
            Parameter,
            "segment must be even and from {SHORTEST_SEGMENT} to {longest}, not {segment}"
        );
        return Ok(analyse(trace, dt, segment, true)?.0);
    }
    // Many short segments give the best errors, so lengthen them only as the corner demands.
    let within = |length: usize| 1 << length.clamp(SHORTEST_SEGMENT, LONGEST_SEGMENT).ilog2();
    let (mut segment, longest) =
        (within((n / 128).min(1 << 14)), within(n / (2 * FEWEST_SEGMENTS)));
    let mut narrowing = false;
    loop {
        let (found, fit) = analyse(trace, dt, segment, narrowing || segment == longest)?;
        let wanted = if fit.evidence <= CONVINCING || narrowing && !fit.adequate {
            longest
        } else if !fit.adequate {
            // A misfit is located best with many bins on both sides of the corner.
            narrowing = true;
            ((16.0 * RESOLVED / fit.rate()) as usize)
                .max(8 * segment)
                .min(longest / 2)
                .max(2 * segment)
        } else if fit.rate() * (segment as f64) < RESOLVED {
            (2.0 * RESOLVED / fit.rate()) as usize
        } else {
            segment
        };
        if wanted == segment || segment == longest {
            return Ok(found);
        }
        segment = within(wanted).min(longest);
    }
}

/// The spectrum for one segment length, and its fit, to part of the band if `narrowing` allows.
fn analyse(
    trace: &Trace<'_>,
    dt: f64,
    segment: usize,
    narrowing: bool,
) -> Result<(Spectrum, Lorentzian)> {
    let bands = bands(segment);
    let periodogram = Periodogram::new(trace.samples, trace.survey.mean, segment, &bands)?;
    let enough = periodogram.groups.len() >= FEWEST_SEGMENTS;
    ensure!(enough, Data, "the trace is nearly all gaps; pass the stretch that holds the samples");
    let total: f64 = periodogram.power.iter().sum();
    ensure!(
        total.is_normal(),
        Data,
        "the power is {total:?}: rescale the samples, or check that they vary"
    );

    let mut whittle = Whittle::new(&periodogram, &bands, trace.samples.len());
    let mut fit = whittle.fit(1..segment / 2)?;
    if narrowing && !fit.adequate {
        fit = narrow(&mut whittle, segment)?.unwrap_or(fit);
    }
    // With the first bin, the Lorentzian may have taken most of a drift for its own.
    let whole = fit.bins.start == 1 && fit.evidence > CONVINCING;
    if whole && trace.drifts(&fit, fit.plateau() / 4.0, segment) {
        let without = whittle.fit(2..fit.bins.end)?;
        if trace.drifts(&without, without.plateau(), segment) {
            fit = without;
        }
    }
    let (status, message) = verdict(&fit, segment);
    let rate =
        if matches!(status, Status::NoSwitching | Status::TooFast) { f64::NAN } else { fit.rate() };
    let spacing = 1.0 / (segment as f64 * dt);
    let found = Spectrum {
        frequencies: (1..=segment / 2).map(|k| k as f64 * spacing).collect(),
        psd: density(&periodogram.power, dt),
        fitted_psd: density(&whittle.curve(&fit)?, dt),
        total_rate: rate / dt,
        total_rate_se: fit.relative_error * rate / dt,
        degrees_of_freedom: periodogram.groups.len() as f64 / REACH,
        band: [fit.bins.start, fit.bins.end].map(|bin| bin as f64 * spacing),
        segment,
        status,
        message,
    };
    Ok((found, fit))
}

/// The widest part of the spectrum that is a Lorentzian, with a plateau and a tail to prove it.
/// A filter spoils the top of the spectrum and drift the bottom; the top goes first.
fn narrow(whittle: &mut Whittle<'_>, segment: usize) -> Result<Option<Lorentzian>> {
    for low in [1, 4, 8, 16, 32] {
        let mut found = None;
        let tops = (1..segment.ilog2()).map(|halvings| segment >> halvings);
        for top in tops.take_while(|&top| top >= (16 * low).max(32)) {
            let fit = whittle.fit(low..top)?;
            let corner = fit.rate() * segment as f64 / TAU;
            let tail = if found.is_some() || top == segment / 2 { 5.0 } else { 10.0 };
            let proven = corner > 1.5 * low as f64 && top as f64 > tail * corner;
            let usable = (fit.adequate && proven && fit.evidence > CONVINCING).then_some(fit);
            // Where octaves had to go, one more goes for the misfit that is too small to see.
            if found.is_some() || usable.is_some() && top == segment / 2 {
                return Ok(usable.or(found));
            }
            found = usable;
        }
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

fn verdict(fit: &Lorentzian, segment: usize) -> (Status, &'static str) {
    let vague = !(fit.relative_error < 1.0);
    if fit.evidence <= CONVINCING {
        let why = "The spectrum is flat, or falls only as 1/f: the signal is absent, too weak, or \
                   faster than the sampling. Record for longer, or faster.";
        (Status::NoSwitching, why)
    } else if fit.rate() > 3.0 || vague && fit.rate() > 0.5 {
        (Status::TooFast, "The corner lies above the frequencies sampled. Sample faster.")
    } else if fit.rate() * (segment as f64) < 1.0 || vague {
        let why = "The corner lies below the lowest frequency: there are too few switches, or the \
                   trace drifts. Record for longer; if this is a running sum, take its differences.";
        (Status::NoSwitching, why)
    } else if !fit.adequate {
        let why = "The spectrum is not one Lorentzian on a flat floor, so this is only an effective \
                   rate. Look at the spectrum for drift, hum, a filter or a second fluctuator.";
        (Status::NotTwoState, why)
    } else if fit.bins.start > 1 {
        let why = "The lowest frequencies hold more power than this Lorentzian, and were left out. \
                   If that is drift, the rate stands; if it is slower switching, record for longer.";
        (Status::NotTwoState, why)
    } else if !fit.converged {
        (Status::NotConverged, "The fit stopped short of its maximum. Try another segment length.")
    } else {
        (Status::Ok, "")
    }
}
