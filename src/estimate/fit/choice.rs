//! The choice of clean-up and model: the simplest that leaves nothing of consequence unexplained.

use super::clock::{Clock, Grid};
use super::misfit::Misfit;
use super::options::{FitOptions, NoiseKind};
use super::result::Fit;
use super::verdict;
use super::{faint_colour, law, levels, loudness, objection, symptoms, tails};
use crate::estimate::cleanup::{Cleaned, Cleanup, Occupation};
use crate::estimate::correlated::{self, Constraints, CorrelatedFit, Verdict};
use crate::estimate::likelihood::Maximum;
use crate::estimate::plain::{Search, Sketch};
use crate::estimate::survey::Survey;
use crate::model::Data;
use crate::samples::borrowed;
use crate::{Error, Noise, Result, Samples};

/// No sample of a clean trace lies this many standard deviations out, unless a level is rare.
const FAR: f64 = 9.0;
/// At this total rate per sample, a state may be nothing but spikes.
const BRIEF: f64 = 1.5;
/// From this clearance, a sketch's levels are a safe guide.
const CLEAR: f64 = 5.0;
const BURST_ROUNDS: usize = 3;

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

/// A recording on its way to a model.
struct Case<'a> {
    grid: &'a Grid<'a>,
    raw: Vec<&'a dyn Samples>,
    options: FitOptions,
    cleanup: Cleanup,
    /// The traces as cleaned so far, and what is known about them.
    cleaned: Vec<Cleaned<'a>>,
    survey: Survey,
    plain: Option<Examined>,
}

/// A plain model's sketch, and whether it leaves the noise coloured.
struct Examined {
    search: Search,
    sketch: Sketch,
    /// The maximum on all the data, if it took that to tell.
    top: Option<Maximum>,
    coloured: bool,
}

impl Examined {
    fn new((search, sketch): (Search, Sketch), data: Data<'_>) -> Result<Self> {
        let mut coloured = symptoms::is_coloured(&sketch, data)?;
        let mut top = None;
        if !coloured && faint_colour::may_hide_in(sketch.best(), data) {
            let finished = top.insert(search.finish(sketch.clone(), data)?);
            coloured = faint_colour::is_in(finished, data)?;
        }
        Ok(Self { search, sketch, top, coloured })
    }
}

impl<'a> Case<'a> {
    fn new(grid: &'a Grid<'a>, survey: Survey, options: FitOptions) -> Self {
        let (raw, cleanup) = (grid.traces(), Cleanup::default());
        Self { grid, cleaned: cleanup.lazily(&raw), raw, options, cleanup, survey, plain: None }
    }

    fn solve(&mut self) -> Result<Fit> {
        if !self.options.insists() && (!self.options.is_searching() || self.is_clean()?) {
            return self.plain_fit(None);
        }
        self.remove_interference()?;
        self.remove_bursts()?;
        self.remove_low_spikes()?;
        if !self.options.insists_on_baseline()
            && let Some(fit) = self.plain_fit_if_final(false)?
        {
            return Ok(fit);
        }
        let known = self.remove_baseline()?;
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
            let model = self.examine()?.sketch.best().model.clone();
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

    fn on_data<T>(&self, work: impl FnOnce(Data<'_>) -> T) -> T {
        work(Data { columns: &self.grid.columns(&borrowed(&self.cleaned)), timed: self.grid.timed })
    }

    /// Takes up a change of the clean-up.
    fn refresh(&mut self) -> Result<()> {
        self.cleaned.clear();
        self.cleaned = self.cleanup.apply(&self.raw)?;
        (self.survey, self.plain) = (Survey::checked(&borrowed(&self.cleaned))?, None);
        Ok(())
    }

    /// What the caller has fixed is left free here, so that a wrong value is not taken for a fault
    /// of the instrument.
    fn examine(&mut self) -> Result<&Examined> {
        let free = FitOptions { noise: self.options.noise, ..FitOptions::default() };
        let examine = |data: Data<'_>| Examined::new(law::choose(data, &self.survey, &free)?, data);
        let examined = match self.plain.take() {
            Some(examined) => examined,
            None => self.on_data(examine)?,
        };
        Ok(self.plain.insert(examined))
    }

    fn is_clean(&mut self) -> Result<bool> {
        let survey = self.survey;
        if (survey.highest - survey.mean).max(survey.mean - survey.lowest) > FAR * survey.sd() {
            return Ok(false);
        }
        let Examined { sketch, coloured, .. } = self.examine()?;
        let model = &sketch.best().model;
        let faulty = *coloured
            || survey.has_flat_run
            || symptoms::has_outliers(model, &survey)
            || model.chain().total() > BRIEF;
        Ok(!faulty || matches!(model.noise, Noise::Binary(_)))
    }

    fn has_more_levels(&self, steady: bool) -> Result<bool> {
        let mut traces = borrowed(&self.cleaned);
        if !steady {
            // Offsets between traces would pass for levels.
            traces = traces.into_iter().max_by_key(|trace| trace.len()).into_iter().collect();
        }
        Ok(self.options.noise.is_none() && levels::exceed_two(&traces, steady)?)
    }

    /// Settling, stuck stretches, spikes and lines, which can be found without a model.
    fn remove_interference(&mut self) -> Result<()> {
        let spikes = self.options.allows(self.options.spikes);
        if spikes {
            self.cleanup.set_aside_settling(&self.raw)?;
            if self.survey.has_flat_run {
                self.cleanup.set_aside_stuck(&self.raw)?;
            }
            self.cleanup.set_aside_far(&self.raw)?;
        }
        if self.options.allows(self.options.hum) {
            self.cleanup.subtract_lines(&borrowed(&self.cleanup.lazily(&self.raw)))?;
        }
        if spikes {
            self.cleanup.set_aside_sharp(&self.raw)?;
        }
        if self.cleanup.is_empty() { Ok(()) } else { self.refresh() }
    }

    fn remove_bursts(&mut self) -> Result<()> {
        if !self.options.allows(self.options.spikes) {
            return Ok(());
        }
        // With the loudest gone, levels and noise are better known, and fainter bursts stand out.
        for _ in 0..BURST_ROUNDS {
            let levels = self.examine()?.sketch.best().model.levels;
            if !self.cleanup.set_aside_bursts(&self.raw, levels)? {
                break;
            }
            self.refresh()?;
        }
        Ok(())
    }

    fn remove_low_spikes(&mut self) -> Result<()> {
        if !self.options.allows(self.options.spikes) {
            return Ok(());
        }
        let model = self.examine()?.sketch.best().model.clone();
        let left = symptoms::has_outliers(&model, &self.survey) || self.cleanup.spikes > 1;
        if left
            && model.clearance() > CLEAR
            && self.cleanup.set_aside_beyond(&borrowed(&self.cleaned), model.levels)?
        {
            self.refresh()?;
        }
        Ok(())
    }

    /// The baseline, and any lines that the signal hid. The states come from the correlated model,
    /// which follows jumps on a moving baseline. If nothing changes, its fit is returned.
    fn remove_baseline(&mut self) -> Result<Option<CorrelatedFit>> {
        let options = self.options;
        let allowed =
            options.allows(options.drift) || self.raw.len() > 1 && options.allows(options.offsets);
        let levelled =
            allowed && self.cleanup.level_roughly(&borrowed(&self.cleaned), &self.survey)?;
        if levelled {
            self.refresh()?;
        }
        let fit = self.correlated_fit(None)?;
        let switches =
            |fit: &&CorrelatedFit| matches!(fit.verdict, Verdict::Resolved | Verdict::NotTwoLevels);
        let Some(switching) = fit.as_ref().filter(switches) else { return Ok(fit) };
        let mut occupation = Occupation::new(&switching.model(), &borrowed(&self.cleaned))?;
        let changed = self.cleanup.subtract_baseline(&self.raw, &mut occupation, &options)?
            | self.remove_hidden_lines(&occupation)?;
        if levelled || changed {
            self.refresh()?;
            return Ok(None);
        }
        Ok(fit.filter(|_| options.levels.is_none()))
    }

    /// Lines that show once the signal is taken out. Returns whether there were any.
    fn remove_hidden_lines(&mut self, occupation: &Occupation) -> Result<bool> {
        let cleaned = self.cleanup.lazily(&self.raw);
        Ok(self.options.allows(self.options.hum)
            && self
                .cleanup
                .subtract_lines(&borrowed(&occupation.residuals(&borrowed(&cleaned))))?)
    }

    fn correlated_fit(&self, levels: Option<[f64; 2]>) -> Result<Option<CorrelatedFit>> {
        let FitOptions { equal_rates, noise, .. } = self.options;
        let fit = correlated::fit(&borrowed(&self.cleaned), &Constraints { levels, equal_rates })?;
        if fit.is_none() && noise == Some(NoiseKind::Correlated) {
            return Err(Error::Data(
                "the trace is too short for a model of correlated noise".into(),
            ));
        }
        Ok(fit)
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
