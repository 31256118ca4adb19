//! The search for a graph in which every family is LR-learnable and inference is affordable.

mod budget;
mod choices;
mod greedy;
mod order;
mod rules;
mod scorer;
#[cfg(test)]
mod tests;

use super::counts::Counts;
use super::options::{Method, Score, Search};
use crate::data::rows::Rows;
use crate::network::graph::Parents;
use budget::Budget;
pub use rules::Rules;
use scorer::Scorer;

/// The search over orders sees at most twice this many rows of a relation.
const EXPLORED_ROWS: usize = 40_000;
/// The additions of each variable that are then tried on all rows.
const SHORTLISTED: usize = 4;
/// A variable is rare if fewer of the explored rows are outside its commonest state.
const RARE_ROWS: f64 = 200.0;

/// The score that stands in for `shrinkage` in the search over orders.
const GUIDE: Score = Score::Bdeu { rows: 4.0 };
/// Within so many nats, the graph that learns links from all their relations is preferred.
const NEAR_TIE: f64 = 30.0;

pub struct Structure {
    pub parents: Parents,
    /// An affordable order in which to eliminate all variables.
    pub elimination: Vec<usize>,
}

pub fn search(counts: &mut Counts, rules: &Rules, method: Method) -> Structure {
    let mut budget = Budget::new(counts.sizes, &rules.required);
    let is_large = |rows: &Rows| rows.len >= 2 * EXPLORED_ROWS;
    let parents = if method.search == Search::HillClimb {
        greedy::climb(&mut Scorer::new(counts, rules, method.score), &mut budget, rules.required.clone())
    } else if counts.relations.iter().any(|rows| is_large(rows)) {
        let thin = |rows: &&Rows| is_large(rows).then(|| rows.thinned(rows.len / EXPLORED_ROWS));
        let thinned: Vec<Option<Rows>> = counts.relations.iter().map(thin).collect();
        let explored: Vec<&Rows> =
            thinned.iter().zip(counts.relations).map(|(some, all)| some.as_ref().unwrap_or(all)).collect();
        let mut sample = Counts::new(&explored, counts.sizes, counts.population);
        sample.published.clone_from(&counts.published);
        let start = explore(&mut sample, rules, &mut budget, method);
        let mut scorer = Scorer::new(counts, rules, method.score);
        scorer.shortlists = Some(shortlists(&mut Scorer::new(&mut sample, rules, method.score), &start));
        greedy::climb(&mut scorer, &mut budget, start)
    } else {
        explore(counts, rules, &mut budget, method)
    };
    Structure { elimination: budget.order(&parents), parents }
}

/// For each variable, the additions that look best in a sample and so deserve a look at all rows.
/// A variable that seldom leaves its commonest state is hardly in the sample, and always deserves one.
fn shortlists(scorer: &mut Scorer, parents: &Parents) -> Parents {
    let all = 0..parents.len();
    let is_rare = |variable: &usize| {
        let family = scorer.counts.family(*variable, &[]);
        family.table().total() - family.cells().iter().map(|(_, count)| *count).fold(0.0, f64::max) < RARE_ROWS
    };
    let rare: Vec<usize> = all.clone().filter(is_rare).collect();
    let shortlist = |child: usize| {
        if rare.contains(&child) {
            return all.clone().collect();
        }
        let best =
            scorer.ranking(child, &parents[child], all.clone()).into_iter().take(SHORTLISTED).map(|(other, _)| other);
        best.chain(parents[child].iter().chain(&rare).copied()).collect()
    };
    all.clone().map(shortlist).collect()
}

/// Searches over orders, and climbs from the best. BDeu stands in for the costlier `shrinkage`
/// until the climb. Returns the graph after its score.
fn attempt(counts: &mut Counts, rules: &Rules, budget: &mut Budget, method: Method) -> (f64, Parents) {
    let guide = if method.score == Score::Shrinkage { GUIDE } else { method.score };
    let mut scorer = Scorer::new(counts, rules, guide);
    let mut start = order::search(&mut scorer, method.seed);
    budget.prune(&mut scorer, &mut start);
    let mut scorer = Scorer::new(counts, rules, method.score);
    let parents = greedy::climb(&mut scorer, budget, start);
    (parents.iter().enumerate().map(|(child, own)| scorer.get(child, own)).sum(), parents)
}

/// The better of two attempts. The guide prefers sparse graphs, and may give a link a parent that
/// only one relation holds. The climb seldom undoes that, so the second attempt forbids it.
fn explore(counts: &mut Counts, rules: &Rules, budget: &mut Budget, method: Method) -> Parents {
    let mut second_budget = budget.clone();
    let (score, parents) = attempt(counts, rules, budget, method);
    let uses_all_relations =
        |(child, own): (usize, &Vec<usize>)| counts.cover(child, own).len() == counts.cover(child, &[]).len();
    if method.score != Score::Shrinkage || parents.iter().enumerate().all(uses_all_relations) {
        return parents;
    }
    let mut second_rules = rules.clone();
    second_rules.links_use_all_relations = true;
    let (second_score, second) = attempt(counts, &second_rules, &mut second_budget, method);
    if second_score + NEAR_TIE < score {
        return parents;
    }
    *budget = second_budget;
    second
}
