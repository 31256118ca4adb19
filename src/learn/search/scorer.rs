//! Scores of families, remembered.

use super::rules::Rules;
use crate::data::table::PerVariable;
use crate::learn::counts::Counts;
use crate::learn::options::Score;
use crate::learn::{score, shrinkage};
use crate::network::graph::Parents;
use crate::parallel;
use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;
use std::sync::{Mutex, PoisonError};

/// The memory is emptied when it holds this many scores.
const REMEMBERED: usize = 400_000;
/// Scores are multiples of this. Their sums are then exact, so that neither the order of rows nor
/// that of additions decides a tie.
const GRAIN: f64 = 1.0 / 4096.0;
/// The least gain that counts as one.
pub const GAIN: f64 = 4.0 * GRAIN;

pub struct Scorer<'a, 'b> {
    pub counts: &'b Counts<'a>,
    pub rules: &'b Rules,
    pub score: Score,
    /// For each variable, the only additions to consider.
    pub shortlists: Option<Parents>,
    /// For each variable, its best single parents, if it is not to be compared with all others.
    pub strongest: Option<&'b Parents>,
    known: Mutex<HashMap<SmallVec<[u16; 8]>, f64>>,
}

/// `parents` and one more, in order.
pub fn with(parents: &[usize], added: usize) -> PerVariable {
    let mut parents = PerVariable::from_slice(parents);
    parents.insert(parents.partition_point(|&parent| parent < added), added);
    parents
}

pub fn without(parents: &[usize], removed: usize) -> PerVariable {
    parents.iter().copied().filter(|&parent| parent != removed).collect()
}

fn key(child: usize, parents: &[usize]) -> SmallVec<[u16; 8]> {
    parents.iter().chain([&child]).map(|&variable| variable as u16).collect()
}

fn rounded(score: f64) -> f64 {
    (score / GRAIN).round() * GRAIN
}

impl<'a, 'b> Scorer<'a, 'b> {
    pub fn new(counts: &'b Counts<'a>, rules: &'b Rules, score: Score) -> Self {
        Self { counts, rules, score, shortlists: None, strongest: None, known: Mutex::default() }
    }

    pub fn variables(&self) -> usize {
        self.counts.sizes.len()
    }

    /// The variables that may be worth adding to the parents of `child`: its strongest, and some
    /// that may matter only given others. Those are the parents and the very strongest of its parents
    /// in the `graph`, and the other parents of its children.
    pub fn candidates(&self, child: usize, graph: &Parents) -> impl Iterator<Item = usize> + use<> {
        let Some(strongest) = self.strongest else { return (0..graph.len()).collect_vec().into_iter() };
        let families = graph.iter().filter(|parents| parents.contains(&child));
        let near = graph[child].iter().flat_map(|&parent| graph[parent].iter().chain(strongest[parent].iter().take(4)));
        strongest[child]
            .iter()
            .chain(near)
            .chain(families.flatten())
            .copied()
            .sorted()
            .dedup()
            .collect_vec()
            .into_iter()
    }

    /// For each variable, so many of those that score best as its only free parent, even if they lose.
    pub fn strongest(&self, most: usize) -> Parents {
        parallel::map(0..self.variables(), |child| {
            let ranking = self.ranking(child, &self.rules.required[child], 0..self.variables());
            ranking.iter().take(most).map(|(other, _)| *other).collect()
        })
    }

    /// Minus infinity if the family is not allowed. `parents` are in order.
    pub fn get(&self, child: usize, parents: &[usize]) -> f64 {
        let (key, known) = (key(child, parents), || self.known.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(&score) = known().get(&key) {
            return score;
        }
        let (score, mut known) = (self.compute(child, parents), known());
        if known.len() >= REMEMBERED {
            known.clear();
        }
        known.insert(key, score);
        score
    }

    /// As [`Self::get`], for a caller with a memory of its own.
    pub fn compute(&self, child: usize, parents: &[usize]) -> f64 {
        let is_allowed = self.rules.allow(self.counts, child, parents);
        if is_allowed { rounded(score::per_row(self.score, self.counts, child, parents)) } else { f64::NEG_INFINITY }
    }

    /// Those `among` some variables whose addition to `parents` gains by [`Self::ranking`], the best first.
    pub fn additions(&self, child: usize, parents: &[usize], among: impl Iterator<Item = usize>) -> Vec<usize> {
        self.ranking(child, parents, among)
            .into_iter()
            .take_while(|(_, gain)| *gain > 0.0)
            .map(|(other, _)| other)
            .collect()
    }

    /// The allowed additions with their gains, the greatest first. A `shrinkage` fit is too costly
    /// to try on all, so its gains are estimated by [`shrinkage::promise`].
    pub fn ranking(&self, child: usize, parents: &[usize], among: impl Iterator<Item = usize>) -> Vec<(usize, f64)> {
        let sizes = self.counts.sizes;
        let is_allowed = |&other: &usize| {
            other != child
                && self.shortlists.as_ref().is_none_or(|shortlists| shortlists[child].contains(&other))
                && sizes[other] > 1
                && !parents.contains(&other)
                && self.rules.allow(self.counts, child, &with(parents, other))
        };
        let others: Vec<usize> = among.filter(|_| sizes[child] > 1).filter(is_allowed).collect();
        let gains: Vec<f64> = if self.score == Score::Shrinkage && !others.is_empty() {
            let family = self.counts.family(child, parents);
            let table =
                shrinkage::rough_fit(&family).into_conditional(family.table().clone()).expand(sizes[child], sizes);
            let probabilities = table.as_slice().expect("tables are built in standard layout");
            let promise = |&other: &usize| {
                // Such a fit looks only at the cells that have rows, and a promise at all of them.
                if parents.is_empty() && sizes[child] * sizes[other] > shrinkage::LONE_EFFECT_CELLS {
                    return self.get(child, &[other]) - self.get(child, &[]);
                }
                let axes: PerVariable = parents.iter().copied().chain([other]).collect();
                rounded(shrinkage::promise(&self.counts.family(child, &axes), probabilities))
            };
            others.iter().map(promise).collect()
        } else {
            let present = self.get(child, parents);
            others.iter().map(|&other| self.compute(child, &with(parents, other)) - present).collect()
        };
        others.into_iter().zip(gains).sorted_by(|a, b| b.1.total_cmp(&a.1)).collect()
    }
}
