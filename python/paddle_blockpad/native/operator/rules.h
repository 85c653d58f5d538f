// Attaches a Python function to tensors as their backward function.
// _operator/history.py calls this.

#pragma once

#include "../autograd.h"
#include "jobs.h"

namespace {

struct PythonRule : Rule {
  py::object backward;
  std::vector<size_t> trainable;  // The indices of the trainable inputs.

  ~PythonRule() override {
    // After Python has shut down, freeing the function is unsafe, so leak it.
    if (!Py_IsInitialized()) {
      backward.release();
      return;
    }
    py::gil_scoped_acquire locked;
    backward = {};
  }

  bool HoldsTensors() const override { return true; }

  Tensors Gradients(const Tensors& grads, bool create_graph) const override {
    const py::list all = backward(grads, create_graph);
    Tensors results;
    for (size_t i : trainable) {
      py::setattr(all[i], StopGradient(), Py_False);
      results.push_back(Readable(py::object(all[i])).value());
    }
    return results;
  }
};

// Returns whether a tensor needs a gradient. An empty tensor never does.
bool IsTrainable(py::handle tensor) {
  return NeedsGradient(tensor) &&
         !IsEmpty(paddle::pybind::CastPyArg2Tensor(tensor.ptr(), 0));
}

bool AnyTrainable(const py::list& tensors) {
  return std::any_of(tensors.begin(), tensors.end(), IsTrainable);
}

// Records in the autograd graph that `values` were computed from `inputs`, and
// returns `values` as tensors of that graph. At least one input must need a
// gradient.
//
// The backward pass calls backward(grads, create_graph), where `grads` are the
// gradients of `values`. `backward` must return a list of one gradient for each
// input.
//
// Returns None if the extension cannot read one of the tensors. The Python
// caller then attaches `backward` with a gradient hook instead.
py::object Attach(const py::list& values, const py::list& inputs,
                  py::object backward) {
  auto rule = std::make_shared<PythonRule>();
  Tensors outputs, trainable;
  for (py::handle value : values) {
    outputs.push_back(paddle::pybind::CastPyArg2Tensor(value.ptr(), 0));
    if (!IsReadable(outputs.back()) && !IsEmpty(outputs.back())) {
      return py::none();
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const py::handle input = PyList_GET_ITEM(inputs.ptr(), i);
    if (!IsTrainable(input)) continue;
    std::optional<Tensor> t = Readable(input);
    if (!t) return py::none();
    trainable.push_back(std::move(*t));
    rule->trainable.push_back(i);
  }
  rule->backward = std::move(backward);
  return Node::Record(std::move(rule), trainable, outputs);
}

}  // namespace
