//! Which tables a question needs. Questions that need the same tables in the same way share a plan.

use super::evidence::{FREE, HARD};
use crate::network::Network;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Goal {
    /// The joint distribution of the targets, but for a constant factor.
    #[default]
    Posterior,
    /// The probability of the evidence, maximised over any targets, with every step kept.
    Likelihood,
    /// The probability of the evidence, and no more.
    Total,
    /// The probability of the evidence in the tables that it does not cut off from the targets, with every step kept.
    /// Its shape is that of a likelihood without targets.
    Near,
}

/// A variable's mark holds its role in its low bits, and these.
const ROLE: u8 = 3;
const IS_NEEDED: u8 = 4;
const HAS_TABLE: u8 = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    pub goal: Goal,
    pub targets: Vec<usize>,
    marks: Vec<u8>,
}

impl Shape {
    pub fn role(&self, variable: usize) -> u8 {
        self.marks[variable] & ROLE
    }

    /// The variables of the needed tables.
    pub fn variables(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.marks.len()).filter(|&variable| self.marks[variable] & IS_NEEDED != 0)
    }

    pub fn has_table(&self, variable: usize) -> bool {
        self.marks[variable] & HAS_TABLE != 0
    }
}

pub struct Relevance {
    /// The tables that can make evidence impossible, which a posterior must notice.
    with_zeros: Vec<usize>,
    is_ancestor: Vec<bool>,
    waiting: Vec<usize>,
    pub shape: Shape,
}

impl Relevance {
    pub fn new(network: &Network) -> Self {
        let tables = &network.model().tables;
        let with_zeros = (0..tables.len()).filter(|&variable| tables[variable].may_have_zeros()).collect();
        Self { with_zeros, is_ancestor: Vec::new(), waiting: Vec::new(), shape: Shape::default() }
    }

    /// Sets [`Self::shape`]. A posterior ignores the evidence on its targets.
    pub fn find(&mut self, network: &Network, goal: Goal, targets: &[usize], roles: &[u8]) {
        let Self { with_zeros, is_ancestor, waiting, shape } = self;
        shape.goal = goal;
        targets.clone_into(&mut shape.targets);
        roles.clone_into(&mut shape.marks);
        let marks = &mut shape.marks[..];

        // A table that leads to neither evidence nor a target sums to one.
        is_ancestor.clear();
        is_ancestor.extend(roles.iter().map(|&role| role != FREE));
        targets.iter().for_each(|&target| is_ancestor[target] = true);
        for &variable in network.order().iter().rev() {
            if is_ancestor[variable] {
                network.parents(variable).iter().for_each(|&parent| is_ancestor[parent] = true);
            }
        }

        // A table that observed variables cut off from the targets is a constant factor.
        waiting.clear();
        if matches!(goal, Goal::Likelihood | Goal::Total) {
            waiting.extend(0..marks.len());
        } else {
            targets.iter().for_each(|&target| marks[target] = FREE);
            waiting.extend(targets.iter().chain(&*with_zeros));
        }
        while let Some(table) = waiting.pop() {
            if !is_ancestor[table] || marks[table] & HAS_TABLE != 0 {
                continue;
            }
            marks[table] |= HAS_TABLE;
            for variable in network.family(table) {
                if marks[variable] & IS_NEEDED == 0 && marks[variable] & ROLE != HARD {
                    waiting.push(variable);
                    waiting.extend(network.children(variable));
                }
                marks[variable] |= IS_NEEDED;
            }
        }
        marks.iter_mut().for_each(|mark| *mark = if *mark & IS_NEEDED == 0 { 0 } else { *mark });
        if goal == Goal::Near {
            shape.targets.drain(..).for_each(|target| marks[target] |= roles[target]);
            shape.goal = Goal::Likelihood;
        }
    }
}
