//! The ways in which two states can fail, and their words.

use super::dwells;
use super::options::FitOptions;
use crate::estimate::likelihood::Maximum;
use crate::model::Data;
use crate::{Model, Noise, Result};

/// A given level may be off by this share of the step, and a given noise too low by this factor.
const FAR_LEVEL: f64 = 0.25;
const FAR_NOISE: f64 = 1.6;

const MORE_LEVELS: &str = "The signal rests on more than two levels, as with a third state or a second trap, so \
    these are effective rates between two groups of levels. Look at the histogram in the figure.";

/// How two states fail to describe a signal that does switch.
#[derive(Clone, Copy)]
pub(super) enum Misfit {
    Levels,
    /// The levels and the noise that the data show, which are not the given ones.
    Given([f64; 2], [f64; 2]),
    /// The level at fault, and its dwells' variance over their squared mean.
    Dwells(&'static str, f64),
}

impl Misfit {
    /// A caller who names a textbook model gets it unjudged.
    pub fn of_dwells(model: &Model, data: Data<'_>, options: &FitOptions) -> Result<Option<Self>> {
        let found = if options.is_searching() { dwells::misfit(model, data)? } else { None };
        let name = |state: usize| if (state == 1) == (model.step() > 0.0) { "high" } else { "low" };
        Ok(found.map(|(state, dispersion)| Self::Dwells(name(state), dispersion)))
    }

    /// Whether the caller's levels or noise are far from those of a `free` fit that is sure of them.
    pub fn of_given(free: &Maximum, options: &FitOptions) -> Option<Self> {
        let (levels, sds) = (free.model.levels, free.model.noise_sd());
        let sorted = |[a, b]: [f64; 2]| [a.min(b), a.max(b)];
        let differ = |given: Option<[f64; 2]>, found, far: &dyn Fn(f64, f64) -> bool| {
            given.is_some_and(|given| (0..2).any(|j| far(sorted(given)[j], sorted(found)[j])))
        };
        let step = free.model.step().abs();
        let wrong = differ(options.levels, levels, &|given, found| {
            (given - found).abs() > FAR_LEVEL * step
        }) || differ(options.noise_sd, sds, &|given, found| given * FAR_NOISE < found);
        let sure = free.rate_error() < 0.3 && free.model.clearance() > 5.0;
        (wrong && sure && matches!(free.model.noise, Noise::Gaussian(_)))
            .then_some(Self::Given(levels, sds))
    }

    pub fn message(self) -> String {
        let (level, dispersion) = match self {
            Self::Levels => return MORE_LEVELS.into(),
            Self::Given([y1, y2], [s1, s2]) => {
                return format!(
                    "The given levels or noise do not describe the data, which show levels {y1:.3e} and \
                     {y2:.3e} with noise {s1:.2e} and {s2:.2e}. Correct them, or leave them to the fit."
                );
            }
            Self::Dwells(level, dispersion) => (level, dispersion),
        };
        let cause = if dispersion > 1.0 {
            "several states share a level, the rates change, or switching stops for a time"
        } else {
            "switching is driven"
        };
        format!(
            "Dwells at the {level} level are far from exponential: their variance is {dispersion:.2} \
             times an exponential's, as when {cause}. These are effective rates, one over the mean \
             dwell. Look at the dwell distributions in the figure."
        )
    }
}
