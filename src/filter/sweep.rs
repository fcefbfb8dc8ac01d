//! One group of segments taken through the recursion, tile by tile.

use super::plan::Span;
use super::recursion::{Carry, cross};
use super::tile::{STEPS, Tile};
use super::{Belief, Totals};
use crate::observation::Observation;
use crate::parallel::check_interrupt;
use crate::samples::refuse_infinite;
use crate::simd::{Lanes, dispatch};
use crate::{Error, Result, Samples};

type Kernel<'a, const N: usize, const P: usize> =
    Box<dyn Fn(&Tile, &mut Carry<N, P>, &mut [Lanes]) + Sync + 'a>;

/// Is shown each tile's offset into the spans, and the tile's history.
pub(super) type Watcher<'a> = &'a mut dyn FnMut(usize, &mut [Lanes]);

/// The recursion for one model, one direction and one set of traces.
pub(super) struct Sweep<'a, const N: usize, const P: usize> {
    kernel: Kernel<'a, N, P>,
    traces: &'a [&'a dyn Samples],
    columns: usize,
    lags: usize,
    pub backward: bool,
    pub best: bool,
    pub memory: usize,
    /// The belief where the sweep enters a trace.
    pub entry: Belief<N, P>,
}

/// What one span gave.
#[derive(Clone, Copy)]
pub(super) struct Leg<const N: usize, const P: usize> {
    pub totals: Totals<P>,
    pub end: Belief<N, P>,
}

impl<'a, const N: usize, const P: usize> Sweep<'a, N, P> {
    pub fn new<O: Observation<N, P>, const BACKWARD: bool, const BEST: bool>(
        observation: &'a O,
        traces: &'a [&'a dyn Samples],
        entry: Belief<N, P>,
    ) -> Self {
        Self {
            kernel: Box::new(
                move |tile, carry, history| dispatch!(simd => cross::<_, O, N, P, BACKWARD, BEST>(simd, observation, tile, carry, history)),
            ),
            traces,
            columns: observation.columns(),
            lags: observation.lags(),
            backward: BACKWARD,
            best: BEST,
            memory: observation.memory() as usize,
            entry,
        }
    }

    pub fn lengths(&self) -> impl Iterator<Item = usize> + Clone {
        self.traces.iter().step_by(self.columns).map(|trace| trace.len())
    }

    /// The samples that the sweep passes just before `span`, as many as the filter remembers.
    pub fn approach(&self, span: Span) -> Span {
        if self.backward {
            let start = span.start + span.len;
            let rest = self.traces[span.trace * self.columns].len() - start;
            Span { start, len: self.memory.min(rest), ..span }
        } else {
            let len = self.memory.min(span.start);
            Span { start: span.start - len, len, ..span }
        }
    }

    /// Runs up to eight spans, each from its own belief.
    pub fn run(
        &self,
        spans: &[Span],
        starts: &[Belief<N, P>],
        mut watcher: Option<Watcher<'_>>,
    ) -> Result<Vec<Leg<N, P>>> {
        let mut legs: Vec<_> =
            starts.iter().map(|&end| Leg { totals: Totals::ZERO, end }).collect();
        let longest = spans.iter().map(|span| span.len).max().unwrap_or(0);
        let mut tile = Tile::new(self.columns, self.lags, longest);
        let width = if watcher.is_some() { Belief::<N, P>::ROW } else { 0 };
        let mut history = vec![Lanes::default(); width * longest.min(STEPS)];
        let mut carry = Carry::new();

        let (mut here, goal) = if self.backward { (longest, 0) } else { (0, longest) };
        for count in 1.. {
            for (lane, span) in spans.iter().enumerate().filter(|(_, span)| span.len > 0) {
                let (first, last) = if self.backward { (span.len, 0) } else { (0, span.len) };
                if here == first {
                    carry.begin(lane, starts[lane]);
                } else if here == last {
                    (legs[lane].totals, legs[lane].end) = carry.report(lane);
                }
            }
            if here == goal {
                break;
            }
            let next = self.next_stop(spans, here);
            let (offset, steps) = (here.min(next), here.abs_diff(next));
            tile.load(self.traces, spans, offset, steps);
            (self.kernel)(&tile, &mut carry, &mut history[..width * steps]);
            if let Some(watch) = &mut watcher {
                watch(offset, &mut history[..width * steps]);
            }
            if count % 64 == 0 {
                check_interrupt()?;
            }
            here = next;
        }
        if legs.iter().all(|leg| leg.totals.loglik.is_finite() && leg.end.weights[0].is_finite()) {
            return Ok(legs);
        }
        refuse_infinite(self.traces)?;
        Err(Error::Data("a sample lies too far from both levels: its likelihood underflows".into()))
    }

    /// Tiles end wherever a span does, so that lanes start and stop between tiles.
    fn next_stop(&self, spans: &[Span], here: usize) -> usize {
        let ends = spans.iter().map(|span| span.len);
        match self.backward {
            true => ends.filter(|&end| end < here).fold(here.saturating_sub(STEPS), usize::max),
            false => ends.filter(|&end| end > here).fold(here + STEPS, usize::min),
        }
    }
}
