//! What a process that reads rows is asked, and what it answers.
//!
//! Parallel workers and shards exchange these. Nothing stores them, so any change to a type here,
//! or to one it holds, only needs a new [`VERSION`].

use super::recount::{self, Recount};
use super::scan::{self, Scan};
use super::weight::Weighting;
use crate::envelope;
use crate::error::{Error, Kind, Result, verify};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 2;

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    envelope::seal(VERSION, message)
}

/// The caller validates the result.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    if envelope::version(bytes)? != VERSION {
        return Err(
            Error::new(Kind::Unsupported, "another process runs a different version of lrbn").hint("Connect again.")
        );
    }
    envelope::open(bytes)
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Scan(scan::Request),
    Recount(recount::Request),
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// Keeps PostgreSQL from merging equal calls in one query.
    pub number: usize,
    pub weighting: Weighting,
    pub task: Task,
    /// For a shard: how the server that asks would read the same rows.
    pub origin: Option<Origin>,
}

#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub time_zone: String,
    pub date_style: String,
    /// The built-in type and modifier that the foreign table declares for the weight, the count
    /// and each column.
    pub types: Vec<(u32, i32)>,
}

#[derive(Serialize, Deserialize)]
pub enum Summary {
    Scan(Scan),
    Recount(Recount),
}

impl Summary {
    pub fn new(task: &Task) -> Result<Self> {
        Ok(match task {
            Task::Scan(request) => Self::Scan(Scan::new(request.clone())),
            Task::Recount(request) => Self::Recount(Recount::new(request)?),
        })
    }

    pub fn append(&mut self, other: Self) -> Result<()> {
        match (self, other) {
            (Self::Scan(scan), Self::Scan(other)) => scan.append(other),
            (Self::Recount(recount), Self::Recount(other)) => recount.append(&other),
            _ => verify(false, "summary"),
        }
    }
}
