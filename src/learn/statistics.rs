//! Counts over all rows of each relation, as they are: nothing here pools, smooths or reweights.

use super::schema::Sample;
use crate::data::counter::Counter;
use crate::data::recount;
use crate::data::source::Reader;
use crate::data::table::{Scope, Table};
use crate::data::variable::Variable;
use crate::data::weight::Weighting;
use crate::error::Result;
use foldhash::HashMap;
use itertools::Itertools;

/// For each relation, its effective rows in every cell of some scopes.
pub struct Statistics(Vec<HashMap<Scope, Table>>);

impl Statistics {
    /// Counts each variable, and each of the `scopes`, in every relation that holds it. Where only
    /// a sample is in memory, that takes a second pass.
    pub fn count(
        variables: &[Variable],
        samples: &[Sample],
        weightings: &[Weighting],
        scopes: &[Scope],
        reader: &mut dyn Reader,
    ) -> Result<Self> {
        let sizes = variables.iter().map(Variable::size).collect_vec();
        let singles = (0..variables.len()).map(|variable| Scope::new([variable], &sizes)).collect_vec();
        let count = |(relation, Sample { rows, totals, is_whole }): (usize, &Sample)| {
            let is_held = |scope: &&Scope| scope.variables().iter().all(|&variable| rows.holds(variable));
            let own = singles.iter().chain(scopes).filter(is_held).unique().collect_vec();
            if *is_whole {
                let mut counter = Counter::new(rows, &sizes);
                return Ok(own.into_iter().map(|scope| (scope.clone(), counter.table(scope))).collect());
            }
            let held = (0..variables.len()).filter(|&variable| rows.holds(variable)).collect_vec();
            let axes = |scope: &&Scope| {
                scope.variables().iter().map(|variable| held.partition_point(|other| other < variable)).collect()
            };
            let request = recount::Request {
                variables: held.iter().map(|&variable| variables[variable].in_relation(relation)).collect(),
                families: own.iter().map(axes).collect(),
            };
            let table = |(scope, masses): (&Scope, Vec<f64>)| {
                let mut table = Table::dense(scope.clone(), masses).into_sparse();
                table.scale(totals.scale());
                (scope.clone(), table)
            };
            Ok(own
                .into_iter()
                .zip(reader.recount(relation, &weightings[relation], &request)?.tables)
                .map(table)
                .collect())
        };
        samples.iter().enumerate().map(count).collect::<Result<_>>().map(Self)
    }

    /// `scope` must have been counted, and `relation` must hold it.
    pub fn of(&self, relation: usize, scope: &Scope) -> &Table {
        &self.0[relation][scope]
    }

    /// The sum over all relations that hold `scope`, of which there must be one.
    pub fn pooled(&self, scope: &Scope) -> Table {
        self.0
            .iter()
            .filter_map(|tables| tables.get(scope))
            .cloned()
            .reduce(|sum, table| sum.plus(&table))
            .expect("it is held")
    }
}
