//! One group of segments taken through the recursion, tile by tile.

use std::cell::Cell;

use super::Belief;
use super::carry::Carry;
use super::plan::Span;
use super::recursion::cross;
use super::tile::{STEPS, Tile};
use crate::observation::{Observation, STAGE, Staged};
use crate::parallel::check_interrupt;
use crate::samples::refuse_infinite;
use crate::simd::{LANES, Lanes, dispatch};
use crate::{Error, Result, Samples};

/// Tiles are shortened until their history has about this many vectors, so that it stays in cache.
const HISTORY: usize = 512;

#[derive(Default)]
struct Workspace {
    tile: Tile,
    staged: [Staged; STAGE],
    history: Vec<Lanes>,
}

thread_local! {
    /// The last run's workspace. A fresh one would take as long as a pass over a short trace.
    static SPARE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

type Kernel<'a, const N: usize, const P: usize> =
    Box<dyn Fn(&Tile, &mut [Staged; STAGE], &mut Carry<N, P>, &mut [Lanes]) + Sync + 'a>;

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

impl<'a, const N: usize, const P: usize> Sweep<'a, N, P> {
    pub fn new<O: Observation<N, P>, const BACKWARD: bool, const BEST: bool>(
        observation: &'a O,
        traces: &'a [&'a dyn Samples],
        entry: Belief<N, P>,
    ) -> Self {
        Self {
            kernel: Box::new(
                move |tile, staged, carry, history| dispatch!(simd => cross::<_, O, N, P, BACKWARD, BEST>(simd, observation, tile, staged, carry, history)),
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
        if span.len == 0 {
            span
        } else if self.backward {
            let start = span.start + span.len;
            let rest = self.traces[span.trace * self.columns].len() - start;
            Span { start, len: self.memory.min(rest), ..span }
        } else {
            let len = self.memory.min(span.start);
            Span { start: span.start - len, len, ..span }
        }
    }

    /// Takes each lane of `carry` through its span.
    pub fn run(
        &self,
        spans: &[Span; LANES],
        carry: &mut Carry<N, P>,
        mut watcher: Option<Watcher<'_>>,
    ) -> Result<()> {
        let longest = spans.iter().map(|span| span.len).max().unwrap_or(0);
        let width = if watcher.is_some() { Belief::<N, P>::HISTORY } else { 0 };
        let most = STEPS.min((HISTORY / width.max(1)).next_multiple_of(LANES));
        let mut workspace = SPARE.take().unwrap_or_default();
        let Workspace { tile, staged, history } = &mut *workspace;
        tile.prepare(self.columns, self.lags, longest);
        history.resize(history.len().max(width * most), Lanes::default());
        // Every lane runs through every tile. One that is outside its span waits here instead.
        let mut parked = [const { None }; LANES];

        let (mut here, goal) = if self.backward { (longest, 0) } else { (0, longest) };
        for count in 1.. {
            let next = if here == goal { break } else { self.next_stop(spans, here, most) };
            let (offset, steps) = (here.min(next), here.abs_diff(next));
            for (lane, parked) in parked.iter_mut().enumerate() {
                if offset >= spans[lane].len {
                    parked.get_or_insert_with(|| carry.get(lane));
                } else if let Some(own) = parked {
                    carry.set(lane, own);
                    *parked = None;
                }
            }
            tile.load(self.traces, spans, offset, steps);
            (self.kernel)(tile, staged, carry, &mut history[..width * steps]);
            if let Some(watch) = &mut watcher {
                watch(offset, &mut history[..width * steps]);
            }
            if count % 64 == 0 {
                check_interrupt()?;
            }
            here = next;
        }
        SPARE.set(Some(workspace));
        for (lane, parked) in parked.iter().enumerate() {
            parked.iter().for_each(|own| carry.set(lane, own));
        }
        if carry.is_finite() {
            return Ok(());
        }
        refuse_infinite(self.traces)?;
        Err(Error::Data("a sample lies too far from both levels: its likelihood underflows".into()))
    }

    /// Tiles end wherever a span does, so that lanes start and stop between tiles.
    fn next_stop(&self, spans: &[Span], here: usize, most: usize) -> usize {
        let ends = spans.iter().map(|span| span.len);
        match self.backward {
            true => ends.filter(|&end| end < here).fold(here.saturating_sub(most), usize::max),
            false => ends.filter(|&end| end > here).fold(here + most, usize::min),
        }
    }
}
