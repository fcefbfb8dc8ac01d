//! The filter run on through a trace, gathering evidence and refreshing its rates.

use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::path::next_rung;
use crate::estimate::known::Known;
use crate::filter::{Belief, Totals};
use crate::model::Data;
use crate::samples::Stretch;
use crate::{Result, Samples};

/// Refreshes within one memory time.
const REFRESHES: usize = 16;

/// When the rates are refreshed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Schedule {
    /// Equation (36).
    Never,
    /// Each time the length has grown by a quarter.
    Growing,
    /// At least as often, while a sample's weight falls by `e` over this many samples.
    Fading(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tracker {
    pub evidence: Evidence,
    pub schedule: Schedule,
    /// The samples passed, now and at the last refresh.
    pub position: usize,
    refreshed: usize,
    weights: [f64; 2],
    slopes: [[f64; 2]; 2],
}

impl Tracker {
    /// Passes the first samples of a trace at the given rates.
    pub fn begin(z: &dyn Samples, known: &Known, rates: [f64; 2]) -> Result<Self> {
        let model = known.model(rates);
        let (totals, belief) = model.advance(Data::even(&[z]), model.chain().stationary())?;
        Ok(Self {
            evidence: Evidence::new(model.rates, &totals),
            schedule: Schedule::Growing,
            position: z.len(),
            refreshed: z.len(),
            weights: belief.weights,
            slopes: belief.slopes,
        })
    }

    /// Keeps the belief but none of the evidence, and never refreshes: equation (36).
    pub fn never_refreshed(self) -> Self {
        let evidence = Evidence::new(self.evidence.anchor, &Totals::ZERO);
        Self { evidence, schedule: Schedule::Never, ..self }
    }

    /// From here on, forgets over `memory` samples, if any are given.
    pub fn fading(mut self, memory: Option<usize>) -> Self {
        let Some(memory) = memory else { return self };
        self.evidence.fade((memory as f64 / self.position as f64).min(1.0));
        Self { schedule: Schedule::Fading(memory), ..self }
    }

    /// The first position beyond `position` at which the rates are refreshed.
    pub fn refresh_after(&self, position: usize) -> usize {
        match self.schedule {
            Schedule::Never => usize::MAX,
            Schedule::Growing => next_rung(position),
            Schedule::Fading(memory) => {
                next_rung(position).min((position + 1).next_multiple_of(memory.div_ceil(REFRESHES)))
            }
        }
    }

    /// Passes the next samples. A refresh that falls due at their end waits for the next call.
    pub fn advance(&mut self, z: &dyn Samples, known: &Known) -> Result<()> {
        let mut start = 0;
        while start < z.len() {
            if self.position == self.refresh_after(self.refreshed) {
                self.refresh(known);
            }
            let len = (self.refresh_after(self.position) - self.position).min(z.len() - start);
            let (totals, belief) = known.model(self.evidence.anchor).advance(
                Data::even(&[&Stretch { of: z, start, len }]),
                Belief { weights: self.weights, slopes: self.slopes },
            )?;
            self.evidence.add(&totals);
            (self.weights, self.slopes) = (belief.weights, belief.slopes);
            (self.position, start) = (self.position + len, start + len);
        }
        Ok(())
    }

    fn refresh(&mut self, known: &Known) {
        self.evidence.refresh(known.equal_rates, known.limits());
        if let Schedule::Fading(memory) = self.schedule {
            self.evidence.fade((-((self.position - self.refreshed) as f64) / memory as f64).exp());
        }
        self.refreshed = self.position;
    }

    /// Whether this could have come from [`advance`](Self::advance).
    pub fn is_valid(&self) -> bool {
        self.evidence.is_valid()
            && self.weights.iter().all(|weight| (0.0..=1.001).contains(weight))
            && self.weights[0] + self.weights[1] > 0.999
            && self.slopes.as_flattened().iter().all(|slope| slope.abs() < 1e50)
            && self.schedule != Schedule::Fading(0)
            && self.refreshed < usize::MAX / 4
            && (self.refreshed..=self.refresh_after(self.refreshed)).contains(&self.position)
    }
}
