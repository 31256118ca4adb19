//! Tests against the enumerated joint distribution of small networks, and against closed forms.

mod blocks;
mod closed_forms;
mod delta;
mod enumeration;

use super::condition::{Condition, Term};
use super::engine::{Engine, Limits};
use super::evidence::Evidence;
use super::selection::Selection;
use crate::data::variable::Variable;
use crate::network::conditional::{Conditional, Parameters};
use crate::network::{Model, Network};
use std::rc::Rc;

const LIMITS: Limits = Limits { query_bytes: 1 << 26, cache_bytes: 1 << 26, is_rough: false };

fn variable(position: usize, known: usize, nullable: bool) -> Variable {
    let mut variable =
        Variable::from_labels(format!("v{position}"), (0..known).map(|state| format!("s{state}")).collect());
    variable.nullable = nullable;
    variable
}

/// Each table is a list of parents, and its probabilities.
fn model(variables: Vec<Variable>, tables: Vec<(Vec<usize>, Vec<f64>)>) -> Model {
    let table = |(parents, cells)| Conditional { parents, strengths: Vec::new(), parameters: Parameters::Given(cells) };
    Model::bare(variables, tables.into_iter().map(table).collect())
}

fn engine(model: Model) -> Engine {
    Engine::new(Rc::new(Network::new("m", model).unwrap()), LIMITS)
}

/// Each variable is in one of its listed states.
fn condition(network: &Network, terms: &[(usize, Vec<usize>)]) -> Condition {
    let term = |(variable, states): &(usize, Vec<usize>)| {
        Term::new(network, *variable, Selection::states(&network.variables()[*variable], states.iter().copied()))
    };
    Condition { terms: terms.iter().map(term).collect(), ..Condition::default() }
}

fn evidence(network: &Network, terms: &[(usize, Vec<usize>)]) -> Evidence {
    let mut evidence = Evidence::none(network);
    evidence.assume(network, &condition(network, terms), |_| true);
    evidence
}

#[track_caller]
fn assert_close(found: &[f64], wanted: &[f64]) {
    let is_close = |(found, wanted): (&f64, &f64)| found == wanted || (found - wanted).abs() <= 1e-9 * wanted.abs();
    assert!(found.len() == wanted.len() && found.iter().zip(wanted).all(is_close), "{found:?} is not {wanted:?}");
}
