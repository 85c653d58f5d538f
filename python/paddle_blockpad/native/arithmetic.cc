// The extension for BlockDiag's arithmetic on eager CPU tensors of float32 and
// float64. It is separate from kernel.cc so that a program that does not use
// BlockDiag never has to compile it.
//
// The headers contain the implementation, and are compiled as part of this file.

#include "portability.h"  // This must come before any of Paddle's headers.

#include "operator/dense.h"
#include "operator/rules.h"
#include "operator/sparse.h"

PYBIND11_MODULE(blockpad_arithmetic, m) {
  m.def("connect", &Connect);

  py::class_<Arrangement>(m, "Arrangement", py::module_local())
      .def_static("listed", &Arrangement::Listed)
      .def_static("grouped", &Arrangement::Grouped)
      .def_readonly("covers", &Arrangement::covers)
      .def("transposed", &Arrangement::Transposed)
      .def("diagonals", &Arrangement::Diagonals)
      .def("within", &Arrangement::Within)
      .def("with_batch", &Arrangement::WithBatch)
      .def("strips", &Arrangement::Strips)
      .def("packed", &Arrangement::Packed)
      .def("extremes", &Arrangement::Extremes);
  m.def("sizes_of", &SizesOf);
  m.def("fit", &Fit);
  m.def("layout_of", &LayoutOf);
  m.def("times", &Times);
  m.def("copy", &Copy);
  m.def("solve", &Solve);
  m.def("factor", &Factor);
  m.def("substitute", &Substitute);
  m.def("inverse", &Inverse);
  m.def("cholesky", &Cholesky);
  m.def("slogdet", &Slogdet);

  py::class_<Coordinates>(m, "Coordinates", py::module_local())
      .def(py::init<py::handle, int64_t>());
  m.def("sparse_times", &SparseTimes);
  m.def("sampled_product", &SampledProduct);

  m.def("any_trainable", &AnyTrainable);
  m.def("attach", &Attach);
}
