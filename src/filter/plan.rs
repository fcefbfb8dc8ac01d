//! How traces are cut into segments. The cuts depend on the data and the model, never on threads.

use crate::simd::LANES;

/// Segments shorter than this spend too much of their time being set up.
const SHORTEST: usize = 4096;
/// More groups than this would not balance threads any better.
const MAX_GROUPS: usize = 256;

/// A stretch of one trace. The default is empty.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    /// Its segment's place in the order of the data.
    pub index: usize,
    pub trace: usize,
    pub start: usize,
    pub len: usize,
}

/// Where a segment runs.
#[derive(Clone, Copy, Default)]
pub(super) struct Seat {
    pub group: usize,
    pub lane: usize,
}

pub(super) struct Plan {
    /// The segments that share a vector: longest first, so that a group's lanes finish together.
    pub groups: Vec<[Span; LANES]>,
    /// In the order of the data.
    pub seats: Vec<Seat>,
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
        let (mut groups, mut index) = (Vec::with_capacity(groups), 0);
        for (trace, len) in lengths.enumerate().filter(|&(_, len)| len > 0) {
            let size = len.div_ceil(len.div_ceil(target));
            for start in (0..len).step_by(size) {
                groups.resize(index / LANES + 1, [Span::default(); LANES]);
                groups[index / LANES][index % LANES] =
                    Span { index, trace, start, len: size.min(len - start) };
                index += 1;
            }
        }
        let segments = &mut groups.as_flattened_mut()[..index];
        segments.sort_by_key(|span| std::cmp::Reverse(span.len));
        let mut seats = vec![Seat::default(); index];
        for (rank, span) in segments.iter().enumerate() {
            seats[span.index] = Seat { group: rank / LANES, lane: rank % LANES };
        }
        Self { groups, seats, samples }
    }

    pub fn span(&self, seat: Seat) -> Span {
        self.groups[seat.group][seat.lane]
    }

    pub fn longest(&self) -> usize {
        self.groups.first().map_or(0, |spans| spans[0].len)
    }

    /// Neighbouring segments of one trace, in the order that a sweep passes them.
    pub fn seams(&self, backward: bool) -> impl Iterator<Item = [Seat; 2]> {
        let last = self.seats.len().saturating_sub(1);
        let seat = move |step: usize| self.seats[if backward { last - step } else { step }];
        let pairs = (0..last).map(move |step| [seat(step), seat(step + 1)]);
        pairs.filter(|&[before, after]| self.span(before).trace == self.span(after).trace)
    }
}
