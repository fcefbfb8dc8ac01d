//! The function Φ of equation (11), and the condition M(N) of equation (35).

/// Inside this distance from zero the closed forms cancel, and the series is used.
const SERIES_BELOW: f64 = 1.0;
const TERMS: u32 = 20;

/// `Φ(x) = 1/x − (1 − e⁻ˣ)/x²`, which falls from ½ at zero to 0 at infinity.
///
/// The mean of a telegraph signal over `x` correlation times keeps a share `2Φ(x)` of its variance.
///
/// ```
/// use hidden_telegraph::{phi, phi_inverse};
///
/// assert_eq!(phi(0.0), 0.5);
/// assert!((phi_inverse(phi(1.5)) - 1.5).abs() < 1e-14);
/// ```
pub fn phi(x: f64) -> f64 {
    if x.abs() < SERIES_BELOW { tail(x, 2) / 2.0 } else { (1.0 + (-x).exp_m1() / x) / x }
}

/// The derivative of [`phi`], which rises from −⅙ to 0.
pub fn phi_derivative(x: f64) -> f64 {
    if x.abs() < SERIES_BELOW {
        tail(x, 3) / 3.0 - phi(x)
    } else {
        (-(-x).exp_m1() / x - 2.0 * phi(x)) / x
    }
}

/// The `x ≥ 0` at which [`phi`] is `y`, or NaN unless `y` lies from 0 to ½.
pub fn phi_inverse(y: f64) -> f64 {
    if !(0.0..=0.5).contains(&y) {
        return f64::NAN;
    }
    if y < 1e-9 {
        return 1.0 / y.abs() - 1.0;
    }
    // Φ is convex and above 1/(x + 2), so Newton's steps rise to the root from here.
    let mut x = 1.0 / y - 2.0;
    for _ in 0..20 {
        let step = (y - phi(x)) / phi_derivative(x);
        if step <= f64::EPSILON * x {
            break;
        }
        x += step;
    }
    x
}

/// The series of `e⁻ˣ` from the power `first` on, divided by its leading term.
fn tail(x: f64, first: u32) -> f64 {
    (first + 1..first + TERMS).rev().fold(1.0, |rest, k| 1.0 - x / f64::from(k) * rest)
}

/// Whether condition M(N) holds: `lowest_rate · σ² / step² > (2N + 9) / 4`, where `N` is `order`.
///
/// The paper's proof assumes it. It is sufficient only and fails for all but very weak signals, so
/// no estimator here asks for it.
pub fn condition_m(levels: [f64; 2], lowest_rate: f64, sigma: f64, order: u32) -> bool {
    lowest_rate * (sigma / (levels[1] - levels[0])).powi(2) > (2.0 * f64::from(order) + 9.0) / 4.0
}
