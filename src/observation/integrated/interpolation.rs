//! From values at eight nodes of a panel to a polynomial in each of its cells.
//!
//! The nodes are Chebyshev's, and give a polynomial of degree seven. Over a third of the panel,
//! degree five follows it as closely and is quicker to evaluate.

use std::sync::LazyLock;

use nalgebra::SMatrix;

use crate::simd::*;

/// Cells in a panel, and coefficients in a cell's polynomial, which runs from −½ to ½.
pub(super) const CELLS: usize = 3;
pub(super) const POWERS: usize = 6;

/// In cells from the middle of the panel.
pub(super) static NODES: LazyLock<[f64; LANES]> =
    LazyLock::new(|| chebyshev().map(|node| node * CELLS as f64));

/// For each cell, what each node's value adds to each power's coefficient.
static WEIGHTS: LazyLock<[[[f64; POWERS]; LANES]; CELLS]> = LazyLock::new(|| {
    let distinct = "the nodes are distinct";
    let to_panel = powers::<LANES, LANES>(*NODES).try_inverse().expect(distinct);
    let to_cell = powers::<POWERS, POWERS>(chebyshev()).try_inverse().expect(distinct);
    std::array::from_fn(|cell| {
        let places = chebyshev::<POWERS>().map(|node| node + cell as f64 - (CELLS / 2) as f64);
        (to_cell * (powers::<POWERS, LANES>(places) * to_panel)).into()
    })
});

fn chebyshev<const K: usize>() -> [f64; K] {
    std::array::from_fn(|k| (std::f64::consts::PI * (k as f64 + 0.5) / K as f64).cos() / 2.0)
}

fn powers<const K: usize, const M: usize>(places: [f64; K]) -> SMatrix<f64, K, M> {
    SMatrix::from_fn(|place, power| places[place].powi(power as i32))
}

/// The coefficients in one cell, given a vector for each node with a function in every lane.
#[inline(always)]
pub(super) fn coefficients<S: Simd>(at_nodes: &[V<S>; LANES], cell: usize) -> [V<S>; POWERS] {
    let (weights, mut powers) = (&WEIGHTS[cell], [nothing(at_nodes[0].simd); POWERS]);
    // Differences from one node, since a large log-scale would drown them in rounding.
    powers[0] = at_nodes[0];
    for node in 1..LANES {
        for power in 0..POWERS {
            powers[power] =
                (at_nodes[node] - at_nodes[0]).mul_add(weights[node][power], powers[power]);
        }
    }
    powers
}
