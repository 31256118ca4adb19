//! Helper threads in a backend.

use crate::parallel::Helpers;
use pgrx::pg_sys;
use std::mem::MaybeUninit;

/// Up to `max_parallel_maintenance_workers` helpers. They start with all signals blocked, because
/// PostgreSQL's handlers must run on the backend's own thread.
pub fn helpers() -> Helpers {
    struct Blocked(libc::sigset_t);

    impl Drop for Blocked {
        fn drop(&mut self) {
            // SAFETY: the mask is the one that the thread had.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.0, std::ptr::null_mut()) };
        }
    }

    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
    // SAFETY: each call fills the set that it is given, and only this thread writes the setting.
    let (_blocked, most) = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
        (Blocked(before.assume_init()), pg_sys::max_parallel_maintenance_workers)
    };
    Helpers::start(most as usize)
}
