//! Counts over all rows of each relation. Nothing here pools or smooths them.

use super::disclosure::MinCount;
use super::schema::Sample;
use crate::data::counting::{Counted, Counting};
use crate::data::groupings::Groupings;
use crate::data::recount;
use crate::data::source::Reader;
use crate::data::spreading;
use crate::data::table::{Scope, Table};
use crate::data::variable::Variable;
use crate::data::weight::Weighting;
use crate::error::Result;
use foldhash::HashMap;
use itertools::Itertools;

/// What is needed to count in any relation.
pub struct Census<'a> {
    pub variables: &'a [Variable],
    pub groupings: &'a Groupings,
    pub weightings: &'a [Weighting],
    pub reader: &'a mut dyn Reader,
}

impl Census<'_> {
    /// In effective rows, spread within bands. Where only a sample is in memory, this takes a second pass.
    pub fn count<const N: usize>(
        &mut self,
        relation: usize,
        sample: &mut Sample,
        countings: [&Counting; N],
    ) -> Result<[Counted; N]> {
        let mut counted = self.count_rows(relation, sample, countings, false)?;
        for (counted, counting) in counted.iter_mut().zip(countings) {
            spreading::counts(counted, counting, relation, self.variables, self.groupings);
        }
        Ok(counted)
    }

    /// Leaves of what was `counted` only what `min_count` allows. Weights take a pass to count the real rows.
    pub fn censor<const N: usize>(
        &mut self,
        min_count: MinCount,
        (relation, sample): (usize, &mut Sample),
        countings: [&Counting; N],
        counted: &mut [Counted; N],
    ) -> Result<()> {
        let has_weights = self.weightings[relation].weights.is_some();
        let plain = countings.map(|own| Counting { scopes: own.scopes.clone(), ..Counting::default() });
        let heads = (has_weights || countings.iter().any(|own| !own.factors.is_empty()))
            .then(|| self.count_rows(relation, sample, plain.each_ref(), has_weights))
            .transpose()?;
        for (at, counted) in counted.iter_mut().enumerate() {
            for (place, table) in counted.tables.iter_mut().enumerate() {
                *table = min_count.table(table, heads.as_ref().map_or(table, |heads| &heads[at].tables[place]));
            }
        }
        Ok(())
    }

    fn count_rows<const N: usize>(
        &mut self,
        relation: usize,
        sample: &mut Sample,
        countings: [&Counting; N],
        counts_heads: bool,
    ) -> Result<[Counted; N]> {
        let sizes = &self.groupings.sizes;
        if sample.is_whole && !counts_heads {
            return Ok(countings.map(|counting| counting.count(&mut sample.rows, &sample.numbers, sizes)));
        }
        let held = self.variables.iter().enumerate().filter(|(position, _)| sample.rows.holds(*position));
        let request = recount::Request {
            variables: held.map(|(position, variable)| (position, variable.in_relation(relation))).collect(),
            sizes: sizes.clone(),
            countings: countings.into_iter().cloned().collect(),
            sharing: 1,
        };
        let weighting = Weighting { counts_heads, ..self.weightings[relation].clone() };
        let mut counted = self.reader.recount(relation, &weighting, &request)?.counted;
        counted.iter_mut().filter(|_| !counts_heads).for_each(|counted| counted.scale(sample.totals.scale()));
        Ok(counted.into_iter().collect_array().expect("one for each counting"))
    }
}

/// For each relation, its raw counts over some scopes.
#[derive(Default)]
pub struct Statistics(Vec<HashMap<Scope, Table>>);

impl Statistics {
    /// Adds the next relation.
    pub fn push(&mut self, tables: Vec<Table>) {
        self.0.push(tables.into_iter().map(|table| (table.scope().clone(), table)).collect());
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
