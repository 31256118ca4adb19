//! The arithmetic of the bounds, on masses that may have sampling error.
//!
//! The lesser of two noisy masses is too small on average, and the greater too large. Over many thin
//! cells that does not cancel, so each such choice is moved outward by what it may have gained from noise.

use std::iter::Sum;

/// The logistic curve with this slope is near the normal distribution's.
const SLOPE: f64 = 1.7;
/// In standard errors, the correction of a choice between equal masses. Its bias is 0.4, and noise
/// makes equal masses look unequal, so that they get only part of this.
const CORRECTION: f64 = 0.65;

/// A share of all rows.
#[derive(Clone, Copy, Default)]
pub struct Mass {
    pub value: f64,
    pub variance: f64,
}

impl Mass {
    pub fn exact(value: f64) -> Self {
        Self { value, variance: 0.0 }
    }

    fn times(self, factor: f64) -> Self {
        Self { value: factor * self.value, variance: factor * factor * self.variance }
    }

    /// On average no less than the lesser of the true masses.
    fn min(self, other: Self) -> Self {
        let (value, error) = (self.value.min(other.value), (self.variance + other.variance).sqrt());
        if error == 0.0 {
            return Self::exact(value);
        }
        let own = 1.0 / (1.0 + (SLOPE * (self.value - other.value) / error).exp());
        Self {
            value: value + 4.0 * own * (1.0 - own) * CORRECTION * error,
            variance: own * self.variance + (1.0 - own) * other.variance,
        }
    }

    /// On average no more than the greater.
    fn max(self, other: Self) -> Self {
        self.times(-1.0).min(other.times(-1.0)).times(-1.0)
    }
}

impl Sum for Mass {
    fn sum<I: Iterator<Item = Self>>(masses: I) -> Self {
        masses.fold(Self::default(), |a, b| Self { value: a.value + b.value, variance: a.variance + b.variance })
    }
}

/// What one side has in a cell of the links. A hit meets its part of the evidence and of the event,
/// and a miss only that of the evidence.
#[derive(Clone, Copy)]
pub struct Side {
    pub met: Mass,
    pub hit: Mass,
    pub miss: Mass,
}

/// The fewest hits, the most hits, the fewest misses and the most misses, in the cells so far.
#[derive(Default)]
pub struct Extremes {
    sums: [Mass; 4],
    /// Of their squares, each divided by the mass of its cell; and of those masses.
    squares: [f64; 4],
    mass: f64,
}

/// What sampling error the bounds allow for, beside that of each [`Mass`].
#[derive(Default)]
pub struct Sampling {
    /// In standard errors.
    pub reach: f64,
    /// The share of one row: in the smallest side, and among those that give the cells their masses.
    pub side_row: f64,
    pub link_row: f64,
}

impl Extremes {
    /// The weights are the parts of the cell that the terms on the links leave: those of the evidence,
    /// and those of the event as well.
    pub fn add(&mut self, mass: f64, [weight, hit_weight]: [f64; 2], sides: &[Side]) {
        let is_part = |own: &Mass| own.variance > 0.0 || own.value < mass;
        let most = |all: &mut dyn Iterator<Item = Mass>| all.filter(is_part).reduce(Mass::min);
        let least = |all: &mut dyn Iterator<Item = Mass>| {
            let overlap = |a: Mass, b: Mass| [a, b, Mass::exact(-mass)].into_iter().sum::<Mass>().max(Mass::default());
            all.filter(is_part).reduce(overlap).unwrap_or(Mass::exact(mass))
        };
        let (met, hit) = (|| sides.iter().map(|side| side.met), || sides.iter().map(|side| side.hit));
        let missing = sides.iter().enumerate().filter(|(_, side)| side.miss.value > 0.0 || side.miss.variance > 0.0);
        let forced_miss = |(place, side): (usize, &Side)| {
            least(&mut met().enumerate().map(|(other, met)| if other == place { side.miss } else { met }))
        };
        let least_missed = missing.clone().map(forced_miss).reduce(Mass::max).unwrap_or_default();
        // Where a side's misses are the only ones, they lie within what it meets in any case.
        let only = missing.clone().next().filter(|_| missing.clone().count() == 1).map(|(place, _)| place);
        let others = met().enumerate().filter(|(place, _)| Some(*place) != only).map(|(_, met)| met);
        let most_missed = match missing.clone().next() {
            Some(_) => {
                let sum: Mass = missing.map(|(_, side)| side.miss).sum();
                most(&mut others.chain([if only.is_some() { sum } else { sum.min(Mass::exact(mass)) }]))
            }
            None => Some(Mass::default()),
        };
        let whole = |part: Option<Mass>| part.unwrap_or(Mass::exact(mass));
        let mut own = [least(&mut hit()), whole(most(&mut hit())), least_missed, whole(most_missed)]
            .map(|own| own.times(hit_weight));
        // The event's terms on the links turn the rest of the weight into misses.
        if weight > hit_weight {
            for (own, met) in own[2..].iter_mut().zip([least(&mut met()), whole(most(&mut met()))]) {
                *own = [*own, met.times(weight - hit_weight)].into_iter().sum();
            }
        }
        for ((sum, square), own) in self.sums.iter_mut().zip(&mut self.squares).zip(own) {
            *sum = [*sum, own].into_iter().sum();
            *square += own.value * own.value / mass;
        }
        self.mass += mass;
    }

    /// The least and the greatest share of hits among hits and misses.
    pub fn range(&self, Sampling { reach, side_row, link_row }: &Sampling) -> (f64, f64) {
        let ends = |place: usize| {
            let Mass { value, variance } = self.sums[place];
            let between = (self.squares[place] - value * value / self.mass).max(0.0);
            let variance = variance + if *link_row > 0.0 { between * link_row } else { 0.0 };
            // As in Wilson's interval, a mass that no row shows may yet be that of a few.
            let unseen = reach * side_row / 2.0;
            let above = unseen + (variance + unseen * unseen).sqrt();
            ((value - reach * variance.sqrt()).max(0.0), (value + reach * above).max(0.0))
        };
        let (fewest_hits, most_hits, fewest_misses, most_misses) = (ends(0).0, ends(1).1, ends(2).0, ends(3).1);
        let share = |hits: f64, misses: f64, otherwise: f64| {
            if hits + misses > 0.0 { (hits / (hits + misses)).clamp(0.0, 1.0) } else { otherwise }
        };
        let can_hit = most_hits > 0.0 || most_misses == 0.0;
        (
            share(fewest_hits, most_misses, f64::from(most_hits > 0.0)),
            share(most_hits, fewest_misses, f64::from(can_hit)),
        )
    }
}
