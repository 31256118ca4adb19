//! From relations to a model: the spec, the schema, the graph, the statistics, the tables and the margins.

mod across;
mod check;
mod counts;
mod cycles;
mod disclosure;
mod estimate;
mod gamma;
mod gaps;
mod logit;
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
use crate::data::table::{Scope, Table};
use crate::data::variable::Variable;
use crate::error::{Error, Result};
use crate::network::Model;
use crate::network::finding::Finding;
use crate::network::margins::Fit;
use crate::network::provenance::{Provenance, Relation};
use crate::network::skips::Skips;
use crate::text::quoted;
use counts::Counts;
use itertools::{Itertools, izip};
use margins::reweight;
use options::Options;
use schema::{Sample, Schema};
use spec::Spec;
pub use spec::is_among;
use statistics::{Census, Statistics};
use totals::{Figures, Totals, TotalsReader};

/// A refresh keeps the columns and links of the model that there was `before`.
pub fn learn(sources: &[Source], options: &Options, before: Option<&Model>, reader: &mut dyn Reader) -> Result<Model> {
    let spec = Spec::new(sources, options, before)?;
    let mut tidy =
        TotalsReader { spec: &spec, sources, inner: reader, figures: vec![Default::default(); sources.len()] };
    let (mut schema, mut samples) = schema::read(&spec, sources, &mut tidy)?;
    spec.require_kept(sources, &schema.variables)?;
    let (figures, mut findings) = (tidy.figures, std::mem::take(&mut schema.findings));
    findings.extend(figures.iter().filter_map(|own| own.finding.clone()));

    let (variables, groupings) = (&schema.variables, Groupings::new(&schema.variables));
    let sizes = variables.iter().map(Variable::size).collect();
    let learner = Learner { spec: &spec, sources, schema: &schema, figures: &figures, sizes };
    let mut census = Census { variables, groupings: &groupings, weightings: &spec.weightings, reader };
    let weights = learner.weigh(&mut samples, &mut census)?;
    findings.extend(learner.check_weights(&mut samples, &weights));

    census.reader.begin_phase("searching for the graph");
    let (graph, support) = learner.search(&mut samples, &weights)?;
    let published = weights.published();
    let Tallies { relations, covers, skips, margins } =
        learner.count(&mut samples, &mut census, weights, &graph, &support)?;
    drop(groupings);

    reader.begin_phase("estimating the tables");
    let mut provenance = Provenance { relations, support, findings };
    let filled =
        variables.iter().enumerate().map(|(position, variable)| provenance.is_filled(position, variable)).collect_vec();
    let tables = estimate::tables(covers, &learner.sizes, &filled, spec.smoothing);
    let leaders = published.into_iter().chain(spec.population).collect_vec();
    provenance.findings.extend(check::findings(variables, &tables, &provenance, &filled, &leaders));

    let (variables, elimination, provenance) = (schema.variables, graph.elimination, Some(provenance));
    let mut model = Model {
        variables,
        tables,
        elimination,
        provenance,
        session: Default::default(),
        skips: Some(skips),
        margins: None,
        unseen: spec.unseen,
    };
    if spec.smoothing.is_none() {
        model = tilt::apply(model)?;
    }
    if let Some(margins) = margins {
        reader.begin_phase("fitting the network to the margins");
        model = margins.attach(model, &samples, &filled)?;
    }
    if let Some(provenance) = model.provenance.as_mut().filter(|_| spec.min_count.is_some()) {
        disclosure::withhold(&mut provenance.findings);
    }
    model.provenance.iter_mut().for_each(|provenance| provenance.findings.sort_by_cached_key(Finding::words));
    Ok(model)
}

/// What is settled once the relations have been read.
struct Learner<'a> {
    spec: &'a Spec,
    sources: &'a [Source],
    schema: &'a Schema,
    figures: &'a [Figures],
    sizes: Vec<usize>,
}

/// For each relation, the factors that its rows are multiplied by.
struct Weights<'a> {
    totals: Totals<'a>,
    of_margins: Vec<Vec<Table>>,
    /// The network can follow a population by its choice of relations, but totals only by weights.
    of_network: Vec<Vec<Table>>,
}

impl Weights<'_> {
    /// The relations that are tables of totals.
    fn published(&self) -> Vec<usize> {
        self.totals.is_table.iter().positions(|&is_table| is_table).collect()
    }
}

/// All that is counted in the relations, once the graph is known.
struct Tallies {
    relations: Vec<Relation>,
    /// For each variable, the counts of its family in the relations that support it.
    covers: Vec<Vec<Table>>,
    skips: Skips,
    margins: Option<margins::Sealed>,
}

impl<'a> Learner<'a> {
    /// Rakes the relations to the totals and to each other.
    fn weigh(&self, samples: &mut [Sample], census: &mut Census) -> Result<Weights<'a>> {
        let totals = Totals::new(self.spec, self.sources, &self.schema.variables, self.figures, samples, census)?;
        let none = vec![Vec::new(); samples.len()];
        let of_margins = match self.spec.adjusts || totals.exist() {
            true => reweight::factors(census, samples, &totals, self.spec.population)?,
            false => none.clone(),
        };
        let of_network = if totals.exist() { of_margins.clone() } else { none };
        Ok(Weights { totals, of_margins, of_network })
    }

    /// How extreme the weights are, and which relations no population could satisfy together.
    fn check_weights(&self, samples: &mut [Sample], weights: &Weights) -> Vec<Finding> {
        let extremes = |(source, sample, factors): (&Source, &Sample, &Vec<Table>)| {
            reweight::extremes(sample, factors, weights.totals.exist()).map(|what| Finding::new(&source.name, what))
        };
        let mut findings = izip!(self.sources, &*samples, &weights.of_margins).filter_map(extremes).collect_vec();
        findings.extend(reweight::under(samples, &weights.of_network, |samples| {
            cycles::findings(&self.schema.variables, samples, self.spec.population, |own| &self.sources[own].name)
        }));
        findings
    }

    /// The graph, and for each variable the relations that support its family.
    fn search(&self, samples: &mut [Sample], weights: &Weights) -> Result<(search::Structure, Vec<Vec<usize>>)> {
        let mut factors = weights.of_network.clone();
        for (relation, own) in factors.iter_mut().enumerate() {
            own.extend(weights.totals.search_factor(relation, samples));
        }
        reweight::under(samples, &factors, |samples| {
            let (rows, published) = (samples.iter().map(|sample| &sample.rows).collect_vec(), weights.published());
            let mut counts =
                Counts::new(&rows, &self.sizes, self.spec.population.filter(|own| !published.contains(own)));
            counts.published = published;
            let rules = rules(self.spec, self.schema, &counts)?;
            let mut graph = search::search(&counts, &rules, self.spec.method);
            if let Some(min_count) = self.spec.min_count {
                for (child, parents) in graph.parents.iter_mut().enumerate() {
                    min_count.prune(&counts, child, parents, &rules.required[child]);
                }
            }
            let cover = |(child, parents): (usize, &Vec<usize>)| counts.cover(child, parents).to_vec();
            let support = graph.parents.iter().enumerate().map(cover).collect();
            Ok((graph, support))
        })
    }

    /// Counts the variables, families and margins of one relation after another.
    fn count(
        &self,
        samples: &mut [Sample],
        census: &mut Census,
        Weights { totals, of_margins, of_network }: Weights,
        graph: &search::Structure,
        support: &[Vec<usize>],
    ) -> Result<Tallies> {
        let (spec, sizes, variables, groupings) = (self.spec, &self.sizes, census.variables, census.groupings);
        let preserved = preserved(spec, self.schema)?.into_iter().chain(totals.wide_tables(samples)).unique().collect();
        let family = |(child, parents): (usize, &Vec<usize>)| Scope::new(parents.iter().copied().chain([child]), sizes);
        let families = graph.parents.iter().enumerate().map(family).collect_vec();
        let mut skips = Skips::find(variables, &families, &samples.iter().map(|sample| &sample.rows).collect_vec());

        samples.iter_mut().for_each(|sample| sample.add_pieces(groupings));
        let builder = || margins::Builder::new(spec, variables, groupings, samples, preserved, of_margins);
        let mut builder = spec.adjusts.then(builder).transpose()?;
        let singles = (0..sizes.len()).map(|variable| Scope::new([variable], sizes)).collect_vec();
        let scopes = families.iter().cloned().chain(skips.scopes(sizes)).unique().collect_vec();
        let (mut statistics, mut relations, nothing) = (Statistics::default(), Vec::new(), Counting::default());
        for (relation, (sample, factors)) in samples.iter_mut().zip(of_network).enumerate() {
            let (singles, families) = (held(sample, &singles), Counting { factors, ..held(sample, &scopes) });
            let margins = builder.as_ref().map_or(&nothing, |own| &own.countings[relation]);
            let countings = [&singles, &families, margins];
            let mut counted = census.count(relation, sample, countings)?;
            let mut fit =
                Fit { rows: counted[2].tables.first().map_or(0.0, Table::total), ..self.known_fit(relation, &totals) };
            let (mut rows, heads) = (sample.totals.rows, sample.totals.copies);
            if let Some(min_count) = spec.min_count_of(relation) {
                census.censor(min_count, (relation, sample), countings, &mut counted)?;
                (fit.rows, fit.units) =
                    (min_count.weigh(fit.rows, heads), fit.units.map(|own| min_count.weigh(own, heads)));
                rows = min_count.round(rows as f64) as u64;
                self.require_cells(relation, counted[0].tables.iter())?;
            }
            let [singles, families, margins] = counted;
            statistics.push(families.tables);
            builder.as_mut().map_or(Ok(()), |builder| builder.add(margins, fit))?;
            sample.drop_pieces();
            relations.push(self.relation(relation, rows, &singles.tables));
        }
        let margins = builder.map(margins::Builder::seal).transpose()?;
        skips.confirm(variables, |scope| statistics.pooled(scope));
        if spec.min_count.is_some() {
            skips.keep_counted(variables, |scope| statistics.pooled(scope));
            for (family, support) in families.iter().zip(support) {
                let tables = support.iter().map(|&own| (own, statistics.of(own, family)));
                let fullest = tables.max_by_key(|(_, table)| table.nonzero().len());
                fullest.map_or(Ok(()), |(relation, table)| self.require_cells(relation, [table].into_iter()))?;
            }
        }
        let cover = |(family, support): (&Scope, &Vec<usize>)| {
            support.iter().map(|&relation| statistics.of(relation, family).clone()).collect()
        };
        Ok(Tallies { relations, covers: families.iter().zip(support).map(cover).collect(), skips, margins })
    }

    /// Refuses a table of which `min_count` has left nothing.
    fn require_cells<'t>(&self, relation: usize, mut tables: impl Iterator<Item = &'t Table>) -> Result<()> {
        let Some(empty) = tables.find(|table| table.total() == 0.0) else { return Ok(()) };
        let names = empty.scope().variables().iter().map(|&own| quoted(&self.schema.variables[own].name)).join(" by ");
        let relation = quoted(&self.sources[relation].name);
        Err(Error::invalid(format!("no group of {names} in relation {relation} has as many rows as min_count"))
            .hint("Lower min_count, group the values in a view, or exclude a column."))
    }

    /// What is known of a relation's margins before they are counted.
    fn known_fit(&self, relation: usize, totals: &Totals) -> Fit {
        let Figures { are_exact, units, .. } = self.figures[relation];
        let is_totals = totals.is_table[relation] || (are_exact && self.spec.population == Some(relation));
        Fit { is_totals, is_published: is_totals && are_exact, units, ..Fit::default() }
    }

    /// What the model keeps of a relation. `singles` are the counts of each of its variables.
    fn relation(&self, relation: usize, rows: u64, singles: &[Table]) -> Relation {
        Relation {
            name: self.sources[relation].name.clone(),
            source: self.sources[relation].qualified.clone(),
            weighting: self.spec.weightings[relation].clone(),
            rows,
            variables: singles.iter().map(|table| table.scope().variables()[0]).collect(),
            marginals: singles.iter().map(|table| table.values().into_owned()).collect(),
        }
    }
}

/// Counts those of the `scopes` that a relation holds.
fn held(sample: &Sample, scopes: &[Scope]) -> Counting {
    let is_held = |scope: &&Scope| scope.variables().iter().all(|&variable| sample.rows.holds(variable));
    Counting { scopes: scopes.iter().filter(is_held).cloned().collect(), ..Counting::default() }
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
