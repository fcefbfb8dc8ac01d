//! Gauss–Legendre rules on [0, 1].

use std::f64::consts::PI;
use std::sync::OnceLock;

const SIZES: [usize; 15] = [4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 32, 48, 80, 160];

/// Nodes and weights of the smallest rule on hand with at least `wanted` nodes, or the largest.
pub(super) fn rule(wanted: f64) -> &'static [(f64, f64)] {
    static RULES: [OnceLock<Vec<(f64, f64)>>; SIZES.len()] = [const { OnceLock::new() }; _];
    let index = SIZES.iter().position(|&size| size as f64 >= wanted).unwrap_or(SIZES.len() - 1);
    RULES[index].get_or_init(|| (0..SIZES[index]).map(|k| node(k, SIZES[index])).collect())
}

fn node(k: usize, size: usize) -> (f64, f64) {
    let mut x = (PI * (k as f64 + 0.75) / (size as f64 + 0.5)).cos();
    let mut slope = 1.0;
    for _ in 0..6 {
        let (mut below, mut value) = (1.0, x);
        for degree in (2..=size).map(|degree| degree as f64) {
            let next = ((2.0 * degree - 1.0) * x * value - (degree - 1.0) * below) / degree;
            (below, value) = (value, next);
        }
        slope = size as f64 * (x * value - below) / (x * x - 1.0);
        x -= value / slope;
    }
    ((1.0 - x) / 2.0, 1.0 / ((1.0 - x * x) * slope * slope))
}
