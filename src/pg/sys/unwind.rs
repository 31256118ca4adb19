//! The way out of Rust when something fails: destructors run, and then PostgreSQL gets its error.
//!
//! Three things unwind to [`guard`]. An error of PostgreSQL's does, because pgrx makes a panic of
//! it. pgrx keeps only part of the report, so a copy of the whole is taken as it is raised. A
//! failed allocation does, in this crate or any library, where Rust would otherwise abort. And a
//! bug does.

use super::message;
use crate::error::Result;
use pgrx::pg_sys::errcodes::PgSqlErrorCode as Code;
use pgrx::pg_sys::panic::CaughtError;
use pgrx::pg_sys::{self, ErrorData, MemoryContext};
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// Unwinding itself allocates a little, so this much is held back until it starts.
const RESERVE_BYTES: usize = 64 << 10;

// Without pgrx's guard: these run while an error is being raised, or raise it.
unsafe extern "C-unwind" {
    fn ThrowErrorData(data: *mut ErrorData);
    fn CopyErrorData() -> *mut ErrorData;
    fn MemoryContextReset(context: MemoryContext);
    fn malloc(bytes: usize) -> *mut c_void;
    fn free(block: *mut c_void);
}

/// Whichever thread fails first releases it.
static RESERVE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

thread_local! {
    /// The last error raised under [`guard`]. It lives in the first of the contexts.
    static RAISED: Cell<*mut ErrorData> = const { Cell::new(null_mut()) };
    static CONTEXTS: Cell<[MemoryContext; 2]> = const { Cell::new([null_mut(); 2]) };
    static CONSTANTS: RefCell<BTreeSet<&'static CStr>> = const { RefCell::new(BTreeSet::new()) };
    static AFTER_FAILURE: Cell<fn()> = const { Cell::new(|| ()) };
}

/// The payload of a failed allocation. It has no size, so boxing it allocates nothing.
struct OutOfMemory;

/// `after_failure` is called once a failed allocation has unwound.
pub fn install(after_failure: fn()) {
    // SAFETY: the sizes are PostgreSQL's usual ones, and the name is static.
    let context = |()| unsafe {
        pg_sys::AllocSetContextCreateInternal(pg_sys::TopMemoryContext, c"lrbn error".as_ptr(), 0, 8 << 10, 8 << 20)
    };
    CONTEXTS.set([(); 2].map(context));
    AFTER_FAILURE.set(after_failure);
    panic::set_hook(Box::new(|_| ()));
    std::alloc::set_alloc_error_hook(|_| {
        release_reserve();
        panic::resume_unwind(Box::new(OutOfMemory))
    });
}

fn release_reserve() {
    // SAFETY: the block is null or comes from malloc, and nothing points into it.
    unsafe { free(RESERVE.swap(null_mut(), AcqRel)) }
}

/// PostgreSQL calls this for every report, after the callbacks of inner frames have added their
/// CONTEXT and before those of outer frames have.
unsafe extern "C-unwind" fn keep_report(_: *mut c_void) {
    release_reserve();
    let [kept, spare] = CONTEXTS.get();
    // SAFETY: a report is being raised, and nothing refers to the spare context.
    unsafe {
        MemoryContextReset(spare);
        let caller = (&raw mut pg_sys::CurrentMemoryContext).replace(spare);
        let report = CopyErrorData();
        pg_sys::CurrentMemoryContext = caller;
        if (*report).elevel == pg_sys::PGERROR as i32 {
            RAISED.set(report);
            CONTEXTS.set([spare, kept]);
        }
    }
}

/// The whole report of an error that pgrx caught with this `message`.
fn raised(message: &str) -> Option<ErrorData> {
    // SAFETY: the copy lasts until the second error after it, and its message is a C string.
    let report = unsafe { RAISED.get().as_ref() }.filter(|report| !report.message.is_null())?;
    (unsafe { CStr::from_ptr(report.message) }.to_string_lossy() == message).then(|| {
        // SAFETY: these are null or C strings.
        let [filename, funcname] = [report.filename, report.funcname].map(|name| unsafe { constant(name) });
        ErrorData { filename, funcname, domain: null(), context_domain: null(), message_id: null(), ..*report }
    })
}

/// A copy that lasts for ever. PostgreSQL takes the place of an error for a constant.
unsafe fn constant(name: *const c_char) -> *const c_char {
    if name.is_null() {
        return name;
    }
    let name = unsafe { CStr::from_ptr(name) };
    CONSTANTS.with_borrow_mut(|known| {
        let kept = known.get(name).copied().unwrap_or_else(|| Box::leak(name.into()));
        known.insert(kept);
        kept.as_ptr()
    })
}

/// The report to raise for what unwound. It allocates only what PostgreSQL can fail safely on.
#[cold]
fn report(payload: &(dyn Any + Send)) -> ErrorData {
    let of = |code: Code, message: &str, detail: Option<&str>, hint: Option<&str>| {
        // SAFETY: the report was just made.
        unsafe { *message::data(pg_sys::PGERROR, code, message, detail, hint) }
    };
    if let Some(CaughtError::PostgresError(error)) = payload.downcast_ref() {
        return raised(error.message())
            .unwrap_or_else(|| of(error.sql_error_code(), error.message(), error.detail(), error.hint()));
    }
    let message = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref().copied());
    of(Code::ERRCODE_INTERNAL_ERROR, "internal error in lrbn", message, None)
}

fn out_of_memory() -> ErrorData {
    ErrorData {
        elevel: pg_sys::PGERROR as i32,
        sqlerrcode: Code::ERRCODE_OUT_OF_MEMORY as i32,
        message: c"out of memory".as_ptr().cast_mut(),
        detail: c"The system refused memory that lrbn asked for.".as_ptr().cast_mut(),
        hint: c"Lower lrbn.learn_memory, lrbn.query_memory or lrbn.cache_memory, or use fewer columns."
            .as_ptr()
            .cast_mut(),
        filename: c"lrbn".as_ptr(),
        ..Default::default()
    }
}

/// Runs `work`, and raises its error or what unwinds from it.
///
/// # Safety
///
/// An error jumps over the callers, so none of them may have a destructor to run.
#[inline]
pub(super) unsafe fn guard<T>(work: impl FnOnce() -> Result<T>) -> T {
    // SAFETY: the frame is taken off the stack on every path, and nothing is left to drop at the jump.
    unsafe {
        if RESERVE.load(Acquire).is_null() {
            RESERVE.store(malloc(RESERVE_BYTES), Release);
        }
        let (handler, previous) = (pg_sys::PG_exception_stack, pg_sys::error_context_stack);
        let mut frame = pg_sys::ErrorContextCallback { previous, callback: Some(keep_report), arg: null_mut() };
        pg_sys::error_context_stack = &raw mut frame;
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work().map_err(|error| message::prepare(&error))));
        (pg_sys::PG_exception_stack, pg_sys::error_context_stack) = (handler, previous);
        match outcome {
            Ok(Ok(value)) => value,
            Ok(Err(prepared)) => throw(*prepared),
            Err(payload) => throw(explain(payload)),
        }
    }
}

#[cold]
fn explain(payload: Box<dyn Any + Send>) -> ErrorData {
    let made = panic::catch_unwind(AssertUnwindSafe(|| (!payload.is::<OutOfMemory>()).then(|| report(&*payload))));
    made.ok().flatten().unwrap_or_else(|| {
        AFTER_FAILURE.get()();
        out_of_memory()
    })
}

/// # Safety
///
/// As for [`guard`].
#[cold]
unsafe fn throw(mut report: ErrorData) -> ! {
    unsafe { ThrowErrorData(&raw mut report) };
    unreachable!("an error does not return")
}
