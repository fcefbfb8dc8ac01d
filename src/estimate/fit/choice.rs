//! The choice of clean-up and model: the simplest that leaves nothing of consequence unexplained.

use super::case::{Case, Examined};
use super::clock::{Clock, Grid};
use super::misfit::Misfit;
use super::options::{FitOptions, NoiseKind};
use super::result::Fit;
use super::verdict;
use super::{law, levels, loudness, objection, sweeps, symptoms, tails};
use crate::estimate::cleanup::Occupation;
use crate::estimate::correlated::{CorrelatedFit, Verdict};
use crate::estimate::survey::Survey;
use crate::parallel::check_interrupt;
use crate::samples::borrowed;
use crate::{Error, Noise, Result, Samples};

/// No sample of a clean trace lies this many standard deviations out, unless a level is rare.
const FAR: f64 = 9.0;
/// At this total rate per sample, a state may be nothing but spikes.
const BRIEF: f64 = 1.5;
/// Two fits see the same signal if their steps are within these factors.
const SAME_STEP: std::ops::Range<f64> = 0.5..2.0;

/// The fit, with rates per sample. `survey` describes the traces as given.
pub(super) fn choose(grid: &Grid<'_>, survey: Survey, options: &FitOptions) -> Result<Fit> {
    let whole = in_steady_noise(grid, survey, options)?;
    if grid.timed {
        return Ok(whole);
    }
    let of_part = |part: &[&dyn Samples], options: &FitOptions| {
        in_steady_noise(&Grid::new(part, Clock::Every(1.0))?, Survey::checked(part)?, options)
    };
    Ok(loudness::in_parts(&whole, &grid.traces(), options, &of_part)?.unwrap_or(whole))
}

fn in_steady_noise(grid: &Grid<'_>, survey: Survey, options: &FitOptions) -> Result<Fit> {
    let mut case = Case::new(grid, survey, *options);
    let fit = case.solve();
    // A rare level looks like spikes, and a noiseless one like a stuck instrument. If nothing is
    // left without them, they were the signal.
    let emptied =
        fit.as_ref().map_or_else(|e| matches!(e, Error::Data(_)), |fit| fit.model.is_none());
    if emptied && case.cleanup.has_set_aside() && options.spikes.is_none() {
        let whole =
            Case::new(grid, survey, FitOptions { spikes: Some(false), ..*options }).solve()?;
        if fit.is_err() || whole.snr().value > 3.0 {
            return Ok(whole);
        }
    }
    fit
}

impl Case<'_> {
    fn solve(&mut self) -> Result<Fit> {
        if !self.options.insists() && (!self.options.is_searching() || self.is_clean()?) {
            return self.plain_fit(None);
        }
        let as_given = self.survey;
        self.remove_interference()?;
        self.hide_codes()?;
        if let Some(mut whole) = self.without_needless_gaps(as_given)? {
            return whole.plain_fit(None);
        }
        self.remove_bursts()?;
        self.remove_low_spikes()?;
        if !self.options.insists_on_baseline()
            && let Some(fit) = self.plain_fit_if_final(false)?
        {
            return Ok(fit);
        }
        let known = match self.fit_of_resting_sweeps()? {
            Some(fit) => Some(fit),
            None => self.remove_baseline()?,
        };
        match self.plain_fit_if_final(true)? {
            Some(fit) => Ok(fit),
            None => self.coloured_fit(known),
        }
    }

    /// The plain fit, if the noise is white, or if there are more levels and so no model would do.
    /// The baseline is `steady` once it has been dealt with.
    fn plain_fit_if_final(&mut self, steady: bool) -> Result<Option<Fit>> {
        let forced = self.options.noise == Some(NoiseKind::Correlated);
        if !(forced || self.options.is_searching() && self.examine()?.coloured) {
            return self.plain_fit(None).map(Some);
        }
        if !self.has_more_levels(steady)? {
            return Ok(None);
        }
        if !steady && !self.grid.timed {
            // Slow hum splits each level in two.
            let model = self.sketched()?;
            if self.remove_hidden_lines(&Occupation::new(&model, &borrowed(&self.cleaned))?)? {
                return self.refresh().map(|()| None);
            }
        }
        self.plain_fit(Some(Misfit::Levels)).map(Some)
    }

    /// The correlated model's result, from its `known` fit of these samples if there is one.
    fn coloured_fit(&mut self, known: Option<CorrelatedFit>) -> Result<Fit> {
        let allowed = matches!(self.options.noise, None | Some(NoiseKind::Correlated));
        let found = if known.is_some() { known } else { self.correlated_fit(self.options.levels)? };
        match found {
            Some(fit) if fit.verdict == Verdict::NotTwoLevels => {
                self.plain_fit(Some(Misfit::Levels))
            }
            Some(fit) if allowed => {
                let fit = self
                    .on_data(|data| verdict::correlated(&fit, data, &self.survey, &self.options))?;
                Ok(Fit { cleanup: self.cleanup.clone(), ..fit })
            }
            _ => self.plain_fit(None),
        }
    }

    fn is_clean(&mut self) -> Result<bool> {
        let survey = self.survey;
        if (survey.highest - survey.mean).max(survey.mean - survey.lowest) > FAR * survey.sd() {
            return Ok(false);
        }
        let is_binary = matches!(self.sketched()?.noise, Noise::Binary(_));
        Ok(is_binary || !survey.has_flat_run && self.is_explained()?)
    }

    fn is_explained(&mut self) -> Result<bool> {
        let survey = self.survey;
        let Examined { sketch, coloured, .. } = self.examine()?;
        let model = &sketch.best().model;
        Ok(!(*coloured || symptoms::has_outliers(model, &survey) || model.chain().total() > BRIEF))
    }

    /// The recording as given, if what passed for spikes belongs to the signal that is left: a rare
    /// level and its noise, or the tail of counts.
    fn without_needless_gaps(&mut self, as_given: Survey) -> Result<Option<Self>> {
        if !self.cleanup.has_only_spikes() || self.options.insists() {
            return Ok(None);
        }
        let left = self.sketched()?;
        if left.rare_state().is_none() && left.noise != Noise::Counts {
            return Ok(None);
        }
        let mut whole = Self::new(self.grid, as_given, self.options);
        if !matches!(whole.is_explained(), Ok(true)) {
            return check_interrupt().map(|()| None);
        }
        let steps = whole.sketched()?.step() / left.step();
        Ok(SAME_STEP.contains(&steps.abs()).then_some(whole))
    }

    fn fit_of_resting_sweeps(&mut self) -> Result<Option<CorrelatedFit>> {
        if self.options.insists_on_baseline() {
            return Ok(None);
        }
        let plain = self.sketched()?;
        let Some(levels) = sweeps::resting_levels(&plain, &borrowed(&self.cleaned)) else {
            return Ok(None);
        };
        let mut fit = self.correlated_fit(self.options.levels.or(Some(levels)))?;
        if let Some(fit) = fit.as_mut().filter(|_| self.options.levels.is_none()) {
            fit.levels_se = [sweeps::LEVEL_ERROR * (levels[1] - levels[0]); 2];
        }
        Ok(fit)
    }

    fn has_more_levels(&self, steady: bool) -> Result<bool> {
        let mut traces = borrowed(&self.cleaned);
        if !steady {
            // Offsets between traces would pass for levels.
            traces = traces.into_iter().max_by_key(|trace| trace.len()).into_iter().collect();
        }
        Ok(self.options.noise.is_none() && levels::exceed_two(&traces, steady)?)
    }

    fn plain_fit(&mut self, misfit: Option<Misfit>) -> Result<Fit> {
        let misfit =
            misfit.or_else(|| Misfit::of_given(self.plain.as_ref()?.sketch.best(), &self.options));
        let examined = self.plain.take().filter(|_| !self.options.fixes_anything());
        let fit = self.on_data(|data| {
            let top = match examined {
                Some(Examined { top: Some(top), .. }) => top,
                Some(Examined { search, sketch, .. }) => search.finish(sketch, data)?,
                None => {
                    let (search, sketch) = law::choose(data, &self.survey, &self.options)?;
                    search.finish(sketch, data)?
                }
            };
            let top = law::simplify(top, data)?;
            if self.cleanup.has_drift()
                && let Some(objection) =
                    objection::after_drift(&top.model, &self.survey, &self.options)
            {
                return verdict::refused(&top, objection, data, &self.survey);
            }
            let judged = misfit.is_none() && self.options.is_searching();
            match if judged { tails::steadier(&top, data)? } else { None } {
                Some((size, top)) => {
                    verdict::in_blocks(top, size, data, &self.survey, &self.options)
                        .map(tails::with_allowance)
                }
                None => verdict::plain(top, misfit, data, &self.survey, &self.options),
            }
        })?;
        Ok(Fit { cleanup: self.cleanup.clone(), ..fit })
    }
}
