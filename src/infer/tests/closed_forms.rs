//! Underflow, bounds and intervals.

use super::{assert_close, condition, engine, evidence, model, variable};
use crate::infer::estimate::estimate;
use crate::infer::interval::wilson;
use crate::network::provenance::{Provenance, Relation};
use itertools::Itertools;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

#[test]
fn evidence_too_unlikely_for_a_float() {
    // Half of the children speak for each state of their parent, by 2 to 1, and one more for the second.
    const PAIRS: usize = 200;
    let table = |child: usize| {
        let [first, second] = if child % 2 == 1 { [1e-3, 2e-3] } else { [2e-3, 1e-3] };
        (vec![0], vec![first, 1.0 - first, second, 1.0 - second])
    };
    let children = 1..=2 * PAIRS + 1;
    let tables = [(vec![], vec![0.25, 0.75])].into_iter().chain(children.clone().map(table)).collect();
    let mut engine = engine(model((0..2 * PAIRS + 2).map(|at| variable(at, 2, false)).collect(), tables));
    let given = evidence(&engine.network, &children.map(|child| (child, vec![0])).collect_vec());

    let ln_probability = PAIRS as f64 * 2e-6f64.ln() + (0.25 * 1e-3 + 0.75 * 2e-3f64).ln();
    assert_eq!(ln_probability.exp(), 0.0);
    assert_close(&[engine.ln_probability(&given).unwrap()], &[ln_probability]);
    assert_close(engine.posterior(&[0], &given).unwrap().unwrap(), &[1.0 / 7.0, 6.0 / 7.0]);

    let (trace, mut counts) = (engine.trace(&[], given).unwrap().unwrap(), [0.0; 2]);
    trace.expected_counts(&trace.beliefs(), 0, |cell, share| counts[cell] += share);
    assert_close(&counts, &[1.0 / 7.0, 6.0 / 7.0]);
    trace.choose(&mut trace.evidence.states.clone(), |weights| {
        assert_close(&weights.collect_vec(), &[1.0 / 7.0, 6.0 / 7.0]);
        0
    });
}

#[test]
fn two_relations_give_the_frechet_bounds() {
    for seed in 0..200 {
        // Variable 0 is the link. Each relation holds it and one of its two children.
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut shares = || [(); 2].map(|()| rng.random_range(0.01..0.99f64));
        let ([link, _], x, y) = (shares(), shares(), shares());
        let link = [link, 1.0 - link];
        let table = |shares: [f64; 2]| (vec![0], shares.iter().flat_map(|&share| [share, 1.0 - share]).collect());
        let variables = (0..3).map(|at| variable(at, 2, false)).collect();
        let mut model = model(variables, vec![(vec![], link.to_vec()), table(x), table(y)]);
        let relation = |own: usize| Relation {
            weighting: Default::default(),
            name: format!("r{own}"),
            source: format!("r{own}"),
            rows: 100,
            variables: vec![0, own],
            marginals: vec![vec![50.0; 2]; 2],
        };
        model.provenance = Some(Provenance {
            support: vec![vec![0]; model.variables.len()],
            relations: vec![relation(1), relation(2)],
            findings: Vec::new(),
        });
        let mut engine = engine(model);
        let network = engine.network.clone();
        let mut ask = |event: &[usize], given: &[usize]| {
            let first = |variables: &[usize]| variables.iter().map(|&variable| (variable, vec![0])).collect_vec();
            let (event, given) = (condition(&network, &first(event)), evidence(&network, &first(given)));
            let found = estimate(&mut engine, &event, &given, 0.95).unwrap().unwrap();
            let (low, high) = found.bounds.unwrap();
            ([low, found.probability.unwrap(), high], found.basis)
        };

        let within = |at: usize| [(x[at] + y[at] - 1.0).max(0.0), x[at] * y[at], x[at].min(y[at])];
        let both = [0, 1, 2].map(|end| link[0] * within(0)[end] + link[1] * within(1)[end]);
        assert_close(&ask(&[1, 2], &[]).0, &both);
        assert_close(&ask(&[2], &[1]).0, &both.map(|mass| mass / (link[0] * x[0] + link[1] * x[1])));
        assert_close(&ask(&[2], &[0, 1]).0, &within(0).map(|mass| mass / x[0]));
        assert_close(&ask(&[2], &[0]).0, &[y[0]; 3]);
        assert_eq!([ask(&[2], &[1]).1, ask(&[2], &[0]).1], ["linked through v0", "observed in r2"]);
    }
}

#[test]
fn wilsons_interval_ends_where_the_score_test_rejects() {
    let levels = [(0.9, 1.644_853_626_951_472_2), (0.95, 1.959_963_984_540_054), (0.99, 2.575_829_303_548_900_4)];
    for ((level, z), rows) in levels.into_iter().cartesian_product([1.0, 20.0, 263.5, 1e6]) {
        let score = |share: f64, end: f64| (share - end) / (end * (1.0 - end) / rows).sqrt();
        for share in [0.01, 0.3, 0.5, 0.97] {
            let (low, high) = wilson(share, rows, level);
            assert_close(&[score(share, low), score(share, high)], &[z, -z]);
        }
        assert_close(&<[f64; 2]>::from(wilson(0.0, rows, level)), &[0.0, z * z / (rows + z * z)]);
        assert_close(&<[f64; 2]>::from(wilson(1.0, rows, level)), &[rows / (rows + z * z), 1.0]);
    }
}
