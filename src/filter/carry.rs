//! What eight segments carry from one tile to the next.

use std::ops::Range;

use super::{Belief, Totals};
use crate::simd::{LANES, Lanes};

#[derive(Clone, Copy)]
pub(super) struct Carry<const N: usize, const P: usize, T = Lanes> {
    pub belief: Belief<N, P, T>,
    /// The likelihood is `exp(log_scale) · mantissa · 2^exponent`, so no sample needs a logarithm.
    pub log_scale: T,
    pub mantissa: T,
    pub exponent: T,
    pub score: [T; P],
    /// The lower triangle.
    pub information: [[T; P]; P],
}

impl<const N: usize, const P: usize, T: Copy> Carry<N, P, T> {
    #[inline(always)]
    pub const fn filled(value: T) -> Self {
        Self {
            belief: Belief { weights: [value; N], slopes: [[value; N]; P] },
            log_scale: value,
            mantissa: value,
            exponent: value,
            score: [value; P],
            information: [[value; P]; P],
        }
    }

    /// Shows `visit` each number here beside its counterpart in `other`.
    #[inline(always)]
    pub fn pair<U>(&mut self, other: &Carry<N, P, U>, visit: impl Fn(&mut T, &U)) {
        visit(&mut self.log_scale, &other.log_scale);
        visit(&mut self.mantissa, &other.mantissa);
        visit(&mut self.exponent, &other.exponent);
        self.belief.pair(&other.belief, &visit);
        for p in 0..P {
            visit(&mut self.score[p], &other.score[p]);
            for q in 0..P {
                if q <= p {
                    visit(&mut self.information[p][q], &other.information[p][q]);
                }
            }
        }
    }
}

impl<const N: usize, const P: usize, T> Belief<N, P, T> {
    #[inline(always)]
    fn pair<U>(&mut self, other: &Belief<N, P, U>, visit: &impl Fn(&mut T, &U)) {
        for i in 0..N {
            visit(&mut self.weights[i], &other.weights[i]);
            for p in 0..P {
                visit(&mut self.slopes[p][i], &other.slopes[p][i]);
            }
        }
    }
}

impl<const N: usize, const P: usize> Belief<N, P, Lanes> {
    pub(super) fn splat(belief: &Belief<N, P>) -> Self {
        let mut all = Carry::filled(Lanes::default()).belief;
        all.pair(belief, &|lanes, &value| *lanes = Lanes([value; LANES]));
        all
    }

    pub(super) fn get(&self, lane: usize) -> Belief<N, P> {
        let mut own = Carry::filled(0.0).belief;
        own.pair(self, &|value, lanes| *value = lanes.0[lane]);
        own
    }

    pub(super) fn set(&mut self, lane: usize, belief: &Belief<N, P>) {
        self.pair(belief, &|lanes, &value| lanes.0[lane] = value);
    }
}

impl<const N: usize, const P: usize> Carry<N, P> {
    /// Forgets every sample, and sets out from `beliefs`.
    pub fn restart(&mut self, beliefs: &Belief<N, P, Lanes>) {
        let zero = Lanes::default();
        (self.log_scale, self.mantissa, self.exponent) = (zero, Lanes([1.0; LANES]), zero);
        (self.belief, self.score, self.information) = (*beliefs, [zero; P], [[zero; P]; P]);
    }

    pub fn get(&self, lane: usize) -> Carry<N, P, f64> {
        let mut own = Carry::filled(0.0);
        own.pair(self, |value, lanes| *value = lanes.0[lane]);
        own
    }

    pub fn set(&mut self, lane: usize, own: &Carry<N, P, f64>) {
        self.pair(own, |lanes, &value| lanes.0[lane] = value);
    }

    pub fn is_finite(&self) -> bool {
        self.log_scale.0.iter().chain(&self.belief.weights[0].0).all(|x| x.is_finite())
    }

    /// The totals of these lanes together.
    #[inline]
    pub fn totals(&self, lanes: Range<usize>) -> Totals<P> {
        let sum = |all: &Lanes| all.0[lanes.clone()].iter().sum::<f64>();
        let mantissa: f64 = self.mantissa.0[lanes.clone()].iter().product();
        let loglik =
            sum(&self.log_scale) + mantissa.ln() + sum(&self.exponent) * std::f64::consts::LN_2;
        let mut totals = Totals { loglik, score: self.score.each_ref().map(sum), ..Totals::ZERO };
        for p in 0..P {
            for q in 0..=p {
                totals.information[p][q] = sum(&self.information[p][q]);
                totals.information[q][p] = totals.information[p][q];
            }
        }
        totals
    }
}
