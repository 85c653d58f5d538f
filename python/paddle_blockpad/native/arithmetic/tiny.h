// LU factorization of tiny matrices, whose columns are too short to benefit
// from SIMD. Instead, each SIMD lane holds a different matrix, so several are
// factored at once. Each matrix needs different row swaps, so the swaps use
// per-lane masks and not branches.

#pragma once

#include "views.h"

namespace {
namespace arithmetic {

template <typename T>
class TinyFactors {
 public:
  static constexpr int64_t kLargest = 8;

  // Factors one matrix of `a` per SIMD lane, starting at index `first`. Returns
  // false if a pivot is not finite or is close to underflow. The caller must
  // then use FactorLU instead.
  INLINE bool Factor(const Series& a, int64_t first) {
    n_ = a.rows;
    for (int64_t j = 0; j < n_; ++j) Gather(m_[j], a, first, j);
    Mask ordinary = ~Mask{};
    odd_ = Mask{};
    for (int64_t j = 0; j < n_; ++j) {
      for (int64_t i = j + 1; i < n_; ++i) {
        odd_ ^= swaps_[j][i] = Magnitude(m_[j][i]) > Magnitude(m_[j][j]);
        for (int64_t k = j; k < n_; ++k) Exchange(m_[k], j, i);
      }
      const Vector<T> size = Magnitude(m_[j][j]);
      ordinary &= (size > kSmallestPivot) & (size <= Limits::max());
      for (int64_t i = j + 1; i < n_; ++i) {
        m_[j][i] /= m_[j][j];
        for (int64_t k = j + 1; k < n_; ++k) m_[k][i] -= m_[j][i] * m_[k][j];
      }
    }
    bool all = true;
    UNROLLED for (int lane = 0; lane < kLanes<T>; ++lane)
      all &= ordinary[lane] != 0;
    return all;
  }

  // Solves A @ c == b for each matrix A that Factor has just factored. If
  // b.data is null, writes the inverse of A into `c` instead.
  INLINE void Solve(const Series& b, const Series& c, int64_t first) const {
    Vector<T> x[kLargest];
    for (int64_t col = 0; col < c.cols; ++col) {
      if (b.data) {
        Gather(x, b, first, col);
      } else {
        for (int64_t i = 0; i < n_; ++i) x[i] = Vector<T>{} + T(i == col);
      }
      for (int64_t j = 0; j < n_; ++j) {
        for (int64_t i = j + 1; i < n_; ++i) Exchange(x, j, i);
        for (int64_t i = j + 1; i < n_; ++i) x[i] -= m_[j][i] * x[j];
      }
      for (int64_t j = n_ - 1; j >= 0; --j) {
        x[j] /= m_[j][j];
        for (int64_t i = 0; i < j; ++i) x[i] -= m_[j][i] * x[j];
        T* to = &c.At<T>(first)(j, col);
        UNROLLED for (int lane = 0; lane < kLanes<T>; ++lane) {
          to[lane * c.step] = x[j][lane];
        }
      }
    }
  }

  INLINE T Pivot(int lane, int64_t j) const { return m_[j][j][lane]; }
  INLINE bool HasOddSwaps(int lane) const { return odd_[lane]; }

  using Limits = std::numeric_limits<T>;
  static constexpr T kSmallestPivot = Limits::min() / Limits::epsilon();

 private:
  using Mask = decltype(Vector<T>{} > Vector<T>{});

  static INLINE Vector<T> Magnitude(const Vector<T>& v) {
    return v < 0 ? -v : v;
  }

  INLINE void Gather(Vector<T>* column, const Series& m, int64_t first,
                     int64_t j) const {
    for (int64_t i = 0; i < n_; ++i) {
      const T* from = &m.At<T>(first)(i, j);
      Vector<T> v = {};
      UNROLLED for (int lane = 0; lane < kLanes<T>; ++lane) {
        v[lane] = from[lane * m.step];
      }
      column[i] = v;
    }
  }

  INLINE void Exchange(Vector<T>* column, int64_t j, int64_t i) const {
    const Vector<T> upper = column[j], lower = column[i];
    column[j] = swaps_[j][i] ? lower : upper;
    column[i] = swaps_[j][i] ? upper : lower;
  }

  int64_t n_;
  // The LU factors, as m_[column][row]. Each SIMD lane holds one matrix.
  Vector<T> m_[kLargest][kLargest];
  // These masks have one flag per matrix. swaps_[j][i] says whether rows j and
  // i were exchanged to find the pivot of column j. odd_ says whether the total
  // number of exchanges is odd.
  Mask swaps_[kLargest][kLargest], odd_;
};

}  // namespace arithmetic
}  // namespace
