//! Threads and interruption.
//!
//! Work is cut into items by the data alone and the results come back in order, so the thread
//! count never changes a bit. The calling thread works too, and is the one that polls for an
//! interrupt.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::LocalKey;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

const POLL_EVERY: Duration = Duration::from_millis(100);
const MAX_THREADS: usize = 1024;
/// Below this many sample-steps, waking a thread costs more than it saves.
const WORTH_SHARING: usize = 50_000;

/// What tells a thread to stop.
struct Alarm {
    stopped: Arc<AtomicBool>,
    /// Only the calling thread asks.
    should_stop: Option<Box<dyn Fn() -> bool>>,
    last_asked: Cell<Instant>,
}

thread_local! {
    /// Zero means every core.
    static THREADS: Cell<usize> = const { Cell::new(0) };
    static ALARM: Cell<Option<Rc<Alarm>>> = const { Cell::new(None) };
}

/// Runs `work` with at most `threads` threads; zero, the default, means every core.
///
/// ```
/// let sum = hidden_telegraph::with_threads(1, || 2 + 2);
/// assert_eq!(sum, 4);
/// ```
pub fn with_threads<T>(threads: usize, work: impl FnOnce() -> T) -> T {
    within(&THREADS, threads, work)
}

/// Runs `work`, asking `should_stop` on this thread about ten times a second. Once it says yes,
/// calls into this crate return [`Error::Interrupted`].
pub fn with_interrupt<T>(should_stop: impl Fn() -> bool + 'static, work: impl FnOnce() -> T) -> T {
    within(&ALARM, Some(Alarm::new(Arc::default(), Some(Box::new(should_stop)))), work)
}

impl Alarm {
    fn new(stopped: Arc<AtomicBool>, should_stop: Option<Box<dyn Fn() -> bool>>) -> Rc<Self> {
        Rc::new(Self { stopped, should_stop, last_asked: Cell::new(Instant::now()) })
    }

    fn current() -> Option<Rc<Self>> {
        ALARM.with(|slot| {
            let alarm = slot.take();
            slot.set(alarm.clone());
            alarm
        })
    }
}

/// Runs `work` while `setting` holds `value`.
fn within<V, T>(setting: &'static LocalKey<Cell<V>>, value: V, work: impl FnOnce() -> T) -> T
where
    V: Default,
{
    struct Restore<V: Default + 'static>(&'static LocalKey<Cell<V>>, V);
    impl<V: Default> Drop for Restore<V> {
        fn drop(&mut self) {
            self.0.set(std::mem::take(&mut self.1));
        }
    }
    let _restore = Restore(setting, setting.replace(value));
    work()
}

/// Fails if the caller has asked to stop. Long loops call it every few milliseconds.
pub(crate) fn check_interrupt() -> Result<()> {
    let Some(alarm) = Alarm::current() else { return Ok(()) };
    if let Some(should_stop) = &alarm.should_stop
        && alarm.last_asked.get().elapsed() >= POLL_EVERY
    {
        alarm.stopped.fetch_or(should_stop(), Relaxed);
        alarm.last_asked.set(Instant::now());
    }
    if alarm.stopped.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
}

/// Applies `job` to every item and returns the results in order, or the first item's error.
///
/// `work` is roughly the number of samples that all jobs visit; small loads stay on this thread.
/// Calls made from inside a shared job run on that job's thread.
pub(crate) fn map<I: Send, T: Send>(
    items: impl ExactSizeIterator<Item = I> + Send,
    work: usize,
    job: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let job = |item| check_interrupt().and_then(|()| job(item));
    let Some((pool, helpers)) = helpers_for(items.len(), work) else {
        return items.map(job).collect();
    };
    let done = Mutex::new(Vec::with_capacity(items.len()));
    let queue = Mutex::new(items.enumerate());
    let failed = AtomicBool::new(false);
    share(pool, helpers, &|| {
        while !failed.load(Relaxed) {
            let next = queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            let Some((index, item)) = next else { break };
            let result = job(item);
            failed.fetch_or(result.is_err(), Relaxed);
            done.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
        }
    })?;
    let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Runs `drain` here and on `helpers` other threads, and waits for all of them.
fn share(pool: &ThreadPool, helpers: usize, drain: &(dyn Fn() + Sync)) -> Result<()> {
    let stopped = Alarm::current().map(|alarm| Arc::clone(&alarm.stopped));
    pool.in_place_scope(|scope| {
        let (busy, all_idle) = mpsc::channel::<()>();
        for _ in 0..helpers {
            let (stopped, busy) = (stopped.clone(), busy.clone());
            scope.spawn(move |_| {
                let alarm = stopped.map(|stopped| Alarm::new(stopped, None));
                within(&ALARM, alarm, || with_threads(1, drain));
                drop(busy);
            });
        }
        drop(busy);
        with_threads(1, drain);
        while all_idle.recv_timeout(POLL_EVERY) == Err(mpsc::RecvTimeoutError::Timeout) {
            check_interrupt()?;
        }
        Ok(())
    })
}

/// A pool and the number of its threads to use, or `None` to work alone.
fn helpers_for(items: usize, work: usize) -> Option<(&'static ThreadPool, usize)> {
    // A forked child inherits a pool without its threads, so the pool belongs to a process id.
    // Outgrown pools are leaked, since dropping one in such a child could block.
    static POOL: Mutex<Option<(u32, usize, &'static ThreadPool)>> = Mutex::new(None);

    let threads = THREADS.get();
    if items < 2 || work < WORTH_SHARING || threads == 1 {
        return None;
    }
    let process = std::process::id();
    // Never wait here: a fork may have copied the lock while it was held.
    let mut slot = POOL.try_lock().ok()?;
    let owned = slot.filter(|(owner, ..)| *owner == process);
    let cores = owned.map_or_else(
        || std::thread::available_parallelism().map_or(1, usize::from),
        |(_, cores, _)| cores,
    );
    let helpers = if threads == 0 { cores } else { threads.min(MAX_THREADS) }.min(items) - 1;
    let pool = match owned {
        _ if helpers == 0 => return None,
        Some((.., pool)) if pool.current_num_threads() >= helpers => pool,
        _ => {
            let size = helpers.next_power_of_two().max(cores);
            &*Box::leak(Box::new(ThreadPoolBuilder::new().num_threads(size).build().ok()?))
        }
    };
    *slot = Some((process, cores, pool));
    Some((pool, helpers))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_the_first_error_wins() {
        let squares = with_threads(3, || map(0..500usize, usize::MAX, |i| Ok(i * i))).unwrap();
        assert_eq!(squares, (0..500).map(|i| i * i).collect::<Vec<_>>());
        let job = |i: usize| if i < 40 { Ok(i) } else { Err(Error::Data(i.to_string())) };
        let error = with_threads(3, || map(0..500usize, usize::MAX, job)).unwrap_err();
        assert_eq!(error.to_string(), "40");
    }

    #[test]
    fn an_interrupt_reaches_every_thread() {
        let endless = |_| -> Result<()> {
            loop {
                check_interrupt()?;
            }
        };
        let result = with_interrupt(|| true, || with_threads(2, || map(0..2, usize::MAX, endless)));
        assert!(matches!(result, Err(Error::Interrupted)));
    }
}
