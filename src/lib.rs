//! Switching rates of a two-state signal hidden in noise.

mod error;
pub mod mest;
mod parallel;
#[cfg(feature = "python")]
mod python;
mod samples;

pub use error::{Error, Result};
pub use parallel::{with_interrupt, with_threads};
pub use samples::Samples;
