use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus as Stream;

use super::blocks::BlockMeans;
use super::*;
use crate::model::Data;
use crate::samples::borrowed;
use crate::{Model, filter, with_threads};

const RATES: [f64; 2] = [0.01, 0.02];

/// Levels 0 and `step`, and noise of sd 0.25, through one pole of three samples; and the states.
fn recording(n: usize, rates: [f64; 2], step: f64, seed: u64) -> (Vec<f64>, Vec<u8>) {
    let (mut rng, pole) = (Stream::seed_from_u64(seed), (-1.0f64 / 3.0).exp());
    let (mut state, mut held) = (0, 0.0);
    let total = rates[0] + rates[1];
    let sample = |_| {
        state ^= usize::from(rng.random::<f64>() < -(-total).exp_m1() * rates[state] / total);
        let noise = 0.25 * (1.0 - pole * pole).sqrt() * rng.sample::<f64, _>(StandardNormal);
        held = pole * held + (1.0 - pole) * step * state as f64 + noise;
        (held, state as u8)
    };
    (0..n).map(sample).unzip()
}

fn fitted(z: &[f64], constraints: Constraints) -> CorrelatedFit {
    fit(&[&z], &constraints).unwrap().unwrap()
}

fn assert_rates(fit: &CorrelatedFit, truth: [f64; 2]) {
    assert!(fit.verdict == Verdict::Resolved && fit.converged, "{fit:?}");
    for p in 0..2 {
        let error = fit.log_rates_cov[p][p].sqrt();
        assert!(error < 0.08 && (fit.rates[p] / truth[p]).ln().abs() < 3.5 * error, "{fit:?}");
    }
}

/// The forward algorithm over windows of three states, straight from the model's definition.
fn plain_loglik(chain: Chain, model: &Regression, z: &[f64]) -> f64 {
    let x: Vec<f64> = z.iter().map(|z| (z - model.origin) / model.unit).collect();
    let mut belief = [[chain.occupancy[0], 0.0], [0.0, chain.occupancy[1]]];
    let mut loglik = 0.0;
    for k in 0..x.len() {
        let lag = |j: usize| if j <= k { x[k - j] } else { f64::NAN };
        let past: f64 = (0..4).map(|j| model.feedback[j] * lag(j + 1)).sum();
        let mut next = [[0.0; 2]; 2];
        for [oldest, old, new] in (0..8).map(|bits| [bits / 4, bits / 2 % 2, bits % 2]) {
            let [base, tilt, jump, after] = model.log_sds;
            let widened = if old == oldest { 0.0 } else { after };
            let sd = (base + if new != old { jump } else { [-tilt, tilt][new] + widened }).exp();
            let drive = [new, old, oldest]
                .iter()
                .zip(model.weights)
                .map(|(&s, b)| s as f64 * b)
                .sum::<f64>();
            let error = (x[k] - model.intercept - past - drive) / sd;
            let scale = sd * model.unit.abs() * std::f64::consts::TAU.sqrt();
            let density = if error.is_nan() { 1.0 } else { (-0.5 * error * error).exp() / scale };
            next[old][new] += belief[oldest][old] * chain.step().matrix[old][new] * density;
        }
        let total: f64 = next.as_flattened().iter().sum();
        loglik += total.ln();
        belief = next.map(|row| row.map(|weight| weight / total));
    }
    loglik
}

#[test]
fn likelihood_and_score_match_the_plain_algorithm() {
    let (mut z, _) = recording(3000, RATES, -1.0, 1);
    z[100] = f64::NAN;
    z[1500..1540].fill(f64::NAN);
    let regression = Regression {
        origin: -0.2,
        unit: -1.3,
        intercept: -0.03,
        weights: [0.15, 0.1, -0.02],
        log_sds: [-1.9, 0.1, 0.4, 0.2],
        feedback: [0.6, 0.1, -0.05, 0.02],
    };
    let chain = Chain::new([0.02, 0.05]);
    let totals = filter::totals(&Correlated::<PARAMETERS>::new(chain, regression), &[&z]).unwrap();
    assert!((totals.loglik - plain_loglik(chain, &regression, &z)).abs() < 1e-8);
    for p in 0..PARAMETERS {
        let [above, below] = [1e-5, -1e-5].map(|nudge| {
            let mut parameters = regression.parameters(&chain);
            parameters[p] += nudge;
            let (chain, regression) = regression.with(&parameters);
            plain_loglik(chain, &regression, &z)
        });
        let slope = (above - below) / 2e-5;
        assert!((totals.score[p] - slope).abs() < 1e-5 * (1.0 + slope.abs()), "parameter {p}");
    }
}

#[test]
fn block_means_skip_gaps() {
    let gap = f64::NAN;
    let z = vec![1.0, 2.0, 3.0, 4.0, gap, 8.0, gap, gap, 5.0, 1.0, 2.0];
    let (means, mut out) = (BlockMeans { of: &z, size: 3 }, [0.0; 4]);
    assert_eq!(means.len(), 4);
    means.read(0, &mut out);
    assert_eq!(format!("{out:?}"), "[2.0, 6.0, NaN, 1.5]");
}

#[test]
fn recovers_rates_levels_noise_and_states() {
    let (z, states) = recording(60_000, RATES, 1.0, 2);
    let fit = fitted(&z, Constraints::default());
    assert_rates(&fit, RATES);
    for j in 0..2 {
        assert!((fit.levels[j] - j as f64).abs() < 3.5 * fit.levels_se[j].min(0.02));
        assert!((fit.model().noise_sd()[j] - 0.25).abs() < 0.015);
    }
    assert!((fit.instrument.rise_time() - 6.6).abs() < 1.5);

    // The decoded states must agree best with the true ones when neither is shifted.
    let decoded = fit.model().decode(&z).unwrap();
    let agreement = |a: &[u8], b: &[u8]| a.iter().zip(b).filter(|(a, b)| a == b).count();
    let aligned = agreement(&decoded, &states);
    assert!(aligned > 58_000);
    assert!(aligned > agreement(&decoded[2..], &states).max(agreement(&decoded, &states[2..])));
}

#[test]
fn units_and_threads_change_nothing() {
    let (z, _) = recording(80_000, RATES, 1.0, 3);
    let [one, three] =
        [1, 3].map(|threads| with_threads(threads, || fitted(&z, Constraints::default())));
    assert_eq!((one.rates, &one.instrument), (three.rates, &three.instrument));
    let scaled: Vec<f64> = z.iter().map(|z| 1e-15 * (z + 1e6)).collect();
    let scaled = fitted(&scaled, Constraints::default());
    assert!((scaled.rates[0] / one.rates[0] - 1.0).abs() < 1e-6);
    assert!((1e15 * scaled.levels_se[1] / one.levels_se[1] - 1.0).abs() < 1e-3);
}

#[test]
fn constraints_hold() {
    let (z, _) = recording(60_000, RATES, 1.0, 4);
    let reversed = fitted(&z, Constraints { levels: Some([1.0, 0.0]), equal_rates: false });
    assert_rates(&reversed, [RATES[1], RATES[0]]);
    let wrong = fitted(&z, Constraints { levels: Some([0.8, 0.0]), equal_rates: false });
    assert!(wrong.loglik < reversed.loglik - 50.0);

    let (z, _) = recording(60_000, [0.01; 2], 1.0, 5);
    let tied = fitted(&z, Constraints { levels: None, equal_rates: true });
    assert_rates(&tied, [0.01; 2]);
    assert_eq!(tied.rates[0], tied.rates[1]);
    assert!(
        tied.log_rates_cov[0][0] < 0.7 * fitted(&z, Constraints::default()).log_rates_cov[0][0]
    );
}

#[test]
fn follows_the_states_on_a_wandering_baseline() {
    let (steady, states) = recording(100_000, RATES, 1.0, 10);
    for span in [3.0, 30.0] {
        let baseline = |k: usize| span * (k as f64 / steady.len() as f64).powi(4);
        let z: Vec<f64> = steady.iter().enumerate().map(|(k, z)| z + baseline(k)).collect();
        let fit = fitted(&z, Constraints::default());
        assert_rates(&fit, RATES);
        let decoded = fit.model().decode(&z).unwrap();
        assert!(decoded.iter().zip(&states).filter(|(a, b)| a == b).count() > 92_000);
    }
}

#[test]
fn noise_may_differ_between_the_levels() {
    let (mut z, states) = recording(60_000, RATES, 2.5, 11);
    let (extra, _) = recording(z.len(), RATES, 0.0, 12);
    (0..z.len()).filter(|&k| states[k] == 0).for_each(|k| z[k] += 2.5 * extra[k]);
    let fit = fitted(&z, Constraints::default());
    assert_rates(&fit, RATES);
    assert!(fit.model().noise_sd()[0] > 2.3 * fit.model().noise_sd()[1]);
}

#[test]
fn says_when_there_are_no_rates() {
    let verdict =
        |rates, step| fitted(&recording(20_000, rates, step, 6).0, Constraints::default()).verdict;
    assert_eq!(verdict(RATES, 0.0), Verdict::NoSwitching);
    assert_eq!(verdict([1.0, 1.5], 10.0), Verdict::TooFast);
    for z in [vec![], vec![1.0; 500], vec![f64::NAN; 500], recording(30, RATES, 1.0, 7).0] {
        assert!(fit(&[&z], &Constraints::default()).unwrap().is_none());
    }
}

#[test]
fn the_model_survives_storage_and_simulates_what_it_was_fitted_to() {
    let first = fitted(&recording(60_000, RATES, 1.0, 8).0, Constraints::default());
    let mut bytes = Vec::new();
    ciborium::into_writer(&first.model(), &mut bytes).unwrap();
    let model: Model = ciborium::from_reader(&bytes[..]).unwrap();
    assert_eq!(model, first.model());
    let second = fitted(&model.simulate(60_000, 1).unwrap().values, Constraints::default());
    assert_rates(&second, first.rates);
    assert!((second.model().noise_sd()[0] / first.model().noise_sd()[0] - 1.0).abs() < 0.05);
    assert!((second.instrument.noise_correlation() - (-1.0f64 / 3.0).exp()).abs() < 0.04);
    assert!((second.instrument.rise_time() / first.instrument.rise_time() - 1.0).abs() < 0.3);
}

#[test]
fn passes_are_per_sample_causal_and_the_same_when_pooled() {
    let (z, states) = recording(30_001, [0.002, 0.003], 1.0, 9);
    let mut fit = fitted(&z, Constraints::default());
    fit.instrument.fine = fit.instrument.coarse;
    assert!(fit.instrument.block_size() > 1);
    let model = fit.model();

    let (filtered, early) = (model.filter(&z).unwrap(), model.filter(&&z[..10_007]).unwrap());
    assert!(early.iter().zip(&filtered).all(|(a, b)| (a[0] - b[0]).abs() < 1e-8));
    let smoothed = model.smooth(&z).unwrap();
    let right: f64 =
        smoothed.iter().zip(&states).map(|(row, &state)| row[usize::from(state)]).sum();
    assert!(right > 0.98 * z.len() as f64);

    let nudged = Model { rates: [model.rates[0], model.rates[1] + 1e-8], ..model.clone() };
    let slope = (nudged.loglik(&z).unwrap() - model.loglik(&z).unwrap()) / 1e-8;
    assert!((slope - model.score(&z).unwrap()[1]).abs() < 0.1);
    let (moved, slopes) = (nudged.filter(&z).unwrap(), model.sensitivity(&z).unwrap());
    assert!(
        (0..z.len()).all(|k| ((moved[k][0] - filtered[k][0]) / 1e-8 - slopes[k][1]).abs() < 0.05)
    );

    let parts = [&z[..1001], &z[1001..1003], &z[1003..]];
    let mut pooled = vec![0; z.len()];
    model.decode_into(Data::even(&borrowed(&parts)), &mut pooled).unwrap();
    assert_eq!(pooled, parts.map(|part| model.decode(&part).unwrap()).concat());
}
