//! From relations to a model: the spec, the schema, the graph, the statistics, the tables and the margins.

mod across;
mod check;
mod counts;
mod cycles;
mod estimate;
mod gamma;
mod gaps;
mod margins;
mod matching;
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
mod totals;

use crate::data::counting::Counting;
use crate::data::groupings::Groupings;
use crate::data::source::{Reader, Source};
use crate::data::table::Scope;
use crate::data::variable::Variable;
use crate::error::Result;
use crate::network::Model;
use crate::network::finding::Finding;
use crate::network::margins::Fit;
use crate::network::provenance::{Provenance, Relation};
use crate::network::skips::Skips;
use counts::Counts;
use itertools::Itertools;
use margins::reweight;
use options::Options;
use schema::{Sample, Schema};
use spec::Spec;
pub use spec::is_among;
use statistics::{Census, Statistics};
use totals::{Figures, Totals, TotalsReader};

pub fn learn(sources: &[Source], options: &Options, reader: &mut dyn Reader) -> Result<Model> {
    let spec = Spec::new(sources, options)?;
    let mut tidy =
        TotalsReader { spec: &spec, sources, inner: reader, figures: vec![Default::default(); sources.len()] };
    let (mut schema, mut samples) = schema::read(&spec, sources, &mut tidy)?;
    let (figures, mut findings) = (tidy.figures, std::mem::take(&mut schema.findings));
    findings.extend(figures.iter().filter_map(|own| own.finding.clone()));
    let (variables, groupings) = (&schema.variables, Groupings::new(&schema.variables));
    let sizes = variables.iter().map(Variable::size).collect_vec();
    let mut census = Census { variables, groupings: &groupings, weightings: &spec.weightings, reader };

    let totals = Totals::new(&spec, sources, variables, &figures, &mut samples, &mut census)?;
    let published = totals.is_table.iter().positions(|&is_table| is_table).collect_vec();
    let factors = match spec.adjusts || totals.exist() {
        true => reweight::factors(&mut census, &mut samples, &totals, spec.population)?,
        false => vec![Vec::new(); samples.len()],
    };
    for ((source, sample), factors) in sources.iter().zip(&samples).zip(&factors) {
        let extremes = reweight::extremes(sample, factors, totals.exist());
        findings.extend(extremes.map(|what| Finding::new(&source.name, what)));
    }
    // The network can follow a population by its choice of relations, but totals only by weights.
    let of_network = if totals.exist() { factors.clone() } else { vec![Vec::new(); samples.len()] };
    let conflicts =
        |samples: &[Sample]| cycles::findings(variables, samples, spec.population, |own| &sources[own].name);
    findings.extend(reweight::under(&mut samples, &of_network, conflicts));

    census.reader.begin_phase("searching for the graph");
    let mut of_search = of_network.clone();
    of_search.iter_mut().enumerate().for_each(|(relation, own)| own.extend(totals.search_factor(relation, &samples)));
    let (graph, support) =
        reweight::under(&mut samples, &of_search, |samples| find_graph(&spec, &schema, samples, &sizes, &published))?;
    let preserved = preserved(&spec, &schema)?.into_iter().chain(totals.wide_tables(&samples)).unique().collect();
    let family = |(child, parents): (usize, &Vec<usize>)| Scope::new(parents.iter().copied().chain([child]), &sizes);
    let families = graph.parents.iter().enumerate().map(family).collect_vec();
    let mut skips = Skips::find(variables, &families, &samples.iter().map(|sample| &sample.rows).collect_vec());

    samples.iter_mut().for_each(|sample| sample.add_pieces(&groupings));
    let builder = || margins::Builder::new(&spec, variables, &groupings, &samples, preserved, factors);
    let mut builder = spec.adjusts.then(builder).transpose()?;
    let singles = (0..sizes.len()).map(|variable| Scope::new([variable], &sizes)).collect_vec();
    let scopes = families.iter().cloned().chain(skips.scopes(&sizes)).unique().collect_vec();
    let (mut statistics, mut relations, nothing) = (Statistics::default(), Vec::new(), Counting::default());
    for (relation, (sample, factors)) in samples.iter_mut().zip(of_network).enumerate() {
        let held = |scopes: &[Scope]| {
            let is_held = |scope: &&Scope| scope.variables().iter().all(|&variable| sample.rows.holds(variable));
            Counting { scopes: scopes.iter().filter(is_held).cloned().collect(), ..Counting::default() }
        };
        let (singles, families) = (held(&singles), Counting { factors, ..held(&scopes) });
        let margins = builder.as_ref().map_or(&nothing, |own| &own.countings[relation]);
        let [singles, families, margins] = census.count(relation, sample, [&singles, &families, margins])?;
        statistics.push(families.tables);
        let Figures { are_exact, units, .. } = figures[relation];
        let is_totals = published.contains(&relation) || (are_exact && spec.population == Some(relation));
        let fit = Fit { is_totals, is_published: is_totals && are_exact, units, ..Fit::default() };
        builder.as_mut().map_or(Ok(()), |builder| builder.add(margins, fit))?;
        sample.drop_pieces();
        relations.push(Relation {
            name: sources[relation].name.clone(),
            source: sources[relation].qualified.clone(),
            rows: sample.totals.rows,
            variables: singles.tables.iter().map(|table| table.scope().variables()[0]).collect(),
            marginals: singles.tables.iter().map(|table| table.values().into_owned()).collect(),
        });
    }
    let margins = builder.map(margins::Builder::seal).transpose()?;
    drop((groupings, totals));
    let variables = schema.variables;
    skips.confirm(&variables, |scope| statistics.pooled(scope));
    let mut provenance = Provenance { relations, support, findings };

    reader.begin_phase("estimating the tables");
    let filled =
        variables.iter().enumerate().map(|(position, variable)| provenance.is_filled(position, variable)).collect_vec();
    let supporting = |(family, support): (&Scope, &Vec<usize>)| {
        support.iter().map(|&relation| statistics.of(relation, family).clone()).collect()
    };
    let covers: Vec<Vec<_>> = families.iter().zip(&provenance.support).map(supporting).collect();
    let tables = estimate::tables(covers, &sizes, &filled, spec.smoothing);
    let leaders = published.into_iter().chain(spec.population).collect_vec();
    provenance.findings.extend(check::findings(&variables, &tables, &provenance, &filled, &leaders));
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

/// The graph, and for each variable the relations that support its family.
fn find_graph(
    spec: &Spec,
    schema: &Schema,
    samples: &[Sample],
    sizes: &[usize],
    published: &[usize],
) -> Result<(search::Structure, Vec<Vec<usize>>)> {
    let rows = samples.iter().map(|sample| &sample.rows).collect_vec();
    let mut counts = Counts::new(&rows, sizes, spec.population.filter(|own| !published.contains(own)));
    counts.published = published.to_vec();
    let rules = rules(spec, schema, &counts)?;
    let graph = search::search(&mut counts, &rules, spec.method);
    let support =
        graph.parents.iter().enumerate().map(|(child, parents)| counts.cover(child, parents).to_vec()).collect();
    Ok((graph, support))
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
