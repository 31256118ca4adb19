//! Reading datums of any type as values.

use super::datum::Raw;
use super::types::{Form, base, built_in, is_immutable};
use super::{guc, text};
use crate::data::value::Value;
use crate::error::{Error, Kind, Result};
use crate::pg::memo::Memo;
use crate::pg::numeric;
use pgrx::pg_sys::{self, Datum, NullableDatum, Oid};
use pgrx::{FromDatum, direct_function_call_as_datum};

/// PostgreSQL counts days from 2000, and values from 1970.
const DAYS_TO_2000: i32 = 10_957;
/// The days of the years 1 to 9999. Any other date is as good as infinite.
const DAYS: std::ops::RangeInclusive<i32> = -719_162..=2_932_896;

/// What identifies a datum for a memo.
#[derive(Clone, Copy)]
enum Identity {
    Word,
    Bytes,
    None,
}

struct Conversion {
    input: Oid,
    parameter: Oid,
    modifier: i32,
    /// The settings that the input function depends on.
    settings: Vec<(&'static str, String)>,
    decoder: Decoder<()>,
}

/// Turns the datums of one column into `T`s, and remembers the result for each distinct datum.
pub struct Decoder<T> {
    type_id: Oid,
    form: Form,
    identity: Identity,
    output: Oid,
    /// For timestamps; null stands for the session's.
    zone: *mut pg_sys::pg_tz,
    /// Reads the column as another type, by way of its text.
    conversion: Option<Box<Conversion>>,
    of_null: Option<T>,
    memo: Memo<T>,
    remembers_few: bool,
}

impl<T: Copy> Decoder<T> {
    pub fn new(of: Oid) -> Result<Self> {
        let base = base(of)?;
        let (mut output, mut is_varlena) = (pg_sys::InvalidOid, false);
        // SAFETY: the type exists.
        let is_word = unsafe {
            pg_sys::getTypeOutputInfo(base, &raw mut output, &raw mut is_varlena);
            pg_sys::get_typbyval(base)
        };
        let identity = if is_word {
            Identity::Word
        } else if is_varlena {
            Identity::Bytes
        } else {
            Identity::None
        };
        let (form, zone) = (Form::of(base), std::ptr::null_mut());
        Ok(Self {
            type_id: of,
            form,
            identity,
            output,
            zone,
            conversion: None,
            of_null: None,
            memo: Memo::default(),
            remembers_few: false,
        })
    }

    /// Reads a column of one type and modifier as a session in another `zone` and `date_style` would, to which a
    /// foreign table has `declared` it as another.
    pub fn remote(actual: (Oid, i32), declared: (Oid, i32), zone: &str, date_style: &str) -> Result<Self> {
        let unsupported = |what: &str| Error::new(Kind::Unsupported, format!("a shard cannot read {what}"));
        let (mut decoder, actual) = (Self::new(actual.0)?, built_in(actual.0, actual.1));
        // SAFETY: an unknown zone gives a null pointer, and an oid that is no type raises an error.
        unsafe {
            decoder.zone = pg_sys::pg_tzset(text::to_c(zone));
            if decoder.zone.is_null() && decoder.form == Form::TimestampTz {
                return Err(unsupported("timestamps in this time zone"));
            }
            if actual.0 != declared.0 || (declared.1 >= 0 && actual.1 != declared.1) {
                let (mut input, mut parameter) = (pg_sys::InvalidOid, pg_sys::InvalidOid);
                pg_sys::getTypeInputInfo(declared.0, &raw mut input, &raw mut parameter);
                if pg_sys::get_typtype(declared.0) as u8 != b'b' {
                    return Err(unsupported("a column as this type"));
                }
                let settings = [("TimeZone", zone.to_owned()), ("DateStyle", date_style.to_owned())];
                let settings = if is_immutable(input) { Vec::new() } else { settings.into() };
                let conversion =
                    Conversion { input, parameter, modifier: declared.1, settings, decoder: Decoder::new(declared.0)? };
                (decoder.form, decoder.conversion) = (Form::Printed, Some(Box::new(conversion)));
            }
        }
        Ok(decoder)
    }

    /// `make` must give equal results for equal values.
    #[inline(always)]
    pub fn read(&mut self, raw: Raw, make: impl FnOnce(Value) -> T) -> Result<T> {
        let cell = self.checked(raw);
        let known = match self.identity {
            _ if cell.isnull => self.of_null,
            Identity::Word => self.memo.word(cell.value.value() as u64),
            // SAFETY: the type has variable length.
            Identity::Bytes => self.memo.bytes(unsafe { text::bytes(cell.value) }),
            Identity::None => return self.decode(cell).map(make),
        };
        known.map_or_else(|| self.read_new(cell, make), Ok)
    }

    #[inline(never)]
    fn read_new(&mut self, cell: NullableDatum, make: impl FnOnce(Value) -> T) -> Result<T> {
        let value = self.decode(cell)?;
        let is_number = matches!(value, Value::Number(_));
        let made = make(value);
        match self.identity {
            _ if cell.isnull => self.of_null = Some(made),
            Identity::None => {}
            // A type whose numbers hardly repeat is quicker to decode than to look up.
            _ if (is_number && self.memo.has_many()) || (self.remembers_few && self.memo.has_some()) => {
                if is_number && self.form != Form::Text {
                    (self.identity, self.memo) = (Identity::None, Memo::default());
                }
            }
            Identity::Word => self.memo.keep_word(cell.value.value() as u64, made),
            // SAFETY: as in `read`.
            Identity::Bytes => self.memo.keep_bytes(unsafe { text::bytes(cell.value) }, made),
        }
        Ok(made)
    }

    /// Forgets all results, and from now on expects datums that hardly repeat.
    pub fn remember_few(&mut self) {
        (self.of_null, self.memo, self.remembers_few) = (None, Memo::default(), true);
    }

    #[inline(always)]
    fn checked(&self, raw: Raw) -> NullableDatum {
        assert!(raw.type_id == self.type_id, "a column has changed its type");
        raw.cell
    }

    /// A timestamp is read as its date.
    pub fn value(&self, raw: Raw) -> Result<Value> {
        self.decode(self.checked(raw))
    }

    #[inline(always)]
    fn decode(&self, cell: NullableDatum) -> Result<Value> {
        // SAFETY: the form says what the datum is.
        let number = match self.form {
            _ if cell.isnull => return Ok(Value::Null),
            Form::Float8 => unsafe { f64::from_datum(cell.value, false) },
            Form::Numeric => numeric::decode(unsafe { text::bytes(cell.value) }),
            _ => None,
        };
        number.map_or_else(|| self.other_value(cell), |number| Ok(Value::number(number)))
    }

    fn other_value(&self, cell: NullableDatum) -> Result<Value> {
        let datum = cell.value;
        let date = |datum: Datum| {
            let days = (datum.value() as i32).saturating_add(DAYS_TO_2000);
            if DAYS.contains(&days) { Value::Date(days) } else { Value::Text("infinity".into()) }
        };
        // SAFETY: the form says what the datum is.
        unsafe {
            let printed =
                || text::from_c(pg_sys::OidOutputFunctionCall(self.output, datum)).map(|text| Value::text(&text));
            Ok(match self.form {
                Form::Bool => Value::Bool(datum.value() as u8 != 0),
                Form::Int2 => Value::Number((datum.value() as i16).into()),
                Form::Int4 => Value::Number((datum.value() as i32).into()),
                Form::Int8 => Value::integer(i64::from_datum(datum, false).unwrap_or(0).into()),
                // By way of its shortest spelling, so that a real 0.1 is the number 0.1.
                Form::Float4 => {
                    Value::number(f32::from_bits(datum.value() as u32).to_string().parse().unwrap_or(f64::NAN))
                }
                Form::Date => date(datum),
                Form::Timestamp => {
                    direct_function_call_as_datum(pg_sys::timestamp_date, &[Some(datum)]).map_or(Value::Null, date)
                }
                Form::TimestampTz => {
                    let (mut offset, mut parts, mut fraction) = (0, pg_sys::pg_tm::default(), 0);
                    let (time, no_name) = (i64::from_datum(datum, false).unwrap_or(0), std::ptr::null_mut());
                    let is_finite = time != i64::MIN
                        && time != i64::MAX
                        && pg_sys::timestamp2tm(
                            time,
                            &raw mut offset,
                            &raw mut parts,
                            &raw mut fraction,
                            no_name,
                            self.zone,
                        ) == 0;
                    let day = || {
                        pg_sys::date2j(parts.tm_year, parts.tm_mon, parts.tm_mday) - pg_sys::POSTGRES_EPOCH_JDATE as i32
                    };
                    date(if is_finite { day() } else { i32::MAX }.into())
                }
                Form::Text => Value::text(&text::decode(text::bytes(datum))?),
                // What is too long for the quick way is rounded, unless it is an integer and may be a label.
                Form::Numeric => match printed()? {
                    Value::Text(digits) if digits.contains('.') => {
                        digits.parse().map_or(Value::Text(digits), Value::number)
                    }
                    other => other,
                },
                Form::Float8 | Form::Printed => {
                    let Some(to) = &self.conversion else { return printed() };
                    let spelled = pg_sys::OidOutputFunctionCall(self.output, datum);
                    let settings: Vec<_> = to.settings.iter().map(|(name, value)| (*name, value.as_str())).collect();
                    return guc::with(&settings, || {
                        let value = pg_sys::OidInputFunctionCall(to.input, spelled, to.parameter, to.modifier);
                        to.decoder.decode(NullableDatum { value, isnull: false })
                    });
                }
            })
        }
    }
}
