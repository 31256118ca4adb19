//! The state of the session: its user, snapshot, activity and random numbers.

use super::{guc, text};
use pgrx::pg_sys::errcodes::PgSqlErrorCode;
use pgrx::pg_sys::panic::CaughtError;
use pgrx::pg_sys::{self, Oid};
use pgrx::{PgTryBuilder, direct_function_call};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::panic::AssertUnwindSafe;

// These raise no error, so they go without pgrx's guard, which costs more than they do.
unsafe extern "C" {
    safe fn GetUserId() -> Oid;
    safe fn ActiveSnapshotSet() -> bool;
    fn GetActiveSnapshot() -> pg_sys::Snapshot;
    safe fn GetCurrentSubTransactionId() -> pg_sys::SubTransactionId;
    safe fn GetCurrentStatementStartTimestamp() -> pg_sys::TimestampTz;
}

/// What is said only once in a statement.
#[derive(Clone, Copy)]
pub enum Once {
    UnseenLabel,
    DoubtfulRow,
    NoDonor,
}

thread_local! {
    /// For each [`Once`], when the statement began that [`is_first_in_statement`] was last called in.
    static MARKED: [Cell<pg_sys::TimestampTz>; 3] = const { [const { Cell::new(0) }; 3] };
}

/// True for the first call in each of the client's statements.
pub fn is_first_in_statement(what: Once) -> bool {
    extern "C-unwind" fn unmark(_: *mut c_void) {
        MARKED.with(|marks| marks.iter().for_each(|mark| mark.set(0)));
    }
    let now = GetCurrentStatementStartTimestamp();
    if MARKED.with(|marks| marks[what as usize].replace(now)) == now {
        return false;
    }
    // Statements that arrive in one message share their time, but each has a new unnamed portal.
    // SAFETY: the callback lives in the context that it is registered with.
    unsafe {
        if let Some(portal) = pg_sys::GetPortalByName(c"".as_ptr()).as_ref() {
            let bytes = size_of::<pg_sys::MemoryContextCallback>();
            let callback =
                pg_sys::MemoryContextAllocZero(portal.portalContext, bytes).cast::<pg_sys::MemoryContextCallback>();
            (*callback).func = Some(unmark);
            pg_sys::MemoryContextRegisterResetCallback(portal.portalContext, callback);
        }
    }
    true
}

/// While this stays the same, a query on the catalog gives the same rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    user: Oid,
    statement: i64,
    subtransaction: pg_sys::SubTransactionId,
    snapshot: Option<(pg_sys::TransactionId, pg_sys::TransactionId, u32, i32, pg_sys::CommandId)>,
}

impl Stamp {
    #[inline]
    pub fn now() -> Self {
        // SAFETY: there is a snapshot to read.
        let snapshot = ActiveSnapshotSet().then(|| unsafe { &*GetActiveSnapshot() });
        let snapshot = snapshot.map(|seen| (seen.xmin, seen.xmax, seen.xcnt, seen.subxcnt, seen.curcid));
        Self {
            user: GetUserId(),
            statement: GetCurrentStatementStartTimestamp(),
            subtransaction: GetCurrentSubTransactionId(),
            snapshot,
        }
    }
}

pub fn require_writable(function: &CStr) {
    // SAFETY: it takes a C string.
    unsafe { pg_sys::PreventCommandIfReadOnly(function.as_ptr()) }
}

pub fn is_current_user(role: Oid) -> bool {
    GetUserId() == role
}

/// Runs `work` with the rights of `role` alone, confined as `REFRESH MATERIALIZED VIEW` is.
pub fn as_role<T>(role: Oid, work: impl FnOnce() -> T) -> T {
    let (mut user, mut context) = (pg_sys::InvalidOid, 0);
    // SAFETY: the user is set back below or, after an error, by the abort.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&raw mut user, &raw mut context);
        if user == role {
            return work();
        }
        pg_sys::SetUserIdAndSecContext(
            role,
            context | (pg_sys::SECURITY_LOCAL_USERID_CHANGE | pg_sys::SECURITY_RESTRICTED_OPERATION) as i32,
        );
        let result = guc::with(&[], work);
        pg_sys::SetUserIdAndSecContext(user, context);
        result
    }
}

/// Runs `work` in a subtransaction. `None` if it failed with one of the `expected` codes.
pub fn attempt<T>(expected: &[PgSqlErrorCode], work: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: the subtransaction is ended on every path, and the context and owner are set back.
    unsafe {
        let (context, owner) = (pg_sys::CurrentMemoryContext, pg_sys::CurrentResourceOwner);
        pg_sys::BeginInternalSubTransaction(std::ptr::null());
        pg_sys::CurrentMemoryContext = context;
        let result =
            PgTryBuilder::new(AssertUnwindSafe(|| Ok(work()))).catch_others(|error| Err(Box::new(error))).execute();
        if result.is_ok() {
            pg_sys::ReleaseCurrentSubTransaction()
        } else {
            pg_sys::RollbackAndReleaseCurrentSubTransaction()
        }
        (pg_sys::CurrentMemoryContext, pg_sys::CurrentResourceOwner) = (context, owner);
        match result.map_err(|error| *error) {
            Ok(value) => Some(value),
            Err(CaughtError::PostgresError(error)) if expected.contains(&error.sql_error_code()) => None,
            Err(error) => error.rethrow(),
        }
    }
}

/// Shows `prefix`, and then the client's query, in `pg_stat_activity`.
pub fn report_activity(prefix: &str) {
    // SAFETY: both are C strings, and the server copies the result.
    unsafe {
        let query = Some(pg_sys::debug_query_string)
            .filter(|query| !query.is_null())
            .map_or(c"", |query| CStr::from_ptr(query));
        let activity = [&text::encode(prefix), query.to_bytes_with_nul()].concat();
        // Reporting clears the identifiers of the statement.
        let query_id = pg_sys::pgstat_get_my_query_id();
        #[cfg(feature = "pg18")]
        let plan_id = pg_sys::pgstat_get_my_plan_id();
        pg_sys::pgstat_report_activity(pg_sys::BackendState::STATE_RUNNING, activity.as_ptr().cast());
        pg_sys::pgstat_report_query_id(query_id, true);
        #[cfg(feature = "pg18")]
        pg_sys::pgstat_report_plan_id(plan_id, true);
    }
}

/// A generator seeded from `random()`, and so by `setseed()`.
pub fn rng() -> Xoshiro256PlusPlus {
    // SAFETY: random() takes no arguments.
    let seed: Option<f64> = unsafe { direct_function_call(pg_sys::drandom, &[]) };
    Xoshiro256PlusPlus::seed_from_u64(seed.map_or(0, f64::to_bits))
}

/// Bytes that nobody can guess.
pub fn secret() -> [u8; 16] {
    let mut bytes = [0; 16];
    // SAFETY: so many bytes are written.
    assert!(unsafe { pg_sys::pg_strong_random(bytes.as_mut_ptr().cast(), bytes.len()) }, "no random numbers");
    bytes
}
