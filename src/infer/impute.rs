//! Drawing values to fill a row with.
//!
//! A whole row is drawn, NULLs included, and then completed in a fixed order: a variable that the
//! row's values skip is NULL, and any other NULL is drawn again, from the known values. What was
//! asked for only decides which part of that row is returned, so a variable has one distribution
//! in any company.

use super::adjust::{self, unknown::never_known};
use super::draw::{Sampler, pick, sample_rows};
use super::engine::Engine;
use super::evidence::Evidence;
use super::query::distribution;
use crate::error::Result;
use crate::network::Network;
use crate::network::conditional::normalize;
use crate::network::skips::{Filter, Skips};
use itertools::Itertools;
use rand::Rng;
use std::cell::OnceCell;

/// A model that has no record of its skip patterns shows them in a sample of so many rows.
const SAMPLED_ROWS: usize = 20_000;

/// Imputes from one model.
#[derive(Default)]
pub struct Imputer {
    /// For a model that has no record of its skip patterns.
    sampled_skips: OnceCell<Skips>,
}

impl Imputer {
    /// One joint draw of distinct `variables`. A state is hidden only where the variable is skipped.
    pub fn impute(
        &self,
        engine: &mut Engine,
        variables: &[usize],
        evidence: &Evidence,
        rng: &mut impl Rng,
    ) -> Result<Option<Vec<usize>>> {
        let network = engine.network.clone();
        if !variables.iter().any(|&variable| network.variables()[variable].nullable) {
            return draw_in_turn(engine, variables, evidence, rng);
        }
        let skips = self.skips(&network);
        let Some(mut row) = draw_row(engine, skips, variables, evidence, rng)? else { return Ok(None) };
        for variable in needed(&network, skips, variables, &row).into_iter().filter(|&one| !evidence.has(one)) {
            let hidden = network.variables()[variable].states.len() as u16;
            if skips.of[variable].filters.iter().any(|filter| applies(filter, &row))
                || never_known(engine, variable, evidence)?.is_some()
            {
                row[variable] = hidden;
            } else if row[variable] == hidden {
                // A rival's value was never seen beside one of this variable, so the model has only
                // noise to say about it. A follow-up that was drawn would force its filter, and
                // yields to it instead.
                let is_follow_up = |other: usize| !evidence.has(other) && skips.of[other].depends_on(variable);
                let counts = |other: usize| !skips.of[variable].rivals.contains(&other) && !is_follow_up(other);
                row[variable] = fill(engine, variable, &row, counts, rng)?;
            }
        }
        Ok(Some(variables.iter().map(|&variable| row[variable].into()).collect()))
    }

    fn skips<'a>(&'a self, network: &'a Network) -> &'a Skips {
        if let Some(known) = network.model().skips.as_ref().or(self.sampled_skips.get()) {
            return known;
        }
        let families = (0..network.variables().len()).map(|child| network.scope(network.family(child))).collect_vec();
        let found = Skips::find(network.variables(), &families, &[&sample_rows(network, SAMPLED_ROWS)]);
        self.sampled_skips.get_or_init(|| found)
    }
}

/// A row that agrees with the evidence, with its NULLs. The `wanted` variables and their filters
/// are drawn one after another, from answers that meet the margins. The others matter only for
/// filling a gap in those, and are then drawn from the network.
fn draw_row(
    engine: &mut Engine,
    skips: &Skips,
    wanted: &[usize],
    evidence: &Evidence,
    rng: &mut impl Rng,
) -> Result<Option<Vec<u16>>> {
    let (network, mut drawn) = (engine.network.clone(), evidence.clone());
    if network.model().margins.is_some() {
        let mut variables = wanted.to_vec();
        for next in 0.. {
            let Some(&variable) = variables.get(next) else { break };
            let filters = skips.of[variable].filters.iter().flat_map(|filter| filter.scope.variables());
            variables.extend(filters.filter(|other| !variables.contains(other)).unique().collect_vec());
        }
        // Filters come first, and so follow the evidence alone, whatever else is asked for.
        variables.sort_by_key(|variable| (skips.order.iter().position(|own| own == variable), *variable));
        for &variable in &variables {
            let is_given = evidence.has(variable) && !evidence.is_null(&network, variable);
            let cells = match evidence.has(variable) {
                true if evidence.state(&network, variable).is_some() || !is_given => continue,
                true => distribution(engine, &[variable], &drawn)?,
                false => adjust::answer(engine, &[variable], &drawn)?.map(|answer| answer.cells),
            };
            let Some(cells) = cells else { return Ok(None) };
            drawn = drawn.only(|other| other != variable);
            drawn.observe(variable, pick(cells.into_iter(), rng) as u16);
        }
        let is_settled = |&variable: &usize| {
            !drawn.is_null(&network, variable)
                || evidence.has(variable)
                || skips.of[variable].filters.iter().any(|filter| applies(filter, &drawn.states))
        };
        if variables.iter().all(is_settled) {
            return Ok(Some(drawn.states));
        }
    }
    Ok(Sampler::new(engine, network.order(), &drawn)?.map(|mut all| all.draw(rng).to_vec()))
}

/// By the chain rule, which needs no whole row and so can remember its answers.
fn draw_in_turn(
    engine: &mut Engine,
    variables: &[usize],
    evidence: &Evidence,
    rng: &mut impl Rng,
) -> Result<Option<Vec<usize>>> {
    let mut extended = (variables.len() > 1).then(|| evidence.clone());
    let mut states = Vec::with_capacity(variables.len());
    for &variable in variables {
        let Some(cells) = distribution(engine, &[variable], extended.as_ref().unwrap_or(evidence))? else {
            return Ok(None);
        };
        let state = pick(cells.into_iter(), rng);
        extended.iter_mut().for_each(|evidence| evidence.observe(variable, state as u16));
        states.push(state);
    }
    Ok(Some(states))
}

/// A known state of `variable`, given each known value of the row that `counts`.
fn fill(
    engine: &mut Engine,
    variable: usize,
    row: &[u16],
    counts: impl Fn(usize) -> bool,
    rng: &mut impl Rng,
) -> Result<u16> {
    let (network, known) = (engine.network.clone(), engine.network.variables()[variable].states.len());
    let mut values = Evidence::none(&network);
    for (other, &state) in row.iter().enumerate().filter(|(other, _)| counts(*other)) {
        network.variables()[other].label(state.into()).inspect(|_| values.observe(other, state));
    }
    for evidence in [values, Evidence::none(&network)] {
        let mut shares =
            adjust::answer(engine, &[variable], &evidence)?.map_or(Vec::new(), |all| all.cells[..known].to_vec());
        if normalize(&mut shares) > 0.0 {
            return Ok(pick(shares.into_iter(), rng) as u16);
        }
    }
    Ok(known as u16)
}

fn applies(filter: &Filter, row: &[u16]) -> bool {
    filter.find(|variable| row[variable].into()).is_some()
}

/// The variables that must be completed, in order, to know the `wanted` ones. A follow-up needs
/// its filters, and a gap needs all that come before it.
fn needed(network: &Network, skips: &Skips, wanted: &[usize], row: &[u16]) -> Vec<usize> {
    let mut is_needed = vec![false; row.len()];
    wanted.iter().for_each(|&variable| is_needed[variable] = true);
    for (place, &variable) in skips.order.iter().enumerate().rev() {
        let filters = &skips.of[variable].filters;
        let is_final =
            |filter: &&Filter| filter.scope.variables().iter().all(|&other| !network.variables()[other].nullable);
        if !is_needed[variable] || filters.iter().filter(is_final).any(|filter| applies(filter, row)) {
            continue;
        }
        if network.variables()[variable].label(row[variable].into()).is_none() {
            skips.order[..place].iter().for_each(|&earlier| is_needed[earlier] = true);
            break;
        }
        let others = filters.iter().flat_map(|filter| filter.scope.variables());
        others.filter(|other| skips.order[..place].contains(other)).for_each(|&other| is_needed[other] = true);
    }
    skips.order.iter().copied().filter(|&variable| is_needed[variable]).collect()
}
