//! Whittle's fit of an aliased Lorentzian on a white floor, and on 1/f noise where that shows.
//!
//! The model is the *expected* periodogram, window and gaps included, so short segments cause no
//! bias. Its parameters are the logarithms of the rate per sample, of the power at zero frequency
//! and of the power at Nyquist's. That keeps the spectrum positive but lets the floor go negative,
//! as it does for integrated samples with little noise. The fourth is the size of the 1/f noise.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use realfft::RealFftPlanner;

use super::CONVINCING;
use super::bands::lines;
use super::welch::{MAX_GROUPS, Periodogram, Powers, band_means};
use crate::Result;
use crate::mest::linear::{dot, sum};
use crate::mest::newton::{self, Quadratic, Safeguards};
use crate::mest::{Bandwidth, LongRunOptions, long_run_cov, sandwich};
use crate::parallel::check_interrupt;

/// The highest rate tried, per sample; the Lorentzian is then flat to 1%.
const FASTEST: f64 = 6.0;
/// Under a Hann window, this many bins of a disjoint segment are as good as one independent value.
const BINS_PER_VALUE: f64 = 1.1;
/// The bandwidth across groups: neighbours overlap, and share what the signal remembers.
pub(super) const REACH: f64 = 2.5;
/// A misfit counts from this many standard errors, if it is also this share of the power.
const MISFIT: (f64, f64) = (4.5, 0.02);
/// The log-likelihood that 1/f noise must gain to be kept.
const FLICKERING: f64 = 2.5;
/// At its corner, a Lorentzian must be this many times the 1/f noise, and allowing for that noise
/// may raise its rate by this factor.
const PROMINENT: f64 = 5.0;
const RAISED: f64 = 1.15;

/// A fit to one range of frequencies.
pub(super) struct Lorentzian {
    params: DVector<f64>,
    /// The frequency bins that were fitted.
    pub bins: Range<usize>,
    /// The standard error of the log rate.
    pub relative_error: f64,
    /// The power of the 1/f noise, times the frequency in cycles a sample.
    pub flicker: f64,
    loglik: f64,
    /// The gain in log-likelihood over the noise alone; zero unless the spectrum falls.
    pub evidence: f64,
    /// Whether every octave agrees with the fit.
    pub adequate: bool,
    pub converged: bool,
}

impl Lorentzian {
    /// λ + μ, per sample.
    pub fn rate(&self) -> f64 {
        self.params[0].exp()
    }

    /// The power at zero frequency, without any 1/f noise.
    pub fn plateau(&self) -> f64 {
        self.params[1].exp()
    }
}

pub(super) struct Whittle<'a> {
    periodogram: &'a Periodogram,
    bands: &'a [Range<usize>],
    observed: Vec<f64>,
    /// The number of independent values in each band.
    values: Vec<f64>,
    /// The same for the fit in hand: zero outside its range.
    weights: Vec<f64>,
    /// The bands that hold a spectral line.
    lines: Vec<bool>,
    /// In each bin and each band, 1/f noise that just reaches the periodogram.
    flicker: [Vec<f64>; 2],
    fourier: Powers,
    /// For each log rate tried, by its bits, the shape and the shape's slope in each band.
    shapes: BTreeMap<u64, [Vec<f64>; 2]>,
}

impl<'a> Whittle<'a> {
    /// `periodogram` was made with `bands`, from `n` samples.
    pub fn new(periodogram: &'a Periodogram, bands: &'a [Range<usize>], n: usize) -> Self {
        let segment = periodogram.lag_window.len();
        let concentration: f64 = periodogram.groups.iter().map(|g| g.share * g.share).sum();
        let filled = 1.0 / (concentration * (2 * n / segment - 1).min(MAX_GROUPS) as f64);
        let per_bin = filled.min(1.0) * (n / segment) as f64 / BINS_PER_VALUE;
        let values: Vec<f64> = bands.iter().map(|band| band.len() as f64 * per_bin).collect();
        let observed = band_means(&periodogram.power, bands);
        // The first bin also gathers what is slower than a segment.
        let slower = ((n / segment) as f64).ln() / 3.0;
        let shape = |k: usize| if k > 1 { 1.0 / k as f64 } else { 1.0 + slower };
        let room = bands.iter().zip(&observed).map(|(band, power)| power / shape(band.start));
        let size = room.fold(f64::INFINITY, f64::min);
        let flicker: Vec<f64> = (0..=segment / 2).map(|k| size * shape(k)).collect();
        let in_bands = band_means(&flicker, bands);
        Self {
            periodogram,
            flicker: [flicker, in_bands],
            bands,
            lines: lines(&observed, &values),
            observed,
            weights: Vec::new(),
            values,
            fourier: Powers::new(&RealFftPlanner::new().plan_fft_forward(segment)),
            shapes: BTreeMap::new(),
        }
    }

    /// In each bin, the Lorentzian scaled to fall from 1 to 0, and its slope in the log rate.
    fn shape(&mut self, rate: f64) -> Result<[Vec<f64>; 2]> {
        check_interrupt()?;
        let (lag_window, decay) = (&self.periodogram.lag_window, (-rate).exp());
        let mut transform = |factor: &dyn Fn(f64) -> f64| -> Result<Vec<f64>> {
            let mut correlation = 1.0;
            self.fourier.input.fill(0.0);
            for lag in 1..lag_window.len().min((45.0 / rate) as usize + 2) {
                correlation *= decay;
                self.fourier.input[lag] = 2.0 * correlation * lag_window[lag] * factor(lag as f64);
            }
            Ok(self.fourier.transform()?.iter().map(|x| x.re).collect())
        };
        let (mut shape, mut slope) = (transform(&|_| 1.0)?, transform(&|lag| -lag)?);
        // The Lorentzian of unit variance runs from coth(rate/2) down to tanh(rate/2).
        let (low, sinh, cosh) = ((rate / 2.0).tanh(), rate.sinh(), rate.cosh());
        for (shape, slope) in shape.iter_mut().zip(&mut slope) {
            let above = 1.0 + *shape - low;
            *slope = rate * ((*slope - (1.0 - low * low) / 2.0) * sinh + above * cosh) / 2.0;
            *shape = (above * sinh / 2.0).clamp(0.0, 1.0);
        }
        Ok([shape, slope])
    }

    /// The fitted power in each bin.
    pub fn curve(&mut self, fit: &Lorentzian) -> Result<Vec<f64>> {
        let ([shape, _], top, bottom) =
            (self.shape(fit.rate())?, fit.params[1].exp(), fit.params[2].exp());
        let power = |(share, slow)| top * share + bottom * (1.0 - share) + fit.params[3] * slow;
        Ok(shape.into_iter().zip(&self.flicker[0]).map(power).collect())
    }

    /// For each band, the expected power and the gradient of its logarithm.
    fn expected(&mut self, params: &DVector<f64>) -> Result<Vec<(f64, [f64; 4])>> {
        let key = params[0].to_bits();
        if !self.shapes.contains_key(&key) {
            let shapes = self.shape(params[0].exp())?;
            self.shapes.insert(key, shapes.map(|bins| band_means(&bins, self.bands)));
        }
        let ([shape, slope], top, bottom) = (&self.shapes[&key], params[1].exp(), params[2].exp());
        let band = |b: usize| {
            let parts = [
                (top - bottom) * slope[b],
                top * shape[b],
                bottom * (1.0 - shape[b]),
                self.flicker[1][b],
            ];
            let power = parts[1] + parts[2] + params[3] * parts[3];
            (power, parts.map(|part| part / power))
        };
        Ok((0..shape.len()).map(band).collect())
    }

    /// The log-likelihood, measured from that of a perfect fit so that it has no unit.
    fn quadratic(&mut self, params: &DVector<f64>) -> Result<Quadratic> {
        let (mut value, mut gradient, mut information) =
            (0.0, DVector::zeros(4), DMatrix::zeros(4, 4));
        for (b, (power, slopes)) in self.expected(params)?.into_iter().enumerate() {
            let (weight, ratio) = (self.weights[b], (self.observed[b] / power).max(1e-300));
            value += weight * (ratio.ln() + 1.0 - ratio);
            for i in 0..4 {
                gradient[i] += weight * (ratio - 1.0) * slopes[i];
                (0..4).for_each(|j| information[(i, j)] += weight * slopes[i] * slopes[j]);
            }
        }
        Ok(Quadratic { value, gradient, information })
    }

    /// Fits the bands within `bins` that hold no line.
    pub fn fit(&mut self, bins: Range<usize>) -> Result<Lorentzian> {
        let plain = self.climb(&bins, 0.0)?;
        let Quadratic { gradient, information, .. } = self.quadratic(&plain.params)?;
        let promise =
            newton::step(&information, &gradient).map_or(0.0, |step| step[3] * gradient[3]);
        if plain.adequate && (gradient[3] < 0.0 || promise < FLICKERING) {
            return Ok(plain);
        }
        let wider = self.climb(&bins, f64::INFINITY)?;
        if !(wider.adequate && wider.loglik > plain.loglik + FLICKERING) {
            return Ok(plain);
        }
        // Otherwise the 1/f noise may stand in for the signal, and the Lorentzian for a filter.
        let stands_out = wider.plateau() / 2.0 > PROMINENT * wider.flicker * TAU / wider.rate();
        let sound =
            stands_out && wider.rate() < RAISED * plain.rate() || wider.evidence <= CONVINCING;
        Ok(if sound { wider } else { Lorentzian { adequate: false, ..plain } })
    }

    /// From the best of a ladder of rates, with at most this much `flicker`.
    fn climb(&mut self, bins: &Range<usize>, flicker: f64) -> Result<Lorentzian> {
        let first = self.bands.partition_point(|band| band.start < bins.start);
        let last = self.bands.partition_point(|band| band.end <= bins.end) - 1;
        let weight = |b: usize| {
            if (first..=last).contains(&b) && !self.lines[b] { self.values[b] } else { 0.0 }
        };
        self.weights = (0..self.bands.len()).map(weight).collect();
        let slowest = 0.5 / self.periodogram.lag_window.len() as f64;
        let mean = dot(&self.weights, &self.observed) / sum(&self.weights);
        let level = mean.max(f64::MIN_POSITIVE).ln();
        let guards = |rates: (f64, f64), tolerance| Safeguards {
            bounds: vec![
                rates,
                (level - 30.0, level + 30.0),
                (level - 30.0, level + 30.0),
                (0.0, flicker),
            ],
            longest_step: 2.0,
            tolerance,
            max_evaluations: 100,
            secant: true,
        };
        let ends = [first, last].map(|b| self.observed[b].ln());
        let mut noise = self.quadratic(&DVector::from_vec(vec![0.0, level, level, 0.0]))?.value;
        let mut objective = |params: &DVector<f64>| self.quadratic(params);
        let (mut rung, mut best) = (FASTEST.ln() - 0.5, (f64::NEG_INFINITY, DVector::zeros(4)));
        while rung > slowest.ln() {
            let start = DVector::from_vec(vec![rung, ends[0], ends[1], 0.0]);
            let summit = newton::maximize(&mut objective, start, &guards((rung, rung), 0.1))?;
            // On the top rung the Lorentzian is all but flat.
            if flicker > 0.0 && best.0.is_infinite() {
                noise = summit.value;
            }
            if summit.value > best.0 {
                best = (summit.value, summit.params);
            }
            rung -= 1.25;
        }
        let free = guards((slowest.ln(), FASTEST.ln()), 1e-8);
        let summit = newton::maximize(&mut objective, best.1, &free)?;
        let expected = self.expected(&summit.params)?;
        let count = 3 + usize::from(flicker > 0.0);
        let information = summit.last.1.information.view((0, 0), (count, count));
        Ok(Lorentzian {
            bins: self.bands[first].start..self.bands[last].end,
            relative_error: self.relative_error(&expected, &information.into())?,
            flicker: summit.params[3] * self.flicker[0][2] * 2.0
                / self.periodogram.lag_window.len() as f64,
            loglik: summit.value,
            evidence: if summit.params[1] > summit.params[2] { summit.value - noise } else { 0.0 },
            adequate: self.is_adequate(&expected),
            converged: summit.converged,
            params: summit.params,
        })
    }

    /// What group `g` adds to `observed / expected − 1` in band `b`.
    fn residual(&self, g: usize, b: usize, expected: f64) -> f64 {
        let group = &self.periodogram.groups[g];
        group.power[b] / expected - group.share
    }

    /// The signal is not Gaussian, so the error comes from the scatter of the groups' scores.
    fn relative_error(
        &self,
        expected: &[(f64, [f64; 4])],
        information: &DMatrix<f64>,
    ) -> Result<f64> {
        let groups = self.periodogram.groups.len();
        let mut scores = DMatrix::zeros(groups, information.nrows());
        for g in 0..groups {
            for (b, (power, slopes)) in expected.iter().enumerate() {
                let residual = self.weights[b] * self.residual(g, b, *power);
                (0..information.nrows()).for_each(|i| scores[(g, i)] += residual * slopes[i]);
            }
        }
        let options = LongRunOptions {
            bandwidth: Bandwidth::Fixed(REACH),
            prewhiten: 0,
            ..Default::default()
        };
        // The fit has made the scores sum to zero, which hides some of their scatter.
        let n = groups as f64;
        let meat = long_run_cov(scores, &options)?.cov * (n * n / (n - 3.0 * REACH).max(1.0));
        Ok(sandwich(information, &meat).map_or(f64::INFINITY, |cov| cov[(0, 0)].sqrt()))
    }

    fn is_adequate(&self, expected: &[(f64, [f64; 4])]) -> bool {
        let all: Vec<usize> = (0..expected.len()).filter(|&b| self.weights[b] > 0.0).collect();
        let octave = |b: usize| self.bands[b].start.ilog2();
        all.chunk_by(|&a, &b| octave(a) == octave(b)).all(|bands| {
            let values: f64 = bands.iter().map(|&b| self.weights[b]).sum();
            let (mut excess, mut variance) = (0.0, 0.0);
            for g in 0..self.periodogram.groups.len() {
                let parts =
                    bands.iter().map(|&b| self.weights[b] * self.residual(g, b, expected[b].0));
                let part = parts.sum::<f64>() / values;
                excess += part;
                variance += part * part;
            }
            // Take out what the excess itself adds, but never go below Gaussian scatter.
            variance -= excess * excess / self.periodogram.groups.len() as f64;
            excess.abs() < (MISFIT.0 * variance.max(1.0 / values).sqrt()).max(MISFIT.1)
        })
    }
}
