//! A variable: its states, and which state a value belongs to.

use super::band::Band;
use super::bins::{Bins, Interval, Unit};
use super::encoder::Encoder;
use super::label::Matching;
use super::notation::{self, Notation};
use super::value::{Value, civil_date};
use crate::error::{Result, verify};
use crate::frozen::v1::label::plain_number;
use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::sync::OnceLock;

/// The most known states of one variable. With the NULL state, their numbers fill 16 bits.
pub const MAX_STATES: usize = 65_535;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Domain {
    /// `ordered` labels, those of an enum, allow ranges.
    Labels {
        matching: Matching,
        ordered: bool,
    },
    /// The states `false` and `true`.
    Boolean,
    /// One number or date for each state.
    Points {
        unit: Unit,
        points: Vec<f64>,
    },
    Bins(Bins),
}

/// Where a value falls among a variable's states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    State(u16),
    /// The value is NULL, or says that it is missing.
    Missing,
    /// The variable has no such value.
    Unseen,
}

/// A value such as `85+` on a scale.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenEnd {
    pub label: String,
    pub bound: f64,
    /// Where it lies on the scale: at the nearest float beyond its bound.
    pub point: f64,
}

impl OpenEnd {
    /// The numbers that it stands for, with or without its bound.
    pub fn interval(&self, with_bound: bool) -> Interval {
        let nearest = if with_bound { self.bound } else { self.point };
        if self.point > self.bound {
            Interval { low: nearest, ..Interval::ALL }
        } else {
            Interval { high: nearest.next_up(), ..Interval::ALL }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub sql_type: String,
    /// The labels of the known states.
    pub states: Vec<String>,
    /// Whether one more, hidden state follows them and stands for NULL.
    pub nullable: bool,
    pub domain: Domain,
    /// One for each column that the variable was learned from.
    pub encoders: Vec<Encoder>,
    pub open_ends: Vec<OpenEnd>,
    /// If its labels are bands, the band of each that is one.
    #[serde(default)]
    pub spans: Vec<Option<Band>>,
    /// If some column has bands of its bins, the shares in which the bins divide those.
    #[serde(default)]
    pub shares: Vec<f64>,
    /// If `min_count` has hidden some labels, the place of every label that is no state.
    #[serde(default)]
    pub rare: Option<Place>,
    #[serde(skip)]
    index: OnceLock<HashMap<String, u16>>,
}

impl Variable {
    pub fn new(name: String, sql_type: String, states: Vec<String>, domain: Domain) -> Self {
        let (encoders, open_ends, spans, shares, rare, index) = Default::default();
        Self { name, sql_type, states, nullable: false, domain, encoders, open_ends, spans, shares, rare, index }
    }

    /// A variable known only by its distinct labels. If they are all numbers, it is numeric.
    pub fn from_labels(name: String, states: Vec<String>) -> Self {
        let values: Vec<Value> = states.iter().map(|state| Value::text(state)).collect();
        let point = |value: &Value| if let Value::Text(text) = value { plain_number(text) } else { value.point() };
        let is_distinct = |points: &Vec<f64>| points.iter().map(|point| (point + 0.0).to_bits()).all_unique();
        if let Some(points) = values.iter().map(point).collect::<Option<Vec<f64>>>().filter(is_distinct) {
            return Self::new(name, "numeric".into(), states, Domain::Points { unit: Unit::Real, points });
        }
        let labels: Vec<String> = values.iter().map(Value::to_string).collect();
        let keeps_apart = |matching: &Matching| labels.iter().map(|label| matching.key(label)).all_unique();
        let matching = [Matching::Loose, Matching::Caseless].into_iter().find(keeps_apart).unwrap_or(Matching::Exact);
        Self::new(name, "text".into(), states, Domain::Labels { matching, ordered: false })
    }

    /// The number of states, the hidden one included.
    pub fn size(&self) -> usize {
        self.states.len() + usize::from(self.nullable)
    }

    /// The label of a state; `None` for the hidden one.
    pub fn label(&self, state: usize) -> Option<&str> {
        self.states.get(state).map(String::as_str)
    }

    /// What each state means, if the variable is a yes or a no, however those are spelled.
    pub fn truths(&self) -> Option<Vec<bool>> {
        let is_few = matches!(self.domain, Domain::Boolean | Domain::Labels { .. }) && self.states.len() <= 2;
        let truths = is_few.then(|| self.states.iter().map(|state| Value::text(state).truth()).collect()).flatten();
        truths.filter(|truths: &Vec<bool>| truths.iter().all_unique())
    }

    /// The unit of a number or date.
    pub fn unit(&self) -> Option<Unit> {
        match &self.domain {
            Domain::Points { unit, .. } | Domain::Bins(Bins { unit, .. }) => Some(*unit),
            Domain::Labels { .. } | Domain::Boolean => None,
        }
    }

    /// The variable as it reads the column of one relation.
    pub fn in_relation(&self, relation: usize) -> Self {
        Self { encoders: self.encoders_of(Some(relation)).to_vec(), ..self.clone() }
    }

    /// Whether the column of `relation` has bands where the variable has bins.
    pub fn is_banded_in(&self, relation: usize) -> bool {
        self.bands_of(relation).next().is_some()
    }

    fn bands_of(&self, relation: usize) -> impl Iterator<Item = &Band> {
        self.encoders
            .iter()
            .filter(move |encoder| encoder.relation == Some(relation))
            .flat_map(|encoder| &encoder.bands)
    }

    /// For each state, the hidden one included, the number of its group in `relation`. The states of
    /// a band are one group, and any other is a group by itself.
    pub fn grouping(&self, relation: usize) -> Vec<u16> {
        let joins_previous = |state: usize| match &self.domain {
            Domain::Bins(bins) => bins.edges.get(state - 1).is_some_and(|&edge| {
                self.bands_of(relation).map(Band::interval).any(|band| band.low < edge && edge < band.high)
            }),
            _ => false,
        };
        let next = |group: &mut u16, state: usize| {
            *group += u16::from(state > 0 && !joins_previous(state));
            Some(*group)
        };
        (0..self.size()).scan(0, next).collect()
    }

    /// The [grouping](Self::grouping) of `relation`, or `None` if it tells all states apart.
    pub fn bands(&self, relation: usize) -> Option<Vec<u16>> {
        self.is_banded_in(relation).then(|| self.grouping(relation)).filter(|groups| !groups.iter().all_unique())
    }

    /// The band of a binned variable that `value` is the label of.
    pub fn band(&self, value: &Value, relation: Option<usize>) -> Option<&Band> {
        Self::band_by(value, self.encoders_of(relation)).or_else(|| Self::band_by(value, &self.encoders))
    }

    /// A drawn number as a range: the band that has it in a column of ranges, or else the number alone.
    pub fn as_range(&self, value: Value) -> Value {
        let Value::Number(number) = value else { return value };
        let mut bands = self.encoders.iter().flat_map(|encoder| &encoder.bands);
        let band = bands.find(|band| band.key.starts_with(['[', '(']) && band.interval().contains(number));
        Value::Text(band.map_or_else(|| format!("[{value},{value}]"), |band| band.key.clone()))
    }

    fn band_by<'a>(value: &Value, encoders: &'a [Encoder]) -> Option<&'a Band> {
        let mut bands = encoders.iter().flat_map(|encoder| &encoder.bands).peekable();
        let (Value::Text(label), Some(_)) = (value, bands.peek()) else { return None };
        let key = Matching::Loose.key(label);
        bands.find(|band| band.key == key)
    }

    /// The number that `value` is or spells, and the state whose band has it, unless it is a label itself.
    pub fn within_span(&self, value: &Value) -> Option<(f64, usize)> {
        let number = self.number_among_spans(value)?;
        let find =
            |point| self.spans.iter().position(|own| own.as_ref().is_some_and(|own| own.interval().contains(point)));
        // The last of `10-20` and `20-30` has its end.
        Some(number).zip(find(number).or_else(|| {
            find(number.next_down())
                .filter(|&at| self.states[at].ends_with(|c: char| c != ')'))
                .filter(|&at| self.spans[at].as_ref().is_some_and(|own| own.step == 0.0))
        }))
    }

    /// The number that `value` is or spells, if the labels are bands and it is none of them.
    pub fn number_among_spans(&self, value: &Value) -> Option<f64> {
        (!self.spans.is_empty() && self.labelled(value).is_none())
            .then(|| Notation::DecimalPoint.read(value)?.point())?
    }

    /// The point at which a value in `state` is counted. A band is counted at some point of the
    /// state, until it is spread.
    #[inline]
    pub fn counted_point(&self, value: &Value, state: u16, relation: Option<usize>) -> Option<f64> {
        self.point_from(value, relation).or_else(|| match &self.domain {
            Domain::Bins(bins) => self.band(value, relation).and(Some(bins.pieces.get(usize::from(state))?[0].low)),
            _ => None,
        })
    }

    pub fn open_end(&self, point: f64) -> Option<&OpenEnd> {
        self.open_ends.iter().find(|end| end.point == point)
    }

    /// The nearest open end that stands for `point`, as `3+` does for 5.
    fn covering(&self, point: f64) -> Option<&OpenEnd> {
        let covers = |end: &&OpenEnd| end.interval(notation::includes_bound(&end.label)).contains(point);
        self.open_ends.iter().filter(covers).min_by(|a, b| (a.bound - point).abs().total_cmp(&(b.bound - point).abs()))
    }

    /// A state as a value of its own type; a bin or an open end as its label.
    pub fn value(&self, state: usize) -> Value {
        match (&self.domain, self.label(state)) {
            (_, None) => Value::Null,
            (Domain::Boolean, _) => Value::Bool(state == 1),
            (Domain::Points { points, .. }, _) if self.open_end(points[state]).is_none() => {
                self.quantity(points[state])
            }
            (_, Some(label)) => Value::Text(label.to_owned()),
        }
    }

    /// A point of the scale as a value of the columns' own type. An open end gives its bound.
    pub fn quantity(&self, point: f64) -> Value {
        match self.unit() {
            Some(Unit::Day) if self.has_compact_dates() => {
                Value::Number(notation::compact_number(civil_date(point as i32)))
            }
            Some(Unit::Day) => Unit::Day.value(point),
            _ => Value::number(self.open_end(point).map_or(point, |end| end.bound)),
        }
    }

    fn has_compact_dates(&self) -> bool {
        !self.encoders.is_empty() && self.encoders.iter().all(|encoder| encoder.notation == Some(Notation::CompactDate))
    }

    /// What a value is, if the `encoders` that can read it agree.
    fn spelled<'a>(value: &'a Value, encoders: &[Encoder]) -> Option<Cow<'a, Value>> {
        let readings = encoders.iter().filter_map(|encoder| encoder.notation?.read(value));
        Some(readings.dedup().at_most_one().ok()?.map_or(Cow::Borrowed(value), Cow::Owned))
    }

    /// The point on this variable's scale that `value` is or spells.
    pub fn point(&self, value: &Value) -> Option<f64> {
        self.point_from(value, None)
    }

    /// The same for a value from a column of `relation`, if that is known to be where it is from.
    #[inline]
    pub fn point_from(&self, value: &Value, relation: Option<usize>) -> Option<f64> {
        match (value, self.unit()?) {
            (Value::Number(number), unit) if unit != Unit::Day => Some(*number),
            _ => self.point_by(value, self.encoders_of(relation)),
        }
    }

    /// What `value` covers on the scale: a point, or the band or bin that it stands for.
    pub fn extent(&self, value: &Value) -> Option<Interval> {
        let of_label = || match &self.domain {
            Domain::Bins(bins) => Some(bins.interval(self.labelled(value)?.into())),
            _ => None,
        };
        let beyond_dates = || match value {
            Value::Number(number) if self.has_compact_dates() => notation::beyond_dates(*number),
            _ => None,
        };
        let of_point = |point| self.bin_of_open_end(point).unwrap_or(Interval::point(point));
        self.band(value, None)
            .map(Band::interval)
            .or_else(|| self.point(value).map(of_point))
            .or_else(of_label)
            .or_else(|| beyond_dates().map(Interval::point))
    }

    /// The bin of the open end at `point`, if it stands for all of that bin.
    fn bin_of_open_end(&self, point: f64) -> Option<Interval> {
        let (Domain::Bins(bins), Some(end)) = (&self.domain, self.open_end(point)) else { return None };
        let bin = bins.interval(bins.bin_of(point));
        end.interval(notation::includes_bound(&end.label)).intersect(bin).filter(|covered| *covered == bin)
    }

    fn point_by(&self, value: &Value, encoders: &[Encoder]) -> Option<f64> {
        let is_date = self.unit()? == Unit::Day;
        match &*Self::spelled(value, encoders)? {
            Value::Number(number) if is_date => notation::compact_day(*number),
            Value::Number(number) => Some(*number),
            Value::Date(days) if is_date => Some(f64::from(*days)),
            Value::Bool(truth) if !is_date => Some(f64::from(*truth)),
            Value::Text(text) if !is_date && text.len() > 15 && text.parse::<i128>().is_ok() => text.parse().ok(),
            Value::Text(text) if is_date => Notation::ClearDate
                .read(value)
                .or_else(|| notation::timestamp(text).filter(|_| text.contains('-')))?
                .point(),
            Value::Text(_) => Notation::DecimalPoint.read(value).and_then(|number| number.point()).or_else(|| {
                let notations = encoders.iter().filter_map(|encoder| encoder.notation).chain([Notation::DecimalPoint]);
                let mut ends = notations.filter_map(|notation| notation.open_end(value));
                ends.find_map(|(_, point)| Some(self.open_end(point)?.point))
            }),
            _ => None,
        }
    }

    /// The place of a value from any of the variable's columns.
    #[inline]
    pub fn place(&self, value: &Value) -> Place {
        self.place_by(value, &self.encoders)
    }

    /// The place of a value from a column of `relation`, if that is known to be where it is from.
    #[inline]
    pub fn place_from(&self, value: &Value, relation: Option<usize>) -> Place {
        self.place_by(value, self.encoders_of(relation))
    }

    /// That of the column in `relation`, or all if it has none or is not known.
    #[inline]
    pub fn encoders_of(&self, relation: Option<usize>) -> &[Encoder] {
        let own = self.encoders.iter().find(|encoder| relation.is_some() && encoder.relation == relation);
        own.map_or(&self.encoders, std::slice::from_ref)
    }

    #[inline]
    fn place_by(&self, value: &Value, encoders: &[Encoder]) -> Place {
        let is_missing = |encoder: &Encoder| !encoder.missing.is_empty() && *encoder.read(value) == Value::Null;
        match (&self.domain, value) {
            _ if !encoders.is_empty() && encoders.iter().all(is_missing) => Place::Missing,
            (Domain::Bins(bins), Value::Number(number)) if bins.unit != Unit::Day => {
                Place::State(bins.bin_of(*number) as u16)
            }
            (_, Value::Null) => Place::Missing,
            _ => self.look_up(value, encoders),
        }
    }

    fn look_up(&self, value: &Value, encoders: &[Encoder]) -> Place {
        let point = || self.point_by(value, encoders);
        let state = match &self.domain {
            Domain::Boolean => value.truth().map(u16::from),
            Domain::Labels { .. } => self
                .labelled(value)
                .or_else(|| self.with_truth(value))
                .or_else(|| Some(self.within_span(value)?.1 as u16)),
            Domain::Points { .. } => point().and_then(|point| {
                self.labelled(&Value::number(point))
                    .or_else(|| self.labelled(&Value::number(self.covering(point)?.point)))
            }),
            Domain::Bins(bins) => {
                let band = |encoders| Self::band_by(value, encoders).map(|band| band.low);
                let point = point().or_else(|| band(encoders)).or_else(|| band(&self.encoders));
                point.map(|point| bins.bin_of(point) as u16).or_else(|| self.labelled(value))
            }
        };
        let holds_labels = matches!(self.domain, Domain::Labels { .. });
        match (state, value) {
            (Some(state), _) => Place::State(state),
            (None, Value::Text(text)) if !holds_labels && notation::is_missing(text) => Place::Missing,
            (None, _) if self.respells_code(value, encoders) => Place::Missing,
            (None, _) => self.rare.unwrap_or(Place::Unseen),
        }
    }

    /// Whether a label is another spelling of one that all `encoders` read as NULL.
    fn respells_code(&self, value: &Value, encoders: &[Encoder]) -> bool {
        let Domain::Labels { matching, .. } = self.domain else { return false };
        let key = |value: &Value| matching.key(&value.to_string());
        !encoders.is_empty()
            && encoders.iter().all(|encoder| encoder.missing.iter().any(|code| key(code) == key(value)))
    }

    /// The state of a label, or of the number that is a point.
    fn labelled(&self, value: &Value) -> Option<u16> {
        let matching = if let Domain::Labels { matching, .. } = self.domain { matching } else { Matching::Exact };
        let index = self.index.get_or_init(|| {
            let spelling = |state: usize| match &self.domain {
                Domain::Points { points, .. } => Value::number(points[state]),
                _ => Value::text(&self.states[state]),
            };
            (0..self.states.len()).map(|state| (matching.key(&spelling(state).to_string()), state as u16)).collect()
        });
        index.get(&matching.key(&value.to_string())).copied()
    }

    /// A boolean matches the labels `yes` and `no`.
    fn with_truth(&self, value: &Value) -> Option<u16> {
        let Value::Bool(truth) = value else { return None };
        let matches = self.states.iter().take(3).positions(|state| Value::text(state).truth() == Some(*truth));
        matches.exactly_one().ok().map(|state| state as u16)
    }

    pub fn validate(&self) -> Result<()> {
        verify((1..=MAX_STATES).contains(&self.states.len()), "number of states")?;
        let mut texts =
            self.states.iter().chain([&self.name, &self.sql_type]).chain(self.open_ends.iter().map(|end| &end.label));
        verify(self.open_ends.iter().all(|end| end.bound.is_finite() && end.point.is_finite()), "open ends")?;
        verify(texts.all(|text| !text.contains('\0')), "label")?;
        let bands = self.encoders.iter().flat_map(|encoder| &encoder.bands);
        let fits = |len: usize, may_have: bool| len == 0 || (may_have && len == self.states.len());
        let has_bins = matches!(self.domain, Domain::Bins(_));
        let are_sound = bands.clone().chain(self.spans.iter().flatten()).all(Band::is_sound)
            && (has_bins || bands.count() == 0)
            && fits(self.spans.len(), matches!(self.domain, Domain::Labels { .. }))
            && fits(self.shares.len(), has_bins)
            && self.shares.iter().all(|share| (0.0..=1.0).contains(share));
        verify(are_sound, "bands")?;
        verify(!matches!(self.rare, Some(Place::State(own)) if usize::from(own) >= self.states.len()), "pooled state")?;
        let states = match &self.domain {
            Domain::Labels { .. } => self.states.len(),
            Domain::Boolean => 2,
            Domain::Points { points, .. } => {
                verify(points.iter().all(|point| point.is_finite()), "points").map(|()| points.len())?
            }
            Domain::Bins(bins) => bins.validate().map(|()| bins.pieces.len())?,
        };
        verify(states == self.states.len(), "states")
    }
}
