//! The noise from sample to sample, as an autoregression fitted by Burg's method.

use rand::Rng;
use rand_distr::{Distribution, StandardNormal};
use serde::{Deserialize, Serialize};

const ORDER: usize = 16;
/// The fewest pairs that a coefficient rests on.
const FEWEST_PAIRS: usize = 100;

/// The correlation of noise, as partial correlations. These always make a stable process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Colour(Vec<f64>);

impl Colour {
    /// From noise of mean zero and order one, with NaN for gaps.
    pub fn of(noise: &[f64]) -> Self {
        let (mut forward, mut backward) = (noise.to_vec(), noise.to_vec());
        let mut partials = Vec::new();
        for lag in 1..=ORDER.min(noise.len()) {
            let (mut product, mut power, mut pairs) = (0.0, 0.0, 0);
            for (f, b) in forward[lag..].iter().zip(&backward).filter(|(f, b)| !(*f + *b).is_nan())
            {
                (product, power, pairs) = (product + f * b, power + f * f + b * b, pairs + 1);
            }
            let partial = 2.0 * product / power;
            if pairs < FEWEST_PAIRS || !(partial.abs() < 1.0) {
                break;
            }
            for (f, b) in forward[lag..].iter_mut().zip(&mut backward) {
                (*f, *b) = (*f - partial * *b, *b - partial * *f);
            }
            partials.push(partial);
        }
        Self(partials)
    }

    pub fn is_valid(&self) -> bool {
        self.0.iter().all(|partial| partial.abs() < 1.0)
    }

    /// The correlation of neighbouring samples.
    pub fn lag_one(&self) -> f64 {
        self.0.first().copied().unwrap_or(0.0)
    }

    /// Endless noise of this colour with unit variance, stationary from its first sample.
    pub fn noise(&self, mut rng: impl Rng) -> impl Iterator<Item = f64> {
        // A normalised lattice: each stage is a rotation, and its states are independent normals.
        let stages: Vec<_> =
            self.0.iter().map(|&sine| (sine, (1.0 - sine * sine).sqrt())).collect();
        let mut draw = move || -> f64 { StandardNormal.sample(&mut rng) };
        let mut backward: Vec<f64> = (0..=stages.len()).map(|_| draw()).collect();
        std::iter::repeat_with(move || {
            let mut forward = draw();
            for (j, &(sine, cosine)) in stages.iter().enumerate().rev() {
                backward[j + 1] = cosine * backward[j] - sine * forward;
                forward = cosine * forward + sine * backward[j];
            }
            backward[0] = forward;
            forward
        })
    }
}
