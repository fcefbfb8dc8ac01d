//! The search among models whose noise is independent from sample to sample.
//!
//! Most of the climbing is done on excerpts, which grow until they determine the rates. The two
//! samplings run side by side until one falls behind, so a long trace is read only a few times.

pub(crate) mod rivals;
mod toss_up;

use super::excerpt::{ladder, on_excerpt};
use super::likelihood::{Freedom, Maximum, RAREST, Tie, maximize};
use super::start::{start, start_from_histogram};
use super::survey::Survey;
use crate::model::Data;
use crate::{Model, Noise, Result, Sampling};

/// An excerpt is enough for a sketch once it gives both rates to this relative error.
const SKETCH_ERROR: f64 = 0.3;
/// Excerpts with less prominence than this are not worth a climb.
const WORTH_CLIMBING: f64 = 6.0;
/// In a trace this short, brief dwells may leave too little correlation to start from.
const SHORT: usize = 5000;
/// Integrated samples seldom show so many times the rate that point samples do.
const FLURRY: f64 = 2.0;
/// The tolerance of climbs that only compare models or lead to another climb.
const ROUGH: f64 = 1.0;
/// A sampling this far behind in log-likelihood is dropped: on an excerpt, and on all the data.
const BEHIND: [f64; 2] = [8.0, 0.5];

/// The law of a sample given its state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Law {
    /// With one noise level, or one for each state; `None` lets the data choose.
    Gaussian(Option<Tie>),
    Counts,
    /// A readout of these two values.
    Binary([f64; 2]),
}

/// What is known and what may be chosen. Rates are per sample.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Search {
    pub law: Law,
    /// `None` lets the data choose.
    pub sampling: Option<Sampling>,
    pub levels: Option<[f64; 2]>,
    pub noise_sd: Option<[f64; 2]>,
    pub equal_rates: bool,
}

/// The models still in the running, best first, as fitted to an excerpt.
#[derive(Clone)]
pub(crate) struct Sketch {
    candidates: Vec<Maximum>,
    /// The size of the excerpt.
    pub size: usize,
    /// Whether integrated sampling is left for the end.
    is_toss_up: bool,
}

impl Sketch {
    pub fn best(&self) -> &Maximum {
        &self.candidates[0]
    }
}

impl Search {
    /// Fits the smallest excerpt that determines the rates. `survey` describes all of `data`.
    pub fn sketch(&self, data: Data<'_>, survey: &Survey) -> Result<Sketch> {
        let total = data.len();
        for size in ladder(total).into_iter().filter(|&size| size < total) {
            let found = on_excerpt(data, size, |excerpt| -> Result<_> {
                let survey = Survey::of(excerpt.traces())?;
                if !(survey.range() > 0.0) {
                    return Ok(None);
                }
                let start = start(excerpt, &survey, self.levels)?;
                if start.prominence < WORTH_CLIMBING {
                    return Ok(None);
                }
                let first = self.first_climb(start.model, excerpt)?;
                let enough = first.rate_error() < SKETCH_ERROR;
                enough.then(|| self.branch(first, excerpt, total)).transpose()
            })?;
            if let Some(sketch) = found {
                return Ok(Sketch { size, ..sketch });
            }
        }
        let mut first = self.first_climb(start(data, survey, self.levels)?.model, data)?;
        if total < SHORT
            && (total < SHORT / 10 || rivals::gain(&first, survey) < rivals::needed(survey))
        {
            let second =
                self.first_climb(start_from_histogram(data, survey, self.levels)?, data)?;
            first = if second.loglik > first.loglik + ROUGH { second } else { first };
        }
        match rivals::gain(&first, survey) > rivals::needed(survey) / 4.0 {
            true => self.branch(first, data, total),
            false => Ok(Sketch { candidates: vec![first], size: total, is_toss_up: false }),
        }
    }

    /// Takes a sketch to the maximum on all the data.
    pub fn finish(&self, sketch: Sketch, data: Data<'_>) -> Result<Maximum> {
        let total = data.len();
        let mut candidates = sketch.candidates;
        for size in ladder(total).into_iter().filter(|&size| size > sketch.size) {
            let whole = size == total;
            if whole && candidates.len() == 1 {
                break;
            }
            candidates = on_excerpt(data, size, |excerpt| {
                let climb = |old: &Maximum| self.climb(&old.model, old.freedom(), excerpt, ROUGH);
                let climbed = candidates.iter().map(climb).collect::<Result<_>>();
                climbed.map(|climbed| leaders(climbed, size, BEHIND[usize::from(whole)]))
            })?;
        }
        // However long the trace, few switches leave the likelihood far from a parabola.
        let switches = candidates[0].model.chain().switches() * total as f64;
        let tolerance = tolerance(total).min(1e-5 * switches.max(1.0));
        let polish = |old: &Maximum| self.climb(&old.model, old.freedom(), data, tolerance);
        let polished = candidates.iter().map(polish).collect::<Result<_>>()?;
        let best = leaders(polished, total, 0.0).swap_remove(0);
        if sketch.is_toss_up { toss_up::settle(best, data, tolerance) } else { Ok(best) }
    }

    /// The cheapest model first: point sampling and one noise level.
    fn first_climb(&self, mut model: Model, data: Data<'_>) -> Result<Maximum> {
        let free_unless = |fixed: bool, tie| if fixed { Tie::Fixed } else { tie };
        let mut freedom = Freedom {
            rates: if self.equal_rates { Tie::Shared } else { Tie::Each },
            locations: free_unless(self.levels.is_some(), Tie::Each),
            scales: Tie::Fixed,
            bounds: None,
        };
        if self.equal_rates {
            model.rates = [model.chain().switches(); 2];
        }
        match self.law {
            Law::Gaussian(_) => freedom.scales = free_unless(self.noise_sd.is_some(), Tie::Shared),
            Law::Counts => {
                let floor = if self.levels.is_some() { RAREST } else { 0.02 * model.step().abs() };
                (model.levels, model.noise) =
                    (model.levels.map(|mean| mean.max(floor)), Noise::Counts);
            }
            Law::Binary(values) => {
                let error = |j: usize| (model.levels[j] - values[j]) / (values[1 - j] - values[j]);
                let errors = [0, 1].map(|j| error(j).clamp(0.02, 0.45));
                (model.levels, model.noise) = (values, Noise::Binary(errors));
                freedom.locations = Tie::Each;
            }
        }
        if let Some(sds) = self.noise_sd {
            // Find the levels first: from a rough start, a small fixed noise is a poor guide.
            model =
                maximize(&model, Freedom { scales: Tie::Shared, ..freedom }, data, ROUGH)?.model;
            let least = 1e-9 * model.step().abs();
            model.noise = Noise::Gaussian(sds.map(|sd| sd.max(least)));
        }
        maximize(&model, freedom, data, 0.1 * ROUGH)
    }

    /// Each sampling that is allowed, from the first climb on an excerpt of `total` samples.
    fn branch(&self, first: Maximum, excerpt: Data<'_>, total: usize) -> Result<Sketch> {
        let only_points = excerpt.timed || matches!(self.law, Law::Binary(_));
        let sampling = if only_points { Some(Sampling::Point) } else { self.sampling };
        let is_toss_up = sampling.is_none() && toss_up::applies(&first.model);
        let (size, mut candidates) = (excerpt.len(), Vec::new());
        let points = self.widen(first.clone(), excerpt, ROUGH)?;
        if sampling != Some(Sampling::Point) && !is_toss_up {
            let integrated = |from: &Maximum| {
                let model = from.model.clone().with_sampling(Sampling::Integrated);
                self.climb(&model, from.freedom(), excerpt, ROUGH)
            };
            let found = integrated(&first)?;
            // Under one noise level, a rare state's greater noise passes for a flurry of jumps.
            let flurry = found.model.chain().total() > FLURRY * points.model.chain().total();
            candidates.push(found);
            if flurry && points.freedom().scales == Tie::Each {
                candidates.push(integrated(&points)?);
            }
        }
        if sampling != Some(Sampling::Integrated) {
            candidates.push(points);
        }
        let candidates = leaders(candidates, size, BEHIND[usize::from(size == total)]);
        Ok(Sketch { candidates, size, is_toss_up })
    }

    fn climb(
        &self,
        from: &Model,
        freedom: Freedom,
        data: Data<'_>,
        tolerance: f64,
    ) -> Result<Maximum> {
        self.widen(maximize(from, freedom, data, tolerance)?, data, tolerance)
    }

    /// Gives each state its own noise level, if that is asked for or the data call for it.
    fn widen(&self, top: Maximum, data: Data<'_>, tolerance: f64) -> Result<Maximum> {
        let wider = Freedom { scales: Tie::Each, ..top.freedom() };
        let wanted = top.freedom().scales == Tie::Shared
            && match self.law {
                Law::Gaussian(None) => top.score_test(wider) > 2.0 * price(data.len()),
                law => law == Law::Gaussian(Some(Tie::Each)),
            };
        if !wanted {
            return Ok(top);
        }
        let widened = maximize(&top.model, wider, data, tolerance)?;
        // A wide state can swallow a burst of quick switching whole, and that is no noise.
        let earned =
            widened.loglik - top.loglik > price(data.len()) && !widened.has_two_peaked_noise();
        Ok(if earned || self.law != Law::Gaussian(None) { widened } else { top })
    }
}

/// The log-likelihood that one more parameter must earn: a little more than BIC asks.
pub(crate) fn price(samples: usize) -> f64 {
    (samples as f64).ln() / 2.0 + 3.0
}

/// The squared distance in standard errors at which the last step is taken unchecked. The more
/// data, the better the likelihood is a parabola and the further that step can be trusted.
pub(crate) fn tolerance(samples: usize) -> f64 {
    if samples < 500 { 1e-9 } else { (samples as f64 / 2e5).powi(2).min(0.05) }
}

/// The best candidate and those at most `behind` it, in order.
fn leaders(mut candidates: Vec<Maximum>, samples: usize, behind: f64) -> Vec<Maximum> {
    let merit = |top: &Maximum| {
        top.loglik - if top.freedom().scales == Tie::Each { price(samples) } else { 0.0 }
    };
    candidates.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
    let best = merit(&candidates[0]);
    candidates.retain(|top| merit(top) >= best - behind);
    candidates
}
