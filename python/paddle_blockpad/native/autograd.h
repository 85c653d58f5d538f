// The kernel's node in Paddle's autograd graph, and its rule for a linear map.

#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "paddle/phi/core/enforce.h"
#include "paddle/utils/small_vector.h"
#include "tensors.h"

// The wheels export these symbols but ship no header for them. The virtual
// functions must stay in this order; the build tries a gradient out.
namespace egr {

class AutogradMeta;
using Slots = paddle::small_vector<std::vector<paddle::Tensor>, 15>;

class __attribute__((visibility("default"))) GradNodeBase {
 public:
  GradNodeBase(size_t gradients_in, size_t gradients_out);
  GradNodeBase(const GradNodeBase&);
  virtual ~GradNodeBase();
  virtual Slots operator()(Slots&, bool create_graph, bool) = 0;
  virtual void ClearTensorWrappers() = 0;
  virtual std::shared_ptr<GradNodeBase> Copy() const = 0;
  virtual std::string name();

  void SetGradInMeta(const paddle::Tensor&, size_t slot);
  void SetGradOutMeta(const std::vector<paddle::Tensor>&, size_t slot);
  Slots ApplyGradientHooks(const Slots&);

 private:
  // Room for Paddle's members, with plenty to spare.
  alignas(16) char members_[2048];
};

struct __attribute__((visibility("default"))) EagerUtils {
  static AutogradMeta* autograd_meta(paddle::Tensor*);
  static void SetHistory(AutogradMeta*, const std::shared_ptr<GradNodeBase>&);
  static void SetOutRankWithSlot(AutogradMeta*, size_t slot);
};

}  // namespace egr

namespace {

// What a backward pass needs is gone.
struct Stale : std::runtime_error {
  using runtime_error::runtime_error;
};

// From the outputs' gradients to the inputs'. It is called with the GIL.
struct Rule {
  virtual ~Rule() = default;
  virtual Tensors Gradients(const Tensors&, bool create_graph) const = 0;
  // If so, a backward pass that does not retain the graph frees the rule.
  virtual bool HoldsTensors() const { return false; }
};

// What the kernel asks of Python. The loader sets both, for the process's life.
py::handle is_grad_enabled, to_readable;

void Connect(py::object enabled, py::object readable) {
  is_grad_enabled = enabled.release();
  to_readable = readable.release();
}

py::handle StopGradient() {
  static const py::handle name = PyUnicode_InternFromString("stop_gradient");
  return name;
}

bool NeedsGradient(py::handle tensor) {
  return py::getattr(tensor, StopGradient()).ptr() == Py_False;
}

class Node : public egr::GradNodeBase {
 public:
  // Records that `outputs` were made from `inputs`, and returns them for Python.
  // It needs the GIL.
  static py::list Record(std::shared_ptr<const Rule> rule, const Tensors& inputs,
                         Tensors& outputs) {
    auto node = std::make_shared<Node>(std::move(rule), outputs);
    node->SetGradOutMeta(inputs, 0);
    py::list outs;
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      auto* meta = egr::EagerUtils::autograd_meta(&outputs[slot]);
      egr::EagerUtils::SetOutRankWithSlot(meta, slot);
      egr::EagerUtils::SetHistory(meta, node);
      const py::object out = py::cast(outputs[slot]);
      py::setattr(out, StopGradient(), Py_False);
      node->SetGradInMeta(outputs[slot], slot);
      outs.append(out);
    }
    return outs;
  }

  Node(std::shared_ptr<const Rule> rule, const Tensors& outputs)
      : GradNodeBase(outputs.size(), 1),
        rule_(std::move(rule)),
        dtype_(outputs[0].dtype()) {
    for (const Tensor& out : outputs) shapes_.push_back(out.shape());
  }

  egr::Slots operator()(egr::Slots& slots, bool create_graph, bool) override {
    const egr::Slots hooked = ApplyGradientHooks(slots);
    py::gil_scoped_acquire locked;
    try {
      return Backward(hooked, create_graph);
    } catch (const Stale& error) {  // Python gets a RuntimeError.
      PADDLE_THROW(phi::errors::PermissionDenied("%s", error.what()));
    } catch (const std::exception& error) {
      // Any other type than Paddle's own would end the process.
      PADDLE_THROW(phi::errors::InvalidArgument("%s", error.what()));
    }
  }

  void ClearTensorWrappers() override {
    if (rule_ && rule_->HoldsTensors()) rule_.reset();
  }

  std::shared_ptr<GradNodeBase> Copy() const override {
    return std::make_shared<Node>(*this);
  }

  std::string name() override { return "BlockpadGradNode"; }

 private:
  egr::Slots Backward(const egr::Slots& hooked, bool create_graph) const {
    if (!rule_) {
      throw Stale(
          "An earlier backward pass has freed what this one needs. Give that "
          "one retain_graph=True.");
    }
    Tensors grads;
    for (size_t slot = 0; slot < shapes_.size(); ++slot) {
      grads.push_back(Checked(hooked[slot].at(0), shapes_[slot]));
      if (grads[slot].dtype() != grads[0].dtype()) {
        throw std::invalid_argument("The gradients differ in dtype.");
      }
    }
    egr::Slots results(1);
    results[0] = rule_->Gradients(grads, create_graph);
    return results;
  }

  // A gradient that can be read, and has this shape. A missing one is zero.
  Tensor Checked(Tensor grad, const Shape& shape) const {
    if (!grad.defined() || !grad.initialized()) {
      grad = Make(shape, dtype_, [](char* data, int64_t bytes) {
        std::memset(data, 0, bytes);
      });
      egr::EagerUtils::autograd_meta(&grad);
    } else if (!IsReadable(grad)) {
      grad = Readable(to_readable(py::cast(grad))).value();
    }
    if (grad.shape() != shape) {
      throw std::invalid_argument(
          "The gradient's shape differs from the output's.");
    }
    return grad;
  }

  std::shared_ptr<const Rule> rule_;
  phi::DataType dtype_;
  std::vector<Shape> shapes_;
};

struct LinearMap {
  virtual ~LinearMap() = default;
  virtual Tensors Apply(const Tensors&) const = 0;
  virtual Tensors Adjoint(const Tensors&) const = 0;
};

// The gradient of a linear map is its adjoint, and the other way round.
struct LinearRule : Rule {
  LinearRule(std::shared_ptr<const LinearMap> map, bool forward)
      : map(std::move(map)), forward(forward) {}

  Tensors Gradients(const Tensors& grads, bool create_graph) const override {
    Tensors results = forward ? map->Adjoint(grads) : map->Apply(grads);
    if (create_graph) {
      Node::Record(std::make_shared<LinearRule>(map, !forward), grads, results);
      return results;
    }
    // Paddle's own gradients have stop_gradient=False. Only Python can set it.
    for (Tensor& result : results) {
      egr::EagerUtils::autograd_meta(&result);
      py::setattr(py::cast(result), StopGradient(), Py_False);
    }
    return results;
  }

  std::shared_ptr<const LinearMap> map;
  bool forward;
};

// `out` for Python, with a history if there are `trainable` inputs. Only then
// is make_map() called.
template <typename MakeMap>
py::object Tracked(Tensor out, const Tensors& trainable, MakeMap make_map) {
  if (trainable.empty() || !is_grad_enabled().cast<bool>()) return py::cast(out);
  Tensors outputs{std::move(out)};
  auto rule = std::make_shared<LinearRule>(make_map(), true);
  return Node::Record(std::move(rule), trainable, outputs)[0];
}

}  // namespace
