//! A stream whose levels and noise are to be learnt: the default fit, window by window.
//!
//! A model learnt once from the first samples would miss a drift, a hum or a spike that they do not
//! show. So every window gets the whole fit, and the log-rates are pooled by their information.

use serde::{Deserialize, Serialize};

use super::{CAPACITY, Reading};
use crate::error::positive;
use crate::estimate::Status;
use crate::estimate::fit::{FitOptions, fit};
use crate::estimate::one_step::learning::LEARNT;
use crate::estimate::pool::{Complaint, Pool};
use crate::{Error, Result, Samples};

/// A window starts this long and doubles until its rates are precise, since a fit's bias is about
/// the square of its relative error and does not pool away.
const WINDOW: usize = 1 << 20;
const PRECISE: f64 = 0.05;
/// With a memory, windows start at this share of it and may be less precise.
const WINDOWS_IN_MEMORY: usize = 4;
const PRECISE_IN_MEMORY: f64 = 0.15;
/// A window of the greatest length counts unless its relative error is above this.
const USELESS: f64 = 1.0;
/// A reading is renewed after this share of the stream, and no fewer than so many samples.
const RENEWALS: usize = 16;
const FEWEST: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Refitting {
    pub dt: f64,
    pub options: FitOptions,
    /// How often the open window has doubled.
    doublings: u8,
    pool: Option<Pool>,
    /// Why the last closed window gave no rates, if it gave none.
    silence: Option<Complaint>,
}

/// The buffered samples that a reading takes in.
pub(super) fn renewed_at(buffered: usize, passed: usize, memory: Option<usize>) -> usize {
    // Windows are then short, and a part of one is too short to tell the kind of noise.
    if memory.is_some_and(|memory| passed >= memory / WINDOWS_IN_MEMORY) {
        return 0;
    }
    let next = |&len: &usize| Some(len + ((passed + len) / RENEWALS).max(FEWEST));
    std::iter::successors(Some(0), next).take_while(|&len| len <= buffered).last().unwrap_or(0)
}

impl Refitting {
    pub fn new(dt: f64, options: FitOptions) -> Result<Self> {
        options.check()?;
        Ok(Self { dt: positive("dt", dt)?, options, doublings: 0, pool: None, silence: None })
    }

    pub fn due(&self, memory: Option<usize>) -> usize {
        let first = memory.map_or(WINDOW, |memory| (memory / WINDOWS_IN_MEMORY).min(WINDOW));
        (first << self.doublings).min(CAPACITY)
    }

    pub fn take(&mut self, window: &dyn Samples, memory: Option<usize>) -> Result<bool> {
        let outcome = self.fit(window)?;
        let short = memory.is_some_and(|memory| memory < CAPACITY);
        let goal = if short { PRECISE_IN_MEMORY } else { PRECISE };
        if self.doublings < 2 && !outcome.as_ref().is_ok_and(|own| self.doubt(own) <= goal) {
            self.doublings += 1;
            return Ok(false);
        }
        self.doublings = 0;
        self.fade(window.len(), memory);
        match outcome {
            Ok(own) if self.doubt(&own) <= USELESS => self.absorb(own),
            Ok(own) => self.silence = Some(self.unsure(&own)),
            // Time passes in a gap, so the rates stand only until they are forgotten.
            Err(_) if is_gap(window)? => {
                self.pool.take_if(|pool| pool.evidence.is_forgotten(self.options.equal_rates));
            }
            Err(complaint) => self.silence = Some(complaint),
        }
        Ok(true)
    }

    pub fn read(&self, buffered: &[f64], memory: Option<usize>) -> Result<Reading> {
        let mut now = self.clone();
        let mut reason = (Status::Learning, "too few samples have arrived".to_owned());
        if !buffered.is_empty() {
            match self.fit(&buffered)? {
                Ok(own) if self.doubt(&own) <= LEARNT => {
                    now.fade(buffered.len(), memory);
                    now.absorb(own);
                }
                Ok(own) => reason = self.unsure(&own),
                Err(complaint) => reason = complaint,
            }
        }
        let (status, message) = match (now.pool, now.silence) {
            (Some(pool), None) => return Ok(reading(&pool, self.options.equal_rates)),
            (Some(_), Some((status, why))) => (status, format!("in the latest samples: {why}")),
            (None, silence) => match silence.filter(|_| buffered.is_empty()).unwrap_or(reason) {
                // The first switch may be yet to come.
                (Status::NoSwitching, why) => (Status::Learning, why),
                complaint => complaint,
            },
        };
        Ok(Reading::without_rates(status, message))
    }

    /// One window's rates, or why it has none.
    fn fit(&self, window: &dyn Samples) -> Result<std::result::Result<Pool, Complaint>> {
        match fit(&[window], self.dt, &self.options) {
            Ok(fit) if fit.model.is_some() => Ok(Ok(Pool::of(&fit, self.options.equal_rates))),
            Ok(fit) => Ok(Err((fit.status, fit.message))),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            // The samples are in the buffer for good, so refusing them would block the stream.
            Err(refusal) => Ok(Err((Status::NoSwitching, refusal.to_string()))),
        }
    }

    fn doubt(&self, pool: &Pool) -> f64 {
        pool.evidence.step(self.options.equal_rates).doubt()
    }

    fn unsure(&self, pool: &Pool) -> Complaint {
        let doubt = 100.0 * self.doubt(pool).min(9.99);
        (
            Status::Learning,
            format!("too few switches have been seen: a rate is unsure by {doubt:.0}%"),
        )
    }

    fn fade(&mut self, samples: usize, memory: Option<usize>) {
        if let (Some(pool), Some(memory)) = (&mut self.pool, memory) {
            pool.fade((-(samples as f64) / memory as f64).exp());
        }
    }

    fn absorb(&mut self, mut own: Pool) {
        if let Some(past) = self.pool.take() {
            own = own.after(past, self.options.equal_rates);
        }
        (self.pool, self.silence) = (Some(own), None);
    }

    pub fn is_valid(&self) -> bool {
        Self::new(self.dt, self.options).is_ok()
            && self.doublings <= 2
            && self.pool.as_ref().is_none_or(|pool| pool.evidence.is_valid())
    }
}

fn reading(pool: &Pool, equal_rates: bool) -> Reading {
    let (status, message) = pool.verdict();
    let rates = pool.evidence.anchor;
    let rates_se = pool.evidence.step(equal_rates).errors_of(rates);
    Reading { status, message, rates, rates_se, levels: pool.levels, noise_sd: pool.noise_sd }
}

fn is_gap(window: &dyn Samples) -> Result<bool> {
    let mut seen = 0;
    window
        .scan(0..window.len(), |_, block| seen += block.iter().filter(|z| !z.is_nan()).count())?;
    Ok(seen < window.len() / 2)
}
