//! Switching rates of a two-state signal hidden in noise, `dX = Y dt + σ dW`.
//!
//! State 0 is left at rate λ and state 1 at rate μ, in the unit of the sampling interval `dt`. A
//! trace is anything that implements [`Samples`], such as a `Vec<f64>` or a `&[i16]`; NaN is a gap.
//!
//! | To | Use |
//! | --- | --- |
//! | Get rates, errors and a [`Status`] from raw data | [`fit`], [`fit_each`], [`fit_channels`] |
//! | Simulate, filter, smooth or decode with known parameters | [`Model`] |
//! | Estimate with known levels and noise, as the paper does | [`moments`], [`one_step`], [`mle_process`] |
//! | Follow a stream | [`Online`] |
//! | Get λ + μ from the periodogram | [`spectrum`] |
//! | Run Monte Carlo studies | [`study`] |
//! | Solve estimating equations of your own | [`mest`] |
//!
//! Calls use every core unless run inside [`with_threads`], and give the same bits either way.

mod error;
mod estimate;
mod filter;
pub mod mest;
mod model;
mod observation;
mod parallel;
#[cfg(feature = "python")]
mod python;
mod samples;
mod simd;
mod simulate;
pub mod study;

pub use error::{Error, Result};
pub use estimate::correlated::Instrument;
pub use estimate::{ChannelFit, Projection, fit_channels};
pub use estimate::{Clock, Fit, FitOptions, NoiseKind, Quantity, Status, fit, fit_each};
pub use estimate::{Known, Learning, Moments, OneStep, Online, Point, Process, Reading};
pub use estimate::{Spectrum, spectrum};
pub use estimate::{condition_m, mle_process, moments, one_step, phi, phi_derivative, phi_inverse};
pub use model::{Model, Noise, Sampling};
pub use parallel::{with_interrupt, with_threads};
pub use samples::Samples;
pub use simulate::Simulation;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
