// Constant padding. Negative amounts crop, so it is its own adjoint.

#pragma once

#include "autograd.h"

namespace {

// One axis of a padding: `kept` input elements, `step` bytes apart, follow
// `before` new ones. One output element of this axis takes `span` bytes.
struct Axis {
  int64_t before, kept, step, span;
};

// Fills from `to` until `end` with copies of one element, or else with zeros.
void Fill(char* to, char* end, const char* element, int64_t item) {
  if (element) return CopyRow(to, element, (end - to) / item, 0, item);
  if (to < end) std::memset(to, 0, end - to);
}

// Writes input rows `begin` to `end`, each after the fill that precedes it,
// and returns where it stopped. The row is axes[0]; the slowest axis is last.
char* WriteRows(char* out, const char* from,
                       const std::vector<Axis>& axes, int64_t begin,
                       int64_t end, const char* fill, int64_t item) {
  const Axis row = axes[0];
  // Start one row early, to learn where the fill before `begin` starts.
  int64_t position[phi::DDim::kMaxRank], rest = std::max<int64_t>(begin - 1, 0);
  char* to = out + row.before * item;
  for (size_t i = 1; i < axes.size(); rest /= axes[i++].kept) {
    position[i] = rest % axes[i].kept;
    to += (axes[i].before + position[i]) * axes[i].span;
    from += position[i] * axes[i].step;
  }
  char* written = out;
  for (int64_t r = std::max<int64_t>(begin - 1, 0); r < end; ++r) {
    if (r >= begin) {
      Fill(written, to, fill, item);
      CopyRow(to, from, row.kept, row.step, item);
    }
    written = to + row.kept * item;
    for (size_t i = 1; i < axes.size(); ++i) {
      const Axis& axis = axes[i];
      const int64_t move = ++position[i] < axis.kept ? 1 : 1 - axis.kept;
      to += move * axis.span;
      from += move * axis.step;
      if (move == 1) break;
      position[i] = 0;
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
  std::vector<Axis> axes;
  axes.reserve(shape.size());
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
    } else {
      if (!axes.empty()) rows = Multiply(rows, kept);
      axes.push_back({before - front, kept, step, span});
    }
    shape[i] = Add(Add(shape[i], before), after);
    span = Multiply(span, shape[i]);
  }
  return Make(shape, x.dtype(), [&](char* out, int64_t bytes) {
    InParallel(rows, bytes, [&](int64_t begin, int64_t end) {
      char* written = WriteRows(out, from, axes, begin, end, fill, item);
      if (end == rows) Fill(written, out + bytes, fill, item);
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

// `fill` is None for zeros, or a tensor of one element with x's dtype.
py::object Pad(py::handle input, Shape amounts, py::handle fill) {
  const std::optional<Tensor> x = Readable(input), element = Readable(fill);
  if (!x || x->numel() == 0 || amounts.empty() ||
      amounts.size() != 2 * static_cast<size_t>(x->dims().size())) {
    return py::none();
  }
  if (!fill.is_none() &&
      !(element && element->numel() == 1 && element->dtype() == x->dtype())) {
    return py::none();
  }
  const void* bits = element ? element->data() : nullptr;
  auto out = Padded(*x, amounts, 1, static_cast<const char*>(bits));
  if (!out) return py::none();
  return Tracked(std::move(*out), Tensors(NeedsGradient(input), *x),
                 [&] { return std::make_shared<Padding>(std::move(amounts)); });
}

}  // namespace
