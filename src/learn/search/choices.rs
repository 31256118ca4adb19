//! A variable's best parents among those that an order allows, by growing and shrinking.

use super::scorer::{GAIN, Scorer};
use crate::data::table::PerVariable;
use crate::network::graph::Parents;
use foldhash::HashMap;
use itertools::Itertools;
use std::rc::Rc;

/// The most candidates of a variable, and how many of them are its own best single parents.
const CANDIDATES: usize = 16;
const STRONGEST: usize = 12;
/// It is also a candidate of so many of those in turn.
const MUTUAL: usize = 3;
/// A family with more cells than half of the rows, or half of this, is left to the climb.
const LARGE_CELLS: f64 = 2048.0;

/// A set of one variable's candidate parents.
type Mask = u32;

#[derive(Clone, Copy)]
pub struct Choice {
    pub allowed: Mask,
    pub parents: Mask,
    pub score: f64,
}

/// Another variable whose place in the order matters to this one.
#[derive(Clone, Copy)]
pub struct Relative {
    pub variable: usize,
    /// Its bit among this one's candidates, or none.
    pub as_parent: Mask,
    /// This one's bit among its candidates, or none.
    pub as_child: Mask,
    /// Whether an edge between the two is required.
    pub is_required: bool,
}

/// The families that were scored, and the cells of their tables.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub families: usize,
    pub cells: f64,
}

pub struct Choices<'a, 'b, 'c> {
    scorer: &'c Scorer<'a, 'b>,
    /// For each variable, the parents it may take beside the required ones.
    candidates: Parents,
    relatives: Vec<Rc<[Relative]>>,
    scores: Vec<HashMap<Mask, f64>>,
    effort: Effort,
}

fn bits(mask: Mask) -> impl Iterator<Item = Mask> {
    std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(|rest| rest & rest.wrapping_neg())
}

impl<'a, 'b, 'c> Choices<'a, 'b, 'c> {
    /// A variable's candidates are those that score best as its only parent, even if they lose by
    /// themselves, and those for which it is among the very best.
    pub fn new(scorer: &'c Scorer<'a, 'b>, strongest: &Parents) -> Self {
        let (count, required) = (scorer.variables(), &scorer.rules.required);
        let candidates = (0..count).map(|child| {
            let mutual = (0..count).filter(|&other| strongest[other].iter().take(MUTUAL).contains(&child));
            let all = strongest[child].iter().take(STRONGEST).copied().chain(mutual).unique();
            all.filter(|other| !required[child].contains(other)).take(CANDIDATES).sorted().collect()
        });
        let candidates: Parents = candidates.collect();

        let bit = |child: usize, parent: usize| candidates[child].binary_search(&parent).map_or(0, |place| 1 << place);
        let relatives = (0..count).map(|own| {
            let relative = |variable: usize| {
                let is_required = required[own].contains(&variable) || required[variable].contains(&own);
                Relative { variable, as_parent: bit(own, variable), as_child: bit(variable, own), is_required }
            };
            (0..count)
                .map(relative)
                .filter(|other| other.is_required || other.as_parent | other.as_child != 0)
                .collect()
        });
        let (relatives, scores) = (relatives.collect(), vec![HashMap::default(); count]);
        Self { scorer, candidates, relatives, scores, effort: Effort::default() }
    }

    pub fn effort(&self) -> Effort {
        self.effort
    }

    pub fn relatives(&self, variable: usize) -> Rc<[Relative]> {
        self.relatives[variable].clone()
    }

    /// The candidates that come before `child`, given the place of each variable.
    pub fn allowed(&self, child: usize, places: &[usize]) -> Mask {
        self.candidates[child]
            .iter()
            .zip(0..)
            .map(|(&other, bit)| Mask::from(places[other] < places[child]) << bit)
            .sum()
    }

    pub fn parents(&self, child: usize, mask: Mask) -> PerVariable {
        let chosen = bits(mask).map(|bit| self.candidates[child][bit.trailing_zeros() as usize]);
        let mut parents: PerVariable = chosen.chain(self.scorer.rules.required[child].iter().copied()).collect();
        parents.sort_unstable();
        parents
    }

    fn score(&mut self, child: usize, mask: Mask) -> f64 {
        if let Some(&known) = self.scores[child].get(&mask) {
            return known;
        }
        let (parents, counts) = (self.parents(child, mask), &self.scorer.counts);
        let cells = counts.table_cells(child, &parents);
        let is_large = mask.count_ones() > 1 && cells > counts.most_rows().max(LARGE_CELLS) / 2.0;
        if !is_large {
            self.effort = Effort { families: self.effort.families + 1, cells: self.effort.cells + cells };
        }
        let score = if is_large { f64::NEG_INFINITY } else { self.scorer.compute(child, &parents) };
        self.scores[child].insert(mask, score);
        score
    }

    pub fn choose(&mut self, child: usize, allowed: Mask) -> Choice {
        let score = self.score(child, 0);
        self.improve(child, Choice { allowed, parents: 0, score })
    }

    /// The choice after one candidate has passed the child, either way. Mostly nothing changes.
    pub fn toggle(&mut self, child: usize, choice: Choice, bit: Mask) -> Choice {
        let kept = Choice { allowed: choice.allowed ^ bit, ..choice };
        if choice.allowed & bit != 0 && choice.parents & bit == 0 {
            return kept;
        }
        let changed = Choice { parents: choice.parents ^ bit, score: self.score(child, choice.parents ^ bit), ..kept };
        if choice.parents & bit != 0 || changed.score >= choice.score + GAIN {
            return self.improve(child, changed);
        }
        // Weak parents from one relation must not keep out a strong one from another.
        if changed.score == f64::NEG_INFINITY && self.score(child, bit) > self.score(child, 0) {
            let score = self.score(child, bit);
            let afresh = self.improve(child, Choice { parents: bit, score, ..kept });
            return if afresh.score >= choice.score + GAIN { afresh } else { kept };
        }
        kept
    }

    /// Drops parents, adds parents and drops again, each by the best step for as long as one gains.
    fn improve(&mut self, child: usize, mut choice: Choice) -> Choice {
        for is_growing in [false, true, false] {
            loop {
                let present = choice.parents;
                for bit in bits(if is_growing { choice.allowed & !present } else { present }) {
                    let score = self.score(child, present ^ bit);
                    if score >= choice.score + GAIN {
                        choice = Choice { parents: present ^ bit, score, ..choice };
                    }
                }
                if choice.parents == present {
                    break;
                }
            }
        }
        choice
    }
}
