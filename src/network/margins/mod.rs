//! The margins of a model: each relation's counts for every pair of its variables, and the sums of
//! its numbers by every other variable. They stay encoded until a question needs them.

mod counts;

use super::across::Across;
use crate::data::groupings::Groupings;
use crate::data::table::{PerVariable, Scope};
use crate::envelope;
use crate::error::{Result, verify};
pub use counts::{Margin, Unlisted};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Key {
    /// A relation, some variables in order, and an axis of each.
    Counts(usize, PerVariable, PerVariable),
    /// A relation, a numeric variable, and the variable by which it is summed.
    Means(usize, usize, usize),
    Calibration(usize),
    Loadings(usize),
    /// A relation and a variable.
    Weights(usize, usize),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Margins {
    /// Where each lies in `bytes`.
    index: BTreeMap<Key, (u32, u32)>,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    /// One for each relation.
    pub relations: Vec<Fit>,
    /// Where this relation holds a question, the others have no say.
    pub population: Option<usize>,
    /// The links whose NULL is taken as missing at random.
    pub filled: Vec<usize>,
    /// Each is a variable, and one that it determines.
    pub look_ups: Vec<(usize, usize)>,
    /// The sets of more than two variables that have a margin.
    pub preserved: Vec<Vec<usize>>,
    /// The squared correlation that nearly all pairs without a margin stay below.
    pub tie_left_out: f64,
    pub across: Across,
}

/// How a relation's margins came about, and how far they carry.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fit {
    /// Effective ones, after any reweighting.
    pub rows: f64,
    pub is_reweighted: bool,
    /// The others were raked to it, so it alone answers what it holds.
    pub is_totals: bool,
    /// It is also known to have no sampling error. Its `rows` are then only nominal.
    pub is_published: bool,
    /// Its rows, or the sum of its weights or counts. Shares have none.
    pub units: Option<f64>,
    /// By how much raking to pairs misses the relation's tables of three and of four variables: the
    /// variance of a share beyond sampling, as a multiple of p(1 − p).
    pub misfit: [f64; 2],
    /// The same for each table on which it was measured.
    pub misfits: BTreeMap<Vec<usize>, f64>,
}

impl Fit {
    /// The misfit of a table over `variables`, which are in order. It `is_as_measured` if it is by their states.
    pub fn misfit_of(&self, variables: &[usize], is_as_measured: bool) -> f64 {
        let usual = self.misfit[usize::from(variables.len() > 3)];
        let inside = self.misfits.iter().filter(|(set, _)| set.iter().all(|variable| variables.contains(variable)));
        let own = self.misfits.get(variables).filter(|_| is_as_measured).copied();
        own.unwrap_or_else(|| inside.map(|(_, misfit)| *misfit).fold(usual, f64::max))
    }
}

/// The mean of a number in the groups of an axis. Small groups are pooled.
#[derive(Debug, Serialize, Deserialize)]
pub struct Means {
    pub axis: usize,
    /// For each group, its effective rows with a known value, and its pool.
    pub groups: Vec<(f32, u16)>,
    /// Of each pool.
    pub means: Vec<f64>,
}

/// What the network's answer about a variable is multiplied by, for each state of another that is given.
#[derive(Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub relation: usize,
    /// Another variable, with a table over its states and the known ones of this variable.
    pub factors: Vec<(usize, Vec<f32>)>,
}

impl Margins {
    fn insert(&mut self, key: Key, value: &impl Serialize) -> Result<()> {
        let start = self.bytes.len() as u32;
        envelope::write(value, &mut self.bytes)?;
        self.index.insert(key, (start, self.bytes.len() as u32));
        Ok(())
    }

    fn get<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        self.index.get(key).map(|&(start, end)| envelope::read(&self.bytes[start as usize..end as usize])).transpose()
    }

    /// The scope of the margin has its variables in order.
    pub fn add_counts(&mut self, relation: usize, margin: &Margin, groupings: &Groupings) -> Result<()> {
        let scope = margin.table.scope();
        let key = Key::Counts(relation, groupings.coarse(scope).variables().into(), scope.variables().into());
        self.insert(key, &margin.pack())
    }

    pub fn add_means(&mut self, relation: usize, number: usize, by: usize, means: &Means) -> Result<()> {
        self.insert(Key::Means(relation, number, by), means)
    }

    pub fn add_calibration(&mut self, variable: usize, calibration: &Calibration) -> Result<()> {
        self.insert(Key::Calibration(variable), calibration)
    }

    pub fn add_loadings(&mut self, variable: usize, loadings: &[f32]) -> Result<()> {
        self.insert(Key::Loadings(variable), &loadings)
    }

    /// Trait after trait, its covariance with each of the variable's standardised states, of which there are so many.
    pub fn loadings(&self, variable: usize, size: usize) -> Result<Option<Vec<f32>>> {
        let Some(found): Option<Vec<f32>> = self.get(&Key::Loadings(variable))? else { return Ok(None) };
        let is_sound = found.len() == size * self.across.traits && found.iter().all(|own| own.abs() < 1e6);
        verify(is_sound, "loadings").map(|()| Some(found))
    }

    pub fn add_weights(&mut self, relation: usize, variable: usize, sums: &[[f32; 2]]) -> Result<()> {
        self.insert(Key::Weights(relation, variable), &sums)
    }

    /// For each of a variable's states, of which there are so many, its share of a relation's weights and of their squares.
    pub fn weights(&self, relation: usize, variable: usize, size: usize) -> Result<Option<Vec<[f32; 2]>>> {
        let Some(found): Option<Vec<[f32; 2]>> = self.get(&Key::Weights(relation, variable))? else { return Ok(None) };
        let is_sound = found.len() == size && found.iter().flatten().all(|own| (0.0..2.0).contains(own));
        verify(is_sound, "weights").map(|()| Some(found))
    }

    /// The scopes under which a relation has counts for `variables`, which are in order.
    pub fn scopes(&self, relation: usize, variables: &[usize], groupings: &Groupings) -> Vec<Scope> {
        let own =
            self.index.range(Key::Counts(relation, variables.into(), PerVariable::new())..).map_while(|(key, _)| {
                match key {
                    Key::Counts(own, of, axes) if *own == relation && of[..] == *variables => {
                        Some(groupings.scope(axes.iter().copied()))
                    }
                    _ => None,
                }
            });
        own.collect()
    }

    /// `scope` is one of [`Self::scopes`].
    pub fn counts(&self, relation: usize, scope: &Scope, groupings: &Groupings) -> Result<Margin> {
        let key = Key::Counts(relation, groupings.coarse(scope).variables().into(), scope.variables().into());
        Margin::unpack(self.get(&key)?.expect("the scope is listed"), scope, &groupings.sizes)
    }

    pub fn means(&self, relation: usize, number: usize, by: usize, groupings: &Groupings) -> Result<Option<Means>> {
        let Some(means): Option<Means> = self.get(&Key::Means(relation, number, by))? else { return Ok(None) };
        let is_group =
            |&(mass, pool): &(f32, u16)| mass.is_finite() && mass >= 0.0 && usize::from(pool) < means.means.len();
        let has_groups =
            [by, groupings.finest(by)].contains(&means.axis) && means.groups.len() == groupings.sizes[means.axis];
        verify(has_groups && means.groups.iter().all(is_group), "means").map(|()| Some(means))
    }

    /// `known` is the number of the variable's known states, and `sizes` are those of all variables.
    pub fn calibration(&self, variable: usize, known: usize, sizes: &[usize]) -> Result<Option<Calibration>> {
        let Some(found): Option<Calibration> = self.get(&Key::Calibration(variable))? else { return Ok(None) };
        let is_table = |(other, factors): &(usize, Vec<f32>)| {
            sizes.get(*other).is_some_and(|size| size * known == factors.len())
                && factors.iter().all(|factor| factor.is_normal() && *factor > 0.0)
        };
        verify(found.relation < self.relations.len() && found.factors.iter().all(is_table), "calibration")
            .map(|()| Some(found))
    }

    /// Checks all but the encoded parts, which are checked when they are decoded.
    pub fn validate(&self, relations: usize, groupings: &Groupings) -> Result<()> {
        let count = groupings.sizes.len() / 2;
        let is_key = |key: &Key| match key {
            Key::Counts(_, variables, axes) => {
                let is_axis = |(&variable, &axis): (&usize, &usize)| {
                    variable < count && [variable, groupings.finest(variable)].contains(&axis)
                };
                variables.len() == axes.len()
                    && variables.is_sorted_by(|a, b| a < b)
                    && variables.iter().zip(axes).all(is_axis)
            }
            Key::Means(..) | Key::Calibration(_) | Key::Loadings(_) | Key::Weights(..) => true,
        };
        let is_entry =
            |(key, &(start, end)): (&Key, &(u32, u32))| is_key(key) && start <= end && end as usize <= self.bytes.len();
        let is_fit = |fit: &Fit| {
            fit.misfit
                .iter()
                .chain(fit.misfits.values())
                .chain([&fit.rows])
                .chain(&fit.units)
                .all(|own| (0.0..1e100).contains(own))
        };
        let mut variables = self
            .look_ups
            .iter()
            .flat_map(|(from, to)| [from, to])
            .chain(&self.filled)
            .chain(self.preserved.iter().flatten());
        let is_sound = self.index.iter().all(is_entry)
            && self.relations.len() == relations
            && self.relations.iter().all(is_fit)
            && (0.0..=1.0).contains(&self.tie_left_out)
            && self.population.is_none_or(|relation| relation < relations)
            && self.look_ups.iter().all(|(from, to)| from != to)
            && self.preserved.iter().all(|own| own.is_sorted_by(|a, b| a < b))
            && variables.all(|&variable| variable < count);
        verify(is_sound, "margins")?;
        self.across.validate(relations, count)
    }
}
