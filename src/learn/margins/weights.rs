//! How unequal the weights are within each state. A group that was oversampled is worth more rows
//! than its share of the weights suggests.

use crate::data::counting::reweighted;
use crate::data::table::Table;
use crate::data::variable::Variable;
use crate::learn::schema::Sample;

/// For each variable of a relation, its [`crate::network::margins::Margins::weights`]. None are
/// needed if all rows weigh the same, and none are known if the rows were sampled by their weights.
pub fn sums(
    variables: &[Variable],
    relation: usize,
    sample: &Sample,
    factors: &[Table],
) -> Vec<(usize, Vec<[f32; 2]>)> {
    let rows = &sample.rows;
    if !sample.is_whole || (rows.masses.is_none() && factors.is_empty()) {
        return Vec::new();
    }
    let masses = reweighted(rows, factors);
    let (total, squares) = masses.iter().fold((0.0, 0.0), |sums, mass| (sums.0 + mass, sums.1 + mass * mass));
    let of_variable = |(position, variable): (usize, &Variable)| {
        let mut sums = vec![[0.0; 2]; variable.size()];
        for (row, mass) in masses.iter().enumerate() {
            let sum = &mut sums[rows.column(position).get(row)];
            *sum = [sum[0] + mass / total, sum[1] + mass * mass / squares];
        }
        (position, sums.into_iter().map(|sum| sum.map(|own| own as f32)).collect())
    };
    variables
        .iter()
        .enumerate()
        .filter(|(at, own)| rows.holds(*at) && !own.is_banded_in(relation))
        .map(of_variable)
        .collect()
}
