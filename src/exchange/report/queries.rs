//! SQL for a reader of the report to try, about the model's own variables and values.

use crate::data::value::Value;
use crate::data::variable::Place;
use crate::exchange::picture::{edges, holders};
use crate::network::Network;
use itertools::Itertools;
use serde_json::json;

/// The most rows of an example's cross table.
const MAX_CELLS: f64 = 2_000.0;

pub struct Query {
    pub purpose: &'static str,
    pub sql: String,
}

/// A variable that can be asked about, and its likeliest value.
#[derive(Clone, Copy)]
struct Subject<'a> {
    variable: usize,
    name: &'a str,
    label: &'a str,
}

pub fn examples(network: &Network, marginals: &[Option<Vec<f64>>]) -> Vec<Query> {
    let model = literal(network.name());
    let is_learned = network.model().provenance.is_some();
    let mut queries = Vec::new();
    let mut add = |purpose, sql| queries.push(Query { purpose, sql });

    let subjects = marginals.iter().enumerate().map(|(variable, p)| Subject::new(network, variable, p.as_ref()?));
    let subjects = subjects.collect_vec();
    let pair = across_relations(network, &subjects).or_else(|| along_an_edge(network, &subjects));
    if let Some(asked) = pair.map(|(asked, _)| asked).or_else(|| subjects.iter().find_map(|subject| *subject)) {
        let (name, event) = (literal(asked.name), asked.condition());
        let given = pair.map(|(_, given)| format!(", {}", given.condition())).unwrap_or_default();
        add("The probability of one value", format!("SELECT lrbn_prob({model}, {event}{given});"));
        add("The probability of every value", format!("SELECT * FROM lrbn_dist({model}, {name}{given});"));
        add("The most probable value", format!("SELECT lrbn_predict({model}, {name}{given});"));
        if is_learned {
            add("How far to trust an answer", format!("SELECT * FROM lrbn_estimate({model}, {event}{given});"));
        }
    }
    if let Some((asked, given)) = pair.filter(|(a, b)| network.combinations([a.variable, b.variable]) <= MAX_CELLS) {
        let [asked, by] = [asked.name, given.name].map(literal);
        add("A crosstab", format!("SELECT * FROM lrbn_crosstab({model}, {asked}, ARRAY[{by}]);"));
    }
    add("The edges", format!("SELECT parent, child, strength FROM lrbn_edges WHERE model = {model};"));
    if is_learned {
        add("The checks", format!("SELECT * FROM lrbn_check({model});"));
    }
    queries
}

impl<'a> Subject<'a> {
    fn new(network: &'a Network, index: usize, marginal: &[f64]) -> Option<Self> {
        let variable = network.variables().get(index)?;
        let known = variable.states.iter().zip(marginal).enumerate();
        let (state, (label, _)) = known.min_by(|(_, (_, a)), (_, (_, b))| b.total_cmp(a))?;
        let is_askable = variable.place(&Value::text(label)) == Place::State(state as u16);
        is_askable.then_some(Self { variable: index, name: &variable.name, label })
    }

    fn condition(&self) -> String {
        literal(&format!("{{{}: {}}}", json!(self.name), json!(self.label)))
    }
}

/// Two variables that no relation holds together: the question that only the model can answer.
fn across_relations<'a>(network: &Network, subjects: &[Option<Subject<'a>>]) -> Option<(Subject<'a>, Subject<'a>)> {
    let varying = subjects.iter().flatten().filter(|subject| network.variables()[subject.variable].states.len() > 1);
    let mut private = varying.filter_map(|subject| match holders(network, subject.variable)[..] {
        [only] => Some((only.number, *subject)),
        _ => None,
    });
    let (relation, asked) = private.next()?;
    private.find(|(other, _)| *other != relation).map(|(_, given)| (asked, given))
}

/// A child and its parent, on the strongest edge if strengths are known.
fn along_an_edge<'a>(network: &Network, subjects: &[Option<Subject<'a>>]) -> Option<(Subject<'a>, Subject<'a>)> {
    let subject = |variable: usize| *subjects.get(variable)?;
    let pairs = edges(network).filter_map(|edge| Some((edge.strength, subject(edge.child)?, subject(edge.parent)?)));
    let strongest = pairs.reduce(|best, next| if next.0 > best.0 { next } else { best });
    strongest.map(|(_, child, parent)| (child, parent))
}

/// An SQL string that means the same under any setting, and survives being copied from a page.
fn literal(text: &str) -> String {
    let escape = |c: char| match c {
        '\'' => "''".to_owned(),
        '\\' => "\\\\".to_owned(),
        _ if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        _ => c.to_string(),
    };
    let body: String = text.chars().map(escape).collect();
    format!("{}'{body}'", if body.contains('\\') { "E" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_are_quoted() {
        assert_eq!(literal("it's"), "'it''s'");
        assert_eq!(literal("a\\b\r1"), r"E'a\\b\x0d1'");
    }
}
