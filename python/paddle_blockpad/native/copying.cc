// The extension for block_diag and constant padding of eager CPU tensors.
//
// These functions only copy bytes, so all they need to know about a dtype is
// its element size. A function returns None for a call that it does not handle,
// and the Python code then handles that call.
//
// The headers contain the implementation, and are compiled as part of this file.

#include "portability.h"  // This must come before any of Paddle's headers.

#include "block_diag.h"
#include "pad_calls.h"
#include "sparse.h"

PYBIND11_MODULE(blockpad_copying, m) {
  m.def("join", &Join);
  m.def("join_stack", &JoinStack);
  m.def("join_entries", &JoinEntries);
  m.def("pad", &Pad);
  m.def("pad_last_axes", &PadLastAxes);
  m.def("f_pad", &FPad);
  m.def("connect", &Connect);
}
