//! Short stretches of eight segments, turned so that a vector holds one sample of each.

use super::plan::Span;
use crate::Samples;
use crate::observation::Staged;
use crate::simd::*;

/// The most steps in a tile: small enough for the fastest cache.
pub(super) const STEPS: usize = 256;

#[derive(Default)]
pub(super) struct Tile {
    pub steps: usize,
    columns: usize,
    lags: usize,
    /// Rows kept for each column.
    stride: usize,
    rows: Vec<Lanes>,
    scratch: Vec<f64>,
}

/// A sample and its past, in every column.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    rows: &'a [Lanes],
    stride: usize,
    now: usize,
    /// What the observation staged for this step.
    pub staged: &'a Staged,
}

impl Window<'_> {
    /// The sample `lag` steps ago.
    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, column: usize, lag: usize) -> V<S> {
        self.rows[column * self.stride + self.now - lag].load(simd)
    }
}

impl Tile {
    /// Makes room for spans up to so long.
    pub fn prepare(&mut self, columns: usize, lags: usize, longest: usize) {
        let stride = (lags + longest.min(STEPS)).next_multiple_of(LANES);
        self.rows.resize(self.rows.len().max(columns * stride), Lanes::default());
        self.scratch.resize(self.scratch.len().max(LANES * stride), 0.0);
        (self.columns, self.lags, self.stride) = (columns, lags, stride);
    }

    #[inline(always)]
    pub fn window<'a>(&'a self, step: usize, staged: &'a Staged) -> Window<'a> {
        Window { rows: &self.rows, stride: self.stride, now: self.lags + step, staged }
    }

    /// Steps of the first column.
    #[inline(always)]
    pub fn samples(&self, first: usize, count: usize) -> &[Lanes] {
        &self.rows[self.lags + first..][..count]
    }

    /// Loads `steps` samples from `offset` into each span. Whatever lies outside a trace is NaN.
    pub fn load(
        &mut self,
        traces: &[&dyn Samples],
        spans: &[Span; LANES],
        offset: usize,
        steps: usize,
    ) {
        self.steps = steps;
        let len = (self.lags + steps).next_multiple_of(LANES);
        for (column, rows) in self.rows.chunks_mut(self.stride).take(self.columns).enumerate() {
            let mut lanes: [&[f64]; LANES] = [&[]; LANES];
            for (lane, scratch) in self.scratch.chunks_mut(self.stride).take(LANES).enumerate() {
                let scratch = &mut scratch[..len];
                lanes[lane] = match spans[lane] {
                    span if offset < span.len => {
                        let trace = traces[span.trace * self.columns + column];
                        trace.padded(span.start + offset, self.lags, scratch)
                    }
                    // An idle lane repeats its neighbour, and nobody reads the result.
                    _ if lane > 0 => lanes[lane - 1],
                    _ => {
                        scratch.fill(f64::NAN);
                        scratch
                    }
                };
            }
            dispatch!(simd => gather(simd, &lanes, &mut rows[..len]));
        }
    }
}

#[inline(always)]
fn gather<S: Simd>(simd: S, lanes: &[&[f64]; LANES], rows: &mut [Lanes]) {
    for (block, rows) in rows.chunks_exact_mut(LANES).enumerate() {
        let mut vectors = [V::splat(simd, 0.0); LANES];
        for lane in 0..LANES {
            vectors[lane] = V::from_slice(simd, &lanes[lane][block * LANES..][..LANES]);
        }
        let vectors = transpose(vectors);
        for row in 0..LANES {
            rows[row] = vectors[row].into();
        }
    }
}

/// The reverse turn: each lane's numbers in a run of its own. Returns the distance between runs.
pub(super) fn scatter(rows: &[Lanes], runs: &mut Vec<f64>) -> usize {
    let stride = rows.len().next_multiple_of(LANES) + LANES;
    runs.resize(LANES * stride, 0.0);
    dispatch!(simd => {
        for (block, rows) in rows.chunks(LANES).enumerate() {
            let mut vectors = [V::splat(simd, 0.0); LANES];
            for row in 0..LANES {
                vectors[row] = rows[row.min(rows.len() - 1)].load(simd);
            }
            let vectors = transpose(vectors);
            for lane in 0..LANES {
                vectors[lane].store_slice(&mut runs[lane * stride + block * LANES..][..LANES]);
            }
        }
    });
    stride
}
