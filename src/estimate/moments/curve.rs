//! How the variance of a block's mean falls with its length, and which length says most.
//!
//! Here levels are 0 and 1, lengths are in samples and `total` is `(λ + μ)·dt`.

use super::blocks::{Scale, Sums};
use crate::estimate::known::Known;
use crate::estimate::phi::{phi, phi_derivative, phi_inverse};
use crate::{Noise, Sampling};

/// Fewer blocks than this say too little of their own variance.
const FEWEST_BLOCKS: usize = 8;

pub(super) struct Curve {
    pub scale: Scale,
    /// The noise's variance in each state.
    pub noise: [f64; 2],
    sampling: Sampling,
}

impl Curve {
    pub fn new(known: &Known) -> Self {
        let model = &known.template;
        let (mut levels, step) = (model.levels, model.step());
        if let Noise::Binary([up, down]) = model.noise {
            levels = [levels[0] + up * step, levels[1] - down * step];
        }
        let scale = Scale { origin: levels[0], step: levels[1] - levels[0] };
        let noise = model.noise_sd().map(|sd| (sd / scale.step).powi(2));
        Self { scale, noise, sampling: model.sampling }
    }

    /// The fewest samples in a block whose variance depends on the rates.
    pub fn shortest(&self) -> usize {
        if self.sampling == Sampling::Point { 2 } else { 1 }
    }

    /// The noise's variance in a block's mean, if a `share` of the time is spent in state 1.
    pub fn noise_in(&self, size: f64, share: f64) -> f64 {
        (self.noise[0] + share * (self.noise[1] - self.noise[0])) / size
    }

    /// The share of the signal's variance that a block's mean keeps.
    pub fn kept(&self, size: f64, total: f64) -> f64 {
        match self.sampling {
            Sampling::Integrated => 2.0 * phi(size * total),
            // The geometric sum over lags, written with Φ so that it does not cancel.
            Sampling::Point => {
                let weight = (total / 2.0 / (total / 2.0).sinh()).powi(2);
                1.0 / size + 2.0 * weight * (phi(size * total) - phi(total) / size)
            }
        }
    }

    /// The derivative of [`kept`](Self::kept) by the logarithm of `total`.
    pub fn slope(&self, size: f64, total: f64) -> f64 {
        match self.sampling {
            Sampling::Integrated => 2.0 * size * total * phi_derivative(size * total),
            Sampling::Point => {
                (self.kept(size, total * 1.0001) - self.kept(size, total * 0.9999)) / 2e-4
            }
        }
    }

    /// The `total` at which a block keeps this share: the root of equation (13).
    pub fn solve(&self, size: f64, kept: f64) -> Option<f64> {
        // Point samples keep more than integrated ones, so theirs is the larger root.
        let mut low = Some(phi_inverse(kept / 2.0) / size).filter(|x| x.is_normal())?;
        if self.sampling == Sampling::Integrated {
            return Some(low);
        }
        let mut high = Some(40.0).filter(|&high| self.kept(size, high) < kept)?;
        for _ in 0..64 {
            let middle = (low * high).sqrt();
            *(if self.kept(size, middle) > kept { &mut low } else { &mut high }) = middle;
        }
        Some(low)
    }

    /// Roughly, the variance of what one block says about its kept variance.
    fn scatter(&self, size: f64, total: f64, share: f64, kept: f64) -> f64 {
        let (noise, spread) = (self.noise_in(size, share), share * (1.0 - share));
        let signal = 1.0 / (15.0 / (spread * size * total) + 0.5 / (spread * kept).powi(2));
        2.0 * noise * noise + noise * (1.0 - 4.0 * spread * (1.0 - kept)) + signal
    }

    /// A rough `total` from all block lengths at once, and the share of state 1. Unlike equation
    /// (13), it has an answer for any two samples.
    pub fn pilot(&self, floors: &[Sums], known: &Known) -> Option<(f64, f64)> {
        if floors[0].count < 2 {
            return None;
        }
        let [low, high] = known.limits().map(|rate| 2.0 * rate * known.dt());
        let (share, samples) = (floors[0].mean().clamp(0.005, 0.995), floors[0].count as f64);
        let spread = share * (1.0 - share);
        let lost = |sums: &Sums| sums.mean() - sums.mean_square();
        let misfit = |total: f64| -> f64 {
            // The noise is read off the single samples, since a wrong given level would swamp the rest.
            let noise = spread * (1.0 - self.kept(1.0, total)) - lost(&floors[0]);
            let sizes = std::iter::successors(Some(2.0), |size| Some(2.0 * size));
            let usable =
                floors[1..].iter().zip(sizes).filter(|(sums, _)| sums.count >= FEWEST_BLOCKS);
            let term = |(sums, size): (&Sums, f64)| {
                let kept = self.kept(size, total);
                let excess = lost(sums) + noise / size - spread * (1.0 - kept);
                let scatter = self.scatter(size, total, share, kept);
                excess * excess * sums.count as f64 / scatter + scatter.ln()
            };
            usable.map(term).sum()
        };
        let rough = least(high.min(4.0).max(low), low.max(1.0 / samples), 3.0, misfit);
        Some((least((2.0 * rough).min(high), (rough / 2.0).max(low), 1.26, misfit), share))
    }

    /// The block length that gives `total` the least error.
    pub fn best_size(&self, floors: &[Sums], total: f64, share: f64) -> usize {
        let usable = floors.iter().take_while(|sums| sums.count >= FEWEST_BLOCKS).count();
        let error = |size: f64| {
            let size = size.round();
            // Gaps spoil long blocks more often than short ones.
            let floor = size.log2().ceil() as usize;
            let seen = floors.get(floor).map_or(0, |sums| sums.count << floor) as f64;
            let scatter = self.scatter(size, total, share, self.kept(size, total));
            size / seen * scatter / self.slope(size, total).powi(2)
        };
        let longest = (1usize << usable.saturating_sub(1)).max(self.shortest());
        least(longest as f64, self.shortest() as f64, 2f64.sqrt(), error).round() as usize
    }
}

/// Where `cost` is least on a geometric grid from `high` down to about `low`.
fn least(high: f64, low: f64, ratio: f64, cost: impl Fn(f64) -> f64) -> f64 {
    let grid = std::iter::successors(Some(high), |x| Some(x / ratio).filter(|&x| x > 0.99 * low));
    let better = |best: (f64, f64), next: (f64, f64)| if next.1 < best.1 { next } else { best };
    grid.map(|x| (x, cost(x))).fold((high, f64::INFINITY), better).0
}
