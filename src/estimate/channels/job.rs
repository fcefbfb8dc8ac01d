//! The search for the best projection, and what its fit says of each channel.

use std::f64::consts::TAU;

use nalgebra::DVector;

use super::cloud::{Cloud, Recording};
use super::regression::Regression;
use super::{ChannelFit, Projection};
use crate::error::filled;
use crate::{Clock, Error, Fit, FitOptions, Result, Samples, Status, fit};

const MAX_ROUNDS: usize = 6;
/// A turn of the projection that would gain less log-likelihood than this is not made.
const SETTLED: f64 = 0.01;
/// Up to this many samples, the regression sees the projection less its hum and drift.
const WORTH_COPYING: usize = 1 << 25;
/// Switching across the step counts from this share of the signal-to-noise ratio along it, or, if
/// it is not resolved, of the variance.
const RIVAL: f64 = 0.5;
/// With less than this share of the switches, it is only drift.
const RARE: f64 = 0.1;
/// Levels are equally far from the origin if their distances differ by less than this share of the
/// step. The leading channel is the first whose own step is the next share of the largest.
const TIED: f64 = 0.15;
const LEADING: f64 = 0.6;

const CROSSED: &str = "The signal moves in more than one direction, as with a third state or a phase \
    that wanders within a few dwells, so these rates may be far off. Plot one channel against the \
    other; if that shows rings, fit the amplitude alone.";

/// The fit of one projection.
struct View {
    weights: DVector<f64>,
    fit: Fit,
}

pub(super) struct Job<'a> {
    pub traces: Recording<'a>,
    pub clock: Clock<'a>,
    pub known: Option<[DVector<f64>; 2]>,
    pub options: &'a FitOptions,
    pub cloud: Cloud,
}

impl Job<'_> {
    pub fn solve(&self) -> Result<ChannelFit> {
        let mut here = self.first_view()?;
        let mut regression = self.regress(&here)?;
        for _ in 1..MAX_ROUNDS {
            let Some(weights) = regression.as_ref().and_then(|found| self.turn(&here, found))
            else {
                break;
            };
            match self.view(weights) {
                Ok(next) if next.fit.model.is_some() => here = next,
                Ok(_) | Err(Error::Data(_)) => break,
                Err(error) => return Err(error),
            }
            regression = self.regress(&here)?;
        }
        let axis = regression.as_ref().map_or(self.axis(&here.weights), |found| found.step.clone());
        let crossed = here.fit.model.is_some() && self.switches_across(&here, &axis)?;
        let mut found = self.finish(here, regression);
        if crossed {
            found.doubt(CROSSED);
        }
        Ok(found)
    }

    /// Whether a pair of channels also switches in the direction that should hold only noise.
    fn switches_across(&self, view: &View, step: &DVector<f64>) -> Result<bool> {
        if step.len() != 2 || !self.options.is_searching() || !self.cloud.is_slow_throughout() {
            return Ok(false);
        }
        let weights = DVector::from_vec(vec![-step[1], step[0]]).normalize();
        let spread = |weights: &DVector<f64>| weights.dot(&(&self.cloud.cov * weights));
        let options = FitOptions::default();
        match self.on_projection(&weights, |traces| fit(traces, self.clock, &options)) {
            // Edges that differ between the channels are too fast as well, but are small.
            Ok(across) if across.status == Status::TooFast => {
                Ok(spread(&weights) > RIVAL * spread(&step.normalize()))
            }
            Ok(across) => Ok(across.snr().value > RIVAL * view.fit.snr().value
                && across.switches().value > RARE * view.fit.switches().value),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(_) => Ok(false),
        }
    }

    fn on_projection<T>(
        &self,
        weights: &DVector<f64>,
        work: impl FnOnce(&[&dyn Samples]) -> T,
    ) -> T {
        let project = |&channels| Projection { channels, weights: weights.as_slice(), phase: None };
        let projections: Vec<Projection<'_>> = self.traces.iter().map(project).collect();
        work(&projections.iter().map(|projection| projection as _).collect::<Vec<_>>())
    }

    fn view(&self, weights: DVector<f64>) -> Result<View> {
        let levels =
            self.known.as_ref().map(|pair| pair.each_ref().map(|level| level.dot(&weights)));
        let options = FitOptions { levels, ..*self.options };
        let fit = self.on_projection(&weights, |traces| fit(traces, self.clock, &options))?;
        Ok(View { weights, fit })
    }

    /// The weights that see `step` best. The samples' covariance is Σ plus a multiple of
    /// `step · stepᵀ`, so its inverse points the same way as Σ⁻¹.
    fn weights_for(&self, step: &DVector<f64>) -> DVector<f64> {
        &self.cloud.whitening * self.cloud.whitening.tr_mul(step)
    }

    /// How the channels move, on average, per unit of the projection.
    fn axis(&self, weights: &DVector<f64>) -> DVector<f64> {
        let spread = &self.cloud.cov * weights;
        &spread / spread.dot(weights)
    }

    /// The same direction, in the data's units and rising away from the origin at `middle`. Where
    /// noise would decide that, it rises with the phase, or failing that with the leading channel.
    fn oriented(&self, weights: DVector<f64>, middle: &DVector<f64>) -> DVector<f64> {
        let axis = self.axis(&weights);
        let along = axis.normalize();
        let slight = TIED * middle.norm().max(along.dot(&(&self.cloud.cov * &along)).sqrt());
        let (outward, around) = match along.as_slice() {
            [_] => (0.0, 0.0),
            [i, q] => (along.dot(middle), middle[0] * q - middle[1] * i),
            _ => (along.dot(middle), 0.0),
        };
        let leading = along.iter().find(|part| part.abs() > LEADING * along.amax());
        let rising = [outward, around].into_iter().find(|rise| rise.abs() > slight);
        weights * axis.norm().copysign(rising.or(leading.copied()).unwrap_or(1.0))
    }

    /// The first slow direction that shows two states, or else the one that came nearest.
    fn first_view(&self) -> Result<View> {
        let directions = match &self.known {
            Some([first, second]) => vec![self.weights_for(&(second - first))],
            None => self.cloud.slow_directions(),
        };
        let rank = |view: &Result<View>| match view {
            Ok(view) if view.fit.status == Status::Ok => 4,
            Ok(view) if view.fit.model.is_some() => 3,
            Ok(view) if view.fit.status == Status::TooFast => 2,
            Ok(_) => 1,
            Err(_) => 0,
        };
        let mut best: Option<Result<View>> = None;
        for weights in directions.into_iter().filter(|weights| weights.amax() > 0.0) {
            let view = self.view(self.oriented(weights, &self.cloud.mean));
            if rank(&view) == 4 || matches!(view, Err(Error::Interrupted | Error::Parameter(_))) {
                return view;
            }
            if best.as_ref().is_none_or(|best| rank(&view) > rank(best)) {
                best = Some(view);
            }
        }
        best.unwrap_or_else(|| {
            Err(Error::Data("the channels do not vary between the given levels".into()))
        })
    }

    fn regress(&self, view: &View) -> Result<Option<Regression>> {
        let Some(model) = &view.fit.model else { return Ok(None) };
        let found = self.on_projection(&view.weights, |raw| {
            let total: usize = raw.iter().map(|trace| trace.len()).sum();
            if total > WORTH_COPYING {
                return Regression::new(&self.cloud, self.traces, raw, model);
            }
            let mut cleaned = filled(0.0, total)?;
            view.fit.cleaned_into(raw, self.clock, &mut cleaned)?;
            let mut rest = &cleaned[..];
            let pieces: Vec<&[f64]> =
                raw.iter().filter_map(|trace| rest.split_off(..trace.len())).collect();
            let pieces: Vec<&dyn Samples> = pieces.iter().map(|piece| piece as _).collect();
            Regression::new(&self.cloud, self.traces, &pieces, model)
        })?;
        // The step of the channels must project to that of the model, or the smoother was lost.
        Ok((found.step.dot(&view.weights) / model.step() > 0.5).then_some(found))
    }

    /// The channels' values where the projection is `level`, if they move along `axis`.
    fn level(&self, view: &View, axis: &DVector<f64>, level: f64) -> DVector<f64> {
        &self.cloud.mean
            + axis * ((level - self.cloud.mean.dot(&view.weights)) / axis.dot(&view.weights))
    }

    /// Better weights, unless these are good enough.
    fn turn(&self, view: &View, found: &Regression) -> Option<DVector<f64>> {
        let (model, cov) = (view.fit.model.as_ref()?, &self.cloud.cov);
        let middle = self.level(view, &found.step, (model.levels()[0] + model.levels()[1]) / 2.0);
        let weights = self.oriented(self.weights_for(&found.aim), &middle);
        let variance = |weights: &DVector<f64>| weights.dot(&(cov * weights));
        let overlap = weights.dot(&(cov * &view.weights)) / variance(&view.weights);
        let sine_squared = variance(&(&weights - &view.weights * overlap)) / variance(&weights);
        let signal = model.occupancy().iter().product::<f64>() * model.step().powi(2);
        let gain = self.cloud.count * sine_squared * signal / (2.0 * noise_variance(&view.fit));
        let reversed = overlap < 0.0 && self.known.is_none();
        (reversed || gain > SETTLED && sine_squared > 1e-20).then_some(weights)
    }

    fn finish(&self, view: View, regression: Option<Regression>) -> ChannelFit {
        let (cloud, axis) = (&self.cloud, self.axis(&view.weights));
        let (m, variance) = (axis.len(), view.weights.dot(&(&cloud.cov * &view.weights)));
        let along = view.fit.levels();
        let step = regression.as_ref().map_or(&axis, |found| &found.step);
        let levels = self
            .known
            .clone()
            .unwrap_or_else(|| along.map(|level| self.level(&view, step, level.value)));
        let error = |state: usize, i: usize| match (&self.known, &regression) {
            (Some(_), _) => 0.0,
            (None, Some(found)) => {
                found.variances[state][i].sqrt().hypot(axis[i] * along[state].se)
            }
            (None, None) => f64::NAN,
        };
        // Across the projection there is only noise; along it, the fit has measured the noise.
        let signal = variance - noise_variance(&view.fit);
        let noise = |i: usize, j: usize| cloud.cov[(i, j)] - signal * (axis[i] * axis[j]);
        let others = (cloud.whitening.ncols() - 1) as f64;
        let across = others * (TAU.ln() + 1.0) + cloud.log_volume - variance.ln();
        let mut finding = format!(
            "The levels and noise are those of a sum of the {m} channels, with weights {}.",
            listed(&view.weights)
        );
        if view.fit.model.is_some() {
            finding += &format!(
                " The channels' own levels are {} and {}.",
                listed(&levels[0]),
                listed(&levels[1])
            );
        }
        let mut found = ChannelFit {
            levels: levels.map(|level| level.data.into()),
            levels_se: [0, 1].map(|state| (0..m).map(|i| error(state, i)).collect()),
            noise_cov: (0..m).map(|i| (0..m).map(|j| noise(i, j)).collect()).collect(),
            loglik: view.fit.loglik - view.fit.n_samples as f64 * across / 2.0,
            weights: view.weights.data.into(),
            projected: view.fit,
        };
        found.projected.findings.push(finding);
        found
    }
}

/// A vector in brackets, to five digits of its largest entry.
fn listed(vector: &DVector<f64>) -> String {
    let place = vector.amax().log10().floor();
    let show = |x: &f64| match (-3.0..5.0).contains(&place) {
        true => format!("{x:.*}", (4.0 - place) as usize),
        false => format!("{x:.4e}"),
    };
    format!("({})", vector.iter().map(show).collect::<Vec<_>>().join(", "))
}

/// The variance of the projection's noise, averaged over time.
fn noise_variance(fit: &Fit) -> f64 {
    let shares = fit.model.as_ref().map_or([0.5; 2], |model| model.occupancy());
    fit.noise_sd().iter().zip(shares).map(|(sd, share)| share * sd.value.powi(2)).sum()
}
