//! Estimators of the switching rates.

pub(crate) mod blocks;
pub(crate) mod channels;
pub(crate) mod cleanup;
pub(crate) mod correlated;
mod dither;
pub(crate) mod excerpt;
mod fit;
mod known;
pub(crate) mod likelihood;
mod mle_process;
mod moments;
pub(crate) mod one_step;
mod online;
mod phi;
pub(crate) mod plain;
mod pool;
pub(crate) mod scales;
pub(crate) mod spectrum;
pub(crate) mod start;
mod status;
pub(crate) mod survey;

pub use channels::{ChannelFit, Projection, fit_channels};
pub use fit::{Clock, Fit, FitOptions, NoiseKind, Quantity, fit, fit_each};
pub use known::Known;
pub use mle_process::mle_process;
pub use moments::{Moments, moments};
pub use one_step::{Learning, OneStep, Point, Process, one_step};
pub use online::{Online, Reading};
pub use phi::{condition_m, phi, phi_derivative, phi_inverse};
pub use spectrum::{Spectrum, spectrum};
pub use status::Status;
