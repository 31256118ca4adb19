//! The search against an enumeration of all graphs, scored by textbook formulas.

use super::*;
use crate::data::codes::Codes;
use crate::learn::score;
use crate::network::graph::Graph;
use itertools::{Itertools, iproduct};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use statrs::function::gamma::ln_gamma;

type Edge = (usize, usize);

const SIZES: [usize; 4] = [2, 3, 2, 3];
const ALL: [usize; 4] = [0, 1, 2, 3];
const CHAIN: [Edge; 3] = [(0, 1), (1, 2), (2, 3)];
const COLLIDER: [Edge; 3] = [(0, 2), (1, 2), (2, 3)];
const DIAMOND: [Edge; 4] = [(0, 1), (0, 2), (1, 3), (2, 3)];
const TEXTBOOK: [Score; 3] = [Score::K2, Score::Bdeu { rows: 1.0 }, Score::Bic];

/// Rows in which each variable mostly copies one of its parents. Parents have the lower numbers.
fn sample(edges: &[Edge], len: usize, seed: u64) -> Vec<[usize; 4]> {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    let draw = |_| {
        let mut row = [0; 4];
        for child in ALL {
            let parents = edges.iter().filter(|edge| edge.1 == child).map(|edge| row[edge.0]).collect_vec();
            let is_copy = !parents.is_empty() && rng.random_bool(0.7);
            let state = if is_copy { parents[rng.random_range(0..parents.len())] } else { rng.random_range(0..6) };
            row[child] = state % SIZES[child];
        }
        row
    };
    (0..len).map(draw).collect()
}

fn relation(rows: &[[usize; 4]], held: &[usize]) -> Rows {
    let column = |variable: usize| Codes::collect(SIZES[variable], rows.iter().map(|row| row[variable] as u16));
    let columns = ALL.iter().map(|&variable| held.contains(&variable).then(|| column(variable))).collect();
    Rows { len: rows.len(), columns, masses: None }
}

#[derive(Default)]
struct Constraints<'a> {
    required: &'a [Edge],
    forbidden: &'a [Edge],
    max_parents: Option<usize>,
}

fn learned(relations: &[Rows], score: Score, method: Search, given: &Constraints) -> Parents {
    let relations = relations.iter().collect_vec();
    let counts = Counts::new(&relations, &SIZES, None);
    let rules = Rules::new(&["a", "b", "c", "d"], given.required, given.forbidden, given.max_parents, &counts).unwrap();
    let found = search(&counts, &rules, Method { score, search: method, seed: 0 });
    assert_eq!(found.elimination.iter().copied().sorted().collect_vec(), ALL);
    found.parents
}

fn all_graphs() -> Vec<Parents> {
    let choices = |child| ALL.into_iter().filter(move |&other| other != child).powerset().collect_vec();
    let graphs = ALL.map(choices).into_iter().multi_cartesian_product();
    let acyclic = graphs.filter(|parents| Graph::new(parents).order().is_ok()).collect_vec();
    assert_eq!(acyclic.len(), 543, "Robinson's number of labelled DAGs on four nodes");
    acyclic
}

fn edges(parents: &Parents) -> Vec<Edge> {
    ALL.iter().flat_map(|&child| parents[child].iter().map(move |&parent| (parent, child))).sorted().collect()
}

fn textbook_score(score: Score, rows: &[[usize; 4]], child: usize, parents: &[usize]) -> f64 {
    let (size, combinations) = (SIZES[child], parents.iter().map(|&parent| SIZES[parent]).product::<usize>());
    let mut table = vec![vec![0.0; size]; combinations];
    rows.iter().for_each(|row| table[parents.iter().fold(0, |at, &p| at * SIZES[p] + row[p])][row[child]] += 1.0);
    let of_row = |counts: &Vec<f64>| {
        let total: f64 = counts.iter().sum();
        let dirichlet = |weight: f64| {
            counts.iter().map(|count| ln_gamma(weight + count) - ln_gamma(weight)).sum::<f64>()
                - (ln_gamma(weight * size as f64 + total) - ln_gamma(weight * size as f64))
        };
        match score {
            Score::K2 => dirichlet(1.0),
            Score::Bdeu { rows } => dirichlet(rows / (size * combinations) as f64),
            Score::Bic => {
                counts.iter().filter(|&&count| count > 0.0).map(|count| count * (count / total).ln()).sum::<f64>()
                    - (rows.len() as f64).ln() / 2.0 * (size - 1) as f64
            }
            Score::Shrinkage => unreachable!("it has no closed form"),
        }
    };
    table.iter().map(of_row).sum()
}

/// The textbook score of whole graphs.
fn graph_score(score: Score, rows: &[[usize; 4]]) -> impl Fn(&Parents) -> f64 + use<> {
    let families = iproduct!(ALL, ALL.into_iter().powerset()).filter(|(child, parents)| !parents.contains(child));
    let scores: foldhash::HashMap<_, _> =
        families.map(|(child, own)| ((child, own.clone()), textbook_score(score, rows, child, &own))).collect();
    move |parents| ALL.iter().map(|&child| scores[&(child, parents[child].clone())]).sum()
}

#[track_caller]
fn assert_best(found: &Parents, allowed: impl Fn(&Parents) -> bool, value: impl Fn(&Parents) -> f64) {
    let best = all_graphs().into_iter().filter(&allowed).max_by(|a, b| value(a).total_cmp(&value(b))).unwrap();
    assert!(allowed(found) && value(found) > value(&best) - 0.01, "{found:?} is not as good as {best:?}");
}

#[test]
fn projections_of_the_same_rows_have_the_textbook_score() {
    let rows = sample(&DIAMOND, 300, 1);
    let relations = [&relation(&rows, &[0, 1, 2]), &relation(&rows, &[1, 2, 3])];
    let counts = Counts::new(&relations, &SIZES, None);
    let families = [(0, &[][..]), (1, &[2]), (1, &[0, 2]), (2, &[3]), (3, &[1, 2])];
    for (score, (child, parents)) in iproduct!(TEXTBOOK, families) {
        let wanted = textbook_score(score, &rows, child, parents);
        assert!((score::per_row(score, &counts, child, parents) - wanted).abs() < 1e-6, "{score:?} of {child}");
    }
}

#[test]
fn the_order_search_finds_the_best_of_all_graphs() {
    for (truth, score, seed) in iproduct!([&CHAIN[..], &COLLIDER, &DIAMOND, &[]], TEXTBOOK, 0..3) {
        let rows = sample(truth, 1_000, seed);
        let found = learned(&[relation(&rows, &ALL)], score, Search::Order, &Constraints::default());
        assert_best(&found, |_| true, graph_score(score, &rows));
    }
}

#[test]
fn the_order_search_finds_the_best_graph_that_the_relations_cover() {
    let held = [[0, 1, 2], [1, 2, 3]];
    let is_covered = |parents: &Parents| {
        ALL.iter().all(|child| held.iter().any(|own| parents[*child].iter().chain([child]).all(|v| own.contains(v))))
    };
    for (truth, score) in iproduct!([&CHAIN[..], &DIAMOND, &[(0, 1), (0, 3), (2, 3)]], TEXTBOOK) {
        let rows = sample(truth, 1_000, 4);
        let found = learned(&held.map(|own| relation(&rows, &own)), score, Search::Order, &Constraints::default());
        assert_best(&found, is_covered, graph_score(score, &rows));
    }
}

#[test]
fn the_order_search_finds_the_best_graph_under_constraints() {
    let given = Constraints { required: &[(3, 0)], forbidden: &[(0, 1), (1, 0)], max_parents: Some(1) };
    let obeys = |parents: &Parents| {
        let edges = edges(parents);
        edges.contains(&(3, 0))
            && !given.forbidden.iter().any(|edge| edges.contains(edge))
            && parents.iter().all(|own| own.len() <= 1)
    };
    let rows = sample(&DIAMOND, 1_000, 5);
    for score in TEXTBOOK {
        assert_best(&learned(&[relation(&rows, &ALL)], score, Search::Order, &given), obeys, graph_score(score, &rows));
    }
}

#[test]
fn the_climb_ends_where_no_change_of_one_edge_gains() {
    for (truth, score) in iproduct!([&COLLIDER[..], &DIAMOND], TEXTBOOK) {
        let rows = sample(truth, 1_000, 6);
        let found = learned(&[relation(&rows, &ALL)], score, Search::HillClimb, &Constraints::default());
        let is_near = |other: &Parents| {
            let differs = |&[a, b]: &[usize; 2]| {
                [(a, b), (b, a)]
                    .iter()
                    .any(|(parent, child)| found[*child].contains(parent) != other[*child].contains(parent))
            };
            ALL.into_iter().array_combinations().filter(differs).count() <= 1
        };
        assert_best(&found, is_near, graph_score(score, &rows));
    }
}

#[test]
fn the_default_score_recovers_a_collider() {
    // No other graph has the same independences. The largest sample is thinned for the orders.
    let learn =
        |relations: &[Rows]| edges(&learned(relations, Score::Shrinkage, Search::Order, &Constraints::default()));
    for len in [5_000, 100_000] {
        assert_eq!(learn(&[relation(&sample(&COLLIDER, len, 7), &ALL)]), COLLIDER);
    }
    let separate = [relation(&sample(&COLLIDER, 5_000, 8), &[0, 1, 2]), relation(&sample(&COLLIDER, 500, 9), &[2, 3])];
    // The link 2 may be made a root, to be learned from both relations, if its causes are then joined.
    let found = learn(&separate);
    assert!(COLLIDER.iter().all(|&(a, b)| found.contains(&(a, b)) || found.contains(&(b, a))), "{found:?}");
    assert_eq!(learn(&[relation(&sample(&[], 5_000, 10), &ALL)]), []);
}

#[test]
fn the_way_of_counting_does_not_change_the_graph() {
    // Rows with masses are counted one by one, and others by bitmaps.
    let rows = sample(&DIAMOND, 500, 11);
    let weighted = Rows { masses: Some(vec![1.0; rows.len()]), ..relation(&rows, &ALL) };
    let learn = |rows| learned(&[rows], Score::Shrinkage, Search::Order, &Constraints::default());
    assert_eq!(learn(weighted), learn(relation(&rows, &ALL)));
}

#[test]
fn impossible_requirements_are_refused() {
    let rows = sample(&CHAIN, 10, 12);
    let relations = [&relation(&rows, &[0, 1, 2]), &relation(&rows, &[2, 3])];
    let counts = Counts::new(&relations, &SIZES, None);
    let refusal = |required, forbidden, max_parents| {
        Rules::new(&["a", "b", "c", "d"], required, forbidden, max_parents, &counts).err().unwrap().to_string()
    };
    assert!(refusal(&[(0, 1), (1, 0)], &[], None).contains("cycle"));
    assert!(refusal(&[(0, 1)], &[(0, 1)], None).contains("both required and forbidden"));
    assert!(refusal(&[(0, 2), (1, 2)], &[], Some(1)).contains("max_parents"));
    assert!(refusal(&[(0, 3)], &[], None).contains("no relation holds \"d\""));
}
