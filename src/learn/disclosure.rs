//! The rule of `min_count`. Every table passes through it as soon as it is counted, so nothing that
//! is fitted later knows more than the model keeps.
//!
//! A thin cell is left out, as an empty one is. All others are rounded to a multiple of `min_count`
//! real rows, so that no difference between a total and its cells gives a thin one back.

use super::counts::Counts;
use crate::data::table::Table;
use crate::error::{Error, Result};
use crate::network::finding::{Finding, Reading, Severity, What};
use itertools::Itertools;

/// A family loses parents while more than this share of its rows is in thin cells.
const THIN_SHARE: f64 = 0.05;
/// A mean is rounded to so many steps of its range for every `min_count` rows.
const MEAN_STEPS: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct MinCount(f64);

impl MinCount {
    pub fn new(rows: i32) -> Result<Self> {
        let error = || Error::invalid("min_count must be at least 2").hint("Leave it out to keep every count.");
        (rows >= 2).then_some(Self(rows.into())).ok_or_else(error)
    }

    pub fn is_thin(self, rows: f64) -> bool {
        rows < self.0 * (1.0 - 1e-12)
    }

    pub fn round(self, rows: f64) -> f64 {
        if self.is_thin(rows) { 0.0 } else { (rows / self.0).round_ties_even() * self.0 }
    }

    /// What the rounded number of so many real `rows` would weigh, if they weigh `mass`.
    pub fn weigh(self, mass: f64, rows: f64) -> f64 {
        if self.is_thin(rows) { 0.0 } else { mass / rows * self.round(rows) }
    }

    /// The most that rounding moves a kept count.
    pub fn slack(self) -> f64 {
        self.0 / 2.0
    }

    /// What may be kept of the `mean` of so many `rows` from `low` to `high`. An exact one is a fraction
    /// that gives away the rows, and in a narrow range those of each value.
    pub fn mean(self, mean: f64, (low, high): (f64, f64), rows: f64) -> f64 {
        let steps = MEAN_STEPS * (self.round(rows) / self.0).max(1.0);
        let place = (steps * ((mean / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0))).round() / steps;
        if place.is_finite() { (low * (1.0 - place) + high * place).clamp(low, high) } else { low }
    }

    /// What may be kept of a table. `heads` has the real rows in the same cells.
    pub fn table(self, table: &Table, heads: &Table) -> Table {
        let round = |&(cell, mass): &(u32, f64)| (cell, self.weigh(mass, heads.get(cell as usize)));
        Table::sparse(table.scope().clone(), table.nonzero().iter().map(round).filter(|own| own.1 > 0.0).collect())
    }

    /// Drops the parents with most states, but for those `required`, until few rows would be left out.
    pub fn prune(self, counts: &Counts, child: usize, parents: &mut Vec<usize>, required: &[usize]) {
        let (sizes, is_free) = (counts.sizes, |parent: &usize| !required.contains(parent));
        while let Some(largest) = parents.iter().copied().filter(is_free).max_by_key(|&parent| sizes[parent]) {
            let family = counts.family(child, parents);
            // A sample's cells are thinner than those of all rows, so this errs on the side of fewer parents.
            let thin: f64 = family.cells().iter().map(|own| own.1).filter(|&rows| self.is_thin(rows)).sum();
            if thin <= THIN_SHARE * family.table().total() {
                break;
            }
            parents.retain(|&parent| parent != largest);
        }
    }
}

/// Takes out of the findings the values and weights that they quote, which may be those of one row.
pub fn withhold(findings: &mut Vec<Finding>) {
    use Reading::{CompactDates, Count, DecimalCommas, MissingCodes, OpenEnds, Replicates, RisingPairs, Weight};
    let is_safe = |what: &What| match what {
        What::Column(_, reading) => matches!(
            reading,
            CompactDates
                | Count(_)
                | DecimalCommas
                | MissingCodes(_)
                | OpenEnds(_)
                | Replicates(_)
                | RisingPairs
                | Weight(_)
        ),
        other => !matches!(other, What::Weights { .. }),
    };
    let censor = |finding: Finding| match finding.severity() {
        _ if is_safe(&finding.what) => Some(finding),
        Severity::Info => None,
        severity => Some(Finding { what: What::Withheld(severity), ..finding }),
    };
    *findings = findings.drain(..).filter_map(censor).dedup().collect();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::table::Scope;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(256) })]

        #[test]
        fn no_thin_cell_is_kept_or_follows_from_its_line(
            cells in prop::collection::vec(0..40u8, 12),
            least in 2..12i32,
            weight in 0.01..100.0f64,
        ) {
            let (rule, scope) = (MinCount::new(least).unwrap(), Scope::new(0..2, &[3, 4]));
            let heads = Table::dense(scope.clone(), cells.iter().map(|&rows| f64::from(rows)).collect());
            let (kept, mut weighted, least) = (rule.table(&heads, &heads), heads.clone(), f64::from(least));
            weighted.scale(weight);
            for (cell, &rows) in heads.values().iter().enumerate() {
                let own = kept.get(cell);
                let is_right = if rows < least { own == 0.0 } else { own >= least && (own - rows).abs() <= least / 2.0 };
                prop_assert!(is_right && (rule.table(&weighted, &heads).get(cell) - weight * own).abs() < 1e-9);
            }
            // What a line's total leaves for its unlisted cells, even for a lone one, is never a thin count.
            for axis in 0..2 {
                let line = scope.filter(|own| own == axis);
                let totals = heads.sum_to(line.clone());
                let (totals, listed) = (rule.table(&totals, &totals), kept.sum_to(line));
                prop_assert!(totals.values().iter().zip(&*listed.values()).all(|(all, own)| (all - own) % least == 0.0));
            }
        }
    }
}
