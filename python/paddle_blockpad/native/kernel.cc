// block_diag, constant padding and the arithmetic of BlockDiag, for eager CPU
// tensors. The first two only move bytes, so to them a dtype is just an element
// size, and each returns None for a call that it leaves to Python. The headers
// are parts of this one translation unit.

#include "block_diag.h"
#include "operator/dense.h"
#include "operator/rules.h"
#include "operator/sparse.h"
#include "pad_calls.h"
#include "sparse.h"

PYBIND11_MODULE(blockpad_kernel, m) {
  m.def("join", &Join);
  m.def("join_stack", &JoinStack);
  m.def("join_entries", &JoinEntries);
  m.def("pad", &Pad);
  m.def("pad_last_axes", &PadLastAxes);
  m.def("f_pad", &FPad);
  m.def("connect", [](py::object enabled, py::object readable) {
    is_grad_enabled = enabled.release();
    to_readable = readable.release();
  });

  py::class_<Arrangement>(m, "Arrangement", py::module_local())
      .def_static("listed", &Arrangement::Listed)
      .def_static("grouped", &Arrangement::Grouped)
      .def("transposed", &Arrangement::Transposed)
      .def("diagonals", &Arrangement::Diagonals)
      .def("on_diagonal", &Arrangement::OnDiagonal)
      .def("strips", &Arrangement::Strips)
      .def("packed", &Arrangement::Packed)
      .def("extremes", &Arrangement::Extremes)
      .def("is_square", &Arrangement::IsSquare);
  m.def("sizes_of", &SizesOf);
  m.def("fit", &Fit);
  m.def("times", &Times);
  m.def("move", &Move);
  m.def("solve", &Solve);
  m.def("inverse", &Inverse);
  m.def("cholesky", &Cholesky);
  m.def("slogdet", &Slogdet);

  py::class_<Coordinates>(m, "Coordinates", py::module_local())
      .def(py::init<py::handle, int64_t>());
  m.def("sparse_times", &SparseTimes);
  m.def("sampled_product", &SampledProduct);

  m.def("any_trainable", &AnyTrainable);
  m.def("aliases", &Aliases);
  m.def("attach", &Attach);
}
