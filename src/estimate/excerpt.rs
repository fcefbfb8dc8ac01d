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

/// At up to `count` places spread over the traces, the samples that lie `lags` further on. Places
/// where one of them is a gap are left out.
pub(crate) fn probes<'a, const K: usize>(
    traces: &'a [&dyn Samples],
    count: usize,
    lags: [usize; K],
) -> impl Iterator<Item = [f64; K]> + 'a {
    // An odd stride does not fall in step with a digitiser's blocks.
    let stride = (traces.iter().map(|trace| trace.len()).sum::<usize>() / count) | 1;
    let reach = lags.into_iter().max().unwrap_or(0);
    let in_trace = move |trace: &'a &dyn Samples| {
        (0..trace.len().saturating_sub(reach)).step_by(stride).map(move |place| {
            let mut values = [0.0; K];
            (0..K).for_each(|k| trace.read(place + lags[k], &mut values[k..=k]));
            values
        })
    };
    traces.iter().flat_map(in_trace).filter(|values| !values.iter().any(|z| z.is_nan()))
}

/// The value with this share of the others below it, never the very least or greatest of three or
/// more. NaN if there are none. Reorders `values`.
pub(crate) fn quantile(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let rank = ((share * last as f64).round() as usize).max(1).min(last.saturating_sub(1));
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}
