//! One call of an SQL function: its arguments, its state, and its way in and out of Rust.

use super::{array, json, nodes, text, unwind};
use crate::error::{Error, Kind, Result};
use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{FromDatum, PgMemoryContexts};
use std::cell::RefCell;

/// A function's result; `None` is NULL.
pub type Answer = Result<Option<Datum>>;

pub struct Call(pub(super) pg_sys::FunctionCallInfo);

/// Gives each function the symbols by which PostgreSQL finds it.
macro_rules! export {
    ($($symbol:ident => $body:path,)*) => {$(
        const _: () = {
            #[unsafe(export_name = stringify!($symbol))]
            extern "C-unwind" fn function(fcinfo: pg_sys::FunctionCallInfo) -> pg_sys::Datum {
                // SAFETY: only the function manager calls this symbol.
                unsafe { $crate::pg::sys::call::enter(fcinfo, $body) }
            }

            #[unsafe(export_name = concat!("pg_finfo_", stringify!($symbol)))]
            extern "C" fn version() -> &'static pg_sys::Pg_finfo_record {
                &pg_sys::Pg_finfo_record { api_version: 1 }
            }
        };
    )*};
}
pub(in crate::pg) use export;

/// # Safety
///
/// `fcinfo` must come from the function manager, and no caller may have a destructor to run.
#[inline]
pub unsafe fn enter(fcinfo: pg_sys::FunctionCallInfo, body: impl FnOnce(&Call) -> Answer) -> Datum {
    unsafe {
        let answer = unwind::guard(|| body(&Call(fcinfo)));
        (*fcinfo).isnull = answer.is_none();
        answer.unwrap_or(Datum::null())
    }
}

impl Call {
    #[inline]
    pub fn arguments(&self) -> &[pg_sys::NullableDatum] {
        // SAFETY: the function manager fills `nargs` arguments.
        unsafe { (*self.0).args.as_slice((*self.0).nargs as usize) }
    }

    #[inline]
    pub fn datum(&self, index: usize) -> Option<Datum> {
        self.arguments().get(index).filter(|argument| !argument.isnull).map(|argument| argument.value)
    }

    pub fn type_of(&self, index: usize) -> Oid {
        // SAFETY: this reads the call's own expression, and gives an invalid oid without one.
        unsafe { pg_sys::get_fn_expr_argtype((*self.0).flinfo, index as i32) }
    }

    /// The type and modifier of an argument of an aggregate's transition, the state being the first.
    pub fn aggregated_type(&self, index: usize) -> (Oid, i32) {
        // SAFETY: the call is null outside an aggregate, and its arguments are target entries.
        let modifier = unsafe {
            let arguments = pg_sys::AggGetAggref(self.0).as_ref().map_or(std::ptr::null_mut(), |call| call.args);
            let argument = nodes::items::<pg_sys::TargetEntry>(arguments).nth(index.wrapping_sub(1));
            argument.map_or(-1, |argument| pg_sys::exprTypmod((*argument).expr.cast()))
        };
        (self.type_of(index), modifier)
    }

    /// Whether the function is declared with `VARIADIC`.
    pub fn is_variadic(&self) -> bool {
        // SAFETY: the function exists.
        unsafe { pg_sys::get_func_variadictype((*(*self.0).flinfo).fn_oid) != pg_sys::InvalidOid }
    }

    /// A boolean or a number.
    pub fn plain<T: FromDatum + Copy>(&self, index: usize) -> Option<T> {
        // SAFETY: the argument is declared as that type.
        self.datum(index).and_then(|datum| unsafe { T::from_datum(datum, false) })
    }

    /// The content of an argument of variable length.
    #[inline]
    pub fn bytes(&self, index: usize) -> Option<&[u8]> {
        // SAFETY: the argument is declared as such a type, and outlives the call.
        self.datum(index).map(|datum| unsafe { text::bytes(datum) })
    }

    pub fn text(&self, index: usize) -> Result<Option<String>> {
        self.bytes(index).map(|bytes| text::decode(bytes).map(String::from)).transpose()
    }

    pub fn required_text(&self, index: usize, name: &str) -> Result<String> {
        self.text(index)?.ok_or_else(|| Error::invalid(format!("{name} must not be NULL")))
    }

    /// A `text[]` without NULLs, and the length of its last dimension.
    pub fn text_rows(&self, index: usize, name: &str) -> Result<Option<(Vec<String>, usize)>> {
        // SAFETY: the argument is declared as text[].
        self.datum(index).map(|datum| unsafe { array::texts(datum, name) }).transpose()
    }

    pub fn texts(&self, index: usize, name: &str) -> Result<Option<Vec<String>>> {
        Ok(self.text_rows(index, name)?.map(|(texts, _)| texts))
    }

    /// The text of a `jsonb`.
    pub fn json(&self, index: usize) -> Result<Option<String>> {
        // SAFETY: the argument is declared as jsonb.
        self.datum(index).map(|datum| unsafe { json::text(datum) }).transpose()
    }

    /// The schema of the function, and so of the extension, quoted.
    pub fn schema(&self) -> Result<String> {
        // SAFETY: a function that runs has a namespace.
        let name =
            unsafe { text::from_c(pg_sys::get_namespace_name(pg_sys::get_func_namespace((*(*self.0).flinfo).fn_oid))) };
        name.map(|name| text::identifier(&name))
    }

    /// What this place in a query keeps from call to call. A function always asks for the same type.
    #[inline]
    pub fn state<T: Default + 'static>(&self) -> &RefCell<T> {
        // SAFETY: `fn_extra` is this function's own, and lives as long as `fn_mcxt`.
        unsafe {
            let info = (*self.0).flinfo;
            if (*info).fn_extra.is_null() {
                (*info).fn_extra =
                    PgMemoryContexts::For((*info).fn_mcxt).leak_and_drop_on_delete(RefCell::new(T::default())).cast();
            }
            &*(*info).fn_extra.cast()
        }
    }

    /// An argument of type `internal` that [`Self::new_aggregate_state`] made from a `T`.
    #[inline]
    pub fn aggregate_state<T>(&self, index: usize) -> Option<&RefCell<T>> {
        // SAFETY: SQL cannot make such a value, and only superusers can define other aggregates on it.
        self.datum(index).map(|datum| unsafe { &*datum.cast_mut_ptr() })
    }

    /// A value of type `internal`, which lives as long as its group or else as the current row.
    pub fn new_aggregate_state<T>(&self, state: T, is_lasting: bool) -> Result<(Datum, &RefCell<T>)> {
        let mut context = std::ptr::null_mut();
        // SAFETY: the memory context drops the state, and outlives the call.
        unsafe {
            if pg_sys::AggCheckCallContext(self.0, &raw mut context) == 0 {
                return Err(Error::new(
                    Kind::Unsupported,
                    "this function is part of an aggregate and cannot be called",
                ));
            }
            let state = PgMemoryContexts::For(if is_lasting { context } else { pg_sys::CurrentMemoryContext })
                .leak_and_drop_on_delete(RefCell::new(state));
            Ok((Datum::from(state), &*state))
        }
    }
}
