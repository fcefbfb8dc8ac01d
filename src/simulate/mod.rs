//! Exact paths: exponential dwells from a stationary start, with no Euler step.
//!
//! A replication has one random stream for its jumps and one for each block of its noise, so its
//! samples do not depend on threads, on its length, or on how it is cut into calls.

mod normal;

use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Exp1, Poisson};
use rand_xoshiro::Xoshiro256PlusPlus as Stream;

use crate::error::{ensure, filled};
use crate::parallel::{self, check_interrupt};
use crate::{Error, Model, Noise, Result, Sampling};

/// Samples that share a noise stream.
pub(crate) const NOISE_BLOCK: usize = 1 << 14;
const MAX_SAMPLES: f64 = 1e10;
const MAX_JUMPS: f64 = 1e9;

/// A simulated trace.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulation {
    /// The samples.
    pub values: Vec<f64>,
    /// The hidden state at the end of each sample's interval.
    pub states: Vec<u8>,
    /// When the hidden signal jumped, from time zero at the start of the first interval.
    pub jump_times: Vec<f64>,
}

impl Model {
    /// Draws `n` samples. The same seed gives the same trace.
    pub fn simulate(&self, n: usize, seed: u64) -> Result<Simulation> {
        self.simulate_replication(n, seed, 0)
    }

    /// Draws one of a seed's independent replications; the first is [`simulate`](Self::simulate).
    pub fn simulate_replication(
        &self,
        n: usize,
        seed: u64,
        replication: u64,
    ) -> Result<Simulation> {
        self.check_size(n, 1)?;
        let (mut values, mut states, mut jump_times) = (filled(0.0, n)?, filled(0, n)?, Vec::new());
        Simulator::new(self, seed, replication).fill(
            &mut values,
            Some(&mut states),
            Some(&mut jump_times),
        )?;
        Ok(Simulation { values, states, jump_times })
    }

    /// Refuses a simulation that would not fit in memory or end in reasonable time.
    pub(crate) fn check_size(&self, n: usize, replications: usize) -> Result<()> {
        let samples = n as f64 * replications as f64;
        let jumps = samples * self.chain().switches();
        ensure!(samples > 0.0, Parameter, "a simulation needs at least one sample");
        ensure!(
            samples <= MAX_SAMPLES,
            TooLarge,
            "{samples:.1e} samples are past the limit of {MAX_SAMPLES:e}"
        );
        ensure!(
            jumps <= MAX_JUMPS,
            TooLarge,
            "about {jumps:.1e} jumps are past the limit of {MAX_JUMPS:e}"
        );
        Ok(())
    }
}

/// One replication, drawn piece by piece.
pub(crate) struct Simulator<'a> {
    model: &'a Model,
    key: [u64; 2],
    jumps: Stream,
    /// The mean dwell in each state, and the time to the next jump, in samples.
    dwells: [f64; 2],
    until_jump: f64,
    state: u8,
    position: usize,
    /// Correlated noise remembers, so it is drawn in order from one stream.
    recorder: Option<Recorder<'a>>,
}

type Recorder<'a> = Box<dyn FnMut(&mut [f64]) + Send + 'a>;

/// The independent stream with this number, within a seed's replication.
fn stream(key: [u64; 2], number: u64) -> Stream {
    let absorb = |hash: u64, word: u64| Stream::seed_from_u64(hash).random::<u64>() ^ word;
    Stream::seed_from_u64(absorb(absorb(key[0], key[1]), number))
}

impl<'a> Simulator<'a> {
    pub fn new(model: &'a Model, seed: u64, replication: u64) -> Self {
        let (key, chain) = ([seed, replication], model.chain());
        let mut jumps = stream(key, 0);
        let state = u8::from(jumps.random::<f64>() < chain.occupancy[1]);
        let dwells = chain.rates.map(f64::recip);
        let until_jump = dwells[usize::from(state)] * jumps.sample::<f64, _>(Exp1);
        let recorder = model.instrument().map(|(instrument, signal)| {
            Box::new(instrument.recorder(signal, stream(key, 1))) as Recorder<'a>
        });
        Self { model, key, jumps, dwells, until_jump, state, position: 0, recorder }
    }

    /// Draws the next samples. Every call but the last must take a multiple of [`NOISE_BLOCK`].
    pub fn fill(
        &mut self,
        values: &mut [f64],
        mut states: Option<&mut [u8]>,
        mut jump_times: Option<&mut Vec<f64>>,
    ) -> Result<()> {
        debug_assert_eq!(self.position % NOISE_BLOCK, 0);
        let first_block = self.position / NOISE_BLOCK;
        for (block, shares) in values.chunks_mut(NOISE_BLOCK).enumerate() {
            let states =
                states.as_deref_mut().map(|all| &mut all[block * NOISE_BLOCK..][..shares.len()]);
            self.walk(shares, states, jump_times.as_deref_mut())?;
            if let Some(record) = &mut self.recorder {
                record(shares);
            }
        }
        let (model, key, work) = (self.model, self.key, 2 * values.len());
        parallel::map(values.chunks_mut(NOISE_BLOCK).enumerate(), work, |(block, shares)| {
            observe(model, shares, stream(key, (1 + first_block + block) as u64));
            Ok(())
        })?;
        Ok(())
    }

    /// Writes the share of state 1 that each sample sees.
    fn walk(
        &mut self,
        shares: &mut [f64],
        mut states: Option<&mut [u8]>,
        mut jump_times: Option<&mut Vec<f64>>,
    ) -> Result<()> {
        check_interrupt()?;
        let (mut k, mut jumps) = (0, 0u64);
        loop {
            let quiet = (self.until_jump as usize).min(shares.len() - k);
            // Whole vectors are quicker to fill, and the next dwell overwrites the excess.
            let end = (k + quiet.next_multiple_of(32)).min(shares.len());
            shares[k..end].fill(f64::from(self.state));
            if let Some(states) = &mut states {
                states[k..end].fill(self.state);
            }
            self.until_jump -= quiet as f64;
            k += quiet;
            if k == shares.len() {
                self.position += k;
                return Ok(());
            }
            let mut share = f64::from(self.state);
            while self.until_jump < 1.0 {
                if let Some(times) = &mut jump_times {
                    let full =
                        |_| Error::TooLarge("there is not enough memory for the jumps".into());
                    times.try_reserve(1).map_err(full)?;
                    times.push(((self.position + k) as f64 + self.until_jump) * self.model.dt);
                }
                self.state ^= 1;
                share += (2.0 * f64::from(self.state) - 1.0) * (1.0 - self.until_jump);
                let dwell: f64 = self.jumps.sample(Exp1);
                self.until_jump += dwell * self.dwells[usize::from(self.state)];
                jumps += 1;
                if jumps % (1 << 20) == 0 {
                    check_interrupt()?;
                }
            }
            shares[k] = match self.model.sampling {
                Sampling::Integrated => share.clamp(0.0, 1.0),
                Sampling::Point => f64::from(self.state),
            };
            if let Some(states) = &mut states {
                states[k] = self.state;
            }
            self.until_jump -= 1.0;
            k += 1;
        }
    }
}

/// Turns shares of state 1 into samples.
fn observe(model: &Model, shares: &mut [f64], mut noise: Stream) {
    let mix = |[first, second]: [f64; 2], share: f64| (1.0 - share) * first + share * second;
    let levels = model.levels;
    match model.noise {
        Noise::Gaussian([sd, other]) if sd == other => {
            normal::apply(shares, &mut noise, move |share, noise| mix(levels, share) + sd * noise);
        }
        Noise::Gaussian(sds) => {
            let unit = sds[0].max(sds[1]);
            let variances = sds.map(|sd| (sd / unit).powi(2));
            normal::apply(shares, &mut noise, move |share, noise| {
                mix(levels, share) + unit * mix(variances, share).sqrt() * noise
            });
        }
        // The recorder has done it.
        Noise::Correlated(_) => {}
        Noise::Counts => {
            let law = |mean| Poisson::new(mean).expect("a model's mean counts are in range");
            let pure = levels.map(law);
            for value in shares {
                *value = match *value {
                    0.0 => pure[0].sample(&mut noise),
                    1.0 => pure[1].sample(&mut noise),
                    share => law(mix(levels, share)).sample(&mut noise),
                };
            }
        }
        Noise::Binary(errors) => {
            for value in shares {
                let state = *value as usize;
                *value = levels[state ^ usize::from(noise.random::<f64>() < errors[state])];
            }
        }
    }
}
