//! Writing values as any type.

use super::datum::Typed;
use super::text;
use super::types::{Form, base};
use crate::data::value::Value;
use crate::error::Result;
use pgrx::pg_sys::{self, Oid};

/// Makes datums of one type with its input function, so that domains and modifiers apply.
pub struct Writer {
    type_id: Oid,
    input: pg_sys::FmgrInfo,
    parameter: Oid,
    modifier: i32,
    is_integer: bool,
    pub is_text: bool,
    pub is_range: bool,
}

impl Writer {
    pub fn new(of: Oid, modifier: i32) -> Result<Self> {
        let is_integer = matches!(Form::of(base(of)?), Form::Int2 | Form::Int4 | Form::Int8);
        // SAFETY: it only looks the type up.
        let is_range = unsafe { pg_sys::type_is_range(base(of)?) };
        let (mut writer, mut function) = (
            Self {
                type_id: of,
                input: Default::default(),
                parameter: pg_sys::InvalidOid,
                modifier,
                is_integer,
                is_text: Form::of(base(of)?) == Form::Text,
                is_range,
            },
            pg_sys::InvalidOid,
        );
        // SAFETY: the type exists, and the writer does not outlive the current memory context.
        unsafe {
            pg_sys::getTypeInputInfo(of, &raw mut function, &raw mut writer.parameter);
            pg_sys::fmgr_info(function, &raw mut writer.input);
        }
        Ok(writer)
    }

    pub fn write(&mut self, value: &Value) -> Option<Typed> {
        let spelled = match value {
            Value::Null => std::ptr::null_mut(),
            Value::Number(number) if self.is_integer => text::to_c(&number.round().to_string()),
            Value::Bool(truth) if self.is_integer => text::to_c(&u8::from(*truth).to_string()),
            _ => text::to_c(&value.to_string()),
        };
        // SAFETY: an input function takes a C string or NULL.
        let datum = unsafe { pg_sys::InputFunctionCall(&raw mut self.input, spelled, self.parameter, self.modifier) };
        (!spelled.is_null()).then_some(Typed { type_id: self.type_id, datum })
    }
}
