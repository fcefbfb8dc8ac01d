//! How traces are cut into segments. The cuts depend on the data and the model, never on threads.

use crate::simd::LANES;

/// Segments shorter than this spend too much of their time being set up.
const SHORTEST: usize = 4096;
/// More groups than this would not balance threads any better.
const MAX_GROUPS: usize = 256;

/// A stretch of one trace.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub trace: usize,
    pub start: usize,
    pub len: usize,
}

pub(super) struct Plan {
    /// In the order of the data.
    pub segments: Vec<Span>,
    /// Indices into `segments`, longest first, so that a group's lanes finish together.
    order: Vec<usize>,
    pub samples: usize,
}

impl Plan {
    pub fn new(
        lengths: impl Iterator<Item = usize> + Clone,
        memory: usize,
        longest: usize,
    ) -> Self {
        let samples: usize = lengths.clone().sum();
        let groups = samples / LANES / SHORTEST.max(memory.saturating_mul(12));
        let groups = if groups < 2 { 1 } else { groups.min(MAX_GROUPS) & !1 };
        let target = samples.div_ceil(groups * LANES).min(longest).max(1);
        let mut segments = Vec::with_capacity(groups * LANES);
        for (trace, len) in lengths.enumerate().filter(|&(_, len)| len > 0) {
            let size = len.div_ceil(len.div_ceil(target));
            let span = |start: usize| Span { trace, start, len: size.min(len - start) };
            segments.extend((0..len).step_by(size).map(span));
        }
        let mut order: Vec<usize> = (0..segments.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(segments[index].len));
        Self { segments, order, samples }
    }

    /// The segments that share a vector, group by group.
    pub fn groups(&self) -> std::slice::Chunks<'_, usize> {
        self.order.chunks(LANES)
    }

    pub fn spans(&self, group: &[usize]) -> Vec<Span> {
        group.iter().map(|&index| self.segments[index]).collect()
    }

    /// The segment of the same trace that a sweep passes just before this one.
    pub fn upstream(&self, index: usize, backward: bool) -> Option<usize> {
        let other = if backward { index + 1 } else { index.checked_sub(1)? };
        (self.segments.get(other)?.trace == self.segments[index].trace).then_some(other)
    }
}
