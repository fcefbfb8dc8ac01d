//! M-estimates for mixing time series. Nothing here knows about telegraphs.

mod bandwidth;
mod distribution;
pub(crate) mod kernel;
pub(crate) mod linear;
mod long_run;
pub(crate) mod newton;
mod prewhiten;

pub use bandwidth::Bandwidth;
pub use distribution::{chi_squared_tail, critical_value, normal_quantile};
pub use kernel::Kernel;
pub use linear::sandwich;
pub use long_run::{LongRun, LongRunOptions, long_run_cov};
pub use nalgebra::{DMatrix, DVector};
