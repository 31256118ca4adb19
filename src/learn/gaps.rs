//! Links that are NULL in one relation and hardly ever in another.
//!
//! The other relation cannot say what goes with such a NULL, so as a state it would dilute every
//! answer across the two. It is taken as missing at random instead: in each table, its rows are
//! shared out among the link's known states, as the rest of their family suggests.

use super::counts::Members;
use crate::data::counter::{Sparse, dense, sparse};
use crate::data::variable::Variable;
use crate::network::conditional::normalize;
use crate::network::provenance::Provenance;
use itertools::Itertools;
use ndarray::{Array3, Axis, s};

/// NULL is no state of a link if one relation has it this many times as often as another.
const UNEVEN: f64 = 4.0;
/// Sharing out among more states than this would fill a sparse table.
const MOST_STATES: usize = 256;

/// The least and the greatest share of NULL among the relations that hold a variable.
pub fn null_shares(provenance: &Provenance, position: usize, variable: &Variable) -> (f64, f64) {
    let share =
        |counts: &[f64]| counts.get(variable.states.len()).map_or(0.0, |nulls| nulls / counts.iter().sum::<f64>());
    let shares = provenance.relations.iter().filter_map(|relation| relation.marginal(position)).map(share);
    shares.minmax().into_option().unwrap_or_default()
}

pub fn is_filled(provenance: &Provenance, position: usize, variable: &Variable) -> bool {
    let (least, most) = null_shares(provenance, position, variable);
    most > UNEVEN * least && variable.size() <= MOST_STATES
}

/// A family's counts without the NULLs of the variables that are `filled`.
pub fn fill(mut cells: Sparse, child: usize, parents: &[usize], sizes: &[usize], filled: &[bool]) -> Sparse {
    let shape: Members = parents.iter().map(|&parent| sizes[parent]).collect();
    for place in parents.iter().positions(|&parent| filled[parent]) {
        let (outer, inner) =
            (shape[..place].iter().product::<usize>(), shape[place + 1..].iter().product::<usize>() * sizes[child]);
        let null = shape[place] - 1;
        let mut table = Array3::from_shape_vec((outer, null + 1, inner), dense(&cells, outer * (null + 1) * inner))
            .expect("same size");
        let mut overall = table.slice(s![.., ..null, ..]).sum_axis(Axis(2)).sum_axis(Axis(0)).to_vec();
        if normalize(&mut overall) == 0.0 {
            continue;
        }
        for mut states in table.lanes_mut(Axis(1)) {
            let missing = std::mem::take(&mut states[null]);
            let known = states.sum();
            states
                .iter_mut()
                .zip(&overall)
                .for_each(|(count, share)| *count += missing * (*count + share) / (known + 1.0));
        }
        cells = sparse(table);
    }
    let is_known = |(cell, _): &(u32, f64)| *cell as usize % sizes[child] != sizes[child] - 1;
    if filled[child] && cells.iter().any(is_known) {
        cells.retain(is_known);
    }
    cells
}
