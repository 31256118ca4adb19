//! Making `jsonb`, and turning it into text.

use super::datum::Typed;
use super::text;
use crate::data::value::Value;
use crate::error::Result;
use pgrx::direct_function_call_as_datum as call;
use pgrx::pg_sys::{self, Datum, JsonbIteratorToken as Token, jbvType};

/// # Safety
///
/// `datum` must be a `jsonb`.
pub(super) unsafe fn text(datum: Datum) -> Result<String> {
    unsafe { text::from_c(call(pg_sys::jsonb_out, &[Some(datum)]).expect("output is not NULL").cast_mut_ptr()) }
}

/// The text of the `jsonb` that `json` spells. PostgreSQL reports bad syntax.
pub fn parse(json: &str) -> Result<String> {
    // SAFETY: jsonb_in takes a C string and gives a jsonb.
    unsafe { text(call(pg_sys::jsonb_in, &[Some(text::to_c(json).into())]).expect("input is not NULL")) }
}

fn string(text: &str) -> pg_sys::JsonbValue {
    let mut json = pg_sys::JsonbValue { type_: jbvType::jbvString, ..Default::default() };
    let val = text::to_c(text);
    // SAFETY: it is a C string.
    let len = unsafe { std::ffi::CStr::from_ptr(val) }.count_bytes() as i32;
    json.val.string = pg_sys::JsonbValue__bindgen_ty_1__bindgen_ty_1 { len, val };
    json
}

fn scalar(value: &Value) -> pg_sys::JsonbValue {
    let mut json = pg_sys::JsonbValue::default();
    match value {
        Value::Null => json.type_ = jbvType::jbvNull,
        Value::Bool(truth) => (json.type_, json.val.boolean) = (jbvType::jbvBool, *truth),
        Value::Number(_) => {
            let arguments = [text::to_c(&value.to_string()).into(), pg_sys::InvalidOid.into(), Datum::from(-1i32)];
            // SAFETY: these are the arguments of an input function.
            let numeric = unsafe { call(pg_sys::numeric_in, &arguments.map(Some)) }.expect("input is not NULL");
            (json.type_, json.val.numeric) = (jbvType::jbvNumeric, numeric.cast_mut_ptr());
        }
        Value::Date(_) => return string(&value.to_string()),
        Value::Text(text) => return string(text),
    }
    json
}

pub fn object<'a>(entries: impl Iterator<Item = (&'a str, Value)>) -> Typed {
    let (mut state, nothing) = (std::ptr::null_mut(), std::ptr::null_mut());
    // SAFETY: the tokens form one object, and what the values point to lives in the current context.
    unsafe {
        pg_sys::pushJsonbValue(&raw mut state, Token::WJB_BEGIN_OBJECT, nothing);
        for (key, value) in entries {
            pg_sys::pushJsonbValue(&raw mut state, Token::WJB_KEY, &mut string(key));
            pg_sys::pushJsonbValue(&raw mut state, Token::WJB_VALUE, &mut scalar(&value));
        }
        let object = pg_sys::JsonbValueToJsonb(pg_sys::pushJsonbValue(&raw mut state, Token::WJB_END_OBJECT, nothing));
        Typed { type_id: pg_sys::JSONBOID, datum: object.into() }
    }
}
