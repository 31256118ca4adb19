//! Probabilities, distributions, modes and means. All are over the known values of what is asked.

use super::condition::{Condition, Term};
use super::engine::Engine;
use super::evidence::Evidence;
use crate::data::bins::Unit;
use crate::data::variable::Domain;
use crate::error::{Error, Kind, Result};
use crate::network::conditional::normalize;
use crate::text::{grouped, quoted};
use smallvec::SmallVec;

/// The most rows of a joint table.
const MAX_COMBINATIONS: f64 = 1e6;
/// Up to this many combinations, the most probable one is read from their table.
const LISTED_COMBINATIONS: f64 = 256.0;

pub type Distribution = SmallVec<[f64; 16]>;

/// The first position of the largest weight. Weights within rounding of it count as equal.
pub(super) fn mode(weights: impl Iterator<Item = f64>) -> usize {
    weights.enumerate().fold((0, 0.0), |best, next| if next.1 > best.1 * (1.0 + 1e-12) { next } else { best }).0
}

impl Engine {
    /// P(event | evidence), by the chain rule.
    #[inline]
    pub fn probability(&mut self, event: &Condition, evidence: &Evidence) -> Result<Option<f64>> {
        match &event.terms[..] {
            _ if event.has_null || event.variables().any(|variable| self.is_never_known(variable, evidence)) => {
                Ok(None)
            }
            [] => Ok(self.posterior(&[], evidence)?.map(|_| 1.0)),
            [only] => self.probability_of(only, evidence),
            terms => {
                let network = self.network.clone();
                let (mut evidence, mut product) = (evidence.with_known(&network, event.variables()), 1.0);
                for term in terms {
                    let Some(probability) = self.probability_of(term, &evidence)? else { return Ok(None) };
                    product *= probability;
                    if probability == 0.0 {
                        break;
                    }
                    evidence.restrict(&network, term.variable, term.selection.clone());
                }
                Ok(Some(product))
            }
        }
    }

    #[inline]
    fn probability_of(&mut self, term: &Term, evidence: &Evidence) -> Result<Option<f64>> {
        let variable = &self.network.variables()[term.variable];
        let (known, given) = (variable.states.len(), evidence.term(term.variable));
        let both = given.map(|given| given.selection.intersect(&term.selection).weights(variable));
        let Some(posterior) = self.posterior(&[term.variable], evidence)? else { return Ok(None) };
        let weigh = |weights: &[f64]| {
            posterior.iter().zip(weights).map(|(probability, weight)| probability * weight).sum::<f64>()
        };
        let whole = given.map_or_else(|| posterior[..known].iter().sum(), |given| weigh(&given.weights));
        Ok((whole > 0.0).then(|| (weigh(both.as_ref().unwrap_or(&term.weights)) / whole).min(1.0)))
    }

    /// The joint distribution of distinct `variables`, the last varying fastest. Cells with a
    /// hidden state are there, and zero.
    pub fn distribution(&mut self, variables: &[usize], evidence: &Evidence) -> Result<Option<Distribution>> {
        if variables.iter().any(|&variable| self.is_never_known(variable, evidence)) {
            return Ok(None);
        }
        let Some(mut cells) = self.posterior(variables, evidence)?.map(Distribution::from_slice) else {
            return Ok(None);
        };
        let mut stride = cells.len();
        for &position in variables {
            let variable = &self.network.variables()[position];
            stride /= variable.size();
            if variable.nullable || evidence.has(position) {
                for (run, state) in cells.chunks_exact_mut(stride).zip((0..variable.size()).cycle()) {
                    let weight = if state < variable.states.len() { evidence.weight(position, state) } else { 0.0 };
                    run.iter_mut().for_each(|cell| *cell *= weight);
                }
            }
        }
        Ok((normalize(&mut cells) > 0.0).then_some(cells))
    }

    /// A [`Self::distribution`] that is small enough to be returned as rows.
    pub fn joint(&mut self, variables: &[usize], evidence: &Evidence) -> Result<Option<Distribution>> {
        let rows: f64 =
            variables.iter().map(|&variable| self.network.variables()[variable].states.len() as f64).product();
        if rows > MAX_COMBINATIONS {
            return Err(Error::limit(format!("the joint table would have {} rows", grouped(rows)))
                .detail(format!("The limit is {}.", grouped(MAX_COMBINATIONS)))
                .hint("Ask about fewer variables, or draw rows with lrbn_sample."));
        }
        self.distribution(variables, evidence)
    }

    pub fn predict(&mut self, variable: usize, evidence: &Evidence) -> Result<Option<usize>> {
        Ok(self.distribution(&[variable], evidence)?.map(|cells| mode(cells.into_iter())))
    }

    /// The most probable states of distinct `variables`, with all others summed out.
    pub fn most_probable(&mut self, variables: &[usize], evidence: &Evidence) -> Result<Option<Vec<usize>>> {
        if self.network.combinations(variables.iter().copied()) <= LISTED_COMBINATIONS {
            return Ok(self
                .distribution(variables, evidence)?
                .map(|cells| self.network.states_at(variables, mode(cells.into_iter()))));
        }
        if variables.iter().any(|&variable| self.is_never_known(variable, evidence)) {
            return Ok(None);
        }
        let evidence = evidence.with_known(&self.network, variables.iter().copied());
        Ok(self.trace(variables, evidence)?.map(|trace| {
            let mut states = trace.evidence.states.clone();
            trace.choose(&mut states, |weights| mode(weights));
            variables.iter().map(|&variable| states[variable].into()).collect()
        }))
    }

    pub fn mean(&mut self, position: usize, evidence: &Evidence) -> Result<Option<f64>> {
        let variable = &self.network.variables()[position];
        if matches!(variable.domain, Domain::Labels { .. }) || variable.unit() == Some(Unit::Day) {
            return Err(Error::new(Kind::WrongType, format!("variable {} is not numeric", quoted(&variable.name)))
                .hint("Use lrbn_dist or lrbn_predict."));
        }
        let Some(cells) = self.distribution(&[position], evidence)? else { return Ok(None) };
        let mean = |state: usize| match &self.network.variables()[position].domain {
            Domain::Points { points, .. } => points[state],
            Domain::Bins(bins) => {
                let parts = evidence.parts(position, bins, state);
                let whole: f64 = parts.iter().map(|part| part.weight).sum();
                parts.iter().map(|part| part.weight / whole * part.mean(bins, state)).sum()
            }
            Domain::Boolean | Domain::Labels { .. } => state as f64,
        };
        Ok(Some(
            cells.iter().enumerate().filter(|(_, share)| **share > 0.0).map(|(state, share)| share * mean(state)).sum(),
        ))
    }
}
