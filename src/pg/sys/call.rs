//! One call of an SQL function: its arguments, its state, and its way in and out of Rust.
//!
//! An argument is read only if it is declared with the type that is asked for. One that the
//! declaration lacks is NULL, so that older declarations go on working.

use super::datum::Raw;
use super::datum::{self, Scalar, Typed};
use super::output::Record;
use super::row::Composite;
use super::signature::{Declared, Signature};
use super::state::{self, Verified};
use super::{array, json, nodes, text, unwind};
use crate::error::{Error, Kind, Result};
use pgrx::PgMemoryContexts;
use pgrx::pg_sys::{self, Datum, Oid};
use std::any::{Any, TypeId};
use std::cell::{Cell, OnceCell, RefCell};
use std::marker::PhantomData;

/// A function's result; `None` is NULL.
pub type Answer = Result<Option<Typed>>;

/// What one place in a query keeps from call to call.
struct Site {
    signature: Signature,
    /// With its type, which saves a virtual call for each row.
    state: OnceCell<(TypeId, Box<dyn Any>)>,
    verified: Cell<Option<Verified>>,
    record: OnceCell<Record>,
}

impl Site {
    /// # Safety
    ///
    /// `fcinfo` must come from the function manager.
    #[cold]
    unsafe fn attach(fcinfo: pg_sys::FunctionCallInfo) {
        unsafe {
            let site = Self {
                signature: Signature::of(fcinfo),
                state: OnceCell::new(),
                verified: Cell::new(None),
                record: OnceCell::new(),
            };
            let function = (*fcinfo).flinfo;
            (*function).fn_extra = PgMemoryContexts::For((*function).fn_mcxt).leak_and_drop_on_delete(site).cast();
        }
    }
}

pub struct Call {
    pub(super) info: pg_sys::FunctionCallInfo,
    site: *const Site,
}

/// Gives each function the symbols by which PostgreSQL finds it.
macro_rules! export {
    ($($symbol:ident => $body:path,)*) => {$(
        #[allow(unsafe_code)]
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
        let answer = unwind::guard(|| {
            let function = (*fcinfo).flinfo;
            if (*function).fn_extra.is_null() {
                Site::attach(fcinfo);
            }
            let call = Call { info: fcinfo, site: (*function).fn_extra.cast() };
            let Some(Typed { type_id, datum }) = body(&call)? else { return Ok(None) };
            datum::require(call.result_type(), type_id, || format!("the result of {}", call.name()))?;
            Ok(Some(datum))
        });
        (*fcinfo).isnull = answer.is_none();
        answer.unwrap_or(Datum::null())
    }
}

impl Call {
    #[inline]
    fn site(&self) -> &Site {
        // SAFETY: `fn_extra` is this function's own, and lives as long as `fn_mcxt`.
        unsafe { &*self.site }
    }

    #[inline]
    pub(super) fn result_type(&self) -> Oid {
        self.site().signature.result.base
    }

    /// The description of a result that is a row, once it has been looked up.
    pub(super) fn record(&self) -> &OnceCell<Record> {
        &self.site().record
    }

    #[cold]
    pub(super) fn name(&self) -> String {
        // SAFETY: a function that runs has a name.
        let name = unsafe { text::from_c(pg_sys::get_func_name((*(*self.info).flinfo).fn_oid)) };
        format!("function {}", name.unwrap_or_default())
    }

    #[cold]
    fn describe(&self, index: usize) -> String {
        format!("argument {} of {}", index + 1, self.name())
    }

    #[cold]
    fn mismatch(&self, index: usize, needs: &str) -> Error {
        datum::mismatch(&self.describe(index), self.type_of(index), needs)
    }

    /// The bare datums, for a [`super::types::Reader`] of each one's [`Self::type_of`].
    /// The arguments from position `first` on, for a [`super::decoder::Decoder`].
    #[inline]
    pub fn raw_from(&self, first: usize) -> impl ExactSizeIterator<Item = Raw<'_>> {
        let both = self.site().signature.arguments[first..].iter().zip(&self.arguments()[first..]);
        both.map(|(declared, &cell)| Raw { type_id: declared.type_id, cell, owner: PhantomData })
    }

    #[inline]
    pub fn raw(&self, index: usize) -> Raw<'_> {
        Raw {
            type_id: self.site().signature.arguments[index].type_id,
            cell: self.arguments()[index],
            owner: PhantomData,
        }
    }

    pub fn argument_count(&self) -> usize {
        self.arguments().len()
    }

    #[inline]
    fn arguments(&self) -> &[pg_sys::NullableDatum] {
        // SAFETY: the function manager fills `nargs` arguments.
        unsafe { (*self.info).args.as_slice((*self.info).nargs as usize) }
    }

    /// An argument whose type has passed the `check`.
    #[inline(always)]
    fn checked(&self, index: usize, check: impl FnOnce(&Declared) -> Result<()>) -> Result<Option<Datum>> {
        let Some((declared, argument)) = self.site().signature.arguments.get(index).zip(self.arguments().get(index))
        else {
            return Ok(None);
        };
        check(declared)?;
        Ok((!argument.isnull).then_some(argument.value))
    }

    /// An argument that is declared with this type, or with a domain over it.
    #[inline(always)]
    pub(super) fn argument(&self, index: usize, needs: Oid) -> Result<Option<Datum>> {
        self.checked(index, |declared| datum::require(declared.base, needs, || self.describe(index)))
    }

    /// An argument of any type that `fits`. `needs` says which those are.
    #[inline(always)]
    fn argument_of_kind(&self, index: usize, needs: &str, fits: impl Fn(&Declared) -> bool) -> Result<Option<Datum>> {
        self.checked(index, |declared| if fits(declared) { Ok(()) } else { Err(self.mismatch(index, needs)) })
    }

    #[inline]
    pub fn is_null(&self, index: usize) -> bool {
        self.arguments().get(index).is_none_or(|argument| argument.isnull)
    }

    /// Invalid if it cannot be determined.
    pub fn type_of(&self, index: usize) -> Oid {
        self.site().signature.arguments.get(index).map_or(Oid::INVALID, |declared| declared.type_id)
    }

    /// The type and modifier of an argument of an aggregate's transition, the state being the first.
    pub fn aggregated_type(&self, index: usize) -> (Oid, i32) {
        // SAFETY: the call is null outside an aggregate, and its arguments are target entries.
        let modifier = unsafe {
            let arguments = pg_sys::AggGetAggref(self.info).as_ref().map_or(std::ptr::null_mut(), |call| call.args);
            let argument = nodes::items::<pg_sys::TargetEntry>(arguments).nth(index.wrapping_sub(1));
            argument.map_or(-1, |argument| pg_sys::exprTypmod((*argument).expr.cast()))
        };
        (self.type_of(index), modifier)
    }

    /// Whether the function is declared with `VARIADIC`.
    pub fn is_variadic(&self) -> bool {
        // SAFETY: the function exists.
        unsafe { pg_sys::get_func_variadictype((*(*self.info).flinfo).fn_oid) != pg_sys::InvalidOid }
    }

    pub fn scalar<T: Scalar>(&self, index: usize) -> Result<Option<T>> {
        // SAFETY: the type was checked.
        Ok(self.argument(index, T::TYPE)?.and_then(|datum| unsafe { T::from_datum(datum, false) }))
    }

    /// The content of an argument of any type of variable length.
    #[inline(always)]
    pub fn bytes(&self, index: usize) -> Result<Option<&[u8]>> {
        let datum =
            self.argument_of_kind(index, "a type of variable length", |declared| declared.has_variable_length)?;
        // SAFETY: the type was checked, and the argument outlives the call.
        Ok(datum.map(|datum| unsafe { text::bytes(datum) }))
    }

    #[inline]
    pub fn composite(&self, index: usize) -> Result<Option<Composite<'_>>> {
        let datum = self.argument_of_kind(index, "a row", |declared| declared.is_row)?;
        // SAFETY: as for `bytes`.
        Ok(datum.map(|datum| unsafe { Composite::new(datum) }))
    }

    pub fn text(&self, index: usize) -> Result<Option<String>> {
        // SAFETY: as for `bytes`.
        let bytes = self.argument(index, pg_sys::TEXTOID)?.map(|datum| unsafe { text::bytes(datum) });
        bytes.map(|bytes| text::decode(bytes).map(String::from)).transpose()
    }

    pub fn required_text(&self, index: usize, name: &str) -> Result<String> {
        self.text(index)?.ok_or_else(|| Error::invalid(format!("{name} must not be NULL")))
    }

    /// A `text[]` without NULLs, and the length of its last dimension.
    pub fn text_rows(&self, index: usize, name: &str) -> Result<Option<(Vec<String>, usize)>> {
        // SAFETY: the type was checked.
        self.argument(index, pg_sys::TEXTARRAYOID)?.map(|datum| unsafe { array::texts(datum, name) }).transpose()
    }

    pub fn texts(&self, index: usize, name: &str) -> Result<Option<Vec<String>>> {
        Ok(self.text_rows(index, name)?.map(|(texts, _)| texts))
    }

    /// The text of a `jsonb`, or of the one that `json` or a string spells.
    pub fn json(&self, index: usize) -> Result<Option<String>> {
        let spelled = [pg_sys::JSONOID, pg_sys::TEXTOID, pg_sys::VARCHAROID, pg_sys::BPCHAROID];
        if self.site().signature.arguments.get(index).is_some_and(|declared| spelled.contains(&declared.base)) {
            return self.bytes(index)?.map(|bytes| json::parse(&text::decode(bytes)?)).transpose();
        }
        // SAFETY: the type was checked.
        self.argument(index, pg_sys::JSONBOID)?.map(|datum| unsafe { json::text(datum) }).transpose()
    }

    /// The schema of the function, and so of the extension, quoted.
    pub fn schema(&self) -> Result<String> {
        // SAFETY: a function that runs has a namespace.
        let name = unsafe {
            text::from_c(pg_sys::get_namespace_name(pg_sys::get_func_namespace((*(*self.info).flinfo).fn_oid)))
        };
        name.map(|name| text::identifier(&name))
    }

    /// What this place in a query keeps from call to call. It panics if asked for a second type.
    #[inline]
    pub fn state<T: Default + 'static>(&self) -> &RefCell<T> {
        let (of, state) = self.site().state.get_or_init(|| (TypeId::of::<T>(), Box::new(RefCell::<T>::default())));
        assert!(*of == TypeId::of::<T>(), "a function keeps one type of state");
        // SAFETY: the type was checked.
        unsafe { &*std::ptr::from_ref(&**state).cast() }
    }

    /// An argument that [`Self::new_aggregate_state`] made from a `T`, as a result and as itself.
    #[inline(always)]
    pub fn aggregate_state<T: 'static>(&self, index: usize) -> Result<Option<(Typed, &RefCell<T>)>> {
        let Some(datum) = self.argument(index, pg_sys::INTERNALOID)? else { return Ok(None) };
        let Some(state) = state::find(datum, &self.site().verified) else {
            return Err(datum::misdeclared(format!("{} is not a state of lrbn's aggregate", self.describe(index))));
        };
        // SAFETY: the memory context of an argument outlives the call.
        Ok(Some((Typed { type_id: pg_sys::INTERNALOID, datum }, unsafe { state.as_ref() })))
    }

    /// A value of type `internal`, which lives as long as its group or else as the current row.
    pub fn new_aggregate_state<T: 'static>(&self, state: T, is_lasting: bool) -> Result<(Typed, &RefCell<T>)> {
        let mut context = std::ptr::null_mut();
        // SAFETY: either memory context outlives the call.
        unsafe {
            if pg_sys::AggCheckCallContext(self.info, &raw mut context) == 0 {
                return Err(Error::new(
                    Kind::Unsupported,
                    "this function is part of an aggregate and cannot be called",
                ));
            }
            let state = state::register(state, if is_lasting { context } else { pg_sys::CurrentMemoryContext });
            Ok((Typed { type_id: pg_sys::INTERNALOID, datum: state.into() }, &*state))
        }
    }
}
