// block_diag, its adjoint, and zero padding, for eager CPU tensors. They only
// move bytes, so a dtype is just an element size. Gradients are recorded in
// Python. Each function returns None for a call that it leaves to Python.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "paddle/common/ddim.h"
#include "paddle/extension.h"
#include "paddle/phi/core/dense_tensor.h"

namespace py = pybind11;

namespace {

using paddle::Tensor;
using Shape = std::vector<int64_t>;

constexpr int64_t kAlignment = 64;
constexpr int64_t kHugePagesFrom = int64_t{4} << 20;
constexpr int64_t kLargeFrom = int64_t{64} << 10;

// A strided matrix. Steps are in bytes, and may be zero or negative.
struct Matrix {
  const char* data;
  int64_t rows, cols, row_step, col_step;
};

[[noreturn]] void TooLarge() {
  throw py::value_error(
      "The output would take more than 2**63 bytes.");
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

char* AlignUp(char* data, uintptr_t alignment) {
  return data + -reinterpret_cast<uintptr_t>(data) % alignment;
}

// Page faults are most of the time that a large, fresh output takes. With
// huge pages there is one for each 2 MB instead of each 4 KB.
void AdviseHugePages(char* data, int64_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < kHugePagesFrom) return;
  const int64_t page = sysconf(_SC_PAGESIZE);
  char* start = AlignUp(data, page);
  madvise(start, (data + bytes - start) / page * page, MADV_HUGEPAGE);
#endif
}

// Memory from plain malloc. Paddle's allocator asks for page alignment, which
// keeps glibc from reusing the largest freed block: an output of a few MB is
// then faulted in anew on every call, at five times the cost of writing it.
struct Malloc : phi::Allocator {
  AllocationPtr Allocate(size_t bytes) override {
    char* block = static_cast<char*>(std::malloc(Add(bytes, kAlignment)));
    if (block == nullptr) throw std::bad_alloc();
    char* data = AlignUp(block, kAlignment);
    return AllocationPtr(new phi::Allocation(data, bytes, phi::CPUPlace()),
                         [block](phi::Allocation* allocation) {
                           delete allocation;
                           std::free(block);
                         });
  }
};

// A new tensor like `like`, whose bytes `fill` writes.
template <typename Fill>
Tensor Make(const Shape& shape, const Tensor& like, Fill fill) {
  const int64_t bytes = Product(shape, ItemSize(like));
  const bool large = bytes >= kLargeFrom;
  // Paddle itself must make the DenseTensor: its size depends on build flags.
  Tensor out = paddle::empty(large ? Shape{1} : shape, like.dtype(),
                             paddle::CPUPlace());
  if (large) {
    auto* dense = static_cast<phi::DenseTensor*>(out.impl().get());
    Malloc allocator;
    dense->Resize(phi::DDim(shape.data(), shape.size()));
    dense->AllocateFrom(&allocator, like.dtype());
  }
  char* data = static_cast<char*>(out.data());
  std::optional<py::gil_scoped_release> unlocked;
  if (large) unlocked.emplace();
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

// Joins a list or tuple of blocks with one dtype and, if `batched`, one batch
// shape. It trusts no check in Python, since most calls skip those.
py::object Join(py::handle inputs, bool batched) {
  if (!PyList_Check(inputs.ptr()) && !PyTuple_Check(inputs.ptr())) {
    return py::none();
  }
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
    if (i == 0 && batched) batch = BatchOf(t);
    if (BatchOf(t) != batch) return py::none();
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

// Copies the windows of the `wanted` blocks out of the matrix `grad`, one after
// the other, into a tensor of shape `shape`. `sizes` is each block's (h, w).
py::object Cut(py::handle input,
               const std::vector<std::array<int64_t, 2>>& sizes,
               const std::vector<size_t>& wanted, const Shape& shape) {
  const std::optional<Tensor> grad = Readable(input);
  if (!grad || grad->dims().size() != 2) return py::none();
  const Matrix whole = MatrixOf(*grad, 0);
  Shape tops{0}, lefts{0};
  for (const auto& [rows, cols] : sizes) {
    if (rows <= 0 || cols <= 0) return py::none();
    tops.push_back(Add(tops.back(), rows));
    lefts.push_back(Add(lefts.back(), cols));
  }
  int64_t count = 0;
  for (size_t i : wanted) {
    count = Add(count, Multiply(sizes.at(i)[0], sizes[i][1]));
  }
  if (tops.back() != whole.rows || lefts.back() != whole.cols ||
      count == 0 || count != Product(shape, 1)) {
    throw py::value_error("The gradient's shape differs from the output's.");
  }
  const int64_t item = ItemSize(*grad);
  return py::cast(Make(shape, *grad, [&](char* out) {
    for (size_t i : wanted) {
      Matrix window = whole;
      window.data += tops[i] * whole.row_step + lefts[i] * whole.col_step;
      window.cols = sizes[i][1];
      for (int64_t r = 0; r < sizes[i][0]; ++r, out += window.cols * item) {
        CopyRow(out, window, r, item);
      }
    }
  }));
}

// One axis of a padding: `kept` input elements, `step` bytes apart, follow
// `before` zeros. One output element of this axis takes `span` bytes.
struct Axis {
  int64_t before, kept, step, span;
};

// Copies the kept elements, zeroing up to each row from the end of the last.
void WritePadded(char* to, const char* from, const Axis* axis, const Axis* last,
                 int64_t item, char*& written) {
  to += axis->before * axis->span;
  if (axis != last) {
    for (int64_t i = 0; i < axis->kept; ++i) {
      WritePadded(to + i * axis->span, from + i * axis->step, axis + 1, last,
                  item, written);
    }
    return;
  }
  if (to > written) std::memset(written, 0, to - written);
  CopyRow(to, {from, 1, axis->kept, 0, axis->step}, 0, item);
  written = to + axis->kept * item;
}

// Pads each axis by a (before, after) pair, times `sign`; negative ones crop.
py::object Pad(py::handle input, const Shape& amounts, int sign) {
  const std::optional<Tensor> readable = Readable(input);
  if (!readable || readable->numel() == 0) return py::none();
  const Tensor& x = *readable;
  Shape shape = x.shape();
  if (shape.empty() || amounts.size() != 2 * shape.size()) return py::none();
  const int64_t item = ItemSize(x);
  const char* from = static_cast<const char*>(x.data());
  std::vector<Axis> axes;  // The last axis first.
  axes.reserve(shape.size());
  int64_t span = item;
  for (size_t i = shape.size(); i-- > 0;) {
    const int64_t before = Multiply(amounts[2 * i], sign);
    const int64_t after = Multiply(amounts[2 * i + 1], sign);
    const int64_t front = std::min<int64_t>(before, 0);
    const int64_t kept = Add(Add(shape[i], front), std::min<int64_t>(after, 0));
    if (kept <= 0) return py::none();
    const int64_t step = x.strides().Get()[i] * item;
    from -= front * step;
    Axis axis{before - front, kept, step, span};
    // An untouched, gapless run of last axes is one row with this one.
    if (axes.size() == 1 && axes[0].step == item &&
        axes[0].kept * item == span && step == span) {
      const int64_t run = axes[0].kept;
      axes[0] = {Multiply(axis.before, run), kept * run, item, item};
    } else {
      axes.push_back(axis);
    }
    shape[i] = Add(Add(shape[i], before), after);
    span = Multiply(span, shape[i]);
  }
  std::reverse(axes.begin(), axes.end());
  return py::cast(Make(shape, x, [&](char* out) {
    char* written = out;
    WritePadded(out, from, &axes.front(), &axes.back(), item, written);
    std::memset(written, 0, out + span - written);
  }));
}

}  // namespace

PYBIND11_MODULE(blockpad_kernel, m) {
  m.def("join", &Join);
  m.def("join_stack", &JoinStack);
  m.def("cut", &Cut);
  m.def("pad", &Pad);
}
