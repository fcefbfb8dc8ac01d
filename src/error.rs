//! Why a call gave no result.

/// Why a call gave no result. Each message names the cause and the offending value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument makes no sense, whatever the data.
    #[error("{0}")]
    Parameter(String),
    /// The data cannot be used as they are.
    #[error("{0}")]
    Data(String),
    /// The request is past a stated limit, or past memory.
    #[error("{0}")]
    TooLarge(String),
    /// An iteration met a singular matrix or did not converge.
    #[error("{0}")]
    Numerical(String),
    /// The check given to [`with_interrupt`](crate::with_interrupt) asked to stop.
    #[error("interrupted")]
    Interrupted,
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A function supplied by the caller failed; this is its own error.
    #[error(transparent)]
    Caller(Box<dyn std::error::Error + Send + Sync>),
}

/// The result of every call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns early with the given kind of [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::$kind(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Passes a finite, positive parameter through.
pub(crate) fn positive(name: &str, value: f64) -> Result<f64> {
    ensure!(
        value.is_finite() && value > 0.0,
        Parameter,
        "{name} must be positive and finite, not {value:?}"
    );
    Ok(value)
}

/// A filled vector, or an error where a plain allocation would abort the process.
pub(crate) fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let reserved = values.try_reserve_exact(len).is_ok();
    ensure!(reserved, TooLarge, "there is not enough memory for {len} values");
    values.resize(len, value);
    Ok(values)
}
