//! A finished run, walked backward: to choose states, or to find the expected counts of all tables.

use super::evidence::Evidence;
use super::plan::{Factor, Plan, Source, Step};
use super::run::{self, Linear, Logarithmic, Scale, Total};
use crate::network::Network;
use itertools::Itertools;
use std::rc::Rc;

pub struct Trace {
    pub network: Rc<Network>,
    pub plan: Rc<Plan>,
    pub evidence: Evidence,
    pub arena: Vec<f64>,
    pub total: Total,
}

impl Trace {
    /// Gives a state to each eliminated variable, the last first. `pick` chooses among weights
    /// that sum to one, or whose maximum is one where the step maximised.
    pub fn choose(&self, states: &mut [u16], pick: impl FnMut(&mut dyn Iterator<Item = f64>) -> usize) {
        match self.total {
            Total::Linear(_) => self.choose_on::<Linear>(states, pick),
            Total::Logarithmic(_) => self.choose_on::<Logarithmic>(states, pick),
        }
    }

    fn choose_on<S: Scale>(&self, states: &mut [u16], mut pick: impl FnMut(&mut dyn Iterator<Item = f64>) -> usize) {
        for step in self.plan.steps.iter().rev() {
            let Some(variable) = step.variable else { continue };
            states[variable] = 0;
            let mut cursors = run::cursors(&self.network, step, &self.evidence, &self.arena);
            for (cursor, factor) in cursors.iter_mut().zip(&step.factors) {
                cursor.at +=
                    factor.free.iter().map(|&(other, stride)| stride * usize::from(states[other])).sum::<usize>();
            }
            let cell = step.scope.cell(|other| states[other].into());
            let whole = self.arena[step.cells.start + cell];
            states[variable] =
                pick(&mut (0..step.states).map(|state| S::ratio(run::product::<S>(&cursors, state), whole))) as u16;
        }
    }

    /// For each cell of the arena, its probability given the evidence.
    pub fn beliefs(&self) -> Vec<f64> {
        let mut beliefs = vec![0.0; self.arena.len()];
        beliefs[self.arena.len() - 1] = 1.0;
        for step in self.plan.steps.iter().rev() {
            let (earlier, own) = beliefs.split_at_mut(step.cells.start);
            let receivers = step.factors.iter().positions(|factor| matches!(factor.source, Source::Arena(_)));
            self.share_out(step, own, &receivers.collect_vec(), |cell, share| earlier[cell] += share);
        }
        beliefs
    }

    /// Visits the cells of a variable's table with parts of their probability given the evidence.
    pub fn expected_counts(&self, beliefs: &[f64], variable: usize, visit: impl FnMut(usize, f64)) {
        let is_table = |factor: &Factor| matches!(factor.source, Source::Table(own) if own == variable);
        let found = self.plan.steps.iter().find_map(|step| Some((step, step.factors.iter().position(is_table)?)));
        if let Some((step, place)) = found {
            self.share_out(step, &beliefs[step.cells.clone()], &[place], visit);
        }
    }

    /// The variables whose tables the plan uses.
    pub fn tables(&self) -> impl Iterator<Item = usize> {
        let factors = self.plan.steps.iter().flat_map(|step| &step.factors);
        factors.filter_map(|factor| if let Source::Table(variable) = factor.source { Some(variable) } else { None })
    }

    /// Shares the `beliefs` in a step's result among the cells of its factors at some `places`.
    fn share_out(&self, step: &Step, beliefs: &[f64], places: &[usize], visit: impl FnMut(usize, f64)) {
        match self.total {
            _ if places.is_empty() => {}
            Total::Linear(_) => self.share_out_on::<Linear>(step, beliefs, places, visit),
            Total::Logarithmic(_) => self.share_out_on::<Logarithmic>(step, beliefs, places, visit),
        }
    }

    fn share_out_on<S: Scale>(
        &self,
        step: &Step,
        beliefs: &[f64],
        places: &[usize],
        mut visit: impl FnMut(usize, f64),
    ) {
        run::walk(step, &mut run::cursors(&self.network, step, &self.evidence, &self.arena), |cell, cursors| {
            let (belief, whole) = (beliefs[cell], self.arena[step.cells.start + cell]);
            for state in (0..step.states).take_while(|_| belief > 0.0) {
                let share = belief * S::ratio(run::product::<S>(cursors, state), whole);
                places.iter().for_each(|&place| visit(cursors[place].at + state * cursors[place].stride, share));
            }
        });
    }
}
