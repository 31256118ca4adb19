//! Finds hidden traits that explain the correlations within the relations, and says whether there
//! is reason to believe in them.

use super::Side;
use super::space::Space;
use crate::data::matrix;
use crate::infer::adjust::across::traits::unexplained;
use crate::network::across::MOST_TRAITS;
use itertools::Itertools;
use nalgebra::DMatrix;

/// Every trait's variance is lowered by this, so weak ones vanish.
const SHRINKAGE: f64 = 0.17;
const ROUNDS: usize = 15;
/// Columns that nearly repeat each other would pass for a trait. So no correlation beyond the
/// links counts for more than this.
const CAP: f64 = 0.2;
/// Two links go together from this correlation on.
const RELATED: f64 = 0.1;
/// A correlation is clear from so many standard deviations of what chance gives.
const CLEAR: f64 = 2.0;
/// Traits are believed in proportion as the share of pairs with a direct tie lies between these.
const DENSITY: (f64, f64) = (0.33, 0.45);

/// The sum of squares in a block of correlations from so many `rows` that chance does not explain, if it is clear.
fn beyond_chance(squares: f64, cells: usize, rows: f64) -> Option<f64> {
    let excess = squares - cells as f64 / rows;
    (excess * rows > CLEAR * (2.0 * cells as f64).sqrt()).then_some(excess)
}

/// The links that go together with another. Only such can be told to be signs of a trait, and not causes.
pub fn signs(space: &Space, sides: &[Side]) -> Vec<usize> {
    let of_side = |side: &Side| {
        let is_related = |&pair: &[usize; 2]| {
            let block = space.block(&space.correlations, pair);
            beyond_chance(block.norm_squared(), block.len(), side.rows).is_some_and(|own| own >= RELATED * RELATED)
        };
        side.links.iter().copied().array_combinations().filter(is_related).flatten().collect_vec()
    };
    sides.iter().flat_map(of_side).sorted().dedup().collect()
}

/// From 0 to 1. A hidden trait ties its columns together whatever else is held fixed. Where a few
/// direct effects are all there is, most pairs have no such tie.
pub fn plausibility(space: &Space, sides: &[Side]) -> f64 {
    let mut ties = Vec::new();
    for side in sides {
        let variables = side.links.iter().chain(&side.own).copied().filter(|&own| space.has(own)).collect_vec();
        let (whitening, mut start) = (space.whitening(&variables), 0);
        // The product of two of these is the correlation of their variables given all others.
        let residual = |&variable: &usize| {
            let own = whitening.rows(start, space.rows(variable).len());
            start += own.nrows();
            matrix::root(own * own.transpose(), f64::recip).transpose() * own
        };
        let residuals = variables.iter().map(residual).filter(|own| !own.is_empty()).collect_vec();
        ties.extend(residuals.iter().array_combinations().map(|[a, b]| {
            beyond_chance((a * b.transpose()).norm_squared(), a.nrows() * b.nrows(), side.rows).is_some()
        }));
    }
    let density = ties.iter().filter(|&&is_tied| is_tied).count() as f64 / ties.len().max(1) as f64;
    ((density - DENSITY.0) / (DENSITY.1 - DENSITY.0)).clamp(0.0, 1.0)
}

/// What is needed to fit traits to any of the known pairs.
pub struct Fitter<'a> {
    space: &'a Space,
    through_links: DMatrix<f64>,
    capped: Vec<([usize; 2], DMatrix<f64>)>,
}

/// A row for each contrast of the space, and a column for each trait.
pub struct Traits<'a>(&'a Space, DMatrix<f64>);

impl<'a> Fitter<'a> {
    pub fn new(space: &'a Space) -> Self {
        let through_links = space.through_links();
        let cap = |&pair: &[usize; 2]| {
            let own = space.block(&space.correlations, pair).into_owned();
            if pair.iter().any(|variable| space.links.contains(variable)) {
                return (pair, own);
            }
            let left = &own - space.block(&through_links, pair);
            let excess = matrix::root(&left * left.transpose(), |square| 1.0 - CAP / square.max(CAP * CAP).sqrt());
            (pair, own - &excess * excess.tr_mul(&left))
        };
        Self { space, capped: space.known.iter().map(cap).collect(), through_links }
    }

    /// A matrix of low rank is fitted to the pairs that are not hidden. The other blocks start as
    /// independence has them, and are filled from the fit again and again.
    pub fn fit(&self, is_hidden: impl Fn([usize; 2]) -> bool) -> Traits<'a> {
        let (mut all, size) = (self.through_links.clone(), self.through_links.nrows());
        let mut known = DMatrix::from_element(size, size, f64::NAN);
        self.capped
            .iter()
            .filter(|own| !is_hidden(own.0))
            .for_each(|(pair, own)| self.space.set(&mut known, *pair, own));
        let (mut directions, mut loadings) = (matrix::random_directions(size, MOST_TRAITS), DMatrix::zeros(size, 0));
        for round in 0..ROUNDS {
            crate::interrupt::check();
            all.zip_apply(&known, |own, known| *own = if known.is_nan() { *own } else { known });
            for _ in 0..if round == 0 { ROUNDS / 3 } else { 1 } {
                directions = (&all * directions).qr().q();
            }
            let reduced = directions.transpose() * (&all * &directions);
            loadings = &directions * matrix::root(reduced, |variance| variance - SHRINKAGE);
            all = &loadings * loadings.transpose();
        }
        Traits(self.space, loadings)
    }
}

impl Traits<'_> {
    pub fn count(&self) -> usize {
        self.1.ncols()
    }

    /// For each of a variable's standardised states, its covariance with each trait.
    pub fn loadings(&self, variable: usize) -> DMatrix<f64> {
        self.0.contrasts(variable) * self.1.rows_range(self.0.rows(variable))
    }

    pub fn unexplained(&self, links: &[usize]) -> DMatrix<f64> {
        let loadings = links.iter().map(|&link| self.1.rows_range(self.0.rows(link)).into_owned()).collect_vec();
        unexplained(self.count(), loadings.iter())
    }
}
