// sparse_block_diag for its most common input: sorted 2-D COO blocks on the
// CPU.
//
// In Python, reading the indices and values of each block takes Paddle ops,
// which is slow when there are many blocks. Python still handles all other
// inputs.

#pragma once

#include "autograd.h"
#include "paddle/phi/api/include/sparse_api.h"
#include "paddle/phi/core/sparse_coo_tensor.h"

namespace {

// The stored entries of one block, and the block's position in the output.
struct Entries {
  const int64_t *rows, *cols;
  Tensor values;
  int64_t top, left;
};

// Returns whether the block's indices are within its bounds, are distinct, and
// are in row-major order.
bool InOrder(const Entries& block, int64_t height, int64_t width) {
  std::pair<int64_t, int64_t> last{0, -1};
  for (int64_t i = 0, count = block.values.numel(); i < count; ++i) {
    const std::pair here{block.rows[i], block.cols[i]};
    if (here <= last || here.second < 0 || here.second >= width) return false;
    last = here;
  }
  return last.first < height;
}

// Returns the entries of `block`, which must be a COO tensor with nnz > 0.
// Returns nullopt if the entries cannot be copied to the output as they are,
// for example because they are not sorted.
std::optional<Entries> EntriesOf(const Tensor& block) {
  // Only the indices may be read directly from the SparseCooTensor. Get the
  // values through Paddle's API, because their offset in that class depends on
  // sizeof(DenseTensor). That size varies with build flags, so it may differ
  // between Paddle and this extension.
  const phi::DenseTensor& where =
      static_cast<const phi::SparseCooTensor&>(*block.impl()).indices();
  if (!where.initialized() || where.dtype() != phi::DataType::INT64 ||
      where.place() != phi::CPUPlace() || where.dims().size() != 2 ||
      where.dims().Get()[0] != 2 || where.strides().Get()[1] != 1) {
    return std::nullopt;
  }
  const auto* rows = static_cast<const int64_t*>(where.data());
  Entries entries{rows, rows + where.strides().Get()[0],
                  paddle::experimental::sparse::values(block)};
  const Tensor& values = entries.values;
  const int64_t* size = block.dims().Get();
  if (!IsReadable(values) || values.dtype() != block.dtype() ||
      values.dims().size() != 1 || values.numel() != where.dims().Get()[1] ||
      !InOrder(entries, size[0], size[1])) {
    return std::nullopt;
  }
  return entries;
}

// Returns the (indices, values, shape) of the block-diagonal COO matrix.
// `inputs` must be a list or tuple of 2-D COO blocks that have one dtype and
// need no gradient. Returns None for any other input, and if no block stores a
// value.
py::object JoinEntries(py::handle inputs) {
  if (!PyList_Check(inputs.ptr()) && !PyTuple_Check(inputs.ptr())) {
    return py::none();
  }
  std::vector<Entries> blocks;
  std::optional<phi::DataType> dtype;
  int64_t height = 0, width = 0, count = 0, size;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(inputs.ptr()); ++i) {
    PyObject* input = PySequence_Fast_GET_ITEM(inputs.ptr(), i);
    if (!paddle::pybind::PyCheckTensor(input)) return py::none();
    const Tensor& t = paddle::pybind::CastPyArg2Tensor(input, 0);
    if (!t.defined() || !t.is_sparse_coo_tensor() || t.dims().size() != 2 ||
        t.dtype() != dtype.value_or(t.dtype()) || NeedsGradient(input)) {
      return py::none();
    }
    dtype = t.dtype();
    if (static_cast<const phi::SparseCooTensor&>(*t.impl()).nnz() > 0) {
      std::optional<Entries> entries = EntriesOf(t);
      if (!entries) return py::none();
      entries->top = height;
      entries->left = width;
      count += entries->values.numel();
      blocks.push_back(std::move(*entries));
    }
    if (__builtin_add_overflow(height, t.dims().Get()[0], &height) ||
        __builtin_add_overflow(width, t.dims().Get()[1], &width)) {
      return py::none();
    }
  }
  if (count == 0 || __builtin_mul_overflow(height, width, &size)) {
    return py::none();
  }
  Tensor where = Make({2, count}, phi::DataType::INT64, [&](char* out, int64_t) {
    auto* row = reinterpret_cast<int64_t*>(out);
    for (const Entries& block : blocks) {
      for (int64_t i = 0, n = block.values.numel(); i < n; ++i, ++row) {
        row[0] = block.top + block.rows[i];
        row[count] = block.left + block.cols[i];
      }
    }
  });
  Tensor values = Make({count}, *dtype, [&](char* out, int64_t) {
    for (const Entries& block : blocks) {
      const Tensor& t = block.values;
      const int64_t item = ItemSize(t);
      CopyRow(out, static_cast<const char*>(t.data()), t.numel(),
              t.strides().Get()[0] * item, item);
      out += t.numel() * item;
    }
  });
  return py::make_tuple(where, values, Shape{height, width});
}

}  // namespace
