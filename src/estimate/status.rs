//! Whether an estimate can be trusted.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Whether an estimate can be trusted. Anything but `Ok` comes with a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Status {
    /// Two states describe the data. Few events give a wide interval, not a failure.
    Ok,
    /// Nothing sets the trace apart from noise. The rates are NaN.
    NoSwitching,
    /// Dwells are too short for the sampling or the filter to resolve. The rates are NaN.
    TooFast,
    /// There are more levels, or dwells are far from exponential. The rates are effective ones.
    NotTwoState,
    /// The optimiser stopped short. The rates are its last values.
    NotConverged,
    /// An online estimator has not seen enough yet. The rates are NaN.
    Learning,
    /// One trace of a batch was refused. The rates are NaN.
    Invalid,
}

impl Status {
    /// The name that Python and the command line use, such as `"no_switching"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::NoSwitching => "no_switching",
            Self::TooFast => "too_fast",
            Self::NotTwoState => "not_two_state",
            Self::NotConverged => "not_converged",
            Self::Learning => "learning",
            Self::Invalid => "invalid",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
