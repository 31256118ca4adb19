//! Raking by blocks, against tables that are known to be the answer.

use super::variable;
use crate::data::groupings::Groupings;
use crate::data::table::Scope;
use crate::infer::adjust::blocks::Blocks;
use itertools::Itertools;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

/// Any table times a factor for each cell of each part is the one nearest to it that has its own sums in the parts.
#[test]
fn raking_finds_the_factors_of_the_parts() {
    for seed in 0..20 {
        let rng = &mut Rng::seed_from_u64(seed);
        let variables = (0..rng.random_range(3..7)).map(|at| variable(at, rng.random_range(1..8), false)).collect_vec();
        let groupings = Groupings::new(&variables);
        let scope = groupings.scope(0..variables.len());
        let mut parts = scope.axes().array_combinations::<2>().map(Scope::from_iter).collect_vec();
        parts.push(groupings.scope([0, variables.len() / 2, variables.len() - 1]));

        let mut cells = (0..scope.cells()).map(|_| rng.random_range(0.5..1.0)).collect_vec();
        let mut wanted = cells.clone();
        for part in &parts {
            let (factors, project) =
                ((0..part.cells()).map(|_| rng.random_range(0.7..1.4)).collect_vec(), scope.projection(part));
            wanted.iter_mut().enumerate().for_each(|(cell, value)| *value *= factors[project(cell)]);
        }
        let sums_in = |part: &Scope| {
            let (mut sums, project) = (vec![0.0; part.cells()], scope.projection(part));
            wanted.iter().enumerate().for_each(|(cell, value)| sums[project(cell)] += value);
            sums
        };
        let totals = parts.iter().map(sums_in).collect_vec();

        let (mut blocks, mut sums) = (Blocks::new(&groupings, &scope, &parts), vec![Vec::new(); parts.len()]);
        blocks.sum(&wanted, &mut sums);
        super::assert_close(&sums.concat(), &totals.concat());
        blocks.rake(&mut cells, &totals, 1e-11, 500);
        super::assert_close(&cells, &wanted);
    }
}
