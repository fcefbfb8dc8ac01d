//! The phase of an I/Q pair: a residual carrier, and slow drift.
//!
//! A jump points along the step or against it, so its complex square points at twice the phase
//! whatever the state. Smoothing those squares follows the phase and cannot follow the signal.

use std::f64::consts::{PI, TAU};

use realfft::num_complex::Complex64;

use super::cloud::{Cloud, Recording};
use crate::estimate::cleanup::track::{MAX_BINS, Track};
use crate::{Result, Samples, parallel};

/// The carrier is sought in this many samples.
const SEARCHED: usize = 1 << 18;
/// A trace is cut into this many bins, if their length is then within these limits.
const BINS: usize = 256;
const SPACINGS: (usize, usize) = (32, 1 << 14);
/// Turning back must lengthen the sum of the squared jumps by this factor: a drift of 0.4 radians.
const WORTHWHILE: f64 = 1.03;
const SIGNIFICANT: f64 = 5.0;
/// The share of the samples' variance that a carrier alone must explain.
const EXPLAINED: f64 = 0.4;

/// The angle of each trace, from that at the start of the first. Empty if all are steady and alike.
pub(super) fn follow(cloud: &Cloud, recording: Recording<'_>) -> Result<Vec<Track<1>>> {
    let pairs = || recording.iter().map(|&channels| Pair { cloud, channels });
    let work = recording.iter().map(|channels| 10 * channels[0].len()).sum();
    let both = parallel::map(pairs(), work, |pair| {
        let (raw, carrier) = (Jumps::new(&pair, 0.0)?, pair.carrier()?);
        let turned = if carrier == 0.0 { raw.clone() } else { Jumps::new(&pair, carrier)? };
        Ok((raw, turned))
    })?;
    let (raw, turned): (Vec<_>, Vec<_>) = both.into_iter().unzip();
    let scale = clearest_scale(&turned);
    let courses: Vec<_> = turned.iter().map(|jumps| jumps.course(scale)).collect();

    let raw: Vec<_> = raw.iter().flat_map(|jumps| jumps.at(scale)).collect();
    let raw_length = raw.iter().sum::<Complex64>().norm();
    let as_given = less_chance(raw_length, variance(&raw));
    let length: f64 = courses.iter().map(|course| course.length).sum();
    let chance = courses.iter().map(|course| course.variance).sum::<f64>().sqrt();
    if !(length > WORTHWHILE * as_given && length > SIGNIFICANT * chance) {
        return Ok(by_carriers(cloud, &turned, scale, raw_length));
    }
    let (origin, side) = (courses[0].angles[0], courses[0].mean);
    let aligned = |(course, jumps): (&Course, &Jumps)| {
        // A square leaves half a turn open, which the traces' means settle.
        let by = if (course.mean * side.conj()).re < 0.0 { PI - origin } else { -origin };
        Track::through(course.angles.iter().map(|angle| angle + by).collect(), jumps.spacing)
    };
    Ok(courses.iter().zip(&turned).map(aligned).collect())
}

/// For too few jumps to go by: each trace's carrier and mean angle, if these explain most of the
/// cloud and leave the squared jumps no shorter in sum than the `raw_length`.
fn by_carriers(cloud: &Cloud, turned: &[Jumps], scale: usize, raw_length: f64) -> Vec<Track<1>> {
    let sums: Vec<Complex64> = turned.iter().map(|jumps| jumps.sums.iter().sum()).collect();
    let radius = sums.iter().map(|sum| sum.norm()).sum::<f64>() / cloud.count;
    let angles = sums.iter().map(|sum| sum.arg() - sums[0].arg());
    let squares = |(jumps, angle): (&Jumps, f64)| {
        jumps.at(scale).iter().sum::<Complex64>() * Complex64::cis(-2.0 * angle)
    };
    let length = turned.iter().zip(angles.clone()).map(squares).sum::<Complex64>().norm();
    let explained = radius * radius - cloud.mean.norm_squared();
    if !(explained > EXPLAINED * cloud.cov.trace() && length >= raw_length) {
        return Vec::new();
    }
    let line = |(jumps, angle): (&Jumps, f64)| {
        let at = |edge: usize| angle + jumps.carrier * (edge * jumps.spacing) as f64;
        Track::through((0..=jumps.sums.len()).map(at).collect(), jumps.spacing)
    };
    turned.iter().zip(angles).map(line).collect()
}

/// The I and Q of one trace.
struct Pair<'a> {
    cloud: &'a Cloud,
    channels: &'a [&'a dyn Samples],
}

impl Pair<'_> {
    /// Up to `len` complex samples, with zero for gaps and spikes.
    fn read(&self, start: usize, len: usize) -> Result<Vec<Complex64>> {
        parallel::check_interrupt()?;
        let (len, mean) = (len.min(self.channels[0].len() - start), &self.cloud.mean);
        let mut parts = [Vec::new(), Vec::new()];
        let used = self.cloud.read(self.channels, start, &mut parts, len);
        let sample = |t| Complex64::new(parts[0][t] + mean[0], parts[1][t] + mean[1]);
        Ok((0..len).map(|t| sample(t) * used[t]).collect())
    }

    /// In radians a sample. A telegraph signal looks the same backwards, so only a carrier gives
    /// the product of neighbours an angle. Ever longer blocks measure it ever more finely.
    fn carrier(&self) -> Result<f64> {
        let (mut means, mut size, mut carrier) = (self.read(0, SEARCHED)?, 1.0, 0.0);
        while means.len() >= 16 {
            let products = || means.windows(2).map(|pair| pair[1] * pair[0].conj());
            let sum: Complex64 = products().sum();
            let scatter: f64 = products().map(|product| product.norm_sqr()).sum();
            if sum.norm_sqr() > 12.0 * scatter && (size == 1.0 || sum.re > 0.0) {
                carrier += sum.arg() / size;
                turn_back(&mut means, 0.0, sum.arg());
            }
            halve(&mut means);
            size *= 2.0;
        }
        Ok(carrier)
    }
}

/// Turns `values` back by an angle that begins at `first` and grows by `slope` a place.
fn turn_back(values: &mut [Complex64], first: f64, slope: f64) {
    values.iter_mut().zip(phasors(-first, -slope)).for_each(|(z, phasor)| *z *= phasor);
}

pub(super) fn phasors(first: f64, slope: f64) -> impl Iterator<Item = Complex64> {
    let step = Complex64::cis(slope);
    std::iter::successors(Some(Complex64::cis(first)), move |now| Some(now * step))
}

fn halve(values: &mut Vec<Complex64>) {
    *values = values.chunks_exact(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect();
}

/// A trace turned back by a carrier, in bins.
#[derive(Clone)]
struct Jumps {
    carrier: f64,
    spacing: usize,
    sums: Vec<Complex64>,
    /// For each bin, the sum of the squared jumps between means of 1, 2, 4, … samples.
    squares: Vec<Vec<Complex64>>,
}

/// The angle of one trace at the edges of its bins, but for half a turn.
struct Course {
    angles: Vec<f64>,
    /// The sum of the samples, once they are turned back.
    mean: Complex64,
    /// The length of the sum of their squared jumps, less what chance adds, and its variance.
    length: f64,
    variance: f64,
}

impl Jumps {
    fn new(pair: &Pair<'_>, carrier: f64) -> Result<Self> {
        let len = pair.channels[0].len();
        let spacing = (len / BINS).clamp(SPACINGS.0, SPACINGS.1).max(len.div_ceil(MAX_BINS));
        let (mut sums, mut squares) = (Vec::new(), Vec::new());
        for start in (0..len).step_by(spacing) {
            let mut means = pair.read(start, spacing)?;
            turn_back(&mut means, carrier * start as f64, carrier);
            sums.push(means.iter().sum());
            means.retain(|z| *z != Complex64::ZERO);
            let mut own = Vec::new();
            while means.len() >= 8 {
                // The two differences share a jump but no white noise.
                own.push(means.windows(4).map(|z| (z[3] - z[0]) * (z[2] - z[1])).sum());
                halve(&mut means);
            }
            squares.push(own);
        }
        Ok(Self { carrier, spacing, sums, squares })
    }

    fn at(&self, scale: usize) -> Vec<Complex64> {
        self.squares.iter().map(|bin| bin.get(scale).copied().unwrap_or_default()).collect()
    }

    fn course(&self, scale: usize) -> Course {
        let squares = self.at(scale);
        let bins: Vec<_> = squares.iter().map(|z| ([z.re, z.im], 1.0)).collect();
        let smooth = Track::smooth(&bins, self.spacing);
        let knots = smooth.knots();
        let (mut angles, mut doubled, mut length) = (Vec::new(), 0.0, 0.0);
        for edge in 0..=bins.len() {
            let [re, im] = knots[edge.min(knots.len() - 1)];
            doubled += (im.atan2(re) - doubled + PI).rem_euclid(TAU) - PI;
            angles.push(doubled / 2.0 + self.carrier * (edge * self.spacing) as f64);
            length += if edge > 0 { re.hypot(im) } else { 0.0 };
        }
        let drift = |bin: usize| angles[bin] - self.carrier * (bin * self.spacing) as f64;
        let mean = (0..bins.len()).map(|bin| self.sums[bin] * Complex64::cis(-drift(bin))).sum();
        let variance = variance(&squares);
        Course { angles, mean, length: less_chance(length, variance), variance }
    }
}

/// Of the sum of terms whose mean changes slowly.
fn variance(terms: &[Complex64]) -> f64 {
    terms.windows(2).map(|pair| (pair[1] - pair[0]).norm_sqr() / 2.0).sum()
}

fn less_chance(length: f64, variance: f64) -> f64 {
    (length * length - 4.0 * variance).max(0.0).sqrt()
}

/// The scale at which neighbouring bins agree best.
fn clearest_scale(traces: &[Jumps]) -> usize {
    let agreement = |scale: usize| {
        let (mut products, mut squares) = (0.0, f64::MIN_POSITIVE);
        for jumps in traces {
            for pair in jumps.at(scale).windows(2) {
                products += (pair[1] * pair[0].conj()).re;
                squares += pair[0].norm_sqr() + pair[1].norm_sqr();
            }
        }
        products / squares
    };
    let scales = 0..SPACINGS.1.ilog2() as usize;
    scales.max_by(|&a, &b| agreement(a).total_cmp(&agreement(b))).unwrap_or(0)
}

/// How far the phase strays from a straight line within `lag` samples, in radians.
pub(super) fn roughness(phases: &[Track<1>], lag: usize) -> f64 {
    let (mut squares, mut count) = (0.0, 1e-9);
    for phase in phases {
        let lag = (lag / phase.spacing()).max(1);
        for near in phase.knots().as_flattened().windows(2 * lag + 1) {
            squares += (near[0] - 2.0 * near[lag] + near[2 * lag]).powi(2);
            count += 1.0;
        }
    }
    f64::sqrt(squares / count)
}

/// What was done, in plain words.
pub(super) fn sentence(phases: &[Track<1>]) -> String {
    let angles = || phases.iter().flat_map(|phase| phase.knots().as_flattened()).copied();
    let span = angles().fold(0.0, f64::max) - angles().fold(0.0, f64::min);
    format!(
        "Turned back a phase that moves by {span:.1} radians; the levels are those at the start."
    )
}
