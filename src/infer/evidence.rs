//! What is known about each variable.

use super::condition::{Condition, Term};
use super::selection::{Segment, Selection};
use crate::data::band::Band;
use crate::data::bins::{Bins, Piece};
use crate::data::groupings::{BEYOND, NO_VALUE};
use crate::data::value::Value;
use crate::data::variable::{Domain, Place};
use crate::network::Network;
use itertools::Itertools;

/// Nothing is known of the variable.
pub(super) const FREE: u8 = 0;
/// It is in one state.
pub(super) const HARD: u8 = 1;
/// Its states have weights.
pub(super) const SOFT: u8 = 2;

/// A value stands for its piece, and not for its whole bin, if that has so many rows.
const PIECE_ROWS: f64 = 40.0;

/// Groups of an axis, each with the share of it that is left.
pub(super) type Groups = smallvec::SmallVec<[(usize, f64); 2]>;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub(super) roles: Vec<u8>,
    /// The state of each hard variable.
    pub(super) states: Vec<u16>,
    /// The piece of each hard variable that was given as a value, or a code in place of one.
    pieces: Vec<u16>,
    /// At most one for each variable, in their order. Every soft one has a term.
    pub(super) terms: Vec<Term>,
}

impl Evidence {
    pub fn none(network: &Network) -> Self {
        let count = network.variables().len();
        Self { roles: vec![FREE; count], states: vec![0; count], pieces: vec![NO_VALUE; count], terms: Vec::new() }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.roles.fill(FREE);
        self.terms.clear();
    }

    pub fn has(&self, variable: usize) -> bool {
        self.roles[variable] != FREE
    }

    pub fn variables(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.roles.len()).filter(|&variable| self.has(variable))
    }

    /// How many variables it says anything about.
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.roles.iter().map(|&role| u32::from(role != FREE)).sum::<u32>() as usize
    }

    /// A number that only evidence with the same answers has. `None` unless it is a few plain values.
    #[inline]
    pub fn number(&self, network: &Network) -> Option<u128> {
        let (count, sizes) = (self.roles.len(), &network.groupings().sizes);
        let bits = |most: usize| usize::BITS - most.leading_zeros();
        if !self.terms.is_empty() || self.count() as u32 * bits(count) > u128::BITS / 2 {
            return None;
        }
        self.variables().try_fold(0u128, |number, variable| {
            // A value that has no piece has one of three codes in its place.
            let (size, piece) = (sizes[variable], self.pieces[variable]);
            let group = match piece.checked_sub(NO_VALUE) {
                Some(code) => usize::from(code) * size + usize::from(self.states[variable]),
                None => 3 * size + usize::from(piece),
            };
            let width = bits(3 * size + sizes[count + variable]) + bits(count);
            let digit = group << bits(count) | (variable + 1);
            (number.leading_zeros() >= width).then(|| number << width | digit as u128)
        })
    }

    /// Fixes a variable that is not asked about.
    #[inline]
    pub fn observe(&mut self, variable: usize, state: u16) {
        self.observe_value(variable, state, NO_VALUE);
    }

    /// As [`Self::observe`], with the `piece` that [`Network::locate`] gave.
    #[inline]
    pub fn observe_value(&mut self, variable: usize, state: u16, piece: u16) {
        (self.roles[variable], self.states[variable], self.pieces[variable]) = (HARD, state, piece);
    }

    /// Restricts a variable that is not asked about to the band that `value` is in `relation`.
    pub fn observe_band(&mut self, network: &Network, variable: usize, value: &Value, relation: Option<usize>) {
        let band = network.variables()[variable].band(value, relation);
        self.restrict(network, variable, Selection::ranges(band.map(Band::interval)));
    }

    /// The state of a variable that is fixed to a known one.
    #[inline]
    pub fn state(&self, network: &Network, variable: usize) -> Option<usize> {
        Some(usize::from(self.states[variable]))
            .filter(|&state| self.roles[variable] == HARD && state < network.variables()[variable].states.len())
    }

    pub(super) fn is_null(&self, network: &Network, variable: usize) -> bool {
        self.roles[variable] == HARD && self.state(network, variable).is_none()
    }

    #[inline]
    pub(super) fn is_a_value(&self, variable: usize) -> bool {
        self.roles[variable] == HARD && self.pieces[variable] != NO_VALUE
    }

    pub(super) fn is_beyond(&self, variable: usize) -> bool {
        self.is_a_value(variable) && self.pieces[variable] == BEYOND
    }

    #[inline]
    pub(super) fn any_piece(&self, variable: usize) -> Option<usize> {
        (self.roles[variable] == HARD && self.pieces[variable] < NO_VALUE).then(|| self.pieces[variable].into())
    }

    /// The piece that a given value stands for.
    #[inline]
    pub(super) fn piece(&self, network: &Network, variable: usize) -> Option<usize> {
        self.any_piece(variable).filter(|&piece| network.piece_rows(variable, piece) >= PIECE_ROWS)
    }

    /// The piece of a given value that has one to itself, however few its rows.
    #[inline]
    pub(super) fn exact_piece(&self, network: &Network, variable: usize) -> Option<usize> {
        let is_exact = |&piece: &usize| {
            network.groupings().pieces(variable).is_some_and(|fine| fine.pieces[piece].low == fine.pieces[piece].high)
        };
        self.any_piece(variable).filter(is_exact)
    }

    #[inline]
    pub(super) fn cuts_a_bin(&self, variable: usize) -> bool {
        self.term(variable).is_some_and(Term::cuts_a_bin)
    }

    /// The groups of an axis that the evidence leaves.
    #[inline]
    pub(super) fn groups(&self, network: &Network, axis: usize) -> Groups {
        let (groupings, variable) = (network.groupings(), network.groupings().variable(axis));
        match (self.piece(network, variable).filter(|_| axis != variable), self.term(variable)) {
            (Some(piece), _) => smallvec::smallvec![(piece, 1.0)],
            (None, None) if axis == variable && self.has(variable) => {
                smallvec::smallvec![(self.states[variable].into(), 1.0)]
            }
            (None, Some(term)) => {
                term.weights_on(network, axis).iter().copied().enumerate().filter(|(_, weight)| *weight > 0.0).collect()
            }
            (None, None) => {
                let is_left = |&group: &usize| self.weight(variable, groupings.state(axis, group).0) > 0.0;
                (0..groupings.sizes[axis]).filter(is_left).map(|group| (group, 1.0)).collect()
            }
        }
    }

    /// Adds a condition. A single value stands for its piece or its bin, unless its variable `is_exact`.
    pub fn assume(&mut self, network: &Network, condition: &Condition, is_exact: impl Fn(usize) -> bool) {
        for Term { variable, selection, .. } in &condition.terms {
            match (selection, &network.variables()[*variable].domain) {
                (Selection::Ranges { intervals, .. }, Domain::Bins(bins))
                    if !is_exact(*variable) && intervals.len() == 1 && intervals[0].is_point() =>
                {
                    let is_alone = !self.has(*variable);
                    self.restrict(
                        network,
                        *variable,
                        Selection::ranges([bins.interval(bins.bin_of(intervals[0].low))]),
                    );
                    let fine = network.groupings().pieces(*variable).filter(|_| is_alone);
                    self.pieces[*variable] = fine.map_or(NO_VALUE, |fine| fine.locate(intervals[0].low));
                }
                _ => self.restrict(network, *variable, selection.clone().observed()),
            }
        }
    }

    pub(super) fn restrict(&mut self, network: &Network, variable: usize, selection: Selection) {
        let place = self.terms.binary_search_by_key(&variable, |term| term.variable);
        let earlier = place.ok().map(|place| &self.terms[place].selection);
        let term = Term::new(network, variable, earlier.map(|own| own.intersect(&selection)).unwrap_or(selection));
        match term.weights.iter().positions(|&weight| weight > 0.0).exactly_one() {
            Ok(state) => self.observe(variable, state as u16),
            Err(_) => self.roles[variable] = SOFT,
        }
        match place {
            Ok(place) => self.terms[place] = term,
            Err(place) => self.terms.insert(place, term),
        }
    }

    /// The evidence, and that `variables` are not NULL.
    pub(super) fn with_known(&self, network: &Network, variables: impl IntoIterator<Item = usize>) -> Self {
        let mut evidence = self.clone();
        for variable in variables.into_iter().filter(|&variable| network.variables()[variable].nullable) {
            evidence.restrict(network, variable, Selection::known(&network.variables()[variable]));
        }
        evidence
    }

    /// The evidence, and that `event` holds.
    pub(super) fn with_event(&self, network: &Network, event: &Condition) -> Self {
        let mut evidence = self.clone();
        event.terms.iter().for_each(|term| evidence.restrict(network, term.variable, term.selection.clone()));
        evidence
    }

    /// The evidence on some variables alone.
    pub(super) fn only(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        let mut evidence = self.clone();
        evidence.terms.retain(|term| is_kept(term.variable));
        self.variables().filter(|&variable| !is_kept(variable)).for_each(|variable| evidence.roles[variable] = FREE);
        evidence
    }

    #[inline]
    pub(super) fn term(&self, variable: usize) -> Option<&Term> {
        self.terms.binary_search_by_key(&variable, |term| term.variable).ok().map(|place| &self.terms[place])
    }

    /// Whether some variable has no value left.
    pub(super) fn is_contradictory(&self) -> bool {
        self.terms.iter().any(|term| term.weights.iter().all(|&weight| weight == 0.0))
    }

    /// The share of a state that the evidence on its variable leaves.
    pub(super) fn weight(&self, variable: usize, state: usize) -> f64 {
        let is_left = self.roles[variable] != HARD || usize::from(self.states[variable]) == state;
        self.term(variable).map_or(f64::from(is_left), |term| term.weights[state])
    }

    /// The states of a variable that the evidence on it leaves.
    #[inline]
    pub(super) fn states_left(&self, network: &Network, variable: usize) -> impl Iterator<Item = usize> {
        let (state, is_hard) = (usize::from(self.states[variable]), self.roles[variable] == HARD);
        let candidates = if is_hard { state..state + 1 } else { 0..network.sizes()[variable] };
        candidates.filter(move |&state| is_hard || self.weight(variable, state) > 0.0)
    }

    /// The logarithm of the weights that plans leave out: those of hard variables.
    pub(super) fn ln_hard_weights(&self) -> f64 {
        let hard = self.terms.iter().filter(|term| self.roles[term.variable] == HARD);
        hard.map(|term| term.weights[usize::from(self.states[term.variable])].ln()).sum()
    }

    /// The segments of a bin that the evidence leaves.
    pub(super) fn segments(
        &self,
        variable: usize,
        bins: &Bins,
        bin: usize,
        piece: Option<&Piece>,
    ) -> smallvec::SmallVec<[Segment; 1]> {
        match (self.term(variable), piece) {
            (Some(term), Some(piece)) => {
                term.selection.intersect(&Selection::ranges([piece.interval()])).segments(bins, bin).into()
            }
            (Some(term), None) => term.selection.segments(bins, bin).into(),
            (None, Some(piece)) => Selection::ranges([piece.interval()]).segments(bins, bin).into(),
            (None, None) => [Segment { interval: bins.interval(bin), from: 0.0, to: 1.0, weight: 1.0 }].into(),
        }
    }

    /// Whether a row with this value agrees with the evidence on `variable`.
    pub(super) fn admits(&self, network: &Network, variable: usize, relation: Option<usize>, value: &Value) -> bool {
        let described = &network.variables()[variable];
        match (self.term(variable), described.place_from(value, relation)) {
            (Some(term), Place::State(state)) => {
                let point = described.counted_point(value, state, relation);
                term.selection
                    .contains(state.into(), point.or((!described.spans.is_empty()).then_some(f64::from(state) + 0.5)))
            }
            (None, Place::State(state)) => !self.has(variable) || state == self.states[variable],
            (Some(term), Place::Missing) => term.is_null(),
            (_, Place::Missing | Place::Unseen) => !self.has(variable),
        }
    }
}
