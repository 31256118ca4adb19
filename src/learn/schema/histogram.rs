//! The finer histogram under the bins of a scale.

use super::{calendar, edges};
use crate::data::bins::{Bins, Piece, Unit};
use crate::data::sketch::Bucket;
use crate::data::variable::OpenEnd;
use crate::learn::spec::Period;
use itertools::Itertools;

/// A scale of up to so many values has a piece for each.
const EXACT_VALUES: usize = 512;
/// Otherwise a piece has at most about this part of all rows, or is one value.
const SHARE: f64 = 1.0 / 128.0;
/// No piece spans one of so many widest gaps. In a long tail, that leaves each value by itself.
const GAPS: usize = 64;
/// Dates that span up to so many months have no piece in two of them.
const MONTHS: f64 = 1200.0;

/// For each bin, its pieces. Within a bin, values follow the `population` if it has any there.
pub fn pieces(bins: &Bins, all: &[Bucket], population: Option<&[Bucket]>, open_ends: &[OpenEnd]) -> Vec<Vec<Piece>> {
    let starts = starts(bins, all, open_ends);
    let of_bin = |bin: usize| {
        let interval = bins.interval(bin);
        let (first, own) = (all.partition_point(|value| value.low < interval.low), edges::within(all, interval));
        if own.is_empty() {
            let point = if interval.low.is_finite() {
                interval.low
            } else {
                interval.high.next_down().clamp(f64::MIN, f64::MAX)
            };
            return vec![Piece { low: point, mean: point, high: point, cumulative: 1.0 }];
        }
        let counted = population
            .map(|values| edges::within(values, interval))
            .filter(|values| edges::mass(values) > 0.0)
            .unwrap_or(own);
        let (mut pieces, mut rest) = (Vec::<Piece>::new(), counted);
        let ends = (0..=own.len()).filter(|&at| at == 0 || at == own.len() || starts[first + at]);
        for (start, end) in ends.tuple_windows() {
            let (low, high) = (own[start].low, own[end - 1].high);
            let mut sum = Bucket { low, mean: low, high, mass: 0.0 };
            let inside = rest.split_off(..rest.partition_point(|value| value.low <= high)).unwrap_or_default();
            inside.iter().for_each(|value| sum.absorb(value));
            let cumulative = pieces.last().map_or(0.0, |last| last.cumulative) + sum.mass;
            pieces.push(Piece { low, mean: sum.mean.clamp(low, high), high, cumulative });
        }
        let total = pieces[pieces.len() - 1].cumulative;
        pieces.iter_mut().for_each(|piece| piece.cumulative = if total > 0.0 { piece.cumulative / total } else { 1.0 });
        pieces
    };
    (0..=bins.edges.len()).map(of_bin).collect()
}

/// Whether each value is the first of a piece.
fn starts(bins: &Bins, all: &[Bucket], open_ends: &[OpenEnd]) -> Vec<bool> {
    let mut starts = vec![all.len() <= EXACT_VALUES; all.len() + 1];
    let place = |edge: f64| all.partition_point(|value| value.low < edge);
    let alone = open_ends.iter().flat_map(|end| [end.point, end.point.next_up()]);
    bins.edges.iter().copied().chain(alone).map(place).chain([0, all.len()]).for_each(|at| starts[at] = true);
    let gap = |at: usize| all[at].low - all[at - 1].high;
    let widest = (1..all.len())
        .filter(|&at| gap(at) > 1.5 * bins.unit.step())
        .k_largest_by(GAPS, |&a, &b| gap(a).total_cmp(&gap(b)).then(a.cmp(&b)));
    widest.for_each(|at| starts[at] = true);
    if bins.unit == Unit::Day {
        let period = if all[all.len() - 1].high - all[0].low <= 31.0 * MONTHS { Period::Month } else { Period::Year };
        (1..all.len()).for_each(|at| starts[at] |= calendar::around(period, all[at].low).0 > all[at - 1].high);
    }

    let most = SHARE * edges::mass(all);
    let mut runs = starts.iter().positions(|&is_start| is_start).tuple_windows::<(_, _)>().collect_vec();
    while let Some((start, end)) = runs.pop() {
        let (run, mass) = (&all[start..end], edges::mass(&all[start..end]));
        let Some(edge) = (mass > most).then(|| edges::edge_after(bins.unit, run, mass / 2.0, 0.75)).flatten() else {
            continue;
        };
        // A round value has a piece to itself, so that both `>` and `>=` it are exact.
        let at = place(edge);
        let after = at + usize::from(all[at].high == edge && bins.unit != Unit::Day);
        (starts[at], starts[after]) = (true, true);
        runs.extend([(start, at), (after, end)]);
    }
    starts
}
