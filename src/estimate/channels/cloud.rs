//! The samples of several channels as a cloud of points: its shape and its slow directions.

use nalgebra::{DMatrix, DVector};

use crate::error::ensure;
use crate::mest::linear::{dot, sum};
use crate::samples::{BLOCK, refuse_infinite};
use crate::{Result, Samples, parallel};

/// Samples in one job, and in one run of the smoother.
const SPAN: usize = 16 * BLOCK;
/// Lag-1 correlations are taken of sums of 1, 8, 64 and 512 samples.
const SCALES: usize = 4;
/// A lone sample this far out, in squared standard deviations, would bend the covariance.
const SPIKE: f64 = 60.0;

/// The channels of each trace.
pub(super) type Recording<'a> = &'a [&'a [&'a dyn Samples]];

/// Where the samples lie, spikes aside.
pub(super) struct Cloud {
    pub count: f64,
    pub mean: DVector<f64>,
    pub cov: DMatrix<f64>,
    /// Its columns are weights that give uncorrelated signals of unit variance, as many as vary.
    pub whitening: DMatrix<f64>,
    /// The logarithm of the determinant of `cov`, over the directions that vary.
    pub log_volume: f64,
    /// At each scale, the lag-1 covariance, in standard errors under white noise.
    lagged: Vec<DMatrix<f64>>,
}

/// The job `(trace, start, len)` for each span of each trace.
pub(super) fn spans(recording: Recording<'_>) -> Vec<(usize, usize, usize)> {
    let of = |(k, channels): (usize, &&[&dyn Samples])| {
        let len = channels[0].len();
        (0..len).step_by(SPAN).map(move |start| (k, start, SPAN.min(len - start)))
    };
    recording.iter().enumerate().flat_map(of).collect()
}

pub(super) fn products(left: &[&[f64]], right: &[&[f64]]) -> DMatrix<f64> {
    DMatrix::from_fn(left.len(), right.len(), |i, j| dot(left[i], right[j]))
}

pub(super) fn slices(columns: &[Vec<f64>], rows: std::ops::Range<usize>) -> Vec<&[f64]> {
    columns.iter().map(|column| &column[rows.clone()]).collect()
}

impl Cloud {
    pub fn new(recording: Recording<'_>) -> Result<Self> {
        let m = recording[0].len();
        // Measured from one of its samples, a constant channel is exactly zero.
        let mut origin = DVector::from_element(m, f64::NAN);
        let mut block = vec![0.0; BLOCK];
        for (i, origin) in origin.iter_mut().enumerate() {
            let mut blocks = recording.iter().flat_map(|channels| {
                (0..channels[i].len()).step_by(BLOCK).map(move |start| (channels[i], start))
            });
            let first = blocks.find_map(|(channel, start)| {
                let values = channel.view(start, &mut block[..BLOCK.min(channel.len() - start)]);
                values.iter().copied().find(|x| x.is_finite())
            });
            *origin = first.unwrap_or(0.0);
        }
        let (cov, whitening) = (DMatrix::zeros(m, m), DMatrix::zeros(m, 0));
        let blank =
            Self { count: 0.0, mean: origin, cov, whitening, log_volume: 0.0, lagged: Vec::new() };
        let mut cloud = blank.measure(recording)?;
        // Leaving out the largest spikes may uncover smaller ones.
        for _ in 0..4 {
            let (before, next) = (cloud.count, cloud.measure(recording));
            // A trace that is nothing but lone samples on a constant has no spikes to leave out.
            let Ok(next) = next else { return parallel::check_interrupt().map(|()| cloud) };
            cloud = next;
            if cloud.count >= before {
                break;
            }
        }
        Ok(cloud)
    }

    /// Reads a block of every channel, less the mean, and returns 1 for each sample that is used.
    /// Gaps and spikes are zero throughout.
    pub fn read(
        &self,
        channels: &[&dyn Samples],
        start: usize,
        columns: &mut [Vec<f64>],
        len: usize,
    ) -> Vec<f64> {
        let mut used = vec![1.0; len];
        for ((channel, column), &mean) in channels.iter().zip(&mut *columns).zip(&self.mean) {
            column.resize(len, 0.0);
            channel.read(start, column);
            for (x, used) in column.iter_mut().zip(&mut used) {
                (*x, *used) = if x.is_nan() { (0.0, 0.0) } else { (*x - mean, *used) };
            }
        }
        let (mut distance, mut white) = (vec![0.0; len + 2], vec![0.0; len]);
        for weights in self.whitening.column_iter() {
            white.fill(0.0);
            for (column, &weight) in columns.iter().zip(&weights) {
                white.iter_mut().zip(column).for_each(|(white, x)| *white += weight * x);
            }
            distance[1..].iter_mut().zip(&white).for_each(|(distance, x)| *distance += x * x);
        }
        let limit = SPIKE + 3.0 * channels.len() as f64;
        for (t, near) in distance.windows(3).enumerate() {
            if near[1] > limit && near[1] > 4.0 * near[0].max(near[2]) {
                used[t] = 0.0;
            }
        }
        for column in columns.iter_mut().filter(|_| sum(&used) < len as f64) {
            column.iter_mut().zip(&used).for_each(|(x, used)| *x *= used);
        }
        used
    }

    /// The cloud of the samples that this one does not call spikes.
    fn measure(&self, recording: Recording<'_>) -> Result<Self> {
        let (m, jobs) = (self.mean.len(), spans(recording));
        let zeros = || (0.0, DVector::zeros(m), vec![DMatrix::zeros(m, m); SCALES + 1]);
        let mut all: (f64, DVector<f64>, Vec<DMatrix<f64>>) = zeros();
        for jobs in jobs.chunks(256) {
            let work = jobs.iter().map(|job| job.2 * m).sum();
            let parts = parallel::map(jobs.iter(), work, |&(k, first, span)| {
                let ((mut count, mut total, mut sums), mut columns) =
                    (zeros(), vec![Vec::new(); m]);
                for start in (first..first + span).step_by(BLOCK) {
                    parallel::check_interrupt()?;
                    let mut len = BLOCK.min(first + span - start);
                    count += sum(&self.read(recording[k], start, &mut columns, len));
                    total += DVector::from_fn(m, |i, _| sum(&columns[i]));
                    sums[0] += products(&slices(&columns, 0..len), &slices(&columns, 0..len));
                    for lagged in &mut sums[1..] {
                        *lagged +=
                            products(&slices(&columns, 0..len), &slices(&columns, len.min(1)..len));
                        len /= 8;
                        for column in &mut columns {
                            (0..len)
                                .for_each(|t| column[t] = column[8 * t..8 * t + 8].iter().sum());
                        }
                    }
                }
                Ok((count, total, sums))
            })?;
            for (count, total, sums) in parts {
                all = (
                    all.0 + count,
                    all.1 + total,
                    all.2.into_iter().zip(sums).map(|(a, b)| a + b).collect(),
                );
            }
        }
        let (count, total, sums) = all;
        ensure!(count > 0.0, Data, "the trace is empty, or no sample is there in every channel");
        let shift = total / count;
        let cov = &sums[0] / count - &shift * shift.transpose();
        if !cov.iter().all(|x| x.is_finite()) {
            for i in 0..m {
                refuse_infinite(&recording.iter().map(|channels| channels[i]).collect::<Vec<_>>())?;
            }
        }
        ensure!(
            cov.iter().all(|x| x.is_finite()),
            Data,
            "the samples are too large to square; rescale them"
        );
        let (whitening, log_volume) = whitening(&cov);
        ensure!(!whitening.is_empty(), Data, "the trace is constant in every channel");
        let standardised = |(scale, lagged): (usize, &DMatrix<f64>)| {
            let white = whitening.tr_mul(lagged) * &whitening;
            white / (count * 8_f64.powi(scale as i32)).sqrt()
        };
        let lagged = sums[1..].iter().enumerate().map(standardised).collect();
        Ok(Self { count, mean: &self.mean + shift, cov, whitening, log_volume, lagged })
    }

    /// Whether the past tells something of every direction, as it does when the step turns.
    pub fn is_slow_throughout(&self) -> bool {
        let varies = self.whitening.ncols() == self.mean.len();
        let least =
            |lagged: &DMatrix<f64>| lagged.tr_mul(lagged).symmetric_eigenvalues().min().sqrt();
        varies && self.lagged.iter().any(|lagged| least(lagged) > 4.0)
    }

    /// Weights whose signals remember their past, the best first; never none.
    ///
    /// The finest scale that shows memory is used, since coarser ones favour drift.
    pub fn slow_directions(&self) -> Vec<DVector<f64>> {
        let scales = self.lagged.iter().map(|lagged| lagged.symmetric_part().symmetric_eigen());
        let strength = |values: &DVector<f64>| values.max().min(10.0);
        let best = scales.reduce(|best, next| {
            if strength(&next.eigenvalues) > strength(&best.eigenvalues) { next } else { best }
        });
        let Some(best) = best else { return Vec::new() };
        let mut order: Vec<usize> = (0..best.eigenvalues.len()).collect();
        order.sort_by(|&a, &b| best.eigenvalues[b].total_cmp(&best.eigenvalues[a]));
        let worth = |&(rank, k): &(usize, usize)| rank == 0 || best.eigenvalues[k] > 5.0;
        let chosen = order.into_iter().take(3).enumerate().filter(worth);
        chosen.map(|(_, k)| &self.whitening * best.eigenvectors.column(k)).collect()
    }
}

/// See [`Cloud::whitening`] and [`Cloud::log_volume`]. The channels' units do not matter.
fn whitening(cov: &DMatrix<f64>) -> (DMatrix<f64>, f64) {
    let m = cov.nrows();
    let units = cov.diagonal().map(|x| if x > 0.0 { x.powf(-0.5) } else { 0.0 });
    let eigen = DMatrix::from_fn(m, m, |i, j| cov[(i, j)] * units[i] * units[j]).symmetric_eigen();
    let kept: Vec<usize> = (0..m).filter(|&k| eigen.eigenvalues[k] > 1e-12).collect();
    let weight = |i: usize, k: usize| {
        units[i] * eigen.eigenvectors[(i, kept[k])] / eigen.eigenvalues[kept[k]].sqrt()
    };
    let sizes: f64 = units.iter().filter(|&&unit| unit > 0.0).map(|unit| -2.0 * unit.ln()).sum();
    let shape: f64 = kept.iter().map(|&k| eigen.eigenvalues[k].ln()).sum();
    (DMatrix::from_fn(m, kept.len(), weight), sizes + shape)
}
