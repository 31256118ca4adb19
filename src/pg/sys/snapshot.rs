//! Reading under a snapshot that misses no rows.
//!
//! `TRUNCATE`, and some forms of `ALTER TABLE`, give a table a new file. To a snapshot from before
//! they committed, the table then looks empty.

use super::spi::{self, Access};
use crate::error::{Error, Kind, Result};
use crate::text::quoted;
use itertools::Itertools;
use pgrx::pg_sys::{self, Oid};

/// Each attempt keeps the locks of the one before it, so few are needed.
const ATTEMPTS: usize = 5;

/// Runs `read` under the snapshot that a new statement would get. The caller has locked what it
/// knows will be read, and gives those `tables` if there can be no others. If a function then read
/// a table that was replaced meanwhile, it runs again.
pub fn whole<T>(tables: Option<Vec<Oid>>, mut read: impl FnMut() -> Result<T>) -> Result<T> {
    for attempt in 1.. {
        // SAFETY: the snapshot is popped below or, after an error, by the abort.
        let is_fixed = unsafe {
            pg_sys::CommandCounterIncrement();
            pg_sys::PushCopiedSnapshot(pg_sys::GetTransactionSnapshot());
            pg_sys::XactIsoLevel >= pg_sys::XACT_REPEATABLE_READ as i32
        };
        let (result, replaced) = (read(), replaced_table(tables.clone().unwrap_or_else(locked_relations)));
        // SAFETY: it is the one pushed above.
        unsafe { pg_sys::PopActiveSnapshot() };
        match replaced? {
            None => return result,
            Some(table) if is_fixed || attempt == ATTEMPTS => {
                let message =
                    format!("table {} was truncated or rewritten by a concurrent transaction", quoted(&table));
                return Err(Error::new(Kind::Concurrent, message)
                    .detail("The snapshot of this transaction is older, and may miss its rows.")
                    .hint("Try again in a new transaction."));
            }
            Some(_) => {}
        }
    }
    unreachable!("the last attempt returns")
}

/// The relations that this transaction has locked.
fn locked_relations() -> Vec<Oid> {
    // SAFETY: the server returns a copy of so many locks, and a locked relation exists.
    unsafe {
        let all = *pg_sys::GetLockStatusData();
        let own = std::slice::from_raw_parts(all.locks, all.nelements as usize).iter().filter(|lock| {
            lock.pid == pg_sys::MyProcPid
                && u32::from(lock.locktag.locktag_type) == pg_sys::LockTagType::LOCKTAG_RELATION
        });
        own.map(|lock| Oid::from(lock.locktag.locktag_field2)).collect()
    }
}

/// One of the `locked` relations whose file is not the one that the active snapshot sees in `pg_class`.
fn replaced_table(locked: Vec<Oid>) -> Result<Option<String>> {
    const REPLACED: &str = "SELECT t::regclass::text FROM unnest($1::oid[]) AS t
        WHERE (SELECT relfilenode FROM pg_class WHERE oid = t) IS DISTINCT FROM pg_relation_filenode(t)";
    // SAFETY: a locked relation exists, unless this transaction dropped it, and then it has no kind.
    let others_can_change = |&oid: &Oid| unsafe {
        b"rm".contains(&(pg_sys::get_rel_relkind(oid) as u8)) && pg_sys::get_rel_persistence(oid) as u8 != b't'
    };
    let tables = locked.into_iter().filter(others_can_change).map(Oid::to_u32);
    let tables = format!("{{{}}}", tables.filter(|&oid| oid >= pg_sys::FirstNormalObjectId).unique().join(","));
    let tables = spi::text_argument(&tables)?;
    Ok(spi::query(REPLACED, &[tables], Access::Read, |row| row.text(0))?.pop())
}
