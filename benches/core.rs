//! The crate's calls, timed without Python: `cargo bench --features bench --bench core`.
//!
//! A name ends in the trace's length, which `benches/speed.py` uses to lay out its table.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use hidden_telegraph::mest::{DMatrix, LongRunOptions, long_run_cov};
use hidden_telegraph::study::{Estimator, Grid, Study};
use hidden_telegraph::{
    Clock, FitOptions, Known, Model, OneStep, Online, Result, Samples, Sampling, fit, fit_channels,
    fit_each, mle_process, moments, one_step, spectrum, with_threads,
};

const DT: f64 = 1e-3;
const LENGTHS: [usize; 5] = [100, 1_000, 10_000, 1_000_000, 100_000_000];
const MODERATE: usize = 1_000_000;

/// Something to time, on a model and its trace.
type Call = fn(&Model, &[f64]) -> Result<()>;

fn keep<T>(result: Result<T>) -> Result<()> {
    std::hint::black_box(result).map(drop)
}

/// Timed at every length, for both samplings, on one thread and on all.
const MAIN: [(&str, Call); 6] = [
    ("simulate", |model, z| keep(model.simulate(z.len(), 1))),
    ("loglik", |model, z| keep(model.loglik(&z))),
    ("score", |model, z| keep(model.score(&z))),
    ("smooth", |model, z| keep(model.smooth(&z))),
    ("decode", |model, z| keep(model.decode(&z))),
    ("fit", |_, z| keep(fit(&[&z], DT, &FitOptions::default()))),
];

/// Timed on point samples of moderate length, on all threads.
const OTHERS: [(&str, Call); 12] = [
    ("read the array", |_, z| keep(Ok(z.iter().fold(0, |bits, x| bits ^ x.to_bits())))),
    ("filter", |model, z| keep(model.filter(&z))),
    ("sensitivity", |model, z| keep(model.sensitivity(&z))),
    ("moments", |model, z| keep(moments(&z, &Known::of(model), None))),
    ("one_step", |model, z| keep(one_step(&z, &Known::of(model), &OneStep::default(), None))),
    ("mle_process", |model, z| keep(mle_process(&z, &Known::of(model), None))),
    ("spectrum", |_, z| keep(spectrum(&z, DT, None))),
    ("Online", |model, z| {
        let mut online = Online::new(Known::of(model))?;
        z.chunks(10_000).try_for_each(|chunk| online.update(&chunk))?;
        keep(online.read())
    }),
    ("fit_each, rows of up to 1e3", |_, z| {
        let rows: Vec<&[f64]> = z.chunks(1_000).collect();
        let each: Vec<_> = rows.iter().map(|row| (row as &dyn Samples, Clock::from(DT))).collect();
        keep(fit_each(&each, &FitOptions::default()))
    }),
    ("fit_channels", |_, z| {
        // The second channel holds only noise.
        let second = Model::new([1.0; 2], [0.0, 1e-9], 0.25, DT)?.simulate(z.len(), 2)?.values;
        keep(fit_channels(&[&[&z, &second]], DT, None, &FitOptions::default()))
    }),
    ("long_run_cov", |_, z| {
        keep(long_run_cov(DMatrix::from_column_slice(z.len(), 1, z), &LongRunOptions::default()))
    }),
    ("Study, 10 replications of moments", |model, z| {
        let estimators = vec![Estimator::Moments(Known::of(model), None)];
        let grid = Grid::Lengths(vec![z.len()]);
        keep(Study { model: model.clone(), grid, estimators, seed: 1 }.run(0..10))
    }),
];

fn time(criterion: &mut Criterion, name: &str, n: usize, mut job: impl FnMut() -> Result<()>) {
    criterion
        .benchmark_group(name)
        .sampling_mode(SamplingMode::Flat)
        .bench_function(n.to_string(), |bencher| {
            bencher.iter(|| job().unwrap_or_else(|error| panic!("{name}: {error}")))
        });
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2_000)
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(300))
        .configure_from_args();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);

    for sampling in [Sampling::Point, Sampling::Integrated] {
        let model = Model::new([10.0, 20.0], [0.0, 1.0], 0.25, DT)?.with_sampling(sampling);
        for n in LENGTHS {
            // Drawn while warming up, so that a length which is filtered out costs nothing.
            let z = LazyCell::new(|| model.simulate(n, 1).expect("a valid length").values);
            for (call, job) in MAIN {
                for (label, threads) in [("one thread", 1), ("all threads", cores)] {
                    let name = format!("{call}, {}, {label}", sampling.name());
                    with_threads(threads, || time(&mut criterion, &name, n, || job(&model, &z)));
                }
            }
            if sampling == Sampling::Point && (1_000..=MODERATE).contains(&n) {
                for (call, job) in OTHERS {
                    time(&mut criterion, call, n, || job(&model, &z));
                }
            }
        }
    }
    criterion.final_summary();
    Ok(())
}
