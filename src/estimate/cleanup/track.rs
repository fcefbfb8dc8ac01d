//! A slowly varying quantity, smoothed as much as predicts it best.

use serde::{Deserialize, Serialize};

/// The narrowest window reaches this many bins to each side.
const NARROWEST: usize = 4;
/// A wider window is preferred unless it predicts worse by this share.
const PATIENCE: f64 = 0.02;
/// The most bins of a trace; running sums over more would lose their digits.
pub(crate) const MAX_BINS: usize = 1 << 16;

/// The mean of `K` numbers over a bin, and the share of the bin that was seen.
pub(crate) type Bin<const K: usize> = ([f64; K], f64);

/// `K` piecewise linear functions of the sample index, with a knot at every `spacing` samples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Track<const K: usize> {
    spacing: usize,
    /// `K` values for each knot. There are at least two knots.
    knots: Vec<f64>,
}

impl<const K: usize> Track<K> {
    pub fn constant(values: [f64; K]) -> Self {
        Self { spacing: usize::MAX / 4, knots: [values; 2].concat() }
    }

    /// From `K` values for each knot.
    pub fn through(knots: Vec<f64>, spacing: usize) -> Self {
        Self { spacing, knots }
    }

    /// The [`local_lines`](Self::local_lines) that best predict consecutive bins of `spacing` samples.
    pub fn smooth(bins: &[Bin<K>], spacing: usize) -> Self {
        let sums = Sums::new(bins);
        let error = |reach: Option<usize>| {
            let miss = |(b, (values, weight)): (usize, &Bin<K>)| {
                // Neighbours share errors with a bin, so they are left out with it.
                let others = sums.within(b, reach.unwrap_or(bins.len())).less(&sums.within(b, 1));
                let guess = others.line_at(b as f64, reach.is_some());
                weight * (0..K).map(|k| (values[k] - guess[k]).powi(2)).sum::<f64>()
            };
            bins.iter().enumerate().map(miss).sum::<f64>()
        };
        let mut best = (None, error(None));
        let mut reach = bins.len();
        while reach >= NARROWEST && bins.len() >= 2 * NARROWEST {
            let error = error(Some(reach));
            if error < (1.0 - PATIENCE - 4.0 / bins.len() as f64).max(0.5) * best.1 {
                best = (Some(reach), error);
            }
            reach = reach * 2 / 3;
        }
        Self::local_lines(bins, spacing, best.0)
    }

    /// Straight lines through `reach` bins on each side of every knot, or one constant.
    pub(super) fn local_lines(bins: &[Bin<K>], spacing: usize, reach: Option<usize>) -> Self {
        let sums = Sums::new(bins);
        let Some(reach) = reach else {
            return Self::constant(sums.within(0, bins.len()).line_at(0.0, false));
        };
        let mut knots = Vec::with_capacity(K * (bins.len() + 1));
        let mut last = sums.within(0, bins.len()).line_at(0.0, false);
        for knot in 0..=bins.len() {
            // Knots lie between bins. Across a long gap the last value holds.
            let near = sums.between(knot.saturating_sub(reach), knot + reach);
            if near.weight > 1e-3 {
                last = near.line_at(knot as f64 - 0.5, true);
            }
            knots.extend(last);
        }
        Self { spacing, knots }
    }

    pub fn spacing(&self) -> usize {
        self.spacing
    }

    pub fn is_constant(&self) -> bool {
        self.knots.len() == 2 * K && self.knots[..K] == self.knots[K..]
    }

    pub fn knots(&self) -> &[[f64; K]] {
        self.knots.as_chunks().0
    }

    pub fn variance_about(&self, centre: f64) -> f64 {
        self.knots.iter().map(|knot| (knot - centre).powi(2)).sum::<f64>() / self.knots.len() as f64
    }

    pub fn shift(&mut self, by: f64) {
        self.knots.iter_mut().for_each(|value| *value += by);
    }

    /// Shows `visit` each straight piece of `out`, which begins at sample `start`: its first
    /// sample's index, the values there, and their change per sample.
    pub fn pieces(
        &self,
        mut start: usize,
        mut out: &mut [f64],
        mut visit: impl FnMut(usize, [f64; K], [f64; K], &mut [f64]),
    ) {
        let (knots, spacing) = (self.knots(), self.spacing.max(1));
        let Some(last) = knots.last() else { return };
        while !out.is_empty() {
            let (knot, into) = (start / spacing, start % spacing);
            let (from, to) = (knots.get(knot).unwrap_or(last), knots.get(knot + 1).unwrap_or(last));
            let slopes: [f64; K] = std::array::from_fn(|k| (to[k] - from[k]) / spacing as f64);
            let values = std::array::from_fn(|k| from[k] + slopes[k] * into as f64);
            let (piece, rest) = out.split_at_mut(out.len().min(spacing - into));
            visit(start, values, slopes, piece);
            (start, out) = (start + piece.len(), rest);
        }
    }
}

/// What a weighted straight line needs.
#[derive(Clone, Copy)]
struct Moments<const K: usize> {
    weight: f64,
    places: [f64; 2],
    values: [f64; K],
    products: [f64; K],
}

impl<const K: usize> Moments<K> {
    fn less(&self, other: &Self) -> Self {
        Self {
            weight: self.weight - other.weight,
            places: [0, 1].map(|k| self.places[k] - other.places[k]),
            values: std::array::from_fn(|k| self.values[k] - other.values[k]),
            products: std::array::from_fn(|k| self.products[k] - other.products[k]),
        }
    }

    fn line_at(&self, place: f64, sloped: bool) -> [f64; K] {
        let share = self.weight.max(1e-6).recip();
        let centre = self.places[0] * share;
        // The ridge keeps a lone bin from setting a slope.
        let spread = (self.places[1] - centre * self.places[0]).max(0.0) + 0.1;
        let lever = if sloped { (place - centre) / spread } else { 0.0 };
        std::array::from_fn(|k| {
            self.values[k] * share + lever * (self.products[k] - centre * self.values[k])
        })
    }
}

/// The moments of the bins before each place.
struct Sums<const K: usize>(Vec<Moments<K>>);

impl<const K: usize> Sums<K> {
    fn new(bins: &[Bin<K>]) -> Self {
        let mut sum =
            Moments { weight: 0.0, places: [0.0; 2], values: [0.0; K], products: [0.0; K] };
        let mut sums = vec![sum];
        for (place, &(values, weight)) in bins.iter().enumerate() {
            let place = place as f64;
            sum.weight += weight;
            sum.places = [sum.places[0] + weight * place, sum.places[1] + weight * place * place];
            for k in 0..K {
                sum.values[k] += weight * values[k];
                sum.products[k] += weight * values[k] * place;
            }
            sums.push(sum);
        }
        Self(sums)
    }

    fn between(&self, from: usize, to: usize) -> Moments<K> {
        self.0[to.min(self.0.len() - 1)].less(&self.0[from])
    }

    fn within(&self, bin: usize, reach: usize) -> Moments<K> {
        self.between(bin.saturating_sub(reach), bin + reach + 1)
    }
}
