// Copies matrices between views with different strides, and optionally scales
// their elements.

#pragma once

#include "views.h"

namespace {
namespace arithmetic {

// The multipliers for the elements below, on and above the diagonal. An element
// whose multiplier is 0 is not read, so a NaN there does not reach the result.
struct Weights {
  double below, on, above;
};

bool IsContiguous(const Series& m) {
  return (m.cols == 1 || m.right == 1) && (m.rows == 1 || m.down == m.cols);
}

// Returns an equivalent copy Job whose rows are as long as possible, because
// each row costs one call of memcpy. For example, a contiguous 3 x 4 matrix
// becomes a 1 x 12 matrix.
Job InLongRows(Job job) {
  if (job.a.right != 1 && job.a.down == 1 && job.c.down == 1) {
    job.a = job.a.Transposed();
    job.c = job.c.Transposed();
  }
  if (!IsContiguous(job.a) || !IsContiguous(job.c)) return job;
  int64_t length = job.a.rows * job.a.cols;
  if (job.a.step == length && job.c.step == length) {
    length *= job.count;
    job.count = 1;
  }
  for (Series* m : {&job.a, &job.c}) *m = {m->data, 1, length, 0, 1, m->step};
  return job;
}

template <typename T>
INLINE void Copy(const View<T>& from, const View<T>& to) {
  const bool long_rows = from.right == 1 && to.right == 1 && from.cols > 8;
  for (int64_t i = 0; i < from.rows; ++i) {
    if (long_rows) {
      std::memcpy(&to(i, 0), &from(i, 0), from.cols * sizeof(T));
    } else {
      for (int64_t j = 0; j < from.cols; ++j) to(i, j) = from(i, j);
    }
  }
}

template <typename T>
void MoveAs(Job job, Weights weights, bool add) {
  const bool plain =
      !add && weights.below == 1 && weights.on == 1 && weights.above == 1;
  if (plain) job = InLongRows(job);
  for (int64_t index = 0; index < job.count; ++index) {
    const View<T> a = job.a.At<T>(index), c = job.c.At<T>(index);
    if (plain) {
      Copy(a, c);
      continue;
    }
    for (int64_t i = 0; i < c.rows; ++i) {
      for (int64_t j = 0; j < c.cols; ++j) {
        const T weight = j < i   ? weights.below
                         : j > i ? weights.above
                                 : weights.on;
        const T value = weight ? weight * a(i, j) : 0;
        c(i, j) = add ? c(i, j) + value : value;
      }
    }
  }
}

// Multiplies the elements of job.a by `weights`, and writes them into job.c. If
// `add` is true, adds them to job.c instead.
void MoveAll(const Job& job, Weights weights, bool add) {
  (job.wide ? MoveAs<double> : MoveAs<float>)(job, weights, add);
}

}  // namespace arithmetic
}  // namespace
