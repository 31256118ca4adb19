//! The search over orders of the variables.
//!
//! Under an order, each variable takes its best parents among those before it. A move puts one
//! variable at its best place. This escapes the traps that the LR-learnable constraint sets for a
//! greedy search. The search then *shakes* its local optimum, by reversing a few edges and moving
//! variables again. Its budget is in families scored and their cells, so neither the machine nor
//! the way of counting changes the result.

use super::choices::{Choice, Choices, Effort, Relative};
use super::scorer::{GAIN, Scorer};
use crate::interrupt;
use crate::network::graph::{Graph, Parents};
use itertools::Itertools;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use std::collections::VecDeque;

/// Shaking ends when so many shakes for each variable have found nothing better.
const PATIENCE: usize = 15;
/// It also ends once the families scored have so many cells for each variable. Large tables are slow
/// to count, and the climb changes them anyway.
const SHAKEN_CELLS: f64 = 100_000.0;
/// The most edges that one shake reverses.
const REVERSALS: usize = 4;

#[derive(Clone)]
struct State {
    order: Vec<usize>,
    /// Of each variable in the order.
    places: Vec<usize>,
    choices: Vec<Choice>,
    score: f64,
}

struct OrderSearch<'a, 'b, 'c> {
    choices: Choices<'a, 'b, 'c>,
    state: State,
    /// The variables whose place is to be reconsidered.
    waiting: VecDeque<usize>,
}

pub fn search(scorer: &Scorer, strongest: &Parents, seed: u64) -> Parents {
    let (count, is_second_attempt) = (scorer.variables(), scorer.rules.links_use_all_relations);
    let order = first_order(&scorer.rules.required);
    let mut search = OrderSearch::new(Choices::new(scorer, strongest), order);
    search.waiting.extend(0..count);
    search.improve();

    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    // Shaking may score as many families as reaching the first optimum did. The second attempt is
    // for a graph that the guide undervalues, so a better optimum of the guide is no use to it.
    let first = search.choices.effort();
    let is_spent = |now: Effort| {
        is_second_attempt || now.families >= 2 * first.families || now.cells >= SHAKEN_CELLS * count as f64
    };
    let mut fruitless = 0;
    while fruitless < PATIENCE * count && !is_spent(search.choices.effort()) {
        let before = search.state.clone();
        search.shake(rng);
        search.improve();
        fruitless = if search.state.score >= before.score + GAIN { 0 } else { fruitless + 1 };
        // An equal score is accepted, which lets the search move among equivalent graphs.
        if search.state.score < before.score {
            search.state = before;
        }
    }
    (0..count).map(|child| search.choices.parents(child, search.state.choices[child].parents).to_vec()).collect()
}

/// The variables by position, except that each comes after its `required` parents.
fn first_order(required: &Parents) -> Vec<usize> {
    let mut keys: Vec<_> = (0..required.len()).map(|variable| (variable, 0)).collect();
    for child in Graph::new(required).order().expect("the rules were checked") {
        let after_parents = required[child].iter().map(|&parent| (keys[parent].0, keys[parent].1 + 1));
        keys[child] = after_parents.fold(keys[child], Ord::max);
    }
    (0..required.len()).sorted_by_key(|&variable| keys[variable]).collect()
}

impl<'a, 'b, 'c> OrderSearch<'a, 'b, 'c> {
    fn new(mut choices: Choices<'a, 'b, 'c>, order: Vec<usize>) -> Self {
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &variable)| places[variable] = place);
        let chosen: Vec<Choice> =
            (0..order.len()).map(|child| choices.choose(child, choices.allowed(child, &places))).collect();
        let score = chosen.iter().map(|choice| choice.score).sum();
        Self { choices, state: State { order, places, choices: chosen, score }, waiting: VecDeque::new() }
    }

    fn reconsider(&mut self, variable: usize) {
        if !self.waiting.contains(&variable) {
            self.waiting.push_back(variable);
        }
    }

    /// Moves waiting variables to their best places, until none gains.
    fn improve(&mut self) {
        while let Some(variable) = self.waiting.pop_front() {
            interrupt::check();
            if let Some(place) = self.better_place(variable) {
                self.relocate(variable, place);
            }
        }
    }

    /// The places that the required edges leave to a variable.
    fn room(&self, variable: usize) -> std::ops::RangeInclusive<usize> {
        let (places, mut first, mut last) = (&self.state.places, 0, self.state.order.len() - 1);
        for relative in self.choices.relatives(variable).iter().filter(|relative| relative.is_required) {
            let place = places[relative.variable];
            if place < places[variable] { first = first.max(place + 1) } else { last = last.min(place - 1) }
        }
        first..=last
    }

    /// The relatives that a variable passes on its way to `place`, the nearest first.
    fn passed(&self, variable: usize, place: usize) -> Vec<Relative> {
        let (places, present) = (&self.state.places, self.state.places[variable]);
        let is_passed =
            |relative: &Relative| (place.min(present)..=place.max(present)).contains(&places[relative.variable]);
        let mut passed = self.choices.relatives(variable).iter().copied().filter(is_passed).collect_vec();
        passed.sort_unstable_by_key(|relative| places[relative.variable].abs_diff(present));
        passed
    }

    /// The choices of a variable and a relative after one has passed the other.
    fn pass(&mut self, variable: usize, own: Choice, relative: Relative) -> [Choice; 2] {
        let theirs = self.state.choices[relative.variable];
        [(variable, own, relative.as_parent), (relative.variable, theirs, relative.as_child)]
            .map(|(child, choice, bit)| if bit == 0 { choice } else { self.choices.toggle(child, choice, bit) })
    }

    fn relocate(&mut self, variable: usize, place: usize) {
        let mut own = self.state.choices[variable];
        for relative in self.passed(variable, place) {
            let theirs;
            [own, theirs] = self.pass(variable, own, relative);
            self.adopt(relative.variable, theirs);
        }
        self.adopt(variable, own);
        let State { order, places, .. } = &mut self.state;
        let (low, high) = (place.min(places[variable]), place.max(places[variable]));
        if place == low {
            order[low..=high].rotate_right(1)
        } else {
            order[low..=high].rotate_left(1)
        }
        (low..=high).for_each(|place| places[order[place]] = place);
    }

    /// Sets a choice, and queues the variables whose edges change.
    fn adopt(&mut self, child: usize, after: Choice) {
        let before = std::mem::replace(&mut self.state.choices[child], after);
        self.state.score += after.score - before.score;
        if after.parents != before.parents {
            for variable in self.choices.parents(child, before.parents | after.parents).into_iter().chain([child]) {
                self.reconsider(variable);
            }
        }
    }

    /// The best place of a variable, if it gains. Only passing a relative changes any score.
    fn better_place(&mut self, variable: usize) -> Option<usize> {
        // The second term matters only for scores so large that rounding exceeds a gain.
        let mut best = (GAIN + self.state.score.abs() * 1e-13, None);
        for end in <[usize; 2]>::from(self.room(variable).into_inner()) {
            let (mut own, mut of_others) = (self.state.choices[variable], 0.0);
            for relative in self.passed(variable, end) {
                let theirs;
                [own, theirs] = self.pass(variable, own, relative);
                of_others += theirs.score - self.state.choices[relative.variable].score;
                let gain = own.score - self.state.choices[variable].score + of_others;
                if gain > best.0 {
                    best = (gain, Some(self.state.places[relative.variable]));
                }
            }
        }
        best.1
    }

    /// Puts `child` before its `parent`, and with it those of its ancestors that lie between them.
    fn reverse(&mut self, parent: usize, child: usize) {
        let mut moved = vec![child];
        for next in 0.. {
            let Some(&variable) = moved.get(next) else { break };
            for other in self.choices.parents(variable, self.state.choices[variable].parents) {
                if self.state.places[other] > self.state.places[parent] && !moved.contains(&other) {
                    moved.push(other);
                }
            }
        }
        moved.sort_unstable_by_key(|&variable| self.state.places[variable]);
        for variable in moved {
            let room = self.room(variable);
            self.relocate(variable, self.state.places[parent].clamp(*room.start(), *room.end()));
        }
    }

    /// Reverses a few edges that lie together.
    fn shake(&mut self, rng: &mut Xoshiro256PlusPlus) {
        let count = self.state.order.len();
        let mut from = rng.random_range(0..count);
        for _ in 0..rng.random_range(1..=REVERSALS) {
            let chosen = &self.state.choices;
            let is_neighbour = |other: &&Relative| {
                chosen[from].parents & other.as_parent != 0 || chosen[other.variable].parents & other.as_child != 0
            };
            let neighbours = self
                .choices
                .relatives(from)
                .iter()
                .filter(is_neighbour)
                .map(|relative| relative.variable)
                .collect_vec();
            let Some(&other) = neighbours.choose(rng) else { break };
            if self.state.places[other] < self.state.places[from] {
                self.reverse(other, from)
            } else {
                self.reverse(from, other)
            }
            if rng.random() {
                from = other;
            }
        }
        self.waiting.make_contiguous().shuffle(rng);
    }
}
