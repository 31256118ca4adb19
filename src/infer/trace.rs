//! A finished run, walked backward: to choose states, or to find the expected counts of all tables.

use super::evidence::Evidence;
use super::plan::{Factor, Plan, Source, Step};
use super::run::{self, Cursor, Linear, Logarithmic, Scale, Total};
use crate::network::Network;
use itertools::izip;
use std::rc::Rc;

pub struct Trace {
    pub network: Rc<Network>,
    pub plan: Rc<Plan>,
    pub evidence: Evidence,
    pub arena: Vec<f64>,
    pub total: Total,
}

/// The probability, given the evidence, of each term of each step.
pub struct Beliefs(Vec<f64>);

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
            states[variable] = pick(
                &mut (0..step.states).map(|state| S::ratio(run::products::<S, 1>(step, &cursors, 0, state)[0], whole)),
            ) as u16;
        }
    }

    pub fn beliefs(&self) -> Beliefs {
        match self.total {
            Total::Linear(_) => self.beliefs_on::<Linear>(),
            Total::Logarithmic(_) => self.beliefs_on::<Logarithmic>(),
        }
    }

    fn beliefs_on<S: Scale>(&self) -> Beliefs {
        // The probability of each cell of the arena, given the evidence.
        let mut of_cells = vec![0.0; self.arena.len()];
        of_cells[self.arena.len() - 1] = 1.0;
        let mut beliefs = vec![0.0; self.plan.terms];
        for step in self.plan.steps.iter().rev() {
            let terms = &mut beliefs[step.terms.clone()];
            let cursors = &mut run::cursors(&self.network, step, &self.evidence, &self.arena);
            run::walk(step, 0, cursors, |cell, cursors| {
                let (of_run, wholes) = (&of_cells[step.cells.start + cell..], &self.arena[step.cells.start + cell..]);
                for (state, terms) in terms[cell * step.states..].chunks_mut(step.run).take(step.states).enumerate() {
                    run::contract::<S>(step, cursors, state..state + 1, terms);
                    for (term, &belief, &whole) in izip!(terms, of_run, wholes) {
                        *term = if belief > 0.0 { belief * S::ratio(*term, whole) } else { 0.0 };
                    }
                }
            });
            for (place, factor) in step.factors.iter().enumerate() {
                if matches!(factor.source, Source::Arena(_)) {
                    self.share_out(step, place, &beliefs, |cell, share| of_cells[cell] += share);
                }
            }
        }
        Beliefs(beliefs)
    }

    /// The numbers that it holds while its [`Self::beliefs`] are found.
    pub fn backward_cells(&self) -> usize {
        2 * self.arena.len() + self.plan.terms
    }

    /// Visits the cells of a variable's table with parts of their probability given the evidence.
    pub fn expected_counts(&self, beliefs: &Beliefs, variable: usize, visit: impl FnMut(usize, f64)) {
        let is_table = |factor: &Factor| matches!(factor.source, Source::Table(own) if own == variable);
        let found = self.plan.steps.iter().find_map(|step| Some((step, step.factors.iter().position(is_table)?)));
        if let Some((step, place)) = found {
            self.share_out(step, place, &beliefs.0, visit);
        }
    }

    /// The variables whose tables the plan uses.
    pub fn tables(&self) -> impl Iterator<Item = usize> {
        let factors = self.plan.steps.iter().flat_map(|step| &step.factors);
        factors.filter_map(|factor| if let Source::Table(variable) = factor.source { Some(variable) } else { None })
    }

    /// Gives the belief in each term of a step to its cell in the factor at `place`.
    #[inline]
    fn share_out(&self, step: &Step, place: usize, beliefs: &[f64], mut visit: impl FnMut(usize, f64)) {
        let terms = &beliefs[step.terms.clone()];
        let cursor = run::cursor(&self.network, step, place, &self.evidence, &self.arena);
        run::walk(step, place, &mut [cursor], |cell, cursors| {
            let Cursor { at, stride, along, .. } = cursors[0];
            for (state, terms) in terms[cell * step.states..].chunks(step.run).take(step.states).enumerate() {
                let at = at + state * stride;
                match along {
                    0 => visit(at, terms.iter().sum()),
                    _ => terms.iter().enumerate().for_each(|(cell, &share)| visit(at + cell * along, share)),
                }
            }
        });
    }
}
