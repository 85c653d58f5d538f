// The LU and Cholesky factorizations of one matrix, and solving with them.

#pragma once

#include "move.h"
#include "product.h"

namespace {
namespace arithmetic {

// A matrix with more than kLargestPanel rows is factored in panels of kPanel
// columns. Most of the work then becomes matrix products, which are faster.
constexpr int64_t kLargestPanel = 48, kPanel = 16;

// Scratch memory for factoring an n x n matrix. It must be zeroed before its
// first use. `m` holds the matrix in column-major order. Each column is
// followed by one SIMD vector of padding, so that a vectorized loop may safely
// run past the end of the column.
template <typename T>
struct Workspace {
  View<T> m;
  // A buffer for right-hand sides: n rows, each two SIMD vectors wide.
  T* panel;
  // Step j of the LU factorization swapped row j with row pivots[j].
  int64_t* pivots;

  static int64_t Bytes(int64_t n) {
    return n * ((n + 3 * kLanes<T>)*sizeof(T) + sizeof(int64_t));
  }
  // Lays out a Workspace in `memory`.
  //
  // Do not make this a constructor, or a library built by Clang 19 will fail to
  // load. Clang 19 emits no code for a constructor that is called only from
  // functions marked CLONES (see views.h).
  static INLINE Workspace In(void* memory, int64_t n) {
    int64_t* pivots = static_cast<int64_t*>(memory);
    T* panel = reinterpret_cast<T*>(pivots + n);
    return {{panel + 2 * n * kLanes<T>, n, n, 1, n + kLanes<T>}, panel, pivots};
  }
};

template <typename T>
INLINE void Subtract(T* to, const T* from, T factor, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    Store(to + i, Load(to + i) - Load(from + i) * factor);
  }
}

template <typename T>
INLINE void Divide(T* to, T divisor, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    Store(to + i, Load(to + i) / divisor);
  }
}

// Does forward substitution for kRows rows of `x`, starting at row `top`. The
// rows above them must be solved already. If `unit` is true, the diagonal of
// `a` is treated as all ones.
template <int kRows, int kVectors, typename T>
INLINE void ForwardRows(const View<T>& a, bool unit, T* x, int64_t down,
                        int64_t top) {
  Vector<T> rest[kRows][kVectors];
  UNROLLED for (int i = 0; i < kRows; ++i) {
    UNROLLED for (int v = 0; v < kVectors; ++v) {
      rest[i][v] = Load(x + (top + i) * down + v * kLanes<T>);
    }
  }
  for (int64_t j = 0; j < top; ++j) {
    UNROLLED for (int i = 0; i < kRows; ++i) {
      UNROLLED for (int v = 0; v < kVectors; ++v) {
        rest[i][v] -= a(top + i, j) * Load(x + j * down + v * kLanes<T>);
      }
    }
  }
  UNROLLED for (int i = 0; i < kRows; ++i) {
    UNROLLED for (int v = 0; v < kVectors; ++v) {
      UNROLLED for (int j = 0; j < i; ++j)
        rest[i][v] -= a(top + i, top + j) * rest[j][v];
      if (!unit) rest[i][v] /= a(top + i, top + i);
      Store(x + (top + i) * down + v * kLanes<T>, rest[i][v]);
    }
  }
}

// Overwrites `x` with L^-1 x, where L is the lower triangle of `a`. Each row of
// `x` is kVectors SIMD vectors wide, and the rows are `down` elements apart.
template <int kVectors, typename T>
INLINE void Forward(const View<T>& a, bool unit, T* x, int64_t down) {
  int64_t top = 0;
  for (; top < a.rows % 4; ++top)
    ForwardRows<1, kVectors>(a, unit, x, down, top);
  for (; top < a.rows; top += 4)
    ForwardRows<4, kVectors>(a, unit, x, down, top);
}

// Solves a triangular system for one right-hand side `x`, and overwrites `x`
// with the solution. The matrix is the upper triangle of `a` if `upper` is
// true, and the lower triangle otherwise.
//
// `x` must be contiguous, and so must either the rows or the columns of `a`.
template <typename T>
INLINE void SubstituteVector(const View<T>& a, bool upper, bool unit, T* x) {
  for (int64_t step = 0; step < a.rows; ++step) {
    const int64_t i = upper ? a.rows - 1 - step : step;
    if (a.right == 1) {
      const int64_t solved = upper ? i + 1 : 0;
      x[i] -= Dot(&a(i, solved), x + solved, step);
    }
    if (!unit) x[i] /= a(i, i);
    if (a.right == 1) continue;
    const int64_t first = upper ? 0 : i + 1, count = a.rows - 1 - step;
    const int64_t whole = count - count % kLanes<T>;
    const T *column = &a(first, i), known = x[i];
    Subtract(x + first, column, known, whole);
    for (int64_t k = whole; k < count; ++k) x[first + k] -= column[k] * known;
  }
}

// What the matrix passed to a solver contains:
//   kLower, kUpper      a lower or an upper triangular matrix
//   kUnitLower          a lower triangular matrix whose diagonal counts as ones
//   kFactors            both LU factors of a matrix A, to solve A x = b
//   kTransposedFactors  the transpose of kFactors, to solve A.T x = b
enum class Form { kLower, kUnitLower, kUpper, kFactors, kTransposedFactors };

// Solves a linear system by running the steps that `form` needs, in the right
// order. The caller supplies the steps:
//   exchange(i)  swaps row i of the right-hand side with its pivot row
//   lower(unit)  solves with the lower triangle of the matrix
//   upper(unit)  solves with the upper triangle of the matrix
// If `unit` is true, the step must treat the diagonal as all ones.
template <typename Exchange, typename Lower, typename Upper>
INLINE void InOrder(Form form, int64_t n, const Exchange& exchange,
                    const Lower& lower, const Upper& upper) {
  const bool transposed = form == Form::kTransposedFactors;
  for (int64_t i = 0; form == Form::kFactors && i < n; ++i) exchange(i);
  if (form != Form::kUpper) lower(form != Form::kLower && !transposed);
  if (form != Form::kLower && form != Form::kUnitLower) upper(transposed);
  for (int64_t i = n; transposed && i-- > 0;) exchange(i);
}

// Solves a @ c == b for up to kVectors * kLanes<T> columns of `c`, starting at
// column `left`.
template <int kVectors, typename T>
INLINE void SubstitutePanel(const View<T>& a, Form form, const View<T>& b,
                            const View<T>& c, int64_t left,
                            const Workspace<T>& work) {
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  const int64_t n = a.rows, cols = std::min(kWidth, c.cols - left);
  T* x = work.panel;
  if (b.data) {
    Pack<kVectors>(x, b.Window(0, left, n, cols));
  } else {
    std::fill_n(x, n * kWidth, 0);
    for (int64_t j = 0; j < cols; ++j) x[(left + j) * kWidth + j] = 1;
  }
  // View `a` with its rows and columns reversed. Its upper triangle then
  // becomes a lower one, so that Forward can solve with it too.
  const View<T> turned{&a(n - 1, n - 1), n, n, -a.down, -a.right};
  InOrder(
      form, n,
      [&](int64_t i) __attribute__((always_inline)) {
        UNROLLED for (int v = 0; v < kVectors; ++v) {
          T *here = x + i * kWidth + v * kLanes<T>,
            *there = x + work.pivots[i] * kWidth + v * kLanes<T>;
          const Vector<T> old = Load(here);
          Store(here, Load(there));
          Store(there, old);
        }
      },
      [&](bool unit) __attribute__((always_inline)) {
        Forward<kVectors>(a, unit, x, kWidth);
      },
      [&](bool unit) __attribute__((always_inline)) {
        Forward<kVectors>(turned, unit, x + (n - 1) * kWidth, -kWidth);
      });
  for (int64_t i = 0; i < n; ++i) {
    CopyFew(&c(i, left), c.right, x + i * kWidth, 1, cols);
  }
}

// Solves a @ c == b for `c`, where `form` says whether `a` is triangular or
// holds LU factors. `c` may be the same memory as `b`. If b.data is null, `b`
// counts as the identity, so `c` becomes the inverse.
template <typename T>
INLINE void Substitute(const View<T>& a, Form form, const View<T>& b,
                       const View<T>& c, const Workspace<T>& work) {
  // Handle a single right-hand side separately. SubstitutePanel vectorizes
  // across columns, so it would use only one SIMD lane here.
  if (c.cols == 1 && a.rows > kLargestPanel && (a.right == 1 || a.down == 1)) {
    const View<T> x{work.panel, a.rows, 1, 1, 1};
    Copy(b, x);
    InOrder(
        form, a.rows,
        [&](int64_t i) { std::swap(x.data[i], x.data[work.pivots[i]]); },
        [&](bool unit) __attribute__((always_inline)) {
          SubstituteVector(a, false, unit, x.data);
        },
        [&](bool unit) __attribute__((always_inline)) {
          SubstituteVector(a, true, unit, x.data);
        });
    return Copy(x, c);
  }
  for (int64_t left = 0; left < c.cols; left += 2 * kLanes<T>) {
    if (c.cols - left > kLanes<T>) {
      SubstitutePanel<2>(a, form, b, c, left, work);
    } else {
      SubstitutePanel<1>(a, form, b, c, left, work);
    }
  }
}

// Replaces work.m by its LU factors, with partial pivoting. A singular matrix
// leaves a 0 on the diagonal, which the caller must check for.
template <typename T>
INLINE void FactorLU(const Workspace<T>& work) {
  const View<T>& m = work.m;
  const int64_t n = m.rows, width = n > kLargestPanel ? kPanel : n;
  for (int64_t start = 0; start < n; start += width) {
    const int64_t end = std::min(start + width, n);
    for (int64_t j = start; j < end; ++j) {
      T* column = &m(0, j);
      int64_t pivot = j;
      T largest = std::abs(column[j]);
      for (int64_t i = j + 1; i < n; ++i) {
        if (std::abs(column[i]) > largest)
          largest = std::abs(column[pivot = i]);
      }
      work.pivots[j] = pivot;
      for (int64_t k = 0; pivot != j && k < n; ++k)
        std::swap(m(j, k), m(pivot, k));
      if (largest != 0) Divide(column + j + 1, column[j], n - j - 1);
      for (int64_t k = j + 1; k < end; ++k) {
        Subtract(&m(j + 1, k), column + j + 1, m(j, k), n - j - 1);
      }
    }
    if (end == n) break;
    const View<T> upper = m.Window(start, end, width, n - end);
    Substitute(m.Window(start, start, width, width), Form::kUnitLower, upper,
               upper, work);
    SubtractProduct(m.Window(end, start, n - end, width), upper,
                    m.Window(end, end, n - end, n - end));
  }
}

// Replaces the lower triangle of m by its Cholesky factor. Returns false if m
// is not positive definite.
template <typename T>
INLINE bool FactorCholesky(const View<T>& m) {
  const int64_t n = m.rows, width = n > kLargestPanel ? kPanel : n;
  for (int64_t start = 0; start < n; start += width) {
    const int64_t end = std::min(start + width, n);
    if (start > 0) {
      SubtractProduct(m.Window(start, 0, n - start, start),
                      m.Window(start, 0, end - start, start).Transposed(),
                      m.Window(start, start, n - start, end - start));
    }
    for (int64_t j = start; j < end; ++j) {
      if (m(j, j) <= 0) return false;
      m(j, j) = std::sqrt(m(j, j));
      Divide(&m(j + 1, j), m(j, j), n - j - 1);
      for (int64_t k = j + 1; k < end; ++k) {
        Subtract(&m(k, k), &m(k, j), m(k, j), n - k);
      }
    }
  }
  return true;
}

}  // namespace arithmetic
}  // namespace
