//! The recursion on a model unlike the product's own: four states, two channels and a lag.

use super::*;
use crate::observation::Transfer;
use crate::simd::*;
use crate::with_threads;

/// States on a ring. The mean of channel 0 depends on the state, its own past and channel 1.
/// The parameters are the log-odds of moving on, and the weight of the past.
struct Ring<const P: usize> {
    theta: [f64; 2],
    contrast: f64,
    memory: f64,
}

impl<const P: usize> Ring<P> {
    fn moving(&self) -> f64 {
        1.0 / (1.0 + (-self.theta[0]).exp())
    }

    fn plain_matrix(&self, z: f64, past: f64, other: f64) -> [[f64; 4]; 4] {
        let mut matrix = [[0.0; 4]; 4];
        for j in 0..4 {
            let miss = z - self.theta[1] * past - other - self.contrast * j as f64;
            let density = if miss.is_nan() { 1.0 } else { (-0.5 * miss * miss).exp() };
            matrix[j][j] = (1.0 - self.moving()) * density;
            matrix[(j + 3) % 4][j] = self.moving() * density;
        }
        matrix
    }
}

impl<const P: usize> Observation<4, P> for Ring<P> {
    fn columns(&self) -> usize {
        2
    }

    fn lags(&self) -> usize {
        1
    }

    fn start(&self) -> Belief<4, P> {
        Belief { weights: [0.4, 0.3, 0.2, 0.1], slopes: [[0.0; 4]; P] }
    }

    fn memory(&self) -> f64 {
        self.memory
    }

    fn links(from: usize, to: usize) -> bool {
        to == from || to == (from + 1) % 4
    }

    #[inline(always)]
    fn transfer<S: Simd>(
        &self,
        simd: S,
        window: Window<'_>,
        before: [V<S>; 4],
    ) -> Transfer<S, 4, P> {
        let (zero, moving) = (V::splat(simd, 0.0), self.moving());
        let past = window.at(simd, 0, 1);
        let rest = window.at(simd, 0, 0) - past * self.theta[1] - window.at(simd, 1, 0);
        let mut transfer = Transfer::zero(simd);
        for j in 0..4 {
            let miss = rest.is_nan().select(zero, rest - self.contrast * j as f64);
            for (i, chance, score) in
                [(j, 1.0 - moving, -moving), ((j + 3) % 4, moving, 1.0 - moving)]
            {
                let entry = exp(miss * miss * -0.5) * chance;
                transfer.matrix[i][j] = entry;
                for p in 0..P {
                    let scores = [zero + score, rest.is_nan().select(zero, miss * past)];
                    transfer.slopes[p][j] += before[i] * entry * scores[p];
                }
            }
        }
        transfer
    }
}

fn channels(n: usize) -> [Vec<f64>; 2] {
    let wave = |k: usize, speed: f64| (k as f64 * speed).sin() + (k as f64 * k as f64 * 0.37).sin();
    let mut z: Vec<f64> = (0..n).map(|k| 1.0 + wave(k, 0.01)).collect();
    z[n / 3..n / 2].fill(f64::NAN);
    [z, (0..n).map(|k| 0.3 * wave(k, 1.7)).collect()]
}

/// The textbook forward and backward passes: log-likelihood, filter and smoother.
fn sequential(ring: &Ring<0>, [z, other]: &[Vec<f64>; 2]) -> (f64, Vec<[f64; 4]>, Vec<[f64; 4]>) {
    let matrix =
        |k: usize| ring.plain_matrix(z[k], if k > 0 { z[k - 1] } else { f64::NAN }, other[k]);
    let normalized = |row: [f64; 4]| row.map(|x| x / row.iter().sum::<f64>());
    let (mut loglik, mut belief, mut filtered) = (0.0, ring.start().weights, Vec::new());
    for m in (0..z.len()).map(matrix) {
        let next: [f64; 4] = std::array::from_fn(|j| (0..4).map(|i| belief[i] * m[i][j]).sum());
        loglik += next.iter().sum::<f64>().ln();
        belief = normalized(next);
        filtered.push(belief);
    }
    let (mut future, mut smoothed) = ([1.0; 4], filtered.clone());
    for k in (0..z.len()).rev() {
        smoothed[k] = normalized(std::array::from_fn(|j| filtered[k][j] * future[j]));
        let m = matrix(k);
        future = normalized(std::array::from_fn(|i| (0..4).map(|j| m[i][j] * future[j]).sum()));
    }
    (loglik, filtered, smoothed)
}

#[test]
fn four_states_match_a_sequential_pass_by_every_route_across_the_seams() {
    // Quick forgetting; slow forgetting with a hopeful guess; slow forgetting known beforehand.
    for (n, odds, contrast, memory) in
        [(70_001, -2.0, 1.0, 200.0), (70_001, -12.0, 0.003, 10.0), (997, -12.0, 0.01, 1e9)]
    {
        let data = channels(n);
        let traces: [&dyn Samples; 2] = [&data[0], &data[1]];
        let at = |theta| Ring::<0> { theta, contrast, memory };
        let theta = [odds, 0.2];
        let (loglik, filtered, smoothed) = sequential(&at(theta), &data);

        let ring = Ring::<2> { theta, contrast, memory };
        let found = totals(&ring, &traces).unwrap();
        assert_eq!(found, with_threads(1, || totals(&ring, &traces)).unwrap());
        assert!((found.loglik / loglik - 1.0).abs() < 1e-11);
        for p in 0..2 {
            let shifted = |by: f64| {
                let mut theta = theta;
                theta[p] += by;
                sequential(&at(theta), &data).0
            };
            let slope = (shifted(1e-4) - shifted(-1e-4)) / 2e-4;
            assert!((found.score[p] - slope).abs() < 1e-4 + 1e-6 * slope.abs(), "{n} {p}");
        }

        let mut rows = vec![0.0; 4 * n];
        let write = &|rows: &[f64], cells: &mut [f64]| cells.copy_from_slice(rows);
        let close = |rows: &[f64], truth: &[[f64; 4]]| {
            rows.iter().zip(truth.as_flattened()).all(|(x, y)| (x - y).abs() < 1e-9)
        };
        filter(&at(theta), &traces, Sheet { cells: &mut rows, width: 4, write }).unwrap();
        assert!(close(&rows, &filtered));
        smooth(&at(theta), &traces, Sheet { cells: &mut rows, width: 4, write }).unwrap();
        assert!(close(&rows, &smoothed));
    }
}
