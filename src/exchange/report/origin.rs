//! What a model was learned from, and whom it describes, in plain words.

use crate::exchange::picture::{Badge, badges, shown};
use crate::network::Network;
use crate::text::{grouped, list};
use itertools::Itertools;
use serde_json::Value as Json;

/// What the catalog knows of a model.
#[derive(Default)]
pub struct Origin {
    /// When it was learned or imported.
    pub time: String,
    /// Those of `lrbn_learn`.
    pub options: Json,
}

pub struct Source<'a> {
    pub badge: Badge<'a>,
    /// What its rows add up to, and what part it plays.
    pub remarks: String,
}

pub fn sources(network: &Network) -> Vec<Source<'_>> {
    let margins = network.model().margins.as_ref();
    let source = |(position, badge): (usize, Badge<'_>)| {
        let (fit, rows) = (margins.map(|margins| &margins.relations[position]), badge.relation.rows as f64);
        let worth = fit.map_or_else(|| badge.relation.effective_rows(), |fit| fit.rows).round();
        let is_published = fit.is_some_and(|fit| fit.is_published);
        let units = fit.and_then(|fit| fit.units).map(f64::round).filter(|&units| units != rows);
        let remarks = [
            is_published.then(|| "published totals".to_owned()),
            units.map(|units| format!("stands for {} in all", grouped(units))),
            fit.filter(|fit| fit.is_reweighted).map(|_| "reweighted to match the population".to_owned()),
            (worth != units.unwrap_or(rows) && !is_published)
                .then(|| format!("as precise as {} unweighted rows", grouped(worth))),
        ];
        Some(remarks.into_iter().flatten().join("; "))
            .filter(|own| !own.is_empty())
            .unwrap_or("each row counts once".into())
    };
    badges(network).enumerate().map(|own| Source { badge: own.1, remarks: source(own) }).collect()
}

impl Origin {
    /// A sentence on whom the shares are about.
    pub fn population(&self, network: &Network) -> String {
        let (all, margins) =
            (badges(network).map(|badge| badge.name()).collect_vec(), network.model().margins.as_ref());
        let named = margins.and_then(|margins| Some(all[margins.population?].clone()));
        let totals = margins.iter().flat_map(|margins| margins.relations.iter().positions(|fit| fit.is_totals));
        let totals = list(totals.map(|position| &all[position]));
        match (named.or_else(|| self.options["population"].as_str().map(shown)), &all[..]) {
            (_, [only]) => format!("The figures describe the rows of {only}."),
            (Some(named), _) if totals.is_empty() || totals == named => {
                format!("The figures describe the population of {named}.")
            }
            (Some(named), _) => {
                format!("The figures describe the population of {named}, matched to the totals in {totals}.")
            }
            (None, _) if !totals.is_empty() => {
                format!("The figures describe the population whose totals are in {totals}.")
            }
            (None, _) => {
                "No table was named as the population, so the figures describe the rows of all tables together.".into()
            }
        }
    }

    /// Sentences on the columns that say how much a row counts.
    pub fn weights(&self) -> String {
        let column = |name: &Json| name.as_str().map_or_else(|| shown(&name.to_string()), shown);
        let columns = |option: &str| match &self.options[option] {
            Json::Null => None,
            Json::Object(all) => (!all.is_empty())
                .then(|| list(all.iter().map(|(table, own)| format!("{} in {}", column(own), shown(table))))),
            one => Some(column(one)),
        };
        let weights = columns("weights")
            .map_or("No survey weights were given.".into(), |own| format!("Rows are weighted by {own}."));
        weights + &columns("counts").map(|own| format!(" A row stands for as many as {own} says.")).unwrap_or_default()
    }
}
