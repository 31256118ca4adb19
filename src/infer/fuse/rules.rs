//! Which donors a recipient's links rule out.

use super::Row;
use super::pool::Pool;
use crate::error::Result;
use crate::infer::engine::Engine;
use crate::infer::sample::facts::{self, chance, gaps, ordered_groups};
use fixedbitset::FixedBitSet;
use itertools::Itertools;
use std::cmp::Ordering;

/// A larger pair of a link and a variable rules nothing out.
const MOST_CELLS: usize = 1 << 24;
/// The donors at each end of a number whose spread tells how far beyond it values may go. With an
/// exponential tail, a recipient like the donors goes further once in so many times their number.
const TAIL: usize = 100;

pub struct Rules {
    /// For each link, its groups that lie outside what the donors' relation covers, and the least
    /// and the greatest point that it covers. The groups at the ends of a model are open.
    outside: Vec<(FixedBitSet, [f64; 2])>,
    /// A link, the place of a variable, the variable's size, and the cells of their table that are ruled out.
    pairs: Vec<(usize, usize, usize, FixedBitSet)>,
    /// For each variable, the state of each donor.
    states: Vec<Vec<u16>>,
    /// A link, the place of a variable's points, and how the link's value never compared with the variable's.
    orders: Vec<(usize, usize, Ordering)>,
    look_ups: Vec<LookUp>,
    /// The donors, in the order of their states in the variables of the look-ups.
    by_look_ups: Vec<u32>,
}

/// A link that determines a variable.
struct LookUp {
    link: usize,
    /// That of the variable.
    place: usize,
    /// For each group of the link, the state that goes with it.
    states: Vec<Option<u16>>,
}

impl LookUp {
    /// The donors go before the model, since they may be newer.
    fn new(engine: &mut Engine, pool: &Pool, [own, place]: [usize; 2], given: &[u16]) -> Result<Self> {
        let (link, variable) = (pool.links[own], pool.variables[place]);
        let (axis, width) = (engine.network.groupings().finest(link), engine.network.sizes()[variable]);
        let mut states = vec![None; engine.network.groupings().sizes[axis]];
        if let Some(table) = facts::counted(engine, [axis, variable])? {
            for (state, rows) in states.iter_mut().zip(table.values().chunks(width)) {
                *state = rows.iter().positions(|&rows| rows >= facts::NO_ROWS).exactly_one().ok().map(|own| own as u16);
            }
        }
        let seen = pool.groups[own].iter().zip(given).filter(|(group, _)| **group != Row::UNKNOWN).unique();
        for (&group, seen) in seen.into_group_map() {
            states[usize::from(group)] = seen.into_iter().exactly_one().ok().copied();
        }
        Ok(Self { link, place, states })
    }

    #[inline]
    fn state(&self, row: &Row) -> Option<u16> {
        *self.states.get(usize::from(row.groups[self.link]))?
    }
}

impl Rules {
    /// `shares` has those of the model for the finest groups of each link, if it has margins.
    pub fn new(engine: &mut Engine, pool: &Pool, shares: &[Vec<f64>]) -> Result<Self> {
        let (network, mut orders, mut look_ups) = (&engine.network.clone(), Vec::new(), Vec::new());
        let states =
            (0..pool.variables.len()).map(|place| pool.states(network, pool.links.len() + place)).collect_vec();
        let (mut outside, mut pairs, donors) = (Vec::new(), Vec::new(), pool.size() as f64);
        let tally = |codes: &[u16], size: usize| {
            let mut counts = vec![0.0; size];
            codes.iter().for_each(|&code| counts.get_mut(usize::from(code)).into_iter().for_each(|own| *own += 1.0));
            counts
        };
        for (place, &link) in pool.links.iter().enumerate() {
            let (variable, size) =
                (&network.variables()[link], network.groupings().sizes[network.groupings().finest(link)]);
            let (counts, known) = (tally(&pool.groups[place], size), size - usize::from(variable.nullable));
            let ordered = ordered_groups(network, network.groupings().finest(link));
            // A gap between two numbers that donors do have is only a coarser way to record them.
            let ends = counts[..ordered].iter().positions(|&count| count > 0.0).minmax().into_option();
            let is_beyond =
                |group: usize| counts[group] == 0.0 && ends.is_none_or(|(low, high)| group < low || group > high);
            let expect = |group: usize| shares.get(place).map_or(0.0, |own| own[group] * donors);
            let uncovered = FixedBitSet::from_iter(gaps(known, ordered, is_beyond, expect));
            outside.push((uncovered, reach(&pool.points[place])));

            for (other, (&given, states)) in pool.variables.iter().zip(&states).enumerate() {
                crate::interrupt::check();
                if network.model().margins.as_ref().is_some_and(|all| all.look_ups.contains(&(link, given))) {
                    look_ups.push(LookUp::new(engine, pool, [place, other], states)?);
                }
                let column = pool.links.len() + other;
                orders.extend(never(&pool.points[place], &pool.points[column]).map(|never| (link, column, never)));
                let width = network.sizes()[given];
                if size * width > MOST_CELLS {
                    continue;
                }
                let cell = |(&group, &state): (&u16, &u16)| usize::from(group) * width + usize::from(state);
                let cells =
                    pool.groups[place].iter().zip(states).filter(|(group, _)| **group != Row::UNKNOWN).map(cell);
                let (seen, mut ruled_out) = (FixedBitSet::from_iter(cells), FixedBitSet::new());
                for (state, rows) in tally(states, width).into_iter().enumerate().filter(|(_, rows)| *rows > 0.0) {
                    let scale = chance(network, [link, given], rows, donors);
                    let is_empty = |group: usize| !seen.contains(group * width + state);
                    let found = gaps(size, ordered, is_empty, |group| counts[group] * scale);
                    ruled_out.extend(found.into_iter().map(|group| group * width + state));
                }
                pairs.extend((!ruled_out.is_clear()).then_some((link, other, width, ruled_out)));
            }
        }
        let key = |donor: u32| {
            let states = &states;
            look_ups.iter().map(move |own: &LookUp| states[own.place][donor as usize])
        };
        let by_look_ups = (0..pool.size() as u32).sorted_by(|&a, &b| key(a).cmp(key(b))).collect();
        Ok(Self { outside, pairs, states, orders, look_ups, by_look_ups })
    }

    /// A link by which the donors' relation has nobody like the row.
    pub fn outside(&self, pool: &Pool, row: &Row) -> Option<usize> {
        pool.links.iter().zip(&self.outside).find_map(|(&link, (groups, [low, high]))| {
            let point = row.points[link];
            (groups.contains(row.groups[link].into()) || point < *low || point > *high).then_some(link)
        })
    }

    /// An item for each rule that a donor would break for a recipient.
    #[inline]
    pub fn broken(&self, pool: &Pool, row: &Row, donor: u32) -> impl Iterator<Item = ()> {
        let state = move |place: usize| self.states[place][donor as usize];
        let look_ups = self.look_ups.iter().filter(move |own| own.state(row).is_some_and(|it| it != state(own.place)));
        let pairs = self.pairs.iter().filter(move |(link, place, width, ruled_out)| {
            ruled_out.contains(usize::from(row.groups[*link]) * width + usize::from(state(*place)))
        });
        let orders = self.orders.iter().filter(move |&&(link, place, never)| {
            row.points[link].partial_cmp(&pool.points[place][donor as usize]) == Some(never)
        });
        look_ups.map(drop).chain(pairs.map(drop)).chain(orders.map(drop))
    }

    /// The donors that have what a recipient's links determine, up to the first link that it lacks.
    pub fn looked_up(&self, row: &Row) -> &[u32] {
        let wanted = || self.look_ups.iter().map_while(|own| Some((own.place, own.state(row)?)));
        let compare = |&donor: &u32| {
            wanted().map(|(place, _)| self.states[place][donor as usize]).cmp(wanted().map(|(_, state)| state))
        };
        let all = &self.by_look_ups;
        &all[all.partition_point(|own| compare(own).is_lt())..all.partition_point(|own| compare(own).is_le())]
    }
}

/// The range of the `points`, widened at each end by the spread of its [`TAIL`], and by at least one step.
fn reach(points: &[f64]) -> [f64; 2] {
    let sorted = points.iter().copied().filter(|point| point.is_finite()).sorted_by(f64::total_cmp).collect_vec();
    let beyond = |inwards: &mut dyn Iterator<Item = &f64>| {
        let end = inwards.next()?;
        Some(2.0 * end - inwards.skip(TAIL.min(sorted.len() / 2)).find(|&point| point != end)?)
    };
    [beyond(&mut sorted.iter()).unwrap_or(f64::NEG_INFINITY), beyond(&mut sorted.iter().rev()).unwrap_or(f64::INFINITY)]
}

/// How the `first` value of a donor never compares with its `second`, though many would by chance.
fn never(first: &[f64], second: &[f64]) -> Option<Ordering> {
    let known = || first.iter().zip(second).filter(|(a, b)| !a.is_nan() && !b.is_nan());
    let is_absent = |side: &Ordering| known().all(|(a, b)| a.partial_cmp(b) != Some(*side));
    let side = [Ordering::Less, Ordering::Greater].into_iter().filter(is_absent).exactly_one().ok()?;
    let sorted = known().map(|(_, b)| *b).sorted_by(f64::total_cmp).collect_vec();
    let by_chance = |a: &f64| match side {
        Ordering::Less => sorted.len() - sorted.partition_point(|b| b <= a),
        _ => sorted.partition_point(|b| b < a),
    };
    let pairs: usize = known().map(|(a, _)| by_chance(a)).sum();
    (pairs as f64 >= facts::EXPECTED_ROWS * sorted.len() as f64).then_some(side)
}
