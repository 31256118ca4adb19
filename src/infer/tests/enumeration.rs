//! Random networks with zeros and NULL states, under hard and soft evidence.

use super::{assert_close, condition, engine, evidence, model, variable};
use crate::infer::draw::Sampler;
use crate::infer::engine::Engine;
use crate::infer::evidence::Evidence;
use crate::infer::impute::Imputer;
use crate::infer::query;
use crate::network::Network;
use itertools::Itertools;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use std::rc::Rc;

/// One question of a random network.
struct Case<'a> {
    engine: &'a mut Engine,
    network: Rc<Network>,
    /// Every combination of all variables' states, with its probability.
    joint: &'a [(Vec<usize>, f64)],
    evidence: Evidence,
    /// The weight that the evidence gives to each state of each variable.
    weights: Vec<Vec<f64>>,
    targets: Vec<usize>,
    rng: &'a mut Rng,
}

fn some_of(count: usize, most: usize, rng: &mut Rng) -> Vec<usize> {
    let mut all = (0..count).collect_vec();
    all.shuffle(rng);
    all.truncate(rng.random_range(1..=most));
    all
}

fn position(sizes: &[usize], variables: &[usize], states: &[usize]) -> usize {
    variables.iter().fold(0, |position, &variable| position * sizes[variable] + states[variable])
}

fn random_network(count: usize, rng: &mut Rng) -> (Engine, Vec<(Vec<usize>, f64)>) {
    // One variable often has more states than are computed at once, which also makes steps large enough to be split.
    let large = rng.random_range(0..2 * count);
    let variable =
        |at: usize| variable(at, rng.random_range(2..if at == large { 20 } else { 4 }), rng.random_bool(0.3));
    let variables = (0..count).map(variable).collect_vec();
    let sizes = variables.iter().map(|variable| variable.size()).collect_vec();
    let (mut order, zeros) = ((0..count).collect_vec(), if rng.random() { 0.25 } else { 0.0 });
    order.shuffle(rng);
    let mut tables = vec![(Vec::new(), Vec::new()); count];
    for (place, &child) in order.iter().enumerate() {
        let parents = order[..place].iter().copied().filter(|_| rng.random_bool(0.45)).take(3).collect_vec();
        let mut cells = Vec::new();
        for _ in 0..parents.iter().map(|&parent| sizes[parent]).product() {
            let mut row =
                (0..sizes[child]).map(|_| if rng.random_bool(zeros) { 0.0 } else { rng.random() }).collect_vec();
            row[rng.random_range(0..sizes[child])] += 0.1;
            cells.extend(row.iter().map(|cell| cell / row.iter().sum::<f64>()));
        }
        tables[child] = (parents, cells);
    }
    let with_probability = |states: Vec<usize>| {
        let cell = |(child, (parents, cells)): (usize, &(Vec<usize>, Vec<f64>))| {
            cells[position(&sizes, parents, &states) * sizes[child] + states[child]]
        };
        let probability = tables.iter().enumerate().map(cell).product();
        (states, probability)
    };
    let joint = sizes.iter().map(|&size| 0..size).multi_cartesian_product().map(with_probability).collect();
    (engine(model(variables, tables)), joint)
}

fn random_evidence(network: &Network, rng: &mut Rng) -> (Evidence, Vec<Vec<f64>>) {
    let mut weights = network.sizes().iter().map(|&size| vec![1.0; size]).collect_vec();
    let mut terms = Vec::new();
    for (at, variable) in network.variables().iter().enumerate() {
        if rng.random_bool(0.35) {
            terms.push((at, some_of(variable.states.len(), variable.states.len(), rng)));
        }
    }
    let mut evidence = evidence(network, &terms);
    // Weights between 0 and 1 are those of a range that cuts bins.
    for (term, (variable, states)) in evidence.terms.iter_mut().zip(&terms) {
        let share = |state| if states.contains(&state) { rng.random_range(0.1..1.0) } else { 0.0 };
        weights[*variable] = (0..network.sizes()[*variable]).map(share).collect();
        term.weights.clone_from(&weights[*variable]);
    }
    (evidence, weights)
}

/// An engine answers several questions, so that it also uses what it remembers.
fn for_each_case(networks: u64, variables: std::ops::Range<usize>, mut check: impl FnMut(&mut Case)) {
    for seed in 0..networks {
        println!("seed {seed}");
        let rng = &mut Rng::seed_from_u64(seed);
        let (mut engine, joint) = random_network(rng.random_range(variables.clone()), rng);
        if seed % 4 == 0 {
            engine.limits.cache_bytes = 4000;
        }
        for _ in 0..8 {
            let network = engine.network.clone();
            let (evidence, weights) = random_evidence(&network, rng);
            let targets = some_of(weights.len(), 3, rng);
            check(&mut Case { engine: &mut engine, network, joint: &joint, evidence, weights, targets, rng });
        }
    }
}

fn shares(masses: Vec<f64>) -> Option<Vec<f64>> {
    let total: f64 = masses.iter().sum();
    (total > 0.0).then(|| masses.iter().map(|mass| mass / total).collect())
}

impl Case<'_> {
    /// P(cell and evidence) for each cell of `variables`.
    fn masses(&self, variables: &[usize]) -> Vec<f64> {
        let sizes = self.network.sizes();
        let mut masses = vec![0.0; variables.iter().map(|&variable| sizes[variable]).product()];
        for (states, probability) in self.joint {
            let weight: f64 = states.iter().zip(&self.weights).map(|(&state, weights)| weights[state]).product();
            masses[position(sizes, variables, states)] += probability * weight;
        }
        masses
    }

    /// The distribution of the targets where none of them is NULL.
    fn known_distribution(&mut self) -> Option<Vec<f64>> {
        for &target in &self.targets {
            self.weights[target][self.network.variables()[target].states.len()..].fill(0.0);
        }
        shares(self.masses(&self.targets))
    }

    /// The cell of the targets' table in which they have these `states`.
    fn cell(&self, states: impl IntoIterator<Item = usize>) -> usize {
        self.targets.iter().zip(states).fold(0, |cell, (&target, state)| cell * self.network.sizes()[target] + state)
    }

    /// Makes every weight 0 or 1, as it is for a list of labels.
    fn round_weights(&mut self) {
        let of_terms = self.evidence.terms.iter_mut().map(|term| &mut term.weights);
        of_terms.chain(&mut self.weights).flatten().for_each(|weight| *weight = weight.ceil());
    }
}

#[track_caller]
fn assert_same(found: Option<&[f64]>, wanted: Option<Vec<f64>>) {
    assert_eq!(found.is_some(), wanted.is_some());
    assert_close(found.unwrap_or_default(), &wanted.unwrap_or_default());
}

/// No impossible cell is drawn, and each count is within five standard deviations.
#[track_caller]
fn assert_drawn_from(wanted: &[f64], mut draw: impl FnMut() -> usize) {
    const DRAWS: f64 = 3000.0;
    let mut counts = vec![0.0; wanted.len()];
    (0..DRAWS as usize).for_each(|_| counts[draw()] += 1.0);
    for (count, share) in counts.into_iter().zip(wanted) {
        let slack = if *share > 0.0 { 5.0 * (DRAWS * share * (1.0 - share)).abs().sqrt() + 2.0 } else { 0.0 };
        assert!((count - DRAWS * share).abs() <= slack, "{count} draws of a share of {share}");
    }
}

#[test]
fn posteriors_ignore_the_evidence_on_their_targets() {
    for_each_case(200, 1..7, |case| {
        case.targets.iter().for_each(|&target| case.weights[target].fill(1.0));
        for _ in 0..2 {
            let wanted = shares(case.masses(&case.targets));
            assert_same(case.engine.posterior(&case.targets, &case.evidence).unwrap(), wanted);
        }
    });
}

#[test]
fn remembered_posteriors_keep_observed_states_apart() {
    for_each_case(30, 4..6, |case| {
        let (observed, wanted) = ([1, 2, 3], 0);
        case.weights.iter_mut().for_each(|weights| weights.fill(1.0));
        let masses = case.masses(&[1, 2, 3, wanted]);
        let sizes = case.network.sizes();
        let rows = observed.map(|variable| 0..sizes[variable] as u16).into_iter().multi_cartesian_product();
        for (states, masses) in rows.zip(masses.chunks(sizes[wanted])) {
            case.evidence.clear();
            observed.iter().zip(states).for_each(|(&variable, state)| case.evidence.observe(variable, state));
            assert_same(case.engine.posterior(&[wanted], &case.evidence).unwrap(), shares(masses.to_vec()));
        }
    });
}

#[test]
fn distributions_are_over_known_values() {
    for_each_case(200, 1..7, |case| {
        let found = query::distribution(case.engine, &case.targets, &case.evidence).unwrap();
        assert_same(found.as_deref(), case.known_distribution());
    });
}

#[test]
fn probabilities_of_events() {
    for_each_case(200, 1..7, |case| {
        case.round_weights();
        let term = |&target: &usize| (target, some_of(case.network.variables()[target].states.len(), 2, case.rng));
        let terms = case.targets.iter().map(term).collect_vec();
        let found = query::probability(case.engine, &condition(&case.network, &terms), &case.evidence)
            .unwrap()
            .map(|found| found.value);
        let cells = terms.iter().map(|term| term.1.clone()).multi_cartesian_product();
        let wanted = case.known_distribution().map(|all| vec![cells.map(|states| all[case.cell(states)]).sum()]);
        assert_same(found.as_ref().map(std::slice::from_ref), wanted);
    });
}

#[test]
fn probability_of_the_evidence() {
    for_each_case(200, 1..7, |case| {
        assert_close(&[case.engine.ln_probability(&case.evidence).unwrap().exp()], &case.masses(&[]));
    });
}

#[test]
fn most_probable_states_of_few_and_of_many_variables() {
    for_each_case(40, 7..9, |case| {
        case.round_weights();
        case.targets = some_of(case.weights.len(), 9, case.rng);
        let found = query::most_probable(case.engine, &case.targets, &case.evidence).unwrap();
        let wanted = case.known_distribution();
        assert_eq!(found.is_some(), wanted.is_some());
        if let Some((states, all)) = found.zip(wanted) {
            assert_close(&[all[case.cell(states)]], &[all.iter().copied().fold(0.0, f64::max)]);
        }
    });
}

#[test]
fn expected_counts_are_the_posteriors_of_families() {
    for_each_case(200, 1..7, |case| {
        let trace = case.engine.trace(&[], case.evidence.clone()).unwrap();
        assert_eq!(trace.is_some(), case.masses(&[])[0] > 0.0);
        let Some(trace) = trace else { return };
        assert!(case.evidence.variables().all(|variable| trace.tables().contains(&variable)));
        let beliefs = trace.beliefs();
        for variable in trace.tables() {
            let mut found = vec![0.0; case.network.cells(variable).len()];
            trace.expected_counts(&beliefs, variable, |cell, share| found[cell] += share);
            assert_same(Some(&found), shares(case.masses(&case.network.family(variable).collect_vec())));
        }
    });
}

#[test]
fn draws_follow_the_posterior() {
    for_each_case(30, 2..7, |case| {
        let sampler = Sampler::new(case.engine, &case.targets, &case.evidence).unwrap();
        let wanted = shares(case.masses(&case.targets));
        assert_eq!(sampler.is_some(), wanted.is_some());
        let Some((mut sampler, wanted)) = sampler.zip(wanted) else { return };
        assert_drawn_from(&wanted, || {
            let states = sampler.draw(case.rng);
            case.cell(case.targets.iter().map(|&target| states[target].into()))
        });
    });
}

#[test]
fn imputed_values_follow_the_posterior() {
    for_each_case(20, 2..7, |case| {
        case.targets.retain(|&target| !case.network.variables()[target].nullable);
        let Some(wanted) = case.known_distribution() else { return };
        let imputer = Imputer::default();
        assert_drawn_from(&wanted, || {
            let states = imputer.impute(case.engine, &case.targets, &case.evidence, case.rng).unwrap().unwrap();
            case.cell(states)
        });
    });
}

#[test]
fn many_states_are_drawn_by_bisection() {
    let wanted = shares((0..60).map(|state| f64::from(state % 3)).collect()).unwrap();
    let mut engine = engine(model(vec![variable(0, 60, false)], vec![(vec![], wanted.clone())]));
    let (nothing, rng) = (Evidence::none(&engine.network), &mut Rng::seed_from_u64(0));
    let mut sampler = Sampler::new(&mut engine, &[0], &nothing).unwrap().unwrap();
    sampler.prepare();
    assert_drawn_from(&wanted, || sampler.draw(rng)[0].into());
}
