//! The register of aggregate states. SQL knows them only as `internal`, like those of any other
//! aggregate, so one that is not in the register is never read.

use foldhash::HashMap;
use pgrx::PgMemoryContexts;
use pgrx::pg_sys::{Datum, MemoryContext};
use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

thread_local! {
    /// The address and type of every state.
    static LIVE: RefCell<HashMap<usize, TypeId>> = RefCell::default();
}

/// How many states have been dropped.
static DROPPED: AtomicU64 = AtomicU64::new(0);

/// A state that was found in the register. It is still there if none has been dropped since.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Verified {
    address: usize,
    of: TypeId,
    dropped: u64,
}

#[repr(transparent)]
struct Registered<T>(RefCell<T>);

impl<T> Drop for Registered<T> {
    fn drop(&mut self) {
        DROPPED.fetch_add(1, Relaxed);
        // The register is gone if the process is ending.
        let _ = LIVE.try_with(|live| live.borrow_mut().remove(&std::ptr::from_mut(self).addr()));
    }
}

/// Keeps `state` until the `context` is reset.
///
/// # Safety
///
/// `context` must be live.
pub(super) unsafe fn register<T: 'static>(state: T, context: MemoryContext) -> *mut RefCell<T> {
    let state = PgMemoryContexts::For(context).leak_and_drop_on_delete(Registered(RefCell::new(state)));
    LIVE.with_borrow_mut(|live| live.insert(state.addr(), TypeId::of::<T>()));
    state.cast()
}

/// The state that `datum` points to, if it is a `T`. The `latest` one is found without a look-up.
#[inline(always)]
pub(super) fn find<T: 'static>(datum: Datum, latest: &Cell<Option<Verified>>) -> Option<NonNull<RefCell<T>>> {
    let wanted = Verified { address: datum.value(), of: TypeId::of::<T>(), dropped: DROPPED.load(Relaxed) };
    if latest.get() != Some(wanted) {
        LIVE.with_borrow(|live| live.get(&wanted.address).copied()).filter(|of| *of == wanted.of)?;
        latest.set(Some(wanted));
    }
    NonNull::new(datum.cast_mut_ptr())
}
