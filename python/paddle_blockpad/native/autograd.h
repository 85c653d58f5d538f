// The node that the extensions add to Paddle's autograd graph, and the backward
// of a linear function such as a pad.

#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "paddle/phi/core/enforce.h"
#include "paddle/utils/small_vector.h"
#include "tensors.h"

// Declare these classes ourselves, because Paddle's wheels export their symbols
// but ship no header for them. The virtual functions must be in the same order
// as in Paddle's source, so that the vtables match. To catch a mismatch, our
// build computes a test gradient before it accepts the library.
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
  // Space for the data members of Paddle's real class, which its constructor
  // writes. The size is a generous upper bound.
  alignas(16) char members_[2048];
};

struct __attribute__((visibility("default"))) EagerUtils {
  static AutogradMeta* autograd_meta(paddle::Tensor*);
  static void SetHistory(AutogradMeta*, const std::shared_ptr<GradNodeBase>&);
  static void SetOutRankWithSlot(AutogradMeta*, size_t slot);
};

}  // namespace egr

namespace {

// Thrown when a backward pass needs saved tensors that an earlier backward pass
// has already freed.
struct Stale : std::runtime_error {
  using runtime_error::runtime_error;
};

// A backward function: it computes the inputs' gradients from the outputs'
// gradients. The caller holds the GIL. Gradients() must have no side effects,
// because it is run again if an exception such as Ctrl-C interrupts it.
struct Rule {
  virtual ~Rule() = default;
  virtual Tensors Gradients(const Tensors&, bool create_graph) const = 0;
  // Returns whether this Rule holds saved tensors. If so, a backward pass
  // without retain_graph destroys the Rule, to free the tensors' memory.
  virtual bool HoldsTensors() const { return false; }
};

// Two Python functions that the extension calls:
// - is_grad_enabled() returns whether autograd is on.
// - to_readable(t) returns `t` as a CPU tensor that the extension can read.
py::handle is_grad_enabled, to_readable;

// Stores the two functions above, once, when the extension is loaded. They are
// never freed.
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

int RaiseAgain(void* exception) {
  const auto owned =
      py::reinterpret_steal<py::object>(static_cast<PyObject*>(exception));
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(owned.ptr())),
                  owned.ptr());
  return -1;
}

// Makes this thread raise the exception when it next runs Python code.
void RaiseLater(py::object exception) {
  static const py::handle main_thread =
      py::object(py::module_::import("threading").attr("main_thread")).release();
  const unsigned long here = PyThread_get_thread_ident();
  if (here == main_thread().attr("ident").cast<unsigned long>()) {
    Py_AddPendingCall(RaiseAgain, exception.release().ptr());
  } else {
    // Py_AddPendingCall can only raise in the main thread, so use SetAsyncExc
    // here. SetAsyncExc takes the exception's class, and not the instance.
    PyThreadState_SetAsyncExc(here, py::type::of(exception).ptr());
  }
}

// Returns call(). If a signal handler raises an exception during call(), runs
// call() again from the start, and postpones the exception until the backward
// pass is over.
//
// Such an exception (say, KeyboardInterrupt or TimeoutError) must not pass
// through Paddle's backward pass, because Paddle would change its type.
template <typename Call>
auto Uninterrupted(const Call& call) {
  py::object interrupt;
  for (int errors = 0;;) {
    try {
      auto out = call();
      if (interrupt) RaiseLater(interrupt);
      return out;
    } catch (py::error_already_set& error) {
      // Give up at the third Exception. A real error in call() looks like one
      // from a signal handler, but it recurs on every attempt. Ctrl-C never
      // counts, because KeyboardInterrupt is not a subclass of Exception.
      if (error.matches(PyExc_Exception) && ++errors == 3) throw;
      interrupt = error.value();
    }
  }
}

class Node : public egr::GradNodeBase {
 public:
  // Records that `outputs` were computed from `inputs`, and returns them as
  // Python tensors. The caller must hold the GIL.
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
      return Uninterrupted([&] { return Backward(hooked, create_graph); });
    } catch (const Stale& error) {
      // Use PermissionDenied so that Python code sees a RuntimeError.
      PADDLE_THROW(phi::errors::PermissionDenied("%s", error.what()));
    } catch (const std::exception& error) {
      // Convert the exception to Paddle's own type, because any other type
      // would make Paddle terminate the process.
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

  // Returns the gradient as a CPU tensor, or zeros if it is missing. Throws if
  // it does not have `shape`.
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

// The backward function for one direction of a LinearMap. The gradient of a
// linear map is computed by its adjoint (its transpose):
//
//   forward   the recorded op   its gradient
//   true      y = Apply(x)      grad_x = Adjoint(grad_y)
//   false     y = Adjoint(x)    grad_x = Apply(grad_y)
struct LinearRule : Rule {
  LinearRule(std::shared_ptr<const LinearMap> map, bool forward)
      : map(std::move(map)), forward(forward) {}

  Tensors Gradients(const Tensors& grads, bool create_graph) const override {
    Tensors results = forward ? map->Adjoint(grads) : map->Apply(grads);
    if (create_graph) {
      Node::Record(std::make_shared<LinearRule>(map, !forward), grads, results);
      return results;
    }
    // Set stop_gradient=False, as Paddle does on its own gradients. Use the
    // Python attribute, because Paddle's wheels export no C++ setter.
    for (Tensor& result : results) {
      egr::EagerUtils::autograd_meta(&result);
      py::setattr(py::cast(result), StopGradient(), Py_False);
    }
    return results;
  }

  std::shared_ptr<const LinearMap> map;
  bool forward;
};

// Returns `out` as a Python tensor, and records it in the autograd graph if
// needed. `trainable` lists the inputs that need a gradient. make_map() must
// return the LinearMap that computes `out` from those inputs.
template <typename MakeMap>
py::object Tracked(Tensor out, const Tensors& trainable, MakeMap make_map) {
  if (trainable.empty() || !is_grad_enabled().cast<bool>()) return py::cast(out);
  Tensors outputs{std::move(out)};
  auto rule = std::make_shared<LinearRule>(make_map(), true);
  return Node::Record(std::move(rule), trainable, outputs)[0];
}

}  // namespace
