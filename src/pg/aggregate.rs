//! The aggregate `_lrbn_summarize(job, weight, count, columns...)`: one pass over a relation.
//!
//! Parallel workers and shards run it on their own rows. Its result is the summary as compressed
//! text, unless this very process waits for it: then the summary stays in memory, in the [`Inbox`].

use super::progress;
use super::sys::call::{Answer, Call};
use super::sys::decoder::Decoder;
use super::sys::text;
use crate::data::column::Cell;
use crate::data::message::{self, Job, Origin, Summary, Task};
use crate::data::recount::{Block, Reading};
use crate::data::weight::Weight;
use crate::error::{Error, Result, verify};
use crate::interrupt;
use base64::prelude::{BASE64_STANDARD, Engine};
use pgrx::pg_sys;
use std::cell::RefCell;

/// The arguments before the columns: the state, the job, the weight and the count.
const FIXED_ARGUMENTS: usize = 4;
pub const MAX_COLUMNS: usize = pg_sys::FUNC_MAX_ARGS as usize - FIXED_ARGUMENTS;
/// Marks a result that is a position in the inbox. It is no letter of base64.
const HANDED_OVER: &str = "#";

/// The decoder of an argument of the aggregate's transition.
fn decoder<T: Copy>(job: &Job, call: &Call, index: usize) -> Result<Decoder<T>> {
    let Some(Origin { time_zone, date_style, types }) = &job.origin else { return Decoder::new(call.type_of(index)) };
    let &(declared, modifier) = types.get(index - 2).ok_or_else(|| Error::corrupt("Invalid job."))?;
    Decoder::remote(call.aggregated_type(index), (declared.into(), modifier), time_zone, date_style)
}

/// What reads rows into a summary.
struct Feed {
    job: Job,
    factors: [Decoder<()>; 2],
    cells: Vec<Decoder<Cell>>,
    places: Vec<Decoder<Option<Reading>>>,
    readings: Vec<Reading>,
    block: Option<Block>,
    rows: u64,
}

struct State {
    /// Taken when it is passed on.
    summary: Option<Summary>,
    /// Only where rows are added.
    feed: Option<Feed>,
}

impl State {
    fn new(call: &Call) -> Result<Self> {
        let job: Job = message::decode(call.bytes(1)?.unwrap_or_default())?;
        let columns = FIXED_ARGUMENTS..call.argument_count();
        verify(!columns.is_empty(), "job")?;
        let (mut cells, mut places) = (Vec::new(), Vec::new());
        match &job.task {
            Task::Scan(request) => {
                verify(request.columns.len() == columns.len(), "job")?;
                cells = columns.map(|index| decoder(&job, call, index)).collect::<Result<_>>()?;
            }
            Task::Recount(request) => {
                verify(request.variables.len() == columns.len(), "job")?;
                places = columns.map(|index| decoder(&job, call, index)).collect::<Result<_>>()?;
            }
        }
        let (summary, factors) = (Some(Summary::new(&job.task)?), [decoder(&job, call, 2)?, decoder(&job, call, 3)?]);
        let block = if let Task::Recount(request) = &job.task { Some(Block::new(request)) } else { None };
        let readings = vec![(0, 0.0); places.len()];
        Ok(Self { summary, feed: Some(Feed { job, factors, cells, places, readings, block, rows: 0 }) })
    }

    fn take(&mut self) -> Result<Summary> {
        if let (
            Some(Feed { job: Job { task: Task::Recount(request), .. }, block: Some(mut block), .. }),
            Some(Summary::Recount(recount)),
        ) = (self.feed.take(), &mut self.summary)
        {
            block.flush(&request, recount)?;
        }
        self.summary.take().ok_or_else(|| Error::invalid("a summary can be used only once"))
    }
}

impl Feed {
    #[inline]
    fn add(&mut self, summary: &mut Summary, call: &Call) -> Result<()> {
        self.rows += 1;
        if self.rows.is_multiple_of(1024) {
            progress::set_rows(self.rows);
            interrupt::check();
        }
        let weight = match &self.job.weighting {
            weighting if weighting.is_plain() => Weight::ONE,
            weighting => weighting.read(&self.factors[0].value(call.raw(2))?, &self.factors[1].value(call.raw(3))?)?,
        };
        let row = call.raw_from(FIXED_ARGUMENTS);
        match (summary, &self.job.task) {
            _ if weight.mass() == 0.0 => {}
            (Summary::Scan(scan), _) => {
                let is_kept = scan.begin_row(weight)?;
                for ((column, decoder), cell) in scan.columns.iter_mut().zip(&mut self.cells).zip(row) {
                    if column.take_renumbered() {
                        decoder.remember_few();
                    } else if column.is_finished() {
                        continue;
                    }
                    let cell = decoder.read(cell, |value| column.intern(value))?;
                    if is_kept { column.push(cell) } else { column.pass_over(cell, column.wanted.mass(weight)) }
                }
            }
            (Summary::Recount(recount), Task::Recount(request)) => {
                let block = self.block.as_mut().expect("it is made with the summary");
                for (column, (decoder, cell)) in self.places.iter_mut().zip(row).enumerate() {
                    let Some(reading) = decoder.read(cell, |value| block.read(column, &value))? else { return Ok(()) };
                    self.readings[column] = reading;
                }
                block.add(&self.readings, weight.mass(), request, recount)?;
            }
            (Summary::Recount(_), Task::Scan(_)) => unreachable!("a summary is made from its task"),
        }
        Ok(())
    }
}

pub fn add_row(call: &Call) -> Answer {
    let (datum, state) = match call.aggregate_state(0)? {
        Some(existing) => existing,
        None => call.new_aggregate_state(State::new(call)?, true)?,
    };
    if let State { summary: Some(summary), feed: Some(feed) } = &mut *state.borrow_mut() {
        feed.add(summary, call)?;
    }
    Ok(Some(datum))
}

pub fn combine(call: &Call) -> Answer {
    let first = call.aggregate_state::<State>(0)?;
    let Some((_, other)) = call.aggregate_state::<State>(1)? else { return Ok(first.map(|(datum, _)| datum)) };
    let other = other.borrow_mut().take()?;
    let Some((datum, state)) = first else {
        let summary = match other {
            Summary::Scan(scan) => Summary::Scan(scan.reopened()?),
            recount => recount,
        };
        return Ok(Some(call.new_aggregate_state(State { summary: Some(summary), feed: None }, true)?.0));
    };
    state.borrow_mut().summary.as_mut().map_or(Ok(()), |summary| summary.append(other))?;
    Ok(Some(datum))
}

fn taken(call: &Call) -> Result<Summary> {
    call.aggregate_state::<State>(0)?.expect("the function is strict").1.borrow_mut().take()
}

pub fn serialize(call: &Call) -> Answer {
    let mut summary = taken(call)?;
    if let Summary::Scan(scan) = &mut summary {
        scan.make_room();
    }
    let bytes = message::encode(&summary)?;
    drop(summary);
    text::bytea(&bytes).map(Some)
}

pub fn deserialize(call: &Call) -> Answer {
    let summary = Some(message::decode(call.bytes(0)?.unwrap_or_default())?);
    Ok(Some(call.new_aggregate_state(State { summary, feed: None }, false)?.0))
}

pub fn finish(call: &Call) -> Answer {
    let summary = taken(call)?;
    let result = INBOX.with_borrow_mut(|inbox| match inbox {
        Some(inbox) => {
            inbox.push(Some(summary));
            Ok(format!("{HANDED_OVER}{}", inbox.len() - 1))
        }
        None => message::encode(&summary)
            .map(|bytes| BASE64_STANDARD.encode(miniz_oxide::deflate::compress_to_vec(&bytes, 1))),
    });
    text::datum(&result?).map(Some)
}

type Summaries = Vec<Option<Summary>>;

thread_local! {
    static INBOX: RefCell<Option<Summaries>> = const { RefCell::new(None) };
}

/// Receives this process's summaries while it lives. It holds the inbox of any outer query.
pub struct Inbox(Option<Summaries>);

impl Inbox {
    pub fn open() -> Self {
        Self(INBOX.replace(Some(Vec::new())))
    }

    /// The summary that a result of the aggregate stands for.
    pub fn claim(&self, result: &[u8]) -> Result<Summary> {
        let broken = || Error::corrupt("A summary of rows cannot be read.");
        let Some(position) = result.strip_prefix(HANDED_OVER.as_bytes()) else {
            let compressed = BASE64_STANDARD.decode(result).map_err(|_| broken())?;
            return message::decode(
                &miniz_oxide::inflate::decompress_to_vec_with_limit(&compressed, 1 << 30).map_err(|_| broken())?,
            );
        };
        let position: usize = String::from_utf8_lossy(position).parse().map_err(|_| broken())?;
        INBOX.with_borrow_mut(|inbox| inbox.as_mut()?.get_mut(position)?.take()).ok_or_else(broken)
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        INBOX.set(self.0.take());
    }
}
