//! Exact random draws.

use super::engine::Engine;
use super::evidence::Evidence;
use super::trace::Trace;
use crate::data::bins::Unit;
use crate::data::codes::Codes;
use crate::data::rows::Rows;
use crate::data::value::Value;
use crate::data::variable::{Domain, Variable};
use crate::error::Result;
use crate::network::Network;
use fixedbitset::FixedBitSet;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
use std::rc::Rc;

/// A variable with more states is drawn by bisection.
const SCANNED_STATES: usize = 32;
const BATCH_ROWS: usize = 64;

/// A position, as likely as its weight. The weights sum to one, but for rounding.
#[inline]
pub(super) fn pick(weights: impl Iterator<Item = f64>, rng: &mut impl Rng) -> usize {
    let (mut rest, mut last) = (rng.random::<f64>(), 0);
    for (position, weight) in weights.enumerate().filter(|(_, weight)| *weight > 0.0) {
        (rest, last) = (rest - weight, position);
        if rest < 0.0 {
            break;
        }
    }
    last
}

/// A point in a group of an axis, within the evidence. `None` for a label or a NULL.
#[inline]
pub(super) fn point_of(
    network: &Network,
    evidence: &Evidence,
    (axis, group): (usize, usize),
    rng: &mut impl Rng,
) -> Option<f64> {
    let (position, state) = (network.groupings().variable(axis), network.groupings().state(axis, group).0);
    let (variable, fine) = (&network.variables()[position], network.groupings().pieces(position));
    match &variable.domain {
        _ if state >= variable.states.len() => None,
        Domain::Labels { .. } | Domain::Boolean => None,
        Domain::Points { points, .. } => Some(points[state]),
        Domain::Bins(bins) => {
            let piece = fine.filter(|_| axis != position).map(|fine| &fine.pieces[group]);
            let segments = evidence.segments(position, bins, state, piece);
            let whole: f64 = segments.iter().map(|segment| segment.weight).sum();
            let segment = segments.get(pick(segments.iter().map(|segment| segment.weight / whole), rng));
            let step = fine.map_or(0.0, |fine| fine.step);
            segment.map(|segment| segment.draw(variable, bins, state, step, rng)).or(piece.map(|piece| piece.low))
        }
    }
}

/// A state with its `point` as a value, or `as_text` as its columns spell it.
#[inline]
pub(super) fn spell(variable: &Variable, state: usize, point: Option<f64>, as_text: bool) -> Value {
    match (&variable.domain, point) {
        (Domain::Labels { .. } | Domain::Boolean, _) => variable.value(state),
        (_, None) => Value::Null,
        (Domain::Points { unit, .. }, _) if as_text && *unit != Unit::Day => {
            Value::Text(variable.states[state].clone())
        }
        (_, Some(point)) => match variable.open_end(point).filter(|_| as_text) {
            Some(end) => Value::Text(end.label.clone()),
            None => variable.quantity(point),
        },
    }
}

/// A drawn group of an axis as a value. That of a bin or a piece is drawn in turn, within the evidence.
pub fn realise(network: &Network, evidence: &Evidence, (axis, group): (usize, usize), rng: &mut impl Rng) -> Value {
    let (variable, state) = (network.groupings().variable(axis), network.groupings().state(axis, group).0);
    spell(&network.variables()[variable], state, point_of(network, evidence, (axis, group), rng), false)
}

/// So many rows of all variables, the same ones every time.
pub(super) fn sample_rows(engine: &mut Engine, len: usize) -> Result<Rows> {
    let network = engine.network.clone();
    let mut sampler =
        Sampler::new(engine, network.order(), &Evidence::none(&network))?.expect("no evidence is possible");
    sampler.prepare();
    let (mut columns, rng) =
        (vec![Codes::default(); network.variables().len()], &mut Xoshiro256PlusPlus::seed_from_u64(0));
    // One variable is drawn for many rows at a time, so that no draw waits for the one before it.
    let count = columns.len();
    let mut states = vec![0; BATCH_ROWS * count];
    for start in (0..len).step_by(BATCH_ROWS) {
        crate::interrupt::check();
        let points: Vec<f64> = (0..BATCH_ROWS.min(len - start) * count).map(|_| rng.random()).collect();
        for (place, (variable, sums)) in sampler.rest.iter().enumerate() {
            for (states, points) in states.chunks_exact_mut(count).zip(points.chunks_exact(count)) {
                states[*variable] = state_at(&network, *variable, sums, states, points[place]);
                columns[*variable].push(states[*variable]);
            }
        }
    }
    Ok(Rows { len, columns: columns.into_iter().map(Some).collect(), masses: None })
}

/// The state that a uniform `point` gives a variable, whose parents have these `states`. `sums` are the running
/// sums of its table, or empty.
#[inline(always)]
fn state_at(network: &Network, variable: usize, sums: &[f64], states: &[u16], point: f64) -> u16 {
    let size = network.sizes()[variable];
    let start = network.position(network.parents(variable), states) * size;
    if !sums.is_empty() {
        let point = point * sums[start + size - 1];
        return sums[start..][..size - 1].partition_point(|&sum| sum <= point) as u16;
    }
    // Counting takes no branch that depends on the point.
    let shares = &network.cells(variable)[start..][..size];
    let (_, passed) =
        shares.iter().fold((point, 0), |(rest, passed), share| (rest - share, passed + usize::from(rest >= *share)));
    (if passed < size { passed } else { shares.iter().rposition(|&share| share > 0.0).unwrap_or(0) }) as u16
}

/// Draws the ancestors of the evidence backward through their elimination, and then the rest
/// forward from their tables. No draw is ever rejected.
pub struct Sampler {
    trace: Rc<Trace>,
    /// In order, each with its table's running sums if it has many states.
    rest: Vec<(usize, Vec<f64>)>,
    states: Vec<u16>,
}

impl Sampler {
    /// `None` if the evidence is impossible.
    pub fn new(engine: &mut Engine, variables: &[usize], evidence: &Evidence) -> Result<Option<Self>> {
        let Some(trace) = engine.remembered_trace(evidence)? else { return Ok(None) };
        let network = &engine.network;
        let mut wanted = FixedBitSet::with_capacity(network.variables().len());
        variables.iter().for_each(|&variable| wanted.union_with(network.ancestors(variable)));
        evidence.variables().for_each(|variable| wanted.difference_with(network.ancestors(variable)));
        let rest = network.order().iter().filter(|&&one| wanted.contains(one)).map(|&one| (one, Vec::new())).collect();
        Ok(Some(Self { states: evidence.states.clone(), trace, rest }))
    }

    /// Spends time once to make each of many draws quicker.
    pub fn prepare(&mut self) {
        let network = &self.trace.network;
        for (variable, sums) in self.rest.iter_mut().filter(|(one, _)| network.sizes()[*one] > SCANNED_STATES) {
            *sums = network.cells(*variable).to_vec();
            for row in sums.chunks_exact_mut(network.sizes()[*variable]) {
                (1..row.len()).for_each(|state| row[state] += row[state - 1]);
            }
        }
    }

    /// The states of all variables, of which the wanted ones are drawn. They may be hidden ones.
    pub fn draw(&mut self, rng: &mut impl Rng) -> &[u16] {
        self.trace.choose(&mut self.states, |weights| pick(weights, rng));
        let network = &self.trace.network;
        for (variable, sums) in &self.rest {
            self.states[*variable] = state_at(network, *variable, sums, &self.states, rng.random());
        }
        &self.states
    }
}
