//! Makes the answers for whole rows meet the pairs too.
//!
//! With most of a row as evidence there is no table to rake. So the network's answers for the
//! relation's own rows are raked instead: wherever they add up, in the groups of another variable,
//! to clearly more or less than was counted, that variable gets a factor for each group and state.

use crate::data::codes::{either_width, index};
use crate::data::counting::reweighted;
use crate::data::rows::Rows;
use crate::data::table::Table;
use crate::interrupt;
use crate::learn::schema::Sample;
use crate::network::Network;
use crate::network::margins::Calibration;
use itertools::Itertools;

/// A relation with fewer variables needs none: its questions fit in a table.
const FEWEST_VARIABLES: usize = crate::infer::adjust::WHOLE_ROW + 1;
const MOST_STATES: usize = 64;
/// The most rows times variables times states of all variables, and the least and most rows, to fit on.
const WORK: f64 = 1e9;
const ROWS: (usize, usize) = (2_000, 64_000);
/// Answers with so many states in all are summed together, so many rows at a time.
const BATCH_STATES: usize = 16;
const BLOCK_ROWS: usize = 256;
const SWEEPS: usize = 3;
/// The most that one step changes the logarithm of a factor.
const STEP: f32 = 1.5;

/// `factors` are those by which each relation is reweighted.
pub fn fit(network: &Network, samples: &[Sample], factors: &[Vec<Table>]) -> Vec<(usize, Calibration)> {
    let (relations, count) =
        (&network.provenance("lrbn_learn").expect("it was learned").relations, network.variables().len());
    let population = network.model().margins.as_ref().and_then(|margins| margins.population);
    let mut calibrations = Vec::new();
    for (position, relation) in relations.iter().enumerate().filter(|(_, own)| own.variables.len() >= FEWEST_VARIABLES)
    {
        let is_own = |&variable: &usize| {
            let holders = relations.iter().positions(|other| other.holds(variable));
            let best = holders.max_by_key(|&holder| (Some(holder) == population, relations[holder].rows));
            best == Some(position)
                && (2..=MOST_STATES).contains(&network.variables()[variable].states.len())
                && network.parents(variable).iter().all(|&parent| relation.holds(parent))
        };
        let targets = relation.variables.iter().copied().filter(is_own).collect_vec();
        let states: usize = targets.iter().map(|&target| network.sizes()[target]).sum();
        let (all, affordable) = (&samples[position].rows, (WORK / (states * relation.variables.len()) as f64) as usize);
        if targets.is_empty() || affordable < ROWS.0.min(all.len) {
            continue;
        }
        let factors = &factors[position];
        let masses = if factors.is_empty() { all.masses.clone() } else { Some(reweighted(all, factors)) };
        let mut rows = Rows { len: all.len, columns: all.columns[..count].to_vec(), masses };
        if rows.len > affordable.min(ROWS.1) {
            rows = rows.thinned(rows.len.div_ceil(affordable.min(ROWS.1)));
        }
        let shares = |variable| {
            let mut shares = relation.marginal(variable).unwrap_or_default().to_vec();
            crate::network::conditional::normalize(&mut shares);
            shares
        };
        let marginals = (0..count).map(shares).collect_vec();
        let mut waiting = &targets[..];
        while !waiting.is_empty() {
            let widths = waiting.iter().scan(0, |sum, &target| {
                *sum += network.variables()[target].states.len();
                Some(*sum)
            });
            let (batch, rest) = waiting.split_at(widths.take_while(|&sum| sum <= BATCH_STATES).count().max(1));
            let batch = batch.iter().map(|&target| Answers::new(network, &rows, &marginals, target)).collect_vec();
            let first_sums = sums(&batch, &relation.variables);
            for (answers, sums) in batch.into_iter().zip(first_sums) {
                let (target, factors) = (answers.target, answers.calibrate(&relation.variables, sums));
                calibrations.push((target, Calibration { relation: position, factors }));
            }
            waiting = rest;
        }
    }
    calibrations
}

/// For each known state of another variable and each of a target, the sums of the residuals and variances.
type Sums = Vec<(f32, f32)>;

/// For each of some answers on the same rows, and each of the `others`. Side by side, several
/// answers cost little more than one.
fn sums(batch: &[Answers], others: &[usize]) -> Vec<Vec<Sums>> {
    let (network, rows, whole) =
        (batch[0].network, batch[0].rows, batch.iter().map(|own| 2 * own.width).sum::<usize>());
    let mut sums = others.iter().map(|&other| vec![0.0; whole * network.sizes()[other]]).collect_vec();
    let mut joined = Vec::new();
    for start in (0..rows.len).step_by(BLOCK_ROWS) {
        interrupt::check();
        let block = start..rows.len.min(start + BLOCK_ROWS);
        let residuals = if let [only] = batch {
            &only.residuals[block.start * whole..block.end * whole]
        } else {
            joined.clear();
            for row in block {
                batch.iter().for_each(|own| joined.extend(&own.residuals[row * 2 * own.width..][..2 * own.width]));
            }
            &joined
        };
        for (&other, sums) in others.iter().zip(&mut sums) {
            either_width!(rows.column(other), codes => for (&code, own) in codes[start..].iter().zip(residuals.chunks_exact(whole)) {
                sums[index(code) * whole..][..whole].iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
            });
        }
    }
    let mut offset = 0;
    let of_answers = |&Answers { width, .. }: &Answers| {
        offset += 2 * width;
        let of_other = |(&other, sums): (&usize, &Vec<f32>)| {
            let known = sums.chunks_exact(whole).take(network.variables()[other].states.len());
            known
                .flat_map(|own| (offset - 2 * width..offset - width).map(move |at| (own[at], own[at + width])))
                .collect()
        };
        others.iter().zip(&sums).map(of_other).collect()
    };
    batch.iter().map(of_answers).collect()
}

/// The answers about one variable. Rows in which it is NULL count for nothing.
struct Answers<'a> {
    network: &'a Network,
    target: usize,
    rows: &'a Rows,
    /// The number of known states.
    width: usize,
    shares: Vec<f32>,
    /// For each row, the count less the answer for each state, and then the variance of each.
    residuals: Vec<f32>,
}

impl<'a> Answers<'a> {
    fn new(network: &'a Network, rows: &'a Rows, marginals: &[Vec<f64>], target: usize) -> Self {
        let width = network.variables()[target].states.len();
        let mut shares = vec![1.0; rows.len * width];
        let tables = network.children(target).iter().copied().chain([target]);
        for child in tables.filter(|&child| network.family(child).all(|member| rows.holds(member))) {
            interrupt::check();
            let (scope, cells) =
                (network.scope(network.family(child)), without_nulls(network, child, marginals, target));
            let stride = scope.strides()[scope.variables().iter().take_while(|&&member| member != target).count()];
            for (row, shares) in shares.chunks_exact_mut(width).enumerate() {
                let first = scope.cell(|member| if member == target { 0 } else { rows.column(member).get(row) });
                shares
                    .iter_mut()
                    .zip(cells[first..].iter().step_by(stride))
                    .for_each(|(share, cell)| *share *= *cell as f32 + 1e-12);
                normalize(shares);
            }
        }
        let mut answers = Self { network, target, width, shares, residuals: vec![0.0; 2 * rows.len * width], rows };
        answers.compare();
        answers
    }

    fn compare(&mut self) {
        let both = self.shares.chunks_exact(self.width).zip(self.residuals.chunks_exact_mut(2 * self.width));
        for (row, (shares, out)) in both.enumerate() {
            let state = self.rows.column(self.target).get(row);
            if state >= self.width {
                continue;
            }
            let (mass, (residuals, variances)) = (self.rows.mass(row) as f32, out.split_at_mut(self.width));
            residuals.iter_mut().zip(shares).for_each(|(residual, share)| *residual = -mass * share);
            variances.iter_mut().zip(shares).for_each(|(variance, share)| *variance = mass * share * (1.0 - share));
            residuals[state] += mass;
        }
    }

    fn sums(&self, other: usize) -> Sums {
        sums(std::slice::from_ref(self), &[other]).remove(0).remove(0)
    }

    /// `first_sums` are those by each of the `variables` before any has a factor.
    fn calibrate(mut self, variables: &[usize], first_sums: Vec<Sums>) -> Vec<(usize, Vec<f32>)> {
        // For each variable that has factors: the precision of their prior, and their logarithms.
        let mut fitted: Vec<(usize, f32, Vec<f32>)> = Vec::new();
        let others = variables.iter().copied().zip(first_sums).filter(|(other, _)| *other != self.target);
        let clearest =
            others.filter_map(|(other, sums)| Some((other, spread(&sums)?.1))).sorted_by(|a, b| b.1.total_cmp(&a.1));
        for (other, _) in clearest {
            let sums = self.sums(other);
            if let Some((variance, _)) = spread(&sums) {
                let mut logarithms = vec![0.0; self.width * self.network.sizes()[other]];
                self.step(other, &sums, 1.0 / variance, &mut logarithms);
                fitted.push((other, 1.0 / variance, logarithms));
            }
        }
        for _ in 1..SWEEPS {
            fitted.iter_mut().for_each(|(other, precision, logarithms)| {
                self.step(*other, &self.sums(*other), *precision, logarithms)
            });
        }
        fitted
            .into_iter()
            .map(|(other, _, logarithms)| (other, logarithms.into_iter().map(f32::exp).collect()))
            .collect()
    }

    /// One of Newton's steps for each factor by itself, shortened since they all move at once.
    fn step(&mut self, other: usize, sums: &[(f32, f32)], precision: f32, logarithms: &mut [f32]) {
        let mut changes = vec![1.0; logarithms.len()];
        for ((logarithm, change), (residual, variance)) in logarithms.iter_mut().zip(&mut changes).zip(sums) {
            let step = (residual - precision * *logarithm)
                / (variance * self.width as f32 / (self.width - 1) as f32 + precision);
            let step = if step.is_finite() { step.clamp(-STEP, STEP) } else { 0.0 };
            (*logarithm, *change) = (*logarithm + step, step.exp());
        }
        either_width!(self.rows.column(other), codes => for (&code, shares) in codes.iter().zip(self.shares.chunks_exact_mut(self.width)) {
            shares.iter_mut().zip(&changes[index(code) * self.width..]).for_each(|(share, change)| *share *= change);
            normalize(shares);
        });
        self.compare();
    }
}

/// The table of `child` as a row meets it, in which a NULL is no evidence. That of the child is
/// summed out, and that of a parent stands for all of its states, in their overall shares.
fn without_nulls(network: &Network, child: usize, marginals: &[Vec<f64>], target: usize) -> Vec<f64> {
    let (scope, mut cells) = (network.scope(network.family(child)), network.cells(child).to_vec());
    for ((member, size), stride) in scope.axes().zip(scope.strides()) {
        if member == target || !network.variables()[member].nullable {
            continue;
        }
        let weight = |state: usize| if member == child { 1.0 } else { marginals[member][state] };
        for block in cells.chunks_exact_mut(size * stride) {
            for offset in 0..stride {
                block[(size - 1) * stride + offset] =
                    (0..size).map(|state| weight(state) * block[state * stride + offset]).sum();
            }
        }
    }
    cells
}

#[inline]
fn normalize(shares: &mut [f32]) {
    let scale = 1.0 / shares.iter().sum::<f32>();
    shares.iter_mut().for_each(|share| *share = (*share * scale).max(1e-20));
}

/// If the residuals are clearly larger than chance makes them: the variance of the logarithms of
/// the factors that would explain that, and how clear it is.
fn spread(sums: &[(f32, f32)]) -> Option<(f32, f32)> {
    let (mut statistic, mut expected, mut information) = (0.0, 0.0, 0.0);
    for (residual, variance) in sums {
        // The half keeps a cell that expects next to nothing from deciding.
        let weight = 1.0 / (variance + 0.5);
        (statistic, expected) = (statistic + residual * residual * weight, expected + variance * weight);
        information += variance * variance * weight;
    }
    let clarity = (statistic - expected) / (2.0 * expected + 1.0).sqrt();
    (clarity > 2.0 && information > 0.0).then(|| (((statistic - expected) / information).min(STEP * STEP), clarity))
}
