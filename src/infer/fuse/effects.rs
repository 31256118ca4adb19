//! What each state of each column adds to the donors' features.

use super::pool::{Features, Pool};
use super::{Row, add_scaled};
use crate::data::matrix;
use crate::error::Result;
use crate::infer::adjust::across::regression::{RIDGE, Source, coefficients, usable};
use crate::infer::adjust::across::{self, completed, counted};
use crate::infer::engine::Engine;
use crate::network::Network;
use itertools::{Itertools, izip};
use nalgebra::DMatrix;
use ndarray::{Array2, ArrayView2, Axis};

const SWEEPS: usize = 4;
/// The columns that tell of the features across relations have at most so many states each, and in all.
const STATES: (usize, usize) = (64, 400);

/// For each of some variables, a row of features for each state.
#[derive(Clone, Default)]
pub struct Effects(pub Vec<(usize, Array2<f32>)>);

impl Effects {
    /// Adds those of a row to `sum`. A value that is not known adds nothing.
    #[inline]
    pub fn add_to(&self, sum: &mut [f32], network: &Network, group: impl Fn(usize) -> u16) {
        for (place, (variable, effects)) in self.0.iter().enumerate() {
            let start = usize::from(Row::state_of(network, *variable, group(place))) * sum.len();
            let own = effects.as_slice().expect("standard layout").get(start..start + sum.len());
            own.into_iter().for_each(|own| add_scaled(sum, 1.0, own));
        }
    }

    pub fn times(&self, matrix: ArrayView2<f32>) -> Self {
        Self(
            self.0
                .iter()
                .map(|(variable, own)| (*variable, own.dot(&matrix).as_standard_layout().into_owned()))
                .collect(),
        )
    }

    /// Those of the links, fitted one after another, and what they leave of each donor's features.
    /// A link's effects are shrunk as far as they look like chance.
    pub fn of_links(network: &Network, pool: &Pool, features: &Features, weights: &[f32]) -> (Self, Array2<f32>) {
        let (width, total) = (features.width(), weights.iter().sum::<f32>());
        let mean = ndarray::aview1(weights).dot(&features.values) / total;
        let mut left = &features.values - &mean;
        let states = (0..pool.links.len()).map(|place| pool.states(network, place)).collect_vec();
        let mut all =
            pool.links.iter().map(|&link| (link, Array2::<f32>::zeros((network.sizes()[link], width)))).collect_vec();
        for _ in 0..SWEEPS {
            let variances = ndarray::aview1(weights).dot(&left.mapv(|value| value * value)) / total;
            for ((_, effects), states) in all.iter_mut().zip(&states) {
                crate::interrupt::check();
                let cells = left.as_slice_mut().expect("standard layout");
                // For each state: the sums of its weights, of their squares, and of its features.
                let (mut masses, mut sums) = (vec![(0.0f32, 0.0f32); effects.nrows()], vec![0.0f32; effects.len()]);
                for (&state, &weight, own) in izip!(states, weights, cells.chunks_exact(width)) {
                    let mass = &mut masses[usize::from(state)];
                    *mass = (mass.0 + weight, mass.1 + weight * weight);
                    add_scaled(&mut sums[usize::from(state) * width..][..width], weight, own);
                }
                let mut changes = Array2::from_shape_vec(effects.raw_dim(), sums).expect("the same shape");
                for (mut changes, mut effects, variance) in
                    izip!(changes.columns_mut(), effects.columns_mut(), &variances)
                {
                    let filled = masses.iter().zip(&changes).zip(&effects).filter(|((mass, _), _)| mass.0 > 0.0);
                    let excess = filled
                        .map(|((mass, sum), own)| mass.0 * (sum / mass.0 + own).powi(2) - variance * mass.1 / mass.0);
                    let spread = excess.sum::<f32>().max(0.0) / total;
                    for (mass, change, own) in
                        izip!(&masses, &mut changes, &mut effects).filter(|(mass, ..)| mass.0 > 0.0)
                    {
                        let kept = spread / (spread + variance * mass.1 / (mass.0 * mass.0)).max(f32::MIN_POSITIVE);
                        let new = kept * (*change / mass.0 + *own);
                        (*change, *own) = (new - *own, new);
                    }
                }
                let changes = changes.as_slice().expect("standard layout");
                for (&state, own) in states.iter().zip(cells.chunks_exact_mut(width)) {
                    add_scaled(own, -1.0, &changes[usize::from(state) * width..][..width]);
                }
            }
        }
        (Self(all), left)
    }

    /// What the recipients' `others`, which the donors lack, say of the features beyond the links.
    /// That is a linear regression, from the model's tables of pairs.
    pub fn across(engine: &mut Engine, pool: &Pool, features: &Features, others: &[usize]) -> Result<Self> {
        let network = engine.network.clone();
        let (size, mut count) = (|variable: usize| network.sizes()[variable], 0);
        let has_room =
            |&variable: &usize| (count + size(variable) <= STATES.1).then(|| count += size(variable)).is_some();
        let columns = pool.links.iter().chain(others).copied().filter(|&own| size(own) <= STATES.0).filter(has_room);
        let columns = columns.collect_vec();
        let starts = columns.iter().scan(0, |sum, &own| Some(std::mem::replace(sum, *sum + size(own)))).collect_vec();
        if network.model().margins.is_none() || others.is_empty() {
            return Ok(Self::default());
        }

        let mut ties = DMatrix::zeros(features.width(), count);
        for (place, &variable) in pool.variables.iter().enumerate() {
            let means = state_means(&network, pool, features, place);
            for (&other, &start) in columns.iter().zip(&starts).filter(|(own, _)| others.contains(own)) {
                let Some(mut beyond) = beyond_links(engine, [other, variable], &pool.links)? else { continue };
                let scales = across::shares(engine, other)?.into_iter().map(matrix::scale);
                beyond.column_iter_mut().zip(scales).for_each(|(mut own, scale)| own *= scale);
                ties.columns_mut(start, size(other)).gemm(1.0, &means, &beyond, 1.0);
            }
        }
        if ties.norm() < 1e-6 {
            return Ok(Self::default());
        }
        let mut correlations = DMatrix::identity(count, count);
        for [(&a, &above), (&b, &below)] in columns.iter().zip(&starts).array_combinations() {
            let completed =
                completed(engine, [a, b])?.map(|own| DMatrix::from_column_slice(size(b), size(a), &own.cells));
            let Some(table) = completed.map_or_else(|| counted(engine, [a, b]), |own| Ok(Some(own)))? else { continue };
            correlations.view_mut((below, above), table.shape()).copy_from(&matrix::correlations(&table));
        }
        let whitening = matrix::root(correlations, |variance| 1.0 / (variance.max(0.0) + RIDGE));
        let slopes = ties * &whitening * whitening.transpose();
        let of_column = |(&variable, &start): (&usize, &usize)| {
            let shares = across::shares(engine, variable)?;
            let effect =
                |(state, feature): (usize, usize)| slopes[(feature, start + state)] * matrix::scale(shares[state]);
            let effects = Array2::from_shape_fn((size(variable), features.width()), effect);
            Ok((
                variable,
                (&effects - ndarray::aview1(&shares).dot(&effects).insert_axis(Axis(0))).mapv(|own| own as f32),
            ))
        };
        columns.iter().zip(&starts).map(of_column).collect::<Result<_>>().map(Self)
    }
}

/// The mean of each of a variable's features in each of its states. The other features are zero.
fn state_means(network: &Network, pool: &Pool, features: &Features, place: usize) -> DMatrix<f64> {
    let states = pool.states(network, pool.links.len() + place);
    let (counts, mut means) =
        (states.iter().counts(), DMatrix::zeros(features.width(), network.sizes()[pool.variables[place]]));
    for feature in features.owners.iter().positions(|&owner| owner == place) {
        for (state, &value) in states.iter().zip(features.values.column(feature)) {
            means[(feature, usize::from(*state))] += f64::from(value) / counts[state] as f64;
        }
    }
    means
}

/// The model's shares of a pair, less what independence given the `links` makes them. The first axis has the columns.
fn beyond_links(engine: &mut Engine, pair: [usize; 2], links: &[usize]) -> Result<Option<DMatrix<f64>>> {
    let [columns, rows] = pair.map(|own| engine.network.sizes()[own]);
    if let Some(table) = completed(engine, pair)?.filter(|own| own.tie.links.iter().all(|link| links.contains(link))) {
        let independent = completed(engine.independent(), pair)?.expect("it is the same pair");
        let beyond = table.cells.iter().zip(&independent.unobserved).map(|(own, independent)| own - independent);
        return Ok(Some(DMatrix::from_iterator(rows, columns, beyond)));
    }
    // Another relation holds the pair, or ties it by links that the recipients lack.
    let table = match completed(engine, pair)? {
        Some(table) => Some(DMatrix::from_column_slice(rows, columns, &table.cells)),
        None => counted(engine, pair)?,
    };
    let Some(mut table) = table else { return Ok(None) };
    table -= table.column_sum() * table.row_sum();
    let links = usable(&engine.network, links, pair);
    if !links.is_empty() {
        let [first, second] = pair.map(|own| coefficients(engine, Source::Counts, own, &links));
        table -= &*second? * first?.transpose();
    }
    Ok(Some(table))
}
