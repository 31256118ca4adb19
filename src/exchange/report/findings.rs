//! The strongest findings as sentences, and as bars with their intervals.

use super::charts::percentage;
use crate::data::bins::Unit;
use crate::data::variable::{Domain, Variable};
use crate::exchange::picture::{Badge, holders, shown};
use crate::infer::highlights::{Highlight, Share};
use crate::network::Network;

pub struct Finding<'a> {
    pub variable: Named<'a>,
    pub state: String,
    pub by: Named<'a>,
    pub high: Bar,
    pub low: Bar,
    pub bars: Vec<Bar>,
    /// How many groups have no bar.
    pub omitted: usize,
}

pub struct Named<'a> {
    pub name: String,
    pub holders: Vec<Badge<'a>>,
}

pub struct Bar {
    pub group: String,
    /// The share and the ends of its interval, in words and as percentages of the room for them.
    pub figures: [String; 3],
    pub places: [f64; 3],
    /// Whether the sentence names it.
    pub is_named: bool,
}

impl<'a> Finding<'a> {
    pub fn new(network: &'a Network, highlight: &Highlight) -> Self {
        let Highlight { variable, state, by, ref shares, high, low } = *highlight;
        let named = |own: usize| Named { name: shown(&network.variables()[own].name), holders: holders(network, own) };
        let longest = shares.iter().map(|share| share.interval.1).fold(0.0, f64::max);
        let bar = |share: &Share| {
            let figures = [share.probability, share.interval.0, share.interval.1];
            Bar {
                group: in_words(&network.variables()[by], share.group),
                figures: figures.map(percentage),
                places: figures.map(|figure| 100.0 * figure / longest),
                is_named: [high.group, low.group].contains(&share.group),
            }
        };
        Self {
            variable: named(variable),
            state: in_words(&network.variables()[variable], state),
            by: named(by),
            high: bar(&high),
            low: bar(&low),
            bars: shares.iter().map(bar).collect(),
            omitted: network.variables()[by].states.len() - shares.len(),
        }
    }
}

/// The label of a state, with a bin such as `[25,40)` spelled `25 to under 40`.
fn in_words(variable: &Variable, state: usize) -> String {
    let label = shown(&variable.states[state]);
    let bins = match &variable.domain {
        Domain::Bins(bins) => bins,
        Domain::Boolean => return if state == 1 { "yes" } else { "no" }.into(),
        _ => return label,
    };
    let (under, over, more) =
        if bins.unit == Unit::Day { ("before", "after", "later") } else { ("under", "over", "more") };
    let ends = label.strip_prefix(['[', '(']).and_then(|rest| rest.strip_suffix([']', ')'])?.split_once(','));
    if let Some((low, high)) = ends {
        let open = |is_open: bool, word: &str| if is_open { format!("{word} ") } else { String::new() };
        format!("{}{low} to {}{high}", open(label.starts_with('('), over), open(label.ends_with(')'), under))
    } else if let Some(low) = label.strip_prefix(">=") {
        format!("{low} or {more}")
    } else {
        label.replace("<=", "up to ").replace('<', &format!("{under} ")).replace('>', &format!("{over} "))
    }
}
