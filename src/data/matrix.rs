//! The linear algebra of tables of shares.

use nalgebra::{DMatrix, SymmetricEigen};

/// One over the root of a share, or zero for a group without rows.
#[inline]
pub fn scale(share: f64) -> f64 {
    if share > 1e-12 { share.sqrt().recip() } else { 0.0 }
}

/// From the shares of all rows in a table: the covariance of each of its rows with each column,
/// which is divided by the root of its share.
pub fn covariances(table: &DMatrix<f64>) -> DMatrix<f64> {
    let (rows, columns) = (table.column_sum(), table.row_sum());
    table.map_with_location(|row, column, share| (share - rows[row] * columns[column]) * scale(columns[column]))
}

/// Divides each row by the root of its share.
pub fn standardise_rows(matrix: &mut DMatrix<f64>, shares: &[f64]) {
    matrix.row_iter_mut().zip(shares).for_each(|(mut row, &share)| row *= scale(share));
}

/// A matrix R such that R Rᵀ is the `symmetric` one with each eigenvalue changed. Only its lower
/// triangle is read.
pub fn root(symmetric: DMatrix<f64>, change: impl Fn(f64) -> f64) -> DMatrix<f64> {
    const MOST_STEPS: usize = 100_000;
    let size = symmetric.nrows();
    let is_sound = size > 0 && symmetric.iter().all(|entry| entry.is_finite());
    let found = is_sound.then(|| symmetric.try_symmetric_eigen(1e-12, MOST_STEPS)).flatten();
    let Some(SymmetricEigen { mut eigenvectors, eigenvalues }) = found else { return DMatrix::zeros(size, size) };
    eigenvectors.column_iter_mut().zip(&eigenvalues).for_each(|(mut own, &value)| own *= change(value).max(0.0).sqrt());
    eigenvectors
}
