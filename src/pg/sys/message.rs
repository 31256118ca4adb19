//! Errors, warnings and notices, in the database's encoding.

use super::text;
use crate::error::{Error, Kind};
use pgrx::pg_sys::errcodes::PgSqlErrorCode as Code;
use pgrx::{PgBox, pg_sys};
use std::ffi::c_char;

fn sqlstate(kind: Kind) -> Code {
    match kind {
        Kind::InvalidParameter => Code::ERRCODE_INVALID_PARAMETER_VALUE,
        Kind::UndefinedVariable => Code::ERRCODE_UNDEFINED_COLUMN,
        Kind::UndefinedObject => Code::ERRCODE_UNDEFINED_OBJECT,
        Kind::NameTaken => Code::ERRCODE_DUPLICATE_OBJECT,
        Kind::WrongState => Code::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        Kind::Concurrent => Code::ERRCODE_T_R_SERIALIZATION_FAILURE,
        Kind::NotPermitted => Code::ERRCODE_INSUFFICIENT_PRIVILEGE,
        Kind::WrongType => Code::ERRCODE_DATATYPE_MISMATCH,
        Kind::Limit => Code::ERRCODE_PROGRAM_LIMIT_EXCEEDED,
        Kind::Syntax => Code::ERRCODE_INVALID_TEXT_REPRESENTATION,
        Kind::Corrupt => Code::ERRCODE_DATA_CORRUPTED,
        Kind::Unsupported => Code::ERRCODE_FEATURE_NOT_SUPPORTED,
    }
}

pub(super) fn data(
    level: u32,
    code: Code,
    message: &str,
    detail: Option<&str>,
    hint: Option<&str>,
) -> *mut pg_sys::ErrorData {
    let optional = |part: Option<&str>| part.map_or(std::ptr::null_mut::<c_char>(), text::to_c);
    // SAFETY: all zeros is an empty report.
    let mut data = unsafe { PgBox::<pg_sys::ErrorData>::alloc0() };
    (data.elevel, data.sqlerrcode) = (level as i32, code as i32);
    (data.message, data.detail, data.hint) = (text::to_c(message), optional(detail), optional(hint));
    (data.filename, data.funcname) = (c"lrbn".as_ptr(), c"lrbn".as_ptr());
    data.into_pg()
}

pub(super) fn prepare(error: &Error) -> *mut pg_sys::ErrorData {
    data(pg_sys::PGERROR, sqlstate(error.kind), &error.message, error.detail.as_deref(), error.hint.as_deref())
}

pub fn notice(message: &str, detail: Option<&str>) {
    // SAFETY: the report is complete, and a notice returns.
    unsafe { pg_sys::ThrowErrorData(data(pg_sys::NOTICE, Code::ERRCODE_SUCCESSFUL_COMPLETION, message, detail, None)) }
}

pub fn warning(message: &str, detail: Option<&str>, hint: Option<&str>) {
    // SAFETY: as for a notice.
    unsafe { pg_sys::ThrowErrorData(data(pg_sys::WARNING, Code::ERRCODE_WARNING, message, detail, hint)) }
}
