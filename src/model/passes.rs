//! A model's passes over data: each picks the observation and hands it to the filter.

use super::{Model, Noise, Sampling};
use crate::error::{ensure, filled};
use crate::filter::{self, Belief, Sheet, Totals};
use crate::observation::chain::SLOWEST;
use crate::observation::emission::Emission;
use crate::observation::integrated::{FASTEST, Integrated};
use crate::observation::point::Point;
use crate::{Result, Samples};

/// The least noise, as a share of the step or of the other state's noise, that doubles resolve.
const FINEST_NOISE: f64 = 1e-12;

/// Pooled traces. If `timed`, each is followed by the time before each sample, in units of `dt`.
#[derive(Clone, Copy)]
pub(crate) struct Data<'a> {
    pub columns: &'a [&'a dyn Samples],
    pub timed: bool,
}

impl<'a> Data<'a> {
    pub fn even(traces: &'a [&'a dyn Samples]) -> Self {
        Self { columns: traces, timed: false }
    }

    pub fn traces(self) -> impl Iterator<Item = &'a dyn Samples> + Clone {
        self.columns.iter().copied().step_by(1 + usize::from(self.timed))
    }

    /// The traces, for a pass that cannot use their times.
    fn evenly(self) -> Result<&'a [&'a dyn Samples]> {
        ensure!(
            !self.timed,
            Parameter,
            "a model with correlated noise needs evenly spaced samples"
        );
        Ok(self.columns)
    }

    pub fn len(self) -> usize {
        self.traces().map(Samples::len).sum()
    }
}

/// Evaluates `$pass` with `$seen` bound to the model's observation with `$p` derivatives.
macro_rules! observe {
    ($model:expr, $data:expr, $p:tt, $seen:ident => $pass:expr) => {{
        let model: &Model = $model;
        model.check_likelihood()?;
        match (model.sampling, &model.noise) {
            (_, Noise::Correlated(_)) => {
                Err(crate::Error::Parameter("this needs a model with independent noise".into()))
            }
            _ if $data.timed => {
                let $seen = &Point::<$p, true>::new(model.chain(), model.emissions());
                $pass
            }
            (Sampling::Point, _) => {
                let $seen = &Point::<$p>::new(model.chain(), model.emissions());
                $pass
            }
            (Sampling::Integrated, noise) => {
                let $seen = &match noise {
                    Noise::Counts => {
                        Integrated::<$p>::poisson(model.chain(), model.levels, $data.len())
                    }
                    _ => Integrated::gaussian(
                        model.chain(),
                        model.levels,
                        model.noise_sd(),
                        $data.len(),
                    ),
                };
                $pass
            }
        }
    }};
}

impl Model {
    /// The log density of the samples, from a stationary start. NaN samples are gaps. With
    /// [`Noise::Correlated`] it is the density of the block means.
    pub fn loglik(&self, z: &dyn Samples) -> Result<f64> {
        let unmoved = self.admit(z)?;
        Ok(self.totals::<0>(Data::even(&[z]))?.loglik + unmoved)
    }

    /// The gradient of [`loglik`](Self::loglik) in `[λ, μ]`.
    pub fn score(&self, z: &dyn Samples) -> Result<[f64; 2]> {
        self.admit(z)?;
        let score = self.totals::<2>(Data::even(&[z]))?.score;
        Ok([0, 1].map(|p| score[p] / self.rates[p]))
    }

    /// The probability of each state given the samples so far; the first is the paper's `π`.
    pub fn filter(&self, z: &dyn Samples) -> Result<Vec<[f64; 2]>> {
        self.collect(z, Self::filter_into)
    }

    /// The derivative of `π` by `[λ, μ]` at each sample.
    pub fn sensitivity(&self, z: &dyn Samples) -> Result<Vec<[f64; 2]>> {
        self.collect(z, Self::sensitivity_into)
    }

    /// The probability of each state given all samples.
    pub fn smooth(&self, z: &dyn Samples) -> Result<Vec<[f64; 2]>> {
        self.collect(z, Self::smooth_into)
    }

    /// The likeliest sequence of states (the Viterbi path).
    pub fn decode(&self, z: &dyn Samples) -> Result<Vec<u8>> {
        self.admit(z)?;
        let mut states = filled(0, z.len())?;
        self.decode_into(Data::even(&[z]), &mut states)?;
        Ok(states)
    }

    fn collect(
        &self,
        z: &dyn Samples,
        pass: fn(&Self, Data<'_>, &mut [f64]) -> Result<()>,
    ) -> Result<Vec<[f64; 2]>> {
        self.admit(z)?;
        let mut rows = filled([0.0; 2], z.len())?;
        pass(self, Data::even(&[z]), rows.as_flattened_mut())?;
        Ok(rows)
    }

    pub(crate) fn filter_into(&self, data: Data<'_>, cells: &mut [f64]) -> Result<()> {
        if let Some((instrument, signal)) = self.instrument() {
            return instrument.filter(signal, data.evenly()?, cells);
        }
        let sheet = Sheet { cells, width: 2, write: &copy };
        observe!(self, data, 0, seen => filter::filter(seen, data.columns, sheet))
    }

    pub(crate) fn sensitivity_into(&self, data: Data<'_>, cells: &mut [f64]) -> Result<()> {
        if let Some((instrument, signal)) = self.instrument() {
            return instrument.sensitivity(signal, self.dt, data.evenly()?, cells);
        }
        let per_rate = self.rates.map(f64::recip);
        let write = &|rows: &[f64], cells: &mut [f64]| {
            for (row, cell) in rows.chunks_exact(Belief::<2, 2>::ROW).zip(cells.chunks_exact_mut(2))
            {
                // The slopes of the two states cancel; the rarer state's has all its digits.
                let (state, sign) = if row[0] <= row[1] { (0, 1.0) } else { (1, -1.0) };
                cell[0] = sign * row[2 + state] * per_rate[0];
                cell[1] = sign * row[4 + state] * per_rate[1];
            }
        };
        let sheet = Sheet { cells, width: 2, write };
        observe!(self, data, 2, seen => filter::filter(seen, data.columns, sheet))
    }

    pub(crate) fn smooth_into(&self, data: Data<'_>, cells: &mut [f64]) -> Result<()> {
        if let Some((instrument, signal)) = self.instrument() {
            return instrument.smooth(signal, data.evenly()?, cells);
        }
        let sheet = Sheet { cells, width: 2, write: &copy };
        observe!(self, data, 0, seen => filter::smooth(seen, data.columns, sheet))
    }

    pub(crate) fn decode_into(&self, data: Data<'_>, cells: &mut [u8]) -> Result<()> {
        if let Some((instrument, signal)) = self.instrument() {
            return instrument.decode(signal, data.evenly()?, cells);
        }
        let write = &|states: &[f64], cells: &mut [u8]| {
            cells.iter_mut().zip(states).for_each(|(cell, &state)| *cell = u8::from(state > 0.5));
        };
        let sheet = Sheet { cells, width: 1, write };
        observe!(self, data, 0, seen => filter::decode(seen, data.columns, sheet))
    }

    /// Each sample's scores of the first `P` parameters, added with these `weights`.
    pub(crate) fn scores_into<const P: usize>(
        &self,
        data: Data<'_>,
        weights: [f64; P],
        cells: &mut [f64],
    ) -> Result<()> {
        let sheet = Sheet { cells, width: 1, write: &copy };
        observe!(self, data, P, seen => filter::scores(seen, data.columns, weights, sheet))
    }

    /// Likelihood, score and information in the first `P` parameters of the observation.
    pub(crate) fn totals<const P: usize>(&self, data: Data<'_>) -> Result<Totals<P>> {
        if let Some((instrument, signal)) = self.instrument() {
            return instrument.totals(signal, data.evenly()?);
        }
        Ok(self.advance(data, self.chain().stationary())?.0)
    }

    /// The totals from a given belief, and the belief after the last sample.
    pub(crate) fn advance<const P: usize>(
        &self,
        data: Data<'_>,
        from: Belief<2, P>,
    ) -> Result<(Totals<P>, Belief<2, P>)> {
        observe!(self, data, P, seen => filter::advance(seen, data.columns, from))
    }

    /// The totals of consecutive batches of at most `longest` samples.
    pub(crate) fn batches<const P: usize>(
        &self,
        data: Data<'_>,
        longest: usize,
    ) -> Result<Vec<Totals<P>>> {
        if let Some((instrument, signal)) = self.instrument() {
            return instrument.batches(signal, data.evenly()?, longest);
        }
        observe!(self, data, P, seen => filter::batches(seen, data.columns, longest))
    }

    /// Refuses samples that this noise cannot give. Returns the part of the log-likelihood that no
    /// parameter moves, which the passes leave out.
    pub(crate) fn admit(&self, z: &dyn Samples) -> Result<f64> {
        ensure!(!z.is_empty(), Data, "the trace is empty");
        let counts = match self.noise {
            Noise::Gaussian(_) | Noise::Correlated(_) => return Ok(0.0),
            Noise::Counts => true,
            Noise::Binary(_) => false,
        };
        let log_factorials: [f64; 256] = std::array::from_fn(|k| libm::lgamma(k as f64 + 1.0));
        let (mut unmoved, mut stray) = (0.0, None);
        z.scan(0..z.len(), |start, block| {
            for (k, &value) in block.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
                if counts && value == value as u64 as f64 {
                    let known = log_factorials.get(value as usize).copied();
                    unmoved -= known.unwrap_or_else(|| libm::lgamma(value + 1.0));
                } else if counts || !self.levels.contains(&value) {
                    stray = stray.or(Some((start + k, value)));
                }
            }
        })?;
        let Some((index, value)) = stray else { return Ok(unmoved) };
        let expected = if counts { "a count" } else { "one of the readout's two values" };
        Err(crate::Error::Data(format!(
            "the sample at index {index}, {value:?}, is not {expected}"
        )))
    }

    /// That part for pooled traces.
    pub(crate) fn unmoved(&self, data: Data<'_>) -> Result<f64> {
        let counted =
            data.traces().filter(|trace| self.noise == Noise::Counts && !trace.is_empty());
        counted.map(|trace| self.admit(trace)).sum()
    }

    fn emissions(&self) -> [Emission; 2] {
        [0, 1].map(|j| match self.noise {
            Noise::Gaussian(_) | Noise::Correlated(_) => {
                Emission::gaussian(self.levels[j], self.noise_sd()[j])
            }
            Noise::Counts => Emission::poisson(self.levels[j]),
            Noise::Binary(errors) => {
                Emission::readout(self.levels[j], self.levels[1 - j], errors[j])
            }
        })
    }

    fn check_likelihood(&self) -> Result<()> {
        let fastest = if self.sampling == Sampling::Point { 1e30 } else { FASTEST };
        for rate in self.chain().rates {
            ensure!(
                (SLOWEST..=fastest).contains(&rate),
                Parameter,
                "the likelihood of {} samples needs rate × dt from {SLOWEST:e} to {fastest:e}, not {rate:e}",
                self.sampling.name()
            );
        }
        if let Noise::Gaussian([first, second]) = self.noise {
            let least = (FINEST_NOISE * self.step().abs().max(first).max(second)).max(1e-290);
            ensure!(
                first.min(second) >= least,
                Parameter,
                "the likelihood needs a noise_sd of at least {least:e} here, not {:?}",
                first.min(second)
            );
        }
        Ok(())
    }
}

fn copy(rows: &[f64], cells: &mut [f64]) {
    cells.copy_from_slice(rows);
}
