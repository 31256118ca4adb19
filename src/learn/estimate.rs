//! The tables of a chosen graph, from exact counts.

use super::counts::{Family, cautious_sum, sum, total};
use super::gaps;
use super::shrinkage::{self, Fit};
use crate::data::table::{Sparse, Table};
use crate::network::conditional::{Conditional, Parameters};

/// The NULLs of the variables that are `filled` are [`gaps`].
pub fn tables(
    parents: &[Vec<usize>],
    covers: Vec<Vec<Table>>,
    sizes: &[usize],
    filled: &[bool],
    smoothing: Option<f64>,
) -> Vec<Conditional> {
    let fill = |(child, cover): (usize, Vec<Table>)| {
        cover
            .iter()
            .map(|counts| gaps::fill(counts.nonzero().into_owned(), child, &parents[child], sizes, filled))
            .collect()
    };
    let covers: Vec<Vec<Sparse>> = covers.into_iter().enumerate().map(fill).collect();
    let estimate = |(child, cover): (usize, Vec<Sparse>)| {
        let family = Family::new(cautious_sum(cover.iter().cloned()), child, &parents[child], sizes);
        // Relations with the very same counts are projections of the same rows, and count once.
        let is_same = |a: &Sparse, b: &Sparse| {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() <= 1e-9 * a.1)
        };
        let distinct = cover
            .iter()
            .enumerate()
            .filter(|(index, own)| !cover[..*index].iter().any(|earlier| is_same(earlier, own)));
        let pooled = distinct.map(|(_, cells)| cells.clone()).fold(Sparse::new(), sum);
        let mut table = table(shrinkage::final_fit(&family, smoothing), pooled, &parents[child]);
        table.strengths = strengths(&table, &family, sizes);
        table
    };
    covers.into_iter().enumerate().map(estimate).collect()
}

pub fn table(Fit { smoothing, prior, .. }: Fit, counts: Sparse, parents: &[usize]) -> Conditional {
    Conditional {
        parents: parents.to_vec(),
        strengths: Vec::new(),
        parameters: Parameters::Learned { counts, smoothing, prior, tilt: Vec::new() },
    }
}

/// For each parent, its mutual information with the child given the other parents, in bits. The
/// parents are as frequent as in `family`, and the child follows the table.
fn strengths(table: &Conditional, family: &Family, sizes: &[usize]) -> Vec<f64> {
    let (size, probabilities, rows) = (family.size, table.expand(family.size, sizes), total(&family.cells));
    let cells = family.rows().flat_map(|row| {
        let shares = probabilities.row(row.index).into_iter().map(move |probability| probability * row.total / rows);
        ((row.index * size) as u32..).zip(shares)
    });
    let joint = Family { cells: cells.collect(), parent_sizes: family.parent_sizes.clone(), size };
    let entropy_without = |left_out: Option<usize>| {
        let bits = |share: f64| if share > 0.0 { -share * share.log2() } else { 0.0 };
        let margin = joint.margin(|place| Some(place) != left_out);
        margin
            .chunks_exact(size)
            .map(|row| row.iter().copied().map(bits).sum::<f64>() - bits(row.iter().sum()))
            .sum::<f64>()
    };
    let given_all = entropy_without(None);
    (0..table.parents.len()).map(|place| (entropy_without(Some(place)) - given_all).max(0.0)).collect()
}
