// Shortcuts for the common calls of the ZeroPad layers and of F.pad.
//
// For a small tensor, checking the arguments in Python takes longer than
// padding. So these functions read the user's arguments directly. They return
// None for any unusual or invalid call, which the Python code in _pad/ then
// handles.

#pragma once

#include <cmath>

#include "pad.h"

namespace {

// Returns the number of (before, after) pairs in `padding`, or -1 if `padding`
// is not a list or tuple of even length.
Py_ssize_t CountPairs(py::handle padding) {
  PyObject* items = padding.ptr();
  if (!PyList_CheckExact(items) && !PyTuple_CheckExact(items)) return -1;
  const Py_ssize_t count = PySequence_Fast_GET_SIZE(items);
  return count % 2 ? -1 : count / 2;
}

// Returns x padded with `value`, or None if Python must handle the call.
// `padding` is a flat list or tuple of ints. Its first pair applies to `axis`,
// the next one to axis + step, and so on. `step` is 1 or -1.
py::object PadPairs(py::handle input, const Tensor& x, py::handle padding,
                    int axis, int step, py::handle value) {
  const int rank = x.dims().size();
  const Py_ssize_t pairs = CountPairs(padding), end = axis + step * pairs;
  if (pairs < 0 || end < -1 || end > rank) return py::none();
  Shape amounts(2 * rank);
  for (Py_ssize_t i = 0; i < 2 * pairs; ++i) {
    PyObject* item = PySequence_Fast_GET_ITEM(padding.ptr(), i);
    int overflow = !PyLong_CheckExact(item);
    const long amount = overflow ? 0 : PyLong_AsLongAndOverflow(item, &overflow);
    if (overflow || amount > INT32_MAX || amount < -INT32_MAX) return py::none();
    amounts[2 * (axis + step * (i / 2)) + i % 2] = amount;
  }

  double number = 0;
  if (PyFloat_CheckExact(value.ptr())) {
    number = PyFloat_AS_DOUBLE(value.ptr());
  } else if (!value.is_none()) {
    int overflow = !PyLong_CheckExact(value.ptr());
    if (!overflow) number = PyLong_AsLongAndOverflow(value.ptr(), &overflow);
    if (overflow) return py::none();
  }
  const auto with = [&](auto fill) {
    return PadTracked(input, x, std::move(amounts), &fill);
  };
  if (number == 0 && !std::signbit(number)) {
    return PadTracked(input, x, std::move(amounts), nullptr);
  }
  const float single = number;
  if (x.dtype() == phi::DataType::FLOAT32) return with(single);
  // Some Paddle releases round the padding value to float32, and others do not.
  // If that rounding would change the value, let the Python code handle the
  // call, because it knows which release is running.
  if (single != number) return py::none();
  if (x.dtype() == phi::DataType::FLOAT64) return with(number);
  if (std::abs(number) > INT32_MAX) return py::none();
  if (x.dtype() == phi::DataType::INT32) return with(int32_t(number));
  if (x.dtype() == phi::DataType::INT64) return with(int64_t(number));
  return py::none();
}

// Pads as a ZeroPad layer does, leaving the last `skipped` axes unpadded. The
// pairs in `padding` apply to the remaining axes, from right to left. For
// example, an NCHW input has skipped = 0, and an NHWC input has skipped = 1. In
// both layouts, the first pair then pads W, and the second pair pads H.
py::object PadLastAxes(py::handle input, py::handle padding, int skipped,
                       py::handle value) {
  const std::optional<Tensor> x = Readable(input);
  if (!x) return py::none();
  const int last = x->dims().size() - 1 - skipped;
  return PadPairs(input, *x, padding, last, -1, value);
}

// Pads as F.pad does in constant mode. This function must assign the pairs in
// `padding` to the same axes as the Python code in _pad/f_pad.py does.
py::object FPad(py::handle input, py::handle padding, py::handle value,
                py::handle format, py::handle from_left) {
  static const char* const kFormats[][2] = {
      {"NCL", "NLC"}, {"NCHW", "NHWC"}, {"NCDHW", "NDHWC"}};
  const std::optional<Tensor> x = Readable(input);
  if (!x || !PyBool_Check(from_left.ptr())) return py::none();
  const int rank = x->dims().size();
  const Py_ssize_t pairs = CountPairs(padding);
  if (pairs == rank && from_left.ptr() == Py_True) {
    // The pairs apply to the axes from left to right.
    return PadPairs(input, *x, padding, 0, 1, value);
  }
  // The pairs apply from right to left. Skip the channel axis if `format` is
  // channels-last and there is exactly one pair for each spatial axis.
  int skipped = 0;
  if (pairs == rank - 2 && 1 <= pairs && pairs <= 3 && !format.is_none()) {
    const auto is = [&](const char* name) {
      return PyUnicode_Check(format.ptr()) &&
             PyUnicode_CompareWithASCIIString(format.ptr(), name) == 0;
    };
    skipped = is(kFormats[pairs - 1][1]);
    if (!skipped && !is(kFormats[pairs - 1][0])) return py::none();
  }
  return PadPairs(input, *x, padding, rank - 1 - skipped, -1, value);
}

}  // namespace
