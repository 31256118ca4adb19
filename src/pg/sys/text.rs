//! Text and bytes, between Rust's UTF-8 and the database's encoding.

use super::datum::Typed;
use crate::error::{Error, Result};
use pgrx::pg_sys::{self, Datum};
use pgrx::varlena;
use std::borrow::Cow;
use std::ffi::{CStr, c_char};

const UTF8: i32 = pg_sys::pg_enc::PG_UTF8 as i32;
/// The longest value that PostgreSQL holds, with room for its header.
const MAX_BYTES: usize = (1 << 30) - 16;

/// The content of a value of variable length, decompressed if need be.
///
/// # Safety
///
/// `datum` must be such a value, and the result must not outlive it or the current memory context.
#[inline(always)]
pub(super) unsafe fn bytes<'a>(datum: Datum) -> &'a [u8] {
    #[inline(never)]
    unsafe fn long<'a>(pointer: *mut pg_sys::varlena) -> &'a [u8] {
        unsafe {
            varlena::varlena_to_byte_slice(if varlena::varatt_is_4b_u(pointer) {
                pointer
            } else {
                pg_sys::pg_detoast_datum_packed(pointer)
            })
        }
    }
    let pointer = datum.cast_mut_ptr::<pg_sys::varlena>();
    unsafe {
        if varlena::varatt_is_1b(pointer) && !varlena::varatt_is_1b_e(pointer) {
            std::slice::from_raw_parts(pointer.cast::<u8>().add(1), varlena::varsize_1b(pointer) - 1)
        } else {
            long(pointer)
        }
    }
}

/// Converts with `convert`, which returns its input if that needs no change.
fn converted(bytes: &[u8], convert: unsafe fn(*const c_char, i32, i32) -> *mut c_char) -> Cow<'_, [u8]> {
    if bytes.is_ascii() {
        return Cow::Borrowed(bytes);
    }
    // SAFETY: the input has that length, and a result that is not the input is a C string of our own.
    unsafe {
        let result = convert(bytes.as_ptr().cast(), bytes.len() as i32, UTF8);
        if result.cast_const() == bytes.as_ptr().cast() {
            return Cow::Borrowed(bytes);
        }
        let owned = CStr::from_ptr(result).to_bytes().to_vec();
        pg_sys::pfree(result.cast());
        Cow::Owned(owned)
    }
}

/// Text of the database as UTF-8.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let text = match converted(bytes, pg_sys::pg_server_to_any) {
        Cow::Borrowed(bytes) => str::from_utf8(bytes).ok().map(Cow::Borrowed),
        Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::Owned),
    };
    text.ok_or_else(|| Error::invalid("a text value is not valid in the database's encoding"))
}

pub fn encode(text: &str) -> Cow<'_, [u8]> {
    converted(text.as_bytes(), pg_sys::pg_any_to_server)
}

/// # Safety
///
/// `text` must be a C string.
pub(super) unsafe fn from_c(text: *const c_char) -> Result<String> {
    decode(unsafe { CStr::from_ptr(text) }.to_bytes()).map(String::from)
}

/// A C string in the current memory context.
pub(super) fn to_c(text: &str) -> *mut c_char {
    let bytes = encode(text);
    // SAFETY: at most that many bytes are copied.
    unsafe { pg_sys::pnstrdup(bytes.as_ptr().cast(), bytes.len()) }
}

pub fn bytea(bytes: &[u8]) -> Result<Typed> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::limit(format!("the result would take {} MB", bytes.len() >> 20))
            .detail("A value holds at most 1 GB."));
    }
    // SAFETY: that many bytes are copied; text and bytea have one layout.
    let datum = unsafe { pg_sys::cstring_to_text_with_len(bytes.as_ptr().cast(), bytes.len() as i32) }.into();
    Ok(Typed { type_id: pg_sys::BYTEAOID, datum })
}

pub fn datum(text: &str) -> Result<Typed> {
    Ok(Typed { type_id: pg_sys::TEXTOID, ..bytea(&encode(text))? })
}

/// A name as SQL writes it, in quotes where it needs them.
pub fn identifier(name: &str) -> String {
    // SAFETY: both are C strings, and quoting keeps text valid.
    unsafe { from_c(pg_sys::quote_identifier(to_c(name))) }.expect("the name was valid text")
}
