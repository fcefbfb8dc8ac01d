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
use crate::simd::{Lanes, Simd, V};

/// The steps that are staged at a time, and the most vectors for each.
pub(crate) const STAGE: usize = 8;
pub(crate) const MOST_STAGED: usize = 24;

/// `M[i][j] = p(sample, end state j | start state i)` for eight samples at once, as
/// `exp(log_scale) · matrix`.
#[derive(Clone, Copy)]
pub(crate) struct Transfer<S: Simd, const N: usize, const P: usize> {
    /// Chosen so that the largest entry is near one. Not finite for an infinite sample.
    pub log_scale: V<S>,
    pub matrix: [[V<S>; N]; N],
    /// The derivative of `M` by each parameter, divided by the same scale.
    pub slopes: [[[V<S>; N]; N]; P],
}

impl<S: Simd, const N: usize, const P: usize> Transfer<S, N, P> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let zero = <V<S> as fearless_simd::SimdBase<S>>::splat(simd, 0.0);
        Self { log_scale: zero, matrix: [[zero; N]; N], slopes: [[[zero; N]; N]; P] }
    }
}

/// A model with `N` hidden states, differentiated by `P` parameters of order one.
///
/// A NaN sample is a gap, and must give the plain transition matrix. One step must not shrink a
/// belief by more than 1e-50 with two states, or 1e-200 with more.
pub(crate) trait Observation<const N: usize, const P: usize>: Sync {
    /// How many vectors [`stage`](Self::stage) leaves for each step: at most [`MOST_STAGED`].
    const STAGED: usize = 0;

    /// Prepares up to [`STAGE`] steps of the first column for [`transfer`](Self::transfer), which
    /// finds the result in its window. Slow work is quicker here, in a loop of its own.
    #[inline(always)]
    fn stage<S: Simd>(&self, _simd: S, _samples: &[Lanes], _staged: &mut [Lanes]) {}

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

    /// False where a parameter's slope is always zero.
    #[inline(always)]
    fn moves(_parameter: usize, from: usize, to: usize) -> bool {
        Self::links(from, to)
    }

    /// Must be `#[inline(always)]`.
    fn transfer<S: Simd>(&self, simd: S, window: Window<'_>) -> Transfer<S, N, P>;
}
