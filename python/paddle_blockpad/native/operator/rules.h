// Giving tensors a backward that is a Python function. history.py uses this.

#pragma once

#include "../autograd.h"
#include "jobs.h"

namespace {

struct PythonRule : Rule {
  py::object backward;
  std::vector<size_t> trainable;  // The indices of the trainable inputs.

  ~PythonRule() override {
    if (!Py_IsInitialized()) {  // Python has shut down, so leak the function.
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

// Returns whether a tensor gets a gradient. An empty one does not.
bool IsTrainable(py::handle tensor) {
  return NeedsGradient(tensor) &&
         !IsEmpty(paddle::pybind::CastPyArg2Tensor(tensor.ptr(), 0));
}

bool AnyTrainable(const py::list& tensors) {
  return std::any_of(tensors.begin(), tensors.end(), IsTrainable);
}

// Returns `values` as tensors that were computed from `inputs`, of which some
// are trainable. backward(grads, create_graph) must return a list with each
// input's gradient. The result is None if the extension cannot read a tensor,
// and Python then uses a hook instead.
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
