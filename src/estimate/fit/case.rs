//! A recording as cleaned so far, and the steps that clean it further.

use super::clock::Grid;
use super::options::{FitOptions, NoiseKind};
use super::{faint_colour, law, symptoms};
use crate::estimate::cleanup::{Cleaned, Cleanup, Occupation};
use crate::estimate::correlated::{self, Constraints, CorrelatedFit, Verdict};
use crate::estimate::likelihood::Maximum;
use crate::estimate::plain::{Search, Sketch};
use crate::estimate::survey::Survey;
use crate::model::Data;
use crate::samples::borrowed;
use crate::{Error, Model, Noise, Result, Samples};

/// From this clearance, a sketch's levels are a safe guide.
const CLEAR: f64 = 5.0;
const BURST_ROUNDS: usize = 3;

/// A recording on its way to a model.
pub(super) struct Case<'a> {
    pub grid: &'a Grid<'a>,
    pub raw: Vec<&'a dyn Samples>,
    pub options: FitOptions,
    pub cleanup: Cleanup,
    /// The traces as cleaned so far, and what is known about them.
    pub cleaned: Vec<Cleaned<'a>>,
    pub survey: Survey,
    pub plain: Option<Examined>,
}

/// A plain model's sketch, and whether it leaves the noise coloured.
pub(super) struct Examined {
    pub search: Search,
    pub sketch: Sketch,
    /// The maximum on all the data, if it took that to tell.
    pub top: Option<Maximum>,
    pub coloured: bool,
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
    pub fn new(grid: &'a Grid<'a>, survey: Survey, options: FitOptions) -> Self {
        let (raw, cleanup) = (grid.traces(), Cleanup::default());
        Self { grid, cleaned: cleanup.lazily(&raw), raw, options, cleanup, survey, plain: None }
    }

    pub fn on_data<T>(&self, work: impl FnOnce(Data<'_>) -> T) -> T {
        work(Data { columns: &self.grid.columns(&borrowed(&self.cleaned)), timed: self.grid.timed })
    }

    /// Takes up a change of the clean-up.
    pub fn refresh(&mut self) -> Result<()> {
        self.cleaned.clear();
        self.cleaned = self.cleanup.apply(&self.raw)?;
        (self.survey, self.plain) = (Survey::checked(&borrowed(&self.cleaned))?, None);
        Ok(())
    }

    /// What the caller has fixed is left free here, so that a wrong value is not taken for a fault
    /// of the instrument.
    pub fn examine(&mut self) -> Result<&Examined> {
        let free = FitOptions { noise: self.options.noise, ..FitOptions::default() };
        let examine = |data: Data<'_>| Examined::new(law::choose(data, &self.survey, &free)?, data);
        let examined = match self.plain.take() {
            Some(examined) => examined,
            None => self.on_data(examine)?,
        };
        Ok(self.plain.insert(examined))
    }

    /// The best model of the sketch.
    pub fn sketched(&mut self) -> Result<Model> {
        Ok(self.examine()?.sketch.best().model.clone())
    }

    /// Settling, stuck stretches, spikes and lines, which can be found without a model.
    pub fn remove_interference(&mut self) -> Result<()> {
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

    pub fn hide_codes(&mut self) -> Result<()> {
        let may_be_coarse = self.survey.has_flat_run
            && self.options.noise.is_none()
            && self.options.noise_sd.is_none();
        if may_be_coarse
            && matches!(self.sketched()?.noise, Noise::Gaussian(_))
            && self.cleanup.hide_codes(&self.raw)
        {
            self.refresh()?;
        }
        Ok(())
    }

    pub fn remove_bursts(&mut self) -> Result<()> {
        if !self.options.allows(self.options.spikes) {
            return Ok(());
        }
        // With the loudest gone, levels and noise are better known, and fainter bursts stand out.
        for _ in 0..BURST_ROUNDS {
            let model = self.sketched()?;
            if !matches!(model.noise, Noise::Gaussian(_))
                || !self.cleanup.set_aside_bursts(&self.raw, &model)?
            {
                break;
            }
            self.refresh()?;
        }
        Ok(())
    }

    pub fn remove_low_spikes(&mut self) -> Result<()> {
        if !self.options.allows(self.options.spikes) {
            return Ok(());
        }
        let model = self.sketched()?;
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
    pub fn remove_baseline(&mut self) -> Result<Option<CorrelatedFit>> {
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
    pub fn remove_hidden_lines(&mut self, occupation: &Occupation) -> Result<bool> {
        let cleaned = self.cleanup.lazily(&self.raw);
        Ok(self.options.allows(self.options.hum)
            && self
                .cleanup
                .subtract_lines(&borrowed(&occupation.residuals(&borrowed(&cleaned))))?)
    }

    pub fn correlated_fit(&self, levels: Option<[f64; 2]>) -> Result<Option<CorrelatedFit>> {
        let FitOptions { equal_rates, noise, .. } = self.options;
        let fit = correlated::fit(&borrowed(&self.cleaned), &Constraints { levels, equal_rates })?;
        if fit.is_none() && noise == Some(NoiseKind::Correlated) {
            return Err(Error::Data(
                "the trace is too short for a model of correlated noise".into(),
            ));
        }
        Ok(fit)
    }
}
