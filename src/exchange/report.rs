//! One HTML page about a model, which needs no script and no other file.

use super::picture::{self, Badge, badges, bits, edges, holders, shown};
use super::queries::{self, Query};
use super::{check_size, render};
use crate::data::variable::Variable;
use crate::error::Result;
use crate::interrupt;
use crate::network::Network;
use crate::network::finding::{Finding, Words};
use crate::text::{counted, percent};
use askama::Template;
use itertools::Itertools;

/// The most rows for the known values of a variable. The last then sums up the rarest.
const MAX_ROWS: usize = 20;
const LISTED_EDGES: usize = 12;
/// About the length of one bar's markup.
const BAR_BYTES: f64 = 130.0;
const MODEL_COLOUR: &str = "#6e7781";

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    name: String,
    edge_count: usize,
    /// Empty if the model was imported.
    relations: Vec<Badge<'a>>,
    findings: Vec<Words>,
    picture: Result<String>,
    /// The parent, the child and the strength.
    strongest: Vec<[String; 3]>,
    links: Vec<Chart<'a>>,
    variables: Vec<Chart<'a>>,
    queries: Vec<Query>,
}

/// Distributions of one variable, side by side.
struct Chart<'a> {
    name: String,
    sql_type: String,
    holders: Vec<Badge<'a>>,
    /// Empty if there is no distribution to show.
    rows: Vec<Row>,
    /// The share of NULL among all values, in each distribution.
    unknown: Option<Vec<String>>,
}

struct Row {
    label: String,
    /// Whether the row sums up several values.
    is_rest: bool,
    bars: Vec<Bar>,
}

struct Bar {
    share: String,
    /// As a percentage of the room for it.
    length: f64,
    colour: &'static str,
}

/// A weight for every state of a variable, and the colour of its bars.
type Series<'a> = (&'a [f64], &'static str);

/// `marginals` has the distribution of each variable over all its states, the hidden one included,
/// or `None` where it is too costly to compute.
pub fn report(network: &Network, marginals: &[Option<Vec<f64>>]) -> Result<String> {
    let relations = badges(network).collect_vec();
    let held = relations.iter().flat_map(|badge| &badge.relation.marginals);
    check_size(network, "report", held.map(|marginal| marginal.len().min(MAX_ROWS) as f64 * BAR_BYTES).sum())?;

    let (mut links, mut variables) = (Vec::new(), Vec::new());
    for (index, (variable, marginal)) in network.variables().iter().zip(marginals).enumerate() {
        interrupt::check();
        let holders = holders(network, index);
        if holders.len() > 1 {
            let observed = holders.iter().filter_map(|badge| Some((badge.relation.marginal(index)?, badge.colour)));
            links.push(Chart::new(variable, &holders, &observed.collect_vec()));
        }
        let colour = if let [only] = holders[..] { only.colour } else { MODEL_COLOUR };
        variables.push(Chart::new(variable, &holders, marginal.as_deref().map(|p| (p, colour)).as_slice()));
    }
    let page = render(&Report {
        name: shown(network.name()),
        edge_count: edges(network).count(),
        relations,
        findings: network
            .model()
            .provenance
            .iter()
            .flat_map(|provenance| &provenance.findings)
            .map(Finding::words)
            .collect(),
        picture: picture::svg(network),
        strongest: strongest_edges(network),
        links,
        variables,
        queries: queries::examples(network, marginals),
    });
    check_size(network, "report", page.len() as f64).map(|()| page)
}

fn strongest_edges(network: &Network) -> Vec<[String; 3]> {
    let name = |variable: usize| shown(&network.variables()[variable].name);
    let measured = edges(network).filter_map(|edge| Some((edge.strength?, edge)));
    let strongest = measured.k_largest_by(LISTED_EDGES, |a, b| a.0.total_cmp(&b.0));
    strongest.map(|(strength, edge)| [name(edge.parent), name(edge.child), bits(strength)]).collect()
}

impl<'a> Chart<'a> {
    /// Shares are of the known values, as in every answer.
    fn new(variable: &Variable, holders: &[Badge<'a>], series: &[Series]) -> Self {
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
fn percentage(share: f64) -> String {
    match share {
        0.0 => "0%".to_owned(),
        ..0.0005 => "<0.1%".to_owned(),
        0.995..0.999_999_999 => ">99%".to_owned(),
        _ => percent(share),
    }
}
