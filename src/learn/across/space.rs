//! The correlations of all variables in one matrix, each reduced to the few contrasts of its states
//! that the others tell most about.

use super::Side;
use crate::data::matrix;
use crate::error::Result;
use crate::infer::adjust::across::regression::RIDGE;
use crate::infer::adjust::across::{counted, tie};
use crate::infer::engine::Engine;
use foldhash::HashMap;
use itertools::Itertools;
use nalgebra::{DMatrix, DMatrixView};
use std::collections::BTreeMap;
use std::ops::Range;

/// The most contrasts of all variables, and the least and the most that each may have.
const MOST_CONTRASTS: usize = 400;
const CONTRASTS: (usize, usize) = (2, 10);
/// The most cells in the pairs of all variables.
const MOST_CELLS: usize = 1 << 22;
/// The contrasts of a variable with many states are chosen by so many states of others.
const GUIDING_STATES: usize = 128;

pub struct Space {
    /// For each variable, its rows of the matrix, and its states' part in each of them.
    members: BTreeMap<usize, (Range<usize>, DMatrix<f64>)>,
    /// Zero where no large relation holds a pair.
    pub correlations: DMatrix<f64>,
    /// The pairs that one does hold, in order.
    pub known: Vec<[usize; 2]>,
    pub links: Vec<usize>,
}

impl Space {
    /// Variables are left out where they would be too many. `None` if that takes a link.
    pub fn new(engine: &mut Engine, sides: &[Side]) -> Result<Option<Self>> {
        let network = engine.network.clone();
        let size = |variable: usize| network.sizes()[variable];
        let links = sides.iter().flat_map(|side| &side.links).copied().sorted().dedup().collect_vec();
        // The sides take turns, so that each has some.
        let own = sides.iter().flat_map(|side| side.own.iter().copied().enumerate()).sorted().map(|(_, own)| own);
        let (mut chosen, mut cells) = (Vec::<usize>::new(), 0);
        for variable in links.iter().copied().chain(own).unique() {
            let more = size(variable) * chosen.iter().map(|&other| size(other)).sum::<usize>();
            if cells + more <= MOST_CELLS && chosen.len() < MOST_CONTRASTS / CONTRASTS.0 {
                cells += more;
                chosen.push(variable);
            }
        }
        if !chosen.starts_with(&links) {
            return Ok(None);
        }
        chosen.sort_unstable();

        let mut pairs = HashMap::default();
        for [a, b] in chosen.iter().copied().array_combinations().filter(|&[a, b]| tie(&network, a, b).is_none()) {
            let Some(table) = counted(engine, [b, a])? else { continue };
            pairs.insert([a, b], matrix::correlations(&table));
        }
        let (most, mut members, mut count) =
            ((MOST_CONTRASTS / chosen.len()).clamp(CONTRASTS.0, CONTRASTS.1), BTreeMap::new(), 0);
        for &variable in &chosen {
            crate::interrupt::check();
            let with = |&other: &usize| {
                pairs.get(&[variable, other]).cloned().or_else(|| Some(pairs.get(&[other, variable])?.transpose()))
            };
            let guides = chosen.iter().sorted_by_key(|&&other| size(other)).filter_map(with);
            let guides = guides.flat_map(|own| Vec::from(own.data));
            let width = if size(variable) > GUIDING_STATES { GUIDING_STATES } else { usize::MAX / GUIDING_STATES };
            let guides = guides.take(width * size(variable)).collect_vec();
            let guides = DMatrix::from_vec(size(variable), guides.len() / size(variable), guides);
            let contrasts = matrix::leading_directions(&guides, most);
            count += contrasts.ncols();
            members.insert(variable, (count - contrasts.ncols()..count, contrasts));
        }
        let (correlations, known) = (DMatrix::identity(count, count), pairs.keys().copied().sorted().collect());
        let mut space = Self { members, correlations: DMatrix::zeros(0, 0), known, links };
        space.correlations = pairs.into_iter().fold(correlations, |mut all, ([a, b], table)| {
            space.set(&mut all, [a, b], &(space.contrasts(a).tr_mul(&table) * space.contrasts(b)));
            all
        });
        Ok(Some(space))
    }

    pub fn variables(&self) -> impl Iterator<Item = usize> + Clone {
        self.members.keys().copied()
    }

    pub fn has(&self, variable: usize) -> bool {
        self.members.contains_key(&variable)
    }

    /// A row for each of its states, and a column for each contrast.
    pub fn contrasts(&self, variable: usize) -> &DMatrix<f64> {
        &self.members[&variable].1
    }

    pub fn rows(&self, variable: usize) -> Range<usize> {
        self.members[&variable].0.clone()
    }

    pub fn rows_of_all(&self, variables: &[usize]) -> Vec<usize> {
        variables.iter().flat_map(|&variable| self.rows(variable)).collect()
    }

    pub fn block<'a>(&self, all: &'a DMatrix<f64>, [a, b]: [usize; 2]) -> DMatrixView<'a, f64> {
        all.view_range(self.rows(a), self.rows(b))
    }

    /// Sets the block of a pair in a symmetric matrix.
    pub fn set(&self, all: &mut DMatrix<f64>, [a, b]: [usize; 2], block: &DMatrix<f64>) {
        all.view_range_mut(self.rows(a), self.rows(b)).copy_from(block);
        all.view_range_mut(self.rows(b), self.rows(a)).tr_copy_from(block);
    }

    /// The root of the inverse of the correlations among some `variables`.
    pub fn whitening(&self, variables: &[usize]) -> DMatrix<f64> {
        let rows = self.rows_of_all(variables);
        matrix::root(self.correlations.select_rows(&rows).select_columns(&rows), |own| 1.0 / (own.max(0.0) + RIDGE))
    }

    /// The correlations as far as the links carry them.
    pub fn through_links(&self) -> DMatrix<f64> {
        let explained = self.correlations.select_columns(&self.rows_of_all(&self.links)) * self.whitening(&self.links);
        &explained * explained.transpose()
    }
}
