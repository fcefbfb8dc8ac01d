//! Ways of seeing the hidden state. Each turns a sample into a transfer matrix and its derivatives,
//! and the [`filter`](crate::filter) asks for nothing else.
//!
//! The two-state models share one order of parameters and differentiate by the first `P` of them:
//! the two log-rates, then a location for each state, then a log-scale for each state.

pub(crate) mod chain;
pub(crate) mod correlated;
pub(crate) mod emission;
pub(crate) mod integrated;
pub(crate) mod point;

use crate::filter::{Belief, Window};
use crate::simd::{Lanes, Simd, V, nothing};

/// The steps that are staged at a time.
pub(crate) const STAGE: usize = 8;

/// What an observation prepares for one step.
pub(crate) type Staged = [Lanes; 16];

/// `M[i][j] = p(sample, end state j | start state i)` for eight samples at once, as
/// `exp(log_scale) · matrix`.
#[derive(Clone, Copy)]
pub(crate) struct Transfer<S: Simd, const N: usize, const P: usize> {
    /// Takes the size out of the matrix. Not finite for an infinite sample.
    pub log_scale: V<S>,
    pub matrix: [[V<S>; N]; N],
    /// The belief before the sample times the derivative of `M` by each parameter, on the same
    /// scale. The product is far cheaper than the derivative itself.
    pub slopes: [[V<S>; N]; P],
}

impl<S: Simd, const N: usize, const P: usize> Transfer<S, N, P> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let zero = nothing(simd);
        Self { log_scale: zero, matrix: [[zero; N]; N], slopes: [[zero; N]; P] }
    }
}

/// A model with `N` hidden states, differentiated by `P` parameters of order one.
///
/// A NaN sample is a gap, and must give the plain transition matrix. One step must not scale a
/// belief by more than 1e50 with two states, or 1e200 with more, either way.
pub(crate) trait Observation<const N: usize, const P: usize>: Sync {
    /// Prepares up to [`STAGE`] steps of the first column for [`transfer`](Self::transfer), which
    /// finds the result in its window. Slow work is quicker here, in a loop of its own.
    #[inline(always)]
    fn stage<S: Simd>(&self, _simd: S, _samples: &[Lanes], _staged: &mut [Staged; STAGE]) {}

    /// How many consecutive [`Samples`](crate::Samples) make one trace: channels, or intervals.
    fn columns(&self) -> usize {
        1
    }

    /// How many past samples the window must hold. Those before the trace are NaN.
    fn lags(&self) -> usize {
        0
    }

    /// The law of the state before the first sample.
    fn start(&self) -> Belief<N, P>;

    /// The weights from which the likeliest path sets out.
    fn start_of_path(&self) -> Belief<N, P> {
        self.start()
    }

    /// About how many samples the filter needs to forget its start. A wrong guess costs only time.
    fn memory(&self) -> f64;

    /// False where the matrix is always zero, so that the recursion skips the entry.
    #[inline(always)]
    fn links(_from: usize, _to: usize) -> bool {
        true
    }

    /// `before` holds the weights of the states, in any scale. Must be `#[inline(always)]`.
    fn transfer<S: Simd>(
        &self,
        simd: S,
        window: Window<'_>,
        before: [V<S>; N],
    ) -> Transfer<S, N, P>;
}
