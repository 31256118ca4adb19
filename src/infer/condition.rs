//! The JSON language of `event` and `given`.

use super::selection::Selection;
use crate::data::bins::Interval;
use crate::data::value::Value;
use crate::data::variable::{Domain, Place, Variable};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::network::{Network, Unseen};
use crate::text::{quoted, suggestion};
use serde_json::Value as Json;
use serde_json::value::RawValue;
use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;

const FORMS: &str = r#"Give a value, a list of values, or an object such as {">=": 30, "<": 40} or {"<>": "laptop"}."#;

/// A variable is among some values.
#[derive(Clone, Debug)]
pub struct Term {
    pub variable: usize,
    pub(super) selection: Selection,
    pub(super) weights: Vec<f64>,
    /// The same for the variable's pieces, once they are needed.
    piece_weights: OnceCell<Vec<f64>>,
    cuts_a_bin: bool,
}

impl Term {
    pub(super) fn new(network: &Network, variable: usize, selection: Selection) -> Self {
        let weights = selection.weights(&network.variables()[variable]);
        let cuts_a_bin = weights.iter().any(|&weight| weight > 0.0 && weight < 1.0 - 1e-9);
        Self { variable, weights, selection, piece_weights: OnceCell::new(), cuts_a_bin }
    }

    #[inline]
    pub(super) fn cuts_a_bin(&self) -> bool {
        self.cuts_a_bin
    }

    #[inline]
    pub(super) fn is_null(&self) -> bool {
        matches!(self.selection, Selection::Null)
    }

    /// The share that it selects of each group on an axis of its variable.
    #[inline]
    pub(super) fn weights_on(&self, network: &Network, axis: usize) -> &[f64] {
        match network.groupings().pieces(self.variable).zip(network.variables()[self.variable].unit()) {
            Some((fine, unit)) if axis != self.variable => {
                self.piece_weights.get_or_init(|| self.selection.piece_weights(unit, fine))
            }
            _ => &self.weights,
        }
    }
}

/// All of its terms hold.
#[derive(Debug, Default)]
pub struct Condition {
    pub terms: Vec<Term>,
    /// Whether some variable was given as null.
    pub has_null: bool,
    /// Whether it names a label that the model never saw, and the model answers that with NULL.
    pub is_void: bool,
}

impl Condition {
    /// `role` is the argument's name.
    pub fn parse(network: &Network, json: &str, role: &str) -> Result<Self> {
        let entries: BTreeMap<String, &RawValue> = serde_json::from_str(json).map_err(|_| {
            Error::invalid(format!("{role} must be a JSON object")).hint(r#"Write it as {"variable": "value"}."#)
        })?;
        let mut condition = Self::default();
        for (name, raw) in entries {
            interrupt::check();
            let position = network.require(&name)?;
            let (variable, has_unseen) = (&network.variables()[position], Cell::new(false));
            let parser = TermParser { network, variable, is_event: role == "event", has_unseen };
            let json = serde_json::from_str(raw.get())
                .map_err(|_| parser.malformed("A number is out of range, or the nesting too deep."))?;
            match parser.condition(&json)? {
                _ if parser.has_unseen.get() && network.model().unseen == Unseen::Null => {
                    (condition.has_null, condition.is_void) = (true, true)
                }
                Some(selection) => condition.terms.push(Term::new(network, position, selection)),
                None => condition.has_null = true,
            }
        }
        Ok(condition)
    }

    /// That one variable is among some values.
    pub(super) fn single(network: &Network, variable: usize, selection: Selection) -> Self {
        Self { terms: vec![Term::new(network, variable, selection)], ..Self::default() }
    }

    /// Those that it says are among some values, as opposed to NULL.
    pub fn known_variables(&self) -> impl Iterator<Item = usize> + Clone {
        self.terms.iter().filter(|term| !term.is_null()).map(|term| term.variable)
    }

    pub fn variables(&self) -> impl Iterator<Item = usize> + Clone {
        self.terms.iter().map(|term| term.variable)
    }
}

/// The error for a value that `variable` does not have.
pub fn unseen(model: &str, variable: &Variable, value: &Value) -> Error {
    let (name, value) = (quoted(&variable.name), value.to_string());
    let hint = match &variable.domain {
        Domain::Bins(bins) => {
            format!("Give a value such as {}, a range, or the label of a bin.", bins.unit.value(bins.pieces[0][0].high))
        }
        _ => suggestion(&value, variable.states.iter().map(String::as_str), "values"),
    };
    Error::invalid(format!("variable {name} of model {} has no value {}", quoted(model), quoted(&value))).hint(hint)
}

/// Parses what is said of one variable. `None` stands for null.
struct TermParser<'a> {
    network: &'a Network,
    variable: &'a Variable,
    is_event: bool,
    has_unseen: Cell<bool>,
}

impl TermParser<'_> {
    fn malformed(&self, detail: &str) -> Error {
        Error::invalid(format!("invalid condition on variable {}", quoted(&self.variable.name)))
            .detail(detail)
            .hint(FORMS)
    }

    fn value(&self, json: &Json) -> Result<Value> {
        Value::from_json(json).ok_or_else(|| self.malformed("A list or an object stands where a value belongs."))
    }

    fn condition(&self, json: &Json) -> Result<Option<Selection>> {
        let Json::Object(comparisons) = json else { return self.any_of(json, self.is_event) };
        if comparisons.is_empty() {
            return Err(self.malformed("The object has no operator."));
        }
        if let Some(operand) = comparisons.get("is") {
            let is_sound = operand.is_null() && comparisons.len() == 1;
            return is_sound
                .then_some(Some(Selection::Null))
                .ok_or_else(|| self.malformed(r#"Write "is" alone, as {"is": null}."#));
        }
        let mut all = Some(Selection::known(self.variable));
        for (operator, operand) in comparisons {
            let selection = match operator.as_str() {
                "=" => self.any_of(operand, self.is_event)?,
                "<>" | "!=" => self.any_of(operand, true)?.map(Selection::complement),
                "<" | "<=" | ">" | ">=" => self.range(operator, &self.value(operand)?)?,
                _ => {
                    return Err(self.malformed(&format!(
                        "The operators are =, <>, <, <=, >, >= and is, but not {}.",
                        quoted(operator)
                    )));
                }
            };
            all = all.zip(selection).map(|(all, selection)| all.intersect(&selection));
        }
        Ok(all)
    }

    /// Labels that were never seen add nothing to a list. If it has no others, it selects nothing
    /// where it `may_be_empty`, and otherwise says nothing.
    fn any_of(&self, json: &Json, may_be_empty: bool) -> Result<Option<Selection>> {
        let list = json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
        let (mut found, mut is_stated) = (Vec::new(), list.is_empty());
        for json in list {
            let value = self.value(json)?;
            match self.place(&value)? {
                Place::State(state) => found.push((usize::from(state), value)),
                Place::Unseen => is_stated |= may_be_empty,
                Place::Missing => {}
            }
        }
        let selection = match &self.variable.domain {
            Domain::Bins(bins) => Selection::ranges(
                found.iter().map(|(bin, value)| self.variable.extent(value).unwrap_or_else(|| bins.interval(*bin))),
            ),
            _ if !self.variable.spans.is_empty() => {
                Selection::in_spans(self.variable, found.iter().map(|(state, value)| (*state, value)))
            }
            _ => Selection::states(self.variable, found.iter().map(|&(state, _)| state)),
        };
        Ok((is_stated || !found.is_empty()).then_some(selection))
    }

    fn is_strict(&self) -> bool {
        self.network.model().unseen == Unseen::Error
    }

    fn place(&self, value: &Value) -> Result<Place> {
        match self.variable.place(value) {
            Place::Unseen if self.is_strict() => Err(unseen(self.network.name(), self.variable, value)),
            place => {
                self.has_unseen.set(self.has_unseen.get() || place == Place::Unseen);
                Ok(place)
            }
        }
    }

    fn state(&self, value: &Value) -> Result<Option<usize>> {
        Ok(if let Place::State(state) = self.place(value)? { Some(state.into()) } else { None })
    }

    /// What a number or a label covers, if the labels are bands. Those of an enum keep its order.
    fn among_spans(&self, value: &Value) -> Option<Interval> {
        let Variable { spans, domain, .. } = self.variable;
        match (self.variable.number_among_spans(value), domain) {
            (Some(number), _) => Some(spans.iter().flatten().next()?.around(number)),
            (None, Domain::Labels { ordered: false, .. }) => {
                Some(spans.get(self.state(value).ok()??)?.as_ref()?.interval())
            }
            _ => None,
        }
    }

    fn range(&self, operator: &str, value: &Value) -> Result<Option<Selection>> {
        let name = || quoted(&self.variable.name);
        let of_spans = self.among_spans(value);
        let extent = match &self.variable.domain {
            _ if of_spans.is_some() => of_spans,
            // A code for a missing value can still bound a range.
            _ if self.variable.place(value) == Place::Missing && self.variable.extent(value).is_none() => None,
            Domain::Labels { ordered, .. }
                if (*ordered || !self.variable.spans.is_empty())
                    && !self.is_strict()
                    && self.place(value)? == Place::Unseen =>
            {
                return Ok(self.is_event.then(|| Selection::states(self.variable, [])));
            }
            Domain::Labels { ordered: true, .. } => self.state(value)?.map(|state| Interval::point(state as f64)),
            Domain::Labels { .. } | Domain::Boolean if self.variable.spans.is_empty() => {
                return Err(Error::invalid(format!("the values of variable {} have no order", name()))
                    .hint("A range needs numbers, dates, bands or an enum. List the values instead."));
            }
            _ => Some(self.variable.extent(value).ok_or_else(|| {
                Error::invalid(format!("cannot compare variable {} with {}", name(), quoted(&value.to_string())))
                    .hint("Compare numbers with a number, and dates with a date such as \"2024-01-31\".")
            })?),
        };
        let Some(extent) = extent else { return Ok(None) };
        let edge = if matches!(operator, "<=" | ">") { extent.high } else { extent.low };
        let interval = if operator.starts_with('<') {
            Interval { high: edge, ..Interval::ALL }
        } else {
            Interval { low: edge, ..Interval::ALL }
        };
        let states = 0..self.variable.states.len();
        Ok(Some(match &self.variable.domain {
            _ if of_spans.is_some() => Selection::of_spans(self.variable, interval),
            Domain::Bins(_) => Selection::ranges([interval]),
            Domain::Points { points, .. } => {
                Selection::states(self.variable, states.filter(|&state| interval.contains(points[state])))
            }
            _ => Selection::states(self.variable, states.filter(|&state| interval.contains(state as f64))),
        }))
    }
}
