//! From the columns of relations to variables, and rows of their states.

mod binning;
mod domain;
mod identifiers;
mod labels;
mod links;
mod notes;
mod profile;
mod selection;
mod spelling;

use super::options::Options;
use super::source::{Reader, Source};
use crate::data::rows::Rows;
use crate::data::scan::Wanted;
use crate::data::value::Value;
use crate::data::variable::{Place, Variable};
use crate::data::weight::{Totals, Weighting};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::network::MAX_VARIABLES;
use crate::text::{grouped, quoted};
use identifiers::Role;
use itertools::Itertools;
use notes::{Notes, Skip};
use profile::{Member, Sample, drop_empty};
use selection::Group;

pub struct Prepared {
    /// In order of their names, which is how the search breaks ties.
    pub variables: Vec<Variable>,
    pub relations: Vec<Relation>,
    pub notes: Notes,
}

impl Prepared {
    /// The variable that `col` or `relation.col` became.
    pub fn variable(&self, sources: &[Source], name: &str) -> Option<usize> {
        selection::resolve(sources, name, "").ok()?.into_iter().find_map(|(relation, attribute)| {
            let name = &sources[relation].attributes[attribute].name;
            self.relations[relation].columns.iter().position(|column| column.as_ref() == Some(name))
        })
    }
}

pub struct Relation {
    pub rows: Rows,
    /// For each variable, its column here.
    pub columns: Vec<Option<String>>,
    pub weighting: Weighting,
    pub totals: Totals,
    /// Whether `rows` are only those that fit in memory.
    pub is_sample: bool,
}

/// A group of columns of one name, once they are read.
struct Candidate<'a> {
    group: &'a Group,
    members: Vec<Member<'a>>,
}

pub fn prepare(
    sources: &[Source],
    options: &Options,
    population: Option<usize>,
    reader: &mut dyn Reader,
) -> Result<Prepared> {
    let mut notes = Notes::default();
    let weightings = selection::weightings(sources, options)?;
    let groups = selection::groups(sources, options, &weightings, &mut notes)?;
    if groups.len() > MAX_VARIABLES {
        return Err(Error::limit(format!("the relations have {} different columns", grouped(groups.len() as f64)))
            .detail(format!("A model has at most {} variables.", grouped(MAX_VARIABLES as f64))));
    }
    let holds_any = |relation| groups.iter().any(|group| group.attribute(relation).is_some());
    if let Some(idle) = (0..sources.len()).find(|&relation| !holds_any(relation)) {
        return Err(no_usable_column(&sources[idle], &notes));
    }

    let (mut samples, mut columns) = (Vec::new(), Vec::new());
    for (relation, source) in sources.iter().enumerate() {
        let wanted = groups.iter().filter_map(|group| {
            let name = source.attributes[group.attribute(relation)?].name.clone();
            Some(Wanted { name, is_code: group.is_code(), is_forced: group.is_forced })
        });
        let mut scan = reader.scan(relation, &weightings[relation], wanted.collect())?;
        if scan.kept_rows() == 0 {
            let weighted = if weightings[relation].is_plain() { "" } else { " with a weight or count above zero" };
            return Err(Error::invalid(format!("relation {} has no rows{weighted}", quoted(&source.name))));
        }
        columns.push(std::mem::take(&mut scan.columns).into_iter());
        samples.push(Sample::new(&scan));
    }

    reader.begin_phase("choosing states and bins");
    let (mut kept, mut references) = (Vec::new(), Vec::new());
    for group in &groups {
        interrupt::check();
        let members = group.columns.iter().map(|&(relation, attribute)| {
            let column = columns[relation].next().expect("a scan has the columns that were asked for");
            Member::new(relation, &sources[relation], attribute, column, &samples[relation])
        });
        let mut candidate = Candidate { group, members: members.collect() };
        drop_empty(group, &mut candidate.members, &mut notes);
        match identifiers::role(group, &candidate.members)? {
            Role::Absent => {}
            Role::Skipped(reason) => notes.skip(&group.name, reason),
            Role::Reference => references.push(candidate),
            Role::JoinKey => {
                notes.suggest_join(&group.name);
                kept.extend(candidate.settle(population, &mut notes)?);
            }
            Role::Variable => kept.extend(candidate.settle(population, &mut notes)?),
        }
    }
    for candidate in references {
        let parts = links::parts(sources.len(), kept.iter().map(Settled::holders));
        if candidate.members.iter().map(|member| parts[member.relation]).all_equal() {
            notes.skip(&candidate.group.name, Skip::Reference { is_shared: candidate.members.len() > 1 });
        } else {
            notes.suggest_join(&candidate.group.name);
            kept.extend(candidate.settle(population, &mut notes)?);
        }
    }
    kept.sort_by(|a, b| a.variable.name.cmp(&b.variable.name));
    if let Some(idle) = (0..sources.len()).find(|relation| !kept.iter().any(|one| one.holders().contains(relation))) {
        return Err(no_usable_column(&sources[idle], &notes));
    }
    links::require_connected(sources, &links::parts(sources.len(), kept.iter().map(Settled::holders)), &notes)?;

    let relations = samples.into_iter().zip(weightings).map(|(sample, weighting)| Relation {
        rows: Rows { len: sample.len, columns: vec![None; kept.len()], masses: sample.masses },
        columns: vec![None; kept.len()],
        weighting,
        totals: sample.totals,
        is_sample: sample.is_sample,
    });
    let mut prepared = Prepared { variables: Vec::new(), relations: relations.collect(), notes };
    for (position, Settled { variable, columns }) in kept.into_iter().enumerate() {
        for (relation, name, codes) in columns {
            prepared.relations[relation].rows.columns[position] = Some(codes);
            prepared.relations[relation].columns[position] = Some(name);
        }
        prepared.variables.push(variable);
    }
    Ok(prepared)
}

/// A variable, with its column's name and states in each relation that holds it.
struct Settled {
    variable: Variable,
    columns: Vec<(usize, String, crate::data::codes::Codes)>,
}

impl Settled {
    fn holders(&self) -> Vec<usize> {
        self.columns.iter().map(|(relation, ..)| *relation).collect()
    }
}

impl Candidate<'_> {
    fn settle(mut self, population: Option<usize>, notes: &mut Notes) -> Result<Option<Settled>> {
        let Some(mut variable) = domain::variable(self.group, &mut self.members, population, notes)? else {
            return Ok(None);
        };
        links::require_compatible(&variable, &self.members)?;
        let mut values = self.members.iter().flat_map(|member| &member.column.values);
        variable.nullable = values.any(|value| variable.place(value) == Place::Missing);
        let state = |value: &Value| match variable.place(value) {
            Place::State(state) => state,
            Place::Missing => variable.states.len() as u16,
            Place::Unseen => unreachable!("the states were made from these values"),
        };
        let encode = |member: Member| {
            interrupt::check();
            (member.relation, member.attribute.name.clone(), member.column.encode(variable.size(), state))
        };
        let columns = self.members.into_iter().map(encode).collect();
        Ok(Some(Settled { variable, columns }))
    }
}

fn no_usable_column(source: &Source, notes: &Notes) -> Error {
    Error::invalid(format!("relation {} has no column to learn from", quoted(&source.name)))
        .detail(notes.skipped().unwrap_or_else(|| "The options leave none of its columns.".into()))
        .hint("List the columns to use in the option columns, which never skips one.")
}
