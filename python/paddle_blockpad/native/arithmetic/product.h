// Matrix products c = a @ b. The output is computed in tiles that are six rows
// high and two SIMD vectors wide, because the running sums of such a tile fit
// into the registers.

#pragma once

#include "move.h"

namespace {
namespace arithmetic {

// In a large product a @ b, `a` is processed in pieces of kRowsAtOnce rows and
// kTerms columns. Such a piece stays in the CPU cache while it is multiplied by
// all columns of `b`.
constexpr int64_t kTerms = 128, kRowsAtOnce = 192;

// How to store a product: `c += scale * (a @ b)` if `add` is true, and
// `c = scale * (a @ b)` otherwise.
struct Update {
  double scale;
  bool add;
};

// Computes kRows rows of c = a @ b, starting at row `top`. Each row of `b` must
// be contiguous, and exactly kVectors SIMD vectors wide.
template <int kRows, int kVectors, typename T>
INLINE void Tile(const View<T>& a, const View<T>& b, const View<T>& c,
                 int64_t top, Update update) {
  Vector<T> sums[kRows][kVectors] = {};
  const T *column = &a(top, 0), *row = b.data;
  for (int64_t k = a.cols; k > 0; --k, column += a.right, row += b.down) {
    Vector<T> terms[kVectors];
    UNROLLED for (int v = 0; v < kVectors; ++v) {
      terms[v] = Load(row + v * kLanes<T>);
    }
    UNROLLED for (int i = 0; i < kRows; ++i) {
      UNROLLED for (int v = 0; v < kVectors; ++v) {
        sums[i][v] += column[i * a.down] * terms[v];
      }
    }
  }
  const T scale = update.scale;
  if (c.cols == kVectors * kLanes<T>) {
    UNROLLED for (int i = 0; i < kRows; ++i) {
      UNROLLED for (int v = 0; v < kVectors; ++v) {
        T* to = c.data + (top + i) * c.down + v * kLanes<T>;
        Store(to,
              update.add ? Load(to) + scale * sums[i][v] : scale * sums[i][v]);
      }
    }
    return;
  }
  T whole[kRows][kVectors * kLanes<T>];
  UNROLLED for (int i = 0; i < kRows; ++i) {
    UNROLLED for (int v = 0; v < kVectors; ++v) {
      Store(whole[i] + v * kLanes<T>, scale * sums[i][v]);
    }
  }
  for (int i = 0; i < kRows; ++i) {
    T* to = c.data + (top + i) * c.down;
    if (update.add) {
      for (int64_t j = 0; j < c.cols; ++j) to[j] += whole[i][j];
    } else {
      CopyFew(to, 1, whole[i], 1, c.cols);
    }
  }
}

// Computes c = a @ b for a narrow `c`, which is at most kVectors SIMD vectors
// wide. `a` must have at most kTerms columns.
template <int kVectors, typename T>
INLINE void Panel(const View<T>& a, View<T> b, const View<T>& c,
                  Update update) {
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  alignas(64) T packed[kTerms * kWidth];
  // If the rows of `b` are far apart in memory, they evict each other from the
  // CPU cache. Copying them into the contiguous buffer is then faster.
  const bool scattered = b.down * sizeof(T) > 512 && c.rows > 12;
  if (b.cols < kWidth || b.right != 1 || scattered) {
    Pack<kVectors>(packed, b);
    b = {packed, b.rows, kWidth, kWidth, 1};
  }
  int64_t top = 0;
  // Stop if exactly 8 rows remain, because computing them as 4 + 4 rows is
  // faster than as 6 + 2.
  for (; c.rows - top >= 6 && c.rows - top != 8; top += 6) {
    Tile<6, kVectors>(a, b, c, top, update);
  }
  for (; c.rows - top >= 4; top += 4) Tile<4, kVectors>(a, b, c, top, update);
  for (; c.rows - top >= 2; top += 2) Tile<2, kVectors>(a, b, c, top, update);
  if (top < c.rows) Tile<1, kVectors>(a, b, c, top, update);
}

template <typename T>
INLINE void ByTiles(const View<T>& a, const View<T>& b, const View<T>& c,
                    Update update) {
  for (int64_t k = 0; k < a.cols; k += kTerms, update.add = true) {
    const int64_t terms = std::min(kTerms, a.cols - k);
    for (int64_t top = 0; top < c.rows; top += kRowsAtOnce) {
      const int64_t rows = std::min(kRowsAtOnce, c.rows - top);
      for (int64_t left = 0; left < c.cols; left += 2 * kLanes<T>) {
        const int64_t cols = std::min(2 * kLanes<T>, c.cols - left);
        const View<T> strip = a.Window(top, k, rows, terms),
                      panel = b.Window(k, left, terms, cols),
                      out = c.Window(top, left, rows, cols);
        if (cols > kLanes<T>) {
          Panel<2>(strip, panel, out, update);
        } else {
          Panel<1>(strip, panel, out, update);
        }
      }
    }
  }
}

// Returns the dot product of two contiguous vectors.
template <typename T>
INLINE T Dot(const T* a, const T* b, int64_t count) {
  T sum = 0;
  int64_t k = 0;
  if (count >= kLanes<T>) {
    Vector<T> sums = {};
    if (count >= 16 * kLanes<T>) {
      // Keep four independent sums, so that the CPU can overlap the additions.
      Vector<T> parts[4] = {};
      for (; k + 4 * kLanes<T> <= count; k += 4 * kLanes<T>) {
        UNROLLED for (int v = 0; v < 4; ++v) {
          parts[v] += Load(a + k + v * kLanes<T>) * Load(b + k + v * kLanes<T>);
        }
      }
      sums = (parts[0] + parts[1]) + (parts[2] + parts[3]);
    }
    for (; k + kLanes<T> <= count; k += kLanes<T>) {
      sums += Load(a + k) * Load(b + k);
    }
    UNROLLED for (int lane = 0; lane < kLanes<T> / 2; ++lane) {
      sum += sums[lane] + sums[lane + kLanes<T> / 2];
    }
  }
  for (; k < count; ++k) sum += a[k] * b[k];
  return sum;
}

// Computes c = a @ b for tiny matrices, with unrolled loops. `a` has kCount
// columns, and `c` has kCols columns.
template <int kCount, int kCols, typename T>
INLINE void ByElements(const Job job, Update update) {
  const T scale = update.scale;
  for (int64_t index = 0; index < job.count; ++index) {
    const View<T> a = job.a.At<T>(index), b = job.b.At<T>(index),
                  c = job.c.At<T>(index);
    for (int64_t i = 0; i < c.rows; ++i) {
      T sums[kCols] = {}, *to = c.data + i * c.down;
      UNROLLED for (int k = 0; k < kCount; ++k) {
        UNROLLED for (int j = 0; j < kCols; ++j)
          sums[j] += a(i, k) * b(k, j);
      }
      UNROLLED for (int j = 0; j < kCols; ++j) {
        to[j] = update.add ? to[j] + scale * sums[j] : scale * sums[j];
      }
    }
  }
}

// If `a` and `c` each have 1 to 4 columns, computes the job with ByElements and
// returns true. Otherwise does nothing and returns false. The recursion on
// kCase tries all 16 combinations of the two widths.
template <typename T, int kCase = 0>
INLINE bool AsTiny(const Job& job, Update update) {
  constexpr int kCount = kCase / 4 + 1, kCols = kCase % 4 + 1;
  if (job.a.cols == kCount && job.c.cols == kCols) {
    ByElements<kCount, kCols, T>(job, update);
    return true;
  }
  if constexpr (kCase < 15) return AsTiny<T, kCase + 1>(job, update);
  return false;
}

// Computes c = a @ b with one dot product for each column of `b`. `a` must be a
// single contiguous row, and each column of `b` must be contiguous.
template <typename T>
INLINE void ByDots(const Job job, Update update) {
  for (int64_t index = 0; index < job.count; ++index) {
    const View<T> a = job.a.At<T>(index), b = job.b.At<T>(index);
    T* to = job.c.At<T>(index).data;
    for (int64_t j = 0; j < b.cols; ++j) {
      const T sum = T(update.scale) * Dot(a.data, &b(0, j), a.cols);
      to[j] = update.add ? to[j] + sum : sum;
    }
  }
}

// Computes c = a @ b as a weighted sum of the rows of `b`. `a` must be a single
// row, and each row of `b` must be contiguous. This reads a large `b`
// sequentially, which is faster than jumping between its rows as ByTiles does.
template <typename T>
INLINE void ByRows(const Job job, Update update) {
  for (int64_t index = 0; index < job.count; ++index) {
    const View<T> a = job.a.At<T>(index), b = job.b.At<T>(index);
    T* to = job.c.At<T>(index).data;
    if (!update.add) std::fill_n(to, b.cols, 0);
    for (int64_t k = 0; k < b.rows; ++k) {
      const T factor = T(update.scale) * a(0, k), *row = &b(k, 0);
      int64_t j = 0;
      for (; j + kLanes<T> <= b.cols; j += kLanes<T>) {
        Store(to + j, Load(to + j) + factor * Load(row + j));
      }
      for (; j < b.cols; ++j) to[j] += factor * row[j];
    }
  }
}

template <typename T>
INLINE void MultiplyAs(const Job& job, Update update) {
  // If `a` has no columns, a @ b is all zeros. Write those zeros here, because
  // the code below would leave `c` uninitialized.
  for (int64_t i = 0; job.a.cols == 0 && !update.add && i < job.count; ++i) {
    T zero = 0;
    Copy({&zero, job.c.rows, job.c.cols, 0, 0}, job.c.At<T>(i));
  }
  if (job.a.cols == 0) return;
  if (job.c.cols <= 4 && AsTiny<T>(job, update)) return;
  // ByTiles, the general method below, may copy `b` into a buffer. If `c` has a
  // single row, that copy costs more than the product, so try other methods.
  if (job.c.rows == 1 && job.a.right == 1 && job.b.down == 1) {
    return ByDots<T>(job, update);
  }
  if (job.c.rows == 1 && job.b.right == 1 && job.b.cols > kTerms) {
    return ByRows<T>(job, update);
  }
  for (int64_t i = 0; i < job.count; ++i) {
    ByTiles(job.a.At<T>(i), job.b.At<T>(i), job.c.At<T>(i), update);
  }
}

// Computes each c = a @ b. The rows or the columns of c must be contiguous.
CLONES("fma") void MultiplyAll(Job job, Update update) {
  if (job.c.right != 1 || (job.c.cols == 1 && job.c.down == 1)) {
    job = job.Transposed();
  }
  job.wide ? MultiplyAs<double>(job, update) : MultiplyAs<float>(job, update);
}

// Computes c -= a @ b.
template <typename T>
INLINE void SubtractProduct(const View<T>& a, const View<T>& b,
                            const View<T>& c) {
  const auto one = [](const View<T>& m) {
    return Series{m.data, m.rows, m.cols, m.down, m.right, 0};
  };
  MultiplyAll({1, sizeof(T) == 8, one(a), one(b), one(c)}, {-1, true});
}

}  // namespace arithmetic
}  // namespace
