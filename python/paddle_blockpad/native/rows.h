// Moving rows of bytes. Feature maps have many short ones, for which a call of
// memcpy or memset costs more than its work. Of a constant size, though, each
// compiles to a few vector moves, on any processor.

#pragma once

#include <cstdint>
#include <cstring>

namespace {

// A strided matrix. Steps are in bytes. Without data it stands for zeros.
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

// Copies `count` elements that are `step` bytes apart, which may be 0 or less.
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

// Fills `bytes` with copies of one element, or else with zeros.
inline void Fill(char* to, int64_t bytes, const char* element, int64_t item) {
  if (element) return CopyRow(to, element, bytes / item, 0, item);
  if (bytes > 0) std::memset(to, 0, bytes);
}

// Each function of this type copies the rows of m, which has some, and fills
// `gap` bytes between each two. It returns the end of the last row.
using RowCopier = char* (*)(char* to, const Matrix& m, int64_t item,
                            int64_t gap, const char* fill);

char* CopyAnyRows(char* to, const Matrix& m, int64_t item, int64_t gap,
                  const char* fill) {
  for (int64_t r = 0;; to += gap) {
    CopyRow(to, m.data + r * m.row_step, m.cols, m.col_step, item);
    to += m.cols * item;
    if (++r == m.rows) return to;
    Fill(to, gap, fill, item);
  }
}

// For a gapless row of kHead to kHead + kTail bytes: two moves, which may
// overlap. If kZeros, one store of that many covers the gap, and the next row
// overwrites what it spills.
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

// The heads double up to 16 bytes, and then grow by that much.
template <int64_t kHead = 1>
RowCopier ShortRowCopier(int64_t bytes, int64_t gap) {
  constexpr int64_t kTail = kHead < 16 ? kHead : 16, kLongest = 256;
  if (bytes > kHead + kTail) {
    if constexpr (kHead + kTail < kLongest) {
      return ShortRowCopier<kHead + kTail>(bytes, gap);
    }
    return CopyAnyRows;
  }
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

// The fastest function for rows like m's, which are not empty.
RowCopier CopierFor(const Matrix& m, int64_t item, int64_t gap,
                    const char* fill) {
  if (fill || (m.col_step != item && m.cols > 1)) return CopyAnyRows;
  return ShortRowCopier(m.cols * item, gap);
}

char* CopyRows(char* to, const Matrix& m, int64_t item, int64_t gap = 0) {
  return CopierFor(m, item, gap, nullptr)(to, m, item, gap, nullptr);
}

}  // namespace
