//! Makes the plan for a shape of question.

use super::evidence::{Evidence, HARD, SOFT};
use super::plan::{Axes, Factor, Plan, Source, Step, check_memory};
use super::relevance::{Goal, Shape};
use super::run::{self, Linear};
use crate::data::table::Scope;
use crate::error::Result;
use crate::interrupt;
use crate::network::Network;
use crate::network::elimination::{CHEAP, Interactions, Order};
use itertools::Itertools;

/// Fails if running the plan would take more than `limit` bytes.
pub fn compile(network: &Network, shape: &Shape, limit: usize) -> Result<Plan> {
    let mut factors = Vec::new();
    for variable in shape.variables() {
        if shape.has_table(variable) {
            let (observed, free) =
                axes(&network.scope(network.family(variable))).partition(|axis| shape.role(axis.0) == HARD);
            factors.push(Factor { source: Source::Table(variable), observed, free });
        }
        if shape.role(variable) == SOFT {
            factors.push(Factor {
                source: Source::Weights(variable),
                observed: Axes::new(),
                free: smallvec::smallvec![(variable, 1)],
            });
        }
    }
    let kept: &[usize] = if shape.goal == Goal::Posterior { &shape.targets } else { &[] };
    let order = order(network, shape, &factors);
    let working_bytes = 8.0 * (order.results + 2.0 * network.combinations(kept.iter().copied()));
    check_memory(network, working_bytes, limit)?;

    let mut plan = Plan { working_bytes, ..Plan::default() };
    for variable in order.variables {
        interrupt::check();
        let product: Vec<Factor> = factors.extract_if(.., |factor| factor.stride(variable) > 0).collect();
        let others =
            product.iter().flat_map(|factor| &factor.free).map(|axis| axis.0).filter(|&other| other != variable);
        let scope = network.scope(others.sorted_unstable().dedup());
        factors.push(add(&mut plan, network, shape, product, Some(variable), scope));
    }
    // Plain numbers are multiplied once, and not again for each cell of the answer.
    let numbers: Vec<Factor> = factors.extract_if(.., |factor| factor.free.is_empty() && !kept.is_empty()).collect();
    if !numbers.is_empty() {
        factors.push(add(&mut plan, network, shape, numbers, None, Scope::default()));
    }
    push(&mut plan, network, shape, factors, None, network.scope(kept.iter().copied()));
    let held = |factor: &Factor| {
        size_of::<Factor>() + if let Source::Constant(cells) = &factor.source { 8 * cells.len() } else { 0 }
    };
    plan.bytes = plan
        .steps
        .iter()
        .map(|step| size_of::<Step>() + 8 * step.jumps.len() + step.factors.iter().map(held).sum::<usize>())
        .sum();
    Ok(plan)
}

/// Adds a step, or runs it now if no evidence enters it. Returns its result.
fn add(
    plan: &mut Plan,
    network: &Network,
    shape: &Shape,
    factors: Vec<Factor>,
    variable: Option<usize>,
    scope: Scope,
) -> Factor {
    let free = axes(&scope).collect();
    let source = if shape.goal == Goal::Posterior && factors.iter().all(is_constant) {
        let mut folded = Plan::default();
        push(&mut folded, network, shape, factors, variable, scope);
        let mut cells = Vec::new();
        run::forward::<Linear>(network, &folded, &Evidence::default(), &mut cells);
        Source::Constant(cells)
    } else {
        Source::Arena(push(plan, network, shape, factors, variable, scope))
    };
    Factor { source, observed: Axes::new(), free }
}

/// Adds a step, and returns where its result starts in the arena.
fn push(
    plan: &mut Plan,
    network: &Network,
    shape: &Shape,
    factors: Vec<Factor>,
    variable: Option<usize>,
    scope: Scope,
) -> usize {
    let mut jumps = vec![0; scope.variables().len() * factors.len()];
    for (place, factor) in factors.iter().enumerate() {
        let mut travelled = 0;
        for (axis, (variable, size)) in scope.axes().enumerate().rev() {
            let stride = factor.stride(variable);
            jumps[axis * factors.len() + place] = stride.wrapping_sub(travelled);
            travelled += stride * (size - 1);
        }
    }
    let start = plan.arena;
    plan.arena += scope.cells();
    let states = variable.map_or(1, |variable| network.sizes()[variable]);
    let maximises = variable.is_some_and(|variable| shape.targets.contains(&variable));
    let terms = plan.terms..plan.terms + scope.cells() * states;
    plan.terms = terms.end;
    plan.steps.push(Step { factors, variable, states, maximises, scope, jumps, cells: start..plan.arena, terms });
    start
}

fn axes(scope: &Scope) -> impl Iterator<Item = (usize, usize)> {
    scope.variables().iter().copied().zip(scope.strides())
}

fn is_constant(factor: &Factor) -> bool {
    factor.observed.is_empty() && matches!(factor.source, Source::Table(_) | Source::Constant(_))
}

/// The order in which to eliminate the unobserved variables. Targets come last, or not at all.
fn order(network: &Network, shape: &Shape, factors: &[Factor]) -> Order {
    let unobserved: Vec<usize> = shape.variables().filter(|&variable| shape.role(variable) != HARD).collect();
    let local = |variable: usize| unobserved.binary_search(&variable).ok();
    let sizes: Vec<usize> = unobserved.iter().map(|&variable| network.sizes()[variable]).collect();
    let mut interactions = Interactions::new(&sizes);
    factors.iter().for_each(|factor| interactions.connect(factor.free.iter().filter_map(|axis| local(axis.0))));

    let stages = |variables: &[usize]| {
        let is_target = |&variable: &usize| shape.targets.contains(&unobserved[variable]);
        let (last, first): (Vec<usize>, Vec<usize>) =
            variables.iter().filter_map(|&variable| local(variable)).partition(is_target);
        [first, if shape.goal == Goal::Likelihood { last } else { Vec::new() }]
    };
    let [first, last] = stages(&unobserved);
    let mut order = interactions.clone().plan(&[&first, &last]);
    let stored = &network.model().elimination;
    if order.total > CHEAP && !stored.is_empty() {
        order = order.or_cheaper(interactions.follow(stages(stored).concat()));
    }
    order.variables.iter_mut().for_each(|variable| *variable = unobserved[*variable]);
    order
}
