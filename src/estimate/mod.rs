//! Estimators of the switching rates.

mod spectrum;
pub(crate) mod spectrum_welch;
mod spectrum_whittle;

pub use spectrum::{Spectrum, spectrum};
