//! Estimates from a stream of unknown length, in bounded memory.
//!
//! Samples are buffered to blocks that end on absolute indices, and a reading never changes the
//! state, so neither the size of the chunks nor the times of reading can change a bit.

mod checkpoint;
mod following;
mod refitting;

use serde::{Deserialize, Serialize};

use super::Status;
use super::fit::FitOptions;
use super::known::Known;
use crate::error::{ensure, positive};
use crate::samples::Stretch;
use crate::{Error, Result, Samples};
use following::Following;
use refitting::Refitting;

/// The most samples held back, 32 MiB of them, even if the stream never switches.
const CAPACITY: usize = 1 << 22;
/// One sample in this many goes into the fingerprint.
const FINGERPRINT_STRIDE: usize = 61;
const SHORTEST_MEMORY: usize = 256;
/// Lengths stay below this, so that adding them cannot overflow.
const LONGEST: usize = usize::MAX / 4;

/// A running estimate of both rates.
///
/// ```
/// use hidden_telegraph::{Known, Model, Online, Status};
///
/// let model = Model::new([20.0, 50.0], [0.0, 1.0], 0.4, 1e-3)?;
/// let mut online = Online::new(Known::of(&model))?;
/// assert_eq!(online.read()?.status, Status::Learning);
/// for chunk in model.simulate(100_000, 1)?.values.chunks(999) {
///     online.update(&chunk)?;
/// }
/// let reading = Online::from_bytes(&online.to_bytes()?)?.read()?;
/// assert!((reading.rates[0] - 20.0).abs() < 4.0 * reading.rates_se[0]);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Online {
    state: State,
    /// The last reading, and the passed and the buffered samples that it was taken from.
    cache: Option<([usize; 2], Reading)>,
}

/// What a checkpoint holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    method: Method,
    /// The samples over which a weight falls by `e`.
    memory: Option<usize>,
    /// The samples before the buffer.
    passed: usize,
    buffer: Vec<f64>,
    fingerprint: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Method {
    Following(Following),
    Refitting(Refitting),
}

/// Where an [`Online`] stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// Whether the rates can be trusted.
    pub status: Status,
    /// Unless the status is `Ok`, the reason.
    pub message: String,
    /// `[λ, μ]`; NaN while learning.
    pub rates: [f64; 2],
    /// Their standard errors.
    pub rates_se: [f64; 2],
    /// The levels: as given, or as last fitted.
    pub levels: [f64; 2],
    /// The noise in each state, likewise.
    pub noise_sd: [f64; 2],
}

impl Reading {
    fn without_rates(status: Status, message: String) -> Self {
        let nan = [f64::NAN; 2];
        Self { status, message, rates: nan, rates_se: nan, levels: nan, noise_sd: nan }
    }
}

impl Online {
    /// The refreshed [`one_step`](crate::one_step) process, for known levels and noise.
    pub fn new(known: Known) -> Result<Self> {
        Ok(Self::by(Method::Following(Following::new(known)?)))
    }

    /// Learns whatever `options` leave open, by giving the stream to [`fit`](crate::fit) in long
    /// windows and pooling the results. Each window is cleaned up and checked as a trace would be.
    pub fn learning(dt: f64, options: FitOptions) -> Result<Self> {
        Ok(Self::by(Method::Refitting(Refitting::new(dt, options)?)))
    }

    fn by(method: Method) -> Self {
        let state = State { method, memory: None, passed: 0, buffer: Vec::new(), fingerprint: 0 };
        Self { state, cache: None }
    }

    /// Follows rates that change: a sample's weight falls by `e` over this `duration`.
    pub fn with_memory(mut self, duration: f64) -> Result<Self> {
        ensure!(self.samples() == 0, Parameter, "the memory must be set before the first sample");
        let memory = ((positive("memory", duration)? / self.dt()).round() as usize).min(LONGEST);
        ensure!(
            memory >= SHORTEST_MEMORY,
            Parameter,
            "memory is a duration of at least {SHORTEST_MEMORY} samples, and {duration} is {memory}"
        );
        self.state.memory = Some(memory);
        Ok(self)
    }

    /// The time between samples.
    pub fn dt(&self) -> f64 {
        match &self.state.method {
            Method::Following(method) => method.known.dt(),
            Method::Refitting(method) => method.dt,
        }
    }

    /// The memory time, if there is one.
    pub fn memory(&self) -> Option<f64> {
        self.state.memory.map(|samples| samples as f64 * self.dt())
    }

    /// The number of samples taken in so far, gaps included.
    pub fn samples(&self) -> usize {
        self.state.passed + self.state.buffer.len()
    }

    /// A checksum of samples from all along the stream, by which to know a recording again.
    #[cfg(feature = "python")]
    pub(crate) fn fingerprint(&self) -> u32 {
        self.state.fingerprint
    }

    /// The fingerprint of a stream once `chunk` has followed its first `seen` samples, whose own
    /// was `before`. That of no samples is zero.
    pub(crate) fn fingerprint_after(before: u32, seen: usize, chunk: &dyn Samples) -> u32 {
        let (mut bytes, mut sample) = (Vec::new(), [0.0]);
        let first = (FINGERPRINT_STRIDE - seen % FINGERPRINT_STRIDE) % FINGERPRINT_STRIDE;
        for index in (first..chunk.len()).step_by(FINGERPRINT_STRIDE) {
            chunk.read(index, &mut sample);
            // A gap has many bit patterns, and no sample is infinite.
            bytes.extend(sample[0].min(f64::INFINITY).to_le_bytes());
        }
        let mut hasher = crc32fast::Hasher::new_with_initial(before);
        hasher.update(&bytes);
        hasher.finalize()
    }

    /// Whether the levels, noise, bounds and all other settings are those of `other`.
    #[cfg(feature = "python")]
    pub(crate) fn has_settings_of(&self, other: &Self) -> bool {
        self.state.memory == other.state.memory
            && match (&self.state.method, &other.state.method) {
                (Method::Following(a), Method::Following(b)) => a.known == b.known,
                (Method::Refitting(a), Method::Refitting(b)) => {
                    (a.dt, a.options) == (b.dt, b.options)
                }
                _ => false,
            }
    }

    /// Takes in the next samples; NaN is a gap.
    ///
    /// A chunk that is refused leaves no trace. After an interrupt, [`samples`](Self::samples)
    /// tells how much of it went in.
    pub fn update(&mut self, chunk: &dyn Samples) -> Result<()> {
        self.state.admit(chunk)?;
        self.state.feed(chunk)
    }

    /// The estimate so far. When the noise is learnt it is renewed each time the stream has grown
    /// by a sixteenth, so that reading often stays cheap.
    pub fn read(&mut self) -> Result<Reading> {
        let State { method, memory, passed, buffer, .. } = &self.state;
        self.read_from(match method {
            Method::Following(_) => buffer.len(),
            Method::Refitting(_) => refitting::renewed_at(buffer.len(), *passed, *memory),
        })
    }

    /// The estimate with the newest samples in it, whatever that costs: for the end of a stream.
    pub fn read_all(&mut self) -> Result<Reading> {
        self.read_from(self.state.buffer.len())
    }

    fn read_from(&mut self, buffered: usize) -> Result<Reading> {
        let State { method, passed, buffer, memory, .. } = &self.state;
        let used = [*passed, buffered];
        if let Some((_, reading)) = self.cache.as_ref().filter(|(at, _)| *at == used) {
            return Ok(reading.clone());
        }
        let reading = match method {
            Method::Following(method) => method.read(&buffer[..buffered], *memory)?,
            Method::Refitting(method) => method.read(&buffer[..buffered], *memory)?,
        };
        self.cache = Some((used, reading.clone()));
        Ok(reading)
    }
}

impl State {
    /// The length of the next block.
    fn due(&self) -> usize {
        match &self.method {
            Method::Following(method) => method.due(),
            Method::Refitting(method) => method.due(self.memory),
        }
    }

    /// Refuses samples that would fail later, when they are already in the buffer.
    fn admit(&self, chunk: &dyn Samples) -> Result<()> {
        let mut farthest = f64::MAX;
        if let (Method::Following(method), false) = (&self.method, chunk.is_empty()) {
            method.known.template.admit(chunk)?;
            farthest = method.known.farthest();
        }
        let mut stray = None;
        chunk.scan(0..chunk.len(), |start, block| {
            if stray.is_none() && block.iter().fold(false, |any, z| any | (z.abs() > farthest)) {
                stray =
                    block.iter().zip(start..).map(|(&z, k)| (k, z)).find(|s| s.1.abs() > farthest);
            }
        })?;
        let Some((index, value)) = stray else { return Ok(()) };
        let what = if value.is_infinite() { "infinite" } else { "too far from both levels" };
        Err(Error::Data(format!(
            "the sample at index {index} of this chunk is {what}; set it to NaN to treat it as a gap"
        )))
    }

    fn feed(&mut self, chunk: &dyn Samples) -> Result<()> {
        let mut start = 0;
        loop {
            let (due, held) = (self.due(), self.buffer.len());
            let part = Stretch { of: chunk, start, len: (due - held).min(chunk.len() - start) };
            start += part.len;
            let fingerprint =
                Online::fingerprint_after(self.fingerprint, self.passed + held, &part);
            // A whole block that is sure to be used up need not be copied.
            if part.len == due && matches!(&self.method, Method::Following(m) if m.has_learnt()) {
                self.method.take(&part, self.memory)?;
                (self.passed, self.fingerprint) = (self.passed + due, fingerprint);
                continue;
            }
            self.fingerprint = fingerprint;
            self.buffer.resize(held + part.len, 0.0);
            part.read(0, &mut self.buffer[held..]);
            if self.buffer.len() < due {
                return Ok(());
            }
            if self.method.take(&self.buffer, self.memory)? {
                self.passed += due;
                self.buffer.clear();
            }
        }
    }

    /// Whether this could have come from [`feed`](Self::feed).
    fn is_valid(&self) -> bool {
        self.memory.is_none_or(|memory| (SHORTEST_MEMORY..=LONGEST).contains(&memory))
            && self.passed <= LONGEST
            && match &self.method {
                Method::Following(method) => method.is_valid(),
                Method::Refitting(method) => method.is_valid(),
            }
            && self.buffer.len() <= self.due()
            && self.admit(&self.buffer).is_ok()
    }
}

impl Method {
    /// Is shown a full block. Returns whether it is used up; if not, a longer one is now due.
    /// On an error nothing changes.
    fn take(&mut self, block: &dyn Samples, memory: Option<usize>) -> Result<bool> {
        match self {
            Self::Following(method) => method.take(block, memory),
            Self::Refitting(method) => method.take(block, memory),
        }
    }
}
