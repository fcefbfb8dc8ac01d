//! Estimators of the switching rates.

pub(crate) mod correlated;
mod spectrum;
pub(crate) mod spectrum_welch;
mod spectrum_whittle;

pub use spectrum::{Spectrum, spectrum};
