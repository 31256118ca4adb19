//! Measures what answers across relations need, once the network has its margins.

mod rehearsal;
mod space;
mod traits;

use crate::error::Result;
use crate::infer::adjust::across::{self, third, tie};
use crate::infer::engine::{Engine, Limits};
use crate::network::Network;
use crate::network::across::{Across, FEWEST_SIGNS};
use crate::network::provenance::Relation;
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use space::Space;
use std::rc::Rc;

/// So many pairs stand for all, of those with up to so many cells.
const PROBED_PAIRS: usize = 48;
const PROBED_CELLS: usize = 4096;
/// They are sought among so many variables of a relation.
const PROBED_VARIABLES: usize = 60;

/// A relation, as it stands to the one that it is most linked with.
struct Side {
    relation: usize,
    rows: f64,
    links: Vec<usize>,
    own: Vec<usize>,
}

/// For each variable that has them, its [`crate::network::margins::Margins::loadings`].
pub type Loadings = Vec<(usize, Vec<f32>)>;

/// All but the strengths, which depend on the answers that these give.
pub fn rehearse(network: &Rc<Network>, extrapolates: bool) -> Result<(Across, Loadings)> {
    let (mut engine, sides) = (Engine::new(network.clone(), Limits::LEARNING), sides(network)?);
    let mut probes = rehearsal::rehearse(&mut engine, &sides)?;
    let mut across = Across { correlations: rehearsal::correlations(probes.iter()), ..Across::default() };
    let mut loadings = Vec::new();
    let has_links = sides.iter().any(|side| side.links.len() >= FEWEST_SIGNS);
    if extrapolates
        && has_links
        && !probes.is_empty()
        && let Some(space) = Space::new(&mut engine, &sides)?
    {
        let signs = traits::signs(&space, &sides);
        let plausibility = if signs.len() >= FEWEST_SIGNS { traits::plausibility(&space, &sides) } else { 0.0 };
        if plausibility > 0.0 {
            let fitter = traits::Fitter::new(&space);
            across.extrapolation = plausibility * rehearsal::try_traits(&mut probes, &sides, &space, &fitter);
            if across.extrapolation > 0.0 {
                let traits = fitter.fit(|_| false);
                let of_variable = |own| (own, traits.loadings(own).iter().map(|&cell| cell as f32).collect());
                (across.traits, across.signs) = (traits.count(), signs);
                loadings.extend(space.variables().map(of_variable));
            }
        }
    }
    across.rehearsals = rehearsal::summaries(&probes, &sides, across.extrapolation);
    Ok((across, loadings))
}

/// The relations that have a variable which is answered through links with one of another.
fn sides(network: &Network) -> Result<Vec<Side>> {
    let relations = &network.provenance("lrbn_learn")?.relations;
    let fits = network.model().margins.iter().flat_map(|margins| &margins.relations);
    let apart = |of: &Relation, from: &Relation| of.variables.iter().copied().find(|&own| !from.holds(own));
    let side = |(relation, (own, fit)): (usize, (&Relation, &crate::network::margins::Fit))| {
        let shared = |other: &&Relation| own.variables.iter().filter(|&&variable| other.holds(variable)).count();
        let is_tied = |other: &&Relation| {
            let tie = apart(own, other).zip(apart(other, own)).and_then(|(a, b)| tie(network, a, b));
            shared(other) > 0 && tie.is_some_and(|tie| !tie.links.is_empty())
        };
        let partner = relations.iter().sorted_by_cached_key(|other| std::cmp::Reverse(shared(other))).find(is_tied)?;
        let varying = own.variables.iter().filter(|&&variable| network.sizes()[variable] > 1);
        let (links, own) = varying.partition(|&&variable| partner.holds(variable));
        Some(Side { relation, rows: fit.rows, links, own })
    };
    Ok(relations.iter().zip(fits).enumerate().filter_map(side).collect())
}

/// Some of the pairs among `variables` that are wanted and are not too large, chosen at random.
fn probes(network: &Network, variables: &[usize], is_wanted: impl Fn(usize, usize) -> bool) -> Vec<[usize; 2]> {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(0);
    let chosen = variables.sample(rng, PROBED_VARIABLES).copied().sorted();
    let is_probe = |&[a, b]: &[usize; 2]| network.scope([a, b]).cells() <= PROBED_CELLS && is_wanted(a, b);
    chosen.array_combinations().filter(is_probe).collect_vec().sample(rng, PROBED_PAIRS).copied().collect()
}

/// How far the pairs that only a small relation holds usually are from what the links say.
pub fn usual_strengths(network: &Rc<Network>) -> Result<third::Weights> {
    let (engine, mut likelihoods) = (&mut Engine::new(network.clone(), Limits::LEARNING), Vec::new());
    let relations = &network.provenance("lrbn_learn")?.relations;
    let own = relations.iter().filter(|_| relations.len() > 2);
    let pairs = own.flat_map(|own| probes(network, &own.variables, |a, b| tie(network, a, b).is_some()));
    for pair in pairs.unique().take(PROBED_PAIRS) {
        let Some(found) = across::completed(engine, pair)? else { continue };
        let observed = across::observed(engine, &network.scope(pair), &found.tie, &found.unobserved)?;
        likelihoods.extend(observed.as_deref().map(third::likelihoods));
    }
    Ok(third::usual(&likelihoods))
}
