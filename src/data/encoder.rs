//! How the values of one column are read. It is decided once, stored with the model, and used by
//! every pass over the column and for evidence.

use super::band::Band;
use super::label::Matching;
use super::notation::Notation;
use super::value::Value;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    /// The position of the column's relation, if the model knows it.
    pub relation: Option<usize>,
    pub column: String,
    /// How its text, or its integers, spell numbers or dates.
    pub notation: Option<Notation>,
    /// The values that stand for NULL.
    pub missing: Vec<Value>,
    /// Its labels, if they are bands of a binned variable.
    #[serde(default)]
    pub bands: Vec<Band>,
}

impl Encoder {
    /// The number or date that `value` spells, or else the value itself.
    #[inline]
    pub fn spelled<'a>(&self, value: &'a Value) -> Cow<'a, Value> {
        self.notation.and_then(|notation| notation.read(value)).map_or(Cow::Borrowed(value), Cow::Owned)
    }

    /// As [`Self::spelled`], but NULL for a value that is declared missing.
    #[inline]
    pub fn read<'a>(&self, value: &'a Value) -> Cow<'a, Value> {
        let spelled = self.spelled(value);
        let is_same = |code: &Value| match (code, value) {
            (Value::Text(code), Value::Text(text)) if Matching::Caseless.key(code) == Matching::Caseless.key(text) => {
                true
            }
            (Value::Text(code), Value::Date(_) | Value::Number(_)) if *code == value.to_string() => true,
            (Value::Bool(truth), _) => value.truth() == Some(*truth),
            (Value::Date(_), _) => Notation::CompactDate.read(value).as_ref() == Some(code),
            _ => code == value || *self.spelled(code) == *spelled,
        };
        if self.missing.iter().any(is_same) { Cow::Owned(Value::Null) } else { spelled }
    }
}
