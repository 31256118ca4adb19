//! Links that are NULL in one relation and hardly ever in another.
//!
//! The other relation cannot say what goes with such a NULL, so as a state it would dilute every
//! answer across the two. It is taken as missing at random instead: in each table, its rows are
//! shared out among the link's known states, as the rest of their family suggests.

use crate::data::table::Table;
use crate::network::conditional::normalize;
use itertools::Itertools;
use ndarray::{Axis, Slice};

/// A family's counts without the NULLs of the variables that are `filled`.
pub fn fill(mut table: Table, filled: &[bool]) -> Table {
    let scope = table.scope().clone();
    let (&child, parents) = scope.variables().split_last().expect("a family has a child");
    for axis in parents.iter().positions(|&parent| filled[parent]).map(Axis) {
        let counts = table.array_mut();
        let null = counts.len_of(axis) - 1;
        let known = counts.slice_axis(axis, Slice::from(..null));
        let mut overall = known.axis_iter(axis).map(|state| state.sum()).collect_vec();
        if normalize(&mut overall) == 0.0 {
            continue;
        }
        for mut states in counts.lanes_mut(axis) {
            let missing = std::mem::take(&mut states[null]);
            let known = states.sum();
            states
                .iter_mut()
                .zip(&overall)
                .for_each(|(count, share)| *count += missing * (*count + share) / (known + 1.0));
        }
    }
    if filled[child] {
        let size = scope.sizes()[parents.len()];
        let known = table.nonzero().iter().copied().filter(|(cell, _)| *cell as usize % size != size - 1).collect_vec();
        if !known.is_empty() {
            return Table::sparse(scope, known);
        }
    }
    table.into_sparse()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::table::Scope;

    #[test]
    fn nulls_of_a_parent_are_shared_out_and_those_of_a_child_dropped() {
        // The first variable has two known states, equally common, and NULL.
        let table = Table::dense(Scope::new(0..2, &[3, 2]), vec![3.0, 1.0, 1.0, 3.0, 10.0, 0.0]);
        let shared = [3.0 + 10.0 * 3.5 / 5.0, 1.0, 1.0 + 10.0 * 1.5 / 5.0, 3.0, 0.0, 0.0];
        assert_eq!(*fill(table.clone(), &[true, false]).values(), shared);
        assert_eq!(*fill(table, &[false, true]).values(), [3.0, 0.0, 1.0, 0.0, 10.0, 0.0]);
    }
}
