//! How a learned table of format 1 becomes probabilities.
//!
//! A table has a row for each combination of parents, the last varying fastest, and in it a cell
//! for each state of the child.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};

/// Scales `row` to sum to 1, and returns what it summed to. A row of zeros stays as it is.
pub fn normalize(row: &mut [f64]) -> f64 {
    let total: f64 = row.iter().sum();
    if total > 0.0 {
        row.iter_mut().for_each(|cell| *cell /= total);
    }
    total
}

/// The prior of each row: `base` times each parent's effect, which is a table over that parent
/// and the child. There is an effect for every parent, or for none.
pub fn prior(rows: usize, base: &[f64], effects: &[Vec<f64>]) -> Array2<f64> {
    let (size, base) = (base.len(), ArrayView1::from(base));
    let first_rows = if effects.is_empty() { rows } else { 1 };
    let mut table = base.broadcast((first_rows, size)).expect("same width").as_standard_layout().into_owned();
    for effect in effects {
        let effect = ArrayView2::from_shape((effect.len() / size, size), effect).expect("validated");
        let rows = table.nrows() * effect.nrows();
        let product = &table.insert_axis(Axis(1)) * &effect.insert_axis(Axis(0));
        table = product.as_standard_layout().into_owned().into_shape_with_order((rows, size)).expect("same size");
    }
    for row in table.as_slice_mut().expect("standard layout").chunks_exact_mut(size) {
        if !normalize(row).is_normal() {
            row.fill(1.0 / size as f64);
        }
    }
    table
}

/// A row is `counts + smoothing · prior`, or the prior if it has no counts. It is then multiplied
/// by the `tilt`, if there is one, and scaled to sum to 1.
pub fn expand(mut prior: Array2<f64>, counts: &[(u32, f64)], smoothing: f64, tilt: &[f64]) -> Array2<f64> {
    let size = prior.ncols();
    let cells = prior.as_slice_mut().expect("standard layout");
    for observed in counts.chunk_by(|a, b| a.0 as usize / size == b.0 as usize / size) {
        let row = &mut cells[observed[0].0 as usize / size * size..][..size];
        row.iter_mut().for_each(|cell| *cell *= smoothing);
        observed.iter().for_each(|&(cell, count)| row[cell as usize % size] += count);
        normalize(row);
    }
    for row in cells.chunks_exact_mut(size).take_while(|_| !tilt.is_empty()) {
        row.iter_mut().zip(tilt).for_each(|(cell, factor)| *cell *= factor);
        normalize(row);
    }
    prior
}
