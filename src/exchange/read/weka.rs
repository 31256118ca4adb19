//! Weka's spellings: quoted names, and the intervals of its `Discretize` filter.

use crate::data::bins::{Bins, Piece, Unit};
use crate::data::value::Value;
use crate::data::variable::{Domain, Variable};
use itertools::Itertools;

/// An open interval stands at its bound, but for this share of it. The share is too small to show
/// in an answer, and makes a range further out possible as evidence.
const TAIL_SHARE: f64 = 1e-9;
/// How far that share reaches, in multiples of the largest bound.
const TAIL_REACH: f64 = 1e3;
/// Stands in for the largest bound where there is none, or it is 0.
const DEFAULT_SCALE: f64 = 1e6;

/// The name that Weka would write as `text`, or else `text` itself.
pub fn unquoted(text: &str) -> String {
    let needs_quotes = |inner: &&str| *inner == "?" || inner.contains([' ', ',', '{', '}', '\\']);
    let name = within_quotes(text).filter(needs_quotes).and_then(unescaped);
    name.filter(|name| !name.trim().is_empty()).unwrap_or_else(|| text.to_owned())
}

fn within_quotes(text: &str) -> Option<&str> {
    text.strip_prefix('\'')?.strip_suffix('\'')
}

/// `None` if `text` has a bare quote, or an escape that Weka does not write.
fn unescaped(text: &str) -> Option<String> {
    let mut name = String::new();
    let mut rest = text.chars();
    while let Some(character) = rest.next() {
        name.push(match character {
            '\'' => return None,
            '\\' => match rest.next()? {
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'u' if rest.by_ref().take(4).eq("001E".chars()) => '\u{1e}',
                plain @ ('\\' | '\'' | '"' | '%') => plain,
                _ => return None,
            },
            _ => character,
        });
    }
    Some(name)
}

/// A binned number, if `states` are intervals that cover all numbers in order.
pub fn binned(name: &str, states: &[String]) -> Option<Variable> {
    let bounds = bounds(states)?;
    let largest = bounds.iter().map(|bound| bound.abs()).fold(0.0, f64::max);
    let reach = TAIL_REACH * if largest > 0.0 { largest } else { DEFAULT_SCALE };
    let ends = [None].into_iter().chain(bounds.iter().copied().map(Some)).chain([None]);
    let (labels, pieces) =
        ends.tuple_windows().map(|(low, high)| (label(low, high), histogram(low, high, reach))).unzip();
    // An interval holds its upper bound, whereas a bin holds its lower edge.
    let bins = Bins { unit: Unit::Real, edges: bounds.iter().map(|bound| bound.next_up()).collect(), pieces };
    bins.validate().ok()?;
    Some(Variable::new(name.to_owned(), "numeric".into(), labels, Domain::Bins(bins)))
}

/// The bounds between the intervals.
fn bounds(states: &[String]) -> Option<Vec<f64>> {
    if states == ["'All'"] {
        return Some(Vec::new());
    }
    let intervals: Vec<(f64, f64)> = states.iter().map(|state| interval(state)).collect::<Option<_>>()?;
    let is_open = intervals.first()?.0 == f64::NEG_INFINITY && intervals.last()?.1 == f64::INFINITY;
    let shared = |(before, after): (&(f64, f64), &(f64, f64))| (before.1 == after.0).then_some(after.0 + 0.0);
    is_open.then(|| intervals.iter().tuple_windows().map(shared).collect())?
}

/// The ends of `'(-inf--2.5]'`, `'(-2.5-1.0E-4]'` or `'(40-inf)'`.
fn interval(state: &str) -> Option<(f64, f64)> {
    let inner = within_quotes(state).unwrap_or(state).strip_prefix('(')?;
    let ends = inner.strip_suffix(if inner.ends_with("-inf)") { ')' } else { ']' })?;
    let split = |(at, _): (usize, &str)| Some((ends[..at].parse().ok()?, ends[at + 1..].parse().ok()?));
    // The lower end has at most two minus signs of its own.
    ends.match_indices('-').take(3).find_map(split).filter(|(low, high)| low < high)
}

fn label(low: Option<f64>, high: Option<f64>) -> String {
    match (low.map(Value::number), high.map(Value::number)) {
        (None, None) => "any".into(),
        (None, Some(high)) => format!("<={high}"),
        (Some(low), None) => format!(">{low}"),
        (Some(low), Some(high)) => format!("({low},{high}]"),
    }
}

/// A bin needs a histogram and the file has none, so this follows the documented convention.
fn histogram(low: Option<f64>, high: Option<f64>, reach: f64) -> Vec<Piece> {
    let uniform = |low: f64, high: f64, cumulative| Piece { low, mean: low.midpoint(high), high, cumulative };
    let below = |point: f64| uniform(-reach, point.next_down(), TAIL_SHARE);
    let at = |point: f64, cumulative| uniform(point, point, cumulative);
    let above = |point: f64| uniform(point.next_up(), reach, 1.0);
    match (low.map(f64::next_up), high) {
        (None, None) => vec![below(0.0), at(0.0, 1.0 - TAIL_SHARE), above(0.0)],
        (None, Some(high)) => vec![below(high), at(high, 1.0)],
        (Some(low), None) => vec![at(low, 1.0 - TAIL_SHARE), above(low)],
        (Some(low), Some(high)) => vec![uniform(low, high, 1.0)],
    }
}
