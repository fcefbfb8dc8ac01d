//! Prewhitening by a vector autoregression (Andrews and Monahan, 1992).

use nalgebra::DMatrix;

use super::equation::{ROWS, shares_of};
use super::linear::{SINGULAR, columns, dot, invert, pseudo_inverse};
use crate::parallel::{self, check_interrupt};
use crate::{Error, Result};

/// Replaces the rows of `x` from `order` on by their residuals on the `order` rows before, and
/// returns `(I − A₁ − … − A_p)⁻¹`, which restores the colour of a long-run covariance.
pub(super) fn prewhiten(x: &mut DMatrix<f64>, order: usize) -> Result<DMatrix<f64>> {
    let (n, q) = x.shape();
    let mut whitening = DMatrix::identity(q, q);
    if order == 0 {
        return Ok(whitening);
    }
    let slopes = regress(&columns(x), order)?;
    for (k, row) in slopes.row_iter().enumerate() {
        (0..q).for_each(|i| whitening[(i, k % q)] -= row[i]);
    }

    // From the end, so that a block's past is still in place.
    let values = x.as_mut_slice();
    let mut residuals = vec![0.0; ROWS * q];
    for start in (order..n).step_by(ROWS).rev() {
        check_interrupt()?;
        let len = ROWS.min(n - start);
        for (i, residual) in residuals.chunks_mut(ROWS).enumerate() {
            residual[..len].copy_from_slice(&values[i * n + start..][..len]);
            for k in 0..order * q {
                let (slope, past) = (slopes[(k, i)], &values[k % q * n + start - 1 - k / q..]);
                residual[..len].iter_mut().zip(past).for_each(|(r, x)| *r -= slope * x);
            }
        }
        for (i, residual) in residuals.chunks(ROWS).enumerate() {
            values[i * n + start..][..len].copy_from_slice(&residual[..len]);
        }
    }
    invert(&whitening, SINGULAR).ok_or_else(|| {
        Error::Numerical("the series has a unit root, so it has no long-run covariance".into())
    })
}

/// Least-squares slopes: row `k` is for column `k % q` at lag `1 + k / q`.
fn regress(columns: &[&[f64]], order: usize) -> Result<DMatrix<f64>> {
    let (n, q) = (columns[0].len(), columns.len());
    let terms = order * q;
    let parts = parallel::map(shares_of(order..n), n * terms, |blocks| {
        let (mut gram, mut cross) = (DMatrix::zeros(terms, terms), DMatrix::zeros(terms, q));
        for start in blocks {
            check_interrupt()?;
            let past = |k: usize| &columns[k % q][start - 1 - k / q..][..ROWS.min(n - start)];
            for k in 0..terms {
                (0..=k).for_each(|l| gram[(k, l)] += dot(past(k), past(l)));
                (0..q).for_each(|i| cross[(k, i)] += dot(past(k), &columns[i][start..]));
            }
        }
        Ok((gram, cross))
    })?;
    let zeros = (DMatrix::zeros(terms, terms), DMatrix::zeros(terms, q));
    let (mut gram, cross): (DMatrix<f64>, DMatrix<f64>) =
        parts.into_iter().fold(zeros, |sum, part| (sum.0 + part.0, sum.1 + part.1));
    gram.fill_upper_triangle_with_lower_triangle();
    Ok(pseudo_inverse(&gram) * cross)
}
