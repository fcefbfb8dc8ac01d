//! Estimators of the switching rates.

pub(crate) mod correlated;
pub(crate) mod excerpt;
mod fit;
pub(crate) mod likelihood;
pub(crate) mod plain;
pub(crate) mod scales;
mod spectrum;
pub(crate) mod spectrum_welch;
mod spectrum_whittle;
pub(crate) mod start;
mod status;
pub(crate) mod survey;

pub use fit::{Clock, Fit, FitOptions, NoiseKind, Quantity, fit, fit_each};
pub use spectrum::{Spectrum, spectrum};
pub use status::Status;
