//! Which links carry the answers about two variables of different relations.

use super::adjust::across::regression::{Source, coefficients, usable};
use super::adjust::across::{self, tie};
use super::adjust::fits;
use super::basis::sides;
use super::bounds::{Question, through};
use super::engine::Engine;
use super::evidence::Evidence;
use super::plan::check_memory;
use crate::error::{Error, Kind, Result};
use crate::network::provenance::Relation;
use crate::text::{quoted, quoted_list};
use itertools::{Itertools, iproduct};
use nalgebra::DMatrix;

/// So many of the strongest links are compared with each other.
const COMPARED_LINKS: usize = 20;
/// Bounds are averaged over so many of each variable's commonest states, at this level.
const BOUNDED_STATES: usize = 8;
const LEVEL: f64 = 0.95;

/// A tie is the total variation by which it moves the pair's table. `None` is what was too costly to find.
pub struct Ranked {
    pub link: usize,
    pub alone: Option<f64>,
    pub beyond_others: Option<f64>,
    /// What it takes off the mean width of the bounds, by itself.
    pub narrowing: Option<f64>,
}

/// The strongest first. The bounds are those of the first variable given the second.
pub fn rank_links(engine: &mut Engine, pair: [usize; 2]) -> Result<Vec<Ranked>> {
    let network = engine.network.clone();
    let provenance = network.provenance("lrbn_rank_links")?;
    let [first, second] = pair.map(|variable| quoted(&network.variables()[variable].name));
    if network.model().margins.is_none() {
        return Err(Error::new(Kind::Unsupported, format!("model {} has no margins", quoted(network.name())))
            .detail("lrbn_rank_links needs the relations' counts.")
            .hint("Learn it with adjust => true."));
    } else if pair[0] == pair[1] {
        return Err(Error::invalid(format!("variable and other are both {first}"))
            .hint("Name two variables of different relations."));
    }
    let Some(tie) = tie(&network, pair[0], pair[1]) else {
        let holders = provenance.holders(pair[0]).filter(|own| own.holds(pair[1])).map(|own| &own.name);
        return Err(Error::invalid(format!("{first} and {second} need no links"))
            .detail(format!("They are counted together in {}.", quoted_list(holders))));
    };
    if tie.links.is_empty() {
        return Err(Error::invalid(format!("{first} and {second} have no link in common"))
            .detail("No variable is in a relation with each of them, so only a chain of relations can tie them.")
            .hint("Rank the links of each step of the chain. The basis of lrbn_estimate names its variables."));
    } else if !fits(&network, &pair) {
        return Err(Error::limit(format!("the table of {first} and {second} is too large to rank its links")));
    }
    check_memory(&network, 24.0 * network.combinations(pair), engine.limits.query_bytes)?;

    let (sides, mut ranked) = (sides(&network, provenance, &pair[..1], &pair), Vec::new());
    let unlinked = width(engine, &sides, pair, &[])?;
    for &link in &tie.links {
        let mut own = Ranked { link, alone: None, beyond_others: None, narrowing: None };
        if !usable(&network, &[link], pair).is_empty() {
            own.alone = Some(variation(&carried(engine, pair, &[link])?));
            if sides.iter().all(|side| side.holds(link)) {
                own.narrowing = Some((unlinked - width(engine, &sides, pair, &[link])?).max(0.0));
            }
        }
        ranked.push(own);
    }
    ranked.sort_by(|a, b| b.alone.unwrap_or(-1.0).total_cmp(&a.alone.unwrap_or(-1.0)));
    let compared = usable(&network, &ranked.iter().take(COMPARED_LINKS).map(|own| own.link).collect_vec(), pair);
    let all = carried(engine, pair, &compared)?;
    for own in ranked.iter_mut().filter(|own| compared.contains(&own.link)) {
        let others = compared.iter().copied().filter(|&link| link != own.link).collect_vec();
        own.beyond_others = Some(variation(&(&all - carried(engine, pair, &others)?)));
    }
    Ok(ranked)
}

/// What some links, the largest first, add to each cell of the pair's table under independence.
fn carried(engine: &mut Engine, pair: [usize; 2], links: &[usize]) -> Result<DMatrix<f64>> {
    crate::interrupt::check();
    engine.make_room();
    if links.is_empty() {
        return Ok(DMatrix::zeros(engine.network.sizes()[pair[0]], engine.network.sizes()[pair[1]]));
    }
    let [first, second] = pair.map(|variable| coefficients(engine, Source::Counts, variable, links));
    Ok(&*first? * second?.transpose())
}

fn variation(differences: &DMatrix<f64>) -> f64 {
    differences.lp_norm(1) / 2.0
}

/// The mean width of the bounds through these `links`, each state weighted by its share.
fn width(engine: &mut Engine, sides: &[&Relation], pair: [usize; 2], links: &[usize]) -> Result<f64> {
    let network = engine.network.clone();
    let [asked, groups] = pair.map(|variable| -> Result<Vec<(usize, f64)>> {
        let known = across::shares(engine, variable)?.into_iter().take(network.variables()[variable].states.len());
        Ok(known.enumerate().k_largest_by(BOUNDED_STATES, |a, b| a.1.total_cmp(&b.1)).collect())
    });
    let (mut sum, mut weight) = (0.0, f64::MIN_POSITIVE);
    for ((state, share), (group, group_share)) in iproduct!(asked?, groups?) {
        crate::interrupt::check();
        let [mut given, mut both] =
            [Evidence::none(&network).with_known(&network, [pair[0]]), Evidence::none(&network)];
        given.observe(pair[1], group as u16);
        both.observe(pair[1], group as u16);
        both.observe(pair[0], state as u16);
        let question = Question { sides, asked: &pair[..1], given: &given, both: &both };
        let (low, high) = through(engine, &question, links, LEVEL)?;
        (sum, weight) = (sum + share * group_share * (high - low), weight + share * group_share);
    }
    Ok(sum / weight)
}
