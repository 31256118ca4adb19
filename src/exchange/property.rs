//! The `lrbn` property, which carries what BIF and XMLBIF cannot say about a variable.
//!
//! Its value is a checksum and then JSON, which has a version unless it is from format 1. The JSON is percent-encoded, with `'` in place of `"`,
//! so that it holds nothing that ends a property in some tool. The checksum also covers the
//! declared states, so a property cannot outlive a change to them. A long value continues in
//! further properties of the same name.

use crate::data::variable::Variable;
use crate::frozen::v1;
use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const ESCAPED: &AsciiSet =
    &CONTROLS.add(b'%').add(b'\'').add(b'\\').add(b';').add(b'=').add(b'/').add(b'<').add(b'>').add(b'&');

/// The most characters in one property. aGrUM ends its process at a token of about 16,000.
const PART: usize = 4000;

/// Of the JSON of a [`Variable`]. It is counted apart from the stored format.
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Description<V> {
    #[serde(default = "first_version")]
    version: u32,
    /// The name under which the variable was declared.
    declared: String,
    original: V,
}

fn first_version() -> u32 {
    1
}

/// The properties of a variable declared as `name` with `states`; none if those say it all.
pub fn describe(variable: &Variable, name: &str, states: &[String]) -> Vec<String> {
    let to_json = |original: &Variable| {
        serde_json::to_string(&Description { version: VERSION, declared: name.to_owned(), original })
            .expect("all keys are strings")
    };
    // An imported model has no relations.
    let mut variable = variable.clone();
    variable.encoders.retain(|encoder| {
        encoder.notation.is_some()
            || !encoder.missing.is_empty()
            || !encoder.bands.is_empty()
            || encoder.column != variable.name
    });
    variable.encoders.iter_mut().for_each(|encoder| encoder.relation = None);
    let json = to_json(&variable);
    if json == to_json(&Variable::from_labels(name.to_owned(), states.to_vec())) {
        return Vec::new();
    }
    let encoded = utf8_percent_encode(&json, ESCAPED).to_string().replace('"', "'");
    let value = format!("{} {encoded}", checksum(&json, states));
    value.as_bytes().chunks(PART).map(|part| format!("lrbn = \"{}\"", String::from_utf8_lossy(part))).collect()
}

/// The value of a property, if it is the one that [`describe`] writes.
pub fn value(property: &str) -> Option<&str> {
    let value = property.trim().strip_prefix("lrbn")?.trim_start().strip_prefix('=')?;
    Some(value.trim_start().trim_matches('"'))
}

/// The variable that `value` describes, if it was written for these states. One that has been
/// renamed since keeps its new name.
pub fn restore(value: &str, name: &str, states: &[String]) -> Option<Variable> {
    let (sum, encoded) = value.split_once(' ')?;
    let encoded = encoded.replace('\'', "\"");
    let json = percent_decode_str(&encoded).decode_utf8().ok().filter(|json| checksum(json, states) == sum)?;
    let Description::<&RawValue> { version, declared, original } = serde_json::from_str(&json).ok()?;
    let mut original: Variable = match version {
        1 => serde_json::from_str::<v1::Variable>(original.get()).ok()?.into(),
        VERSION => serde_json::from_str(original.get()).ok()?,
        _ => return None,
    };
    if declared != name {
        original.name = name.to_owned();
    }
    (original.validate().is_ok() && original.states.iter().all_unique()).then_some(original)
}

fn checksum(json: &str, states: &[String]) -> String {
    format!("{:08x}", crc32fast::hash(format!("{json}\0{}", states.join("\0")).as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::variable::Domain;

    #[test]
    fn a_right_checksum_does_not_excuse_an_invalid_variable() {
        let labels = |labels: &[&str]| labels.iter().map(|label| label.to_string()).collect_vec();
        let states = labels(&["a", "b", "c"]);
        for variable in [
            Variable::new("v".into(), "boolean".into(), states.clone(), Domain::Boolean),
            Variable::from_labels("v".into(), labels(&["x", "y", "x"])),
            Variable::from_labels("v\0".into(), states.clone()),
        ] {
            let property = describe(&variable, "v", &states).concat();
            assert!(restore(value(&property).unwrap(), "v", &states).is_none());
        }
    }
}
