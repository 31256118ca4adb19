//! How sure an answer across relations is.
//!
//! Each pair of its variables that no large relation holds adds an error. That has a part from
//! sampling, which is in what the links carry, and a part that the links cannot carry. A small
//! sample that observed the pair limits both.

use super::adjust::across::regression::{Source, coefficients, usable};
use super::adjust::across::{self, Completed};
use super::delta::network_rows;
use super::engine::Engine;
use super::estimate::Answered;
use super::evidence::Evidence;
use super::interval::{FEW_VARIABLES, widened, wilson, z};
use super::query;
use crate::error::Result;
use crate::network::across::Across;
use itertools::{Itertools, iproduct, izip};
use nalgebra::DVector;

/// Keeps the ratio of two probabilities that are both next to nothing near one.
const TRACE: f64 = 1e-6;

/// A reach is the distance from an answer to an end of its interval. Reaches add in squares.
#[derive(Default)]
pub struct Linked {
    pub interval: (f64, f64),
    /// The part of its width that sampling alone would give.
    pub sampled_share: f64,
    /// How far hidden traits moved the answer from that of independence given the links.
    pub shift: f64,
    /// The standard error of the observers by themselves, if they hold the whole question.
    pub observed_error: Option<f64>,
    /// The small relations that observed some pair, and the links of all pairs.
    pub observers: Vec<usize>,
    pub links: Vec<usize>,
}

/// A number for each row that depends on one variable alone.
struct Contrast {
    /// Its mean in each state.
    means: DVector<f64>,
    variance: f64,
    /// The part of that which the links explain.
    explained: f64,
}

/// The error of one variable's probability given another.
struct PairError {
    probability: f64,
    /// The squares of the reach, and of its part from sampling.
    whole: f64,
    sampling: f64,
    observed: Option<f64>,
}

pub fn linked(engine: &mut Engine, question: &Answered) -> Result<Linked> {
    let Answered { event, evidence, given, both, variables, .. } = question;
    let (probability, level, asked) = (question.found.value, question.level, &event.variables().collect_vec());
    let (network, mut found) = (engine.network.clone(), Linked::default());
    let is_apart = |a: usize, b: usize| across::tie(&network, a, b).is_some();
    let others =
        |&a: &usize| variables.iter().filter(move |&&b| b < a || (b > a && !asked.contains(&b))).map(move |&b| [a, b]);
    let mut pairs = asked.iter().flat_map(others).filter(|&[a, b]| is_apart(a, b)).collect_vec();
    // Two given variables matter only through what else is asked, so the worst such pair stands for all.
    let is_indirect = pairs.is_empty();
    if is_indirect {
        let all = variables.iter().copied().array_combinations().filter(|&[a, b]| is_apart(a, b));
        pairs.extend(all.take(FEW_VARIABLES.pow(2)));
    }

    let (spread, nothing) = (probability * (1.0 - probability), Evidence::none(&network));
    let (mut whole, mut sampling) = (0.0, 0.0);
    for &[a, b] in &pairs {
        let Some(table) = across::completed(engine, [b, a])? else {
            // It is too large to tell.
            whole += spread * spread;
            continue;
        };
        found.observers.extend(&table.tie.observers);
        found.links.extend(&table.tie.links);
        let error = pair_error(engine, &table, [a, b], if is_indirect { &nothing } else { given }, both, level)?;
        // The error carries over to the question's odds or, where both are asked, to its probability.
        let (own, of_pair) = match (is_indirect, asked.contains(&b)) {
            (true, _) => (spread, error.probability),
            (false, true) => (probability, error.probability),
            (false, false) => (spread, error.probability * (1.0 - error.probability)),
        };
        let scale = ((own + TRACE) / (of_pair + TRACE)).powi(2);
        let add = |sum: f64, part: f64| if is_indirect { sum.max(scale * part) } else { sum + scale * part };
        (whole, sampling) = (add(whole, error.whole), add(sampling, error.sampling));
        found.observed_error = error.observed.filter(|_| variables.len() == 2).map(|own| (scale * own).sqrt());
    }
    for list in [&mut found.observers, &mut found.links] {
        list.sort_unstable();
        list.dedup();
    }

    let rows = if variables.len() <= FEW_VARIABLES {
        let near = given.only(|other| !pairs.iter().any(|&[_, b]| b == other && !is_indirect));
        let fewest = asked.iter().map(|&own| across::rows(&network, &[own])).fold(f64::MAX, f64::min);
        fewest * engine.remembered_probability(&near)?
    } else {
        network_rows(engine, network.provenance("an interval")?, event, given, both)?
    };
    let ends = |square: f64| widened(probability, wilson(probability, rows, level), square);
    let (sampled, (mut low, mut high)) = (ends(sampling), ends(whole));
    // No data can tell one hidden trait from two that the links drive alike.
    if network.model().margins.as_ref().is_some_and(|margins| margins.across.extrapolation > 0.0)
        && let Some(independent) = query::probability(engine.independent(), event, evidence)?
    {
        (low, high) = (low.min(independent.value), high.max(independent.value));
        found.shift = probability - independent.value;
    }
    let sampled_share = ((sampled.1 - sampled.0) / (high - low)).min(1.0);
    Ok(Linked { interval: (low, high), sampled_share, ..found })
}

impl Linked {
    /// Says what was assumed, and what the interval is made of.
    pub fn remarks(&self, across: &Across) -> String {
        let source = if across.correlations.is_empty() { "a default" } else { "rehearsed" };
        let width = match (100.0 * self.sampled_share).round() {
            100.0 => format!("over 99% of the interval is sampling, and the rest is {source}"),
            part => format!("{part}% of the interval is sampling, and the rest is {source}"),
        };
        match self.shift.abs() >= 5e-4 {
            true => format!("shifted by {:+.3} from independence given the links; {width}", self.shift),
            false => width,
        }
    }
}

/// Of P(`both` on `a` | `given` on `a`, `both` on `b`). The `table` has `a` last.
fn pair_error(
    engine: &mut Engine,
    table: &Completed,
    [a, b]: [usize; 2],
    given: &Evidence,
    both: &Evidence,
    level: f64,
) -> Result<PairError> {
    let network = engine.network.clone();
    let weights = |evidence: &Evidence, own: usize| {
        DVector::from_fn(network.sizes()[own], |state, _| evidence.weight(own, state))
    };
    let (hits, among, group) = (weights(both, a), weights(given, a), weights(both, b));
    let within = |cells: &[f64], own: &DVector<f64>| -> f64 {
        let rows = cells.chunks(own.len()).zip(&group).filter(|(_, weight)| **weight > 0.0);
        iproduct!(rows, 0..own.len()).map(|((row, weight), state)| weight * own[state] * row[state]).sum()
    };
    let mass = within(&table.cells, &among).max(1e-100);
    let probability = within(&table.cells, &hits) / mass;

    let links = usable(&network, &table.tie.links, [a, b]);
    let mut contrast = |own: usize, hits: &DVector<f64>, among: &DVector<f64>, centre: f64| -> Result<Contrast> {
        let (shares, means) = (across::shares(engine, own)?, hits - among * centre);
        let square = |(share, hit, among): (&f64, &f64, &f64)| {
            share * (hit * (1.0 - centre).powi(2) + (among - hit) * centre * centre)
        };
        let variance = izip!(&shares, hits, among).map(square).sum::<f64>() - means.dot(&DVector::from(shares)).powi(2);
        let explained = match links[..] {
            [] => 0.0,
            _ => coefficients(engine, Source::Counts, own, &links)?.tr_mul(&means).norm_squared(),
        };
        Ok(Contrast { means, variance: variance.max(0.0), explained: explained.min(variance).max(0.0) })
    };
    let (first, second) = (contrast(a, &hits, &among, probability)?, contrast(b, &group, &group, 0.0)?);
    let [first_left, second_left] = [&first, &second].map(|own| own.variance - own.explained);
    let [first_rows, second_rows] = [a, b].map(|own| across::rows(&network, &[own]));
    let predictors: usize = links.iter().map(|&link| network.sizes()[link] - 1).sum();
    let variance = first.variance * second.explained / first_rows
        + first.explained * second_left / second_rows
        + predictors as f64 * first_left * second_left / (first_rows * second_rows);
    let sampling = z(level).powi(2) * variance / (mass * mass);
    let usual = &network.model().margins.as_ref().expect("it has a completed pair").across;
    let assumed = usual.correlation(level)
        * Across::unit(first.variance, first_left)
        * Across::unit(second.variance, second_left);
    let whole = sampling + (assumed / mass).powi(2);
    if table.tie.observers.is_empty() {
        return Ok(PairError { probability, whole, sampling, observed: None });
    }

    // Where the observers moved the answer, the links were at least that far off.
    let moved = z(level) * within(&table.unobserved, &first.means) / mass;
    let observed = first.variance * second.variance / (table.tie.rows * mass * mass);
    let whole = 1.0 / (1.0 / whole.max(moved * moved) + 1.0 / (z(level).powi(2) * observed));
    let sampling = whole * (whole / (z(level).powi(2) * observed).max(1e-100)).min(1.0);
    Ok(PairError { probability, whole, sampling, observed: Some(observed) })
}
