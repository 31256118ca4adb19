//! Measures what answers across relations need, once the network has its margins.

use crate::error::{Kind, Result};
use crate::infer::adjust::across::{self, third, tie};
use crate::infer::engine::{Engine, Limits};
use crate::network::Network;
use crate::network::across::Across;
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use std::rc::Rc;

/// So many pairs stand for all, of those with up to so many cells.
const PROBED_PAIRS: usize = 48;
const PROBED_CELLS: usize = 4096;
/// They are sought among so many variables of a relation.
const PROBED_VARIABLES: usize = 60;

pub fn measure(network: &Rc<Network>) -> Result<Across> {
    let mut engine = Engine::new(network.clone(), Limits::LEARNING);
    match usual_strengths(&mut engine) {
        Err(error) if error.kind == Kind::Limit => Ok(Across::default()),
        strengths => Ok(Across { strengths: strengths?, ..Across::default() }),
    }
}

/// Some of the pairs among `variables` that are wanted and are not too large, chosen at random.
fn probes(network: &Network, variables: &[usize], is_wanted: impl Fn(usize, usize) -> bool) -> Vec<[usize; 2]> {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(0);
    let chosen = variables.sample(rng, PROBED_VARIABLES).copied().sorted();
    let is_probe = |&[a, b]: &[usize; 2]| network.scope([a, b]).cells() <= PROBED_CELLS && is_wanted(a, b);
    chosen.array_combinations().filter(is_probe).collect_vec().sample(rng, PROBED_PAIRS).copied().collect()
}

/// How far the pairs that only a small relation holds usually are from what the links say.
fn usual_strengths(engine: &mut Engine) -> Result<third::Weights> {
    let (network, mut likelihoods) = (engine.network.clone(), Vec::new());
    let relations = &network.provenance("lrbn_learn")?.relations;
    let own = relations.iter().filter(|_| relations.len() > 2);
    let pairs = own.flat_map(|own| probes(&network, &own.variables, |a, b| tie(&network, a, b).is_some()));
    for pair in pairs.unique().take(PROBED_PAIRS) {
        let Some(found) = across::completed(engine, pair)? else { continue };
        let observed = across::observed(engine, &network.scope(pair), &found.tie, &found.unobserved)?;
        likelihoods.extend(observed.as_deref().map(third::likelihoods));
    }
    Ok(third::usual(&likelihoods))
}
