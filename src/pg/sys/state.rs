//! The states of an aggregate, which SQL knows only as `internal`.

use super::call::Call;
use super::datum::{self, Typed};
use crate::error::{Error, Kind, Result};
use foldhash::HashMap;
use pgrx::PgMemoryContexts;
use pgrx::pg_sys::{self, Datum};
use std::any::TypeId;
use std::cell::RefCell;

thread_local! {
    /// The address and type of every state. Any other `internal` is not lrbn's, and is never read.
    static LIVE: RefCell<HashMap<usize, TypeId>> = RefCell::default();
}

struct Registered<T>(RefCell<T>);

impl<T> Drop for Registered<T> {
    fn drop(&mut self) {
        // The register is gone if the process is ending.
        let _ = LIVE.try_with(|live| live.borrow_mut().remove(&std::ptr::from_mut(self).addr()));
    }
}

impl Call {
    /// An argument that [`Self::new_aggregate_state`] made from a `T`, as a result and as itself.
    #[inline]
    pub fn aggregate_state<T: 'static>(&self, index: usize) -> Result<Option<(Typed, &RefCell<T>)>> {
        let Some(datum) = self.argument(index, pg_sys::INTERNALOID)? else { return Ok(None) };
        if LIVE.with_borrow(|live| live.get(&datum.value()) != Some(&TypeId::of::<T>())) {
            return Err(datum::misdeclared(format!("{} is not a state of lrbn's aggregate", self.describe(index))));
        }
        // SAFETY: the register says what lives there, and its memory context outlives the call.
        let state = unsafe { &(*datum.cast_mut_ptr::<Registered<T>>()).0 };
        Ok(Some((Typed { type_id: pg_sys::INTERNALOID, datum }, state)))
    }

    /// A value of type `internal`, which lives as long as its group or else as the current row.
    pub fn new_aggregate_state<T: 'static>(&self, state: T, is_lasting: bool) -> Result<(Typed, &RefCell<T>)> {
        let mut context = std::ptr::null_mut();
        // SAFETY: the memory context drops the state, and outlives the call.
        unsafe {
            if pg_sys::AggCheckCallContext(self.info, &raw mut context) == 0 {
                return Err(Error::new(
                    Kind::Unsupported,
                    "this function is part of an aggregate and cannot be called",
                ));
            }
            let state = PgMemoryContexts::For(if is_lasting { context } else { pg_sys::CurrentMemoryContext })
                .leak_and_drop_on_delete(Registered(RefCell::new(state)));
            LIVE.with_borrow_mut(|live| live.insert(state.addr(), TypeId::of::<T>()));
            Ok((Typed { type_id: pg_sys::INTERNALOID, datum: Datum::from(state) }, &(*state).0))
        }
    }
}
