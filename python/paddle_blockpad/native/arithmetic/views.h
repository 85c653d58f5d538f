// The basic types of this folder: SIMD vectors, strided views of matrices, and
// the Job that describes one operation. No file in this folder depends on
// Paddle or Python.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

// On x86-64, a function marked CLONES("avx2") is compiled twice: with that
// instruction set, and without it. The dynamic loader picks the version that
// suits the processor. Functions marked INLINE are compiled into each version.
//
// A CLONES function must not throw, because with GCC that terminates the
// process. Only INLINE functions may take or return SIMD vectors, because Clang
// rejects that in other functions.
#ifdef __x86_64__
#define CLONES(extension) __attribute__((target_clones(extension, "default")))
#else
#define CLONES(extension)
#endif
#define INLINE inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

// Silence GCC's warning that the ABI for passing SIMD vectors depends on the
// instruction set. The ABI does not matter here, because every function that
// takes or returns a vector is inlined.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace {
namespace arithmetic {

template <typename T>
struct VectorOf {
  typedef T Type __attribute__((vector_size(32)));
};
template <typename T>
using Vector = typename VectorOf<T>::Type;
template <typename T>
constexpr int64_t kLanes = 32 / sizeof(T);

template <typename T>
INLINE Vector<T> Load(const T* from) {
  Vector<T> v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <typename T>
INLINE void Store(T* to, const Vector<T>& v) {
  std::memcpy(to, &v, sizeof v);
}

// One matrix. `down` and `right` are the strides to the next row and the next
// column. They count elements, and may be zero or negative.
template <typename T>
struct View {
  T* data;
  int64_t rows, cols, down, right;

  INLINE T& operator()(int64_t i, int64_t j) const {
    return data[i * down + j * right];
  }
  INLINE View Transposed() const { return {data, cols, rows, right, down}; }
  INLINE View Window(int64_t top, int64_t left, int64_t height,
                     int64_t width) const {
    return {&(*this)(top, left), height, width, down, right};
  }
};

// A sequence of equally sized matrices. Matrix i starts `i * step` elements
// after `data`. `down` and `right` are the row and column strides.
struct Series {
  void* data;
  int64_t rows, cols, down, right, step;

  template <typename T>
  INLINE View<T> At(int64_t index) const {
    return {static_cast<T*>(data) + index * step, rows, cols, down, right};
  }
  Series Transposed() const { return {data, cols, rows, right, down, step}; }
};

// The arguments of one operation on `count` matrices. Matrix i of the output
// `c` is computed from matrix i of the inputs `a` and `b`.
struct Job {
  int64_t count;
  bool wide;  // True for double, and false for float.
  Series a, b, c;

  // Returns the job for c.T = b.T @ a.T, which is the same product.
  Job Transposed() const {
    return {count, wide, b.Transposed(), a.Transposed(), c.Transposed()};
  }
};

// Copies `count` elements, which must fit into two SIMD vectors.
//
// Contiguous data is moved with two fixed-size copies that may overlap, which
// is faster than a memcpy of variable length. For example, 11 floats are copied
// as [0:8] and [3:11].
template <typename T>
INLINE void CopyFew(T* to, int64_t to_step, const T* from, int64_t from_step,
                    int64_t count) {
  if (to_step != 1 || from_step != 1 || count < kLanes<T> / 2) {
    for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  } else if (count >= kLanes<T>) {
    Store(to, Load(from));
    Store(to + count - kLanes<T>, Load(from + count - kLanes<T>));
  } else {
    std::memcpy(to, from, 16);
    std::memcpy(to + count - kLanes<T> / 2, from + count - kLanes<T> / 2, 16);
  }
}

// Copies the matrix `m` into the buffer `to`, row after row. Each row of the
// buffer is kVectors SIMD vectors wide, and is padded with zeros if `m` is
// narrower.
template <int kVectors, typename T>
INLINE void Pack(T* to, const View<T>& m) {
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  for (int64_t i = 0; i < m.rows; ++i, to += kWidth) {
    if (m.cols == kWidth && m.right != 1) {
      const T* from = &m(i, 0);
      UNROLLED for (int64_t j = 0; j < kWidth; ++j)
        to[j] = from[j * m.right];
      continue;
    }
    UNROLLED for (int v = 0; v < kVectors; ++v) {
      Store(to + v * kLanes<T>, Vector<T>{});
    }
    CopyFew(to, 1, &m(i, 0), m.right, m.cols);
  }
}

}  // namespace arithmetic
}  // namespace
