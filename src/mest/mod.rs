//! M-estimates for mixing time series. Nothing here knows about telegraphs.
//!
//! An M-estimate makes the mean of some terms `ψ_t(u)` zero. If the series is stationary and
//! forgets its past, the estimate is nearly normal with covariance `Φ⁻¹ΨΦ⁻ᵀ / n`, where Φ is the
//! Jacobian of the mean and Ψ the [`long_run_cov`] of the terms (Kushnir and Varypaev,
//! Eng. Proc. 2021, 5(1), 19).
//!
//! Give an [`Equation`] to [`one_step`] or [`solve`], or an [`Objective`] to [`maximize`]; each
//! returns an [`Estimate`].

mod bandwidth;
mod distribution;
pub(crate) mod equation;
mod estimate;
mod gradient;
mod jacobian;
pub(crate) mod kernel;
pub(crate) mod linear;
mod long_run;
pub(crate) mod newton;
mod objective;
mod prewhiten;
mod root;

pub use bandwidth::Bandwidth;
pub use distribution::critical_value;
pub(crate) use distribution::{chi_squared_tail, student_critical_value};
pub use equation::Equation;
pub use estimate::{Estimate, Options, Wald};
pub use kernel::Kernel;
pub use linear::sandwich;
pub use long_run::{LongRun, LongRunOptions, long_run_cov};
pub use nalgebra::{DMatrix, DVector};
pub use objective::{Objective, maximize};
pub use root::{one_step, solve};
