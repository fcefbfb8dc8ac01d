//! Where samples come from.

use crate::parallel::check_interrupt;
use crate::{Error, Result};

/// Samples read at a time by a scan: small enough to stay in cache.
pub(crate) const BLOCK: usize = 4096;

/// A trace that can be read block by block as `f64`, so that it is never converted whole.
///
/// NaN is a gap. Vectors and borrowed slices of the common number types implement it.
pub trait Samples: Sync {
    /// The number of samples, gaps included.
    fn len(&self) -> usize;

    /// Fills `out` with the samples from `start` on. The range lies within the trace.
    fn read(&self, start: usize, out: &mut [f64]);

    /// All samples, if they already lie in memory as `f64`.
    fn as_f64(&self) -> Option<&[f64]> {
        None
    }

    /// Whether there are no samples.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl dyn Samples + '_ {
    /// The `scratch.len()` samples from `start` on, copied only if they must be.
    pub(crate) fn view<'a>(&'a self, start: usize, scratch: &'a mut [f64]) -> &'a [f64] {
        match self.as_f64() {
            Some(all) => &all[start..start + scratch.len()],
            None => {
                self.read(start, scratch);
                scratch
            }
        }
    }

    /// The same from `lags` before `start`, with NaN for whatever lies outside the trace.
    pub(crate) fn padded<'a>(
        &'a self,
        start: usize,
        lags: usize,
        scratch: &'a mut [f64],
    ) -> &'a [f64] {
        let (before, first) = (lags.saturating_sub(start), start.saturating_sub(lags));
        let present = (self.len() - first).min(scratch.len() - before);
        if present == scratch.len() {
            return self.view(first, scratch);
        }
        scratch.fill(f64::NAN);
        self.read(first, &mut scratch[before..before + present]);
        scratch
    }

    /// Shows `visit` each block of `range` in turn, with the index of its first sample.
    pub(crate) fn scan(
        &self,
        range: std::ops::Range<usize>,
        mut visit: impl FnMut(usize, &[f64]),
    ) -> Result<()> {
        let mut scratch = Vec::new();
        for start in range.clone().step_by(BLOCK) {
            check_interrupt()?;
            let len = BLOCK.min(range.end - start);
            if let Some(all) = self.as_f64() {
                visit(start, &all[start..start + len]);
            } else {
                scratch.resize(len, 0.0);
                self.read(start, &mut scratch);
                visit(start, &scratch);
            }
        }
        Ok(())
    }
}

pub(crate) fn borrowed(traces: &[impl Samples]) -> Vec<&dyn Samples> {
    traces.iter().map(|trace| trace as &dyn Samples).collect()
}

/// Fails with the place of the first infinite sample, if there is one.
pub(crate) fn refuse_infinite(traces: &[&dyn Samples]) -> Result<()> {
    for (number, trace) in traces.iter().enumerate() {
        let mut first = None;
        trace.scan(0..trace.len(), |start, block| {
            first = first.or_else(|| block.iter().position(|z| z.is_infinite()).map(|k| start + k));
        })?;
        if let Some(index) = first {
            let of = if traces.len() > 1 { format!(" of trace {number}") } else { String::new() };
            return Err(Error::Data(format!(
                "the sample at index {index}{of} is infinite; set it to NaN to treat it as a gap"
            )));
        }
    }
    Ok(())
}

/// A number type that instruments store.
pub(crate) trait Number: Copy + Sync {
    fn to_f64(self) -> f64;

    fn as_f64(_values: &[Self]) -> Option<&[f64]> {
        None
    }
}

impl Number for f64 {
    fn to_f64(self) -> f64 {
        self
    }

    fn as_f64(values: &[f64]) -> Option<&[f64]> {
        Some(values)
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
numbers!(f32, i8, u8, i16, u16, i32, u32, i64, u64);

macro_rules! contiguous {
    ($($container:ty),*) => {$(
        impl<T: Number> Samples for $container {
            fn len(&self) -> usize {
                self[..].len()
            }

            fn read(&self, start: usize, out: &mut [f64]) {
                for (out, value) in out.iter_mut().zip(&self[start..]) {
                    *out = value.to_f64();
                }
            }

            fn as_f64(&self) -> Option<&[f64]> {
                T::as_f64(self)
            }
        }
    )*};
}
contiguous!(Vec<T>, &[T]);

/// A stretch of another trace.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    pub of: &'a dyn Samples,
    pub start: usize,
    pub len: usize,
}

impl<'a> Stretch<'a> {
    /// The first `length` samples of the traces laid end to end.
    pub fn leading(traces: &[&'a dyn Samples], mut length: usize) -> Vec<Self> {
        let take = |&of: &&'a dyn Samples| {
            let len = of.len().min(length);
            length -= len;
            (len > 0).then_some(Self { of, start: 0, len })
        };
        traces.iter().filter_map(take).collect()
    }

    /// Whether `next` begins where this ends, in the same trace.
    pub fn is_followed_by(&self, next: &Self) -> bool {
        std::ptr::addr_eq(self.of, next.of) && self.start + self.len == next.start
    }
}

impl Samples for Stretch<'_> {
    fn len(&self) -> usize {
        self.len
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.of.read(self.start + start, out);
    }

    fn as_f64(&self) -> Option<&[f64]> {
        self.of.as_f64().map(|all| &all[self.start..self.start + self.len])
    }
}
