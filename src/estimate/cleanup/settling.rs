//! The transient after an instrument or a bias is switched on: too steep for a baseline to follow,
//! and too long for a spike.

use std::ops::Range;

use super::Cleanup;
use super::bulk::{central_range, some_samples};
use crate::parallel::check_interrupt;
use crate::samples::{Stretch, borrowed};
use crate::{Result, Samples};

/// It must be over within one part in so many of the trace. A slower one is drift.
const PARTS: usize = 3;
/// It decays: its mean is below this share of its peak. A first dwell on a rare level does not.
const DECAYED: f64 = 0.5;
/// Once it is within the range of the rest, it lasts this many time constants more.
const LINGERS: f64 = 4.0;

impl Cleanup {
    /// Sets aside the start of each trace that begins further from the rest than the rest is wide.
    pub fn set_aside_settling(&mut self, raw: &[&dyn Samples]) -> Result<()> {
        let later = |&of| {
            let start = Samples::len(of) / PARTS;
            Stretch { of, start, len: of.len() - start }
        };
        let later: Vec<_> = raw.iter().map(later).collect();
        let settled = central_range(&mut some_samples(&borrowed(&later)));
        let ranges = raw.iter().map(|&trace| transient(trace, settled).map(Vec::from_iter));
        self.settling += self.set_aside(ranges.collect::<Result<_>>()?);
        Ok(())
    }
}

fn transient(trace: &dyn Samples, [low, high]: [f64; 2]) -> Result<Option<Range<usize>>> {
    let limit = trace.len() / PARTS;
    let (mut entry, mut peak, mut area) = (0, 0.0, 0.0);
    let mut scratch = [0.0; 256];
    // Most traces begin within the range, so only as much is read as the transient lasts.
    'outside: while entry < limit {
        check_interrupt()?;
        let len = scratch.len().min(limit - entry);
        for z in trace.view(entry, &mut scratch[..len]) {
            let excess = f64::max(z - high, low - z);
            if !(excess > 0.0) {
                break 'outside;
            }
            (entry, peak, area) = (entry + 1, excess.max(peak), area + excess);
        }
    }
    let time_constant = area / peak;
    let end = entry + (LINGERS * time_constant) as usize;
    let decays = low < high && peak > high - low && time_constant < DECAYED * entry as f64;
    Ok((decays && end < limit).then_some(0..end))
}
