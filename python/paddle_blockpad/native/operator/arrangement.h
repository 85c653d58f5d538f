// An Arrangement says where to find a sequence of matrices in a list of
// tensors. For example, take y = M @ x, where M is block-diagonal with a 2 x 2
// and a 3 x 3 block. Each of M, x and y has an Arrangement of two matrices:
//
//        matrix 0      matrix 1
//   M    first block   second block
//   x    x[0:2, :]     x[2:5, :]      (such slices are called strips)
//   y    y[0:2, :]     y[2:5, :]
//
// Matrix i of y is then matrix i of M times matrix i of x. Every operation has
// this form: matrix i of the output is computed from matrix i of each input.
//
// An Arrangement holds indices, and no pointers or strides. So Python can cache
// it, and it stays valid when a tensor's memory is replaced.

#pragma once

#include <array>

#include "../tensors.h"

namespace {

// A position, or a step, on a tensor's last three axes.
using Index = std::array<int64_t, 3>;
constexpr Index kDeeper{1, 0, 0}, kDown{0, 1, 0}, kRight{0, 0, 1};

Index Along(const Index& axis, int64_t n) {
  return {axis[0] * n, axis[1] * n, axis[2] * n};
}

// A Run locates `count` equally spaced matrices of size rows x cols. They are
// all in one tensor, whose index in the list is `tensor`. Element (i, j) of
// matrix k is at the position `origin + k * step + i * down + j * right`.
struct Run {
  int64_t tensor, count, rows, cols;
  Index origin, step, down, right;
};

// The shape of a tensor without its batch axes: the last `rank` entries of
// `sizes`. For example, the shape (4, 5) has rank 2 and sizes {1, 4, 5}.
struct Core {
  int rank;
  Index sizes;
};

struct Arrangement {
  std::vector<Run> runs;
  std::vector<Core> cores;  // One for each tensor.
  // True if every element of the tensors belongs to one of the matrices.
  bool covers = true;
  // The exact shapes to allocate when this Arrangement describes an output. If
  // this is empty, each output gets the broadcast batch shape of the inputs.
  std::vector<phi::DDim> shapes;

  // Returns an Arrangement in which each matrix is a tensor of its own.
  // sizes[i] is the (height, width) of matrix i.
  static Arrangement Listed(const std::vector<std::array<int64_t, 2>>& sizes) {
    Arrangement out;
    for (const auto& [rows, cols] : sizes) {
      const int64_t tensor = out.cores.size();
      out.runs.push_back({tensor, 1, rows, cols, {}, {}, kDown, kRight});
      out.cores.push_back({2, {1, rows, cols}});
    }
    return out;
  }

  // Returns an Arrangement with one tensor for each group of same-sized
  // matrices. Each group is a tuple (members, size, stacked), as in
  // grouping.py. For example:
  //   ([0, 2], (4, 5), True)   matrices 0 and 2, in a (..., 2, 4, 5) tensor
  //   ([1], (3, 3), False)     matrix 1 alone, in a (..., 3, 3) tensor
  static Arrangement Grouped(const py::list& groups) {
    Arrangement out;
    int64_t total = 0;
    for (py::handle group : groups) total += py::len(group[py::int_(0)]);
    if (groups.size() > 1) out.runs.resize(total);
    for (py::handle group : groups) {
      const auto [members, size, stacked] =
          group.cast<std::tuple<py::object, std::array<int64_t, 2>, bool>>();
      const int64_t tensor = out.cores.size(), count = py::len(members);
      if (!stacked && count != 1) {
        throw py::value_error("A group of several blocks must be stacked.");
      }
      out.cores.push_back({2 + stacked, {count, size[0], size[1]}});
      Run run{tensor, count, size[0], size[1], {}, kDeeper, kDown, kRight};
      if (groups.size() == 1) {
        out.runs.push_back(run);
        break;
      }
      run.count = 1;
      for (py::handle member : members) {
        out.runs.at(member.cast<size_t>()) = run;
        ++run.origin[0];
      }
    }
    return out;
  }

  Arrangement Transposed() const {
    Arrangement out = *this;
    for (Run& run : out.runs) {
      std::swap(run.rows, run.cols);
      std::swap(run.down, run.right);
    }
    return out;
  }

  // Returns an Arrangement that views each matrix's diagonal as an n x 1
  // matrix.
  Arrangement Diagonals() const {
    Arrangement out = *this;
    out.covers = false;
    for (Run& run : out.runs) {
      run.rows = std::min(run.rows, run.cols);
      run.cols = 1;
      for (int axis = 0; axis < 3; ++axis) run.down[axis] += run.right[axis];
    }
    return out;
  }

  // Returns an Arrangement with the same matrix sizes, but with the matrices
  // along the diagonal of one 2-D tensor, as in a dense block-diagonal matrix.
  // Every Run must have count == 1, as it does in a result of Listed().
  Arrangement InOneMatrix() const {
    Arrangement out{runs, {}, false};
    int64_t top = 0, left = 0;
    for (Run& run : out.runs) {
      run = {0, 1, run.rows, run.cols, {0, top, left}, {}, kDown, kRight};
      top = Add(top, run.rows);
      left = Add(left, run.cols);
    }
    out.cores = {{2, {1, top, left}}};
    return out;
  }

  // Returns an Arrangement that cuts one tensor x into consecutive slices, one
  // for each matrix of *this. If that matrix has h rows, its slice is:
  //   x[top:top + h, :]     by default; x has `columns` columns
  //   x[:, top:top + h].T   if `transposed`; x has `columns` rows
  //   x[top:top + h, None]  if `columns` is nullopt; x is 1-D
  Arrangement Strips(std::optional<int64_t> columns, bool transposed) const {
    const bool upright = columns && !transposed;
    const Index down = upright ? kDown : kRight,
                right = upright ? kRight : kDown;
    const int64_t cols = columns.value_or(1);
    Arrangement out{runs};
    int64_t top = 0;
    for (Run& run : out.runs) {
      run = {0,
             run.count,
             run.rows,
             cols,
             Along(down, top),
             Along(down, run.rows),
             down,
             right};
      top = Add(top, Multiply(run.count, run.rows));
    }
    out.cores = {
        {columns ? 2 : 1, upright ? Index{1, top, cols} : Index{1, cols, top}}};
    return out;
  }

  // Returns an Arrangement for the products `*this @ other`, stored back to
  // back in one 1-D tensor. For example, if matrix i is 2 x 3 in *this and
  // 3 x 4 in `other`, then it is 2 x 4 in the returned Arrangement.
  //
  // Each matrix gets `more` extra rows. For example, a.Packed(a, 1) has room
  // for the LU factors of square matrices, plus a row for their pivots.
  Arrangement Packed(const Arrangement& other, int more) const;

  // Returns the number of columns in the widest matrix.
  int64_t Widest() const {
    int64_t widest = 0;
    for (const Run& run : runs) widest = std::max(widest, run.cols);
    return widest;
  }
};

// Iterates over the matrices of several Arrangements together, like Python's
// zip, but several matrices at a time.
//
// Each step calls visit(runs, count, first) for the `count` matrices that start
// at index `first`. runs[i] locates those matrices in all[i]. A step ends where
// a Run of any Arrangement ends. For example, if one Arrangement has a Run of 5
// matrices and another has Runs of 2 and 3, the steps have counts 2 and 3.
template <size_t kCount, typename Visit>
void InStep(const std::array<const Arrangement*, kCount>& all, Visit visit) {
  std::array<size_t, kCount> next{};
  std::array<Run, kCount> runs{};
  for (int64_t first = 0;;) {
    int64_t count = INT64_MAX;
    bool more = false;
    for (size_t i = 0; i < kCount; ++i) {
      if (runs[i].count == 0 && next[i] < all[i]->runs.size()) {
        runs[i] = all[i]->runs[next[i]++];
      }
      count = std::min(count, runs[i].count);
      more |= runs[i].count > 0;
    }
    if (!more) return;
    if (count == 0) throw py::value_error("The numbers of matrices differ.");
    visit(runs, count, first);
    first += count;
    for (Run& run : runs) {
      run.count -= count;
      for (int axis = 0; axis < 3; ++axis)
        run.origin[axis] += count * run.step[axis];
    }
  }
}

Arrangement Arrangement::Packed(const Arrangement& other, int more) const {
  Arrangement out;
  int64_t length = 0;
  InStep<2>({this, &other}, [&](const auto& pair, int64_t count, int64_t) {
    const int64_t rows = pair[0].rows + more, cols = pair[1].cols;
    out.runs.push_back({0, count, rows, cols, Along(kRight, length),
                        Along(kRight, rows * cols), Along(kRight, cols),
                        kRight});
    length = Add(length, Product({count, rows, cols}));
  });
  out.cores = {{1, {1, 1, length}}};
  return out;
}

}  // namespace
