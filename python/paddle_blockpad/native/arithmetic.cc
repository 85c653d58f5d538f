// The C++ extension that does BlockDiag's arithmetic, on eager CPU tensors of
// float32 and float64. It is separate from the package's other extension, so
// that a program that only pads never has to compile it.
//
// The headers in operator/ turn Paddle tensors into pointers, sizes and
// strides. The headers in arithmetic/ compute on those. All are compiled as
// part of this one translation unit.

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
      .def("in_one_matrix", &Arrangement::InOneMatrix)
      .def("strips", &Arrangement::Strips)
      .def("packed", &Arrangement::Packed)
      .def("widest", &Arrangement::Widest);
  m.attr("LARGEST_TINY") = arithmetic::TinyFactors<float>::kLargest;
  m.def("sizes_of", &SizesOf);
  m.def("largest_block", &LargestBlock);
  m.def("as_target", &AsTarget);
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
