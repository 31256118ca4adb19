//! The tables of a chosen graph, from exact counts.

use super::counts::Family;
use super::gaps;
use super::shrinkage;
use crate::data::table::Table;
use crate::network::conditional::Conditional;
use crate::{interrupt, parallel};
use itertools::Itertools;
use ndarray::{Array1, ArrayView1};

/// The table of each variable. `covers` has, for each, the raw counts of its family (the parents,
/// then itself) in every relation of its cover. The NULLs of the variables that are `filled` are
/// [`gaps`].
pub fn tables(covers: Vec<Vec<Table>>, sizes: &[usize], filled: &[bool], smoothing: Option<f64>) -> Vec<Conditional> {
    let estimate = |cover: Vec<Table>| {
        let cover = cover.into_iter().map(|table| gaps::fill(table, filled)).collect_vec();
        let pooled = pooled(&cover);
        let family = Family::of_cover(cover.into_iter());
        let mut table = shrinkage::final_fit(&family, smoothing).into_conditional(pooled);
        table.strengths = strengths(&table, &family, sizes);
        table
    };
    parallel::map(covers, estimate)
}

/// The sum of a cover's tables. Relations with the very same counts are projections of the same
/// rows, and count once.
fn pooled(cover: &[Table]) -> Table {
    let is_same = |a: &Table, b: &Table| {
        let (a, b) = (a.nonzero(), b.nonzero());
        a.len() == b.len() && a.iter().zip(&*b).all(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() <= 1e-9 * a.1)
    };
    let distinct = (1..cover.len()).filter(|&at| !cover[..at].iter().any(|earlier| is_same(earlier, &cover[at])));
    distinct.fold(cover[0].clone(), |sum, at| sum.plus(&cover[at]))
}

/// For each parent, its mutual information with the child given the other parents, in bits. The
/// parents are as frequent as in `family`, and the child follows the table.
fn strengths(table: &Conditional, family: &Family, sizes: &[usize]) -> Vec<f64> {
    let (parents, probabilities) = (family.parents(), table.expand(family.size, sizes));
    let total = family.table().total();
    let shares = family.rows().map(|row| (row.index, row.total / total)).collect_vec();
    // The entropy of a distribution, times the mass that it sums to.
    let entropy = |masses: ArrayView1<f64>| {
        let bits = |mass: f64| if mass > 0.0 { -mass * mass.log2() } else { 0.0 };
        masses.iter().copied().map(bits).sum::<f64>() - bits(masses.sum())
    };
    let given_all: f64 = shares.iter().map(|&(row, share)| share * entropy(probabilities.row(row))).sum();
    let strength = |&parent: &usize| {
        interrupt::check();
        // Rows that differ only in this parent are merged, one group at a time.
        let others = parents.projection(&parents.filter(|other| other != parent));
        let rows =
            shares.iter().map(|&(row, share)| (others(row), row, share)).sorted_by_key(|row| row.0).collect_vec();
        let mut merged = Array1::zeros(family.size);
        let given_others = rows.chunk_by(|a, b| a.0 == b.0).map(|group| {
            merged.fill(0.0);
            group.iter().for_each(|&(_, row, share)| merged.scaled_add(share, &probabilities.row(row)));
            entropy(merged.view())
        });
        (given_others.sum::<f64>() - given_all).max(0.0)
    };
    parents.variables().iter().map(strength).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::table::Scope;

    /// The table of the last variable given the others, from each relation's counts.
    fn estimated(sizes: &[usize], cover: &[&[f64]], smoothing: Option<f64>) -> (Vec<f64>, Vec<f64>) {
        let cover = cover.iter().map(|counts| Table::dense(Scope::new(0..sizes.len(), sizes), counts.to_vec()));
        let table = tables(vec![cover.collect()], sizes, &vec![false; sizes.len()], smoothing).remove(0);
        (table.expand(sizes[sizes.len() - 1], sizes).into_iter().collect(), table.strengths)
    }

    #[track_caller]
    fn assert_near(found: &[f64], wanted: &[f64], tolerance: f64) {
        assert!(found.iter().zip_eq(wanted).all(|(a, b)| (a - b).abs() <= tolerance), "{found:?} is not {wanted:?}");
    }

    #[test]
    fn without_smoothing_a_table_is_the_pooled_frequencies() {
        let (found, _) = estimated(&[2, 2], &[&[3.0, 1.0, 0.0, 2.0], &[3.0, 3.0, 1.0, 1.0]], Some(0.0));
        assert_near(&found, &[0.6, 0.4, 0.25, 0.75], 1e-12);
    }

    #[test]
    fn smoothing_adds_rows_and_identical_relations_count_once() {
        // The child is uniform overall, so four rows of smoothing are two in each cell.
        let counts: &[f64] = &[6.0, 0.0, 0.0, 6.0, 0.0, 0.0];
        for cover in [&[counts][..], &[counts, counts]] {
            assert_near(&estimated(&[3, 2], cover, Some(4.0)).0, &[0.8, 0.2, 0.2, 0.8, 0.5, 0.5], 1e-12);
        }
    }

    #[test]
    fn many_rows_outweigh_the_prior() {
        let wanted = [0.9, 0.1, 0.2, 0.8, 0.3, 0.7, 0.6, 0.4];
        assert_near(&estimated(&[2, 2, 2], &[&wanted.map(|share| share * 1e5)], None).0, &wanted, 1e-3);
    }

    #[test]
    fn strengths_are_conditional_mutual_information() {
        // The child is the exclusive or of the first and third parents, and ignores the second.
        let counts = (0..16).map(|cell| f64::from((cell >> 3 ^ cell >> 1) & 1 == cell & 1)).collect_vec();
        assert_near(&estimated(&[2; 4], &[&counts], Some(0.0)).1, &[1.0, 0.0, 1.0], 1e-12);
        // A binary symmetric channel carries one bit less the entropy of its noise.
        let bits = 1.0 + 0.1 * 0.1f64.log2() + 0.9 * 0.9f64.log2();
        assert_near(&estimated(&[2, 2], &[&[9.0, 1.0, 1.0, 9.0]], Some(0.0)).1, &[bits], 1e-12);
    }
}
