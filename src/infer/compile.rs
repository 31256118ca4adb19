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

/// In a step of so many terms, some factors are multiplied beforehand if their product is so many times smaller,
/// and has at most so many cells.
const FEW_TERMS: usize = 128;
const SMALLER: usize = 3;
const GATHERED: usize = 1 << 15;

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

    let mut ranks = vec![0; network.variables().len()];
    order.variables.iter().chain(kept).enumerate().for_each(|(rank, &variable)| ranks[variable] = rank);
    let (compiler, mut plan) = (Compiler { network, shape, ranks }, Plan { working_bytes, ..Plan::default() });
    for variable in order.variables {
        interrupt::check();
        let product: Vec<Factor> = factors.extract_if(.., |factor| factor.stride(variable) > 0).collect();
        let scope = compiler.scope(product.iter().flat_map(Factor::variables).filter(|&other| other != variable));
        factors.push(compiler.add(&mut plan, product, Some(variable), scope));
    }
    // Plain numbers are multiplied once, and not again for each cell of the answer.
    let numbers: Vec<Factor> = factors.extract_if(.., |factor| factor.free.is_empty() && !kept.is_empty()).collect();
    if !numbers.is_empty() {
        factors.push(compiler.add(&mut plan, numbers, None, Scope::default()));
    }
    compiler.push(&mut plan, factors, None, network.scope(kept.iter().copied()));
    let held = |factor: &Factor| {
        size_of::<Factor>() + 16 + if let Source::Constant(cells) = &factor.source { 8 * cells.len() } else { 0 }
    };
    plan.bytes = plan
        .steps
        .iter()
        .map(|step| size_of::<Step>() + 8 * step.jumps.len() + step.factors.iter().map(held).sum::<usize>())
        .sum();
    Ok(plan)
}

struct Compiler<'a> {
    network: &'a Network,
    shape: &'a Shape,
    /// Each variable's place in the order of elimination. Those of the answer come last.
    ranks: Vec<usize>,
}

impl Compiler<'_> {
    /// All results have their axes in one order, so that a step reads their cells in runs.
    fn scope(&self, variables: impl IntoIterator<Item = usize>) -> Scope {
        self.network.scope(variables.into_iter().sorted_unstable_by_key(|&variable| self.ranks[variable]).dedup())
    }

    /// Adds a step, or runs it now if no evidence enters it. Returns its result.
    fn add(&self, plan: &mut Plan, factors: Vec<Factor>, variable: Option<usize>, scope: Scope) -> Factor {
        let free = axes(&scope).collect();
        let source = if self.shape.goal != Goal::Likelihood && factors.iter().all(is_constant) {
            let mut folded = Plan::default();
            self.push(&mut folded, factors, variable, scope);
            let mut cells = Vec::new();
            run::forward::<Linear>(self.network, &folded, &Evidence::default(), &mut cells);
            Source::Constant(cells)
        } else {
            Source::Arena(self.push(plan, factors, variable, scope))
        };
        Factor { source, observed: Axes::new(), free }
    }

    /// Adds a step, and returns where its result starts in the arena.
    fn push(&self, plan: &mut Plan, factors: Vec<Factor>, variable: Option<usize>, scope: Scope) -> usize {
        let states = variable.map_or(1, |variable| self.network.sizes()[variable]);
        let (mut factors, last) = (self.gather(plan, factors, scope.cells() * states), scope.axes().next_back());
        let stride = |factor: &Factor, axis: Option<usize>| axis.map_or(0, |axis| factor.stride(axis));
        let along = |factor: &Factor| stride(factor, last.map(|axis| axis.0));
        factors.sort_by_key(along);
        let kinds = [0, 1].map(|most| factors.partition_point(|factor| along(factor) <= most));
        let mut jumps = vec![0; scope.variables().len().saturating_sub(1) * factors.len()];
        for (place, factor) in factors.iter().enumerate() {
            let mut travelled = 0;
            for (axis, (variable, size)) in scope.axes().enumerate().rev().skip(1) {
                let stride = factor.stride(variable);
                jumps[axis * factors.len() + place] = stride.wrapping_sub(travelled);
                travelled += stride * (size - 1);
            }
        }
        let (start, terms) = (plan.arena, plan.terms..plan.terms + scope.cells() * states);
        (plan.arena, plan.terms) = (start + scope.cells(), terms.end);
        let maximises = variable.is_some_and(|variable| self.shape.targets.contains(&variable));
        let strides = factors.iter().map(|factor| (stride(factor, variable), along(factor))).collect();
        let (run, cells) = (last.map_or(1, |axis| axis.1), start..plan.arena);
        plan.steps.push(Step { factors, variable, states, maximises, scope, run, strides, kinds, jumps, cells, terms });
        start
    }

    /// Replaces the small factors of a step of so many `terms` by their products, so that each term has fewer.
    fn gather(&self, plan: &mut Plan, mut factors: Vec<Factor>, terms: usize) -> Vec<Factor> {
        if factors.len() <= 1 || terms < FEW_TERMS {
            return factors;
        }
        factors.sort_by_cached_key(|factor| self.network.scope(factor.variables()).cells());
        let (mut groups, most) = (Vec::<(Scope, Vec<Factor>)>::new(), (terms / SMALLER).min(GATHERED));
        for factor in factors {
            let joined = |held: &Scope| self.scope(held.variables().iter().copied().chain(factor.variables()));
            match groups.iter_mut().find(|(held, _)| joined(held).cells() <= most) {
                Some((held, members)) => {
                    *held = joined(held);
                    members.push(factor);
                }
                None => groups.push((self.scope(factor.variables()), vec![factor])),
            }
        }
        let multiply = |(scope, mut members): (Scope, Vec<Factor>)| {
            // A small table by itself is copied, if that lets the step read it in runs.
            let is_scattered = scope.variables().last().is_some_and(|&last| members[0].stride(last) > 1);
            if members.len() == 1 && !(is_scattered && scope.cells() <= most) {
                return members.remove(0);
            }
            plan.working_bytes += 8.0 * scope.cells() as f64;
            self.add(plan, members, None, scope)
        };
        groups.into_iter().map(multiply).collect()
    }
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
        [first, if shape.goal == Goal::Posterior { Vec::new() } else { last }]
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
