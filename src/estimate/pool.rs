//! Several fits of one signal, their log-rates weighted by their information.

use serde::{Deserialize, Serialize};

use super::one_step::evidence::Evidence;
use crate::{Fit, Status};

/// A complaint stands while the fits that made one hold this share of the weight.
const WORRYING: f64 = 0.25;

pub(crate) type Complaint = (Status, String);

/// What fits that gave rates say together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pool {
    pub evidence: Evidence,
    /// Those of the latest fit.
    pub levels: [f64; 2],
    pub noise_sd: [f64; 2],
    /// The weighted number of samples: all, and those in fits whose status was not `Ok`.
    weight: f64,
    suspect: f64,
    complaint: Option<Complaint>,
}

impl Pool {
    pub fn of(fit: &Fit, equal_rates: bool) -> Self {
        let (weight, ok) = (fit.n_samples as f64, fit.status == Status::Ok);
        let rates = fit.rates().map(|rate| rate.value);
        Self {
            evidence: Evidence::of_estimate(rates, fit.cov(), equal_rates),
            levels: fit.levels().map(|level| level.value),
            noise_sd: fit.noise_sd().map(|sd| sd.value),
            weight,
            suspect: if ok { 0.0 } else { weight },
            complaint: (!ok).then(|| (fit.status, fit.message.clone())),
        }
    }

    /// These fits together with earlier ones.
    pub fn after(mut self, past: Self, equal_rates: bool) -> Self {
        self.evidence.pool(&past.evidence, equal_rates);
        (self.weight, self.suspect) = (self.weight + past.weight, self.suspect + past.suspect);
        Self { complaint: self.complaint.or(past.complaint), ..self }
    }

    /// Lets every fit so far count for `weight` times as much.
    pub fn fade(&mut self, weight: f64) {
        self.evidence.fade(weight);
        (self.weight, self.suspect) = (self.weight * weight, self.suspect * weight);
    }

    /// The status of the whole, and its message.
    pub fn verdict(&self) -> Complaint {
        let standing = self.complaint.clone().filter(|_| self.suspect >= WORRYING * self.weight);
        standing.unwrap_or((Status::Ok, String::new()))
    }
}
