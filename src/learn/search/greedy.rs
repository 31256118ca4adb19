//! The paper's search: add, delete or reverse the edge that gains most, until none gains.

use super::budget::Budget;
use super::scorer::{GAIN, Scorer, with, without};
use crate::interrupt;
use crate::learn::options::Score;
use crate::network::graph::{Graph, Parents};
use foldhash::HashSet;
use itertools::Itertools;

/// So many of a variable's best-ranked additions are scored at each step, since under `shrinkage`
/// the ranking is only an estimate.
const TRIED: usize = 2;
/// Under `shrinkage`, so many of them are ranked again after one was made.
const RECONSIDERED: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Change {
    Add,
    Delete,
    Reverse,
}

/// A change to the edge from a parent to a child.
type Move = (Change, usize, usize);

/// `parents` must be affordable.
pub fn climb(scorer: &mut Scorer, budget: &mut Budget, mut parents: Parents) -> Parents {
    let mut additions: Vec<Vec<usize>> =
        (0..parents.len()).map(|child| scorer.additions(child, &parents[child], 0..parents.len())).collect();
    let mut unaffordable = HashSet::default();
    'climb: loop {
        for step @ (change, parent, child) in gainful_moves(scorer, &parents, &additions, &unaffordable) {
            let mut changed = parents.clone();
            changed[child] =
                if change == Change::Add { with(&parents[child], parent) } else { without(&parents[child], parent) }
                    .to_vec();
            if change == Change::Reverse {
                changed[parent] = with(&parents[parent], child).to_vec();
            }
            if change != Change::Delete && !budget.affords(&changed) {
                unaffordable.insert(step);
                continue;
            }
            for variable in [parent, child].into_iter().filter(|&variable| changed[variable] != parents[variable]) {
                let among = if scorer.score == Score::Shrinkage && change == Change::Add {
                    nearby(&changed, &additions, parent, child)
                } else {
                    (0..parents.len()).collect()
                };
                additions[variable] = scorer.additions(variable, &changed[variable], among.into_iter());
            }
            parents = changed;
            continue 'climb;
        }
        return parents;
    }
}

/// The variables worth ranking again once `child` has gained `parent`: its best-ranked ones,
/// and those close to the parent, which may matter only now that it is given.
fn nearby(parents: &Parents, additions: &[Vec<usize>], parent: usize, child: usize) -> Vec<usize> {
    let is_promising = |of: usize, other: usize| additions[of].iter().take(RECONSIDERED).contains(&other);
    let is_near = |&other: &usize| {
        is_promising(child, other)
            || is_promising(parent, other)
            || parents[parent].contains(&other)
            || parents[other].contains(&parent)
    };
    (0..parents.len()).filter(is_near).collect()
}

/// The moves that gain and keep the graph acyclic, the best first. Ties go to earlier names.
fn gainful_moves(
    scorer: &mut Scorer,
    parents: &Parents,
    additions: &[Vec<usize>],
    unaffordable: &HashSet<Move>,
) -> Vec<Move> {
    let ancestors = Graph::new(parents).ancestors();
    let present: Vec<f64> = parents.iter().enumerate().map(|(child, own)| scorer.get(child, own)).collect();
    let mut moves = Vec::new();
    for (child, own) in parents.iter().enumerate() {
        interrupt::check();
        let can_add = |&&parent: &&usize| {
            !ancestors[parent].contains(child) && !unaffordable.contains(&(Change::Add, parent, child))
        };
        for &parent in additions[child].iter().filter(can_add).take(TRIED) {
            moves.push((scorer.get(child, &with(own, parent)) - present[child], (Change::Add, parent, child)));
        }
        for &parent in own {
            let loss = present[child] - scorer.get(child, &without(own, parent));
            moves.push((-loss, (Change::Delete, parent, child)));
            let has_other_path = own.iter().any(|&other| other != parent && ancestors[other].contains(parent));
            let reversal = (Change::Reverse, parent, child);
            if loss.is_finite() && !has_other_path && !unaffordable.contains(&reversal) {
                moves.push((scorer.get(parent, &with(&parents[parent], child)) - present[parent] - loss, reversal));
            }
        }
    }
    moves.retain(|(gain, _)| *gain >= GAIN);
    moves.sort_by(|a, b| b.0.total_cmp(&a.0));
    moves.into_iter().map(|(_, step)| step).collect()
}
