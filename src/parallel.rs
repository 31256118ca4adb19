//! Shares work that does not touch PostgreSQL with helper threads.
//!
//! Each item's result depends on the item alone, so the number of threads changes no result. The
//! calling thread works too, and it alone hears of a cancel, which it passes on.

use crate::interrupt;
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// While the caller waits for the helpers' last items, it looks for a cancel so often.
const PATIENCE: Duration = Duration::from_millis(10);

/// A thread that runs out of memory while it starts ends the process. So none is started unless the
/// system would grant this much for each.
const SPARE_BYTES: usize = 256 << 20;

struct Pool {
    threads: ThreadPool,
    must_stop: Arc<AtomicBool>,
}

thread_local! {
    static POOL: Cell<Option<Pool>> = const { Cell::new(None) };
}

/// While it lives, the work of this thread has helpers. It holds those of any outer work.
pub struct Helpers(Option<Pool>);

impl Helpers {
    /// Starts up to `most` threads, as far as there are further cores and the system allows.
    pub fn start(most: usize) -> Self {
        let count = most.min(std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1));
        let must_stop = Arc::<AtomicBool>::default();
        let flag = must_stop.clone();
        let builder = ThreadPoolBuilder::new().num_threads(count).start_handler(move |_| interrupt::obey(flag.clone()));
        let has_room = std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(count * SPARE_BYTES).is_ok();
        let threads = (count > 0 && has_room).then(|| builder.build().ok()).flatten();
        // Waits until all have started, while that room is still there.
        threads.iter().for_each(|threads| _ = threads.broadcast(|_| ()));
        Self(POOL.replace(threads.map(|threads| Pool { threads, must_stop })))
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        POOL.set(self.0.take());
    }
}

/// Stops the helpers if the caller unwinds.
struct StopOnFailure<'a>(&'a AtomicBool);

impl Drop for StopOnFailure<'_> {
    fn drop(&mut self) {
        self.0.store(std::thread::panicking(), Relaxed);
    }
}

/// The result of `work` for each item, in order.
pub fn map<I, T: Send>(items: impl IntoIterator<Item = I, IntoIter: Send>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    let items = items.into_iter();
    if matches!(items.size_hint().1, Some(..2)) { items.map(work).collect() } else { map_beside(|| (), items, work).1 }
}

/// As [`map`], but the helpers begin while the caller does a job of its `own`.
pub fn map_beside<I, T: Send, R>(
    own: impl FnOnce() -> R,
    items: impl Iterator<Item = I> + Send,
    work: impl Fn(I) -> T + Sync,
) -> (R, Vec<T>) {
    // The pool is taken meanwhile, so that work within an item stays on its thread.
    let taken = Helpers(POOL.take());
    let Some(Pool { threads, must_stop }) = &taken.0 else { return (own(), items.map(work).collect()) };
    let waiting = Mutex::new(items.enumerate().fuse());
    let take_turns = || {
        let claimed = std::iter::from_fn(|| waiting.lock().ok()?.next());
        Vec::from_iter(claimed.map(|(place, item)| (place, work(item))))
    };
    threads.in_place_scope(|scope| {
        let _stop = StopOnFailure(must_stop);
        let (sender, receiver) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, threads.current_num_threads()) {
            scope.spawn(move |_| _ = sender.send(take_turns()));
        }
        let (own, mut results) = (own(), take_turns());
        loop {
            match receiver.recv_timeout(PATIENCE) {
                Ok(more) => results.extend(more),
                Err(RecvTimeoutError::Timeout) => interrupt::check(),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        // If a helper failed, some are missing, and the scope passes its failure on.
        results.sort_by_key(|(place, _)| *place);
        (own, results.into_iter().map(|(_, result)| result).collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::panic::{catch_unwind, resume_unwind};

    #[test]
    fn results_keep_their_order_with_any_helpers() {
        for most in [0, 1, 3] {
            let _helpers = Helpers::start(most);
            let triangular = map(0..300, |count| map(0..=count, |number| number).iter().sum::<usize>());
            assert!(triangular.into_iter().eq((0..300).map(|count| count * (count + 1) / 2)));
        }
    }

    #[test]
    fn a_failure_of_the_caller_stops_helpers_that_would_never_end() {
        let _helpers = Helpers::start(1);
        let endless = |_| loop {
            interrupt::check();
        };
        let failure = catch_unwind(|| map_beside::<_, (), ()>(|| resume_unwind(Box::new(7)), 0..2, endless));
        assert_eq!(failure.unwrap_err().downcast_ref(), Some(&7));
    }

    #[test]
    fn a_failure_of_any_item_reaches_the_caller() {
        let _helpers = Helpers::start(1);
        for failing in 0..20 {
            let work = |number| if number == failing { resume_unwind(Box::new(number)) } else { number };
            assert_eq!(catch_unwind(|| map(0..20, work)).unwrap_err().downcast_ref(), Some(&failing));
        }
    }
}
