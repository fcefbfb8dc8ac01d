//! Noise finer than the digitiser's step.
//!
//! A level then sits on one code and now and again touches the next, which passes for a noiseless
//! level and a brief dwell. Noise of half a code hides the codes, and is then part of the model.

use super::{Cleanup, Correction};
use crate::Samples;
use crate::estimate::dither::Dither;
use crate::estimate::excerpt::probes;
use crate::samples::borrowed;

const PROBES: usize = 1 << 15;
/// The range of the samples, in codes. Two values are a readout, and beyond the most no code matters.
const CODES: std::ops::Range<f64> = 1.5..200.0;
/// If less than this share of the samples differ from the last, the noise is under about 0.4 codes.
const CHANGING: f64 = 0.4;
/// Of the changes that noise makes, this share last one sample. Repeated readings have none.
const BRIEF: f64 = 0.03;
/// Up to so many codes may be noiseless levels, and so the share must be higher.
const FEW_CODES: (f64, f64) = (3.5, 0.2);
/// The added noise, in codes.
const ADDED: f64 = 0.5;

const FINDING: &str = "The noise is finer than the digitiser's step, so noise of half that step was \
    added. It is part of the noise that is reported.";

impl Cleanup {
    /// Adds noise if the digitiser is too coarse. Returns whether it is.
    pub fn hide_codes(&mut self, raw: &[&dyn Samples]) -> bool {
        let Some(code) = coarse_code(&borrowed(&self.lazily(raw))) else { return false };
        for (trace, correction) in self.corrections(raw.len()).iter_mut().enumerate() {
            correction.dither = Some(Dither { sd: ADDED * code, trace });
        }
        true
    }
}

/// The digitiser's step, if it is coarse.
fn coarse_code(traces: &[&dyn Samples]) -> Option<f64> {
    let triples: Vec<[f64; 3]> = probes(traces, PROBES, [0, 1, 2]).collect();
    let changes = triples.iter().filter(|[a, b, _]| a != b);
    let all = changes.clone().count() as f64;
    if all > CHANGING * triples.len() as f64 {
        return None;
    }
    let mut values = triples.concat();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    let code = values.windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::min)?;
    let codes = (values.last()? - values[0]) / code;
    let least = if codes < FEW_CODES.0 { FEW_CODES.1 } else { BRIEF };
    let brief = changes.filter(|[_, b, c]| b != c).count() as f64;
    (CODES.contains(&codes) && brief > least * all).then_some(code)
}

pub(super) fn sentence(traces: &[Correction]) -> Option<String> {
    traces.first()?.dither.map(|_| FINDING.into())
}
