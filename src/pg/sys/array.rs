//! Arrays of text.

use super::datum::Typed;
use super::text;
use crate::error::{Error, Result};
use pgrx::pg_sys::{self, Datum};
use std::ffi::c_char;

const ALIGNMENT: c_char = pg_sys::TYPALIGN_INT as c_char;

/// The elements, and the length of the last dimension. `name` is for the error about a NULL.
///
/// # Safety
///
/// `datum` must be a `text[]`.
pub(super) unsafe fn texts(datum: Datum, name: &str) -> Result<(Vec<String>, usize)> {
    let (mut elements, mut nulls, mut count) = (std::ptr::null_mut(), std::ptr::null_mut(), 0);
    unsafe {
        let array = pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast::<pg_sys::ArrayType>();
        pg_sys::deconstruct_array(
            array,
            pg_sys::TEXTOID,
            -1,
            false,
            ALIGNMENT,
            &raw mut elements,
            &raw mut nulls,
            &raw mut count,
        );
        let element = |index: usize| match *nulls.add(index) {
            true => Err(Error::invalid(format!("{name} must not contain NULL"))),
            false => text::decode(text::bytes(*elements.add(index))).map(String::from),
        };
        // The lengths of the dimensions follow the header.
        let lengths = std::slice::from_raw_parts(array.add(1).cast::<i32>(), (*array).ndim as usize);
        Ok((
            (0..count as usize).map(element).collect::<Result<_>>()?,
            lengths.last().map_or(0, |&length| length as usize),
        ))
    }
}

pub fn datum<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> Result<Typed> {
    let mut elements =
        texts.into_iter().map(|one| Ok(text::datum(one.as_ref())?.datum)).collect::<Result<Vec<Datum>>>()?;
    // SAFETY: the elements are texts, and are copied.
    let array = unsafe {
        pg_sys::construct_array(elements.as_mut_ptr(), elements.len() as i32, pg_sys::TEXTOID, -1, false, ALIGNMENT)
    };
    Ok(Typed { type_id: pg_sys::TEXTARRAYOID, datum: array.into() })
}

/// The elements of the array that `literal` spells. PostgreSQL reports bad syntax.
pub fn parse(literal: &str, name: &str) -> Result<Vec<String>> {
    let (mut input, mut element) = (pg_sys::InvalidOid, pg_sys::InvalidOid);
    // SAFETY: the input function of `text[]` takes a C string and gives a `text[]`.
    unsafe {
        pg_sys::getTypeInputInfo(pg_sys::TEXTARRAYOID, &raw mut input, &raw mut element);
        Ok(texts(pg_sys::OidInputFunctionCall(input, text::to_c(literal), element, -1), name)?.0)
    }
}
