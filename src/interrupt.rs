//! Lets long loops notice a cancel without knowing who hosts them.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

thread_local! {
    static HOOK: Cell<fn()> = const { Cell::new(|| ()) };
    static MUST_STOP: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// Sets the function that [`check`] calls on this thread. It stops the work by unwinding.
pub fn install(hook: fn()) {
    HOOK.set(hook);
}

/// Makes [`check`] stop the work of this thread whenever a flag is set.
pub fn obey(must_stop: Arc<AtomicBool>) {
    MUST_STOP.with(|own| _ = own.set(must_stop));
    install(|| {
        if MUST_STOP.with(|own| own.get().is_some_and(|flag| flag.load(Relaxed))) {
            std::panic::resume_unwind(Box::new(()));
        }
    });
}

/// Call this at least every few milliseconds of work.
#[inline]
pub fn check() {
    HOOK.get()();
}
