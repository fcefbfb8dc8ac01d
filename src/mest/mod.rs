//! M-estimates for mixing time series. Nothing here knows about telegraphs.

pub(crate) mod newton;
