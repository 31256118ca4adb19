//! Returning one row, or a set of them.

use super::call::{Answer, Call};
use super::row::{self, Field};
use crate::error::{Error, Kind, Result};
use pgrx::pg_sys::{self, Datum};
use pgrx::{PgMemoryContexts, PgTupleDesc};
use smallvec::SmallVec;

type Split = (SmallVec<[Datum; 8]>, SmallVec<[bool; 8]>);

fn split(descriptor: pg_sys::TupleDesc, cells: &[Option<Datum>]) -> Split {
    // SAFETY: callers pass a live descriptor.
    assert_eq!(unsafe { (*descriptor).natts } as usize, cells.len(), "the SQL declaration has other columns");
    cells.iter().map(|cell| (cell.unwrap_or(Datum::null()), cell.is_none())).unzip()
}

/// The row of a function with OUT parameters.
pub fn record(call: &Call, cells: &[Option<Datum>]) -> Answer {
    let mut descriptor = std::ptr::null_mut();
    // SAFETY: the function is declared with these columns, of these types.
    unsafe {
        pg_sys::get_call_result_type(call.0, std::ptr::null_mut(), &raw mut descriptor);
        let (mut values, mut nulls) = split(descriptor, cells);
        let tuple =
            pg_sys::heap_form_tuple(pg_sys::BlessTupleDesc(descriptor), values.as_mut_ptr(), nulls.as_mut_ptr());
        Ok(Some(pg_sys::HeapTupleHeaderGetDatum((*tuple).t_data)))
    }
}

/// The rows of a set-returning function. They go to disk past `work_mem`.
pub struct Set {
    store: *mut pg_sys::Tuplestorestate,
    descriptor: pg_sys::TupleDesc,
    /// Holds the datums of some rows. It goes with the call's own context.
    scratch: pg_sys::MemoryContext,
    rows: usize,
}

impl Set {
    pub fn new(call: &Call) -> Result<Self> {
        // SAFETY: the executor passes a ReturnSetInfo to every function that returns a set.
        unsafe {
            let info = (*call.0).resultinfo.cast::<pg_sys::ReturnSetInfo>();
            if info.is_null() || (*info).expectedDesc.is_null() {
                return Err(Error::new(Kind::Unsupported, "this function needs a list of columns")
                    .hint("Call it in FROM, and name them with AS t(age int, gender text)."));
            }
            // As InitMaterializedSRF does, which PostgreSQL 15.0 lacks.
            let allows = |mode: u32| (*info).allowedModes & mode as i32 != 0;
            if !allows(pg_sys::SetFunctionReturnMode::SFRM_Materialize) {
                return Err(Error::new(Kind::Unsupported, "this function returns rows, which are not allowed here"));
            }
            let is_scrolled = allows(pg_sys::SetFunctionReturnMode::SFRM_Materialize_Random);
            PgMemoryContexts::For((*(*info).econtext).ecxt_per_query_memory).switch_to(|_| {
                (*info).returnMode = pg_sys::SetFunctionReturnMode::SFRM_Materialize;
                (*info).setDesc = pg_sys::CreateTupleDescCopy((*info).expectedDesc);
                (*info).setResult = pg_sys::tuplestore_begin_heap(is_scrolled, false, pg_sys::work_mem);
            });
            let scratch = pg_sys::AllocSetContextCreateInternal(
                pg_sys::CurrentMemoryContext,
                c"lrbn rows".as_ptr(),
                0,
                8 << 10,
                8 << 20,
            );
            Ok(Self { store: (*info).setResult, descriptor: (*info).setDesc, scratch, rows: 0 })
        }
    }

    pub fn fields(&self) -> Result<Vec<Field>> {
        // SAFETY: the descriptor outlives the call.
        row::fields(&unsafe { PgTupleDesc::from_pg_unchecked(self.descriptor) })
    }

    /// Adds a row. What `make` allocates is freed soon after.
    pub fn push<Cells: AsRef<[Option<Datum>]>>(&mut self, make: impl FnOnce() -> Result<Cells>) -> Result<()> {
        crate::interrupt::check();
        self.rows += 1;
        // SAFETY: the cells have the declared types, and the store copies them.
        unsafe {
            if self.rows.is_multiple_of(64) {
                pg_sys::MemoryContextReset(self.scratch);
            }
            let caller = PgMemoryContexts::For(self.scratch).set_as_current();
            let cells = make();
            pg_sys::CurrentMemoryContext = caller.value();
            let (mut values, mut nulls) = split(self.descriptor, cells?.as_ref());
            pg_sys::tuplestore_putvalues(self.store, self.descriptor, values.as_mut_ptr(), nulls.as_mut_ptr());
        }
        Ok(())
    }
}
