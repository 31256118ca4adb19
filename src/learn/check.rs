//! What `lrbn_check` says about links and tables.

use super::matching::{groups, known_by_group};
use crate::data::variable::Variable;
use crate::network::conditional::{Conditional, normalize};
use crate::network::finding::{Finding, Severity, Verdict, What};
use crate::network::provenance::{Provenance, Relation};
use itertools::Itertools;
use statrs::function::gamma::checked_gamma_ur;

/// The Hellinger distance beyond noise at which practitioners worry.
const WORRYING_DISTANCE: f64 = 0.05;
/// Past this one, the columns may not even mean the same.
const UNRELATED_DISTANCE: f64 = 0.6;
/// From this share of NULL in a link on, it is worth a notice.
const NOTABLE_NULLS: f64 = 0.1;
/// How unlikely a distance must be by chance before it counts.
const CHANCE: f64 = 0.001;
/// From this share of the population without data on, it is a warning.
const WORRYING_SHARE: f64 = 0.05;
/// An edge of fewer bits carries almost no information.
const WEAK_BITS: f64 = 0.001;
/// A combination of parents with fewer rows is thin. A table is, if this share of its rows is in such.
const THIN_ROWS: f64 = 5.0;
const THIN_SHARE: f64 = 0.2;

/// The share of `own` in states that `other` lacks, beyond what chance explains: the states that a
/// sample has missed weigh about as much as those it has seen only once (Good and Turing).
pub fn unmatched_share(own: &[f64], other: &[f64]) -> f64 {
    let (own_rows, other_rows) = (own.iter().sum::<f64>(), other.iter().sum::<f64>());
    let lacking: f64 = own.iter().zip(other).filter(|(_, other)| **other == 0.0).map(|(own, _)| own / own_rows).sum();
    let missed = other.iter().filter(|&&rows| rows < 1.5).sum::<f64>() / other_rows;
    (lacking - missed - 1.0 / own_rows.min(other_rows).sqrt()).max(0.0)
}

/// The square of the Hellinger distance between two samples of one variable.
pub struct Distance {
    squared: f64,
    /// What chance alone would make it.
    noise: f64,
    pub is_serious: bool,
}

impl Distance {
    pub fn between(first: &[f64], second: &[f64]) -> Self {
        let [mut p, mut q] = [first, second].map(<[f64]>::to_vec);
        let unit = (1.0 / normalize(&mut p) + 1.0 / normalize(&mut q)) / 8.0;
        let freedom = (p.iter().zip(&q).filter(|(p, q)| *p + *q > 0.0).count().max(1) - 1) as f64;
        let squared = (1.0 - p.iter().zip(&q).map(|(p, q)| (p * q).sqrt()).sum::<f64>()).max(0.0);
        // In sparse tables the distance exceeds its chi-squared approximation, up to twice.
        let noise = (freedom * unit * if freedom * unit > 0.02 { 2.0 } else { 1.0 }).min(1.0);
        let by_chance = checked_gamma_ur(freedom / 2.0, freedom * squared / noise / 2.0).unwrap_or(1.0);
        Self { squared, noise, is_serious: squared - noise > WORRYING_DISTANCE.powi(2) && by_chance < CHANCE }
    }
}

/// A link follows the first of the `leaders` that holds it: tables of totals, and the population.
pub fn findings(
    variables: &[Variable],
    tables: &[Conditional],
    provenance: &Provenance,
    filled: &[bool],
    leaders: &[usize],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (position, variable) in variables.iter().enumerate() {
        let holders: Vec<&Relation> = provenance.holders(position).collect();
        if holders.len() > 1 {
            let link = Link {
                position,
                variable,
                holders,
                population: leaders.iter().map(|&own| &provenance.relations[own]).find(|own| own.holds(position)),
                groups: groups(variable, provenance.relations.iter().positions(|own| own.holds(position))),
            };
            let mut found = Vec::from_iter(link.disagreement());
            let all = link.everyone();
            found.extend(link.holders.iter().filter_map(|relation| link.gap(relation, &all)));
            found.extend(link.nulls(provenance, filled[position]).into_iter().chain(link.weakness(tables, provenance)));
            findings.extend(found.into_iter().map(|what| Finding::new(&variable.name, what)));
        }
        findings.extend(thinness(variable, &tables[position]).map(|what| Finding::new(&variable.name, what)));
    }
    findings
}

struct Link<'a> {
    position: usize,
    variable: &'a Variable,
    holders: Vec<&'a Relation>,
    population: Option<&'a Relation>,
    /// Of the states that all holders tell apart.
    groups: Vec<usize>,
}

impl Link<'_> {
    /// The effective rows of a holder in each group of known states.
    fn known(&self, relation: &Relation) -> Vec<f64> {
        known_by_group(relation.marginal(self.position).expect("a holder"), self.variable, &self.groups)
    }

    /// Compares the two holders that differ most.
    fn disagreement(&self) -> Option<What> {
        let compare = |[first, second]: [&(&String, Vec<f64>); 2]| {
            let Distance { squared, noise, is_serious } = Distance::between(&first.1, &second.1);
            (is_serious, squared, noise, [first.0.clone(), second.0.clone()])
        };
        let known = self.holders.iter().map(|holder| (&holder.name, self.known(holder))).collect_vec();
        let pairs = known.iter().array_combinations().map(compare);
        let (is_serious, squared, noise, pair) =
            pairs.max_by(|a, b| a.0.cmp(&b.0).then((a.1 - a.2).total_cmp(&(b.1 - b.2))))?;
        let verdict = match (is_serious, self.population) {
            (false, _) => Verdict::Alike,
            (true, _) if squared - noise > UNRELATED_DISTANCE.powi(2) => Verdict::FarApart,
            (true, Some(_)) => Verdict::FollowsPopulation,
            (true, None) => Verdict::Pooled,
        };
        Some(What::Distance { relations: pair, distance: squared.sqrt(), noise: noise.sqrt(), verdict })
    }

    /// The same for the population, or else for all holders together.
    fn everyone(&self) -> Vec<f64> {
        let all = self.population.map_or(self.holders.clone(), |population| vec![population]);
        let add = |sums: Vec<f64>, own: Vec<f64>| sums.iter().zip(own).map(|(sum, own)| sum + own).collect();
        all.into_iter().map(|holder| self.known(holder)).reduce(add).unwrap_or_default()
    }

    /// The states that a holder lacks, and how much of `all` has them.
    fn gap(&self, relation: &Relation, all: &[f64]) -> Option<What> {
        let own = self.known(relation);
        let lacking: Vec<usize> = (0..own.len()).filter(|&state| own[state] == 0.0 && all[state] > 0.0).collect();
        let share = lacking.iter().map(|&state| all[state]).sum::<f64>() / all.iter().sum::<f64>();
        let severity = match () {
            () if lacking.is_empty() => return None,
            () if unmatched_share(all, &own) >= WORRYING_SHARE => Severity::Warning,
            () if share >= WORRYING_SHARE / 5.0 => Severity::Notice,
            () => Severity::Info,
        };
        let commonest = lacking.iter().sorted_by(|&&a, &&b| all[b].total_cmp(&all[a]));
        let values = commonest.map(|&state| &self.variable.states[state]).collect();
        Some(What::Lacking { relation: relation.name.clone(), values, share, severity })
    }

    fn nulls(&self, provenance: &Provenance, is_filled: bool) -> Option<What> {
        let (_, share) = provenance.null_shares(self.position, self.variable);
        let severity = if !is_filled && share >= 3.0 * NOTABLE_NULLS { Severity::Warning } else { Severity::Notice };
        (share >= NOTABLE_NULLS).then_some(What::NullLink { share, is_filled, severity })
    }

    /// The holders in which none of their own variables depends on the link.
    fn weakness(&self, tables: &[Conditional], provenance: &Provenance) -> Option<What> {
        let bits = |parent: usize, child: usize| {
            let table = &tables[child];
            table.parents.iter().position(|&other| other == parent).map_or(0.0, |place| table.strengths[place])
        };
        let is_untouched = |relation: &&&Relation| {
            let has_own = relation.variables.iter().any(|&other| provenance.holders(other).count() == 1);
            has_own
                && relation
                    .variables
                    .iter()
                    .all(|&other| bits(self.position, other) + bits(other, self.position) < WEAK_BITS)
        };
        let untouched = self.holders.iter().filter(is_untouched).map(|relation| &relation.name).collect_vec();
        (!untouched.is_empty()).then(|| What::WeakLink(untouched.into_iter().collect()))
    }
}

fn thinness(variable: &Variable, table: &Conditional) -> Option<What> {
    let size = variable.size() as u32;
    let rows = table
        .counts()?
        .chunk_by(|a, b| a.0 / size == b.0 / size)
        .map(|row| row.iter().map(|(_, rows)| rows).sum::<f64>());
    let share = rows.clone().filter(|&rows| rows < THIN_ROWS).sum::<f64>() / rows.sum::<f64>();
    (share >= THIN_SHARE).then_some(What::Thin { share, rows: THIN_ROWS })
}
