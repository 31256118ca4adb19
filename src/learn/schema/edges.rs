//! Cuts a scale into bins with readable edges.

use crate::data::bins::{Interval, Unit};
use crate::data::sketch::Bucket;
use crate::data::value::{Value, civil_date};
use itertools::Itertools;

/// Values in order, each with its effective rows.
type Points<'a> = &'a [Bucket];

const DEFAULT_BINS: f64 = 10.0;
/// This part of each outer bin becomes a bin of its own, if that has so many rows.
const TAIL: f64 = 0.2;
const TAIL_ROWS: f64 = 100.0;
/// For the sake of a round edge, a bin may gain or lose this part of its rows.
const SLACK: f64 = 0.25;

/// What shapes the ends of a scale.
pub struct Ends<'a> {
    /// The outermost points. Each has a bin to itself.
    pub codes: &'a [f64],
    /// The other points on either side of this share one bin, since some column cannot tell them apart.
    pub closed: Interval,
}

/// The edges that a scale gets by default.
pub fn automatic(unit: Unit, points: Points, ends: &Ends) -> Vec<f64> {
    beside_ends(unit, points, ends, |real| {
        let count = (0.8 * mass(real).cbrt()).round().clamp(2.0, DEFAULT_BINS);
        with_tails(unit, real, edges(unit, real, count as usize, true))
    })
}

/// The edges of `count` bins, and of one more for each code and open end.
pub fn counted(unit: Unit, points: Points, ends: &Ends, count: usize) -> Vec<f64> {
    beside_ends(unit, points, ends, |real| edges(unit, real, count, false))
}

/// The edges of a bin for each point that the `ends` leave.
pub fn single(unit: Unit, points: Points, ends: &Ends) -> Vec<f64> {
    beside_ends(unit, points, ends, |real| real[1..].iter().map(|point| point.low).collect())
}

fn beside_ends(unit: Unit, points: Points, ends: &Ends, of_closed: impl Fn(Points) -> Vec<f64>) -> Vec<f64> {
    let &Ends { codes, closed } = ends;
    let below = points.iter().take_while(|point| codes.contains(&point.low)).count();
    let (low, high) = codes.split_at(below);
    let real = &points[below..points.len() - high.len()];
    // Zero reads best, unless a negative value that is real could then fall in a code's bin.
    let first = low.last().map(|&code| if real[0].low < 0.0 { unit.after(code).min(real[0].low) } else { 0.0 });
    let inner = Some(within(real, closed)).filter(|inner| !inner.is_empty()).map(of_closed).unwrap_or_default();
    let is_inside = |edge: &f64| real[0].low < *edge && *edge <= real[real.len() - 1].high;
    let of_real = [closed.low].into_iter().chain(inner).chain([closed.high]).filter(is_inside);
    low.iter().skip(1).copied().chain(first).chain(of_real).chain(high.iter().copied()).dedup().collect()
}

pub fn mass(points: Points) -> f64 {
    points.iter().map(|point| point.mass).sum()
}

pub fn within(points: Points, interval: Interval) -> Points {
    let before = |edge: f64| points.partition_point(|point| point.low < edge);
    &points[before(interval.low)..before(interval.high)]
}

/// Edges for bins of about equal mass. A heavy point has a bin of its own, which is one of the
/// `count` unless they `may_add` to it.
fn edges(unit: Unit, points: Points, count: usize, may_add: bool) -> Vec<f64> {
    let total = mass(points);
    let heavy = (total / count.max(5) as f64).max(4.0 * total / points.len() as f64) * (1.0 - 1e-9);
    let is_heavy = |point: &Bucket| may_add && point.mass >= heavy && point.is_point();
    let runs: Vec<Points> = points.chunk_by(|a, b| !is_heavy(a) && !is_heavy(b)).collect();
    let light: f64 = points.iter().filter(|point| !is_heavy(point)).map(|point| point.mass).sum();
    // What heavy points leave over still deserves a few bins, since that is where values vary.
    let light_bins = (count as f64 * light / total).max(count as f64 / 2.0);

    let mut edges = Vec::new();
    for (index, &run) in runs.iter().enumerate() {
        if index > 0 {
            edges.push(if is_heavy(&run[0]) {
                run[0].low
            } else {
                unit.after(runs[index - 1][0].high).min(run[0].low)
            });
        }
        if !is_heavy(&run[0]) && light > 0.0 {
            cut(unit, run, (light_bins * mass(run) / light + 1e-9).round() as usize, &mut edges);
        }
    }
    edges
}

fn cut(unit: Unit, mut points: Points, count: usize, edges: &mut Vec<f64>) {
    let mut rest = mass(points);
    for remaining in (2..=count).rev() {
        let Some(edge) = edge_after(unit, points, rest / remaining as f64, SLACK) else { return };
        let (bin, after) = points.split_at(points.partition_point(|point| point.low < edge));
        edges.push(edge);
        (rest, points) = (rest - mass(bin), after);
    }
}

/// A round edge with some point on either side, and with the `goal` of mass below it but for this
/// part of the smaller side.
pub fn edge_after(unit: Unit, points: Points, goal: f64, slack: f64) -> Option<f64> {
    let last = points.len().checked_sub(1).filter(|&last| last > 0)?;
    // How many points to put below the edge so that their mass comes nearest to `wanted`.
    let below = |wanted: f64| {
        let middles =
            points.iter().scan(0.0, |sum, point| Some(std::mem::replace(sum, *sum + point.mass) + point.mass / 2.0));
        middles.take_while(|&middle| middle < wanted * (1.0 + 1e-9)).count().clamp(1, last)
    };
    let (slack, ideal) = (slack * goal.min(mass(points) - goal).max(0.0), points[below(goal)].low);
    let edge = roundest(unit, points[below(goal - slack) - 1].high, ideal, points[below(goal + slack)].low);
    let is_clear = points[points.partition_point(|point| point.low < edge) - 1].high < edge;
    Some(if is_clear { edge } else { ideal })
}

/// Splits the outer bins, whose values differ most, if they have the rows for it.
fn with_tails(unit: Unit, points: Points, edges: Vec<f64>) -> Vec<f64> {
    let tail = |interval: Interval, share: f64| {
        let bin = within(points, interval);
        edge_after(unit, bin, share * mass(bin), SLACK).filter(|_| TAIL * mass(bin) >= TAIL_ROWS * (1.0 - 1e-9))
    };
    let low = edges.first().and_then(|&high| tail(Interval { high, ..Interval::ALL }, TAIL));
    let high = edges.last().and_then(|&low| tail(Interval { low, ..Interval::ALL }, 1.0 - TAIL));
    low.into_iter().chain(edges).chain(high).collect()
}

/// The roundest edge above `low` and up to `high`, and of those the nearest to `ideal`.
pub fn roundest(unit: Unit, low: f64, ideal: f64, high: f64) -> f64 {
    let nearest = |around: [Option<f64>; 2]| {
        let fitting = around.into_iter().flatten().filter(|edge| low < *edge && *edge <= high);
        fitting.min_by(|a, b| (a - ideal).abs().total_cmp(&(b - ideal).abs()))
    };
    if unit == Unit::Day {
        let date = civil_date(ideal as i32);
        let starts = [(date.first_of_year(), date.last_of_year()), (date.first_of_month(), date.last_of_month())];
        let around = |(first, last): (_, jiff::civil::Date)| {
            nearest([Some(first), last.tomorrow().ok()].map(|day| Value::date(day?).point()))
        };
        return starts.into_iter().find_map(around).unwrap_or(ideal);
    }
    let top = low.abs().max(high.abs()).log10().ceil() as i32;
    let steps = (top - 15..=top).rev().flat_map(|exponent| [(10.0, exponent - 1), (5.0, exponent - 1)]);
    let multiples = |(step, exponent): (f64, i32)| {
        let below = (ideal / 10f64.powi(exponent) / step).floor();
        // Parsing gives the float that is nearest to the decimal, which multiplying may miss.
        nearest([below, below + 1.0].map(|multiple| format!("{}e{exponent}", multiple * step).parse().ok()))
    };
    steps.into_iter().find_map(multiples).unwrap_or(ideal) + 0.0
}
