//! The options of `lrbn_learn`, as they are given and stored.

use crate::error::{Error, Result};
use crate::network::Unseen;
use crate::text::{list, quoted};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// What is `None` has its default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub columns: Option<Vec<String>>,
    pub exclude: Option<Vec<String>>,
    pub population: Option<String>,
    pub weights: Option<Json>,
    pub counts: Option<Json>,
    pub bins: Option<Json>,
    pub categorical: Option<Vec<String>>,
    pub score: Option<String>,
    pub search: Option<String>,
    pub smoothing: Option<f64>,
    pub max_parents: Option<i32>,
    pub required_edges: Option<Vec<[String; 2]>>,
    pub forbidden_edges: Option<Vec<[String; 2]>>,
    pub seed: Option<i32>,
    pub links: Option<Json>,
    pub missing: Option<Json>,
    pub preserve: Option<Json>,
    pub adjust: Option<bool>,
    pub margins: Option<Vec<String>>,
    pub extrapolate: Option<bool>,
    pub unseen: Option<String>,
    pub min_count: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Score {
    Shrinkage,
    K2,
    /// With its equivalent sample size.
    Bdeu {
        rows: f64,
    },
    Bic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    Order,
    HillClimb,
}

#[derive(Clone, Copy, Debug)]
pub struct Method {
    pub score: Score,
    pub search: Search,
    pub seed: u64,
}

const MAX_SMOOTHING: f64 = 1e15;

impl Options {
    /// Checks the options that do not depend on the relations.
    pub fn method(&self) -> Result<Method> {
        if self.smoothing.is_some_and(|rows| !(0.0..=MAX_SMOOTHING).contains(&rows)) {
            return Err(Error::invalid(format!("smoothing must be a number of rows from 0 to {MAX_SMOOTHING:e}")));
        }
        if self.max_parents.is_some_and(i32::is_negative) {
            return Err(Error::invalid("max_parents must not be negative"));
        }
        let scores = [
            ("shrinkage", Score::Shrinkage),
            ("k2", Score::K2),
            ("bdeu", Score::Bdeu { rows: 1.0 }),
            ("bic", Score::Bic),
        ];
        Ok(Method {
            score: choice("score", self.score.as_deref(), &scores)?,
            search: choice(
                "search",
                self.search.as_deref(),
                &[("order", Search::Order), ("hill_climb", Search::HillClimb)],
            )?,
            seed: self.seed.unwrap_or(0) as u64,
        })
    }

    pub fn unseen(&self) -> Result<Unseen> {
        let choices = [("error", Unseen::Error), ("ignore", Unseen::Ignore), ("null", Unseen::Null)];
        choice("unseen", self.unseen.as_deref(), &choices)
    }

    /// The options that were given.
    pub fn to_json(&self) -> Json {
        let Ok(Json::Object(mut options)) = serde_json::to_value(self) else { unreachable!("a struct is an object") };
        options.retain(|_, value| !value.is_null());
        Json::Object(options)
    }
}

/// The first choice is the default.
pub fn choice<T: Copy>(option: &str, given: Option<&str>, choices: &[(&str, T)]) -> Result<T> {
    let given = given.unwrap_or(choices[0].0);
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(given.trim()));
    chosen.map(|(_, value)| *value).ok_or_else(|| {
        Error::invalid(format!("unknown {option} {}", quoted(given)))
            .hint(format!("The choices are {}.", list(choices.iter().map(|(name, _)| name))))
    })
}
