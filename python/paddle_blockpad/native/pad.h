// Constant padding for eager tensors on the CPU.
//
// An "amount" is the number of elements to add on one side of an axis, and a
// negative amount crops. The "fill" is the value of the added elements. The
// backward of a pad is a pad by the negated amounts, so one function does both.

#pragma once

#include "autograd.h"

namespace {

// Describes how one axis is padded. The output has `before` elements of fill,
// and then `kept` elements of the input. One step along this axis is `step`
// bytes in the input, and `span` bytes in the output.
struct Axis {
  int64_t before, kept, step, span;
};
using Axes = paddle::small_vector<Axis, phi::DDim::kMaxRank>;

// Copies the input rows [begin, end) to the output, and writes the fill that
// comes before each row. Returns the output address just past the last row.
//
// `axes` is ordered from the innermost axis to the outermost: axes[0] runs
// along a row, and axes[1] across the rows of one plane. `fill` points to one
// element of `item` bytes, or is null for zeros.
char* WriteRows(char* out, const char* from, const Axes& axes, int64_t begin,
                int64_t end, const char* fill, int64_t item) {
  const Axis row = axes[0], plane = axes[1];
  const int64_t bytes = row.kept * item, gap = plane.span - bytes;
  Matrix rows{nullptr, 0, row.kept, plane.step, row.step};
  const RowCopier copy = CopierFor(rows, item, gap, fill);
  // Start one row early, at r = begin - 1. That row is not copied. It is only
  // visited to find its end in the output, which is where the fill before row
  // `begin` starts.
  int64_t position[phi::DDim::kMaxRank], r = std::max<int64_t>(begin - 1, 0);
  char* to = out + row.before * item;
  int64_t rest = r;
  for (size_t i = 1; i < axes.size(); rest /= axes[i++].kept) {
    position[i] = rest % axes[i].kept;
    to += (axes[i].before + position[i]) * axes[i].span;
    from += position[i] * axes[i].step;
  }
  char* written = out;
  while (r < end) {
    int64_t count = 1;
    if (r < begin) {
      written = to + bytes;
    } else {
      count = std::min(plane.kept - position[1], end - r);
      Fill(written, to - written, fill, item);
      rows.data = from;
      rows.rows = count;
      written = copy(to, rows, item, gap, fill);
    }
    r += count;
    // Advance `position` by `count` rows. An axis that reaches its end goes
    // back to 0, and carries 1 into the next axis.
    for (size_t i = 1; i < axes.size(); ++i, count = 1) {
      const Axis& axis = axes[i];
      const int64_t move =
          position[i] + count < axis.kept ? count : -position[i];
      position[i] += move;
      to += move * axis.span;
      from += move * axis.step;
      if (move > 0) break;
    }
  }
  return written;
}

// Returns x padded by `amounts`, which has a (before, after) pair for each
// axis. Each amount is multiplied by `sign`, which is -1 for the backward.
// Returns nullopt if the crops would keep no element of x.
std::optional<Tensor> Padded(const Tensor& x, const Shape& amounts,
                                    int sign, const char* fill = nullptr) {
  Shape shape = x.shape();
  const int64_t item = ItemSize(x);
  const char* from = static_cast<const char*>(x.data());
  Axes axes;
  int64_t span = item, rows = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    const int64_t before = Multiply(amounts[2 * i], sign);
    const int64_t after = Multiply(amounts[2 * i + 1], sign);
    const int64_t front = std::min<int64_t>(before, 0);
    const int64_t kept = Add(Add(shape[i], front), std::min<int64_t>(after, 0));
    if (kept <= 0) return std::nullopt;
    const int64_t step = x.strides().Get()[i] * item;
    from -= front * step;
    // If the axes after this one are contiguous and not padded, merge them with
    // this axis into one longer row. A few long copies are faster than many
    // short ones.
    if (axes.size() == 1 && axes[0].step == item &&
        axes[0].kept * item == span && step == span) {
      const int64_t run = axes[0].kept;
      axes[0] = {Multiply(before - front, run), kept * run, item, item};
    } else if (Axis* last = axes.size() > 1 ? &axes.back() : nullptr;
               last && last->kept * last->span == span &&
               last->kept * last->step == step) {
      // Merge axis i into `last`, the axis just inside it, like a reshape from
      // (2, 3) to (6). This is possible because `last` is not padded, and one
      // step along axis i equals `last->kept` steps along `last` in the input.
      last->before = Multiply(before - front, last->kept);
      last->kept = Multiply(last->kept, kept);
      rows = Multiply(rows, kept);
    } else {
      if (!axes.empty()) rows = Multiply(rows, kept);
      axes.push_back({before - front, kept, step, span});
    }
    shape[i] = Add(Add(shape[i], before), after);
    span = Multiply(span, shape[i]);
  }
  if (axes.size() == 1) axes.push_back({0, 1, 0, span});
  return Make(shape, x.dtype(), [&](char* out, int64_t bytes) {
    InParallel(rows, bytes, [&](int64_t begin, int64_t end) {
      char* written = WriteRows(out, from, axes, begin, end, fill, item);
      if (end == rows) Fill(written, out + bytes - written, fill, item);
    });
  });
}

// A pad as a linear map, for autograd. It always pads with zeros, because a
// constant fill does not affect any derivative.
struct Padding : LinearMap {
  Shape amounts;

  explicit Padding(Shape amounts) : amounts(std::move(amounts)) {}

  Tensors Apply(const Tensors& xs) const override {
    return {Padded(xs[0], amounts, 1).value()};
  }

  Tensors Adjoint(const Tensors& grads) const override {
    return {Padded(grads[0], amounts, -1).value()};
  }
};

// Returns the padded tensor, and records its backward if `input` needs a
// gradient. `input` is the Python object that holds x. Returns None if x is
// empty or 0-D, or would be cropped away entirely; Python handles those cases.
py::object PadTracked(py::handle input, const Tensor& x, Shape amounts,
                      const void* fill) {
  if (x.numel() == 0 || amounts.empty()) return py::none();
  auto out = Padded(x, amounts, 1, static_cast<const char*>(fill));
  if (!out) return py::none();
  return Tracked(std::move(*out), Tensors(NeedsGradient(input), x),
                 [&] { return std::make_shared<Padding>(std::move(amounts)); });
}

// Returns `input` padded by a (before, after) pair for each axis, or None if
// Python must handle the call. `fill` is None for zeros, or else a one-element
// tensor with the dtype of `input`.
py::object Pad(py::handle input, Shape amounts, py::handle fill) {
  const std::optional<Tensor> x = Readable(input), element = Readable(fill);
  if (!x || amounts.size() != 2 * static_cast<size_t>(x->dims().size())) {
    return py::none();
  }
  if (!fill.is_none() &&
      !(element && element->numel() == 1 && element->dtype() == x->dtype())) {
    return py::none();
  }
  return PadTracked(input, *x, std::move(amounts),
                    element ? element->data() : nullptr);
}

}  // namespace
