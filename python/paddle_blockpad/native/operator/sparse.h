// The operations on sparse blocks that Python calls. Each block's nonzero
// values arrive as a matrix of shape (1, nnz), and a dense input arrives as a
// single matrix. Batch axes are not supported.

#pragma once

#include "../arithmetic/entries.h"
#include "dense.h"

namespace {

// Holds either the row index or the column index of each value in a sparse
// matrix. The constructor checks that 0 <= index < bound. Python caches this
// object, so the indices are checked once and not in every product.
struct Coordinates {
  std::vector<int64_t> values;
  int64_t bound;

  Coordinates(py::handle tensor, int64_t bound) : bound(bound) {
    const std::optional<Tensor> t = Readable(tensor);
    if (!t || t->dtype() != phi::DataType::INT64 || t->dims().size() != 1) {
      throw py::type_error("Coordinates must be a vector of int64 on the CPU.");
    }
    const auto* data = static_cast<const int64_t*>(t->data());
    const int64_t step = t->strides().Get()[0];
    values.resize(t->numel());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = data[i * step];
      if (values[i] < 0 || values[i] >= bound) {
        throw py::value_error("A sparse block has an index outside its shape.");
      }
    }
  }
};

// Returns a view of the dense input `side`, a single matrix, in which each row
// is contiguous in memory. If the rows of `side` are not contiguous, this
// copies the matrix into `spare` and returns a view of the copy.
Series WithContiguousRows(const Arranged& side, const Common& common,
                          std::vector<char>& spare) {
  const Series m = side.SeriesOf(side.arrangement.runs.at(0), common, 0, false);
  if (m.right == 1 || m.cols == 1) return m;
  spare.resize(Product({m.rows, m.cols, common.ItemSize()}));
  const Series copy{spare.data(), m.rows, m.cols, m.cols, 1, 0};
  arithmetic::MoveAll({1, common.IsWide(), m, m, copy}, {1, 1, 1}, false);
  return copy;
}

// Calls `work` once for each block of a sparse matrix S, with the positions and
// the values of the block's stored elements.
//
// First it checks that two dense matrices fit S: `by_row` needs one row for
// each row of S, and `by_col` needs one row for each column of S. For example,
// in y = S @ x, `by_row` is y and `by_col` is x.
template <typename Work>
void ForEachBlock(const Coordinates& rows, const Coordinates& cols,
                  const Arranged& values, const Common& common,
                  const Series& by_row, const Series& by_col,
                  const Work& work) {
  const std::vector<Task> tasks = TasksFor(common, values, values, values);
  size_t count = 0;
  for (const Task& task : tasks) count += task.job.a.cols;
  Require(tasks, [&](auto&, auto&, auto&) {
    return count == rows.values.size() && count == cols.values.size() &&
           by_row.rows == rows.bound && by_col.rows == cols.bound &&
           by_row.cols == by_col.cols && common.batch.empty();
  });
  py::gil_scoped_release unlocked;
  arithmetic::Positions at{rows.values.data(), cols.values.data(), 0};
  for (const Task& task : tasks) {
    at = {at.rows + at.count, at.cols + at.count, task.job.a.cols};
    work(at, task.job.a);
  }
}

// Returns S @ operand for a sparse matrix S in COO form. `entries` holds the
// stored values of S, block by block. `rows` and `cols` hold their indices.
Tensor SparseTimes(const Coordinates& rows, const Coordinates& cols,
                   py::handle entries, py::handle operand) {
  Common common;
  Arranged values(entries), x(operand);
  values.Read(common);
  std::vector<char> spare;
  const Series b = WithContiguousRows(x.Read(common), common, spare);
  Tensor out = Make({rows.bound, b.cols}, *common.dtype, [](char*, int64_t) {});
  const Series c{out.data(), rows.bound, b.cols, b.cols, 1, 0};
  int64_t written = 0;
  ForEachBlock(
      rows, cols, values, common, c, b, [&](auto& at, const Series& a) {
        const Job job{1, common.IsWide(), a, b, c};
        written = arithmetic::SparseProduct(at, job, written);
      });
  const int64_t row = b.cols * common.ItemSize();
  std::memset(static_cast<char*>(c.data) + written * row, 0,
              (c.rows - written) * row);
  return out;
}

// Returns (left @ right.T)[rows[k], cols[k]] for each k, without computing the
// full product. `target` says how to lay these values out in new tensors.
Tensors SampledProduct(const Coordinates& rows, const Coordinates& cols,
                       py::handle left, py::handle right,
                       const Arrangement& target) {
  Common common;
  Arranged x(left), y(right), values(target);
  std::vector<char> spares[2];
  const Series a = WithContiguousRows(x.Read(common), common, spares[0]),
               b = WithContiguousRows(y.Read(common), common, spares[1]);
  values.Allocate(common);
  ForEachBlock(rows, cols, values, common, a, b,
               [&](auto& at, const Series& c) {
                 arithmetic::Sample(at, {1, common.IsWide(), a, b, c});
               });
  return std::move(values.made);
}

}  // namespace
