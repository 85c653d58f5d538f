// Functions that copy rows of bytes, and fill the gaps between them.
//
// A feature map has many short rows, and for a short row, calling memcpy or
// memset takes longer than the copy itself. But a call with a constant size
// compiles to a few vector instructions on any processor. So short rows are
// copied by templates whose sizes are constants.
//
// In this file, `item` is the size of one element in bytes.

#pragma once

#include <cstdint>
#include <cstring>

namespace {

// A view of a strided matrix, whose steps are in bytes. If `data` is null, it
// stands for a matrix of zeros.
struct Matrix {
  const char* data;
  int64_t rows, cols, row_step, col_step;
};

template <int64_t kItem>
void CopyStrided(char* to, const char* from, int64_t count, int64_t step) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * kItem, from + i * step, kItem);
  }
}

// Copies `count` elements to contiguous memory. In the source they are `step`
// bytes apart, and `step` may be zero or negative.
void CopyRow(char* to, const char* from, int64_t count, int64_t step,
             int64_t item) {
  if (step == item) {
    std::memcpy(to, from, count * item);
    return;
  }
  switch (item) {
    case 1: return CopyStrided<1>(to, from, count, step);
    case 2: return CopyStrided<2>(to, from, count, step);
    case 4: return CopyStrided<4>(to, from, count, step);
    case 8: return CopyStrided<8>(to, from, count, step);
    default: return CopyStrided<16>(to, from, count, step);
  }
}

// Fills `bytes` bytes with copies of `element`, or with zeros if that is null.
inline void Fill(char* to, int64_t bytes, const char* element, int64_t item) {
  if (element) return CopyRow(to, element, bytes / item, 0, item);
  if (bytes > 0) std::memset(to, 0, bytes);
}

// A RowCopier copies the rows of m to `to`, and writes `gap` bytes of `fill`
// between each row and the next. It returns the end of the last row. m must
// have at least one row.
using RowCopier = char* (*)(char* to, const Matrix& m, int64_t item,
                            int64_t gap, const char* fill);

// The general RowCopier, for any row length, any steps and any fill.
char* CopyAnyRows(char* to, const Matrix& m, int64_t item, int64_t gap,
                  const char* fill) {
  for (int64_t r = 0;; to += gap) {
    CopyRow(to, m.data + r * m.row_step, m.cols, m.col_step, item);
    to += m.cols * item;
    if (++r == m.rows) return to;
    Fill(to, gap, fill, item);
  }
}

// A RowCopier for contiguous rows of kHead to kHead + kTail bytes, with zeros
// as the fill. It copies the first kHead and the last kTail bytes of each row.
// The two copies may overlap. For example, with kHead = kTail = 8, a row of 11
// bytes is copied as the bytes [0, 8) and [3, 11).
//
// If kZeros is positive, each gap is filled by writing kZeros zero bytes. That
// may be more than the gap, but the next row then overwrites the excess.
template <int64_t kHead, int64_t kTail, int64_t kZeros>
char* CopyShortRows(char* to, const Matrix& m, int64_t item, int64_t gap,
                    const char*) {
  const int64_t bytes = m.cols * item, step = m.row_step;
  const char* from = m.data;
  for (int64_t left = m.rows;; to += gap, from += step) {
    std::memcpy(to, from, kHead);
    std::memcpy(to + bytes - kTail, from + bytes - kTail, kTail);
    to += bytes;
    if (--left == 0) return to;
    if constexpr (kZeros > 0) {
      std::memset(to, 0, kZeros);
    } else if (gap > 0) {
      std::memset(to, 0, gap);
    }
  }
}

// Returns the version of CopyShortRows for rows of `bytes` bytes, or
// CopyAnyRows for rows of more than 256 bytes.
//
// It recurses with kHead = 1, 2, 4, 8, 16, 32, 48, ... until a row fits in
// kHead + kTail bytes.
template <int64_t kHead = 1>
RowCopier ShortRowCopier(int64_t bytes, int64_t gap) {
  constexpr int64_t kTail = kHead < 16 ? kHead : 16, kLongest = 256;
  if (bytes > kHead + kTail) {
    if constexpr (kHead + kTail < kLongest) {
      return ShortRowCopier<kHead + kTail>(bytes, gap);
    }
    return CopyAnyRows;
  }
  // Fill a small gap with a memset of constant size, 16 or 8 bytes. That may
  // write past the gap, so require bytes + gap >= the memset's size. The extra
  // zeros then land within the next row, and copying that row overwrites them.
  if (gap > 0 && gap <= 16 && bytes + gap >= 16) {
    return CopyShortRows<kHead, kTail, 16>;
  }
  if constexpr (kHead < 16) {
    if (gap > 0 && gap <= 8 && bytes + gap >= 8) {
      return CopyShortRows<kHead, kTail, 8>;
    }
  }
  return CopyShortRows<kHead, kTail, 0>;
}

// Returns the fastest RowCopier for the rows of m, which must not be empty.
RowCopier CopierFor(const Matrix& m, int64_t item, int64_t gap,
                    const char* fill) {
  if (fill || (m.col_step != item && m.cols > 1)) return CopyAnyRows;
  return ShortRowCopier(m.cols * item, gap);
}

// Copies the rows of m with `gap` zero bytes between them, and returns the end
// of the last row.
char* CopyRows(char* to, const Matrix& m, int64_t item, int64_t gap = 0) {
  return CopierFor(m, item, gap, nullptr)(to, m, item, gap, nullptr);
}

}  // namespace
