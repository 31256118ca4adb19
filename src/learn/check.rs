//! What `lrbn_check` says about links and tables.

use super::{counts, gaps};
use crate::data::variable::Variable;
use crate::network::conditional::{Conditional, normalize};
use crate::network::provenance::{Finding, Provenance, Relation, Severity};
use crate::text::{percent, quoted, quoted_list};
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

pub fn findings(
    variables: &[Variable],
    tables: &[Conditional],
    provenance: &Provenance,
    population: Option<usize>,
) -> Vec<Finding> {
    let population = population.map(|relation| &provenance.relations[relation]);
    let mut findings = Vec::new();
    for (position, variable) in variables.iter().enumerate() {
        let holders: Vec<&Relation> = provenance.holders(position).collect();
        if holders.len() > 1 {
            let link = Link {
                position,
                variable,
                holders,
                population: population.filter(|relation| relation.holds(position)),
            };
            findings.extend(link.disagreement());
            findings.extend(link.holders.iter().filter_map(|relation| link.gap(relation)));
            findings.extend(link.nulls(provenance));
            findings.extend(link.weakness(tables, provenance));
        }
        findings.extend(thinness(variable, &tables[position]));
    }
    findings
}

struct Link<'a> {
    position: usize,
    variable: &'a Variable,
    holders: Vec<&'a Relation>,
    population: Option<&'a Relation>,
}

impl Link<'_> {
    /// The effective rows of a holder in each known state.
    fn known<'b>(&self, relation: &'b Relation) -> &'b [f64] {
        &relation.marginal(self.position).expect("a holder")[..self.variable.states.len()]
    }

    fn finding(&self, severity: Severity, finding: String, hint: &str) -> Finding {
        Finding::new(severity, &self.variable.name, finding, hint)
    }

    /// Compares the two holders that differ most.
    fn disagreement(&self) -> Option<Finding> {
        let compare = |[first, second]: [&&Relation; 2]| {
            let [mut p, mut q] = [first, second].map(|relation| self.known(relation).to_vec());
            let unit = (1.0 / normalize(&mut p) + 1.0 / normalize(&mut q)) / 8.0;
            let freedom = (p.iter().zip(&q).filter(|(p, q)| *p + *q > 0.0).count().max(1) - 1) as f64;
            let squared = (1.0 - p.iter().zip(&q).map(|(p, q)| (p * q).sqrt()).sum::<f64>()).max(0.0);
            // In sparse tables the distance exceeds its chi-squared approximation, up to twice.
            let noise = (freedom * unit * if freedom * unit > 0.02 { 2.0 } else { 1.0 }).min(1.0);
            let by_chance = checked_gamma_ur(freedom / 2.0, freedom * squared / noise / 2.0).unwrap_or(1.0);
            let is_serious = squared - noise > WORRYING_DISTANCE.powi(2) && by_chance < CHANCE;
            (is_serious, squared, noise, format!("{} and {}", quoted(&first.name), quoted(&second.name)))
        };
        let pairs = self.holders.iter().array_combinations().map(compare);
        let (is_serious, squared, noise, pair) =
            pairs.max_by(|a, b| a.0.cmp(&b.0).then((a.1 - a.2).total_cmp(&(b.1 - b.2))))?;
        let figures =
            format!("Hellinger distance {:.3}, where noise alone gives about {:.3}", squared.sqrt(), noise.sqrt());
        let name = quoted(&self.variable.name);
        let (severity, verb, hint) = match (is_serious, self.population) {
            (false, _) => (Severity::Info, "do not clearly differ in", "Nothing needs to be done."),
            (true, _) if squared - noise > UNRELATED_DISTANCE.powi(2) => (
                Severity::Warning,
                "are far apart in",
                "Check that both use the same units and codes, and recode one in a view if not. If they describe different people, set population.",
            ),
            (true, Some(_)) => (
                Severity::Notice,
                "disagree about",
                "Answers follow the population. Check that both relations measure the same thing.",
            ),
            (true, None) => (
                Severity::Warning,
                "disagree about",
                "Answers are about all rows pooled. Set population to the relation whose rows they should be about, or give weights.",
            ),
        };
        Some(self.finding(severity, format!("{pair} {verb} {name}: {figures}"), hint))
    }

    /// The states that a holder lacks, and how much of the population has them.
    fn gap(&self, relation: &Relation) -> Option<Finding> {
        let own = self.known(relation);
        let others = self.population.map_or(self.holders.clone(), |population| vec![population]);
        let all: Vec<f64> =
            (0..own.len()).map(|state| others.iter().map(|other| self.known(other)[state]).sum()).collect();
        let lacking: Vec<usize> = (0..own.len()).filter(|&state| own[state] == 0.0 && all[state] > 0.0).collect();
        let share = lacking.iter().map(|&state| all[state]).sum::<f64>() / all.iter().sum::<f64>();
        let severity = match () {
            () if lacking.is_empty() => return None,
            () if unmatched_share(&all, own) >= WORRYING_SHARE => Severity::Warning,
            () if share >= WORRYING_SHARE / 5.0 => Severity::Notice,
            () => Severity::Info,
        };
        let commonest = lacking.iter().sorted_by(|&&a, &&b| all[b].total_cmp(&all[a]));
        let finding = format!(
            "{} has no data for {} of the population: it lacks the {} values {}",
            quoted(&relation.name),
            percent(share),
            quoted(&self.variable.name),
            quoted_list(commonest.map(|&state| &self.variable.states[state]))
        );
        let hint = "Answers about those values are extrapolated. In a view, recode them if they are other spellings, or else leave out their rows.";
        Some(self.finding(severity, finding, hint))
    }

    fn nulls(&self, provenance: &Provenance) -> Option<Finding> {
        let (_, most) = gaps::null_shares(provenance, self.position, self.variable);
        let (severity, effect) = match gaps::is_filled(provenance, self.position, self.variable) {
            true => (Severity::Notice, "those rows are taken as missing at random"),
            false if most >= 3.0 * NOTABLE_NULLS => {
                (Severity::Warning, "NULL links as one more value, which weakens answers across relations")
            }
            false => (Severity::Notice, "NULL links as one more value"),
        };
        let finding = format!(
            "link {} is NULL in up to {} of a relation's rows; {effect}",
            quoted(&self.variable.name),
            percent(most)
        );
        let hint =
            "If NULL means something, give it a label in a view. If it does not, fill it in or leave out its rows.";
        (most >= NOTABLE_NULLS).then(|| self.finding(severity, finding, hint))
    }

    /// The holders in which none of their own variables depends on the link.
    fn weakness(&self, tables: &[Conditional], provenance: &Provenance) -> Option<Finding> {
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
        let untouched = quoted_list(self.holders.iter().filter(is_untouched).map(|relation| &relation.name));
        let finding = format!(
            "link {} carries almost no information about the other columns of {untouched}",
            quoted(&self.variable.name)
        );
        let hint = "Answers across relations rest on the other links, and without any they ignore the evidence. Add shared columns or rows.";
        (!untouched.is_empty()).then(|| self.finding(Severity::Notice, finding, hint))
    }
}

fn thinness(variable: &Variable, table: &Conditional) -> Option<Finding> {
    let rows = counts::rows(table.counts()?, variable.size()).map(|row| row.total);
    let share = rows.clone().filter(|&rows| rows < THIN_ROWS).sum::<f64>() / rows.sum::<f64>();
    let finding = format!(
        "the table of {} is thin: {} of its rows are in combinations of parents with fewer than {THIN_ROWS} rows",
        quoted(&variable.name),
        percent(share)
    );
    let hint = "Its answers lean on smoothing; see their intervals in lrbn_estimate. Add rows, or group rare labels.";
    (share >= THIN_SHARE).then(|| Finding::new(Severity::Notice, &variable.name, finding, hint))
}
