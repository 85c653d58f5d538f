// block_diag and constant padding for eager CPU tensors, with their autograd.
// They only move bytes, so a dtype is just an element size. Each function
// returns None for a call that it leaves to Python.

#include "block_diag.h"
#include "pad.h"

PYBIND11_MODULE(blockpad_kernel, m) {
  m.def("join", &blockpad::Join);
  m.def("join_stack", &blockpad::JoinStack);
  m.def("pad", &blockpad::Pad);
  m.def("connect", [](py::object is_grad_enabled, py::object to_readable) {
    blockpad::is_grad_enabled = is_grad_enabled.release();
    blockpad::to_readable = to_readable.release();
  });
}
