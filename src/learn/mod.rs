//! From relations to a model: the spec, the schema, the graph, the statistics and the tables.

mod check;
mod counts;
mod estimate;
mod gamma;
mod gaps;
pub mod options;
mod rake;
mod schema;
mod score;
mod search;
mod shrinkage;
mod spec;
mod statistics;
pub mod summary;
#[cfg(test)]
mod tests;

use crate::data::source::{Reader, Source};
use crate::data::table::Scope;
use crate::data::variable::Variable;
use crate::error::Result;
use crate::network::Model;
use crate::network::provenance::{Provenance, Relation};
use crate::network::skips::Skips;
use counts::Counts;
use itertools::Itertools;
use options::Options;
use schema::Schema;
use spec::Spec;
use statistics::Statistics;

pub fn learn(sources: &[Source], options: &Options, reader: &mut dyn Reader) -> Result<Model> {
    let spec = Spec::new(sources, options)?;
    let (schema, samples) = schema::read(&spec, sources, reader)?;
    let sizes = schema.variables.iter().map(Variable::size).collect_vec();
    let rows = samples.iter().map(|sample| &sample.rows).collect_vec();

    reader.begin_phase("searching for the graph");
    let mut counts = Counts::new(&rows, &sizes, spec.population);
    let graph = {
        let rules = rules(&spec, &schema, &counts)?;
        search::search(&mut counts, &rules, spec.method)
    };
    let support =
        graph.parents.iter().enumerate().map(|(child, parents)| counts.cover(child, parents).to_vec()).collect_vec();
    drop(counts);
    let Schema { variables, findings } = schema;
    let family = |(child, parents): (usize, &Vec<usize>)| Scope::new(parents.iter().copied().chain([child]), &sizes);
    let families = graph.parents.iter().enumerate().map(family).collect_vec();
    let mut skips = Skips::find(&variables, &families, &rows);

    let scopes = families.iter().cloned().chain(skips.scopes(&sizes)).collect_vec();
    let statistics = Statistics::count(&variables, &samples, &spec.weightings, &scopes, reader)?;
    skips.confirm(&variables, |scope| statistics.pooled(scope));
    let relation = |(position, (source, sample)): (usize, (&Source, &schema::Sample))| {
        let held = (0..sizes.len()).filter(|&variable| sample.rows.holds(variable)).collect_vec();
        let marginals =
            held.iter().map(|&variable| statistics.of(position, &Scope::new([variable], &sizes)).values().into_owned());
        let (name, source) = (source.name.clone(), source.qualified.clone());
        Relation { name, source, rows: sample.totals.rows, marginals: marginals.collect(), variables: held }
    };
    let relations = sources.iter().zip(&samples).enumerate().map(relation).collect();
    let mut provenance = Provenance { relations, support, findings };
    drop(samples);

    reader.begin_phase("estimating the tables");
    let filled = variables
        .iter()
        .enumerate()
        .map(|(position, variable)| gaps::is_filled(&provenance, position, variable))
        .collect_vec();
    let supporting = |(family, support): (&Scope, &Vec<usize>)| {
        support.iter().map(|&relation| statistics.of(relation, family).clone()).collect()
    };
    let covers: Vec<Vec<_>> = families.iter().zip(&provenance.support).map(supporting).collect();
    let tables = estimate::tables(covers, &sizes, &filled, spec.smoothing);
    provenance.findings.extend(check::findings(&variables, &tables, &provenance, &filled, spec.population));
    provenance.findings.sort_by_cached_key(|finding| finding.words());

    let (elimination, provenance, session) = (graph.elimination, Some(provenance), Default::default());
    let model = Model { variables, tables, elimination, provenance, session, skips: Some(skips) };
    if spec.smoothing.is_none() { rake::rake(model) } else { Ok(model) }
}

/// The spec's edges are among candidates, some of which have not become variables.
fn rules(spec: &Spec, schema: &Schema, counts: &Counts) -> Result<search::Rules> {
    let find = |candidate: usize| schema.position(&spec.candidates[candidate]);
    let require =
        |candidate: usize| find(candidate).ok_or_else(|| spec::not_a_variable(&spec.candidates[candidate].name));
    let required: Vec<_> = spec
        .required_edges
        .iter()
        .map(|&(parent, child)| Ok((require(parent)?, require(child)?)))
        .collect::<Result<_>>()?;
    let forbidden =
        spec.forbidden_edges.iter().filter_map(|&(parent, child)| find(parent).zip(find(child))).collect_vec();
    let names = schema.variables.iter().map(|variable| variable.name.as_str()).collect_vec();
    search::Rules::new(&names, &required, &forbidden, spec.max_parents, counts)
}
