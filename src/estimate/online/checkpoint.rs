//! An [`Online`] as bytes: a magic, a format version, the state in CBOR, and a CRC-32 of all that.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::path::Path;

use super::{CAPACITY, Online, State};
use crate::error::ensure;
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"HTONLINE";
const VERSION: u32 = 1;
/// CBOR spends up to nine bytes on a sample.
const LARGEST: u64 = 10 * CAPACITY as u64;

impl Online {
    /// The whole state, from which [`from_bytes`](Self::from_bytes) goes on to the same bits.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        ciborium::into_writer(&self.state, &mut bytes).map_err(io::Error::other)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Reads a checkpoint, and refuses one that is damaged or of a newer format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let damaged = |how: &str| Error::Data(format!("the checkpoint is damaged: {how}"));
        let Some(rest) = bytes.strip_prefix(MAGIC) else {
            return Err(Error::Data(
                "this is not a hidden-telegraph checkpoint, or its start is damaged".into(),
            ));
        };
        let cut = || damaged("it is cut short");
        let (version, rest) = rest.split_first_chunk().ok_or_else(cut)?;
        let (body, checksum) = rest.split_last_chunk().ok_or_else(cut)?;
        let version = u32::from_le_bytes(*version);
        ensure!(
            version <= VERSION,
            Data,
            "the checkpoint has format version {version}, newer than the version {VERSION} that \
             this hidden-telegraph reads; upgrade it"
        );
        if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]).to_le_bytes() != *checksum {
            return Err(damaged("its checksum does not match"));
        }
        let state = ciborium::from_reader(body).ok().filter(State::is_valid);
        Ok(Self { state: state.ok_or_else(|| damaged("its contents make no sense"))?, cache: None })
    }

    /// Writes a checkpoint. The file at `path` is replaced whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let target = fs::canonicalize(&path).unwrap_or_else(|_| path.as_ref().to_owned());
        let old = fs::metadata(&target).ok();
        let replaceable = old.as_ref().is_none_or(fs::Metadata::is_file);
        ensure!(replaceable, Parameter, "{} is not a regular file", target.display());
        let draft = target.with_file_name(format!(".{:x}.part", RandomState::new().hash_one(0)));
        let bytes = self.to_bytes()?;
        let written = File::create_new(&draft).and_then(|mut file| {
            old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            file.write_all(&bytes)?;
            file.sync_all()?;
            fs::rename(&draft, &target)
        });
        written.inspect_err(|_| drop(fs::remove_file(&draft))).map_err(naming(path.as_ref()))
    }

    /// Reads the checkpoint that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let read = File::open(path).and_then(|file| file.take(LARGEST).read_to_end(&mut bytes));
        read.map_err(naming(path))?;
        Self::from_bytes(&bytes)
            .map_err(|error| Error::Data(format!("{}: {error}", path.display())))
    }
}

fn naming(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display())).into()
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use ciborium::Value;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{FitOptions, Known, Model};

    static TRACE: LazyLock<Vec<f64>> = LazyLock::new(|| model().simulate(3000, 1).unwrap().values);

    fn model() -> Model {
        Model::new([50.0, 80.0], [0.0, 1.0], 0.3, 1e-3).unwrap()
    }

    /// One checkpoint for each stage of each method.
    static CHECKPOINTS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
        let given = Online::new(Known::of(&model()).with_bounds(1.0, 500.0).unwrap()).unwrap();
        let learnt = Online::learning(1e-3, FitOptions::default()).unwrap();
        let fed = |(online, len): (&Online, usize)| {
            let mut online = online.clone().with_memory(2.0).unwrap();
            online.update(&&TRACE[..len]).unwrap();
            online.to_bytes().unwrap()
        };
        [(&given, 3), (&given, 2003), (&learnt, 3), (&learnt, 2003)].map(fed).to_vec()
    });

    fn numbers<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
        match value {
            Value::Array(items) => items.iter_mut().take(3).for_each(|item| numbers(item, found)),
            Value::Map(pairs) => pairs.iter_mut().for_each(|(_, item)| numbers(item, found)),
            Value::Float(_) | Value::Integer(_) => found.push(value),
            _ => {}
        }
    }

    fn sealed(body: &[u8]) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), body].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// What loads must run on without a panic or a hang, and count its samples.
    fn exercise(bytes: &[u8]) {
        if let Ok(mut online) = Online::from_bytes(bytes) {
            let before = online.samples();
            if online.update(&&TRACE[..600]).is_ok() {
                assert_eq!(online.samples(), before + 600);
            }
            drop(online.read());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 600,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_flipped_or_lost_byte_is_refused(kind in 0..4usize, place: usize, flip in 1..=255u8) {
            let mut bytes = CHECKPOINTS[kind].clone();
            let place = place % bytes.len();
            prop_assert!(Online::from_bytes(&bytes).is_ok());
            prop_assert!(Online::from_bytes(&bytes[..place]).is_err());
            bytes[place] ^= flip;
            prop_assert!(Online::from_bytes(&bytes).is_err());
        }

        #[test]
        fn wrong_bytes_under_a_right_checksum_are_safe(kind in 0..4usize, place: usize, byte: u8) {
            let whole = &CHECKPOINTS[kind];
            let mut body = whole[12..whole.len() - 4].to_vec();
            let place = place % body.len().min(700);
            body[place] = byte;
            exercise(&sealed(&body));
        }

        #[test]
        fn wrong_numbers_under_a_right_checksum_are_safe(
            kind in 0..4usize,
            place: usize,
            float in prop::num::f64::ANY,
            whole: u64,
            shift in 0..64u32,
        ) {
            let mut state: Value = ciborium::from_reader(&CHECKPOINTS[kind][12..]).unwrap();
            let mut found = Vec::new();
            numbers(&mut state, &mut found);
            let number = found.swap_remove(place % found.len());
            *number = if number.is_float() { float.into() } else { (whole >> shift).into() };
            let mut body = Vec::new();
            ciborium::into_writer(&state, &mut body).unwrap();
            exercise(&sealed(&body));
        }
    }
}
