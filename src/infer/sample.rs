//! Many draws of some variables under one evidence.

use super::adjust::{self, Shares};
use super::draw::{Sampler, pick};
use super::engine::Engine;
use super::evidence::Evidence;
use super::query::{left, within_evidence};
use crate::data::groupings::product;
use crate::data::table::Scope;
use crate::error::Result;
use crate::network::Network;
use itertools::{Itertools, izip};
use rand::{Rng, RngExt};

/// How the values of a binned variable are spread over the pieces of each bin, under some evidence.
pub struct Pieces {
    variable: usize,
    shares: Shares,
}

impl Pieces {
    /// `None` where that is known no better than from the histogram.
    #[inline]
    pub fn new(engine: &mut Engine, variable: usize, evidence: &Evidence) -> Result<Option<Self>> {
        let axis = engine.network.groupings().finest(variable);
        if axis == variable || engine.network.model().margins.is_none() || evidence.count() == 0 {
            return Ok(None);
        }
        let answer = within_evidence(engine, &[variable], evidence, true)?.filter(|answer| answer.axes[0] == axis);
        Ok(answer.map(|answer| Self { variable, shares: answer.cells }))
    }

    /// A piece of the bin `state` as an axis and its group, or else the state itself.
    pub fn draw(&self, network: &Network, state: usize, rng: &mut impl Rng) -> (usize, usize) {
        let states = network.groupings().pieces(self.variable).map_or(&[][..], |fine| &fine.states);
        let [first, end] = [state, state + 1].map(|bin| states.partition_point(|&own| usize::from(own) < bin));
        let (shares, axis) = (&self.shares[first..end], network.groupings().finest(self.variable));
        match shares.iter().sum::<f64>() {
            0.0 => (self.variable, state),
            sum => (axis, first + pick(shares.iter().map(|share| share / sum), rng)),
        }
    }
}

pub struct Draws {
    source: Source,
    /// The variables that are drawn, each with its pieces if its source has only its bins.
    variables: Vec<(usize, Option<Pieces>)>,
    /// For each variable of the model, the latest draw: an axis and its group.
    groups: Vec<(usize, usize)>,
}

enum Source {
    /// The variables are too many for a table, or the model has no margins.
    Network(Sampler),
    /// The adjusted table, as running sums.
    Table(Scope, Vec<f64>),
}

impl Draws {
    /// Of distinct `variables`. `None` if the evidence is impossible.
    pub fn new(engine: &mut Engine, variables: &[usize], evidence: &Evidence) -> Result<Option<Self>> {
        let Some(source) = Source::new(engine, variables, evidence)? else { return Ok(None) };
        let groups = vec![(0, 0); engine.network.variables().len()];
        let with_pieces = |&variable: &usize| match &source {
            Source::Table(scope, _) if !scope.variables().contains(&variable) => Ok((variable, None)),
            _ => Ok((variable, Pieces::new(engine, variable, evidence)?)),
        };
        Ok(Some(Self { variables: variables.iter().map(with_pieces).collect::<Result<_>>()?, source, groups }))
    }

    /// For each wanted variable, by its position in the model, an axis and its group. That may be a NULL.
    pub fn draw(&mut self, network: &Network, rng: &mut impl Rng) -> &[(usize, usize)] {
        match &mut self.source {
            Source::Network(sampler) => {
                let states = sampler.draw(rng);
                self.variables.iter().for_each(|&(own, _)| self.groups[own] = (own, states[own].into()));
            }
            Source::Table(scope, sums) => {
                let point = rng.random::<f64>() * sums[sums.len() - 1];
                let groups = scope.states(sums[..sums.len() - 1].partition_point(|&sum| sum <= point));
                for ((own, _), &axis, group) in izip!(&self.variables, scope.variables(), groups) {
                    self.groups[*own] = (axis, group);
                }
            }
        }
        for pieces in self.variables.iter().filter_map(|(_, pieces)| pieces.as_ref()) {
            self.groups[pieces.variable] = pieces.draw(network, self.groups[pieces.variable].1, rng);
        }
        &self.groups
    }
}

impl Source {
    fn new(engine: &mut Engine, variables: &[usize], evidence: &Evidence) -> Result<Option<Self>> {
        let network = engine.network.clone();
        if network.model().margins.is_none() || variables.is_empty() || !adjust::fits(&network, variables) {
            return Ok(Sampler::new(engine, variables, evidence)?.map(|mut sampler| {
                sampler.prepare();
                Self::Network(sampler)
            }));
        }
        let finest = variables.iter().map(|&variable| network.groupings().finest(variable)).collect_vec();
        let Some(answer) = adjust::answer(engine, &finest, evidence)? else { return Ok(None) };
        let weights = product(answer.axes.iter().map(|&axis| left(&network, axis, evidence)));
        let mut sums = answer.cells.iter().zip(weights).map(|(cell, weight)| cell * weight).collect_vec();
        (1..sums.len()).for_each(|cell| sums[cell] += sums[cell - 1]);
        Ok((sums[sums.len() - 1] > 0.0).then(|| Self::Table(network.groupings().scope(answer.axes), sums)))
    }
}
