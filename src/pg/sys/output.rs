//! Returning one row, or a set of them.

use super::call::{Answer, Call};
use super::datum::{self, Typed};
use super::row::{self, Field};
use crate::error::{Error, Kind, Result};
use crate::text::counted;
use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{PgMemoryContexts, PgTupleDesc};
use smallvec::SmallVec;

type Split = (SmallVec<[Datum; 8]>, SmallVec<[bool; 8]>);

/// # Safety
///
/// `descriptor` must be live.
unsafe fn column_types(descriptor: pg_sys::TupleDesc) -> Vec<Oid> {
    unsafe { PgTupleDesc::from_pg_unchecked(descriptor) }.iter().map(|column| column.atttypid).collect()
}

/// The datums and NULL flags of `cells`, which must have these `types`.
fn split(types: &[Oid], cells: &[Option<Typed>]) -> Result<Split> {
    if types.len() != cells.len() {
        let (declared, needed) = (counted(types.len(), "column"), cells.len());
        return Err(datum::misdeclared(format!("the result has {declared}, but lrbn needs {needed}")));
    }
    for (column, (&declared, cell)) in types.iter().zip(cells).enumerate() {
        let needs = cell.map_or(declared, |cell| cell.type_id);
        datum::require(declared, needs, || format!("column {} of the result", column + 1))?;
    }
    Ok(cells.iter().map(|cell| (cell.map_or(Datum::null(), |cell| cell.datum), cell.is_none())).unzip())
}

/// The columns of a function with OUT parameters.
pub(super) struct Record {
    descriptor: pg_sys::TupleDesc,
    types: Vec<Oid>,
}

impl Record {
    fn of(call: &Call) -> Result<Self> {
        let mut found = std::ptr::null_mut();
        // SAFETY: a composite result has a descriptor. Its copy lives as long as the call's site.
        unsafe {
            let class = pg_sys::get_call_result_type(call.info, std::ptr::null_mut(), &raw mut found);
            if class != pg_sys::TypeFuncClass::TYPEFUNC_COMPOSITE {
                return Err(datum::mismatch(&format!("the result of {}", call.name()), call.result_type(), "a row"));
            }
            let descriptor = PgMemoryContexts::For((*(*call.info).flinfo).fn_mcxt)
                .switch_to(|_| pg_sys::BlessTupleDesc(pg_sys::CreateTupleDescCopy(found)));
            Ok(Self { descriptor, types: column_types(descriptor) })
        }
    }
}

/// The row of a function with OUT parameters.
pub fn record(call: &Call, cells: &[Option<Typed>]) -> Answer {
    let record = match call.record().get() {
        Some(known) => known,
        None => Record::of(call).map(|found| call.record().get_or_init(|| found))?,
    };
    let (mut values, mut nulls) = split(&record.types, cells)?;
    // SAFETY: the cells are checked against the descriptor.
    unsafe {
        let tuple = pg_sys::heap_form_tuple(record.descriptor, values.as_mut_ptr(), nulls.as_mut_ptr());
        Ok(Some(Typed { type_id: call.result_type(), datum: pg_sys::HeapTupleHeaderGetDatum((*tuple).t_data) }))
    }
}

/// The rows of a set-returning function. They go to disk past `work_mem`.
pub struct Set {
    store: *mut pg_sys::Tuplestorestate,
    descriptor: pg_sys::TupleDesc,
    types: Vec<Oid>,
    /// Holds the datums of some rows. It goes with the call's own context.
    scratch: pg_sys::MemoryContext,
    rows: usize,
}

impl Set {
    pub fn new(call: &Call) -> Result<Self> {
        // SAFETY: the executor passes a ReturnSetInfo to every function that returns a set.
        unsafe {
            let info = (*call.info).resultinfo.cast::<pg_sys::ReturnSetInfo>();
            if !pgrx::is_a(info.cast(), pg_sys::NodeTag::T_ReturnSetInfo) || (*info).expectedDesc.is_null() {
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
            let (store, descriptor) = ((*info).setResult, (*info).setDesc);
            Ok(Self { store, descriptor, types: column_types(descriptor), scratch, rows: 0 })
        }
    }

    pub fn fields(&self) -> Result<Vec<Field>> {
        // SAFETY: the descriptor outlives the call.
        row::fields(&unsafe { PgTupleDesc::from_pg_unchecked(self.descriptor) })
    }

    pub fn clear(&mut self) {
        // SAFETY: the store is live, and nobody has read from it.
        unsafe { pg_sys::tuplestore_clear(self.store) }
    }

    /// Adds a row. What `make` allocates is freed soon after.
    pub fn push<Cells: AsRef<[Option<Typed>]>>(&mut self, make: impl FnOnce() -> Result<Cells>) -> Result<()> {
        crate::interrupt::check();
        self.rows += 1;
        // SAFETY: the cells are checked against the descriptor, and the store copies them.
        unsafe {
            if self.rows.is_multiple_of(64) {
                pg_sys::MemoryContextReset(self.scratch);
            }
            let caller = PgMemoryContexts::For(self.scratch).set_as_current();
            let cells = make();
            pg_sys::CurrentMemoryContext = caller.value();
            let (mut values, mut nulls) = split(&self.types, cells?.as_ref())?;
            pg_sys::tuplestore_putvalues(self.store, self.descriptor, values.as_mut_ptr(), nulls.as_mut_ptr());
        }
        Ok(())
    }
}
