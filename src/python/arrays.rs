//! NumPy arrays as [`Samples`], read where they lie.

use numpy::ndarray::{ArrayView1, Axis, Slice};
use numpy::{Element, PyReadonlyArray1};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::Samples;
use crate::samples::Number;

/// A borrowed one-dimensional array of any common type, as `_arrays.as_samples` returns it.
pub(super) struct Array<'py>(Box<dyn Lend + 'py>);

impl Array<'_> {
    /// A view that can cross into code that runs without the GIL.
    pub fn samples(&self) -> Box<dyn Samples + Send + '_> {
        self.0.lend()
    }
}

trait Lend {
    fn lend(&self) -> Box<dyn Samples + Send + '_>;
}

impl<T: Number + Element> Lend for PyReadonlyArray1<'_, T> {
    fn lend(&self) -> Box<dyn Samples + Send + '_> {
        let view = self.as_array();
        match view.to_slice() {
            Some(slice) => Box::new(slice),
            None => Box::new(Strided(view)),
        }
    }
}

impl<'py> FromPyObject<'_, 'py> for Array<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        macro_rules! first_match {
            ($($type:ty),*) => {$(
                if let Ok(array) = object.extract::<PyReadonlyArray1<'py, $type>>() {
                    return Ok(Self(Box::new(array)));
                }
            )*};
        }
        first_match!(f64, f32, i16, u16, u8, i8, i32, u32, i64, u64);
        Err(PyTypeError::new_err("expected a one-dimensional array of real numbers"))
    }
}

struct Strided<'a, T>(ArrayView1<'a, T>);

impl<T: Number> Samples for Strided<'_, T> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        let block = self.0.slice_axis(Axis(0), Slice::from(start..start + out.len()));
        for (index, out) in out.iter_mut().enumerate() {
            *out = block[index].to_f64();
        }
    }
}
