//! The noise as recorded: what is left of the samples once the decoded signal is taken away.

use super::colour::Colour;
use super::{Instrument, Signal};
use crate::samples::Stretch;
use crate::{Result, Samples};

/// The most samples that are decoded, and the most that the colour is taken from.
const DECODED: usize = 1 << 20;
const COLOURED: usize = 1 << 15;
/// With fewer samples than this, a level takes the noise of both together.
const FEWEST: f64 = 200.0;

/// Gives the instrument the size and the colour of its noise.
pub(super) fn measure(
    instrument: &mut Instrument,
    signal: Signal,
    traces: &[Stretch<'_>],
) -> Result<()> {
    let (mut noise, mut states) = (Vec::new(), Vec::new());
    for trace in traces {
        let (from, len) = (noise.len(), trace.len.min(DECODED.saturating_sub(noise.len())));
        if len == 0 {
            break;
        }
        // One more place stays a gap, to part this trace from the next.
        noise.resize(from + len + 1, f64::NAN);
        states.resize(from + len + 1, 0);
        let (noise, states) = (&mut noise[from..][..len], &mut states[from..][..len]);
        trace.read(0, noise);
        instrument.decode(signal, &[&&*noise], states)?;
        let mut filtered = instrument.low_pass.start();
        for (z, &state) in noise.iter_mut().zip(&*states) {
            *z = (*z - signal.levels[0]) / signal.step() - filtered(f64::from(state));
        }
    }

    // Near a jump the residual holds errors of timing. They stay only if little else would.
    let before = instrument.fine.size;
    let after = before + (instrument.low_pass.delay() + instrument.rise_time() / 2.0) as usize;
    let mut settled = noise.clone();
    for k in (1..states.len()).filter(|&k| states[k] != states[k - 1]) {
        settled[k.saturating_sub(before)..(k + after).min(states.len())].fill(f64::NAN);
    }
    let seen = |noise: &[f64]| noise.iter().filter(|x| !x.is_nan()).count();
    let noise = if 10 * seen(&settled) > seen(&noise) { settled } else { noise };

    let (mut counts, mut squares) = ([0.0; 2], [0.0; 2]);
    for (x, &state) in noise.iter().zip(&states).filter(|(x, _)| !x.is_nan()) {
        counts[usize::from(state)] += 1.0;
        squares[usize::from(state)] += x * x;
    }
    let pooled = (squares[0] + squares[1]) / (counts[0] + counts[1]);
    let variances =
        [0, 1].map(|j| if counts[j] < FEWEST { pooled } else { squares[j] / counts[j] });
    let first = noise.iter().position(|x| !x.is_nan()).unwrap_or(0);
    instrument.colour = Colour::of(&noise[first..(first + COLOURED).min(noise.len())]);
    instrument.relative_sd = variances.map(|variance| variance.sqrt().max(f64::EPSILON));
    Ok(())
}
