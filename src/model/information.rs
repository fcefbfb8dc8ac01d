//! The Fisher information of the rates. It has no closed form, so it is averaged over long
//! simulated traces with a fixed seed.

use super::{Data, Model, Noise, Sampling};
use crate::error::{ensure, filled};
use crate::filter::Totals;
use crate::simulate::Simulator;
use crate::{Result, parallel};

const TRACE: usize = 1 << 20;
const TRACES: (f64, f64) = (4.0, 64.0);
const SWITCHES: f64 = 4e5;
/// Samples are merged until the rates add up to this much per sample; the events lost by that are
/// a smaller share than the simulation's own error.
const COARSE_ENOUGH: f64 = 2e-3;

impl Model {
    /// The Fisher information of `[λ, μ]` per unit time, with levels and noise known.
    ///
    /// Its inverse over the duration is the Cramér–Rao bound. The same model always gives the same
    /// matrix, good to about half a percent unless one rate is over ten times the other.
    pub fn fisher_information(&self) -> Result<[[f64; 2]; 2]> {
        let model = self.coarsened();
        let per_trace = model.chain().switches() * TRACE as f64;
        let traces = (SWITCHES / per_trace).clamp(TRACES.0, TRACES.1) as usize;
        ensure!(
            per_trace * TRACES.1 >= 100.0,
            TooLarge,
            "rates {:?} switch too rarely for the information to be simulated",
            self.rates
        );
        model.check_size(TRACE, traces)?;
        let parts = parallel::map(0..traces, usize::MAX, |replication| {
            let mut values = filled(0.0, TRACE)?;
            Simulator::new(&model, 0, replication as u64).fill(&mut values, None, None)?;
            model.totals::<2>(Data::even(&[&values]))
        })?;
        let sum = parts.iter().fold(Totals::ZERO, Totals::plus).information;
        let duration = (traces * TRACE) as f64 * model.dt;
        Ok([0, 1].map(|p| [0, 1].map(|q| sum[p][q] / duration / (self.rates[p] * self.rates[q]))))
    }

    /// The same signal and the same evidence per unit time, in fewer samples.
    fn coarsened(&self) -> Self {
        let merged = COARSE_ENOUGH / self.chain().total();
        let Noise::Gaussian([first, second]) = self.noise else { return self.clone() };
        if merged <= 1.0 || first.min(second) == 0.0 {
            return self.clone();
        }
        let sd = ((first * second).sqrt() / merged.sqrt()).max(1e-6 * self.step().abs());
        // Unequal noise is evidence too, and it adds up as the square of the log-ratio.
        let contrast = ((second / first).ln() * merged.sqrt() / 2.0).clamp(-2.0, 2.0).exp();
        let noise = Noise::Gaussian([sd / contrast, sd * contrast]);
        Self { noise, dt: self.dt * merged, sampling: Sampling::Point, ..self.clone() }
    }
}
