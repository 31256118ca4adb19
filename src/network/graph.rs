//! The directed graph of a network. A node's index is its variable's position.

use super::elimination::Interactions;
use fixedbitset::FixedBitSet;
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};

/// For each variable, its parents in order.
pub type Parents = Vec<Vec<usize>>;

#[derive(Debug)]
pub struct Graph(DiGraph<(), ()>);

impl Graph {
    /// From each variable's parents. There may be cycles, which [`Self::order`] finds.
    pub fn new<P: AsRef<[usize]>>(parents: impl IntoIterator<Item = P, IntoIter: ExactSizeIterator>) -> Self {
        let parents = parents.into_iter();
        let mut graph = DiGraph::with_capacity(parents.len(), 2 * parents.len());
        let nodes: Vec<_> = (0..parents.len()).map(|_| graph.add_node(())).collect();
        for (own, &child) in parents.zip(&nodes) {
            graph.extend_with_edges(own.as_ref().iter().map(|&parent| (nodes[parent], child)));
        }
        Self(graph)
    }

    fn neighbours(&self, variable: usize, direction: Direction) -> impl Iterator<Item = usize> + Clone {
        self.0.neighbors_directed(NodeIndex::new(variable), direction).map(NodeIndex::index)
    }

    /// In the order of their positions.
    pub fn children(&self, variable: usize) -> Vec<usize> {
        let mut children: Vec<usize> = self.neighbours(variable, Direction::Outgoing).collect();
        children.sort_unstable();
        children
    }

    pub fn has_children(&self, variable: usize) -> bool {
        self.neighbours(variable, Direction::Outgoing).next().is_some()
    }

    /// All variables with parents before their children, or else a variable on a cycle.
    pub fn order(&self) -> Result<Vec<usize>, usize> {
        let order = petgraph::algo::toposort(&self.0, None).map_err(|cycle| cycle.node_id().index())?;
        Ok(order.into_iter().map(NodeIndex::index).collect())
    }

    /// For each variable, itself and its ancestors. The graph must have no cycle.
    pub fn ancestors(&self) -> Vec<FixedBitSet> {
        let mut sets = vec![FixedBitSet::new(); self.0.node_count()];
        for variable in self.order().expect("the graph has no cycle") {
            let mut set = FixedBitSet::with_capacity(sets.len());
            set.insert(variable);
            self.neighbours(variable, Direction::Incoming).for_each(|parent| set.union_with(&sets[parent]));
            sets[variable] = set;
        }
        sets
    }

    /// The moral graph, in which all variables of a family are neighbours.
    pub fn moralised<'a>(&self, sizes: &'a [usize]) -> Interactions<'a> {
        let mut moral = Interactions::new(sizes);
        (0..sizes.len()).for_each(|child| moral.connect(self.neighbours(child, Direction::Incoming).chain([child])));
        moral
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_collider_has_both_parents_as_ancestors_and_marries_them() {
        // 1 → 0 ← 2 ← 3
        let graph = Graph::new([vec![1, 2], vec![], vec![3], vec![]]);
        let ancestors: Vec<Vec<usize>> = graph.ancestors().iter().map(|set| set.ones().collect()).collect();
        assert_eq!(ancestors, [vec![0, 1, 2, 3], vec![1], vec![2, 3], vec![3]]);
        assert_eq!(graph.children(3), [2]);
        assert_eq!(graph.moralised(&[2, 3, 5, 7]).follow([1]).total, 2.0 * 3.0 * 5.0);
    }

    #[test]
    fn a_cycle_is_reported_by_one_of_its_variables() {
        assert!(matches!(Graph::new([vec![], vec![0, 2], vec![1]]).order(), Err(1 | 2)));
    }
}
