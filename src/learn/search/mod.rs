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
use crate::parallel;
use budget::Budget;
use greedy::Pace;
pub use rules::Rules;
use scorer::Scorer;

/// The search over orders sees at most twice this many rows of a relation.
const EXPLORED_ROWS: usize = 20_000;
/// The climb compares a variable with so many of its best single parents, and with those near it.
const COMPARED: usize = 128;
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

pub fn search(counts: &Counts, rules: &Rules, method: Method) -> Structure {
    let mut budget = Budget::new(counts.sizes, &rules.required);
    let is_large = |rows: &Rows| rows.len >= 2 * EXPLORED_ROWS;
    let parents = if method.search == Search::HillClimb {
        greedy::climb(&Scorer::new(counts, rules, method.score), &mut budget, rules.required.clone(), Pace::OneMove)
    } else if counts.relations.iter().any(|rows| is_large(rows)) {
        let thin = |rows: &&Rows| is_large(rows).then(|| rows.thinned(rows.len / EXPLORED_ROWS));
        let thinned: Vec<Option<Rows>> = counts.relations.iter().map(thin).collect();
        let explored: Vec<&Rows> =
            thinned.iter().zip(counts.relations).map(|(some, all)| some.as_ref().unwrap_or(all)).collect();
        let mut sample = Counts::new(&explored, counts.sizes, counts.population);
        sample.published.clone_from(&counts.published);
        let Attempt { parents: start, strongest, .. } = explore(&sample, rules, &mut budget, method);
        let mut scorer = Scorer::new(counts, rules, method.score);
        let mut of_sample = Scorer::new(&sample, rules, method.score);
        of_sample.strongest = Some(&strongest);
        scorer.shortlists = Some(shortlists(&of_sample, &start));
        greedy::climb(&scorer, &mut budget, start, Pace::Rounds)
    } else {
        explore(counts, rules, &mut budget, method).parents
    };
    Structure { elimination: budget.order(&parents), parents }
}

/// For each variable, the additions that look best in a sample and so deserve a look at all rows.
/// A variable that seldom leaves its commonest state is hardly in the sample, and always deserves one.
fn shortlists(scorer: &Scorer, parents: &Parents) -> Parents {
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
        let best = scorer
            .ranking(child, &parents[child], scorer.candidates(child, parents))
            .into_iter()
            .take(SHORTLISTED)
            .map(|(other, _)| other);
        best.chain(parents[child].iter().chain(&rare).copied()).collect()
    };
    parallel::map(0..parents.len(), shortlist)
}

struct Attempt {
    parents: Parents,
    score: f64,
    /// See [`Scorer::strongest`].
    strongest: Parents,
}

/// Searches over orders, and climbs from the best. BDeu stands in for the costlier `shrinkage`
/// until the climb.
fn attempt(counts: &Counts, rules: &Rules, budget: &mut Budget, method: Method) -> Attempt {
    let guide = Scorer::new(counts, rules, if method.score == Score::Shrinkage { GUIDE } else { method.score });
    let strongest = guide.strongest(COMPARED);
    let mut start = order::search(&guide, &strongest, method.seed);
    budget.prune(&guide, &mut start);
    let mut scorer = Scorer::new(counts, rules, method.score);
    scorer.strongest = Some(&strongest);
    let parents = greedy::climb(&scorer, budget, start, Pace::Rounds);
    let score = parents.iter().enumerate().map(|(child, own)| scorer.get(child, own)).sum();
    Attempt { parents, score, strongest }
}

/// The better of two attempts. The guide prefers sparse graphs, and may give a link a parent that
/// only one relation holds. The climb seldom undoes that, so the second attempt forbids it.
fn explore(counts: &Counts, rules: &Rules, budget: &mut Budget, method: Method) -> Attempt {
    let mut second_budget = budget.clone();
    let first = attempt(counts, rules, budget, method);
    let uses_all_relations =
        |(child, own): (usize, &Vec<usize>)| counts.cover(child, own).len() == counts.cover(child, &[]).len();
    if method.score != Score::Shrinkage || first.parents.iter().enumerate().all(uses_all_relations) {
        return first;
    }
    let mut second_rules = rules.clone();
    second_rules.links_use_all_relations = true;
    let second = attempt(counts, &second_rules, &mut second_budget, method);
    if second.score + NEAR_TIE < first.score {
        return first;
    }
    *budget = second_budget;
    second
}
