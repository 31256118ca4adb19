//! One HTML page about a model, which needs no script and no other file.

mod charts;
mod findings;
mod origin;
mod queries;

use super::picture::{self, bits, edges, holders, shown};
use super::{check_size, render};
use crate::error::Result;
use crate::infer::highlights::{FEWEST_ROWS, LEAST_GAP, LEVEL, Search};
use crate::interrupt;
use crate::network::Network;
use crate::network::across::Across;
use crate::network::finding::{Severity, Words};
use crate::text::{counted, list, percent};
use askama::Template;
use charts::{Chart, MAX_ROWS};
use findings::Finding;
use itertools::Itertools;
pub use origin::Origin;
use origin::Source;
use queries::Query;

const LISTED_EDGES: usize = 12;
/// About the length of one bar's markup.
const BAR_BYTES: f64 = 130.0;
/// Intervals that held a smaller share in a rehearsal are called too narrow.
const FAIR_COVERAGE: f64 = 0.9;
const MODEL_COLOUR: &str = "#6e7781";

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    name: String,
    edge_count: usize,
    time: &'a str,
    /// Empty if the model was imported.
    sources: Vec<Source<'a>>,
    population: String,
    weights: String,
    link_names: String,
    searches: Vec<(&'a Search, Vec<Finding<'a>>)>,
    /// `None` if the model has no margins.
    across: Option<&'a Across>,
    warnings: Vec<Words>,
    notes: Vec<Words>,
    picture: Result<String>,
    /// The parent, the child and the strength.
    strongest: Vec<[String; 3]>,
    links: Vec<Chart<'a>>,
    variables: Vec<Chart<'a>>,
    queries: Vec<Query>,
}

/// `marginals` has the distribution of each variable over all its states, the hidden one included,
/// or `None` where it is too costly to compute.
pub fn report(
    network: &Network,
    marginals: &[Option<Vec<f64>>],
    searches: &[Search],
    origin: &Origin,
) -> Result<String> {
    let sources = origin::sources(network);
    let held = sources.iter().flat_map(|source| &source.badge.relation.marginals);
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
    let (warnings, notes) = checks(network).partition(|words| words.severity == Severity::Warning);
    let findings = |search: &Search| search.highlights.iter().map(|own| Finding::new(network, own)).collect();
    let page = render(&Report {
        name: shown(network.name()),
        edge_count: edges(network).count(),
        time: &origin.time,
        sources,
        population: origin.population(network),
        weights: origin.weights(),
        link_names: list(links.iter().map(|chart| &chart.name)),
        searches: searches.iter().map(|search| (search, findings(search))).collect(),
        across: network.model().margins.as_ref().map(|margins| &margins.across),
        warnings,
        notes,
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

/// The rows of `lrbn_check`, without what asks nothing of a reader, and without the distances that the charts of
/// the links show better. They are told by their words, which is all that format 1 kept.
fn checks(network: &Network) -> impl Iterator<Item = Words> {
    let all = network.model().provenance.iter().flat_map(|provenance| &provenance.findings);
    all.map(|finding| finding.words()).filter(|words| !words.hint.starts_with("Nothing needs")).map(|mut words| {
        words.finding.truncate(words.finding.rfind(": Hellinger distance").unwrap_or(words.finding.len()));
        if words.hint.ends_with("nothing needs to be done.") {
            words.hint.clear();
        }
        words
    })
}

/// Whether the intervals held often enough in all rehearsals together, if that could be measured.
fn is_covered(across: &Across) -> Option<bool> {
    let measured = across.rehearsals.iter().filter_map(|own| Some((own.coverage? - FAIR_COVERAGE) * own.pairs as f64));
    measured.reduce(|sum, excess| sum + excess).map(|excess| excess >= 0.0)
}

fn points(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}
