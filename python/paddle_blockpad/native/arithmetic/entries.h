// Products with a sparse matrix, and the gradient of its values.

#pragma once

#include "product.h"

namespace {
namespace arithmetic {

// The row and column indices of `count` values in a sparse matrix. They may be
// in any order, and the same position may occur more than once.
struct Positions {
  const int64_t *rows, *cols;
  int64_t count;
};

// A run of consecutive stored values that lie in one row of the sparse matrix.
template <typename T>
struct Row {
  // The values have the indices `begin` to `end - 1`.
  int64_t begin, end;
  // The row of the dense output that has the same row number.
  T* to;
  // True if the output row is still uninitialized, and so must not be read.
  bool fresh;
};

// Multiplies the sparse `row` by `b`, and adds the product to row.to. One call
// computes only kVectors * kLanes<T> output columns, starting at column `j`.
template <int kVectors, typename T>
INLINE void AddEntries(const int64_t* cols, const View<T>& values,
                       const Row<T>& row, const View<T>& b, int64_t j) {
  Vector<T> sums[kVectors] = {};
  if (!row.fresh) {
    UNROLLED for (int v = 0; v < kVectors; ++v)
      sums[v] = Load(row.to + j + v * kLanes<T>);
  }
  for (int64_t e = row.begin; e < row.end; ++e) {
    const T *from = b.data + cols[e] * b.down + j, value = values(0, e);
    UNROLLED for (int v = 0; v < kVectors; ++v) {
      sums[v] += value * Load(from + v * kLanes<T>);
    }
  }
  UNROLLED for (int v = 0; v < kVectors; ++v)
    Store(row.to + j + v * kLanes<T>, sums[v]);
}

template <typename T>
INLINE int64_t SparseProductAs(const Positions at, const Job& job,
                               int64_t written) {
  const View<T> values = job.a.At<T>(0), b = job.b.At<T>(0), c = job.c.At<T>(0);
  for (int64_t begin = 0, end = 0; begin < at.count; begin = end) {
    const int64_t i = at.rows[begin];
    while (end < at.count && at.rows[end] == i) ++end;
    const Row<T> row{begin, end, &c(i, 0), i >= written};
    if (i > written) std::fill(&c(written, 0), row.to, 0);
    written = std::max(written, i + 1);
    int64_t j = 0;
    for (; c.cols - j >= 8 * kLanes<T>; j += 8 * kLanes<T>) {
      AddEntries<8>(at.cols, values, row, b, j);
    }
    for (; c.cols - j >= 2 * kLanes<T>; j += 2 * kLanes<T>) {
      AddEntries<2>(at.cols, values, row, b, j);
    }
    for (; c.cols - j >= kLanes<T>; j += kLanes<T>) {
      AddEntries<1>(at.cols, values, row, b, j);
    }
    for (; j < c.cols; ++j) {
      T sum = row.fresh ? 0 : row.to[j];
      for (int64_t e = begin; e < end; ++e)
        sum += values(0, e) * b(at.cols[e], j);
      row.to[j] = sum;
    }
  }
  return written;
}

// Computes job.c += S @ job.b. The sparse matrix S has its values in the single
// row of job.a, and their positions in `at`.
//
// `written` is the number of rows at the top of job.c that already hold values.
// The other rows are uninitialized and count as zeros, which saves a pass to
// zero job.c in advance. Returns the new number of written rows. Pass it to the
// next call, and after the last call, zero the remaining rows.
//
// job.c must be contiguous, and so must each row of job.b.
CLONES("fma")
int64_t SparseProduct(const Positions& at, const Job& job, int64_t written) {
  return job.wide ? SparseProductAs<double>(at, job, written)
                  : SparseProductAs<float>(at, job, written);
}

template <typename T>
INLINE void SampleAs(const Positions& at, const Job& job) {
  const View<T> a = job.a.At<T>(0), b = job.b.At<T>(0), c = job.c.At<T>(0);
  for (int64_t e = 0; e < at.count; ++e) {
    c(0, e) = Dot(&a(at.rows[e], 0), &b(at.cols[e], 0), a.cols);
  }
}

// Sets c(0, e) to element (at.rows[e], at.cols[e]) of a @ b.T, for each e. Each
// row of `a` and of `b` must be contiguous.
CLONES("fma") void Sample(const Positions& at, const Job& job) {
  job.wide ? SampleAs<double>(at, job) : SampleAs<float>(at, job);
}

}  // namespace arithmetic
}  // namespace
