// Products with a sparse matrix, and the gradient of its values.

#pragma once

#include "product.h"

namespace {
namespace arithmetic {

// Positions in a sparse matrix, in any order. They may repeat.
struct Positions {
  const int64_t *rows, *cols;
  int64_t count;
};

// Adds the entries `begin` to `end`, of one row, to kVectors of that row of c.
template <int kVectors, typename T>
INLINE void AddEntries(const int64_t* cols, const View<T>& values, int64_t begin,
                       int64_t end, const T* b, int64_t down, T* to) {
  Vector<T> sums[kVectors];
  UNROLLED for (int v = 0; v < kVectors; ++v) sums[v] = Load(to + v * kLanes<T>);
  for (int64_t e = begin; e < end; ++e) {
    const T *row = b + cols[e] * down, value = values(0, e);
    UNROLLED for (int v = 0; v < kVectors; ++v) {
      sums[v] += value * Load(row + v * kLanes<T>);
    }
  }
  UNROLLED for (int v = 0; v < kVectors; ++v) Store(to + v * kLanes<T>, sums[v]);
}

template <typename T>
INLINE void SpreadAs(const Positions& at, const Job& job) {
  const View<T> values = job.a.At<T>(0), b = job.b.At<T>(0), c = job.c.At<T>(0);
  for (int64_t begin = 0, end = 0; begin < at.count; begin = end) {
    while (end < at.count && at.rows[end] == at.rows[begin]) ++end;
    T* to = &c(at.rows[begin], 0);
    int64_t j = 0;
    for (; c.cols - j >= 8 * kLanes<T>; j += 8 * kLanes<T>) {
      AddEntries<8>(at.cols, values, begin, end, b.data + j, b.down, to + j);
    }
    for (; c.cols - j >= 2 * kLanes<T>; j += 2 * kLanes<T>) {
      AddEntries<2>(at.cols, values, begin, end, b.data + j, b.down, to + j);
    }
    for (; c.cols - j >= kLanes<T>; j += kLanes<T>) {
      AddEntries<1>(at.cols, values, begin, end, b.data + j, b.down, to + j);
    }
    for (; j < c.cols; ++j) {
      T sum = to[j];
      for (int64_t e = begin; e < end; ++e) sum += values(0, e) * b(at.cols[e], j);
      to[j] = sum;
    }
  }
}

// c += S @ b, where a is one row with the values of S. Rows of b and c are gapless.
CLONES("fma") void Spread(const Positions& at, const Job& job) {
  job.wide ? SpreadAs<double>(at, job) : SpreadAs<float>(at, job);
}

template <typename T>
INLINE void SampleAs(const Positions& at, const Job& job) {
  const View<T> a = job.a.At<T>(0), b = job.b.At<T>(0), c = job.c.At<T>(0);
  for (int64_t e = 0; e < at.count; ++e) {
    c(0, e) = Dot(&a(at.rows[e], 0), &b(at.cols[e], 0), a.cols);
  }
}

// The one row c gets a @ b.T at the positions. Rows of a and b are gapless.
CLONES("fma") void Sample(const Positions& at, const Job& job) {
  job.wide ? SampleAs<double>(at, job) : SampleAs<float>(at, job);
}

}  // namespace arithmetic
}  // namespace
