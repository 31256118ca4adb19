//! The score of a family: of one table, and per row across relations.

use super::counts::{Counts, Family};
use super::gamma::ln_risings;
use super::options::Score;
use super::shrinkage;
use crate::data::table::PerVariable;

/// The log marginal likelihood when every cell has the same Dirichlet weight.
fn dirichlet(family: &Family, weight: f64) -> f64 {
    ln_risings(weight, family.cells().iter().map(|(_, count)| *count))
        - ln_risings(weight * family.size as f64, family.rows().map(|row| row.total))
}

fn bic(family: &Family) -> f64 {
    let fit: f64 =
        family.rows().map(|row| row.counts().map(|(_, count)| count * (count / row.total).ln()).sum::<f64>()).sum();
    fit - family.table().total().ln() / 2.0 * (family.parents().cells() * (family.size - 1)) as f64
}

/// The score of one table in nats, in a model of so many `variables`.
fn of_table(score: Score, family: &Family, variables: usize) -> f64 {
    match score {
        Score::K2 => dirichlet(family, 1.0),
        Score::Bdeu { rows } => dirichlet(family, rows / family.table().scope().cells() as f64),
        Score::Bic => bic(family),
        Score::Shrinkage => {
            shrinkage::rough_fit(family).evidence
                - shrinkage::parent_cost(variables) * family.parent_sizes().len() as f64
        }
    }
}

/// The score for each row, times the rows of the largest relation.
///
/// A raw score grows with the rows, so a search would gain by moving a shared variable to the
/// smallest relation. A family is also charged for the relations that hold its child and cannot
/// be used: by how much worse its counts predict their rows than its own. On one relation, or on
/// projections of the same rows, this is the raw score.
pub fn per_row(score: Score, counts: &Counts, child: usize, parents: &[usize]) -> f64 {
    let family = counts.family(child, parents);
    let (cover, holders) = (counts.cover(child, parents), counts.cover(child, &[]));
    let rows = cover.iter().map(|&relation| counts.totals[relation]).fold(0.0, f64::max);
    let mut value = of_table(score, &family, counts.sizes.len()) / rows;

    let all_rows: f64 = holders.iter().map(|&relation| counts.totals[relation]).sum();
    for relation in holders.into_iter().filter(|relation| !cover.contains(relation)) {
        let held: PerVariable =
            parents.iter().copied().filter(|&parent| counts.relations[relation].holds(parent)).collect();
        let (own, own_rows) = (counts.within(relation, child, &held), counts.totals[relation]);
        let covered = family.table().sum_to(own.scope().clone());
        let (covered, own) = (covered.values(), own.values());
        let mut change = 0.0;
        for (covered, own) in covered.chunks_exact(family.size).zip(own.chunks_exact(family.size)) {
            let total = covered.iter().sum::<f64>() + family.size as f64;
            for (covered, own) in covered.iter().zip(own).filter(|(covered, own)| *covered + *own > 0.0) {
                change += (own / own_rows - covered / rows) * ((covered + 1.0) / total).ln();
            }
        }
        value += own_rows / all_rows * change;
    }
    value * counts.most_rows()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::table::{Scope, Table};

    /// The rows (0, 0, x), (0, 1, y) and (1, 0, z).
    fn three_rows() -> Family {
        Family::new(Table::sparse(Scope::new(0..3, &[2, 2, 3]), vec![(0, 1.0), (4, 1.0), (8, 1.0)]))
    }

    #[test]
    fn an_unseen_combination_of_parents_costs_nothing() {
        for score in [Score::K2, Score::Bdeu { rows: 1.0 }] {
            assert!((of_table(score, &three_rows(), 3) + 3.0 * 3f64.ln()).abs() < 1e-8);
        }
    }

    #[test]
    fn bic_charges_for_every_parameter() {
        assert!((of_table(Score::Bic, &three_rows(), 3) + 4.0 * 3f64.ln()).abs() < 1e-8);
    }
}
