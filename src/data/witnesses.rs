//! A few values of a column that fit the same notations, in the same ways, as all of them do.
//!
//! They stand in for the dictionary of a column that outgrew it, so that its notation is chosen
//! from all of its rows, whatever their order.

use super::notation::{self, Notation, SYMBOLS};
use super::value::Value;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Of the values that are no plain numbers or dates, one more than a scale may have.
const ODD_VALUES: usize = notation::MAX_OPEN_ENDS + 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Witnesses {
    /// The notations that every value so far follows.
    fitting: Vec<Notation>,
    /// The first spellings, in alphabetical order, of each kind of value.
    kinds: BTreeMap<u32, BTreeSet<String>>,
    has_dates: bool,
    /// Whether some text spells a timestamp.
    pub has_times: bool,
}

impl Default for Witnesses {
    fn default() -> Self {
        Self { fitting: Notation::ALL.to_vec(), kinds: BTreeMap::new(), has_dates: false, has_times: false }
    }
}

impl Witnesses {
    /// Once no notation fits, further values have nothing to add.
    pub fn are_complete(&self) -> bool {
        self.fitting.is_empty()
    }

    pub fn add(&mut self, value: &Value) {
        self.has_dates |= matches!(value, Value::Date(_));
        if self.are_complete() || matches!(value, Value::Null | Value::Date(_)) {
            return;
        }
        let (text, readings) =
            (value.to_string(), self.fitting.iter().map(|notation| notation.read(value)).collect_vec());
        let is_open = |notation: &Notation| notation.open_end(value).is_some();
        let is_odd = readings.iter().flatten().all(|reading| *reading == Value::Null);
        let is_time = notation::timestamp(&text).is_some();
        self.has_times |= is_time;
        let mut traits = vec![
            is_time,
            is_odd,
            self.fitting.iter().any(is_open),
            matches!(value, Value::Number(_)),
            notation::is_padded(value, '.'),
            !readings.iter().flatten().all_equal(),
            notation::has_short_year(&text),
        ];
        traits.extend(SYMBOLS.map(|symbol| text.contains(symbol)));
        let mut readings = readings.iter();
        self.fitting.retain(|notation| readings.next().is_some_and(Option::is_some) || is_open(notation));
        traits.extend(Notation::ALL.map(|notation| self.fitting.contains(&notation)));
        let kind =
            self.kinds.entry(traits.into_iter().fold(0, |kind, is_so| kind << 1 | u32::from(is_so))).or_default();
        kind.insert(text);
        if kind.len() > ODD_VALUES {
            kind.pop_last();
        }
    }

    pub fn values(&self) -> Vec<Value> {
        let spellings = self.kinds.values().flatten().unique();
        spellings.map(|text| Value::text(text)).chain(self.has_dates.then_some(Value::Date(0))).collect()
    }
}
