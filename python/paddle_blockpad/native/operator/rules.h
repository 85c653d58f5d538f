// A history whose backward is a Python function.

#pragma once

#include "../autograd.h"

namespace {

int RaiseAgain(void* exception) {
  const auto owned =
      py::reinterpret_steal<py::object>(static_cast<PyObject*>(exception));
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(owned.ptr())),
                  owned.ptr());
  return -1;
}

// Raises the exception in this thread, when that next runs Python.
void RaiseLater(py::object exception) {
  static const py::handle main_thread =
      py::object(py::module_::import("threading").attr("main_thread")).release();
  const unsigned long here = PyThread_get_thread_ident();
  if (here == main_thread().attr("ident").cast<unsigned long>()) {
    Py_AddPendingCall(RaiseAgain, exception.release().ptr());
  } else {  // It came as a class, which is all that a thread can be sent.
    PyThreadState_SetAsyncExc(here, py::type::of(exception).ptr());
  }
}

// call(), which has no side effects. Ctrl-C, or an exit in a signal handler,
// could leave Paddle's backward only as another error. So it waits for the end
// of the pass, as it does during Paddle's own ops.
template <typename Call>
py::object Uninterrupted(const Call& call) {
  py::object interrupt;
  for (;;) {
    try {
      py::object out = call();
      if (interrupt) RaiseLater(interrupt);
      return out;
    } catch (py::error_already_set& error) {
      if (!error.matches(PyExc_KeyboardInterrupt) &&
          !error.matches(PyExc_SystemExit))
        throw;
      interrupt = error.value();
    }
  }
}

struct PythonRule : Rule {
  py::object backward;
  std::vector<size_t> trainable;

  ~PythonRule() override {
    if (!Py_IsInitialized()) {  // Nothing of Python's can be freed any more.
      backward.release();
      return;
    }
    py::gil_scoped_acquire locked;
    backward = {};
  }

  bool HoldsTensors() const override { return true; }

  Tensors Gradients(const Tensors& grads, bool create_graph) const override {
    const py::list all =
        Uninterrupted([&] { return backward(grads, create_graph); });
    Tensors results;
    for (size_t i : trainable) {
      py::setattr(all[i], StopGradient(), Py_False);
      results.push_back(Readable(py::object(all[i])).value());
    }
    return results;
  }
};

bool AnyTrainable(const py::list& tensors) {
  return std::any_of(tensors.begin(), tensors.end(), NeedsGradient);
}

// `values` as made from `inputs`, of which some are trainable. It is None if a
// tensor is not the kernel's to read. backward(grads, create_graph) returns a
// list with each input's gradient.
py::object Attach(const py::list& values, const py::list& inputs,
                  py::object backward) {
  auto rule = std::make_shared<PythonRule>();
  Tensors outputs, trainable;
  for (py::handle value : values) {
    std::optional<Tensor> t = Readable(value);
    if (!t) return py::none();
    outputs.push_back(std::move(*t));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const py::handle input = PyList_GET_ITEM(inputs.ptr(), i);
    if (!NeedsGradient(input)) continue;
    std::optional<Tensor> t = Readable(input);
    if (!t) return py::none();
    trainable.push_back(std::move(*t));
    rule->trainable.push_back(i);
  }
  rule->backward = std::move(backward);
  return Node::Record(std::move(rule), trainable, outputs);
}

// The (height, width) of each, for a list or tuple of matrices that the kernel
// can read. Otherwise None, and Python checks the blocks.
py::object SizesOf(py::handle blocks) {
  if (!PyList_CheckExact(blocks.ptr()) && !PyTuple_CheckExact(blocks.ptr())) {
    return py::none();
  }
  py::list sizes;
  for (py::handle block : blocks) {
    const std::optional<Tensor> t = Readable(block);
    if (!t || t->dims().size() != 2) return py::none();
    if (t->dtype() != phi::DataType::FLOAT32 &&
        t->dtype() != phi::DataType::FLOAT64) {
      return py::none();
    }
    sizes.append(py::make_tuple(t->dims().Get()[0], t->dims().Get()[1]));
  }
  return std::move(sizes);
}

}  // namespace
