//! Draws rows that are too wide for a table, and still meet the margins.
//!
//! Variables are drawn in the network's order, each from its own table times a factor for every earlier
//! variable whose pair with it would otherwise be missed. The factors are raked on a batch of trial
//! rows, which is drawn along the way.

use super::facts::{self, zeros};
use crate::data::table::Table;
use crate::error::Result;
use crate::infer::adjust::{across, needs_pieces};
use crate::infer::draw::pick;
use crate::infer::engine::Engine;
use crate::network::Network;
use fixedbitset::FixedBitSet;
use itertools::{Itertools, izip};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

/// The least and the most trial rows. Between them, they are a part of the rows to draw.
pub const TRIAL_ROWS: (usize, usize) = (4_000, 64_000);
/// A variable meets its most related pairs, one for so many trial rows, so that a small sample is quick.
const ROWS_FOR_A_PAIR: usize = 128;
/// The most trial rows times states times pairs, in one sweep over all variables.
const WORK: usize = 600_000_000;
/// The most cells of the trial rows' shares, and of all factors.
const MOST_CELLS: usize = 1 << 23;
/// The least and the most sweeps. With few trial rows, more would fit those rows and miss fresh ones.
const SWEEPS: (usize, usize) = (2, 8);
/// A pair is left alone while no cell is off by this share of all rows, or by so many standard errors.
const TOLERANCE: f32 = 0.001;
const CLEAR: f32 = 4.0;
/// So many rows, of the relation or of the trial if it has fewer, are added to each cell on both sides,
/// so that a thin one is not copied.
const SMOOTHING: f32 = 0.5;
/// In place of zero, so that a row which no state fits still gets one.
const TRACE: f32 = 1e-20;

struct Step {
    variable: usize,
    /// An earlier axis, with a row of factors for each of its groups.
    factors: Vec<(usize, Vec<f32>)>,
    /// An earlier axis, with the rows of each of its groups in each of this variable's pieces.
    guide: Option<(usize, Vec<f32>)>,
}

pub struct Chain(Vec<Step>);

/// A pair that a step is to meet.
struct Goal {
    axis: usize,
    /// The rows of each cell, and those of each group of the axis.
    counts: Vec<f32>,
    totals: Vec<f32>,
    factors: Vec<f32>,
}

impl Goal {
    fn new(engine: &mut Engine, axis: usize, variable: usize) -> Result<Option<(Self, f64)>> {
        let network = engine.network.clone();
        let (table, zeros) = match across::completed(engine, [axis, variable])? {
            Some(pair) => (in_rows(&network, [axis, variable], pair.cells.clone()), FixedBitSet::new()),
            None => {
                let Some(table) = facts::counted(engine, [axis, variable])? else { return Ok(None) };
                let zeros = zeros(&network, &table);
                (table, zeros)
            }
        };
        let counts = table.values().iter().map(|&count| count as f32).collect_vec();
        let totals = counts.chunks(network.sizes()[variable]).map(|row| row.iter().sum()).collect();
        let factors = (0..counts.len()).map(|cell| if zeros.contains(cell) { TRACE } else { 1.0 }).collect();
        Ok(Some((Self { axis, counts, totals, factors }, strength(&table))))
    }

    /// The pairs of `variable` with the `most` related of the `others`, and those that rule cells out. The most related is last.
    fn strongest(engine: &mut Engine, others: &[usize], variable: usize, most: usize) -> Result<Vec<Self>> {
        // A pair across relations is slow to complete, so that waits until it is chosen.
        let mut ranked = Vec::new();
        for &other in others {
            match if others.len() > most { across::rough(engine, [other, variable])? } else { None } {
                Some(shares) => {
                    ranked.push((strength(&in_rows(&engine.network, [other, variable], shares)), other, None))
                }
                None => ranked.extend(Self::new(engine, other, variable)?.map(|(goal, own)| (own, other, Some(goal)))),
            }
        }
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (weak, mut goals) = (ranked.len().saturating_sub(most), Vec::new());
        for (rank, (_, other, goal)) in ranked.into_iter().enumerate() {
            goals.extend(match goal {
                None if rank >= weak => Self::new(engine, other, variable)?.map(|(goal, _)| goal),
                goal => goal.filter(|goal| rank >= weak || goal.factors.contains(&TRACE)),
            });
        }
        Ok(goals)
    }

    /// Scales the trial rows' `shares` toward the pair, unless they meet it. Their `groups` are those of its axis.
    fn approach(&mut self, shares: &mut [f32], groups: &[u16]) -> bool {
        let (width, mut changes) = (self.counts.len() / self.totals.len(), vec![0.0; self.counts.len()]);
        for (row, &group) in shares.chunks_exact(width).zip(groups) {
            changes[usize::from(group) * width..].iter_mut().zip(row).for_each(|(sum, share)| *sum += share);
        }
        let (all, mut is_missed) = (self.totals.iter().sum::<f32>(), false);
        for (changes, counts, &total) in izip!(changes.chunks_mut(width), self.counts.chunks(width), &self.totals) {
            let tried: f32 = changes.iter().sum();
            let added = SMOOTHING * (total / tried.max(1.0)).max(1.0);
            for (change, &count) in changes.iter_mut().zip(counts) {
                let expected = if tried > 0.0 { *change / tried * total } else { count };
                let noise = (expected.max(count) + 1.0) * total.max(tried) / tried.max(1.0);
                is_missed |= (count - expected).abs() > (TOLERANCE * all).min(CLEAR * noise.sqrt());
                *change = (count + added) / (expected + added);
            }
        }
        if is_missed {
            self.factors.iter_mut().zip(&changes).for_each(|(factor, change)| *factor *= change);
            scale(shares, groups, &changes, width);
        }
        is_missed
    }
}

/// The `shares` of a pair across relations, as the rows of the smaller side.
fn in_rows(network: &Network, axes: [usize; 2], shares: Vec<f64>) -> Table {
    let ends = axes.map(|axis| across::rows(network, &[network.groupings().variable(axis)]));
    let mut table = Table::dense(network.groupings().scope(axes), shares);
    table.scale(ends[0].min(ends[1]));
    table
}

/// The chi-square statistic beyond chance.
fn strength(pair: &Table) -> f64 {
    let (statistic, freedom) = pair.chi_square();
    statistic - freedom
}

/// Multiplies each row by the factors of its group, and makes it add up to one.
fn scale(shares: &mut [f32], groups: &[u16], factors: &[f32], width: usize) {
    crate::interrupt::check();
    for (row, &group) in shares.chunks_exact_mut(width).zip(groups) {
        multiply(row, &factors[usize::from(group) * width..][..width]);
    }
}

#[inline]
fn multiply(shares: &mut [f32], factors: &[f32]) {
    shares.iter_mut().zip(factors).for_each(|(share, factor)| *share *= factor);
    let scale = shares.iter().sum::<f32>().max(f32::MIN_POSITIVE).recip();
    shares.iter_mut().for_each(|share| *share = (*share * scale).max(1e-17));
}

impl Chain {
    /// The pairs among the `wanted` variables are met, on at most so many trial `rows`.
    pub fn fit(engine: &mut Engine, wanted: &[usize], rows: usize) -> Result<Self> {
        let (network, rng) = (engine.network.clone(), &mut Xoshiro256PlusPlus::seed_from_u64(0));
        let (groupings, mut needed) = (network.groupings(), FixedBitSet::new());
        wanted.iter().for_each(|&variable| needed.union_with(network.ancestors(variable)));
        let states: usize = wanted.iter().map(|&variable| network.sizes()[variable]).sum();
        let related = rows / ROWS_FOR_A_PAIR;
        let rows = rows.min(WORK / (states * wanted.len()).div_ceil(2)).max(TRIAL_ROWS.0);
        // The latest variables are the likeliest to be related, where not all can be afforded.
        let most_goals = (WORK / (rows * states)).max(1);
        let (mut trials, mut steps, mut cells) = (vec![Vec::new(); groupings.sizes.len()], Vec::<Step>::new(), 0);
        for &variable in network.order().iter().filter(|&&own| needed.contains(own)) {
            let (mut step, width) = (Step { variable, factors: Vec::new(), guide: None }, network.sizes()[variable]);
            let mut others = Vec::new();
            let earlier = steps.iter().rev().map(|own| own.variable).filter(|own| wanted.contains(own));
            for other in earlier.take(if wanted.contains(&variable) { 2 * most_goals } else { 0 }) {
                if cells + network.sizes()[other] * width <= MOST_CELLS {
                    others.push(other);
                    cells += network.sizes()[other] * width;
                }
            }
            let mut goals = Goal::strongest(engine, &others, variable, related)?;
            if let Some(nearest) = goals.last().map(|goal| goal.axis) {
                let (axis, finest) = (groupings.finest(nearest), groupings.finest(variable));
                if axis != nearest && needs_pieces(engine, &[variable], nearest)? {
                    goals.extend(Goal::new(engine, axis, variable)?.map(|(goal, _)| goal));
                }
                if finest != variable && needs_pieces(engine, &[axis], variable)? {
                    let table = facts::counted(engine, [axis, finest])?;
                    step.guide = table.map(|own| (axis, own.values().iter().map(|&rows| rows as f32).collect()));
                }
            }
            let raked = if goals.is_empty() {
                Vec::new()
            } else {
                step.rake(&network, goals, &trials, rows.min(MOST_CELLS / width))
            };
            let mut space = Vec::new();
            let draw = |row: usize| {
                let (group, known) = (|axis: usize| trials[axis][row], raked.get(row * width..(row + 1) * width));
                step.draw(&network, group, known.unwrap_or_else(|| step.shares(&network, group, &mut space)), rng)
            };
            (trials[variable], trials[groupings.finest(variable)]) = (0..rows).map(draw).unzip();
            steps.push(step);
        }
        Ok(Self(steps))
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().flat_map(|step| step.factors.iter().chain(&step.guide)).map(|(_, own)| 4 * own.len()).sum()
    }

    /// Sets the group of each axis of the wanted variables. `shares` is working space.
    pub fn draw(&self, network: &Network, groups: &mut [u16], shares: &mut Vec<f32>, rng: &mut impl Rng) {
        for step in &self.0 {
            let group = |axis: usize| groups[axis];
            let drawn = step.draw(network, group, step.shares(network, group, shares), rng);
            (groups[step.variable], groups[network.groupings().finest(step.variable)]) = drawn;
        }
    }
}

impl Step {
    /// The network's shares of the variable's states in a row.
    #[inline]
    fn modelled<'a>(&self, network: &'a Network, group: impl Fn(usize) -> u16) -> &'a [f64] {
        let parents = network.parents(self.variable).iter();
        let row = parents.fold(0, |row, &parent| row * network.sizes()[parent] + usize::from(group(parent)));
        &network.cells(self.variable)[row * network.sizes()[self.variable]..][..network.sizes()[self.variable]]
    }

    /// Finds the factors, on the first so many of the `trials`. Returns the shares that those rows then have.
    fn rake(&mut self, network: &Network, mut goals: Vec<Goal>, trials: &[Vec<u16>], rows: usize) -> Vec<f32> {
        let modelled = (0..rows).flat_map(|row| self.modelled(network, |axis| trials[axis][row]));
        let (mut shares, width) = (modelled.map(|&share| share as f32).collect_vec(), network.sizes()[self.variable]);
        let is_used = |goal: &&Goal| goal.factors.iter().any(|&factor| factor != 1.0);
        goals.iter().filter(is_used).for_each(|goal| scale(&mut shares, &trials[goal.axis], &goal.factors, width));
        for _ in 0..(rows / TRIAL_ROWS.0).clamp(SWEEPS.0, SWEEPS.1) {
            if goals.iter_mut().map(|goal| goal.approach(&mut shares, &trials[goal.axis])).filter(|&own| own).count()
                == 0
            {
                break;
            }
        }
        self.factors = goals.into_iter().filter(|goal| is_used(&goal)).map(|goal| (goal.axis, goal.factors)).collect();
        shares
    }

    /// The network's shares times the factors, written into `shares`.
    #[inline]
    fn shares<'a>(&self, network: &Network, group: impl Fn(usize) -> u16, shares: &'a mut Vec<f32>) -> &'a [f32] {
        shares.clear();
        shares.extend(self.modelled(network, &group).iter().map(|&share| share as f32));
        for (axis, factors) in &self.factors {
            let start = usize::from(group(*axis)) * shares.len();
            multiply(shares, &factors[start..]);
        }
        shares
    }

    /// A state by its `shares`, and a group of the finest axis within it.
    #[inline]
    fn draw(&self, network: &Network, group: impl Fn(usize) -> u16, shares: &[f32], rng: &mut impl Rng) -> (u16, u16) {
        let state = pick(shares.iter().map(|&share| share.into()), rng);
        let Some(fine) = network.groupings().pieces(self.variable) else { return (state as u16, state as u16) };
        let [first, end] = [state, state + 1].map(|bin| fine.states.partition_point(|&own| usize::from(own) < bin));
        let guided =
            self.guide.as_ref().map(|(axis, rows)| &rows[usize::from(group(*axis)) * fine.states.len()..][first..end]);
        let piece = match guided.map(|rows| (rows, rows.iter().sum::<f32>())) {
            Some((rows, all)) if rng.random::<f32>() * (all + TOLERANCE) < all => {
                pick(rows.iter().map(|&own| (own / all).into()), rng)
            }
            _ => pick(fine.shares[first..end].iter().copied(), rng),
        };
        (state as u16, (first + piece) as u16)
    }
}
