//! Switching rates of a two-state signal hidden in noise.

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
