//! The rival with no switching: a Gaussian autoregression.
//!
//! Hidden states can imitate memory that the noise really has, so the rival must remember more than
//! they can: it takes eight single lags, and then means over stretches that double in length.

use nalgebra::DMatrix;

use super::start::Moments;
use crate::mest::newton;
use crate::observation::correlated::LAGS;
use crate::observation::emission::LN_ROOT_TAU;

/// Each regressor is the sum of the samples that lie between two of these lags.
const EDGES: [usize; 15] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64, 128, 256, 512];
/// The regressors, a constant, and the sample itself.
const COLUMNS: usize = EDGES.len() + 1;
const ROWS_AT_ONCE: usize = 256;

/// The fitted autoregression.
pub(super) struct Rival {
    /// The samples that it covers: those that the switching model sees, which have all of its lags.
    pub rows: usize,
    sd: f64,
}

impl Rival {
    /// The greatest log-likelihood with an error whose sd is at least `least_sd`.
    pub fn loglik(&self, least_sd: f64) -> f64 {
        let sd = self.sd.max(least_sd);
        -(self.rows as f64) * (0.5 * (self.sd / sd).powi(2) + LN_ROOT_TAU + sd.ln())
    }
}

pub(super) fn rival(traces: &[Vec<f64>], moments: &Moments) -> Rival {
    let mut gram = DMatrix::zeros(COLUMNS, COLUMNS);
    let mut tile = DMatrix::zeros(COLUMNS, ROWS_AT_ONCE);
    let mut add = |tile: &DMatrix<f64>| gram.gemm(1.0, tile, &tile.transpose(), 1.0);
    let mut rows = 0;
    for trace in traces {
        let (mut sums, mut run) = (Vec::with_capacity(trace.len() + 1), 0);
        sums.push(0.0);
        for (k, z) in trace.iter().enumerate() {
            let x = if z.is_nan() { 0.0 } else { (z - moments.mean) / moments.sd };
            sums.push(sums[k] + x);
            run = if z.is_nan() { 0 } else { run + 1 };
            if run <= LAGS {
                continue;
            }
            let row = &mut tile.as_mut_slice()[rows % ROWS_AT_ONCE * COLUMNS..][..COLUMNS];
            for j in 1..EDGES.len() {
                row[j - 1] =
                    sums[k.saturating_sub(EDGES[j - 1])] - sums[k.saturating_sub(EDGES[j])];
            }
            row[COLUMNS - 2..].copy_from_slice(&[1.0, x]);
            rows += 1;
            if rows % ROWS_AT_ONCE == 0 {
                add(&tile);
            }
        }
    }
    tile.as_mut_slice()[rows % ROWS_AT_ONCE * COLUMNS..].fill(0.0);
    add(&tile);

    let last = COLUMNS - 1;
    let cross = gram.column(last).rows(0, last).into_owned();
    let solution = newton::step(&gram.view((0, 0), (last, last)).into_owned(), &cross);
    let explained = solution.map_or(0.0, |solution| solution.dot(&cross));
    let variance = ((gram[(last, last)] - explained) / rows as f64).max(0.0);
    Rival { rows, sd: variance.sqrt() * moments.sd }
}
