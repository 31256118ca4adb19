//! Many draws of some variables under one evidence.

use super::adjust;
use super::draw::Sampler;
use super::engine::Engine;
use super::evidence::Evidence;
use super::query::left;
use crate::data::groupings::product;
use crate::data::table::Scope;
use crate::error::Result;
use itertools::Itertools;
use rand::{Rng, RngExt};

pub struct Draws {
    /// For each variable, the axis whose groups are drawn.
    pub axes: Vec<usize>,
    source: Source,
}

enum Source {
    /// The variables are too many for a table, or the model has no margins.
    Network(Sampler),
    /// The running sums of the adjusted table over `variables`, and the latest draw.
    Table { variables: Vec<usize>, scope: Scope, sums: Vec<f64>, groups: Vec<u16> },
}

impl Draws {
    /// `None` if the evidence is impossible.
    pub fn new(engine: &mut Engine, variables: &[usize], evidence: &Evidence) -> Result<Option<Self>> {
        let (network, variables) = (engine.network.clone(), variables.iter().copied().unique().collect_vec());
        let (groupings, mut axes) = (network.groupings(), (0..network.variables().len()).collect_vec());
        if network.model().margins.is_none() || variables.is_empty() || !adjust::fits(&network, &variables) {
            return Ok(Sampler::new(engine, &variables, evidence)?.map(|mut sampler| {
                sampler.prepare();
                Self { axes, source: Source::Network(sampler) }
            }));
        }
        let finest = variables.iter().map(|&variable| groupings.finest(variable)).collect_vec();
        let Some(answer) = adjust::answer(engine, &finest, evidence)? else { return Ok(None) };
        let weights = product(answer.axes.iter().map(|&axis| left(&network, axis, evidence)));
        let mut sums = answer.cells.iter().zip(weights).map(|(cell, weight)| cell * weight).collect_vec();
        (1..sums.len()).for_each(|cell| sums[cell] += sums[cell - 1]);
        variables.iter().zip(&answer.axes).for_each(|(&variable, &axis)| axes[variable] = axis);
        let (scope, groups) = (groupings.scope(answer.axes), vec![0; axes.len()]);
        Ok((sums[sums.len() - 1] > 0.0)
            .then_some(Self { axes, source: Source::Table { variables, scope, sums, groups } }))
    }

    /// A group of each variable's axis, of which the wanted ones are drawn. They may be hidden ones.
    pub fn draw(&mut self, rng: &mut impl Rng) -> &[u16] {
        match &mut self.source {
            Source::Network(sampler) => sampler.draw(rng),
            Source::Table { variables, scope, sums, groups } => {
                let point = rng.random::<f64>() * sums[sums.len() - 1];
                let cell = sums[..sums.len() - 1].partition_point(|&sum| sum <= point);
                variables.iter().zip(scope.states(cell)).for_each(|(&variable, group)| groups[variable] = group as u16);
                groups
            }
        }
    }
}
