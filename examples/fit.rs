//! Simulates a noisy trace and recovers its rates: `cargo run --release --example fit`.

use hidden_telegraph::{FitOptions, Model, Result, Status, fit};

fn main() -> Result<()> {
    let (rates, dt) = ([40.0, 110.0], 2e-4);
    let trace = Model::new(rates, [12.0, 13.5], 0.45, dt)?.simulate(200_000, 1)?.values;

    let result = fit(&[&trace], dt, &FitOptions::default())?;
    assert_eq!(result.status, Status::Ok, "{}", result.message);

    for (rate, truth) in result.rates().into_iter().zip(rates) {
        let [low, high] = rate.interval(0.95)?;
        println!("{:.1} per second, 95% in {low:.1} to {high:.1}; truly {truth}", rate.value);
        assert!((rate.value - truth).abs() < 4.0 * rate.se);
    }
    Ok(())
}
