//! The regular rows of a text file, parsed for `read`.
//!
//! Python finds the file's layout, and reads any block that is refused here cell by cell, so that
//! comments, footers and error messages are dealt with in one place.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// What is kept of a column.
enum Column {
    Numbers(Vec<f64>),
    /// The cells, each ended by a newline.
    Dates(Vec<u8>),
    Ignored,
}

/// Lines that end in `\n`, and how their cells are written. A blank delimits by its runs.
struct Cells<'a> {
    rest: &'a [u8],
    delimiter: u8,
    decimal: u8,
    missing: &'a [String],
    scratch: Vec<u8>,
}

impl<'a> Cells<'a> {
    fn is_blank(&self, byte: u8) -> bool {
        byte == b' ' || (byte == b'\t' && self.delimiter != b'\t')
    }

    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || (self.delimiter == b' ' && byte == b'\t')
    }

    fn skip_blanks(&mut self) {
        while self.rest.first().is_some_and(|&byte| self.is_blank(byte)) {
            self.rest = &self.rest[1..];
        }
    }

    /// Moves past `len` bytes and the delimiter after them, but never past the line's end.
    fn advance(&mut self, len: usize) {
        self.rest = &self.rest[len + usize::from(self.rest[len] != b'\n')..];
    }

    /// The next cell. Between delimiters a short row has empty ones; between blanks it may have
    /// slipped sideways, and is refused.
    fn text(&mut self) -> Option<&'a [u8]> {
        self.skip_blanks();
        let rest = self.rest;
        let (cell, len) = if *rest.first()? == b'"' {
            let close = 1 + rest[1..].iter().position(|byte| b"\"\n".contains(byte))?;
            (rest[close] == b'"' && self.ends_cell(*rest.get(close + 1)?)).then_some(())?;
            (&rest[1..close], close + 1)
        } else {
            let len = rest.iter().position(|&byte| self.ends_cell(byte))?;
            (&rest[..len], len)
        };
        self.advance(len);
        (len > 0 || self.delimiter != b' ').then_some(cell.trim_ascii())
    }

    #[inline]
    fn number(&mut self) -> Option<f64> {
        self.skip_blanks();
        if self.decimal == b'.'
            && let Ok((value, len)) = fast_float2::parse_partial(self.rest)
            && self.ends_cell(*self.rest.get(len)?)
        {
            self.advance(len);
            return Some(value);
        }
        let (cell, decimal) = (self.text()?, self.decimal);
        self.scratch.clear();
        self.scratch.extend(cell.iter().map(|&byte| match byte {
            _ if byte == decimal => b'.',
            b'.' => b'?',
            _ => byte,
        }));
        let gap = || self.missing.iter().any(|word| word.as_bytes() == cell).then_some(f64::NAN);
        fast_float2::parse(&self.scratch).ok().or_else(gap)
    }

    /// Appends every row to the columns, and counts the lines.
    fn read_into(mut self, columns: &mut [Column]) -> Option<usize> {
        let mut lines = 0;
        while !self.rest.is_empty() {
            self.skip_blanks();
            let filled = |&byte: &u8| byte != self.delimiter && !self.is_blank(byte);
            let opening = &self.rest[self.rest.iter().position(filled)?..];
            // A comment, or perhaps a row of empty quotes.
            if b"#%/!`".contains(&opening[0]) || (columns.len() > 1 && opening.starts_with(b"\"\""))
            {
                return None;
            }
            let empty = opening[0] == b'\n';
            for column in columns.iter_mut().filter(|_| !empty) {
                match column {
                    Column::Numbers(values) => values.push(self.number()?),
                    Column::Dates(cells) => {
                        let cell = self.text().filter(|cell| opens_with_digit(cell))?;
                        cells.extend_from_slice(cell);
                        cells.push(b'\n');
                    }
                    Column::Ignored => _ = self.text()?,
                }
            }
            while *self.rest.first()? == self.delimiter || self.is_blank(self.rest[0]) {
                self.rest = &self.rest[1..];
            }
            self.rest = self.rest.strip_prefix(b"\n")?;
            lines += 1;
        }
        Some(lines)
    }
}

fn opens_with_digit(cell: &[u8]) -> bool {
    cell.first().is_some_and(u8::is_ascii_digit)
}

/// The number of lines and, by its kind, an array, bytes or `None` for each column; or `None` if
/// any line is not a regular row.
#[pyfunction]
pub(super) fn parse_rows<'py>(
    py: Python<'py>,
    text: &[u8],
    delimiter: u8,
    decimal: u8,
    kinds: Vec<String>,
    missing: Vec<String>,
) -> Option<(usize, Vec<Option<Bound<'py, PyAny>>>)> {
    let column = |kind: &String| match kind.as_str() {
        "number" => Column::Numbers(Vec::with_capacity(text.len() / (6 * kinds.len()))),
        "date" => Column::Dates(Vec::new()),
        _ => Column::Ignored,
    };
    let mut columns: Vec<_> = kinds.iter().map(column).collect();
    let cells = Cells { rest: text, delimiter, decimal, missing: &missing, scratch: Vec::new() };
    let lines = py.detach(|| cells.read_into(&mut columns))?;
    let handed_over = columns.into_iter().map(|column| match column {
        Column::Numbers(values) => Some(values.into_pyarray(py).into_any()),
        Column::Dates(cells) => Some(PyBytes::new(py, &cells).into_any()),
        Column::Ignored => None,
    });
    Some((lines, handed_over.collect()))
}
