//! The differences between groups that are both large and sure, for the report.
//!
//! A bounded number of pairs are screened by their tables and sampling error. The most promising get the
//! intervals of a crosstab, and are ranked by the gap that those leave between two groups.

use super::adjust::{self, across};
use super::condition::Condition;
use super::engine::Engine;
use super::estimate::{Estimate, Estimator};
use super::evidence::Evidence;
use super::interval::wilson;
use super::selection::Selection;
use crate::error::{Kind, Result};
use crate::network::Network;
use crate::network::provenance::Provenance;
use itertools::Itertools;

pub const LEVEL: f64 = 0.95;
/// Screening compares up to a million shares, so it asks more of each.
const SCREENING_LEVEL: f64 = 0.9995;
/// The fewest effective rows of a group, and the least gap between the intervals of two.
pub const FEWEST_ROWS: f64 = 50.0;
pub const LEAST_GAP: f64 = 0.01;
/// The most variables that are paired, and the most cells of one pair and of all.
const SCREENED_VARIABLES: usize = 40;
const PAIR_CELLS: f64 = 50_000.0;
const SCREENED_CELLS: f64 = 500_000.0;
const FINALISTS: usize = 80;
const MOST_GROUPS: usize = 12;
const MOST_HIGHLIGHTS: usize = 6;
/// What a gap counts for, each time that one of its variables was shown already.
const REPEATED: f64 = 0.5;

/// The outcome of comparing the pairs across relations, or those within them.
pub struct Search {
    pub is_across: bool,
    /// Whether no pair was left out for the number of variables or of their states.
    pub is_complete: bool,
    /// The strongest first.
    pub highlights: Vec<Highlight>,
}

/// The share of one state of a variable in some groups of another.
pub struct Highlight {
    pub variable: usize,
    pub state: usize,
    pub by: usize,
    /// In the order of their states.
    pub shares: Vec<Share>,
    /// The two of them that are surely furthest apart.
    pub high: Share,
    pub low: Share,
}

#[derive(Clone, Copy)]
pub struct Share {
    /// A state of the variable that is grouped by.
    pub group: usize,
    pub probability: f64,
    pub interval: (f64, f64),
}

impl Highlight {
    /// `None` if no two groups stand apart.
    fn new([by, variable]: [usize; 2], state: usize, shares: Vec<Share>) -> Option<Self> {
        let high = *shares.iter().max_by(|a, b| a.interval.0.total_cmp(&b.interval.0))?;
        let low = *shares.iter().min_by(|a, b| a.interval.1.total_cmp(&b.interval.1))?;
        Some(Self { variable, state, by, shares, high, low }).filter(|own| own.gap() >= LEAST_GAP)
    }

    fn gap(&self) -> f64 {
        self.high.interval.0 - self.low.interval.1
    }
}

/// The search across relations, if any pair lies across them. Unless it finds something, the one within them follows.
pub fn highlights(engine: &mut Engine) -> Result<Vec<Search>> {
    let (network, mut searches) = (engine.network.clone(), Vec::new());
    let Some(provenance) = &network.model().provenance else { return Ok(searches) };
    for is_across in [true, false] {
        let (pairs, is_complete) = pairs(&network, provenance, is_across);
        if is_across && pairs.is_empty() && (is_complete || provenance.relations.len() == 1) {
            continue;
        }
        let (mut screened, mut found) = (Vec::new(), Vec::new());
        for [a, b] in pairs {
            let Some(table) = affordable(adjust::answer(engine, &[a, b], &Evidence::none(&network)))? else { continue };
            let turned = adjust::sum_to(&network, &table.cells, &network.scope([a, b]), &network.scope([b, a]));
            screened.extend(screen(&network, provenance, [a, b], &table.cells));
            screened.extend(screen(&network, provenance, [b, a], &turned));
        }
        for finalist in varied(screened, FINALISTS, false) {
            found.extend(affordable(estimated(engine, &finalist))?);
        }
        let is_done = !found.is_empty();
        searches.push(Search { is_across, is_complete, highlights: varied(found, MOST_HIGHLIGHTS, true) });
        if is_done {
            break;
        }
    }
    Ok(searches)
}

fn affordable<T>(answer: Result<Option<T>>) -> Result<Option<T>> {
    crate::interrupt::check();
    answer.or_else(|error| if error.kind == Kind::Limit { Ok(None) } else { Err(error) })
}

/// The pairs to screen, and whether they are all. Each relation gives in turn its variable with the strongest
/// edge, which across relations must be to a link.
fn pairs(network: &Network, provenance: &Provenance, is_across: bool) -> (Vec<[usize; 2]>, bool) {
    let holders = |variable| provenance.relations.iter().positions(|own| own.holds(variable)).collect_vec();
    let holders = (0..network.variables().len()).map(holders).collect_vec();
    let mut strengths = vec![0.0; holders.len()];
    for (child, table) in network.model().tables.iter().enumerate() {
        for (&parent, &strength) in table.parents.iter().zip(&table.strengths) {
            for (own, other) in [(parent, child), (child, parent)] {
                if !is_across || holders[other].len() > 1 {
                    strengths[own] = strength.max(strengths[own]);
                }
            }
        }
    }
    let is_useful = |&own: &usize| {
        network.variables()[own].states.len() > 1 && !(is_across && holders[own].len() == provenance.relations.len())
    };
    let mut turns = vec![0; provenance.relations.len()];
    let ranked = (0..holders.len()).filter(is_useful).sorted_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
    let ranked = ranked.map(|own| {
        turns[holders[own][0]] += 1;
        (turns[holders[own][0]], own)
    });
    let ranked = ranked.sorted_by_key(|(turn, _)| *turn).map(|(_, own)| own).collect_vec();

    // That a zip code lies in its state is no news.
    let look_ups = network.model().margins.as_ref().map_or(&[][..], |margins| &margins.look_ups);
    let is_wanted = |&[a, b]: &[usize; 2]| {
        let is_apart = across::tie(network, a, b).is_some() || !holders[a].iter().any(|own| holders[b].contains(own));
        is_apart == is_across && !look_ups.contains(&(a, b)) && !look_ups.contains(&(b, a))
    };
    let all = ranked.iter().copied().take(SCREENED_VARIABLES).array_combinations().filter(is_wanted);
    let all = all.sorted_by_key(|&pair| network.combinations(pair) as u64).collect_vec();
    let mut cells = 0.0;
    let kept = all.iter().copied().take_while(|&pair| {
        cells += network.combinations(pair);
        network.combinations(pair) <= PAIR_CELLS && cells <= SCREENED_CELLS
    });
    let kept = kept.collect_vec();
    let is_complete = ranked.len() <= SCREENED_VARIABLES && kept.len() == all.len();
    (kept, is_complete)
}

/// The state of the second of a pair whose share differs most between groups of the first, with intervals of
/// sampling alone. It keeps the two groups that differ, and the largest others.
fn screen(network: &Network, provenance: &Provenance, pair: [usize; 2], table: &[f64]) -> Option<Highlight> {
    let [by, variable] = pair.map(|own| &network.variables()[own]);
    let rows_of = |variables: &[usize]| -> f64 {
        let holders = adjust::holders(network, variables).into_iter();
        let fits = network.model().margins.as_ref().map(|margins| &margins.relations);
        holders.map(|own| fits.map_or_else(|| provenance.relations[own].effective_rows(), |fits| fits[own].rows)).sum()
    };
    let is_counted = across::tie(network, pair[0], pair[1]).is_none() && rows_of(&pair) > 0.0;
    let rows = if is_counted { rows_of(&pair) } else { rows_of(&pair[..1]).min(rows_of(&pair[1..])) };
    let groups = table.chunks(variable.size()).take(by.states.len()).enumerate();
    let groups = groups.map(|(group, cells)| (group, cells, cells[..variable.states.len()].iter().sum::<f64>()));
    let groups = groups.filter(|own| own.2 * rows >= FEWEST_ROWS).sorted_by(|a, b| b.2.total_cmp(&a.2)).collect_vec();

    let of_state = |state: usize| {
        let share = |&(group, cells, known): &(usize, &[f64], f64)| {
            let probability = cells[state] / known;
            Share { group, probability, interval: wilson(probability, known * rows, SCREENING_LEVEL) }
        };
        Highlight::new(pair, state, groups.iter().map(share).collect())
    };
    // Either of two states says it all, and a yes says it more plainly.
    let yes = variable.truths().and_then(|truths| truths.iter().position(|&truth| truth)).unwrap_or(1);
    let states = if variable.states.len() == 2 { yes..yes + 1 } else { 0..variable.states.len() };
    states.filter_map(of_state).max_by(|a, b| a.gap().total_cmp(&b.gap())).map(|mut best| {
        let kept = [best.high, best.low].into_iter().chain(best.shares).unique_by(|share| share.group);
        best.shares = kept.take(MOST_GROUPS).sorted_by_key(|share| share.group).collect();
        best
    })
}

/// The same shares as a crosstab gives them.
fn estimated(engine: &mut Engine, screened: &Highlight) -> Result<Option<Highlight>> {
    let (network, &Highlight { variable, state, by, .. }) = (engine.network.clone(), screened);
    let event =
        Condition::single(&network, variable, Selection::of_states(&network.variables()[variable], state..state + 1));
    let mut shares = Vec::new();
    for &Share { group, .. } in &screened.shares {
        let mut evidence = Evidence::none(&network);
        evidence.observe(by, group as u16);
        let found =
            Estimator::new(&network, &evidence, std::iter::once(variable), LEVEL, false).estimate(engine, &event)?;
        if let Some(Estimate { probability: Some(probability), interval: Some(interval), .. }) = found {
            shares.push(Share { group, probability, interval });
        }
    }
    Ok(Highlight::new([by, variable], state, shares))
}

/// The widest gaps, of which those count for less whose variables were taken already.
fn varied(mut left: Vec<Highlight>, most: usize, is_pair_once: bool) -> Vec<Highlight> {
    let (mut taken, mut uses) = (Vec::new(), foldhash::HashMap::<usize, i32>::default());
    while taken.len() < most {
        let repeats = |own: &Highlight| [own.variable, own.by].iter().filter_map(|own| uses.get(own)).sum();
        let worth = |own: &Highlight| own.gap() * REPEATED.powi(repeats(own));
        let Some(best) = left.iter().position_max_by(|a, b| worth(a).total_cmp(&worth(b))) else { break };
        let best = left.remove(best);
        left.retain(|own| !is_pair_once || [own.variable, own.by] != [best.by, best.variable]);
        [best.variable, best.by].into_iter().for_each(|own| *uses.entry(own).or_default() += 1);
        taken.push(best);
    }
    taken
}
