//! Welch's averaged periodogram: half-overlapping segments under a Hann window.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use realfft::num_complex::Complex64;
use realfft::{RealFftPlanner, RealToComplex};

use crate::mest::kernel::fft_failed;
use crate::mest::linear::{dot, sum, sum_pairs};
use crate::parallel::{self, check_interrupt};
use crate::{Result, Samples};

/// The longest segment. With it, memory stays near 100 MB however long the trace.
pub(crate) const LONGEST_SEGMENT: usize = 1 << 20;
pub(super) const MAX_GROUPS: usize = 512;

/// A stretch of consecutive segments.
pub(crate) struct Group {
    /// Its share of all the data seen.
    pub share: f64,
    /// What it adds to the mean power in each band.
    pub power: Vec<f64>,
}

/// The averaged periodogram of a trace.
pub(crate) struct Periodogram {
    /// The power at `k / segment` cycles a sample, for `k` up to `segment / 2`. White noise of
    /// variance `v` has power `v` everywhere.
    pub power: Vec<f64>,
    /// What the window and the gaps leave of the autocovariance at each lag below `segment`: the
    /// expected power is the Fourier transform of the product.
    pub lag_window: Vec<f64>,
    /// The trace in a few hundred stretches, whose scatter gives errors. None is all gap.
    pub groups: Vec<Group>,
}

impl Periodogram {
    /// Averages over segments of `segment` samples, an even number no greater than the trace's
    /// length. `centre` is subtracted and gaps count as zero. `bands`, which may be empty, are the
    /// ranges of frequency bins for which each [`Group`] keeps its own power.
    pub fn new(
        samples: &dyn Samples,
        centre: f64,
        segment: usize,
        bands: &[Range<usize>],
    ) -> Result<Self> {
        let hop = segment / 2;
        let segments = samples.len() / hop - 1;
        let hann = |t: usize| (PI * (t as f64 + 0.5) / segment as f64).sin().powi(2);
        let window: Vec<f64> = (0..segment).map(hann).collect();
        let mut planner = RealFftPlanner::new();
        let (plain, padded) =
            (planner.plan_fft_forward(segment), planner.plan_fft_forward(2 * segment));
        let whole = dot(&window, &window);

        let groups = segments.min(MAX_GROUPS);
        let jobs = (2 * LONGEST_SEGMENT / segment).min(groups).min(8);
        let parts = parallel::map(0..jobs, 2 * samples.len(), |job| {
            let (mut signal, mut mask) = (Powers::new(&plain), None);
            let (mut power, mut unbroken, mut own) = (vec![0.0; hop + 1], 0.0, Vec::new());
            let mut scratch = vec![0.0; segment];
            for group in job * groups / jobs..(job + 1) * groups / jobs {
                let mut share = 0.0;
                for index in group * segments / groups..(group + 1) * segments / groups {
                    check_interrupt()?;
                    let values = samples.view(index * hop, &mut scratch);
                    for (out, (x, w)) in signal.input.iter_mut().zip(values.iter().zip(&window)) {
                        *out = if x.is_nan() { 0.0 } else { (x - centre) * w };
                    }
                    let seen = |x: f64, w: f64| if x.is_nan() { 0.0 } else { w };
                    if sum(values).is_nan() {
                        let mask = mask.get_or_insert_with(|| Powers::new(&padded));
                        mask.add_padded(values.iter().zip(&window).map(|(&x, &w)| seen(x, w)))?;
                        share += sum_pairs(values, &window, |x, w| seen(x, w * w));
                    } else {
                        (share, unbroken) = (share + whole, unbroken + 1.0);
                    }
                    signal.add()?;
                }
                own.push(Group { share, power: band_means(&signal.total, bands) });
                add_to(&mut power, &signal.total, 1.0);
                signal.total.fill(0.0);
            }
            Ok((own, power, unbroken, mask.map(|mask| mask.total)))
        })?;

        let mut masks = Powers::new(&padded);
        masks.add_padded(window.iter().copied())?;
        let unbroken: f64 = parts.iter().map(|part| part.2).sum();
        masks.total.iter_mut().for_each(|x| *x *= unbroken);
        let total: f64 = parts.iter().flat_map(|part| &part.0).map(|group| group.share).sum();
        let (mut power, mut groups) = (vec![0.0; hop + 1], Vec::new());
        for (own, part, _, mask) in parts {
            add_to(&mut power, &part, 1.0 / total);
            add_to(&mut masks.total, &mask.unwrap_or_default(), 1.0);
            for mut group in own.into_iter().filter(|group| group.share > 0.0) {
                group.share /= total;
                group.power.iter_mut().for_each(|x| *x /= total);
                groups.push(group);
            }
        }
        // A power spectrum is even, so the forward transform inverts it.
        for (k, out) in masks.input.iter_mut().enumerate() {
            *out = masks.total[k.min(2 * segment - k)] / (2.0 * segment as f64 * total);
        }
        let lag_window = masks.transform()?[..segment].iter().map(|x| x.re).collect();
        Ok(Self { power, lag_window, groups })
    }
}

/// The mean of `values` over each band.
pub(crate) fn band_means(values: &[f64], bands: &[Range<usize>]) -> Vec<f64> {
    let mean = |band: &Range<usize>| match &values[band.clone()] {
        few if few.len() < 16 => few.iter().sum::<f64>() / few.len() as f64,
        many => sum(many) / many.len() as f64,
    };
    bands.iter().map(mean).collect()
}

fn add_to(total: &mut [f64], values: &[f64], weight: f64) {
    total.iter_mut().zip(values).for_each(|(total, x)| *total += weight * x);
}

/// A Fourier transform with its buffers, and a running sum of squared moduli.
pub(super) struct Powers {
    plan: Arc<dyn RealToComplex<f64>>,
    pub input: Vec<f64>,
    output: Vec<Complex64>,
    scratch: Vec<Complex64>,
    total: Vec<f64>,
}

impl Powers {
    pub fn new(plan: &Arc<dyn RealToComplex<f64>>) -> Self {
        Self {
            plan: Arc::clone(plan),
            input: plan.make_input_vec(),
            output: plan.make_output_vec(),
            scratch: plan.make_scratch_vec(),
            total: vec![0.0; plan.complex_len()],
        }
    }

    /// The transform of `input`, which is spoilt.
    pub fn transform(&mut self) -> Result<&[Complex64]> {
        let Self { plan, input, output, scratch, .. } = self;
        plan.process_with_scratch(input, output, scratch).map_err(fft_failed)?;
        Ok(output)
    }

    fn add(&mut self) -> Result<()> {
        self.transform()?;
        self.total.iter_mut().zip(&self.output).for_each(|(total, x)| *total += x.norm_sqr());
        Ok(())
    }

    fn add_padded(&mut self, values: impl Iterator<Item = f64>) -> Result<()> {
        self.input.fill(0.0);
        self.input.iter_mut().zip(values).for_each(|(out, x)| *out = x);
        self.add()
    }
}
