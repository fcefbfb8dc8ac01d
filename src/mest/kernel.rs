//! Lag windows, and the weighted sum of autocovariances that they define.

use std::f64::consts::PI;

use nalgebra::DMatrix;
use realfft::RealFftPlanner;
use realfft::num_complex::Complex64;

use super::linear::dot;
use crate::error::filled;
use crate::parallel::{self, check_interrupt};
use crate::{Error, Result};

/// Up to this many lags, a direct sum beats the FFT.
const FEW_LAGS: usize = 12;
const JOBS: usize = 16;

/// How the weight of an autocovariance falls with its lag: lag `j` gets `k(j / bandwidth)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kernel {
    /// A triangle. Newey and West's estimator with `L` lags has bandwidth `L + 1`.
    Bartlett,
    /// A cubic spline that reaches zero at the bandwidth.
    Parzen,
    /// The least mean squared error among windows that cannot give a negative variance.
    #[default]
    QuadraticSpectral,
}

impl std::str::FromStr for Kernel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "bartlett" => Ok(Self::Bartlett),
            "parzen" => Ok(Self::Parzen),
            "quadratic_spectral" => Ok(Self::QuadraticSpectral),
            _ => Err(Error::Parameter(format!(
                "kernel must be 'quadratic_spectral', 'bartlett' or 'parzen', not {name:?}"
            ))),
        }
    }
}

impl Kernel {
    fn weight(self, x: f64) -> f64 {
        match self {
            Self::Bartlett => (1.0 - x).max(0.0),
            Self::Parzen if x < 0.5 => 1.0 - 6.0 * x * x * (1.0 - x),
            Self::Parzen => 2.0 * (1.0 - x).max(0.0).powi(3),
            Self::QuadraticSpectral => match 1.2 * PI * x {
                // The closed form cancels near zero.
                y if y < 0.02 => 1.0 - y * y / 10.0 + y.powi(4) / 280.0,
                y => 3.0 * (y.sin() / y - y.cos()) / (y * y),
            },
        }
    }

    /// The factor by which an estimate must grow for a normal 95% interval to keep its level, to
    /// first order in `share`, the bandwidth over `n`. It makes up for demeaning, through `∫k`, and
    /// for the estimate's own scatter, through `∫k²`.
    pub(super) fn allowance(self, share: f64) -> f64 {
        let (area, squared) = match self {
            Self::Bartlett => (1.0, 2.0 / 3.0),
            Self::Parzen => (0.75, 151.0 / 280.0),
            Self::QuadraticSpectral => (1.25, 1.0),
        };
        1.0 + share * (area + squared * (1.96 * 1.96 + 1.0) / 2.0)
    }

    /// The weights of lags 0, 1, ... that matter among `n` rows; lag 0 has half its weight, since
    /// the sum is added to its transpose.
    fn one_sided(self, bandwidth: f64, negligible: f64, n: usize) -> Result<Vec<f64>> {
        let reach = match self {
            Self::QuadraticSpectral => (3.0 / negligible).sqrt() / (1.2 * PI) + 1.0,
            _ => 1.0,
        };
        let mut weights = filled(0.5, ((reach * bandwidth) as usize).min(n - 1) + 1)?;
        for (lag, weight) in weights.iter_mut().enumerate().skip(1) {
            *weight = self.weight(lag as f64 / bandwidth);
        }
        while weights.pop_if(|weight| weight.abs() <= negligible).is_some() {}
        Ok(weights)
    }

    /// `Σ_s Σ_t k(|s − t| / bandwidth) x_s x_tᵀ`, in `n log n` time at any bandwidth.
    ///
    /// Each column is filtered with the weights, a block at a time, and multiplied by the others.
    /// The quadratic-spectral window never ends, so it is cut where its weights are `negligible`.
    pub(super) fn sum(
        self,
        columns: &[&[f64]],
        bandwidth: f64,
        negligible: f64,
    ) -> Result<DMatrix<f64>> {
        let (n, q) = (columns[0].len(), columns.len());
        let weights = self.one_sided(bandwidth, negligible, n)?;
        let lags = weights.len() - 1;
        let size = (4 * lags).max(4096).min(n + lags).next_power_of_two();
        let mut planner = RealFftPlanner::<f64>::new();
        let mut fourier = None;
        if lags > FEW_LAGS {
            let (forward, inverse) =
                (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
            let mut padded = filled(0.0, size)?;
            padded.iter_mut().zip(&weights).for_each(|(out, w)| *out = w / size as f64);
            let mut response = filled(Complex64::ZERO, size / 2 + 1)?;
            forward.process(&mut padded, &mut response).map_err(fft_failed)?;
            fourier = Some((forward, inverse, response));
        }

        let stride = size - lags;
        let span = n.div_ceil(stride).div_ceil(JOBS) * stride;
        let parts = parallel::map((0..n).step_by(span), n * q, |first| {
            let mut part = DMatrix::zeros(q, q);
            let (mut window, mut filtered) = (filled(0.0, size)?, filled(0.0, size)?);
            let bins = if fourier.is_some() { size / 2 + 1 } else { 0 };
            let mut spectrum = filled(Complex64::ZERO, bins)?;
            let needed =
                |(f, i, _): &(Forward, Inverse, _)| f.get_scratch_len().max(i.get_scratch_len());
            let mut scratch = filled(Complex64::ZERO, fourier.as_ref().map_or(0, needed))?;
            for start in (first..n.min(first + span)).step_by(stride) {
                let (end, known) = (n.min(start + stride), lags.min(start));
                let block = lags..lags + end - start;
                for (j, column) in columns.iter().enumerate() {
                    check_interrupt()?;
                    window[..lags - known].fill(0.0);
                    window[lags - known..block.end].copy_from_slice(&column[start - known..end]);
                    window[block.end..].fill(0.0);
                    if let Some((forward, inverse, response)) = &fourier {
                        forward
                            .process_with_scratch(&mut window, &mut spectrum, &mut scratch)
                            .map_err(fft_failed)?;
                        spectrum.iter_mut().zip(response).for_each(|(x, gain)| *x *= gain);
                        inverse
                            .process_with_scratch(&mut spectrum, &mut filtered, &mut scratch)
                            .map_err(fft_failed)?;
                    } else {
                        filtered.fill(0.0);
                        for (lag, weight) in weights.iter().enumerate() {
                            let pairs = filtered[lags..].iter_mut().zip(&window[lags - lag..]);
                            pairs.for_each(|(out, x)| *out += weight * x);
                        }
                    }
                    for (i, other) in columns.iter().enumerate() {
                        part[(i, j)] += dot(&other[start..end], &filtered[block.clone()]);
                    }
                }
            }
            Ok(part)
        })?;
        let half = parts.into_iter().fold(DMatrix::zeros(q, q), |sum, part| sum + part);
        Ok(half.transpose() + half)
    }
}

type Forward = std::sync::Arc<dyn realfft::RealToComplex<f64>>;
type Inverse = std::sync::Arc<dyn realfft::ComplexToReal<f64>>;

pub(crate) fn fft_failed(error: realfft::FftError) -> Error {
    Error::Numerical(format!("a Fourier transform failed: {error}"))
}
