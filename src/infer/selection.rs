//! A set of one variable's known values, or its NULL.

use crate::data::bins::{Bins, Interval, Unit};
use crate::data::groupings::Fine;
use crate::data::value::Value;
use crate::data::variable::{Domain, Variable};
use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rand::Rng;

/// The least weight of an observed value, so that one which the data lacks still selects its bin.
const OBSERVED: f64 = 1e-12;
/// The least share of its band that a number has.
const IN_SPAN: f64 = 1e-6;

#[derive(Clone, Debug)]
pub enum Selection {
    States(FixedBitSet),
    /// No known value, but NULL.
    Null,
    /// Of a binned variable, or of labels that are bands. Those lie on a scale of their own, on which
    /// state `i` runs from `i` to `i + 1`. The intervals are in order and apart.
    Ranges {
        intervals: Vec<Interval>,
        is_observed: bool,
    },
}

/// The selected rows of a bin that lie in one interval.
#[derive(Clone, Copy)]
pub struct Segment {
    pub interval: Interval,
    /// As [`Bins::share_below`] gives them.
    pub from: f64,
    pub to: f64,
    pub weight: f64,
}

impl Segment {
    pub fn mean(&self, bins: &Bins, bin: usize) -> f64 {
        if self.interval.is_point() { self.interval.low } else { bins.mean(bin, self.from, self.to) }
    }

    /// A multiple of `step` if that is not zero, and the interval has one. An open end stays as it is.
    pub fn draw(&self, variable: &Variable, bins: &Bins, bin: usize, step: f64, rng: &mut impl Rng) -> f64 {
        if self.interval.is_point() {
            return self.interval.low;
        }
        let point = bins.draw(bin, self.from, self.to, rng);
        if variable.open_end(point).is_some() {
            return point;
        }
        // Rounding may step over an end of the interval.
        let (round, step) = if step > 0.0 { ((point / step).round() * step, step) } else { (point, bins.unit.step()) };
        let nearby = [round, round + step, round - step].map(|own| bins.unit.round(own));
        nearby
            .into_iter()
            .find(|&point| self.interval.contains(point))
            .unwrap_or(point.max(self.interval.low).min(self.interval.high.next_down()))
    }
}

impl Selection {
    pub fn known(variable: &Variable) -> Self {
        match variable.domain {
            Domain::Bins(_) => Self::ranges([Interval::ALL]),
            _ => Self::states(variable, 0..variable.states.len()),
        }
    }

    /// Some neighbouring states, or the hidden one alone.
    pub fn of_states(variable: &Variable, states: std::ops::Range<usize>) -> Self {
        match &variable.domain {
            _ if variable.label(states.start).is_none() => Self::Null,
            Domain::Bins(bins) => Self::ranges(states.map(|bin| bins.interval(bin))),
            _ => Self::states(variable, states),
        }
    }

    /// For a variable without bins.
    pub fn states(variable: &Variable, states: impl IntoIterator<Item = usize>) -> Self {
        if !variable.spans.is_empty() {
            return Self::ranges(states.into_iter().map(|state| part_of(state, 0.0, 1.0)));
        }
        let mut set = FixedBitSet::with_capacity(variable.states.len());
        set.extend(states);
        Self::States(set)
    }

    /// The numbers of an interval, among labels that are bands.
    pub fn of_spans(variable: &Variable, Interval { low, high }: Interval) -> Self {
        let spans = variable.spans.iter().enumerate().filter_map(|(state, span)| Some((state, span.as_ref()?)));
        Self::ranges(spans.map(|(state, span)| part_of(state, span.share_below(low), span.share_below(high))))
    }

    /// Some values, each with its state, among labels that are bands. A number is a part of its band.
    pub fn in_spans<'a>(variable: &Variable, values: impl Iterator<Item = (usize, &'a Value)>) -> Self {
        Self::ranges(values.map(|(state, value)| {
            let Some((number, span)) = variable.number_among_spans(value).zip(variable.spans[state].as_ref()) else {
                return part_of(state, 0.0, 1.0);
            };
            let from = span.share_below(number).min(1.0 - IN_SPAN);
            part_of(state, from, span.share_below(span.around(number).high).max(from + IN_SPAN))
        }))
    }

    pub fn ranges(intervals: impl IntoIterator<Item = Interval>) -> Self {
        let sorted = intervals
            .into_iter()
            .filter(|interval| interval.low < interval.high)
            .sorted_by(|a, b| a.low.total_cmp(&b.low));
        let join = |a: Interval, b: Interval| {
            if b.low <= a.high { Ok(Interval { high: a.high.max(b.high), ..a }) } else { Err((a, b)) }
        };
        Self::Ranges { intervals: sorted.coalesce(join).collect(), is_observed: false }
    }

    /// The same values as evidence.
    pub fn observed(mut self) -> Self {
        if let Self::Ranges { is_observed, .. } = &mut self {
            *is_observed = true;
        }
        self
    }

    /// All other known values.
    pub fn complement(self) -> Self {
        match self {
            Self::Null => unreachable!("only values are negated"),
            Self::States(mut set) => {
                set.toggle_range(..);
                Self::States(set)
            }
            Self::Ranges { intervals, .. } => {
                let ends = intervals.iter().flat_map(|interval| [interval.low, interval.high]);
                let ends = [f64::NEG_INFINITY].into_iter().chain(ends).chain([f64::INFINITY]);
                Self::ranges(ends.tuples().map(|(low, high)| Interval { low, high }))
            }
        }
    }

    pub fn intersect(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::States(first), Self::States(second)) => Self::States(first & second),
            (Self::Ranges { intervals: first, is_observed }, Self::Ranges { intervals: second, is_observed: also }) => {
                let intervals = first.iter().flat_map(|&interval| overlaps(second, interval)).collect();
                Self::Ranges { intervals, is_observed: *is_observed || *also }
            }
            (Self::Null, Self::Null) => Self::Null,
            (Self::Null, Self::States(set)) | (Self::States(set), Self::Null) => {
                Self::States(FixedBitSet::with_capacity(set.len()))
            }
            (Self::Null, _) | (_, Self::Null) => Self::ranges([]),
            _ => unreachable!("both select values of one variable"),
        }
    }

    pub fn segments(&self, bins: &Bins, bin: usize) -> Vec<Segment> {
        let Self::Ranges { intervals, is_observed } = self else { return Vec::new() };
        let whole = bins.interval(bin);
        let segment = |interval: Interval| {
            let from = if interval.low == whole.low { 0.0 } else { bins.share_below(bin, interval.low) };
            let to = if interval.high == whole.high { 1.0 } else { bins.share_below(bin, interval.high) };
            let least = if *is_observed && interval.is_point() { OBSERVED } else { 0.0 };
            Segment { interval, from, to, weight: (to - from).max(least) }
        };
        overlaps(intervals, whole).map(segment).filter(|segment| segment.weight > 0.0).collect()
    }

    /// For every piece of a binned variable, and its NULL, the share of it that is selected.
    pub fn piece_weights(&self, unit: Unit, fine: &Fine) -> Vec<f64> {
        let weight = |group: usize| match (self, fine.pieces.get(group)) {
            (Self::Ranges { intervals, is_observed }, Some(piece)) => {
                let share = |interval: Interval| {
                    let least = if *is_observed && interval.is_point() { OBSERVED } else { 0.0 };
                    (piece.share_below(unit, interval.high) - piece.share_below(unit, interval.low)).max(least)
                };
                overlaps(intervals, piece.interval()).map(share).sum()
            }
            (selection, piece) => f64::from(matches!(selection, Self::Null) && piece.is_none()),
        };
        (0..fine.states.len()).map(weight).collect()
    }

    /// For every state, the hidden one included, the share of it that is selected.
    pub fn weights(&self, variable: &Variable) -> Vec<f64> {
        let weight = |state: usize| match (self, &variable.domain) {
            (Self::Null, _) => f64::from(state == variable.states.len()),
            (Self::States(set), _) => f64::from(set.contains(state)),
            (_, Domain::Bins(bins)) if state < variable.states.len() => {
                self.segments(bins, state).iter().fold(0.0, |sum, segment| sum + segment.weight)
            }
            (Self::Ranges { intervals, .. }, _) if state < variable.states.len() => {
                overlaps(intervals, part_of(state, 0.0, 1.0)).fold(0.0, |sum, part| sum + (part.high - part.low))
            }
            _ => 0.0,
        };
        (0..variable.size()).map(weight).collect()
    }

    /// Whether it holds a value of this `state`, which on a scale is at this `point`.
    pub fn contains(&self, state: usize, point: Option<f64>) -> bool {
        match self {
            Self::Null => false,
            Self::States(set) => set.contains(state),
            Self::Ranges { intervals, .. } => {
                point.is_some_and(|point| overlaps(intervals, Interval::point(point)).next().is_some())
            }
        }
    }
}

/// The part of a label's band between two shares.
fn part_of(state: usize, from: f64, to: f64) -> Interval {
    Interval { low: state as f64 + from, high: state as f64 + to }
}

fn overlaps(sorted: &[Interval], with: Interval) -> impl Iterator<Item = Interval> {
    let first = sorted.partition_point(|interval| interval.high <= with.low);
    sorted[first..].iter().map_while(move |interval| interval.intersect(with))
}
