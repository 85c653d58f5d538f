// An Arrangement says where each matrix of a sequence is in a list of tensors.
//
// It can describe an operator's blocks. It can also describe an operand, which
// is cut into one strip for each block. So every operation has the same form:
// matrix i of the result is computed from matrix i of each input.
//
// An arrangement holds indices, and no pointers or strides. So Python can cache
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

// `count` consecutive matrices of one size, in the tensor with index `tensor`.
// The first starts at `origin`, and each next one `step` further on. `down` and
// `right` lead from an element to the next row and to the next column.
struct Run {
  int64_t tensor, count, rows, cols;
  Index origin, step, down, right;
};

// The sizes of a tensor's last `rank` axes. Those before them are the batch.
struct Core {
  int rank;
  Index sizes;
};

struct Arrangement {
  std::vector<Run> runs;
  std::vector<Core> cores;  // One for each tensor.
  bool covers = true;  // Whether each element of the tensors is in a matrix.
  // The shapes for new tensors in this arrangement. If this is empty, a new
  // tensor gets the batch of the call's inputs.
  std::vector<phi::DDim> shapes;

  // Returns the arrangement with a tensor for each (height, width).
  static Arrangement Listed(const std::vector<std::array<int64_t, 2>>& sizes) {
    Arrangement out;
    for (const auto& [rows, cols] : sizes) {
      const int64_t tensor = out.cores.size();
      out.runs.push_back({tensor, 1, rows, cols, {}, {}, kDown, kRight});
      out.cores.push_back({2, {1, rows, cols}});
    }
    return out;
  }

  // Returns the arrangement with a tensor for each group. A group is a tuple
  // (members, (height, width), stacked), as in grouping.py.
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

  // Returns the arrangement of each matrix's diagonal, as one column.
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

  // Returns the same matrices, on the diagonal of one tensor. Each run must
  // hold one matrix, as in a result of Listed.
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

  // Returns strips with the heights of these matrices, cut from one matrix that
  // has `columns` columns. If `transposed`, the tensor holds the transpose of
  // that matrix. Without `columns`, the tensor is a vector.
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

  // Returns matrices that are stored one after the other in a vector. They have
  // the heights of these plus `more`, and the widths of those in `other`.
  Arrangement Packed(const Arrangement& other, int more) const;

  // Returns the number of columns in the widest matrix.
  int64_t Widest() const {
    int64_t widest = 0;
    for (const Run& run : runs) widest = std::max(widest, run.cols);
    return widest;
  }
};

// Walks through several arrangements together. It calls visit(runs, count,
// first) for each stretch of `count` matrices that is within one run of every
// arrangement. `first` is the index of the stretch's first matrix.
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
