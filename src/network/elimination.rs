//! Orders in which to eliminate variables, and what they cost.
//!
//! The search uses them to keep a network affordable, and the planner to answer a query.

use crate::interrupt;
use fixedbitset::FixedBitSet;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// An order this cheap is not worth improving.
pub const CHEAP: f64 = 4096.0;

/// Which variables share a table: the moral graph of a network, or of a part of one.
#[derive(Clone)]
pub struct Interactions<'a> {
    sizes: &'a [usize],
    neighbours: Vec<FixedBitSet>,
}

#[derive(Clone, Debug, Default)]
pub struct Order {
    pub variables: Vec<usize>,
    /// The cells of all products that eliminating them forms.
    pub total: f64,
    /// The cells that remain of those products.
    pub results: f64,
}

impl<'a> Interactions<'a> {
    pub fn new(sizes: &'a [usize]) -> Self {
        Self { sizes, neighbours: vec![FixedBitSet::with_capacity(sizes.len()); sizes.len()] }
    }

    /// Records a table over `scope`.
    pub fn connect(&mut self, scope: impl Iterator<Item = usize> + Clone) {
        for variable in scope.clone() {
            self.neighbours[variable].extend(scope.clone().filter(|&other| other != variable));
        }
    }

    /// The cost of eliminating `variables` in that order.
    pub fn follow(mut self, variables: impl IntoIterator<Item = usize>) -> Order {
        let mut order = Order::default();
        variables.into_iter().for_each(|variable| self.eliminate(variable, &mut order));
        order
    }

    /// A cheap order of the variables in `stages`, each stage after the one before it.
    pub fn plan(self, stages: &[&[usize]]) -> Order {
        let lightest = self.clone().greedy(stages, Self::cells);
        if lightest.total <= CHEAP {
            return lightest;
        }
        lightest.or_cheaper(self.greedy(stages, Self::fill))
    }

    /// Always eliminates the variable of the least `cost`, and the earliest of equals.
    fn greedy(mut self, stages: &[&[usize]], cost: fn(&Self, usize) -> f64) -> Order {
        let mut order = Order::default();
        for stage in stages {
            // Each waiting variable's cost and place in the stage. Costs are not negative, so their
            // bits order them. An entry of the queue that no longer matches is passed over.
            let mut waiting = vec![None; self.sizes.len()];
            let mut queue = BinaryHeap::with_capacity(2 * stage.len());
            for (place, &variable) in stage.iter().enumerate() {
                queue.push(Reverse(*waiting[variable].insert((cost(&self, variable).to_bits(), place))));
            }
            while let Some(Reverse(entry @ (_, place))) = queue.pop() {
                let variable = stage[place];
                if waiting[variable].take_if(|known| *known == entry).is_none() {
                    continue;
                }
                interrupt::check();
                self.eliminate(variable, &mut order);
                for other in self.neighbours[variable].ones() {
                    if let Some(known) = &mut waiting[other] {
                        known.0 = cost(&self, other).to_bits();
                        queue.push(Reverse(*known));
                    }
                }
            }
        }
        order
    }

    /// The cells of the product that eliminating `variable` forms.
    fn cells(&self, variable: usize) -> f64 {
        self.neighbours[variable].ones().chain([variable]).map(|other| self.sizes[other] as f64).product()
    }

    /// The new edges that eliminating `variable` makes, with the size of the product breaking ties.
    fn fill(&self, variable: usize) -> f64 {
        let around = &self.neighbours[variable];
        let edges: usize = around.ones().map(|other| around.difference_count(&self.neighbours[other]) - 1).sum();
        edges as f64 + self.cells(variable).ln() / 2.0
    }

    fn eliminate(&mut self, variable: usize, order: &mut Order) {
        let cells = self.cells(variable);
        order.variables.push(variable);
        order.results += cells / self.sizes[variable] as f64;
        order.total += cells;
        let around = std::mem::take(&mut self.neighbours[variable]);
        for other in around.ones() {
            let set = &mut self.neighbours[other];
            set.union_with(&around);
            set.remove(other);
            set.remove(variable);
        }
        self.neighbours[variable] = around;
    }
}

impl Order {
    pub fn or_cheaper(self, other: Self) -> Self {
        if other.total < self.total { other } else { self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_eliminated_from_its_leaves() {
        let sizes = [2; 30];
        let mut star = Interactions::new(&sizes);
        (1..30).for_each(|leaf| star.connect([0, leaf].into_iter()));
        let all: Vec<usize> = (0..30).collect();
        assert_eq!(star.clone().plan(&[&all]).total, 29.0 * 4.0 + 2.0);
        assert_eq!(star.follow(all).total, 2f64.powi(31) - 2.0);
    }
}
