// The arithmetic of BlockDiag, for eager CPU tensors of float32 and float64. It
// is an extension of its own, so that a program that only pads never builds it.
// The headers are parts of this one translation unit.

#include "operator/dense.h"
#include "operator/rules.h"
#include "operator/sparse.h"

PYBIND11_MODULE(blockpad_arithmetic, m) {
  m.def("connect", &Connect);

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
