//! A stream whose levels and noise are known: the refreshed one-step process.

use serde::{Deserialize, Serialize};

use super::{CAPACITY, Reading};
use crate::estimate::Status;
use crate::estimate::known::Known;
use crate::estimate::one_step::Point;
use crate::estimate::one_step::learning::{Attempt, LEARNT, attempt};
use crate::estimate::one_step::path::next_rung;
use crate::estimate::one_step::tracker::Tracker;
use crate::{Result, Samples};

/// Long enough for threads to share, and short enough that a reading can pass over it at once.
const BLOCK: usize = 1 << 17;
/// With a full buffer, this relative error will do to start with.
const GOOD_ENOUGH: f64 = 1.0;
/// With a memory the buffer is full at this many memory times, so that a stretch without switching
/// is soon dropped. What is learnt from it must be clear of being forgotten at once.
const MEMORIES_HELD: usize = 2;
const GOOD_ENOUGH_IN_MEMORY: f64 = 0.5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Following {
    pub known: Known,
    stage: Stage,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Stage {
    /// The length of the next attempt.
    Learning(usize),
    Tracking(Tracker),
}

impl Following {
    pub fn new(known: Known) -> Result<Self> {
        check(&known)?;
        Ok(Self { known, stage: Stage::Learning(next_rung(0)) })
    }

    pub fn has_learnt(&self) -> bool {
        matches!(self.stage, Stage::Tracking(_))
    }

    pub fn due(&self) -> usize {
        match &self.stage {
            Stage::Learning(len) => *len,
            Stage::Tracking(tracker) => {
                let position = tracker.position;
                (tracker.refresh_after(position) - position).min(BLOCK - position % BLOCK)
            }
        }
    }

    pub fn take(&mut self, block: &dyn Samples, memory: Option<usize>) -> Result<bool> {
        if let Some(tracker) = self.after(block)? {
            let forgotten = self.has_forgotten(&tracker, memory);
            self.stage =
                if forgotten { Stage::Learning(next_rung(0)) } else { Stage::Tracking(tracker) };
            return Ok(true);
        }
        let (capacity, enough) = match memory.map(|memory| MEMORIES_HELD * memory) {
            Some(held) if held < CAPACITY => (held, GOOD_ENOUGH_IN_MEMORY),
            _ => (CAPACITY, GOOD_ENOUGH),
        };
        let full = block.len() >= capacity;
        self.stage = match attempt(block, &self.known, if full { enough } else { LEARNT })? {
            Attempt::Learnt(tracker) => Stage::Tracking(tracker.fading(memory)),
            Attempt::Retry(_) if full => Stage::Learning(next_rung(0)),
            Attempt::Retry(longer) => Stage::Learning(longer.min(capacity)),
        };
        Ok(full || self.has_learnt())
    }

    fn has_forgotten(&self, tracker: &Tracker, memory: Option<usize>) -> bool {
        memory.is_some() && tracker.evidence.is_forgotten(self.known.equal_rates)
    }

    /// The tracker, if there is one, as it would be after these samples.
    fn after(&self, samples: &dyn Samples) -> Result<Option<Tracker>> {
        let Stage::Tracking(tracker) = &self.stage else { return Ok(None) };
        let mut tracker = tracker.clone();
        tracker.advance(samples, &self.known)?;
        Ok(Some(tracker))
    }

    pub fn read(&self, buffered: &[f64], memory: Option<usize>) -> Result<Reading> {
        let unsure = match memory {
            Some(_) => "too few switches have been seen within the memory time to know both rates",
            None => "too few switches have been seen to know both rates to a quarter",
        };
        let reason =
            self.known.check_scale(&buffered).map_or_else(|e| e.to_string(), |()| unsure.into());
        let mut reading = Reading::without_rates(Status::Learning, reason);
        if let Some(tracker) = self.after(&buffered)?.filter(|t| !self.has_forgotten(t, memory)) {
            let Point { rates, rates_se, .. } =
                Point::refreshed(1.0, &tracker.evidence, &self.known);
            if (rates[0] + rates[1]).is_finite() {
                reading = Reading {
                    status: Status::Ok,
                    message: String::new(),
                    rates,
                    rates_se,
                    ..reading
                };
            }
        }
        let model = &self.known.template;
        Ok(Reading { levels: model.levels, noise_sd: model.noise_sd(), ..reading })
    }

    pub fn is_valid(&self) -> bool {
        check(&self.known).is_ok()
            && match &self.stage {
                Stage::Learning(len) => (1..=CAPACITY).contains(len),
                Stage::Tracking(tracker) => tracker.is_valid(),
            }
    }
}

/// Refuses at once a model that the filter would refuse at the first attempt.
fn check(known: &Known) -> Result<()> {
    known.check()?;
    Tracker::begin(&vec![f64::NAN], known, [0.01 / known.dt(); 2]).map(drop)
}
