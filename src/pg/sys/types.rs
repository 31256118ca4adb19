//! What the server knows about a type.

use crate::error::{Error, Kind, Result};
use pgrx::pg_sys::{self, Oid};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Date,
    Timestamp,
    TimestampTz,
    Text,
    /// Anything else is read from its output function.
    Printed,
}

impl Form {
    pub(super) fn of(base: Oid) -> Self {
        match base {
            pg_sys::BOOLOID => Self::Bool,
            pg_sys::INT2OID => Self::Int2,
            pg_sys::INT4OID => Self::Int4,
            pg_sys::INT8OID => Self::Int8,
            pg_sys::FLOAT4OID => Self::Float4,
            pg_sys::FLOAT8OID => Self::Float8,
            pg_sys::NUMERICOID => Self::Numeric,
            pg_sys::DATEOID => Self::Date,
            pg_sys::TIMESTAMPOID => Self::Timestamp,
            pg_sys::TIMESTAMPTZOID => Self::TimestampTz,
            pg_sys::TEXTOID | pg_sys::VARCHAROID | pg_sys::BPCHAROID => Self::Text,
            _ => Self::Printed,
        }
    }
}

/// The type under any domains.
pub fn base(of: Oid) -> Result<Oid> {
    if of == pg_sys::InvalidOid {
        return Err(Error::new(Kind::WrongType, "could not determine the type of an argument"));
    }
    // SAFETY: an oid that is no type raises an error.
    Ok(unsafe { pg_sys::getBaseType(of) })
}

/// The type and modifier under any domains. A type that is not built in counts as `text`.
pub fn built_in(of: Oid, mut modifier: i32) -> (Oid, i32) {
    // SAFETY: an oid that is no type raises an error.
    let base = unsafe { pg_sys::getBaseTypeAndTypmod(of, &raw mut modifier) };
    if base.to_u32() < pg_sys::FirstGenbkiObjectId { (base, modifier) } else { (pg_sys::TEXTOID, -1) }
}

/// Whether a value of the type is read the same under any settings but those of dates.
pub fn is_portable(of: Oid) -> Result<bool> {
    let (base, mut output, mut is_varlena) = (base(of)?, pg_sys::InvalidOid, false);
    // SAFETY: the type exists.
    Ok(Form::of(base) != Form::Printed
        || unsafe {
            pg_sys::getTypeOutputInfo(base, &raw mut output, &raw mut is_varlena);
            pg_sys::type_is_enum(base) || is_immutable(output)
        })
}

pub(super) fn is_immutable(function: Oid) -> bool {
    // SAFETY: an oid that is no function raises an error.
    unsafe { pg_sys::func_volatile(function) as u8 == b'i' }
}

pub fn is_row(of: Oid) -> bool {
    // SAFETY: as for `base`.
    unsafe { pg_sys::type_is_rowtype(of) }
}
