//! Mains hum and other spectral lines.
//!
//! A peak of the periodogram gives a rough frequency. The trace is shifted down by it and averaged
//! in bins; the turning of those means refines the frequency, and smoothing them follows a line
//! whose phase or size wanders.

use std::f64::consts::TAU;

use realfft::num_complex::Complex64;
use serde::{Deserialize, Serialize};

use super::track::{Bin, MAX_BINS, Track};
use super::{Cleanup, Correction};
use crate::estimate::excerpt::quantile;
use crate::estimate::spectrum::welch::Periodogram;
use crate::estimate::survey::Survey;
use crate::samples::{BLOCK, Stretch};
use crate::simd::*;
use crate::{Result, Samples, parallel};

const SEGMENTS: (usize, usize) = (128, 1 << 15);
/// Lines are looked for in this many samples.
const SEARCHED: usize = 1 << 20;
const MAX_LINES: usize = 48;
/// A peak is compared with this many bins on each side, beyond the window's own width.
const FLANK: usize = 16;
const PEAK: usize = 3;
/// Lines with less amplitude than this share of the samples' spread do no harm.
const NEGLIGIBLE: f64 = 0.02;

/// A sinusoid whose complex amplitude may change slowly.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Line {
    /// In cycles per sample.
    pub frequency: f64,
    amplitude: Track<2>,
}

impl Cleanup {
    /// Adds the lines that stand out in `traces`: the cleaned traces, or what a model leaves of
    /// them. Returns whether there were any.
    pub fn subtract_lines(&mut self, traces: &[&dyn Samples]) -> Result<bool> {
        self.subtract_lines_over(traces, 4)
    }

    /// The same, from at least so many disjoint `segments`. Fewer reach lower frequencies.
    pub fn subtract_lines_over(
        &mut self,
        traces: &[&dyn Samples],
        segments: usize,
    ) -> Result<bool> {
        let longest = traces.iter().map(|trace| trace.len()).max().unwrap_or(0);
        if longest < 4 * SEGMENTS.0 {
            return Ok(false);
        }
        let segment = (1 << (longest / segments).ilog2()).min(SEGMENTS.1);
        let surveys = traces.iter().map(|&trace| Survey::of([trace].into_iter()));
        let surveys = surveys.collect::<Result<Vec<_>>>()?;
        let frequencies = peaks(traces, &surveys, segment)?;
        if frequencies.is_empty() {
            return Ok(false);
        }
        for (k, Correction { lines, .. }) in self.corrections(traces.len()).iter_mut().enumerate() {
            let (trace, centre) = (traces[k], surveys[k].mean);
            // A few cycles are not enough to tell a line from the signal.
            let resolved = frequencies.iter().filter(|&&f| f * surveys[k].seen as f64 > 8.0);
            let resolved: Vec<f64> = resolved.copied().collect();
            lines.extend(parallel::map(
                resolved.into_iter(),
                frequencies.len() * trace.len(),
                |frequency| Line::follow(trace, centre, frequency, segment / 8),
            )?);
        }
        Ok(true)
    }
}

/// The frequencies of the highest peaks that chance would not give.
fn peaks(traces: &[&dyn Samples], surveys: &[Survey], segment: usize) -> Result<Vec<f64>> {
    let (mut power, mut segments, mut variance) = (vec![0.0; segment / 2 + 1], 0.0, 0.0);
    let mut left = SEARCHED;
    for (&of, survey) in traces.iter().zip(surveys) {
        let len = of.len().min(left);
        if len >= segment && survey.seen >= segment {
            let own = Periodogram::new(&Stretch { of, start: 0, len }, survey.mean, segment, &[])?;
            let count = (2 * len / segment - 1) as f64 * survey.seen as f64 / of.len() as f64;
            power.iter_mut().zip(&own.power).for_each(|(sum, own)| *sum += count * own);
            (segments, variance, left) =
                (segments + count, variance + count * survey.sd().powi(2), left - len);
        }
    }
    // A bound on the gamma law's tail, with room for the floor's own error.
    let rarity = ((power.len() as f64).ln() + 7.0) / segments;
    let threshold = 1.3 * (1.0 + (2.0 * rarity).sqrt() + rarity);
    // Under Hann's window, a line of amplitude A has power A² · segment / 6.
    let least = NEGLIGIBLE.powi(2) * variance * segment as f64 / 6.0;

    let mut peaks = Vec::new();
    for k in 2 * PEAK + 1..power.len() - PEAK - 1 {
        if power[k] > least && power[k - PEAK..=k + PEAK].iter().all(|&other| other <= power[k]) {
            let below = &power[(k - PEAK).saturating_sub(FLANK).max(2)..k - PEAK + 1];
            let above = &power[k + PEAK..power.len().min(k + PEAK + FLANK)];
            let floor = quantile(&mut below.to_vec(), 0.5).max(quantile(&mut above.to_vec(), 0.5));
            if power[k] > threshold * floor + least {
                let [before, at, after] = [k - 1, k, k + 1].map(|k| power[k].sqrt());
                let offset = 2.0 * (after - before) / (before + 2.0 * at + after);
                peaks.push((power[k] - floor, (k as f64 + offset) / segment as f64));
            }
        }
    }
    peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(peaks.into_iter().take(MAX_LINES).map(|(_, frequency)| frequency).collect())
}

impl Line {
    fn follow(trace: &dyn Samples, centre: f64, rough: f64, spacing: usize) -> Result<Self> {
        let spacing = spacing.max(trace.len().div_ceil(MAX_BINS));
        let mut bins = demodulate(trace, centre, rough, spacing)?;
        let middle = |bin: usize| ((bin as f64 + 0.5) * spacing as f64) - 0.5;
        let turn = |bins: &mut [(Complex64, f64)], by: f64| {
            for (bin, (sum, _)) in bins.iter_mut().enumerate() {
                *sum *= phasor(-by, middle(bin));
            }
        };
        // Ever longer stretches measure the turning ever more finely.
        let (mut frequency, mut group) = (rough, 4);
        while 2 * group <= bins.len() {
            let sums = bins.chunks_exact(group).map(|bins| bins.iter().map(|bin| bin.0).sum());
            let sums: Vec<Complex64> = sums.collect();
            let turning: Complex64 = sums.windows(2).map(|pair| pair[1] * pair[0].conj()).sum();
            let by = turning.arg() / (TAU * (group * spacing) as f64);
            turn(&mut bins, by);
            (frequency, group) = (frequency + by, 2 * group);
        }
        let amplitude = |&(sum, seen): &(Complex64, f64)| -> Bin<2> {
            let mean = sum * (2.0 / seen.max(1.0));
            ([mean.re, mean.im], seen / spacing as f64)
        };
        let bins: Vec<_> = bins.iter().map(amplitude).collect();
        Ok(Self { frequency, amplitude: Track::smooth(&bins, spacing) })
    }

    pub fn subtract(&self, start: usize, out: &mut [f64]) {
        self.amplitude.pieces(start, out, |start, [re, im], [re_slope, im_slope], piece| {
            dispatch!(simd => {
                let mut wave = Wave::new(simd, self.frequency, start);
                let mut along = V::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
                for chunk in piece.chunks_mut(LANES) {
                    let hum = wave.re * along.mul_add(re_slope, re) - wave.im * along.mul_add(im_slope, im);
                    match <&mut [f64; LANES]>::try_from(&mut *chunk) {
                        Ok(whole) => (V::load_array_ref(simd, whole) - hum).store_array(whole),
                        Err(_) => chunk.iter_mut().zip(hum.to_array()).for_each(|(z, hum)| *z -= hum),
                    }
                    wave.advance();
                    along += LANES as f64;
                }
            });
        });
    }

    fn size(&self) -> f64 {
        let knots = self.amplitude.knots();
        knots.iter().map(|[re, im]| re.hypot(*im)).sum::<f64>() / knots.len() as f64
    }
}

/// For each bin, the sum of the samples turned back by `frequency`, and how many were seen.
fn demodulate(
    trace: &dyn Samples,
    centre: f64,
    frequency: f64,
    spacing: usize,
) -> Result<Vec<(Complex64, f64)>> {
    let mut scratch = vec![0.0; BLOCK];
    let bin = |first: usize| {
        let (mut sum, mut seen, end) = (Complex64::ZERO, 0.0, trace.len().min(first + spacing));
        for start in (first..end).step_by(BLOCK) {
            parallel::check_interrupt()?;
            let len = BLOCK.min(end - start);
            trace.read(start, &mut scratch[..len]);
            scratch[len..len.next_multiple_of(LANES)].fill(f64::NAN);
            dispatch!(simd => {
                let (mut wave, zero) = (Wave::new(simd, -frequency, start), V::splat(simd, 0.0));
                let (mut re, mut im, mut count) = (zero, zero, zero);
                for chunk in scratch[..len.next_multiple_of(LANES)].chunks_exact(LANES) {
                    let z = V::from_slice(simd, chunk) - centre;
                    count += z.is_nan().select(zero, zero + 1.0);
                    let z = z.is_nan().select(zero, z);
                    (re, im) = (z.mul_add(wave.re, re), z.mul_add(wave.im, im));
                    wave.advance();
                }
                sum += Complex64::new(re.reduce_sum(), im.reduce_sum());
                seen += count.reduce_sum();
            });
        }
        Ok((sum, seen))
    };
    (0..trace.len()).step_by(spacing).map(bin).collect()
}

fn phasor(frequency: f64, time: f64) -> Complex64 {
    Complex64::cis(TAU * (frequency * time).fract())
}

/// `exp(2πi · frequency · k)` at eight consecutive samples.
struct Wave<S: Simd> {
    re: V<S>,
    im: V<S>,
    stride: Complex64,
}

impl<S: Simd> Wave<S> {
    #[inline(always)]
    fn new(simd: S, frequency: f64, start: usize) -> Self {
        let (step, mut now) = (phasor(frequency, 1.0), phasor(frequency, start as f64));
        let (mut re, mut im) = ([0.0; LANES], [0.0; LANES]);
        for lane in 0..LANES {
            (re[lane], im[lane], now) = (now.re, now.im, now * step);
        }
        Self {
            re: V::load_array(simd, re),
            im: V::load_array(simd, im),
            stride: step.powu(LANES as u32),
        }
    }

    #[inline(always)]
    fn advance(&mut self) {
        let Complex64 { re, im } = self.stride;
        (self.re, self.im) = (self.re.mul_sub(re, self.im * im), self.re.mul_add(im, self.im * re));
    }
}

pub(super) fn sentence(traces: &[Correction], dt: f64) -> Option<String> {
    let mut lines: Vec<&Line> =
        traces.iter().map(|trace| &trace.lines).max_by_key(|lines| lines.len())?.iter().collect();
    let strongest = *lines.iter().max_by(|a, b| a.size().total_cmp(&b.size()))?;
    // A line that was refined later stands twice.
    lines.sort_by(|a, b| a.frequency.total_cmp(&b.frequency));
    lines.dedup_by(|a, b| a.frequency - b.frequency < 2.0 / SEGMENTS.1 as f64);
    let frequency = strongest.frequency / dt;
    let digits = (3.0 - frequency.log10().floor()).max(0.0) as usize;
    Some(match lines.len() {
        1 => format!("Subtracted hum: a spectral line at frequency {frequency:.digits$}."),
        count => format!(
            "Subtracted hum: {count} spectral lines, the strongest at frequency {frequency:.digits$}."
        ),
    })
}
