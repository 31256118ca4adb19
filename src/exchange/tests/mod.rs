//! Tests that go through the module's three functions, and the networks that they use.

mod dialects;
mod malformed;
mod pictures;
mod round_trip;

use super::import;
use crate::data::variable::Variable;
use crate::network::conditional::{Conditional, Parameters};
use crate::network::provenance::{Provenance, Relation};
use crate::network::{Model, Network};
use proptest::test_runner::{Config, RngSeed};

/// Text that would be markup or code in one format or another.
const HOSTILE: [&str; 8] = [
    "</svg><script>",
    "\"]; a -> b",
    "'); DROP TABLE t; --",
    "a\\",
    "]]>&amp;",
    "}\n// x = /*",
    "\u{1}\u{ffff}",
    "%22",
];

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn read(source: &str, format: &str) -> Network {
    Network::new("m", import(source, format).unwrap()).unwrap()
}

fn variable(name: &str, labels: &[&str]) -> Variable {
    Variable::from_labels(name.to_owned(), labels.iter().map(|label| label.to_string()).collect())
}

/// A model with uniform tables, as if learned from relations that hold these variables.
fn uniform(variables: Vec<Variable>, parents: Vec<Vec<usize>>, relations: &[(&str, Vec<usize>)]) -> Model {
    let table = |(child, parents): (&Variable, Vec<usize>)| {
        let rows: usize = parents.iter().map(|&parent| variables[parent].size()).product();
        let strengths = if relations.is_empty() { Vec::new() } else { vec![0.25; parents.len()] };
        Conditional {
            parents,
            strengths,
            parameters: Parameters::Given(vec![1.0 / child.size() as f64; rows * child.size()]),
        }
    };
    let relation = |(name, held): &(&str, Vec<usize>)| Relation {
        weighting: Default::default(),
        name: name.to_string(),
        source: name.to_string(),
        rows: 100,
        variables: held.clone(),
        marginals: held.iter().map(|&variable| vec![1.0; variables[variable].size()]).collect(),
    };
    let provenance = Provenance {
        relations: relations.iter().map(relation).collect(),
        support: vec![Vec::new(); variables.len()],
        findings: Vec::new(),
    };
    Model {
        session: Default::default(),
        skips: None,
        margins: None,
        unseen: Default::default(),
        tables: variables.iter().zip(parents).map(table).collect(),
        variables,
        elimination: Vec::new(),
        provenance: (!relations.is_empty()).then_some(provenance),
    }
}

/// A chain in which every name and label is [`HOSTILE`].
fn hostile() -> Network {
    let variables = HOSTILE.iter().map(|name| variable(name, &HOSTILE)).collect();
    let parents = (0..HOSTILE.len()).map(|child| child.checked_sub(1).into_iter().collect()).collect();
    let relations = [(HOSTILE[0], (0..5).collect()), (HOSTILE[1], (3..8).collect())];
    Network::new(&HOSTILE.concat(), uniform(variables, parents, &relations)).unwrap()
}
