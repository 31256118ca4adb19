//! The linear algebra of tables of shares.

use itertools::Itertools;
use nalgebra::{DMatrix, SymmetricEigen};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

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

/// The same, with each row divided by the root of its share too.
pub fn correlations(table: &DMatrix<f64>) -> DMatrix<f64> {
    let mut standardised = covariances(table);
    standardise_rows(&mut standardised, table.column_sum().as_slice());
    standardised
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

/// Up to so many orthonormal columns that span most of those of `matrix`.
pub fn leading_directions(matrix: &DMatrix<f64>, most: usize) -> DMatrix<f64> {
    let scaled = match matrix.nrows() <= matrix.ncols() {
        true => root(matrix * matrix.transpose(), |square| square),
        false => matrix * root(matrix.transpose() * matrix, |_| 1.0),
    };
    let lengths = scaled.column_iter().map(|own| own.norm()).enumerate().filter(|(_, length)| *length > 1e-5);
    let longest = lengths.k_largest_by(most, |a, b| a.1.total_cmp(&b.1)).collect_vec();
    DMatrix::from_fn(matrix.nrows(), longest.len(), |row, at| scaled[(row, longest[at].0)] / longest[at].1)
}

/// Up to so many columns in general position, the same ones every time.
pub fn random_directions(size: usize, most: usize) -> DMatrix<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    DMatrix::from_fn(size, most.min(size), |_, _| rng.random::<f64>() - 0.5)
}
