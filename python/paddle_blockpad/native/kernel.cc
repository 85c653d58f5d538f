// block_diag for eager CPU tensors, and its adjoint. Both only move bytes, so
// a dtype is just an element size. Gradients are recorded in Python.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "paddle/common/ddim.h"
#include "paddle/extension.h"

namespace py = pybind11;

namespace {

using paddle::Tensor;
using Shape = std::vector<int64_t>;

constexpr int64_t kHugePagesFrom = int64_t{4} << 20;
constexpr int64_t kReleaseGilFrom = int64_t{64} << 10;

// A strided matrix. Steps are in bytes, and may be zero or negative.
struct Matrix {
  const char* data;
  int64_t rows, cols, row_step, col_step;
};

[[noreturn]] void TooLarge() {
  throw py::value_error(
      "The output of block_diag would take more than 2**63 bytes.");
}

int64_t Add(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) TooLarge();
  return a;
}

int64_t Multiply(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) TooLarge();
  return a;
}

int64_t Product(const Shape& shape, int64_t product) {
  for (int64_t size : shape) product = Multiply(product, size);
  return product;
}

int64_t ItemSize(const Tensor& t) { return phi::SizeOf(t.dtype()); }

// The tensor in `object`, if its memory can be read here. The pybind11 caster
// is not used, since it also changes Paddle's process-wide operator mode.
std::optional<Tensor> Readable(py::handle object) {
  if (!paddle::pybind::PyCheckTensor(object.ptr())) return std::nullopt;
  const Tensor& t = paddle::pybind::CastPyArg2Tensor(object.ptr(), 0);
  if (!t.defined() || !t.is_dense_tensor() || !t.initialized() || !t.is_cpu()) {
    return std::nullopt;
  }
  return t;
}

// The last two axes of t, at one flat index of the axes before them.
Matrix MatrixOf(const Tensor& t, int64_t index) {
  // DDim::operator[] does not link on Paddle 2.6; Get() is inline.
  const int rank = t.dims().size();
  const int64_t* dims = t.dims().Get();
  const int64_t* strides = t.strides().Get();
  const int64_t item = ItemSize(t);
  Matrix m{nullptr, 1, 1, 0, item};
  if (rank >= 1) m.cols = dims[rank - 1];
  if (rank >= 2) m.rows = dims[rank - 2];
  if (t.numel() == 0) return m;
  if (rank >= 1) m.col_step = strides[rank - 1] * item;
  if (rank >= 2) m.row_step = strides[rank - 2] * item;
  m.data = static_cast<const char*>(t.data());
  for (int axis = rank - 3; axis >= 0; --axis) {
    m.data += index % dims[axis] * strides[axis] * item;
    index /= dims[axis];
  }
  return m;
}

template <int64_t kItem>
void CopyStrided(char* to, const char* from, int64_t count, int64_t step) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * kItem, from + i * step, kItem);
  }
}

void CopyRow(char* to, const Matrix& m, int64_t row, int64_t item) {
  const char* from = m.data + row * m.row_step;
  if (m.col_step == item) {
    std::memcpy(to, from, m.cols * item);
    return;
  }
  switch (item) {
    case 1: return CopyStrided<1>(to, from, m.cols, m.col_step);
    case 2: return CopyStrided<2>(to, from, m.cols, m.col_step);
    case 4: return CopyStrided<4>(to, from, m.cols, m.col_step);
    case 8: return CopyStrided<8>(to, from, m.cols, m.col_step);
    default: return CopyStrided<16>(to, from, m.cols, m.col_step);
  }
}

// Page faults are most of the time that a large, fresh output takes. With
// huge pages there is one for each 2 MB instead of each 4 KB.
void AdviseHugePages(char* data, int64_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < kHugePagesFrom) return;
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t skip = -reinterpret_cast<uintptr_t>(data) % page;
  madvise(data + skip, (bytes - skip) / page * page, MADV_HUGEPAGE);
#endif
}

// A new tensor like `like`, whose bytes `fill` writes.
template <typename Fill>
Tensor Make(const Shape& shape, const Tensor& like, Fill fill) {
  const int64_t bytes = Product(shape, ItemSize(like));
  Tensor out = paddle::empty(shape, like.dtype(), paddle::CPUPlace());
  char* data = static_cast<char*>(out.data());
  std::optional<py::gil_scoped_release> unlocked;
  if (bytes >= kReleaseGilFrom) unlocked.emplace();
  AdviseHugePages(data, bytes);
  fill(data);
  return out;
}

// Writes each byte of one output matrix once, in order: the zeros between two
// rows' values are one run.
void WriteDiagonal(char* out, const std::vector<Matrix>& blocks, int64_t width,
                   int64_t item) {
  int64_t written = 0, row = 0, left = 0;
  for (const Matrix& m : blocks) {
    for (int64_t r = 0; r < m.rows && m.cols > 0; ++r) {
      const int64_t start = ((row + r) * width + left) * item;
      std::memset(out + written, 0, start - written);
      CopyRow(out + start, m, r, item);
      written = start + m.cols * item;
    }
    row += m.rows;
    left += m.cols;
  }
  std::memset(out + written, 0, row * width * item - written);
}

// The output, or None if it is empty. `matrices(i)` gives the blocks at flat
// batch index i.
template <typename Matrices>
py::object Place(Shape shape, const Tensor& like, Matrices matrices) {
  const int64_t count = Product(shape, 1), item = ItemSize(like);
  if (count == 0) return py::none();
  const std::vector<Matrix> first = matrices(0);
  int64_t height = 0, width = 0;
  for (const Matrix& m : first) {
    height = Add(height, m.rows);
    width = Add(width, m.cols);
  }
  if (height == 0 || width == 0) return py::none();
  shape.insert(shape.end(), {height, width});
  return py::cast(Make(shape, like, [&](char* out) {
    WriteDiagonal(out, first, width, item);
    for (int64_t i = 1; i < count; ++i) {
      WriteDiagonal(out + i * height * width * item, matrices(i), width, item);
    }
  }));
}

Shape BatchOf(const Tensor& t) {
  const int64_t* dims = t.dims().Get();
  return Shape(dims, dims + std::max(t.dims().size() - 2, 0));
}

// Joins a list or tuple of blocks with one dtype and one batch shape. None
// means that the call is not for this kernel, and nothing was done. With
// `plain`, the blocks are the caller's own, unchecked: a batch or a need for
// gradients is then not for this kernel either.
py::object Join(py::handle inputs, bool plain) {
  if (!PyList_Check(inputs.ptr()) && !PyTuple_Check(inputs.ptr())) {
    return py::none();
  }
  static PyObject* stop_gradient = PyUnicode_InternFromString("stop_gradient");
  std::vector<Tensor> blocks;
  blocks.reserve(PySequence_Fast_GET_SIZE(inputs.ptr()));
  Shape batch;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(inputs.ptr()); ++i) {
    const py::handle input = PySequence_Fast_GET_ITEM(inputs.ptr(), i);
    std::optional<Tensor> block = Readable(input);
    if (!block) return py::none();
    blocks.push_back(std::move(*block));
    const Tensor& t = blocks.back();
    if (t.dtype() != blocks[0].dtype()) return py::none();
    if (i == 0 && !plain) batch = BatchOf(t);
    if (BatchOf(t) != batch) return py::none();
    if (plain && py::getattr(input, stop_gradient).ptr() != Py_True) {
      return py::none();
    }
  }
  if (blocks.empty()) return py::none();
  return Place(batch, blocks[0], [&](int64_t index) {
    std::vector<Matrix> matrices;
    matrices.reserve(blocks.size());
    for (const Tensor& t : blocks) matrices.push_back(MatrixOf(t, index));
    return matrices;
  });
}

// The same for the n blocks of one (n, h, w) tensor.
py::object JoinStack(py::handle input) {
  const std::optional<Tensor> readable = Readable(input);
  if (!readable) return py::none();
  const Tensor& stack = *readable;
  if (stack.dims().size() != 3 || stack.numel() == 0) return py::none();
  const Shape shape = stack.shape();
  Product({shape[0], shape[0], shape[1], shape[2]}, ItemSize(stack));
  return Place({}, stack, [&](int64_t) {
    std::vector<Matrix> matrices;
    matrices.reserve(shape[0]);
    for (int64_t i = 0; i < shape[0]; ++i) {
      matrices.push_back(MatrixOf(stack, i));
    }
    return matrices;
  });
}

// Copies out of `grad` the windows of the `wanted` blocks, whose sizes are the
// last two of each shape. None if a block is empty or grad is not readable.
py::object Cut(py::handle input, const std::vector<Shape>& shapes,
               const std::vector<size_t>& wanted) {
  const std::optional<Tensor> readable = Readable(input);
  if (!readable || readable->numel() == 0) return py::none();
  const Tensor& grad = *readable;
  const Shape batch = BatchOf(grad);
  const Matrix whole = MatrixOf(grad, 0);
  Shape tops{0}, lefts{0};
  for (const Shape& shape : shapes) {
    if (shape.size() != batch.size() + 2) {
      throw py::value_error("The gradient's rank differs from the output's.");
    }
    if (shape.end()[-2] <= 0 || shape.back() <= 0) return py::none();
    tops.push_back(Add(tops.back(), shape.end()[-2]));
    lefts.push_back(Add(lefts.back(), shape.back()));
  }
  if (tops.back() != whole.rows || lefts.back() != whole.cols) {
    throw py::value_error("The gradient's shape differs from the output's.");
  }
  const int64_t count = Product(batch, 1), item = ItemSize(grad);
  py::list parts;
  for (size_t i : wanted) {
    Shape shape = batch;
    const int64_t rows = shapes.at(i).end()[-2], cols = shapes[i].back();
    shape.insert(shape.end(), {rows, cols});
    parts.append(Make(shape, grad, [&](char* out) {
      for (int64_t index = 0; index < count; ++index) {
        Matrix window = MatrixOf(grad, index);
        window.data += tops[i] * window.row_step + lefts[i] * window.col_step;
        window.cols = cols;
        for (int64_t r = 0; r < rows; ++r, out += cols * item) {
          CopyRow(out, window, r, item);
        }
      }
    }));
  }
  return std::move(parts);
}

}  // namespace

PYBIND11_MODULE(blockpad_kernel, m) {
  m.def("join", &Join);
  m.def("join_stack", &JoinStack);
  m.def("cut", &Cut);
}
