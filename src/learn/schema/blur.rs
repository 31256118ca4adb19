//! Under `min_count`, hides the values of a scale that few rows have. The bins and pieces are made
//! from what is left: common values, and ranges between round numbers. All masses are real rows.

use super::edges::{mass, roundest, within};
use crate::data::bins::{Bins, Unit};
use crate::data::sketch::Bucket;
use crate::learn::disclosure::MinCount;
use itertools::Itertools;

#[derive(Clone, Copy)]
pub struct Blur {
    pub unit: Unit,
    pub min_count: MinCount,
    /// Of the variable. They may hold the same people, so it takes the rows of `min_count` for each.
    pub columns: usize,
}

impl Blur {
    pub fn is_enough(self, rows: f64) -> bool {
        !self.min_count.is_thin(rows / self.columns as f64)
    }

    fn is_common(self, value: &Bucket) -> bool {
        value.is_point() && self.is_enough(value.mass)
    }

    /// How many of the first `values` it takes to have enough rows.
    fn enough<'a>(self, values: impl IntoIterator<Item = &'a Bucket>) -> Option<usize> {
        let mut rows = 0.0;
        let last = values.into_iter().position(|value| {
            rows += value.mass;
            self.is_enough(rows)
        });
        last.map(|last| last + 1)
    }

    /// A round number above `low` and up to `high`.
    fn between(self, low: f64, high: f64) -> f64 {
        let middle = low.midpoint(high);
        roundest(self.unit, low, if self.unit.is_whole() { middle.ceil() } else { middle }, high)
    }

    /// A common value or a round number, with enough rows at it or beyond. `inward` begins at that end.
    fn cap(self, inward: &[&Bucket]) -> Option<f64> {
        let (tail, rest) = inward.split_at(self.enough(inward.iter().copied())?);
        let near = &inward[tail.len() - 1..tail.len() + self.enough(rest.iter().copied()).unwrap_or(rest.len())];
        let (outer, inner) = (near[0], near[near.len() - 1]);
        let common = near.iter().find(|value| self.is_common(value)).map(|value| value.low);
        let round = || self.between(outer.high.min(inner.high), outer.low.max(inner.low));
        common.or_else(|| (near.len() > 1).then(round))
    }

    /// The values with each tail moved to its cap. If they are too few for two caps, they are all one number.
    pub fn capped(self, values: &[Bucket]) -> Vec<Bucket> {
        let (low, high) = (self.cap(&values.iter().collect_vec()), self.cap(&values.iter().rev().collect_vec()));
        let Some((low, high)) = low.zip(high).filter(|(low, high)| low < high) else {
            return vec![Bucket::point(low.or(high).unwrap_or(0.0), mass(values))];
        };
        let (below, above) =
            (values.partition_point(|own| own.low <= low), values.partition_point(|own| own.high < high));
        let (first, last) = (mass(&values[..below]), mass(&values[above.max(below)..]));
        [&[Bucket::point(low, first)], &values[below..above.max(below)], &[Bucket::point(high, last)]].concat()
    }

    /// The nearest point of the scale above or below another.
    fn beside(self, point: f64, is_above: bool) -> f64 {
        let step = if is_above { self.unit.step() } else { -self.unit.step() };
        let next = self.unit.round(point + step);
        if is_above { next.max(point.next_up()) } else { next.min(point.next_down()) }
    }

    /// Values from `low` to `high`, none of them common, as ranges with enough rows. Nothing if they are too few.
    fn ranges(self, mut values: &[Bucket], mut low: f64, high: f64) -> Vec<Bucket> {
        let mut ranges = Vec::new();
        while let Some(first) = self.enough(values) {
            // A cut may lie anywhere among enough rows, so it says little about any of them.
            let second = self.enough(&values[first..]).map(|more| first + more);
            let second = second.filter(|&end| self.enough(&values[end..]).is_some());
            let cut = second.map(|end| self.between(values[first - 1].high, values[end].low));
            let (own, rest) = values.split_at(values.partition_point(|own| cut.is_none_or(|cut| own.low < cut)));
            let high = cut.map_or(high, |cut| self.beside(cut, false)).max(low);
            let mut sum = Bucket { mass: 0.0, ..own[0] };
            own.iter().for_each(|value| sum.absorb(value));
            ranges.push(Bucket { low, mean: sum.mean.clamp(low, high), high, mass: sum.mass });
            (values, low) = (rest, cut.unwrap_or(low));
        }
        ranges
    }

    /// Some [capped](Self::capped) values between `edges` as common ones and ranges. The few that are
    /// neither are left out, and are later counted with a neighbour.
    pub fn blurred(self, values: &[Bucket], edges: &[f64]) -> Vec<Bucket> {
        let bin = |value: &Bucket| edges.partition_point(|&edge| edge <= value.low);
        let stands = |at: usize| at == 0 || at + 1 == values.len() || self.is_common(&values[at]);
        let (mut blurred, places) = (Vec::new(), (0..values.len()).collect_vec());
        for run in places.chunk_by(|&a, &b| !stands(a) && !stands(b) && bin(&values[a]) == bin(&values[b])) {
            let (first, last, own) = (run[0], run[run.len() - 1], bin(&values[run[0]]));
            if stands(first) {
                blurred.push(values[first]);
                continue;
            }
            let (before, after) = (&values[first - 1], &values[last + 1]);
            let low = if bin(before) == own { self.beside(before.high, true) } else { edges[own - 1] };
            let end = if bin(after) == own { after.low } else { edges[own] };
            blurred.extend(self.ranges(&values[first..=last], low, self.beside(end, false).max(low)));
        }
        blurred
    }

    /// Drops edges until every bin has some of the blurred `values`, and gives those.
    pub fn merge(self, bins: &mut Bins, values: &[Bucket]) -> Vec<Bucket> {
        let blurred = self.blurred(values, &bins.edges);
        let firsts = blurred.iter().map(|value| bins.bin_of(value.low)).dedup().skip(1);
        bins.edges = firsts.map(|bin| bins.edges[bin - 1]).collect();
        blurred
    }

    /// Makes the shares of the pieces those of their rounded rows.
    pub fn round(self, bins: &mut Bins, blurred: &[Bucket]) {
        for pieces in &mut bins.pieces {
            let mut rows = 0.0;
            for piece in pieces.iter_mut() {
                rows += self.min_count.round(mass(within(blurred, piece.interval()))).max(1.0);
                piece.cumulative = rows;
            }
            pieces.iter_mut().for_each(|piece| piece.cumulative /= rows);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(500) })]

        #[test]
        fn every_range_has_enough_rows(
            rows in prop::collection::btree_map(-300..300i32, 1..9u8, 1..80),
            edges in prop::collection::btree_set(-400..400i32, 0..6),
            least in 2..15i32,
        ) {
            let values = rows.iter().map(|(&value, &rows)| Bucket::point(value.into(), rows.into())).collect_vec();
            let blur = Blur { unit: Unit::Decimals(0), min_count: MinCount::new(least).unwrap(), columns: 1 };
            let mut bins = Bins { unit: blur.unit, edges: edges.into_iter().map(f64::from).collect(), pieces: Vec::new() };
            let blurred = blur.merge(&mut bins, &blur.capped(&values));
            prop_assert!(blurred.is_sorted_by(|a, b| a.high < b.low));
            let (low, high) = (blurred[0].low, blurred[blurred.len() - 1].high);
            for range in &blurred {
                let inside = values.iter().filter(|own| (range.low..=range.high).contains(&own.low.clamp(low, high)));
                prop_assert!(inside.map(|own| own.mass).sum::<f64>() >= mass(&values).min(least.into()));
                prop_assert_eq!(bins.bin_of(range.low), bins.bin_of(range.high));
            }
        }
    }
}
