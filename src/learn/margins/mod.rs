//! Making the margins that a model's answers must meet.

mod calibration;
mod choice;
mod means;
mod misfit;
pub mod reweight;
mod thinning;
mod weights;

use super::across;
use super::schema::Sample;
use super::spec::Spec;
use crate::data::counting::{Counted, Counting};
use crate::data::groupings::Groupings;
use crate::data::table::{Scope, Table};
use crate::data::variable::Variable;
use crate::error::Result;
use crate::network::finding::{Finding, What};
use crate::network::margins::{Fit, Margin, Margins};
use crate::network::{Model, Network};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use std::rc::Rc;

/// A variable determines another only on the evidence of this many rows for each of its states,
/// and of so many outside the other's commonest state.
const LOOK_UP_ROWS: (f64, f64) = (3.0, 20.0);
/// A pair with so many cells may have lost its edge to a limit of the search.
const LARGE_PAIR: usize = 1 << 16;
/// Its tie is strong if one variable saves this part of the errors in guessing the other.
const STRONG: f64 = 0.25;
/// A table shows ties and misfit only if `min_count` has left it this share of its rows.
const NEARLY_ALL: f64 = 0.99;

/// A large pair with a strong tie, and the part of the errors in guessing one of them that the other leaves.
type Tie = ((usize, usize), f64);

/// Collects the margins of one relation after another.
pub struct Builder<'a> {
    variables: &'a [Variable],
    groupings: &'a Groupings,
    spec: &'a Spec,
    /// What to count in each relation.
    pub countings: Vec<Counting>,
    /// For each relation, the place among its scopes from which they only measure the misfit.
    first_probes: Vec<usize>,
    probes: Vec<Vec<Table>>,
    margins: Margins,
    counts: Vec<(usize, Margin)>,
    /// For each pair, whether the first determined the second in all relations so far.
    determines: HashMap<(usize, usize), bool>,
    strong: Vec<Tie>,
    findings: Vec<Finding>,
}

impl<'a> Builder<'a> {
    /// `preserved` are the sets of variables, in order, to keep beside the pairs. `factors` reweight each relation.
    pub fn new(
        spec: &'a Spec,
        variables: &'a [Variable],
        groupings: &'a Groupings,
        samples: &[Sample],
        preserved: Vec<Vec<usize>>,
        factors: Vec<Vec<Table>>,
    ) -> Result<Self> {
        let (mut countings, mut left_out) = choice::countings(variables, groupings, samples, &preserved)?;
        let mut first_probes = Vec::new();
        for ((counting, sample), factors) in countings.iter_mut().zip(samples).zip(factors) {
            if spec.min_count.is_some() {
                choice::for_rounding(counting, groupings);
            }
            first_probes.push(counting.scopes.len());
            counting.scopes.extend(misfit::probes(groupings, &sample.rows, &preserved, samples.len()));
            counting.factors = factors;
        }
        let findings =
            Vec::from_iter((!left_out.is_empty()).then(|| Finding::new("", What::PairsLeftOut(left_out.len()))));
        let mut margins = Margins::default();
        (margins.population, margins.preserved) = (spec.population, preserved);
        margins.tie_left_out = misfit::quantile(&mut left_out).min(1.0);
        // A row with a count is many, whose squares are not known.
        let has_squares = |&relation: &usize| spec.weightings[relation].counts.is_none() && spec.min_count.is_none();
        for relation in (0..samples.len()).filter(has_squares) {
            let sums = weights::sums(variables, relation, &samples[relation], &countings[relation].factors);
            sums.iter().try_for_each(|(variable, sums)| margins.add_weights(relation, *variable, sums))?;
        }
        let (probes, counts, determines, strong) = Default::default();
        Ok(Self {
            variables,
            groupings,
            spec,
            countings,
            first_probes,
            probes,
            margins,
            counts,
            determines,
            strong,
            findings,
        })
    }

    /// Takes what was counted in the next relation, and what is known of its `fit` beforehand.
    pub fn add(&mut self, Counted { mut tables, sums }: Counted, fit: Fit) -> Result<()> {
        let (relation, groupings) = (self.probes.len(), self.groupings);
        let is_reweighted = !self.countings[relation].factors.is_empty();
        let (is_rounded, rows) = (self.spec.min_count_of(relation).is_some(), fit.rows);
        let is_telling = |table: &Table| !is_rounded || table.total() >= NEARLY_ALL * rows;
        self.probes.push(tables.drain(self.first_probes[relation]..).filter(is_telling).collect());
        let counts_people = fit.is_published || self.spec.weightings[relation].counts.is_some();
        self.margins.relations.push(Fit { is_reweighted, ..fit });

        // For each variable, those that it determines, with the state that each of its own gives.
        let mut look_ups: HashMap<usize, Vec<(usize, Vec<u16>)>> = HashMap::default();
        let pairs = tables.iter().filter(|table| table.scope().variables().len() == 2);
        let pairs = pairs.unique_by(|table| groupings.coarse(table.scope()));
        for table in pairs.filter(|table| is_telling(table)) {
            crate::interrupt::check();
            let coarse = groupings.coarse(table.scope());
            let summed = (coarse != *table.scope()).then(|| groupings.sum_to(table, coarse));
            self.note_ties(summed.as_ref().unwrap_or(table), &mut look_ups);
        }

        let mut pooled: HashMap<(usize, usize), Vec<u16>> = HashMap::default();
        for of_one in &self.countings[relation].sums.iter().copied().zip(&sums).chunk_by(|((number, _), _)| *number) {
            let (number, by_axis) = (of_one.0, of_one.1.map(|((_, axis), sums)| (axis, &sums[..])).collect());
            for means in means::pool(number, &by_axis, &look_ups, groupings, counts_people) {
                let by = groupings.variable(means.axis);
                self.margins.add_means(relation, number, by, &means)?;
                pooled.extend(
                    [by, groupings.finest(by)].map(|axis| ((number, axis), means::hidden(&means, axis, groupings))),
                );
            }
        }
        let mut known = HashSet::default();
        for table in tables {
            let margins = match is_rounded {
                true => vec![thinning::rounded(table)],
                false => thinning::without_small_groups(table, &pooled, groupings),
            };
            let margins = margins.into_iter().filter(|margin| known.insert(margin.table.scope().clone()));
            self.counts.extend(margins.map(|margin| (relation, margin)));
        }
        Ok(())
    }

    /// Notes whether either variable of a pair determines the other, or nearly.
    fn note_ties(&mut self, pair: &Table, look_ups: &mut HashMap<usize, Vec<(usize, Vec<u16>)>>) {
        let (&[first, second], &[_, width]) = (pair.scope().variables(), pair.scope().sizes()) else { return };
        let (cells, rows) = (pair.nonzero(), pair.total());
        for (from, to) in [(first, second), (second, first)] {
            let (sizes, known) = (&self.groupings.sizes, self.variables[from].states.len());
            // For each state of `from`: its cells, and the state of `to` and the rows in the largest.
            let (mut best, mut of_to) = (vec![(0, 0, 0.0); sizes[from]], vec![0.0; sizes[to]]);
            for &(cell, count) in cells.iter() {
                let (a, b) = (cell as usize / width, cell as usize % width);
                let (own, other) = if from == first { (&mut best[a], b) } else { (&mut best[b], a) };
                *own = if count > own.2 { (own.0 + 1, other as u16, count) } else { (own.0 + 1, own.1, own.2) };
                of_to[other] += count;
            }
            let (states, unexplained) =
                (best.iter().filter(|own| own.0 > 0).count(), rows - of_to.into_iter().fold(0.0, f64::max));
            let is_enough = rows >= LOOK_UP_ROWS.0 * states as f64 && unexplained >= LOOK_UP_ROWS.1;
            let is_exact = best[..known].iter().all(|own| own.0 <= 1);
            *self.determines.entry((from, to)).or_insert(true) &= is_enough && is_exact;
            // The largest cell of a state has one row by chance alone.
            let left = rows - best.iter().map(|own| (own.2 - 1.0).max(0.0)).sum::<f64>();
            if is_enough && left < (1.0 - STRONG) * unexplained && pair.scope().cells() >= LARGE_PAIR {
                self.strong.push(((first, second), left / unexplained));
            }
            if is_exact && sizes[to] > 1 && (sizes[to], to) < (sizes[from], from) {
                look_ups.entry(from).or_default().push((to, best.iter().map(|own| own.1).collect()));
            }
        }
    }

    /// Encodes the counts, once all relations are added.
    pub fn seal(mut self) -> Result<Sealed> {
        for (relation, margin) in thinning::within_budget(self.counts, self.groupings) {
            self.margins.add_counts(relation, &margin, self.groupings)?;
        }
        self.margins.look_ups =
            self.determines.into_iter().filter_map(|(pair, holds)| holds.then_some(pair)).sorted().collect();
        let factors = self.countings.into_iter().map(|counting| counting.factors).collect();
        Ok(Sealed {
            margins: self.margins,
            extrapolates: self.spec.extrapolates,
            calibrates: self.spec.min_count.is_none(),
            slack: self.spec.min_count.map_or(0.0, |rule| rule.slack()),
            factors,
            probes: self.probes,
            strong: self.strong,
            findings: self.findings,
        })
    }
}

/// Margins that wait for their network.
pub struct Sealed {
    margins: Margins,
    extrapolates: bool,
    /// The rows by which rounding may have moved a count of the `probes`.
    slack: f64,
    /// Calibration reads the rows themselves, so `min_count` rules it out.
    calibrates: bool,
    /// By which each relation is reweighted.
    factors: Vec<Vec<Table>>,
    probes: Vec<Vec<Table>>,
    strong: Vec<Tie>,
    findings: Vec<Finding>,
}

impl Sealed {
    /// Gives the model its margins, and what depends on both those and its network.
    pub fn attach(mut self, mut model: Model, samples: &[Sample], filled: &[bool]) -> Result<Model> {
        self.margins.filled = filled.iter().positions(|&is_filled| is_filled).collect();
        self.findings.extend(lost_edges(&model, self.strong));
        model.margins = Some(self.margins);

        let mut network = Rc::new(Network::new("", model)?);
        let (found, loadings) = across::rehearse(&network, self.extrapolates)?;
        let margins = Rc::get_mut(&mut network).and_then(Network::margins_mut).expect("the engine is gone");
        margins.across = found;
        loadings.iter().try_for_each(|(variable, own)| margins.add_loadings(*variable, own))?;
        let measure = || Ok((across::usual_strengths(&network)?, misfit::measure(&network, &self.probes, self.slack)?));
        let calibrated = if self.calibrates { samples } else { &[] };
        let (measured, calibrations): (Result<_>, _) =
            calibration::fit_beside(measure, &network, calibrated, &self.factors);
        let (strengths, (misfits, missed)) = measured?;
        let mut model = Rc::into_inner(network).expect("the engine is gone").into_model();
        let margins = model.margins.as_mut().expect("just set");
        margins.across.strengths = strengths;
        calibrations.iter().try_for_each(|(variable, calibration)| margins.add_calibration(*variable, calibration))?;
        margins.relations.iter_mut().zip(misfits).for_each(|(fit, own)| (fit.misfit, fit.misfits) = own);
        model
            .provenance
            .iter_mut()
            .for_each(|provenance| provenance.findings.extend(self.findings.iter().chain(&missed).cloned()));
        Ok(model)
    }
}

/// The `strong` pairs that the graph does not join, by an edge of their own or a path of stronger ones.
fn lost_edges(model: &Model, strong: Vec<Tie>) -> Vec<Finding> {
    let mut joined = petgraph::unionfind::UnionFind::new(model.variables.len());
    let is_edge =
        |&(a, b): &(usize, usize)| model.tables[a].parents.contains(&b) || model.tables[b].parents.contains(&a);
    let strongest_first = strong.into_iter().sorted_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
    let (edges, others): (Vec<_>, Vec<_>) = strongest_first.map(|(pair, _)| pair).partition(is_edge);
    edges.into_iter().for_each(|(a, b)| _ = joined.union(a, b));
    let finding = |(a, b): (usize, usize)| {
        Finding::new(&model.variables[a].name, What::LostEdge(model.variables[b].name.clone()))
    };
    others.into_iter().filter(|&(a, b)| joined.union(a, b)).map(finding).collect()
}

/// The variables that a relation's rows hold.
fn held(rows: &crate::data::rows::Rows, groupings: &Groupings) -> Vec<usize> {
    (0..groupings.sizes.len() / 2).filter(|&variable| rows.holds(variable)).collect()
}

/// A scope whose cells can be numbered.
fn is_countable(scope: &Scope) -> bool {
    scope.cells() < u32::MAX as usize
}
