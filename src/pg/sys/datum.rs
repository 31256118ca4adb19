//! Datums that carry their type, so that none is handed to PostgreSQL as another.

use crate::error::{Error, Kind, Result};
use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{FromDatum, IntoDatum};
use std::ffi::CStr;

/// A value that is not NULL. Only `sys` can make one of a type and a bare datum.
#[derive(Clone, Copy)]
pub struct Typed {
    pub(super) type_id: Oid,
    pub(super) datum: Datum,
}

impl Typed {
    pub const VOID: Self = Self { type_id: pg_sys::VOIDOID, datum: Datum::null() };
}

/// A boolean or a number.
///
/// # Safety
///
/// `TYPE` must be the type whose datums `Self` is converted from and to.
pub unsafe trait Scalar: Copy + FromDatum + IntoDatum {
    const TYPE: Oid;
}

macro_rules! scalars {
    ($($rust:ty => $sql:ident),*) => {$(
        // SAFETY: these are the pairs that pgrx converts between.
        unsafe impl Scalar for $rust {
            const TYPE: Oid = pg_sys::$sql;
        }
    )*};
}
scalars!(bool => BOOLOID, i16 => INT2OID, i32 => INT4OID, i64 => INT8OID, f64 => FLOAT8OID, Oid => OIDOID);

/// The invalid oid is NULL.
#[inline]
pub fn scalar<T: Scalar>(value: T) -> Option<Typed> {
    value.into_datum().map(|datum| Typed { type_id: T::TYPE, datum })
}

/// Fails unless something was `declared` with the type that lrbn `needs`. `what` names it.
#[inline(always)]
pub(super) fn require(declared: Oid, needs: Oid, what: impl FnOnce() -> String) -> Result<()> {
    #[cold]
    fn refuse(declared: Oid, needs: Oid, what: impl FnOnce() -> String) -> Error {
        mismatch(&what(), declared, &name(needs))
    }
    if declared == needs { Ok(()) } else { Err(refuse(declared, needs, what)) }
}

#[cold]
pub(super) fn mismatch(what: &str, declared: Oid, needs: &str) -> Error {
    misdeclared(format!("{what} has type {}, but lrbn needs {needs}", name(declared)))
}

pub(super) fn misdeclared(message: String) -> Error {
    Error::new(Kind::WrongType, message).detail("A declaration in SQL does not match the library.")
}

#[cold]
fn name(of: Oid) -> String {
    let flags = pg_sys::FORMAT_TYPE_ALLOW_INVALID as u16;
    // SAFETY: with this flag, any oid gives a C string.
    unsafe { CStr::from_ptr(pg_sys::format_type_extended(of, -1, flags)) }.to_string_lossy().into_owned()
}

/// An argument or a field of any type, or NULL, which lasts as long as the call or row that it is from.
#[derive(Clone, Copy)]
pub struct Raw<'a> {
    pub(super) type_id: Oid,
    pub(super) cell: pg_sys::NullableDatum,
    pub(super) owner: std::marker::PhantomData<&'a ()>,
}
