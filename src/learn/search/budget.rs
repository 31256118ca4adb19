//! Keeps exact inference affordable: some order must eliminate all variables within a budget.

use super::scorer::{Scorer, with};
use crate::network::elimination::Order;
use crate::network::graph::{Graph, Parents};
use itertools::Itertools;

/// The cells that eliminating all variables may form, and more for each state of any variable,
/// so that one with very many states can still have neighbours.
const CELLS: f64 = (1 << 21) as f64;
const CELLS_PER_STATE: f64 = 256.0;
const MOST_CELLS: f64 = (1 << 23) as f64;
/// Once a dense part of the graph has used that up, the rest may still take edges that each cost
/// this part of it, until it is spent twice.
const CHEAP_EDGE: f64 = 1.0 / 256.0;
/// Seeking a new order costs more with more variables. It may fail so many times divided by their
/// number, and this much more often for each edge that fits.
const PATIENCE: f64 = 30_000.0;
const PATIENCE_PER_EDGE: f64 = 0.125;

#[derive(Clone)]
pub struct Budget<'a> {
    sizes: &'a [usize],
    cells: f64,
    /// The order that served last, and what it cost then.
    order: Vec<usize>,
    spent: f64,
    /// How many more times a new order may be sought in vain.
    patience: f64,
}

impl<'a> Budget<'a> {
    /// What the `required` edges cost comes on top.
    pub fn new(sizes: &'a [usize], required: &Parents) -> Self {
        let mut budget = Self {
            sizes,
            cells: 0.0,
            spent: 0.0,
            patience: PATIENCE / sizes.len() as f64,
            order: (0..sizes.len()).collect(),
        };
        let least = budget.cheapest(required);
        let states: usize = sizes.iter().sum();
        budget.cells = least.total + (CELLS + CELLS_PER_STATE * states as f64).min(MOST_CELLS);
        budget.order = least.variables;
        budget
    }

    fn cheapest(&self, parents: &Parents) -> Order {
        let graph = Graph::new(parents);
        self.anew(&graph).or_cheaper(self.as_before(&graph))
    }

    fn anew(&self, graph: &Graph) -> Order {
        graph.moralised(self.sizes).plan(&[&(0..self.sizes.len()).collect_vec()])
    }

    /// The order that served last. Childless variables go first, where they cost only their table.
    fn as_before(&self, graph: &Graph) -> Order {
        let order = self.order.iter().copied().sorted_by_key(|&variable| graph.has_children(variable));
        graph.moralised(self.sizes).follow(order)
    }

    /// Whether the graph is affordable after one more edge.
    pub fn affords(&mut self, parents: &Parents) -> bool {
        self.fits(parents, (self.spent + CHEAP_EDGE * self.cells).clamp(self.cells, 2.0 * self.cells))
    }

    fn fits(&mut self, parents: &Parents, cells: f64) -> bool {
        let graph = Graph::new(parents);
        let mut order = self.as_before(&graph);
        if order.total > cells && self.patience >= 1.0 {
            order = self.anew(&graph).or_cheaper(order);
            self.patience -= f64::from(order.total > cells);
        }
        let fits = order.total <= cells;
        if fits {
            (self.order, self.spent) = (order.variables, order.total);
            self.patience += PATIENCE_PER_EDGE;
        }
        fits
    }

    /// If the graph is not affordable, keeps its most valuable edges that are.
    pub fn prune(&mut self, scorer: &Scorer, parents: &mut Parents) {
        if self.fits(parents, self.cells) {
            return;
        }
        let mut edges = Vec::new();
        for (child, own) in parents.iter().enumerate() {
            // Valued one after another, so that two parents which say the same do not both look idle.
            let (mut kept, mut value) = (scorer.rules.required[child].clone(), f64::INFINITY);
            while kept.len() < own.len() {
                let present = scorer.get(child, &kept);
                let gains = own
                    .iter()
                    .filter(|parent| !kept.contains(parent))
                    .map(|&parent| (scorer.get(child, &with(&kept, parent)) - present, parent));
                let (gain, parent) = gains.max_by(|a, b| a.0.total_cmp(&b.0)).expect("a parent is left");
                (kept, value) = (with(&kept, parent).to_vec(), value.min(gain));
                edges.push((value, parent, child));
            }
        }
        edges.sort_by(|a, b| b.0.total_cmp(&a.0));
        let graph = |count: usize| {
            let mut kept = scorer.rules.required.clone();
            edges[..count].iter().for_each(|&(_, parent, child)| kept[child].push(parent));
            kept.iter_mut().for_each(|own| own.sort_unstable());
            kept
        };
        let (mut affordable, mut too_many) = (0, edges.len());
        while too_many - affordable > 1 {
            let middle = affordable.midpoint(too_many);
            if self.fits(&graph(middle), self.cells) { affordable = middle } else { too_many = middle }
        }
        *parents = graph(affordable);
    }

    pub fn order(&self, parents: &Parents) -> Vec<usize> {
        self.cheapest(parents).variables
    }
}
