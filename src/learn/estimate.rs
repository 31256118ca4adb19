//! The tables of a chosen graph, from exact counts.

use super::counts::{Counts, Family, cautious_sum, sum, total};
use super::gaps;
use super::prepare::{Prepared, Relation};
use super::shrinkage::{self, Fit};
use super::source::Reader;
use crate::data::counter::{Sparse, dense, sparse};
use crate::data::recount;
use crate::error::Result;
use crate::network::conditional::{Conditional, Parameters};

/// The effective rows of one relation.
pub struct Counted {
    /// For each variable that the relation holds, by its states.
    pub marginals: Vec<(usize, Vec<f64>)>,
    /// For each variable whose family the relation covers, by the family's cells.
    families: Vec<(usize, Sparse)>,
}

/// Counts in memory, or in a second pass where only a sample is there.
pub fn count_families(
    prepared: &Prepared,
    parents: &[Vec<usize>],
    counts: &mut Counts,
    reader: &mut dyn Reader,
) -> Result<Vec<Counted>> {
    let count = |(position, relation): (usize, &Relation)| {
        let held: Vec<usize> = (0..parents.len()).filter(|&variable| relation.rows.holds(variable)).collect();
        let is_covered = |&child: &usize| counts.cover(child, &parents[child]).contains(&position);
        let covered: Vec<usize> = held.iter().copied().filter(is_covered).collect();
        let wanted =
            held.iter().map(|&child| (child, &[][..])).chain(covered.iter().map(|&child| (child, &parents[child][..])));
        let tables: Vec<Sparse> = if relation.is_sample {
            let axes = |(child, parents): (usize, &[usize])| {
                parents.iter().chain([&child]).map(|variable| held.partition_point(|other| other < variable)).collect()
            };
            let variables = held.iter().map(|&variable| prepared.variables[variable].clone()).collect();
            let request = recount::Request { variables, families: wanted.map(axes).collect() };
            let columns: Vec<&str> = relation.columns.iter().flatten().map(String::as_str).collect();
            let tables = reader.recount(position, &relation.weighting, &columns, &request)?.tables;
            tables
                .into_iter()
                .map(|table| sparse(table.into_iter().map(|mass| mass * relation.totals.scale())))
                .collect()
        } else {
            wanted.map(|(child, parents)| counts.within(position, child, parents)).collect()
        };
        let mut tables = tables.into_iter();
        let marginals = held
            .iter()
            .zip(tables.by_ref())
            .map(|(&variable, cells)| (variable, dense(&cells, counts.sizes[variable])))
            .collect();
        Ok(Counted { marginals, families: covered.into_iter().zip(tables).collect() })
    };
    prepared.relations.iter().enumerate().map(count).collect()
}

/// The NULLs of the variables that are `filled` are [`gaps`].
pub fn tables(
    parents: &[Vec<usize>],
    counted: &[Counted],
    sizes: &[usize],
    filled: &[bool],
    smoothing: Option<f64>,
) -> Vec<Conditional> {
    let mut covers = vec![Vec::new(); parents.len()];
    counted.iter().flat_map(|relation| &relation.families).for_each(|(child, counts)| {
        covers[*child].push(gaps::fill(counts.clone(), *child, &parents[*child], sizes, filled))
    });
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
