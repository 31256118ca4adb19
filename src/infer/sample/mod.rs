//! Many draws of some variables under one evidence.

mod chain;
pub(super) mod facts;

use super::adjust::{self, Shares};
use super::draw::{Sampler, pick, point_of, spell};
use super::engine::Engine;
use super::evidence::Evidence;
use super::query::{left, within_evidence};
use crate::data::groupings::product;
use crate::data::table::Scope;
use crate::data::value::Value;
use crate::data::variable::Domain;
use crate::error::Result;
use crate::network::Network;
pub use chain::Chain;
use chain::TRIAL_ROWS;
use itertools::{Itertools, izip};
use rand::{Rng, RngExt};
use std::rc::Rc;

/// Rows of a chain that do not meet the evidence are thrown away, if at least this share do.
const COMMON_EVIDENCE: f64 = 0.01;
const MOST_ATTEMPTS: usize = 10_000;
/// A value that is out of order is drawn again so many times, and then moved.
const REDRAWS: usize = 8;
/// Orders are sought among so many numbers and dates.
const ORDERED_VARIABLES: usize = 100;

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
    evidence: Evidence,
    variables: Vec<Drawn>,
    /// For each variable of the model, the latest draw: an axis and its group, and its point on a scale.
    groups: Vec<(usize, usize)>,
    points: Vec<Option<f64>>,
}

struct Drawn {
    variable: usize,
    /// If the source has only its bins.
    pieces: Option<Pieces>,
    /// The variables before it that were never above it, and those that were never below it.
    limits: [Vec<usize>; 2],
}

enum Source {
    /// The model has no margins, or the variables are too many for a table and the evidence is rare.
    Network(Sampler),
    /// The adjusted table, as running sums.
    Table(Scope, Vec<f64>),
    /// The network serves for a row that the chain does not find.
    Chain(Rejection, Sampler),
}

struct Rejection {
    chain: Rc<Chain>,
    /// An axis, with the share of each group that the evidence leaves.
    conditions: Vec<(usize, Vec<f64>)>,
    groups: Vec<u16>,
    shares: Vec<f32>,
}

impl Rejection {
    fn draw(&mut self, network: &Network, rng: &mut impl Rng) -> Option<&[u16]> {
        let meets = |_| {
            self.chain.draw(network, &mut self.groups, &mut self.shares, rng);
            self.conditions.iter().all(|(axis, left)| rng.random::<f64>() < left[usize::from(self.groups[*axis])])
        };
        (0..MOST_ATTEMPTS).any(meets).then_some(&self.groups)
    }
}

impl Draws {
    /// For about so many `rows` of distinct `variables`. `None` if the evidence is impossible.
    pub fn new(engine: &mut Engine, variables: &[usize], evidence: &Evidence, rows: usize) -> Result<Option<Self>> {
        let Some(source) = Source::new(engine, variables, evidence, rows)? else { return Ok(None) };
        let (network, mut drawn) = (engine.network.clone(), Vec::<Drawn>::new());
        let is_binned = |variable: usize| matches!(network.variables()[variable].domain, Domain::Bins(_));
        // A value that cannot be moved comes before those that can.
        for &variable in variables.iter().sorted_by_key(|&&own| (is_binned(own), !evidence.has(own))) {
            let pieces = match &source {
                Source::Table(scope, _) if !scope.variables().contains(&variable) => None,
                Source::Chain(..) => None,
                _ => Pieces::new(engine, variable, evidence)?,
            };
            let mut limits = [Vec::new(), Vec::new()];
            let can_move = is_binned(variable) && !evidence.has(variable) && network.model().margins.is_some();
            let scales = drawn.iter().map(|own| own.variable).filter(|&own| network.variables()[own].unit().is_some());
            for other in scales.rev().take(if can_move { ORDERED_VARIABLES } else { 0 }) {
                let holds = match engine.adjusted.orders.get(&[other, variable]) {
                    Some(&known) => known,
                    None => facts::order(&network, [other, variable])?,
                };
                engine.adjusted.orders.insert([other, variable], holds);
                limits.iter_mut().zip(holds).for_each(|(limits, holds)| limits.extend(holds.then_some(other)));
            }
            drawn.push(Drawn { variable, pieces, limits });
        }
        let (count, evidence) = (network.variables().len(), evidence.clone());
        Ok(Some(Self { variables: drawn, source, evidence, groups: vec![(0, 0); count], points: vec![None; count] }))
    }

    /// Draws the next row.
    pub fn draw(&mut self, network: &Network, rng: &mut impl Rng) {
        let Self { source, evidence, variables, groups, points } = self;
        let mut set = |row: &[u16], axis: &dyn Fn(usize) -> usize| {
            variables.iter().for_each(|own| groups[own.variable] = (axis(own.variable), row[axis(own.variable)].into()))
        };
        match source {
            Source::Network(sampler) => set(sampler.draw(rng), &|own| own),
            Source::Chain(rejection, sampler) => match rejection.draw(network, rng) {
                Some(row) => set(row, &|own| network.groupings().finest(own)),
                None => set(sampler.draw(rng), &|own| own),
            },
            Source::Table(scope, sums) => {
                let point = rng.random::<f64>() * sums[sums.len() - 1];
                let cell = scope.states(sums[..sums.len() - 1].partition_point(|&sum| sum <= point));
                for (&axis, group) in izip!(scope.variables(), cell) {
                    groups[network.groupings().variable(axis)] = (axis, group);
                }
            }
        }
        for Drawn { variable, pieces, limits } in variables.iter() {
            let group = &mut groups[*variable];
            pieces.iter().for_each(|pieces| *group = pieces.draw(network, group.1, rng));
            let [low, high] = limits.each_ref().map(|others| others.iter().filter_map(|&other| points[other]));
            let (low, high) = (low.fold(f64::MIN, f64::max), high.fold(f64::MAX, f64::min));
            let attempts = std::iter::repeat_with(|| point_of(network, evidence, *group, rng)).take(REDRAWS);
            let found = attempts.find_or_last(|point| point.is_none_or(|point| (low..=high).contains(&point)));
            points[*variable] = found.flatten().map(|point| point.min(high).max(low));
        }
    }

    /// The state of a variable in the latest row. It may be the hidden one.
    #[inline]
    pub fn state(&self, network: &Network, variable: usize) -> usize {
        network.groupings().state(self.groups[variable].0, self.groups[variable].1).0
    }

    pub fn point(&self, variable: usize) -> Option<f64> {
        self.points[variable]
    }

    /// Its value, or `as_text` the value as its columns spell it.
    #[inline]
    pub fn value(&self, network: &Network, variable: usize, as_text: bool) -> Value {
        spell(&network.variables()[variable], self.state(network, variable), self.points[variable], as_text)
    }
}

impl Source {
    fn new(engine: &mut Engine, variables: &[usize], evidence: &Evidence, rows: usize) -> Result<Option<Self>> {
        let network = engine.network.clone();
        let is_adjusted = network.model().margins.is_some() && !variables.is_empty();
        let has_table = is_adjusted && adjust::fits(&network, variables);
        // A table by bins would lose how the values of two numbers go together within them.
        let finest = variables.iter().map(|&variable| network.groupings().finest(variable)).collect_vec();
        let is_coarse = !adjust::fits(&network, &finest)
            && finest.iter().filter(|&&own| network.groupings().is_fine(own)).count() > 1;
        let has_chain =
            is_adjusted && (!has_table || is_coarse) && engine.remembered_probability(evidence)? >= COMMON_EVIDENCE;
        if has_table && !has_chain {
            return Self::table(engine, &finest, evidence);
        }
        let Some(mut sampler) = Sampler::new(engine, variables, evidence)? else { return Ok(None) };
        if !has_chain {
            sampler.prepare();
            return Ok(Some(Self::Network(sampler)));
        }
        let wanted = variables.iter().copied().chain(evidence.variables()).sorted().dedup().collect_vec();
        let key = (wanted, (rows / 4).next_power_of_two().clamp(TRIAL_ROWS.0, TRIAL_ROWS.1));
        let chain = match engine.adjusted.chains.get(&key) {
            Some(known) => known.clone(),
            None => {
                engine.make_room();
                let chain = Rc::new(Chain::fit(engine, &key.0, key.1)?);
                engine.adjusted.bytes += chain.bytes() + 64 * key.0.len();
                engine.adjusted.chains.entry(key).or_insert(chain).clone()
            }
        };
        let axes = evidence.variables().map(|variable| network.groupings().finest(variable));
        let conditions = axes.map(|axis| (axis, left(&network, axis, evidence))).collect();
        let groups = vec![0; network.groupings().sizes.len()];
        Ok(Some(Self::Chain(Rejection { chain, conditions, groups, shares: Vec::new() }, sampler)))
    }

    fn table(engine: &mut Engine, axes: &[usize], evidence: &Evidence) -> Result<Option<Self>> {
        let network = engine.network.clone();
        let Some(answer) = adjust::answer(engine, axes, evidence)? else { return Ok(None) };
        let (scope, weights) = (
            network.groupings().scope(answer.axes.iter().copied()),
            product(answer.axes.iter().map(|&axis| left(&network, axis, evidence))),
        );
        let mut sums = answer.cells.iter().zip(weights).map(|(cell, weight)| cell * weight).collect_vec();
        // A raked table leaves a trace in cells that no row can be in.
        for axes in
            answer.axes.iter().copied().array_combinations().filter(|_| answer.footing != adjust::Footing::Counts)
        {
            let Some(table) = facts::counted(engine, axes)? else { continue };
            let (zeros, cells) = (facts::zeros(&network, &table), network.groupings().cells_in(&scope, table.scope()));
            sums.iter_mut()
                .zip(cells)
                .filter(|(_, cell)| zeros.contains(*cell as usize))
                .for_each(|(sum, _)| *sum *= 1e-20);
        }
        (1..sums.len()).for_each(|cell| sums[cell] += sums[cell - 1]);
        Ok((sums[sums.len() - 1] > 0.0).then_some(Self::Table(scope, sums)))
    }
}
