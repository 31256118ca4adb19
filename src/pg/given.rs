//! The argument `given` as evidence: JSON, a row, or the columns that the planner made of a row.

use super::jsonb::{Object, Scalar};
use super::memo::Memo;
use super::numeric;
use super::sys::call::Call;
use super::sys::datum::Raw;
use super::sys::decoder::Decoder;
use super::sys::row::Splitter;
use super::sys::session::Once;
use super::sys::types;
use super::sys::{message, session, text};
use crate::data::groupings::BAND;
use crate::data::value::Value;
use crate::data::variable::Place;
use crate::error::{Error, Kind, Result};
use crate::infer::condition::{self, Condition};
use crate::infer::evidence::Evidence;
use crate::network::columns::{Matched, match_columns};
use crate::network::doubts;
use crate::network::{Network, Unseen};
use foldhash::HashMap;
use itertools::Itertools;
use pgrx::pg_sys::{self, Oid};

/// Warns, once in a statement, that rows have a label which the model never saw.
pub fn warn_unseen(network: &Network, variable: usize, value: &Value, consequence: &str) {
    if session::is_first_in_statement(Once::UnseenLabel) {
        let error = condition::unseen(network.name(), &network.variables()[variable], value);
        message::warning(&error.message, Some(consequence), error.hint.as_deref());
    }
}

const ROW: &str = "the row given as evidence";

/// A column of a row, and the variable that it is evidence on.
struct Binding {
    position: usize,
    variable: usize,
    decoder: Decoder<(Place, u16)>,
}

/// With the relation whose encoders read the columns, if that is known.
pub struct Bindings(Vec<Binding>, Option<usize>);

impl Bindings {
    /// Each of the `columns` has a position, a variable and a type.
    pub fn new(columns: impl Iterator<Item = (usize, usize, Oid)>, relation: Option<usize>) -> Result<Self> {
        let bind = |(position, variable, type_id)| Ok(Binding { position, variable, decoder: Decoder::new(type_id)? });
        Ok(Self(columns.map(bind).collect::<Result<_>>()?, relation))
    }

    /// `fields` have a position, a name and a type. `source` is the table that they are from, and `whose` names it in errors.
    pub fn bind(network: &Network, source: Option<&str>, fields: &[(usize, &str, Oid)], whose: &str) -> Result<Self> {
        let names: Vec<&str> = fields.iter().map(|field| field.1).collect();
        let Matched { relation, columns } = match_columns(network, source, &names, whose)?;
        if let Some(doubt) = doubts::about_row(network, source, &names, &columns)
            && session::is_first_in_statement(Once::DoubtfulRow)
        {
            message::warning(&doubt.message, doubt.detail.as_deref(), doubt.hint.as_deref());
        }
        Self::new(columns.into_iter().map(|(variable, field)| (fields[field].0, variable, fields[field].2)), relation)
    }

    /// Keeps the columns of some variables, which from now on are the first of each row. Returns the
    /// position that each had, and its variable.
    pub fn keep(&mut self, is_kept: impl Fn(usize) -> bool) -> Vec<(usize, usize)> {
        self.0.retain(|column| is_kept(column.variable));
        (0..).zip(&mut self.0).map(|(place, own)| (std::mem::replace(&mut own.position, place), own.variable)).collect()
    }

    /// The number or date in a `cell` of the column at this `place`.
    pub fn point(&self, network: &Network, place: usize, cell: Raw) -> Result<Option<f64>> {
        let Binding { variable, decoder, .. } = &self.0[place];
        Ok(network.variables()[*variable].point_from(&decoder.value(cell)?, self.1))
    }

    /// False if a label that was never seen makes the result NULL.
    #[inline]
    pub fn read<'a>(
        &mut self,
        network: &Network,
        cell: impl Fn(usize) -> Raw<'a>,
        is_asked: &[bool],
        evidence: &mut Evidence,
    ) -> Result<bool> {
        let unseen = network.model().unseen;
        match self.read_until_unseen(network, cell, is_asked, evidence, unseen == Unseen::Ignore)? {
            Some((variable, value)) if unseen == Unseen::Error => {
                let consequence = "The result is NULL for every row with a value that the model never saw.";
                warn_unseen(network, variable, &value, consequence);
                Ok(false)
            }
            found => Ok(found.is_none()),
        }
    }

    /// Returns the first label that was never seen, with its variable, unless it `ignores` those.
    #[inline]
    pub fn read_until_unseen<'a>(
        &mut self,
        network: &Network,
        cell: impl Fn(usize) -> Raw<'a>,
        is_asked: &[bool],
        evidence: &mut Evidence,
        ignores: bool,
    ) -> Result<Option<(usize, Value)>> {
        for Binding { position, variable, decoder } in self.0.iter_mut().filter(|column| !is_asked[column.variable]) {
            match decoder.read(cell(*position), |value| network.locate(*variable, &value, self.1))? {
                (Place::State(_), BAND) => {
                    evidence.observe_band(network, *variable, &decoder.value(cell(*position))?, self.1)
                }
                (Place::State(state), piece) => evidence.observe_value(*variable, state, piece),
                (Place::Unseen, _) if !ignores => return Ok(Some((*variable, decoder.value(cell(*position))?))),
                (Place::Missing | Place::Unseen, _) => {}
            }
        }
        Ok(None)
    }
}

/// A key of flat JSON objects, with the states of the values it has had.
struct Key {
    name: Vec<u8>,
    variable: usize,
    strings: Memo<(Place, u16)>,
    numbers: Memo<(Place, u16)>,
}

impl Key {
    #[inline]
    fn place(&mut self, network: &Network, scalar: Scalar) -> Option<(Place, u16)> {
        let (memo, bytes) = match scalar {
            Scalar::Null => return Some((Place::Missing, 0)),
            Scalar::Bool(truth) => return Some(network.locate(self.variable, &Value::Bool(truth), None)),
            Scalar::String(bytes) => (&mut self.strings, bytes),
            Scalar::Number(bytes) => (&mut self.numbers, bytes),
        };
        memo.bytes(bytes).or_else(|| {
            let is_string = matches!(scalar, Scalar::String(_));
            let value = if is_string {
                Value::text(&text::decode(bytes).ok()?)
            } else {
                Value::number(numeric::decode(bytes)?)
            };
            let place = network.locate(self.variable, &value, None);
            if is_string || !memo.has_many() {
                memo.keep_bytes(bytes, place);
            }
            Some(place)
        })
    }
}

/// The keys that such objects have had.
#[derive(Default)]
struct Keys {
    all: Vec<Key>,
    by_name: HashMap<Vec<u8>, usize>,
    /// The key that was last at each position of an object.
    latest: Vec<usize>,
}

impl Keys {
    /// Notes the key at the next `position` of an object. `None` if it names no variable.
    #[inline]
    fn note(&mut self, network: &Network, position: usize, name: &[u8]) -> Option<()> {
        if self.latest.get(position).is_some_and(|&key| self.all[key].name == name) {
            return Some(());
        }
        let key = self.by_name.get(name).copied().or_else(|| {
            let has_room = self.all.len() < 2 * network.variables().len();
            let variable = network.find(&text::decode(name).ok()?).filter(|_| has_room)?;
            self.by_name.insert(name.to_vec(), self.all.len());
            self.all.push(Key { name: name.to_vec(), variable, strings: Memo::default(), numbers: Memo::default() });
            Some(self.all.len() - 1)
        })?;
        self.latest.resize(self.latest.len().max(position + 1), key);
        self.latest[position] = key;
        Some(())
    }
}

enum Form {
    Jsonb(Keys),
    JsonText,
    Row(Option<(Splitter, Bindings)>),
    /// With the names that they were bound by.
    Columns(Option<(Vec<u8>, Bindings)>),
}

pub struct Given {
    /// The position of the argument.
    index: usize,
    form: Form,
    /// The last JSON that was parsed in full.
    parsed: Option<(Vec<u8>, Condition)>,
    pub evidence: Evidence,
}

impl Given {
    pub fn new(call: &Call, index: usize, network: &Network) -> Result<Self> {
        let form = match types::base(call.type_of(index))? {
            pg_sys::JSONBOID => Form::Jsonb(Keys::default()),
            pg_sys::JSONOID | pg_sys::TEXTOID | pg_sys::VARCHAROID | pg_sys::BPCHAROID => Form::JsonText,
            pg_sys::TEXTARRAYOID if call.is_variadic() => Form::Columns(None),
            other if types::is_row(other) => Form::Row(None),
            _ => {
                return Err(Error::new(Kind::WrongType, "given must be JSON or a row").hint(
                    "Write it as '{\"age\": 30}' or jsonb_build_object('age', age), or give the alias of a table.",
                ));
            }
        };
        Ok(Self { index, form, parsed: None, evidence: Evidence::none(network) })
    }

    /// Sets the evidence. False if a label that the model never saw makes the result NULL.
    ///
    /// A row says nothing about the variables asked about. JSON does, and with exact values, where
    /// for the other variables a value selects its piece or its bin.
    #[inline]
    pub fn read(&mut self, call: &Call, network: &Network, is_asked: &[bool]) -> Result<bool> {
        let Self { index, form, evidence, .. } = self;
        evidence.clear();
        if call.is_null(*index) {
            return Ok(true);
        }
        match form {
            Form::Columns(bound) => {
                let names = call.bytes(*index)?.unwrap_or_default();
                if bound.as_ref().is_none_or(|(known, _)| known != names) {
                    let (texts, positions) =
                        (call.texts(*index, "names")?.unwrap_or_default(), *index + 1..call.argument_count());
                    // After the names of the columns comes that of their table, if they have one.
                    let source = texts.get(positions.len()).map(String::as_str);
                    let fields =
                        positions.zip(&texts).map(|(position, name)| (position, name.as_str(), call.type_of(position)));
                    *bound = Some((names.to_vec(), Bindings::bind(network, source, &fields.collect_vec(), ROW)?));
                }
                bound.as_mut().expect("just bound").1.read(network, |position| call.raw(position), is_asked, evidence)
            }
            Form::Row(bound) => {
                let Some(row) = call.composite(*index)? else { return Ok(true) };
                if bound.as_ref().is_none_or(|(splitter, _)| !splitter.fits(&row)) {
                    let splitter = Splitter::new(&row);
                    let fields = splitter.fields()?;
                    let columns = Bindings::bind(
                        network,
                        splitter.table()?.as_deref(),
                        &fields.iter().map(|field| (field.position, field.name.as_str(), field.type_id)).collect_vec(),
                        ROW,
                    )?;
                    *bound = Some((splitter, columns));
                }
                let (splitter, columns) = bound.as_mut().expect("just bound");
                columns.read(network, splitter.split(&row), is_asked, evidence)
            }
            Form::Jsonb(keys) => {
                if read_flat(call.bytes(*index)?.unwrap_or_default(), network, keys, is_asked, evidence).is_none() {
                    return self.read_json(call, network, |variable| is_asked[variable]);
                }
                Ok(true)
            }
            Form::JsonText => self.read_json(call, network, |variable| is_asked[variable]),
        }
    }

    /// As [`Self::read`], but all values of JSON are exact.
    pub fn read_exactly(&mut self, call: &Call, network: &Network, is_asked: &[bool]) -> Result<bool> {
        match self.form {
            Form::Jsonb(_) | Form::JsonText if !call.is_null(self.index) => self.read_json(call, network, |_| true),
            _ => self.read(call, network, is_asked),
        }
    }

    fn read_json(&mut self, call: &Call, network: &Network, is_exact: impl Fn(usize) -> bool) -> Result<bool> {
        let bytes = call.bytes(self.index)?.unwrap_or_default();
        if self.parsed.as_ref().is_none_or(|(known, _)| known != bytes) {
            let json = call.json(self.index)?.unwrap_or_default();
            self.parsed = Some((bytes.to_vec(), Condition::parse(network, &json, "given")?));
        }
        self.evidence.clear();
        let condition = &self.parsed.as_ref().expect("just parsed").1;
        self.evidence.assume(network, condition, is_exact);
        Ok(!condition.is_void)
    }
}

/// The quick way for an object of plain, known values. `None` leaves it to the parser, errors too.
#[inline]
fn read_flat(
    jsonb: &[u8],
    network: &Network,
    keys: &mut Keys,
    is_asked: &[bool],
    evidence: &mut Evidence,
) -> Option<()> {
    let mut object = Object::new(jsonb)?;
    let pairs = object.pairs();
    for position in 0..pairs {
        let Scalar::String(name) = object.take()? else { return None };
        keys.note(network, position, name)?;
    }
    for &key in &keys.latest[..pairs] {
        let key = &mut keys.all[key];
        match key.place(network, object.take()?)? {
            (Place::State(state), piece) if piece != BAND && !is_asked[key.variable] && !evidence.has(key.variable) => {
                evidence.observe_value(key.variable, state, piece)
            }
            (Place::Missing, _) => {}
            (Place::Unseen, _) if network.model().unseen == Unseen::Ignore => {}
            _ => return None,
        }
    }
    Some(())
}
