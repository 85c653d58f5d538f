// Constant padding. Negative amounts crop, so it is its own adjoint.

#pragma once

#include "autograd.h"

namespace {

// One axis of a padding: `kept` input elements, `step` bytes apart, follow
// `before` new ones. One output element of this axis takes `span` bytes.
struct Axis {
  int64_t before, kept, step, span;
};
using Axes = paddle::small_vector<Axis, phi::DDim::kMaxRank>;

// Writes input rows `begin` to `end`, each after the fill that precedes it,
// and returns where it stopped. The row is axes[0], and a plane of rows is
// axes[1]; the slowest axis is last.
char* WriteRows(char* out, const char* from, const Axes& axes, int64_t begin,
                int64_t end, const char* fill, int64_t item) {
  const Axis row = axes[0], plane = axes[1];
  const int64_t bytes = row.kept * item, gap = plane.span - bytes;
  Matrix rows{nullptr, 0, row.kept, plane.step, row.step};
  const RowCopier copy = CopierFor(rows, item, gap, fill);
  // Start one row early, to learn where the fill before `begin` starts.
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

// Pads each axis by a (before, after) pair, times `sign`. There is no result
// if nothing of x would be kept.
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
    // An untouched, gapless run of last axes is one row with this one.
    if (axes.size() == 1 && axes[0].step == item &&
        axes[0].kept * item == span && step == span) {
      const int64_t run = axes[0].kept;
      axes[0] = {Multiply(before - front, run), kept * run, item, item};
    } else if (Axis* last = axes.size() > 1 ? &axes.back() : nullptr;
               last && last->kept * last->span == span &&
               last->kept * last->step == step) {
      // So does any other untouched, gapless axis merge with this one.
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

py::object PadTracked(py::handle input, const Tensor& x, Shape amounts,
                      const void* fill) {
  if (x.numel() == 0 || amounts.empty()) return py::none();
  auto out = Padded(x, amounts, 1, static_cast<const char*>(fill));
  if (!out) return py::none();
  return Tracked(std::move(*out), Tensors(NeedsGradient(input), x),
                 [&] { return std::make_shared<Padding>(std::move(amounts)); });
}

// `fill` is None for zeros, or a tensor of one element with x's dtype.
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
