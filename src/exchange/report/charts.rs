//! The distributions of a variable, as rows of bars.

use crate::data::variable::Variable;
use crate::exchange::picture::{Badge, shown};
use crate::text::{counted, percent};
use itertools::Itertools;

/// The most rows for the known values of a variable. The last then sums up the rarest.
pub const MAX_ROWS: usize = 20;

/// Distributions of one variable, side by side.
pub struct Chart<'a> {
    pub name: String,
    pub sql_type: String,
    pub holders: Vec<Badge<'a>>,
    /// Empty if there is no distribution to show.
    pub rows: Vec<Row>,
    /// The share of NULL among all values, in each distribution.
    pub unknown: Option<Vec<String>>,
}

pub struct Row {
    pub label: String,
    /// Whether the row sums up several values.
    pub is_rest: bool,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub share: String,
    /// As a percentage of the room for it.
    pub length: f64,
    pub colour: &'static str,
}

/// A weight for every state of a variable, and the colour of its bars.
pub type Series<'a> = (&'a [f64], &'static str);

impl<'a> Chart<'a> {
    /// Shares are of the known values, as in every answer.
    pub fn new(variable: &Variable, holders: &[Badge<'a>], series: &[Series]) -> Self {
        let known = variable.states.len();
        let totals = series.iter().map(|(weights, _)| weights[..known].iter().sum::<f64>()).collect_vec();
        let shares =
            |state: usize| series.iter().zip(&totals).map(move |((weights, _), &total)| ratio(weights[state], total));

        let (listed, rest) = commonest(known, |state| shares(state).fold(0.0, f64::max));
        let mut rows =
            listed.iter().map(|&state| (shown(&variable.states[state]), shares(state).collect_vec())).collect_vec();
        if !rest.is_empty() {
            let add = |sums: Vec<f64>, &state| sums.iter().zip(shares(state)).map(|(sum, share)| sum + share).collect();
            rows.push((counted(rest.len(), "other value"), rest.iter().fold(vec![0.0; series.len()], add)));
        }
        let longest = rows.iter().flat_map(|(_, shares)| shares).copied().fold(0.0, f64::max);
        let bar = |(share, &(_, colour)): (f64, &Series)| Bar {
            share: percentage(share),
            length: 100.0 * ratio(share, longest),
            colour,
        };
        let row = |(index, (label, shares)): (usize, (String, Vec<f64>))| Row {
            label,
            is_rest: index == listed.len(),
            bars: shares.into_iter().zip(series).map(bar).collect(),
        };
        let unknown =
            |((weights, _), total): (&Series, &f64)| percentage(ratio(weights[known], total + weights[known]));
        Self {
            name: shown(&variable.name),
            sql_type: shown(&variable.sql_type),
            holders: holders.to_vec(),
            rows: rows.into_iter().enumerate().map(row).filter(|row| !row.bars.is_empty()).collect(),
            unknown: variable.nullable.then(|| series.iter().zip(&totals).map(unknown).collect()),
        }
    }
}

/// The states that get a row, in their own order, and the rest.
fn commonest(states: usize, share: impl Fn(usize) -> f64) -> (Vec<usize>, Vec<usize>) {
    let ranked = (0..states).map(|state| (state, share(state))).sorted_by(|a, b| b.1.total_cmp(&a.1));
    let mut listed = ranked.map(|(state, _)| state).collect_vec();
    let rest = listed.split_off(if states > MAX_ROWS { MAX_ROWS - 1 } else { states });
    listed.sort_unstable();
    (listed, rest)
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// Rounding never makes a share look impossible or certain.
pub fn percentage(share: f64) -> String {
    match share {
        0.0 => "0%".to_owned(),
        ..0.0005 => "<0.1%".to_owned(),
        0.995..0.999_999_999 => ">99%".to_owned(),
        _ => percent(share),
    }
}
