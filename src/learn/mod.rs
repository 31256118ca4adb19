//! From relations to a model: preparing variables, searching for a graph, estimating its tables.

mod check;
mod counts;
mod estimate;
mod gamma;
mod gaps;
pub mod options;
mod prepare;
mod rake;
mod score;
mod search;
mod shrinkage;
pub mod source;

use crate::data::table::Scope;
use crate::data::variable::Variable;
use crate::error::{Error, Kind, Result};
use crate::network::Model;
use crate::network::provenance::{Provenance, Relation};
use crate::network::skips::Skips;
use crate::text::{quoted, suggestion};
use counts::Counts;
use options::Options;
use source::{Reader, Source};

pub struct Learned {
    pub model: Model,
    /// Sentences that say what was done with the columns.
    pub summary: Vec<String>,
}

pub fn learn(sources: &[Source], options: &Options, reader: &mut dyn Reader) -> Result<Learned> {
    let method = options.method()?;
    let population =
        options.population.as_deref().map(|name| source::require(sources, name, "population")).transpose()?;
    let prepared = prepare::prepare(sources, options, population, reader)?;
    let sizes: Vec<usize> = prepared.variables.iter().map(Variable::size).collect();
    let rows: Vec<_> = prepared.relations.iter().map(|relation| &relation.rows).collect();

    reader.begin_phase("searching for the graph");
    let mut counts = Counts::new(&rows, &sizes, population);
    let names: Vec<&str> = prepared.variables.iter().map(|variable| variable.name.as_str()).collect();
    let find = |name: &String| prepared.variable(sources, name);
    let require = |name: &String| {
        find(name).ok_or_else(|| {
            let message = format!("required_edges names {}, which is not a variable", quoted(name));
            Error::new(Kind::UndefinedVariable, message).hint(suggestion(name, names.iter().copied(), "variables"))
        })
    };
    let required =
        options.required_edges.iter().flatten().map(|[parent, child]| Ok((require(parent)?, require(child)?)));
    let required: Vec<_> = required.collect::<Result<_>>()?;
    let forbidden =
        options.forbidden_edges.iter().flatten().filter_map(|[parent, child]| find(parent).zip(find(child)));
    let max_parents = options.max_parents.map(|limit| limit as usize);
    let rules = search::Rules::new(&names, &required, &forbidden.collect::<Vec<_>>(), max_parents, &counts)?;
    let graph = search::search(&mut counts, &rules, method);

    let counted = estimate::count_families(&prepared, &graph.parents, &mut counts, reader)?;
    reader.begin_phase("estimating the tables");
    let relations = sources.iter().zip(&prepared.relations).zip(&counted).map(|((source, relation), counted)| {
        let (variables, marginals) = counted.marginals.iter().cloned().unzip();
        Relation {
            name: source.name.clone(),
            source: source.qualified.clone(),
            rows: relation.totals.rows,
            variables,
            marginals,
        }
    });
    let mut provenance = Provenance { relations: relations.collect(), findings: prepared.notes.findings.clone() };
    let filled: Vec<bool> = prepared
        .variables
        .iter()
        .enumerate()
        .map(|(position, variable)| gaps::is_filled(&provenance, position, variable))
        .collect();
    let mut covers = vec![Vec::new(); sizes.len()];
    counted.into_iter().flat_map(|relation| relation.families).for_each(|(child, table)| covers[child].push(table));
    let tables = estimate::tables(covers, &sizes, &filled, options.smoothing);
    provenance.findings.extend(check::findings(&prepared.variables, &tables, &provenance, population));
    provenance.findings.sort();

    let summary = prepared.notes.summary(&prepared.variables, &provenance);
    let family = |(child, own): (usize, &Vec<usize>)| Scope::new(own.iter().copied().chain([child]), &sizes);
    let families: Vec<Scope> = graph.parents.iter().enumerate().map(family).collect();
    let mut skips = Skips::find(&prepared.variables, &families, &rows);
    for (variable, skip) in skips.of.iter_mut().enumerate() {
        for filter in skip.filters.iter_mut().filter(|_| prepared.relations.iter().all(|relation| !relation.is_sample))
        {
            let scope = filter.with(variable, sizes[variable]);
            let holders = (0..rows.len()).filter(|&at| scope.variables().iter().all(|&one| rows[at].holds(one)));
            let tables = holders.map(|at| counts.within(at, variable, filter.scope.variables()));
            filter.confirm(&tables.reduce(|sum, table| sum.plus(&table)).expect("it was found"), &prepared.variables);
        }
    }
    let skips = Some(skips);
    let (elimination, provenance, session) = (graph.elimination, Some(provenance), Default::default());
    let model = Model { variables: prepared.variables, tables, elimination, provenance, session, skips };
    Ok(Learned { model: if options.smoothing.is_none() { rake::rake(model)? } else { model }, summary })
}
