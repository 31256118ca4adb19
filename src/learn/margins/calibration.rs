//! Makes the answers for whole rows meet the pairs too.
//!
//! With most of a row as evidence there is no table to rake. So the network's answers for the
//! relation's own rows are raked instead: wherever they add up, in the groups of another variable,
//! to clearly more or less than was counted, that variable gets a factor for each group and state.

use crate::data::codes::either_width;
use crate::data::counter::Counter;
use crate::data::counting::reweighted;
use crate::data::rows::Rows;
use crate::data::table::{Scope, Table};
use crate::learn::logit::{Logit, Moments};
use crate::learn::schema::Sample;
use crate::network::Network;
use crate::network::conditional::normalize;
use crate::network::margins::Calibration;
use crate::parallel;
use itertools::{Itertools, izip};

/// A relation with fewer variables needs none: its questions fit in a table.
const FEWEST_VARIABLES: usize = crate::infer::adjust::WHOLE_ROW + 1;
const MOST_STATES: usize = 64;
/// The most rows times variables times states of all variables, and the least and most rows, to fit on.
const WORK: f64 = 1e9;
const ROWS: (usize, usize) = (2_000, 64_000);
const SWEEPS: usize = 3;
/// The most that one step changes the logarithm of a factor.
const STEP: f64 = 1.5;

/// The calibration of each variable that needs one. `factors` are those by which each relation is
/// reweighted. Helpers begin on it while the caller does its `own` job.
pub fn fit_beside<R>(
    own: impl FnOnce() -> R,
    network: &Network,
    samples: &[Sample],
    factors: &[Vec<Table>],
) -> (R, Vec<(usize, Calibration)>) {
    let chosen = izip!(0.., samples, factors)
        .filter_map(|(relation, sample, factors)| choose(network, relation, &sample.rows, factors))
        .collect_vec();
    let grounds = chosen.iter().map(|(relation, _, rows)| Ground::new(network, *relation, rows)).collect_vec();
    let jobs = grounds.iter().zip(&chosen).flat_map(|(ground, own)| own.1.iter().map(move |&target| (ground, target)));
    parallel::map_beside(own, jobs, |(ground, target)| {
        (target, Calibration { relation: ground.relation, factors: Answers::new(ground, target).calibrate() })
    })
}

/// The relation, the variables that are calibrated in it, and the rows to do that on.
fn choose(network: &Network, position: usize, all: &Rows, factors: &[Table]) -> Option<(usize, Vec<usize>, Rows)> {
    let (model, sizes) = (network.model(), network.sizes());
    let (relations, population) = (&model.provenance.as_ref()?.relations, model.margins.as_ref()?.population);
    let relation = Some(&relations[position]).filter(|own| own.variables.len() >= FEWEST_VARIABLES)?;
    let is_own = |&variable: &usize| {
        let holders = relations.iter().positions(|other| other.holds(variable));
        holders.max_by_key(|&holder| (Some(holder) == population, relations[holder].rows)) == Some(position)
            && (2..=MOST_STATES).contains(&model.variables[variable].states.len())
            && model.tables[variable].parents.iter().all(|&parent| relation.holds(parent))
    };
    let targets = relation.variables.iter().copied().filter(is_own).collect_vec();
    let states: usize = targets.iter().map(|&target| sizes[target]).sum();
    let affordable = (WORK / (states * relation.variables.len()) as f64) as usize;
    if targets.is_empty() || affordable < ROWS.0.min(all.len) {
        return None;
    }
    let step = all.len.div_ceil(affordable.min(ROWS.1));
    let mut rows = if step > 1 { all.thinned(step) } else { all.clone() };
    if !factors.is_empty() {
        rows.masses = Some(reweighted(&rows, factors));
    }
    Some((position, targets, rows))
}

/// What the answers about all variables of one relation share.
struct Ground<'a> {
    network: &'a Network,
    relation: usize,
    rows: &'a Rows,
    counter: Counter<'a>,
    /// The share of each state of each variable.
    marginals: Vec<Vec<f64>>,
}

impl<'a> Ground<'a> {
    fn new(network: &'a Network, relation: usize, rows: &'a Rows) -> Self {
        let (own, sizes) =
            (&network.provenance("lrbn_learn").expect("it was learned").relations[relation], network.sizes());
        let shares = |variable| {
            let mut shares = own.marginal(variable).unwrap_or_default().to_vec();
            normalize(&mut shares);
            shares
        };
        let marginals = (0..sizes.len()).map(shares).collect();
        Self { network, relation, rows, counter: Counter::new(rows, sizes), marginals }
    }

    /// The table of `child` as a row meets it, in which a NULL is no evidence. That of the child is
    /// summed out, and that of a parent stands for all of its states, in their overall shares.
    fn without_nulls(&self, child: usize, scope: &Scope, target: usize) -> Vec<f64> {
        let mut cells = self.network.cells(child).to_vec();
        for ((member, size), stride) in scope.axes().zip(scope.strides()) {
            if member == target || !self.network.variables()[member].nullable {
                continue;
            }
            let weight = |state: usize| if member == child { 1.0 } else { self.marginals[member][state] };
            for block in cells.chunks_exact_mut(size * stride) {
                let (known, null) = block.split_at_mut((size - 1) * stride);
                null.iter_mut().for_each(|cell| *cell *= weight(size - 1));
                for (state, cells) in known.chunks_exact(stride).enumerate() {
                    null.iter_mut().zip(cells).for_each(|(sum, cell)| *sum += weight(state) * cell);
                }
            }
        }
        cells
    }
}

/// The answers about one variable. Rows in which it is NULL count for nothing.
struct Answers<'a> {
    ground: &'a Ground<'a>,
    target: usize,
    /// The number of known states.
    width: usize,
    logit: Logit,
    masses: Vec<f32>,
}

/// Another variable. Each list has an entry for each of its known states and each of the target's.
struct Other {
    variable: usize,
    counts: Vec<f64>,
    /// Of the factors.
    logarithms: Vec<f64>,
    /// Of their prior.
    precision: f64,
}

impl<'a> Answers<'a> {
    fn new(ground: &'a Ground<'a>, target: usize) -> Self {
        let (network, rows, width) = (ground.network, ground.rows, ground.network.variables()[target].states.len());
        let mut logit = Logit::new(&vec![1.0; width], rows.len);
        let tables = network.children(target).iter().copied().chain([target]);
        for child in tables.filter(|&child| network.family(child).all(|member| rows.holds(member))) {
            let scope = network.scope(network.family(child));
            let cells = ground.without_nulls(child, &scope, target);
            let stride = scope.strides()[scope.variables().iter().take_while(|&&member| member != target).count()];
            let mut factors = Vec::with_capacity(cells.len());
            for block in cells.chunks_exact(network.sizes()[target] * stride) {
                (0..stride).for_each(|first| factors.extend((0..width).map(|state| block[first + state * stride])));
            }
            logit.multiply(&rows.cells(&scope.filter(|member| member != target)), &factors);
        }
        let mass = |row: usize| if rows.column(target).get(row) < width { rows.mass(row) as f32 } else { 0.0 };
        Self { ground, target, width, logit, masses: (0..rows.len).map(mass).collect() }
    }

    fn other(&self, variable: usize) -> Other {
        let (network, sizes) = (self.ground.network, self.ground.network.sizes());
        let table = self.ground.counter.table(&network.scope([variable, self.target]));
        let (cells, known) = (table.values(), network.variables()[variable].states.len());
        let counts = cells.chunks_exact(sizes[self.target]).take(known).flat_map(|own| &own[..self.width]);
        let logarithms = vec![0.0; self.width * sizes[variable]];
        Other { variable, counts: counts.copied().collect(), logarithms, precision: 0.0 }
    }

    /// The count less the answers, and the variance of that.
    fn residuals(&self, other: &Other) -> Vec<(f64, f64)> {
        let (column, size) = (self.ground.rows.column(other.variable), self.ground.network.sizes()[other.variable]);
        let Moments { expected, variances } =
            either_width!(column, codes => self.logit.moments(codes, size, &self.masses));
        izip!(&other.counts, expected, variances).map(|(count, expected, own)| (count - expected, own)).collect()
    }

    /// The variables that need factors, with those.
    fn calibrate(mut self) -> Vec<(usize, Vec<f32>)> {
        let others = (0..self.ground.marginals.len()).filter(|&own| own != self.target && self.ground.rows.holds(own));
        let missed = others.map(|own| self.other(own)).filter_map(|own| Some((spread(&self.residuals(&own))?.1, own)));
        let mut fitted = Vec::new();
        for (_, mut other) in missed.sorted_by(|a, b| b.0.total_cmp(&a.0)) {
            let residuals = self.residuals(&other);
            if let Some((variance, _)) = spread(&residuals) {
                other.precision = 1.0 / variance;
                self.step(&mut other, &residuals);
                fitted.push(other);
            }
        }
        for _ in 1..SWEEPS {
            for other in &mut fitted {
                self.step(other, &self.residuals(other));
            }
        }
        let factors = |other: Other| other.logarithms.into_iter().map(|own| own.exp() as f32).collect();
        fitted.into_iter().map(|other| (other.variable, factors(other))).collect()
    }

    /// One of Newton's steps for each factor by itself, shortened since they all move at once.
    fn step(&mut self, other: &mut Other, residuals: &[(f64, f64)]) {
        let mut changes = vec![1.0; other.logarithms.len()];
        let shortening = self.width as f64 / (self.width - 1) as f64;
        for (logarithm, change, (residual, variance)) in izip!(&mut other.logarithms, &mut changes, residuals) {
            let step = (residual - other.precision * *logarithm) / (variance * shortening + other.precision);
            let step = if step.is_finite() { step.clamp(-STEP, STEP) } else { 0.0 };
            (*logarithm, *change) = (*logarithm + step, step.exp());
        }
        either_width!(self.ground.rows.column(other.variable), codes => self.logit.multiply(codes, &changes));
    }
}

/// If the residuals are clearly larger than chance makes them: the variance of the logarithms of
/// the factors that would explain that, and how clear it is.
fn spread(residuals: &[(f64, f64)]) -> Option<(f64, f64)> {
    let (mut statistic, mut expected, mut information) = (0.0, 0.0, 0.0);
    for (residual, variance) in residuals {
        // The half keeps a cell that expects next to nothing from deciding.
        let weight = 1.0 / (variance + 0.5);
        (statistic, expected) = (statistic + residual * residual * weight, expected + variance * weight);
        information += variance * variance * weight;
    }
    let clarity = (statistic - expected) / (2.0 * expected + 1.0).sqrt();
    (clarity > 2.0 && information > 0.0).then(|| (((statistic - expected) / information).min(STEP * STEP), clarity))
}
