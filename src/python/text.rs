//! The regular rows of a text file, parsed for `read` on all threads.
//!
//! Python finds the file's layout and reads the lines that are marked irregular, so that comments,
//! footers and error messages are dealt with in one place.

use std::ops::Range;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use super::run;
use crate::error::{ensure, filled};
use crate::{Result, parallel};

/// The bytes in one thread's turn.
const PIECE: usize = 1 << 16;

/// How the rows are written. A blank delimits by its runs.
#[derive(FromPyObject)]
pub(super) struct Format {
    delimiter: u8,
    decimal: u8,
    /// A letter for each column: `n` for numbers, `d` for dates, `u` for units, `t` for other text.
    kinds: Vec<u8>,
    /// The cells that stand for a gap.
    missing: Vec<String>,
}

/// What a line is marked with, unless it is a regular row.
const EMPTY: u8 = 1;
const IRREGULAR: u8 = 2;

/// For each column of dates or units, a cell and a newline for every line.
type Words = Vec<Vec<u8>>;

/// A place in lines that all end in LF, CR or both.
struct Cursor<'a, 'b> {
    text: &'a [u8],
    /// The same bytes with a point as their decimal mark.
    pointed: &'b [u8],
    at: usize,
    format: &'b Format,
}

fn ends_line(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

impl<'a> Cursor<'a, '_> {
    fn is_blank(&self, byte: u8) -> bool {
        byte == b' ' || (byte == b'\t' && self.format.delimiter != b'\t')
    }

    fn ends_cell(&self, byte: u8) -> bool {
        let delimiter = self.format.delimiter;
        byte == delimiter || ends_line(byte) || (delimiter == b' ' && byte == b'\t')
    }

    /// The first place from here whose byte is not to be passed, or else the line's end.
    #[inline(always)]
    fn past(&self, passed: impl Fn(u8) -> bool) -> usize {
        let mut at = self.at;
        while passed(self.text[at]) && !ends_line(self.text[at]) {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn past_separators(&self) -> usize {
        self.past(|byte| byte == self.format.delimiter || self.is_blank(byte))
    }

    fn leave_line(&mut self) {
        let end = self.past(|_| true);
        self.at = end + 1 + usize::from(self.text[end..].starts_with(b"\r\n"));
    }

    /// The next cell. Between delimiters a short row has empty ones; between blanks it may have
    /// slipped sideways, and is refused.
    fn cell(&mut self) -> Option<Range<usize>> {
        self.at = self.past(|byte| self.is_blank(byte));
        let quoted = self.text[self.at] == b'"';
        self.at += usize::from(quoted);
        let start = self.at;
        let end = self.past(|byte| if quoted { byte != b'"' } else { !self.ends_cell(byte) });
        if quoted {
            (self.text[end] == b'"' && self.ends_cell(self.text[end + 1])).then_some(())?;
        } else if start == end && self.format.delimiter == b' ' {
            return None;
        }
        let after = end + usize::from(quoted);
        self.at = after + usize::from(!ends_line(self.text[after]));
        let start = end - self.text[start..end].trim_ascii_start().len();
        Some(start..start + self.text[start..end].trim_ascii_end().len())
    }

    /// Reads the bare numbers that open a line, which are nearly always all of it, into place
    /// `line` of their columns. Returns how many there were.
    #[inline(always)]
    fn bare_numbers(&mut self, line: usize, out: &mut [&mut [f64]]) -> usize {
        let (mut at, mut count) = (self.at, 0);
        for column in out {
            while self.text[at] == b' ' {
                at += 1;
            }
            let Ok((value, len)) = fast_float2::parse_partial(&self.pointed[at..]) else { break };
            match self.text[at + len] {
                end if end == self.format.delimiter => at += len + 1,
                b'\n' | b'\r' => at += len,
                _ => break,
            }
            column[line] = value;
            count += 1;
        }
        self.at = at;
        count
    }

    /// Reads the cells of a regular row after the first `done`, up to the line's end.
    fn other_cells(
        &mut self,
        done: usize,
        line: usize,
        out: &mut [&mut [f64]],
        words: &mut [&'a [u8]],
    ) -> Option<()> {
        let (mut numbers, mut words) = (out[done..].iter_mut(), words.iter_mut());
        for &kind in &self.format.kinds[done..] {
            let place = self.cell()?;
            let (cell, pointed) = (&self.text[place.clone()], &self.pointed[place]);
            let is_gap = || self.format.missing.iter().any(|word| word.as_bytes() == cell);
            match kind {
                b'n' => {
                    let gap = || is_gap().then_some(f64::NAN);
                    numbers.next()?[line] = fast_float2::parse(pointed).ok().or_else(gap)?;
                }
                b'd' if !cell.first()?.is_ascii_digit() => return None,
                b'd' | b'u' => *words.next()? = cell,
                _ => {}
            }
        }
        self.at = self.past_separators();
        ends_line(self.text[self.at]).then_some(())
    }

    /// Whether the line is a comment, or perhaps a row of empty quotes.
    fn is_doubtful(&self) -> bool {
        let rest = &self.text[self.past_separators()..];
        b"#%/!`".contains(&rest[0]) || (self.format.kinds.len() > 1 && rest.starts_with(b"\"\""))
    }

    fn read(mut self, marks: &mut [u8], out: &mut [&mut [f64]]) -> Words {
        let Format { delimiter, decimal, kinds, .. } = self.format;
        let bare = kinds.iter().take_while(|&&kind| kind == b'n' && delimiter != decimal).count();
        let kept = kinds.iter().filter(|kind| b"du".contains(kind)).count();
        let mut columns = vec![Vec::new(); kept];
        let mut words = vec![&self.text[..0]; kept];
        for (line, mark) in marks.iter_mut().enumerate() {
            let done = self.bare_numbers(line, &mut out[..bare]);
            if done == kinds.len() && ends_line(self.text[self.at]) {
                self.leave_line();
                continue;
            }
            if done == 0 && ends_line(self.text[self.past_separators()]) {
                *mark = EMPTY;
            } else if (done == 0 && self.is_doubtful())
                || self.other_cells(done, line, out, &mut words).is_none()
            {
                *mark = IRREGULAR;
            }
            self.leave_line();
            for (column, word) in columns.iter_mut().zip(&mut words) {
                column.extend_from_slice(std::mem::take(word));
                column.push(b'\n');
            }
        }
        columns
    }
}

/// Whole lines, cut into pieces of whole lines.
fn pieces(mut text: &[u8]) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let least = PIECE.min(text.len() - 1);
        let end = least + text[least..].iter().take_while(|&&byte| !ends_line(byte)).count();
        let (piece, rest) = text.split_at(end + 1 + usize::from(text[end..].starts_with(b"\r\n")));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

fn count_lines(piece: &[u8]) -> usize {
    // Sums that fit a byte, with no branches, are taken a vector at a time.
    let is_end = |(&a, &b): (&u8, &u8)| u8::from((a == b'\n') | ((a == b'\r') & (b != b'\n')));
    let pairs = piece.chunks(224).zip(piece[1..].chunks(224));
    1 + pairs.map(|(a, b)| usize::from(a.iter().zip(b).map(is_end).sum::<u8>())).sum::<usize>()
}

fn read_piece(
    text: &[u8],
    marks: &mut [u8],
    out: &mut [&mut [f64]],
    format: &Format,
) -> Result<Words> {
    let mut copy = filled(0, if format.decimal == b'.' { 0 } else { text.len() })?;
    for (to, &byte) in copy.iter_mut().zip(text) {
        // Exchanges commas and points.
        *to = if byte | 2 == b'.' { byte ^ 2 } else { byte };
    }
    let pointed = if copy.is_empty() { text } else { &copy };
    Ok(Cursor { text, pointed, at: 0, format }.read(marks, out))
}

/// A mark for each line, and an array for each column of numbers.
type Room<'py> = (PyReadwriteArray1<'py, u8>, Vec<PyReadwriteArray1<'py, f64>>);

/// Parses whole lines straight into the arrays that `room(lines)` gives, in which every line has a
/// place. Returns the words of each piece.
#[pyfunction]
pub(super) fn parse_rows<'py>(
    text: PyReadonlyArray1<'py, u8>,
    format: Format,
    room: Bound<'py, PyAny>,
    threads: usize,
) -> PyResult<Vec<Vec<Bound<'py, PyArray1<u8>>>>> {
    let (py, text) = (room.py(), text.as_slice()?);
    let (pieces, counts) = run(py, threads, || {
        ensure!(text.last().is_none_or(|&byte| ends_line(byte)), Parameter, "a line has no end");
        let pieces = pieces(text);
        let counts = parallel::map(pieces.iter(), text.len() / 16, |p| Ok(count_lines(p)))?;
        Ok((pieces, counts))
    })?;
    let total: usize = counts.iter().sum();
    let (mut marks, mut arrays): Room<'py> = room.call1((total,))?.extract()?;
    let columns = arrays.iter_mut().map(|array| Ok(array.as_slice_mut()?));
    let (mut marks, mut columns) = (marks.as_slice_mut()?, columns.collect::<PyResult<Vec<_>>>()?);
    let words = run(py, threads, || {
        let fits = marks.len() == total && columns.iter().all(|column| column.len() == total);
        ensure!(fits, Parameter, "the room does not fit the lines");
        let jobs = pieces.into_iter().zip(counts).map(|(piece, count)| {
            let out = columns.iter_mut().filter_map(|column| column.split_off_mut(..count));
            (piece, marks.split_off_mut(..count).unwrap_or_default(), out.collect::<Vec<_>>())
        });
        parallel::map(jobs, text.len() / 4, |(piece, marks, mut out)| {
            read_piece(piece, marks, &mut out, &format)
        })
    })?;
    let handed_over = |words: Words| words.into_iter().map(|w| w.into_pyarray(py)).collect();
    Ok(words.into_iter().map(handed_over).collect())
}
