//! A few stretches spread over a recording, to stand in for all of it.

use crate::Samples;
use crate::model::Data;
use crate::samples::Stretch;

const STRETCHES: usize = 8;
/// Each excerpt of a ladder is this many times the one before.
const GROWTH: usize = 8;
const SMALLEST: usize = 10_000;

/// Sizes of ever larger excerpts of `total` samples, ending with all of them.
pub(crate) fn ladder(total: usize) -> Vec<usize> {
    let smaller = |size: &usize| Some(size / GROWTH).filter(|&next| next >= SMALLEST);
    let mut sizes: Vec<usize> = std::iter::successors(Some(total), smaller).collect();
    sizes.reverse();
    sizes
}

/// Calls `work` on about `size` samples of `data`.
pub(crate) fn on_excerpt<T>(data: Data<'_>, size: usize, work: impl FnOnce(Data<'_>) -> T) -> T {
    let total = data.len();
    if size >= total {
        return work(data);
    }
    let len = size.div_ceil(STRETCHES);
    let mut stretches = Vec::new();
    let mut offset = 0;
    for columns in data.columns.chunks(1 + usize::from(data.timed)) {
        let end = offset + columns[0].len();
        for number in 0..STRETCHES {
            let first = (total - len) * number / (STRETCHES - 1);
            let (from, to) = (first.max(offset), (first + len).min(end));
            if from < to {
                let stretch = |&of| Stretch { of, start: from - offset, len: to - from };
                stretches.extend(columns.iter().map(stretch));
            }
        }
        offset = end;
    }
    let columns: Vec<&dyn Samples> = stretches.iter().map(|stretch| stretch as _).collect();
    work(Data { columns: &columns, ..data })
}
