// block_diag and constant padding, for eager CPU tensors. They only move bytes,
// so to them a dtype is just an element size, and each returns None for a call
// that it leaves to Python. The headers are parts of this one translation unit.

#include "block_diag.h"
#include "pad_calls.h"
#include "sparse.h"

PYBIND11_MODULE(blockpad_kernel, m) {
  m.def("join", &Join);
  m.def("join_stack", &JoinStack);
  m.def("join_entries", &JoinEntries);
  m.def("pad", &Pad);
  m.def("pad_last_axes", &PadLastAxes);
  m.def("f_pad", &FPad);
  m.def("connect", &Connect);
}
