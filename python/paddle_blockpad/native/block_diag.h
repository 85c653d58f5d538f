// block_diag for eager tensors on the CPU.
//
// Python calls Join and JoinStack. Each returns None for arguments that it does
// not handle, and Python then computes the result or raises the error.
//
// The backward copies each block's region out of the output's gradient.

#pragma once

#include "autograd.h"

namespace {

// Returns an all-zero Matrix with the height and width of a block of this
// shape. A 0-D block is 1 x 1, and a 1-D block is one row.
Matrix ZerosLike(const Shape& shape) {
  const size_t rank = shape.size();
  return {nullptr, rank > 1 ? shape[rank - 2] : 1, rank ? shape.back() : 1};
}

// Returns a view of one matrix in the batch of matrices t. In NumPy terms:
//   broadcast_to(t, (*batch, h, w)).reshape(-1, h, w)[index]
// where h and w are the sizes of the last two axes of t.
Matrix MatrixOf(const Tensor& t, const Shape& batch, int64_t index) {
  // Read the sizes through Get(), which is inline. A call of DDim::operator[]
  // does not link on Paddle 2.6.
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
  auto size = batch.rbegin();
  for (int axis = rank - 3; axis >= 0; index /= *size++, --axis) {
    if (dims[axis] != 1) m.data += index % *size * strides[axis] * item;
  }
  return m;
}

// Returns a view of the `rows` x `cols` part of m that starts at row `top` and
// column 0.
Matrix Rows(Matrix m, int64_t top, int64_t rows, int64_t cols) {
  return {m.data + top * m.row_step, rows, cols, m.row_step, m.col_step};
}

// Writes the rows [begin, end) of one block-diagonal matrix, which starts at
// `out` and is `width` elements wide. An element takes `item` bytes.
//
// For speed, each byte is written once and in order. The zeros at the end of
// one row and at the start of the next are written together.
void WriteDiagonal(char* out, const std::vector<Matrix>& blocks,
                   int64_t begin, int64_t end, int64_t width, int64_t item) {
  char* written = out + begin * width * item;
  int64_t top = 0, left = 0;
  for (const Matrix& m : blocks) {
    const int64_t first = std::max(top, begin);
    if (const int64_t rows = std::min(top + m.rows, end) - first;
        m.data && rows > 0) {
      char* start = out + (first * width + left) * item;
      std::memset(written, 0, start - written);
      written = CopyRows(start, Rows(m, first - top, rows, m.cols), item,
                         (width - m.cols) * item);
    }
    top += m.rows;
    left += m.cols;
  }
  std::memset(written, 0, out + end * width * item - written);
}

// Returns a new block-diagonal tensor with this shape and the dtype of `like`.
// matrices(i) must return the blocks for the flat batch index i.
template <typename Matrices>
Tensor Place(const Shape& shape, const Tensor& like, const Matrices& matrices) {
  const int64_t height = shape.end()[-2], width = shape.back();
  const int64_t item = ItemSize(like);
  return Make(shape, like.dtype(), [&](char* out, int64_t bytes) {
    InParallel(bytes / item / width, bytes, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin / height; i * height < end; ++i) {
        const int64_t first = i * height;
        WriteDiagonal(out + first * width * item, matrices(i),
                      std::max<int64_t>(begin - first, 0),
                      std::min(end - first, height), width, item);
      }
    });
  });
}

// Copies an h x w region out of each of several matrices, into a new tensor
// `out` with `shape` = (..., h, w) and the dtype of `like`. The callback
// window(i) returns the i-th source Matrix. In NumPy terms:
//   out.reshape(-1, h, w)[i] = window(i)[:h, :w]
template <typename Window>
Tensor Cut(const Shape& shape, const Tensor& like, const Window& window) {
  const int64_t rows = ZerosLike(shape).rows, cols = ZerosLike(shape).cols;
  const int64_t item = ItemSize(like);
  return Make(shape, like.dtype(), [&](char* out, int64_t bytes) {
    InParallel(bytes / item / cols, bytes, [&](int64_t row, int64_t end) {
      while (row < end) {
        const int64_t top = row % rows, count = std::min(rows - top, end - row);
        CopyRows(out + row * cols * item,
                 Rows(window(row / rows), top, count, cols), item);
        row += count;
      }
    });
  });
}

// Returns a view of m that starts at row `top` and column `left`. The view's
// `rows` and `cols` are not reduced, so the caller must know how much to read.
Matrix From(Matrix m, int64_t top, int64_t left) {
  m.data += top * m.row_step + left * m.col_step;
  return m;
}

// The derivative of block_diag: a linear map from the trainable blocks to the
// output. It writes zeros in place of the other blocks, because they are
// constants, whose derivative is 0.
//
// `shapes` has the shape of every block, and `trainable` has the indices of the
// trainable blocks.
struct BlockDiagMap : LinearMap {
  Shape batch, out_shape;
  std::vector<Shape> shapes;
  std::vector<size_t> trainable;

  Tensors Apply(const Tensors& blocks) const override {
    return {Place(out_shape, blocks[0], [&](int64_t index) {
      std::vector<Matrix> matrices;
      for (const Shape& shape : shapes) matrices.push_back(ZerosLike(shape));
      for (size_t i = 0; i < blocks.size(); ++i) {
        matrices[trainable[i]] = MatrixOf(blocks[i], batch, index);
      }
      return matrices;
    })};
  }

  Tensors Adjoint(const Tensors& grads) const override {
    Tensors parts;
    parts.reserve(trainable.size());
    int64_t top = 0, left = 0;
    for (size_t i = 0; parts.size() < trainable.size(); ++i) {
      if (trainable[parts.size()] == i) {
        parts.push_back(Part(grads[0], shapes[i], top, left));
      }
      top += ZerosLike(shapes[i]).rows;
      left += ZerosLike(shapes[i]).cols;
    }
    return parts;
  }

  // Returns the gradient of the block that has this shape and starts at (top,
  // left). That is the block's region of `grad`, summed over the batch axes
  // along which the block was broadcast.
  Tensor Part(const Tensor& grad, const Shape& shape, int64_t top,
              int64_t left) const {
    const auto window = [&](int64_t index) {
      return From(MatrixOf(grad, batch, index), top, left);
    };
    Shape summed;
    const int64_t lacking = out_shape.size() - shape.size();
    for (int64_t axis = 0; axis < static_cast<int64_t>(batch.size()); ++axis) {
      const int64_t size = axis < lacking ? 1 : shape[axis - lacking];
      if (size != batch[axis]) summed.push_back(axis);
    }
    if (summed.empty() || Product(shape) == 0) return Cut(shape, grad, window);
    Shape whole = batch;
    whole.insert(whole.end(), {ZerosLike(shape).rows, ZerosLike(shape).cols});
    Tensor sum = paddle::experimental::sum(Cut(whole, grad, window), summed,
                                           grad.dtype(), true);
    auto* dense = static_cast<phi::DenseTensor*>(sum.impl().get());
    dense->Resize(phi::DDim(shape.data(), shape.size()));
    return sum;
  }
};

// Returns block_diag of a list or tuple of blocks that have one dtype, and None
// for any other input. It must check everything itself, because most calls come
// here before Python has checked the arguments.
py::object Join(py::handle inputs, bool batched) {
  if (!PyList_Check(inputs.ptr()) && !PyTuple_Check(inputs.ptr())) {
    return py::none();
  }
  Tensors blocks, trainable;
  blocks.reserve(PySequence_Fast_GET_SIZE(inputs.ptr()));
  BlockDiagMap map;
  int64_t height = 0, width = 0;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(inputs.ptr()); ++i) {
    const py::handle input = PySequence_Fast_GET_ITEM(inputs.ptr(), i);
    std::optional<Tensor> block = Readable(input);
    if (!block) return py::none();
    const Tensor& t = blocks.emplace_back(std::move(*block));
    const int rank = t.dims().size();
    if (t.dtype() != blocks[0].dtype() || (rank > 2 && !batched) ||
        !Broadcast(map.batch, t.dims(), 2)) {
      return py::none();
    }
    height = Add(height, rank > 1 ? t.dims().Get()[rank - 2] : 1);
    width = Add(width, rank > 0 ? t.dims().Get()[rank - 1] : 1);
    if (NeedsGradient(input)) {
      trainable.push_back(t);
      map.trainable.push_back(i);
    }
  }
  map.out_shape = map.batch;
  map.out_shape.insert(map.out_shape.end(), {height, width});
  if (Product(map.out_shape) == 0) return py::none();
  Tensor out = Place(map.out_shape, blocks[0], [&](int64_t index) {
    std::vector<Matrix> matrices;
    matrices.reserve(blocks.size());
    for (const Tensor& t : blocks) {
      matrices.push_back(MatrixOf(t, map.batch, index));
    }
    return matrices;
  });
  return Tracked(std::move(out), trainable, [&] {
    map.shapes.reserve(blocks.size());
    for (const Tensor& t : blocks) map.shapes.push_back(t.shape());
    return std::make_shared<BlockDiagMap>(std::move(map));
  });
}

// The linear map from a stack of n blocks, with shape (n, h, w), to their
// block-diagonal matrix, with shape (n * h, n * w).
struct Stack : LinearMap {
  Shape shape;

  Tensors Apply(const Tensors& stacks) const override {
    const Shape count{shape[0]};
    const Shape out{Multiply(shape[0], shape[1]), Multiply(shape[0], shape[2])};
    return {Place(out, stacks[0], [&](int64_t) {
      std::vector<Matrix> matrices;
      for (int64_t i = 0; i < shape[0]; ++i) {
        matrices.push_back(MatrixOf(stacks[0], count, i));
      }
      return matrices;
    })};
  }

  Tensors Adjoint(const Tensors& grads) const override {
    const Matrix whole = MatrixOf(grads[0], {}, 0);
    return {Cut(shape, grads[0], [&](int64_t i) {
      return From(whole, i * shape[1], i * shape[2]);
    })};
  }
};

// Returns block_diag of the n blocks in a non-empty (n, h, w) tensor, and None
// for any other input.
py::object JoinStack(py::handle input) {
  const std::optional<Tensor> x = Readable(input);
  if (!x || x->dims().size() != 3 || x->numel() == 0) return py::none();
  auto map = std::make_shared<Stack>();
  map->shape = x->shape();
  return Tracked(map->Apply({*x})[0], Tensors(NeedsGradient(input), *x),
                 [&] { return map; });
}

}  // namespace
