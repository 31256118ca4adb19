//! From relations to a model: the spec, the schema, the graph, the statistics, the tables and the margins.

mod across;
mod check;
mod counts;
mod estimate;
mod gamma;
mod gaps;
mod margins;
pub mod options;
mod schema;
mod score;
mod search;
mod shrinkage;
mod spec;
mod statistics;
pub mod summary;
#[cfg(test)]
mod tests;
mod tilt;

use crate::data::counting::Counting;
use crate::data::groupings::Groupings;
use crate::data::source::{Reader, Source};
use crate::data::table::Scope;
use crate::data::variable::Variable;
use crate::error::Result;
use crate::network::Model;
use crate::network::finding::Finding;
use crate::network::provenance::{Provenance, Relation};
use crate::network::skips::Skips;
use counts::Counts;
use itertools::Itertools;
use options::Options;
use schema::Schema;
use spec::Spec;
use statistics::{Census, Statistics};

pub fn learn(sources: &[Source], options: &Options, reader: &mut dyn Reader) -> Result<Model> {
    let spec = Spec::new(sources, options)?;
    let (schema, mut samples) = schema::read(&spec, sources, reader)?;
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
    let preserved = preserved(&spec, &schema)?;
    let Schema { variables, findings } = schema;
    let family = |(child, parents): (usize, &Vec<usize>)| Scope::new(parents.iter().copied().chain([child]), &sizes);
    let families = graph.parents.iter().enumerate().map(family).collect_vec();
    let mut skips = Skips::find(&variables, &families, &rows);

    let groupings = Groupings::new(&variables);
    samples.iter_mut().for_each(|sample| sample.add_pieces(&groupings));
    let mut builder =
        spec.adjusts.then(|| margins::Builder::new(&spec, &variables, &groupings, &samples, preserved)).transpose()?;
    let singles = (0..sizes.len()).map(|variable| Scope::new([variable], &sizes));
    let scopes = singles.chain(families.iter().cloned()).chain(skips.scopes(&sizes)).unique().collect_vec();
    let mut census = Census { variables: &variables, groupings: &groupings, weightings: &spec.weightings, reader };
    let (mut statistics, nothing) = (Statistics::default(), Counting::default());
    for (relation, sample) in samples.iter_mut().enumerate() {
        let held = scopes.iter().filter(|scope| scope.variables().iter().all(|&variable| sample.rows.holds(variable)));
        let raw = Counting { scopes: held.cloned().collect(), ..Counting::default() };
        let [raw, margins] = census.count(
            relation,
            sample,
            [&raw, builder.as_ref().map_or(&nothing, |own| &own.countings[relation])],
        )?;
        statistics.push(raw.tables);
        builder.as_mut().map_or(Ok(()), |builder| builder.add(margins))?;
        sample.drop_pieces();
    }
    let margins = builder.map(margins::Builder::seal).transpose()?;
    drop(groupings);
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

    reader.begin_phase("estimating the tables");
    let filled =
        variables.iter().enumerate().map(|(position, variable)| provenance.is_filled(position, variable)).collect_vec();
    let supporting = |(family, support): (&Scope, &Vec<usize>)| {
        support.iter().map(|&relation| statistics.of(relation, family).clone()).collect()
    };
    let covers: Vec<Vec<_>> = families.iter().zip(&provenance.support).map(supporting).collect();
    let tables = estimate::tables(covers, &sizes, &filled, spec.smoothing);
    provenance.findings.extend(check::findings(&variables, &tables, &provenance, &filled, spec.population));
    drop(statistics);

    let (elimination, provenance, session) = (graph.elimination, Some(provenance), Default::default());
    let mut model = Model { variables, tables, elimination, provenance, session, skips: Some(skips), margins: None };
    if spec.smoothing.is_none() {
        model = tilt::apply(model)?;
    }
    if let Some(margins) = margins {
        reader.begin_phase("fitting the network to the margins");
        model = margins.attach(model, &samples, &filled)?;
    }
    model.provenance.iter_mut().for_each(|provenance| provenance.findings.sort_by_cached_key(Finding::words));
    Ok(model)
}

/// The sets of more than two variables that the option `preserve` lists.
fn preserved(spec: &Spec, schema: &Schema) -> Result<Vec<Vec<usize>>> {
    let find = |&candidate: &usize| {
        schema
            .position(&spec.candidates[candidate])
            .ok_or_else(|| spec::not_a_variable(&spec.candidates[candidate].name, "preserve"))
    };
    let sets: Vec<Vec<usize>> = spec.preserved.iter().map(|set| set.iter().map(find).try_collect()).try_collect()?;
    Ok(sets
        .into_iter()
        .map(|set| set.into_iter().sorted().dedup().collect_vec())
        .filter(|set| set.len() > 2)
        .unique()
        .collect())
}

/// The spec's edges are among candidates, some of which have not become variables.
fn rules(spec: &Spec, schema: &Schema, counts: &Counts) -> Result<search::Rules> {
    let find = |candidate: usize| schema.position(&spec.candidates[candidate]);
    let require = |candidate: usize| {
        find(candidate).ok_or_else(|| spec::not_a_variable(&spec.candidates[candidate].name, "required_edges"))
    };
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
