// block_diag and constant padding for eager CPU tensors, with their autograd.
// They only move bytes, so a dtype is just an element size. Each function
// returns None for a call that it leaves to Python. The headers are parts of
// this one translation unit.

#include "block_diag.h"
#include "pad.h"
#include "sparse.h"

PYBIND11_MODULE(blockpad_kernel, m) {
  m.def("join", &Join);
  m.def("join_stack", &JoinStack);
  m.def("join_entries", &JoinEntries);
  m.def("pad", &Pad);
  m.def("pad_last_axes", &PadLastAxes);
  m.def("connect", [](py::object enabled, py::object readable) {
    is_grad_enabled = enabled.release();
    to_readable = readable.release();
  });
}
