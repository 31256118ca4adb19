//! The climb: add, delete or reverse the edges that gain most, until none gains. One move at a time,
//! it is the paper's search.

use super::budget::Budget;
use super::scorer::{GAIN, Scorer, with, without};
use crate::data::table::PerVariable;
use crate::learn::options::Score;
use crate::network::graph::{Graph, Parents};
use crate::{interrupt, parallel};
use fixedbitset::FixedBitSet;
use foldhash::HashSet;
use itertools::{Itertools, iproduct};

/// So many of a variable's best-ranked additions are scored at each step, since under `shrinkage`
/// the ranking is only an estimate.
const TRIED: usize = 2;
/// Under `shrinkage`, so many of them are ranked again after one was made.
const RECONSIDERED: usize = 10;
/// A round makes the moves that gain at least this part of what its best one does, so that weak
/// edges do not use up the budget.
const ROUND_SHARE: f64 = 0.75;
/// The variables share so many moves that turn out not to be affordable, and each has at least a
/// few. One that has used up its own gets no more parents.
const REFUSALS: usize = 8_000;
const FEWEST_REFUSALS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Change {
    Add,
    Delete,
    Reverse,
}

/// A change to the edge from a parent to a child.
type Move = (Change, usize, usize);

/// How much is changed before the moves are scored again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// The best move.
    OneMove,
    /// The best moves that change different variables. Deletions and reversals are scored only at first, and
    /// whenever no addition gains.
    Rounds,
}

/// `parents` must be affordable.
pub fn climb(scorer: &Scorer, budget: &mut Budget, mut parents: Parents, pace: Pace) -> Parents {
    let (count, mut refusals) = (parents.len(), vec![0; parents.len()]);
    let mut additions =
        parallel::map(0..count, |child| scorer.additions(child, &parents[child], scorer.candidates(child, &parents)));
    let (mut unaffordable, mut only_adds) = (HashSet::default(), false);
    loop {
        let mut made: Vec<Move> = Vec::new();
        let (mut is_changed, mut ancestors) = (vec![false; count], Graph::new(&parents).ancestors());
        let moves = parallel::map(0..count, |child| {
            let is_open = |step: Move| {
                let is_wanted = if step.0 == Change::Add {
                    refusals[child] < (REFUSALS / count).max(FEWEST_REFUSALS)
                } else {
                    !only_adds
                };
                is_wanted && !unaffordable.contains(&step)
            };
            gainful_moves(scorer, &parents, &ancestors, (child, &additions[child]), is_open)
        });
        // Ties go to earlier names.
        let mut least_gain = 0.0;
        for (gain, step) in moves.into_iter().flatten().sorted_by(|a, b| b.0.total_cmp(&a.0)) {
            if gain < least_gain {
                break;
            }
            if changed(step).any(|variable| is_changed[variable]) || makes_cycle(&parents, &ancestors, step) {
                continue;
            }
            apply(&mut parents, step);
            if step.0 != Change::Delete && !budget.affords(&parents) {
                apply(&mut parents, opposite(step));
                unaffordable.insert(step);
                refusals[step.2] += 1;
                continue;
            }
            changed(step).for_each(|variable| is_changed[variable] = true);
            made.push(step);
            least_gain = least_gain.max(ROUND_SHARE * gain);
            if pace == Pace::OneMove {
                break;
            }
            ancestors = Graph::new(&parents).ancestors();
        }
        if made.is_empty() && !only_adds {
            return parents;
        }
        only_adds = pace == Pace::Rounds && !made.is_empty();
        let stale = made.iter().flat_map(|&step| changed(step).map(move |variable| (variable, step))).collect_vec();
        let ranked = parallel::map(&stale, |&(variable, (change, parent, child))| {
            let among = if scorer.score == Score::Shrinkage && change == Change::Add {
                nearby(&parents, &additions, parent, child)
            } else {
                scorer.candidates(variable, &parents).collect()
            };
            scorer.additions(variable, &parents[variable], among.into_iter())
        });
        stale.into_iter().zip(ranked).for_each(|((variable, _), ranked)| additions[variable] = ranked);
    }
}

/// The variables whose parents a move changes.
fn changed((change, parent, child): Move) -> impl Iterator<Item = usize> {
    (change == Change::Reverse).then_some(parent).into_iter().chain([child])
}

fn opposite((change, parent, child): Move) -> Move {
    match change {
        Change::Add => (Change::Delete, parent, child),
        Change::Delete => (Change::Add, parent, child),
        Change::Reverse => (Change::Reverse, child, parent),
    }
}

fn apply(parents: &mut Parents, (change, parent, child): Move) {
    let own = &parents[child];
    parents[child] = if change == Change::Add { with(own, parent) } else { without(own, parent) }.to_vec();
    if change == Change::Reverse {
        parents[parent] = with(&parents[parent], child).to_vec();
    }
}

fn makes_cycle(parents: &Parents, ancestors: &[FixedBitSet], (change, parent, child): Move) -> bool {
    match change {
        Change::Add => ancestors[parent].contains(child),
        Change::Delete => false,
        Change::Reverse => parents[child].iter().any(|&other| other != parent && ancestors[other].contains(parent)),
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

/// The moves of edges into `child` that are open, keep the graph acyclic and gain, with their gains.
fn gainful_moves(
    scorer: &Scorer,
    parents: &Parents,
    ancestors: &[FixedBitSet],
    (child, additions): (usize, &[usize]),
    is_open: impl Fn(Move) -> bool,
) -> Vec<(f64, Move)> {
    interrupt::check();
    let is_legal = |&step: &Move| is_open(step) && !makes_cycle(parents, ancestors, step);
    let added = additions.iter().map(|&parent| (Change::Add, parent, child)).filter(is_legal).take(TRIED);
    let removed = iproduct!(&parents[child], [Change::Delete, Change::Reverse]).map(|own| (own.1, *own.0, child));
    let gain = |child: usize, after: PerVariable| scorer.get(child, &after) - scorer.get(child, &parents[child]);
    let with_gain = |step @ (change, parent, _): Move| match change {
        Change::Add => (gain(child, with(&parents[child], parent)), step),
        Change::Delete => (gain(child, without(&parents[child], parent)), step),
        Change::Reverse => {
            (gain(child, without(&parents[child], parent)) + gain(parent, with(&parents[parent], child)), step)
        }
    };
    added.chain(removed.filter(is_legal)).map(with_gain).filter(|(gain, _)| *gain >= GAIN).collect()
}
