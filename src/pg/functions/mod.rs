//! The bodies of the public SQL functions.

pub mod ask;
pub mod draw;
pub mod evaluate;
pub mod learn;
pub mod look;
pub mod manage;
pub mod tabulate;

use super::sys::datum::Typed;
use super::sys::json;
use crate::network::Network;

/// A `jsonb` object from each of `variables` to its state.
fn states_object(network: &Network, variables: &[usize], states: &[usize]) -> Typed {
    let variables = variables.iter().map(|&variable| &network.variables()[variable]);
    json::object(variables.zip(states).map(|(variable, &state)| (variable.name.as_str(), variable.value(state))))
}
