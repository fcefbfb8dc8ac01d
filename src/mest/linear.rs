//! Linear algebra whose verdicts do not depend on units.

use nalgebra::{DMatrix, DVector};

use crate::{Error, Result};

/// Past this condition number, an inverse made in double precision is mostly rounding error.
pub(super) const SINGULAR: f64 = 1e13;

/// The sum of `term(a[i], b[i])`, in separate lanes so that it vectorises.
#[inline]
pub(crate) fn sum_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..len].as_chunks::<16>(), b[..len].as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b));
    lanes.into_iter().chain(rest).sum()
}

/// The inner product over the shorter slice's length.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_pairs(a, b, |a, b| a * b)
}

pub(crate) fn sum(values: &[f64]) -> f64 {
    sum_pairs(values, values, |value, _| value)
}

/// The columns of a matrix that has rows.
pub(super) fn columns(matrix: &DMatrix<f64>) -> Vec<&[f64]> {
    matrix.as_slice().chunks_exact(matrix.nrows()).collect()
}

/// Entry `(i, j)` times `rows[i] · columns[j]`.
pub(super) fn scaled(matrix: &DMatrix<f64>, rows: &[f64], columns: &[f64]) -> DMatrix<f64> {
    DMatrix::from_fn(rows.len(), columns.len(), |i, j| matrix[(i, j)] * rows[i] * columns[j])
}

/// The inverse, unless the condition number in the best units exceeds `limit`.
pub(super) fn invert(matrix: &DMatrix<f64>, limit: f64) -> Option<DMatrix<f64>> {
    let q = matrix.nrows();
    let (mut rows, mut columns) = (vec![1.0; q], vec![1.0; q]);
    // Sinkhorn's balancing: unlike scaling by the largest entries, its limit is unique.
    for _ in 0..30 {
        for i in 0..q {
            rows[i] = 1.0 / (0..q).map(|j| matrix[(i, j)].abs() * columns[j]).sum::<f64>();
        }
        for j in 0..q {
            columns[j] = 1.0 / (0..q).map(|i| matrix[(i, j)].abs() * rows[i]).sum::<f64>();
        }
    }
    let inverse = scaled(matrix, &rows, &columns).lu().try_inverse()?;
    inverse.iter().all(|x| x.abs() < limit).then(|| scaled(&inverse, &columns, &rows))
}

/// Applies `change` to the eigenvalues of a symmetric matrix scaled to a unit diagonal, and returns
/// the result with the scales.
pub(super) fn with_eigenvalues(
    matrix: &DMatrix<f64>,
    change: fn(f64) -> f64,
) -> (DMatrix<f64>, Vec<f64>) {
    let unit = |&x: &f64| if x > 0.0 { 1.0 / x.sqrt() } else { 0.0 };
    let units: Vec<f64> = matrix.diagonal().iter().map(unit).collect();
    let mut eigen = scaled(matrix, &units, &units).symmetric_eigen();
    eigen.eigenvalues = DVector::from_fn(units.len(), |i, _| change(eigen.eigenvalues[i]));
    (eigen.recompose(), units)
}

/// An inverse of a finite Gram matrix that ignores directions in which nothing varies.
pub(crate) fn pseudo_inverse(gram: &DMatrix<f64>) -> DMatrix<f64> {
    let (inverse, units) = with_eigenvalues(gram, |x| if x > 1e-12 { 1.0 / x } else { 0.0 });
    scaled(&inverse, &units, &units)
}

/// A finite symmetric matrix without the negative eigenvalues that rounding gave it.
pub(super) fn semidefinite(matrix: DMatrix<f64>) -> DMatrix<f64> {
    if matrix.clone().cholesky().is_some() {
        return matrix;
    }
    let (clipped, units) = with_eigenvalues(&matrix, |x| x.max(0.0));
    let sizes: Vec<f64> = units.iter().map(|&x| if x > 0.0 { 1.0 / x } else { 0.0 }).collect();
    scaled(&clipped, &sizes, &sizes)
}

/// `outer · inner · outerᵀ`, exactly symmetric.
pub(crate) fn congruence(outer: &DMatrix<f64>, inner: &DMatrix<f64>) -> DMatrix<f64> {
    let product = outer * inner * outer.transpose();
    (product.transpose() + product) / 2.0
}

/// `Φ⁻¹ΨΦ⁻ᵀ` from the `bread` Φ, the Jacobian of an estimating equation, and the `meat` Ψ, the
/// equation's covariance. Φ need not be symmetric, and its sign does not matter.
///
/// With both taken for the *sum* of the terms, this is the estimate's covariance; with both taken
/// per term, divide by their number.
///
/// ```
/// use hidden_telegraph::mest::{DMatrix, sandwich};
///
/// let (bread, meat) = (DMatrix::from_element(1, 1, -2.0), DMatrix::from_element(1, 1, 8.0));
/// assert_eq!(sandwich(&bread, &meat)?[(0, 0)], 2.0);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
pub fn sandwich(bread: &DMatrix<f64>, meat: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    if !bread.is_square() || bread.shape() != meat.shape() {
        let shapes = format!("{:?} and {:?}", bread.shape(), meat.shape());
        return Err(Error::Parameter(format!("bread and meat must both be q × q, not {shapes}")));
    }
    let singular = || Error::Numerical("the Jacobian is singular".into());
    Ok(congruence(&invert(bread, SINGULAR).ok_or_else(singular)?, meat))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_do_not_make_a_matrix_singular_or_hide_that_it_is() {
        let (rows, columns) = ([1e-40, 1e25], [1e30, 1e-9]);
        let regular = DMatrix::from_row_slice(2, 2, &[2.0, 1.0, 0.0, 4.0]);
        let inverse = invert(&scaled(&regular, &rows, &columns), SINGULAR).unwrap();
        let expected = DMatrix::from_row_slice(2, 2, &[0.5, -0.125, 0.0, 0.25]);
        assert!((scaled(&inverse, &columns, &rows) - expected).amax() < 1e-14);
        for singular in [[0.1, 0.3, 0.7, 2.1], [1.0, 0.0, 2.0, 0.0], [1.0, f64::NAN, 0.0, 1.0]] {
            let singular = DMatrix::from_row_slice(2, 2, &singular);
            assert!(invert(&scaled(&singular, &rows, &columns), SINGULAR).is_none());
        }
    }

    #[test]
    fn the_second_slice_of_bread_is_transposed() {
        let bread = DMatrix::from_row_slice(2, 2, &[1.0, 1.0, 0.0, 1.0]);
        let cov = sandwich(&bread, &DMatrix::identity(2, 2)).unwrap();
        assert!((cov - DMatrix::from_row_slice(2, 2, &[2.0, -1.0, -1.0, 1.0])).amax() < 1e-14);
    }
}
