// Where a sequence of matrices lies in a list of tensors.
//
// That describes an operator's blocks, and also an operand, as one strip for
// each block. So every operation is the same: matrix i of the result comes from
// matrix i of each input. An arrangement has no strides, so it can be kept.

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

// Matrices of one size that follow each other, at even steps in one tensor.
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
  std::vector<Core> cores;
  bool covers = true;  // Whether each element of the tensors is in a matrix.
  // For new tensors in this arrangement: their shapes, if those are fixed, and
  // otherwise batches that they are broadcast to.
  std::vector<phi::DDim> shapes;
  std::vector<Shape> batches;

  // A tensor for each (height, width).
  static Arrangement Listed(const std::vector<std::array<int64_t, 2>>& sizes) {
    Arrangement out;
    for (const auto& [rows, cols] : sizes) {
      const int64_t tensor = out.cores.size();
      out.runs.push_back({tensor, 1, rows, cols, {}, {}, kDown, kRight});
      out.cores.push_back({2, {1, rows, cols}});
    }
    return out;
  }

  // A tensor for each (members, (height, width), stacked).
  static Arrangement Grouped(const py::list& groups) {
    Arrangement out;
    int64_t total = 0;
    for (py::handle group : groups) total += py::len(group[py::int_(0)]);
    if (groups.size() > 1) out.runs.resize(total);
    for (py::handle group : groups) {
      const auto [members, size, stacked] =
          group.cast<std::tuple<py::object, std::array<int64_t, 2>, bool>>();
      const int64_t tensor = out.cores.size(), count = py::len(members);
      if (!stacked && count != 1) throw py::value_error("It must be stacked.");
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

  // Each matrix's diagonal, as a column.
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

  // The same matrices, one to a run, at these corners of one matrix.
  Arrangement Within(const std::vector<std::array<int64_t, 2>>& corners,
                     std::array<int64_t, 2> end) const {
    Arrangement out{runs, {{2, {1, end[0], end[1]}}}, false};
    for (size_t i = 0; i < runs.size(); ++i) {
      const auto [top, left] = corners.at(i);
      const int64_t rows = runs[i].rows, cols = runs[i].cols;
      if (std::min(top, left) < 0 || Add(top, rows) > end[0] ||
          Add(left, cols) > end[1]) {
        throw py::value_error("A block lies outside its matrix.");
      }
      out.runs[i] = {0, 1, rows, cols, {0, top, left}, {}, kDown, kRight};
    }
    return out;
  }

  Arrangement WithBatch(const Shape& batch) const {
    Arrangement out = *this;
    out.batches.push_back(batch);
    return out;
  }

  // The same heights, as strips of so many columns of one matrix. That matrix
  // may be held transposed. Without `columns` it is a vector.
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

  // The same heights and so many more rows, with the widths of `other`, one
  // after the other in a vector.
  Arrangement Packed(const Arrangement& other, int more) const;

  // The smallest and the largest height or width.
  std::pair<int64_t, int64_t> Extremes() const {
    std::pair<int64_t, int64_t> found{INT64_MAX, 0};
    for (const Run& run : runs) {
      found = {std::min({found.first, run.rows, run.cols}),
               std::max({found.second, run.rows, run.cols})};
    }
    return found;
  }
};

// Calls visit(runs, count, first) on stretches that lie within one run of each
// arrangement. `first` is the number of a stretch's first matrix.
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
