//! Reads relations with the aggregate, under the active snapshot.

use super::aggregate::{Inbox, MAX_COLUMNS};
use super::sys::row::Field;
use super::sys::select::Select;
use super::sys::spi::{self, Access};
use super::sys::uses::Uses;
use super::sys::{guc, relation, session, snapshot, text, types};
use super::{progress, settings};
use crate::data::column::Wanted;
use crate::data::message::{self, Job, Origin, Summary, Task};
use crate::data::recount::{self, Recount};
use crate::data::scan::{self, Scan};
use crate::data::source::{Reader, Source};
use crate::data::weight::Weighting;
use crate::error::{Error, Result};
use crate::text::quoted;
use itertools::Itertools;
use pgrx::pg_sys::{self, Oid, errcodes::PgSqlErrorCode as Code};

/// How a shard says that it has no lrbn, or one that cannot do the job.
const SHARD_LACKS_LRBN: [Code; 4] = [
    Code::ERRCODE_UNDEFINED_FUNCTION,
    Code::ERRCODE_INVALID_SCHEMA_NAME,
    Code::ERRCODE_FEATURE_NOT_SUPPORTED,
    Code::ERRCODE_DATA_CORRUPTED,
];

const AGGREGATE: &str = "_lrbn_summarize";

/// Dictionaries may take this much, whatever the setting.
const LEAST_DICTIONARY_BYTES: usize = 32 << 20;

struct Located {
    name: String,
    qualified: String,
    /// The tables to aggregate one by one so that foreign servers do their own, if any are foreign.
    shards: Vec<Shard>,
    fields: Vec<Field>,
}

struct Shard {
    qualified: String,
    oid: Oid,
}

pub struct Relations {
    schema: String,
    located: Vec<Located>,
    pub uses: Uses,
}

/// One call of the aggregate.
struct Call<'a> {
    task: Task,
    columns: Vec<&'a str>,
}

impl Relations {
    /// Locks the relations and all that is under them. Each has a name to find it by and one to show. `schema` is the extension's.
    pub fn open<'a>(schema: &str, names: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<(Self, Vec<Source>)> {
        let mut relations = Self { schema: schema.to_owned(), located: Vec::new(), uses: Uses::default() };
        let sources = names.into_iter().map(|(name, shown)| relations.add(name, shown)).try_collect()?;
        Ok((relations, sources))
    }

    /// Opens one more.
    pub fn add(&mut self, name: &str, shown: &str) -> Result<Source> {
        let (relation, source) = relation::open(name, shown)?;
        if self.located.iter().any(|other| other.qualified == source.qualified) {
            return Err(Error::invalid(format!("relation {} is named twice", quoted(shown))));
        }
        self.uses.lock(&source.qualified)?;
        let shards = if relation.is_partitioned {
            let sql = format!("SELECT name, name::regclass::oid FROM unnest({}._lrbn_shards($1)) AS name", self.schema);
            let shard =
                |row: &spi::Tuple| Ok(Shard { qualified: row.text(0)?, oid: row.scalar(1)?.unwrap_or_default() });
            spi::query(&sql, &[spi::oid_argument(relation.oid)], Access::ReadLatest, shard)?
        } else {
            Vec::from_iter(
                relation.is_foreign.then(|| Shard { qualified: source.qualified.clone(), oid: relation.oid }),
            )
        };
        let qualified = source.qualified.clone();
        self.located.push(Located { name: quoted(shown), qualified, shards, fields: relation.fields });
        Ok(source)
    }

    /// In the order of its source's attributes.
    pub fn fields(&self, relation: usize) -> &[Field] {
        &self.located[relation].fields
    }

    /// Runs `read` under a snapshot that misses none of the relations' rows.
    pub fn read<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let is_known = self.uses.functions.is_empty() && !self.uses.is_opaque;
        snapshot::whole(is_known.then(|| self.uses.tables.clone()), || read(self))
    }

    /// One summary for each call, from one query.
    fn summarize(&self, relation: usize, weighting: &Weighting, calls: &[Call]) -> Result<Vec<Summary>> {
        let Located { qualified, shards, fields, .. } = &self.located[relation];
        let factors = [&weighting.weights, &weighting.counts].map(Option::as_deref);
        let arguments = |call: &'_ Call<'_>| -> Vec<Option<&Field>> {
            let names = factors.into_iter().chain(call.columns.iter().copied().map(Some));
            names.map(|name| fields.iter().find(|field| Some(&*field.name) == name)).collect()
        };
        let spell_call = |(number, call): (usize, &Call)| {
            let spell = |field: Option<&Field>| field.map_or("1".into(), |field| text::identifier(&field.name));
            format!(
                "{}.{AGGREGATE}(${}, {})",
                self.schema,
                number + 1,
                arguments(call).into_iter().map(spell).join(", ")
            )
        };
        let listed = calls.iter().enumerate().map(spell_call).join(", ");
        let query = |table: &str| format!("SELECT {listed} FROM {table}");
        let jobs = |are_for_shards: bool| -> Result<Vec<spi::Argument>> {
            let job = |(number, call): (usize, &Call)| {
                let declared = |field: Option<&Field>| {
                    let (of, modifier) =
                        field.map_or((pg_sys::INT4OID, -1), |field| types::built_in(field.type_id, field.modifier));
                    (of.to_u32(), modifier)
                };
                let types = arguments(call).into_iter().map(declared).collect();
                let (time_zone, date_style) = (guc::get("TimeZone")?, guc::get("DateStyle")?);
                let origin = are_for_shards.then_some(Origin { time_zone, date_style, types });
                let job =
                    message::encode(&Job { number, weighting: weighting.clone(), task: call.task.clone(), origin })?;
                Ok(text::bytea(&job)?.into())
            };
            calls.iter().enumerate().map(job).collect()
        };
        if shards.is_empty() {
            return run(&query(qualified), &jobs(false)?, &[], calls);
        }
        let read = calls.iter().flat_map(arguments).flatten().unique_by(|field| field.position).collect_vec();
        let is_portable =
            read.iter().map(|field| types::is_portable(field.type_id)).fold_ok(true, |all, one| all && one)?;
        let on_shards = || {
            let jobs = jobs(true)?;
            let is_shipped = |shard: &&Shard| {
                Select::with(&query(&shard.qualified), &jobs, |mut select| {
                    select.disguise_types(&[shard.oid]);
                    select.require_own_aggregate(AGGREGATE).is_ok() && select.would_be_shipped()
                })
            };
            let shipped = shards.iter().filter(is_shipped).map(|shard| shard.oid).collect_vec();
            run(&shards.iter().map(|shard| query(&shard.qualified)).join(" UNION ALL "), &jobs, &shipped, calls)
        };
        is_portable.then(|| session::attempt(&SHARD_LACKS_LRBN, on_shards)).flatten().unwrap_or_else(|| {
            // OFFSET keeps the aggregate here.
            let read = read.iter().map(|field| text::identifier(&field.name)).join(", ");
            run(&query(&format!("(SELECT {read} FROM {qualified} OFFSET 0) AS fetched")), &jobs(false)?, &[], calls)
        })
    }
}

/// Runs a query that calls the aggregate once for each call, and merges its rows.
fn run(sql: &str, jobs: &[spi::Argument], shipped: &[Oid], calls: &[Call]) -> Result<Vec<Summary>> {
    let inbox = Inbox::open();
    // Compiling so wide a row costs more than it saves.
    let rows = guc::with(&[("jit", "off")], || {
        Select::with(sql, jobs, |mut select| {
            select.disguise_types(shipped);
            select.require_own_aggregate(AGGREGATE).map(|()| select.run())
        })
    })?;
    let mut summaries: Vec<Summary> = calls.iter().map(|call| Summary::new(&call.task)).collect::<Result<_>>()?;
    for row in rows {
        for (summary, result) in summaries.iter_mut().zip(row) {
            result.map_or(Ok(()), |result| summary.append(inbox.claim(&result)?))?;
        }
    }
    Ok(summaries)
}

impl Reader for Relations {
    fn begin_phase(&mut self, phase: &str) {
        progress::begin_phase(phase);
    }

    fn scan(
        &mut self,
        relation: usize,
        weighting: &Weighting,
        columns: Vec<Wanted>,
        held_bytes: usize,
    ) -> Result<Scan> {
        progress::begin_phase(&format!("reading {}", self.located[relation].name));
        let free = settings::row_bytes().saturating_sub(held_bytes);
        // All shards' summaries are held at once, so many shards get less each.
        let memory = free / (self.located.len() - relation) / self.located[relation].shards.len().div_ceil(4).max(1);
        // What is held counts against the least that dictionaries get too, once it is past the setting.
        let dictionary_memory =
            free.max(LEAST_DICTIONARY_BYTES.saturating_sub(held_bytes.saturating_sub(settings::row_bytes())));
        let call = |some: &'_ [Wanted]| {
            let request = scan::Request {
                columns: some.to_vec(),
                memory: memory * some.len() / columns.len(),
                dictionary_memory: dictionary_memory * some.len() / columns.len(),
                is_weighted: !weighting.is_plain(),
            };
            Task::Scan(request)
        };
        let calls = columns.chunks(columns.len().div_ceil(columns.len().div_ceil(MAX_COLUMNS))).map(|some| Call {
            task: call(some),
            columns: some.iter().map(|wanted| wanted.encoder.column.as_str()).collect(),
        });
        let mut scans =
            self.summarize(relation, weighting, &calls.collect_vec())?.into_iter().map(|summary| match summary {
                Summary::Scan(scan) => scan,
                Summary::Recount(_) => unreachable!("a summary is made from its task"),
            });
        let mut whole = scans.next().expect("some column is wanted");
        scans.try_for_each(|scan| whole.widen(scan)).map(|()| whole)
    }

    fn recount(&mut self, relation: usize, weighting: &Weighting, request: &recount::Request) -> Result<Recount> {
        progress::begin_phase(&format!("counting all rows of {}", self.located[relation].name));
        let call = |part: recount::Request| Call {
            columns: part
                .variables
                .keys()
                .map(|position| request.variables[position].encoders[0].column.as_str())
                .collect(),
            task: Task::Recount(part),
        };
        let summaries =
            self.summarize(relation, weighting, &request.split(MAX_COLUMNS).into_iter().map(call).collect_vec())?;
        let mut recounts = summaries.into_iter().map(|summary| match summary {
            Summary::Recount(recount) => recount,
            Summary::Scan(_) => unreachable!("a summary is made from its task"),
        });
        let mut whole = recounts.next().expect("something is counted");
        recounts.for_each(|next| whole.extend(next));
        Ok(whole)
    }
}
