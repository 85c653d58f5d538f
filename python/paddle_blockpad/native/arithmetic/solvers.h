// solve, inverse, cholesky and slogdet, applied to each matrix of a Job.
//
// These functions are compiled without fused multiply-add (FMA), like Paddle's
// own solvers. With FMA, 1 - 3 * (1 / 3) is not exactly 0, so the singular
// matrix [[3, 3], [1, 1]] would go undetected.

#pragma once

#include "factors.h"
#include "tiny.h"

namespace {
namespace arithmetic {

// A solver returns the index of the first matrix that it failed on, or kNoFault
// if all succeeded.
constexpr int64_t kNoFault = -1;

int64_t WorkspaceBytes(int64_t n) { return Workspace<double>::Bytes(n); }

template <typename T>
void FillWithNan(const View<T>& c) {
  T nan = std::numeric_limits<T>::quiet_NaN();
  Copy({&nan, c.rows, c.cols, 0, 0}, c);
}

// If the input `a` holds a NaN, fills the output `c` with NaN and returns true.
// Solvers call this before they report a failure, because NumPy returns NaN for
// such a matrix and does not raise. If `lower` is true, only the lower triangle
// of `a` is searched.
template <typename T>
bool PassesNan(const View<T>& a, const View<T>& c, bool lower = false) {
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < (lower ? i + 1 : a.cols); ++j) {
      if (std::isnan(a(i, j))) return FillWithNan(c), true;
    }
  }
  return false;
}

template <typename T>
INLINE bool HasZeroOnDiagonal(const View<T>& m) {
  for (int64_t i = 0; i < m.rows; ++i) {
    if (m(i, i) == 0) return true;
  }
  return false;
}

template <typename T>
INLINE bool HasDiagonalWithin(const View<T>& m, T low) {
  for (int64_t i = 0; i < m.rows; ++i) {
    if (!(std::abs(m(i, i)) > low && std::isfinite(m(i, i)))) return false;
  }
  return true;
}

// Returns whether TinyFactors can take the next matrices, starting at `index`.
// TinyFactors factors several small matrices at once, one in each SIMD lane, so
// the job must have a matrix left for every lane. Such a set of matrices always
// starts at a multiple of the number of lanes.
template <typename T>
INLINE bool AreTiny(const Job& job, int64_t index) {
  return job.a.rows <= TinyFactors<T>::kLargest && index % kLanes<T> == 0 &&
         index + kLanes<T> <= job.count;
}

template <typename T>
INLINE int64_t SolveAs(const Job& job, Form form, bool lenient, void* memory) {
  const auto work = Workspace<T>::In(memory, job.a.rows);
  TinyFactors<T> tiny;
  const bool factored = form == Form::kFactors;
  for (int64_t i = 0; i < job.count; ++i) {
    if (factored && job.c.cols <= 8 && AreTiny<T>(job, i) &&
        tiny.Factor(job.a, i)) {
      tiny.Solve(job.b, job.c, i);
      i += kLanes<T> - 1;
      continue;
    }
    const View<T> a = job.a.At<T>(i), c = job.c.At<T>(i);
    if (factored) {
      Copy(a, work.m);
      FactorLU(work);
    }
    const View<T>& m = factored ? work.m : a;
    if (lenient && !HasDiagonalWithin(m, T{0})) {
      FillWithNan(c);
    } else if (!HasZeroOnDiagonal(m)) {
      Substitute(m, form, job.b.At<T>(i), c, work);
    } else if (!factored || !PassesNan(a, c)) {
      return i;
    }
  }
  return kNoFault;
}

// Solves a @ c == b for each matrix of the job. If b.data is null, writes the
// inverse of `a` into `c` instead. Returns the index of the first singular
// matrix, or kNoFault. If `lenient` is true, a matrix that is singular or not
// finite gives NaN and does not count as a failure.
CLONES("avx2")
int64_t SolveAll(const Job& job, Form form, bool lenient, void* memory) {
  return job.wide ? SolveAs<double>(job, form, lenient, memory)
                  : SolveAs<float>(job, form, lenient, memory);
}

// Returns whether FactorAll stores LU factors for a matrix with n rows. A tiny
// matrix is stored unfactored, because factoring it in every solve (with
// TinyFactors) is faster than solving with stored factors.
template <typename T>
INLINE bool KeepsFactors(int64_t n) {
  return n > TinyFactors<T>::kLargest;
}

template <typename T>
INLINE void FactorAs(const Job& job, void* memory) {
  const int64_t n = job.a.rows;
  const auto work = Workspace<T>::In(memory, n);
  for (int64_t i = 0; i < job.count; ++i) {
    const View<T> a = job.a.At<T>(i), c = job.c.At<T>(i);
    if (!KeepsFactors<T>(n)) {
      Copy(a, c.Window(0, 0, n, n));
      continue;
    }
    Copy(a, work.m);
    FactorLU(work);
    Copy(work.m.Transposed(), c.Window(0, 0, n, n));
    for (int64_t j = 0; j < n; ++j) c(n, j) = work.pivots[j];
  }
}

// Factors each n x n matrix of job.a into an (n + 1) x n matrix of job.c. The
// first n rows get the transposed LU factors, and the last row gets the pivots.
// A tiny matrix is only copied (see KeepsFactors).
CLONES("avx2") int64_t FactorAll(const Job& job, void* memory) {
  job.wide ? FactorAs<double>(job, memory) : FactorAs<float>(job, memory);
  return kNoFault;
}

template <typename T>
INLINE int64_t SubstituteAs(Job job, bool transposed, void* memory) {
  const int64_t n = job.a.cols;
  if (!KeepsFactors<T>(n)) {
    job.a.rows = n;
    if (transposed) job.a = job.a.Transposed();
    return SolveAll(job, Form::kFactors, false, memory);
  }
  const auto work = Workspace<T>::In(memory, n);
  const Form form = transposed ? Form::kTransposedFactors : Form::kFactors;
  for (int64_t i = 0; i < job.count; ++i) {
    const View<T> a = job.a.At<T>(i), c = job.c.At<T>(i);
    const View<T> kept = a.Window(0, 0, n, n);
    for (int64_t j = 0; j < n; ++j) work.pivots[j] = a(n, j);
    if (!HasZeroOnDiagonal(kept)) {
      Substitute(transposed ? kept : kept.Transposed(), form, job.b.At<T>(i), c,
                 work);
    } else if (!PassesNan(kept, c)) {
      return i;
    }
  }
  return kNoFault;
}

// Solves like SolveAll, where job.a is a result of FactorAll. If `transposed`,
// it solves with the transposes of the matrices that were factored.
CLONES("avx2")
int64_t SubstituteAll(const Job& job, bool transposed, void* memory) {
  return job.wide ? SubstituteAs<double>(job, transposed, memory)
                  : SubstituteAs<float>(job, transposed, memory);
}

template <typename T>
INLINE int64_t CholeskyAs(const Job& job, void* memory) {
  const View<T> m = Workspace<T>::In(memory, job.a.rows).m;
  for (int64_t index = 0; index < job.count; ++index) {
    const View<T> a = job.a.At<T>(index), c = job.c.At<T>(index);
    Copy(a, m);
    if (FactorCholesky(m)) {
      for (int64_t i = 0; i < m.rows; ++i) {
        for (int64_t j = 0; j < m.cols; ++j) c(i, j) = j > i ? 0 : m(i, j);
      }
    } else if (!PassesNan(a, c, true)) {
      return index;
    }
  }
  return kNoFault;
}

// Writes the lower Cholesky factor of each matrix of job.a into job.c. Returns
// the index of the first matrix that is not positive definite, or kNoFault.
CLONES("avx2") int64_t CholeskyAll(const Job& job, void* memory) {
  return job.wide ? CholeskyAs<double>(job, memory)
                  : CholeskyAs<float>(job, memory);
}

// A running product, stored as `rest * 2**exponent` so that it cannot overflow
// or underflow.
struct Determinant {
  double rest = 1;
  int64_t exponent = 0;

  INLINE void Times(double factor) {
    const double product = rest * factor;
    if (std::abs(product) > 1e-200 && std::abs(product) < 1e200) {
      rest = product;
      return;
    }
    int first = 0, second = 0;
    rest = std::frexp(rest, &first) * std::frexp(factor, &second);
    exponent += first + second;
  }
  double Sign() const {
    return std::isnan(rest) ? rest : (rest > 0) - (rest < 0);
  }
  double Log() const {
    return std::log(std::abs(rest)) + exponent * std::log(2.0);
  }
};

// Divides each column of `m` by a power of two, so that the column's largest
// element is about 1. To compensate, multiplies `determinant` by those powers.
template <typename T>
void ScaleColumns(const View<T>& m, Determinant& determinant) {
  for (int64_t j = 0; j < m.cols; ++j) {
    T largest = 0;
    for (int64_t i = 0; i < m.rows; ++i)
      largest = std::max(largest, std::abs(m(i, j)));
    if (largest == 0 || std::isinf(largest)) continue;
    const int exponent = std::ilogb(largest);
    for (int64_t i = 0; i < m.rows; ++i)
      m(i, j) = std::ldexp(m(i, j), -exponent);
    determinant.exponent += exponent;
  }
}

template <typename T>
INLINE void DeterminantsAs(const Job& job, Determinant* out, int64_t step,
                           void* memory) {
  const int64_t n = job.a.rows;
  const auto work = Workspace<T>::In(memory, n);
  TinyFactors<T> tiny;
  for (int64_t i = 0; i < job.count; ++i) {
    if (AreTiny<T>(job, i) && tiny.Factor(job.a, i)) {
      for (int lane = 0; lane < kLanes<T>; ++lane) {
        Determinant product = out[(i + lane) * step];
        for (int64_t j = 0; j < n; ++j) product.Times(tiny.Pivot(lane, j));
        product.rest *= tiny.HasOddSwaps(lane) ? -1 : 1;
        out[(i + lane) * step] = product;
      }
      i += kLanes<T> - 1;
      continue;
    }
    Determinant& product = out[i * step];
    // If a pivot overflows or nearly underflows, try again with scaled columns.
    for (const bool scaled : {false, true}) {
      Copy(job.a.At<T>(i), work.m);
      if (scaled) ScaleColumns(work.m, product);
      FactorLU(work);
      if (HasDiagonalWithin(work.m, TinyFactors<T>::kSmallestPivot)) break;
    }
    for (int64_t j = 0; j < n; ++j) {
      product.Times(work.pivots[j] == j ? work.m(j, j) : -work.m(j, j));
    }
  }
}

// Multiplies out[i * step] by the determinant of matrix i.
CLONES("avx2")
void DeterminantsAll(const Job& job, Determinant* out, int64_t step,
                     void* memory) {
  job.wide ? DeterminantsAs<double>(job, out, step, memory)
           : DeterminantsAs<float>(job, out, step, memory);
}

}  // namespace arithmetic
}  // namespace
