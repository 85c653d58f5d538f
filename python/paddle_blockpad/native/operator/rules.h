// A history whose backward is a Python function, and a watch on what it reads.

#pragma once

#include "../autograd.h"
#include "jobs.h"

namespace {

// Tells whether arranged tensors have changed. Paddle counts a tensor's
// changes, but not those by an optimizer or by set_value. So blocks get a
// checksum too.
class Watch {
 public:
  explicit Watch(py::handle matrices)
      : matrices_(py::reinterpret_borrow<py::object>(matrices)),
        seen_(Look()) {}

  void Check() const {
    if (Look() == seen_) return;
    throw Stale(
        "A tensor used in gradient computation has been modified by an inplace "
        "operation: a block of a BlockDiag, or its operand. Call backward() "
        "before that change, be it set_value or an optimizer's step.");
  }

 private:
  // The tensors' versions, and then the checksum.
  std::vector<uint32_t> Look() const {
    Common common;
    Arranged m(matrices_);
    std::vector<uint32_t> seen;
    if (Common trial; !Arranged(matrices_).Fits(trial)) return seen;
    for (const Tensor* t : m.Read(common).tensors) {
      seen.push_back(const_cast<Tensor*>(t)->current_inplace_version());
    }
    if (m.arrangement.is_operand) return seen;
    uint32_t sum = 0;
    for (const Task& task : TasksFor(common, m, m, m)) {
      sum = arithmetic::Checksum(task.job, sum);
    }
    seen.push_back(sum);
    return seen;
  }

  py::object matrices_;
  std::vector<uint32_t> seen_;
};

int RaiseAgain(void* exception) {
  const auto owned =
      py::reinterpret_steal<py::object>(static_cast<PyObject*>(exception));
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(owned.ptr())),
                  owned.ptr());
  return -1;
}

// call(), which has no side effects. Ctrl-C, or an exit in a signal handler,
// could leave Paddle's backward only as another error. So it waits for the end
// of the pass, as it does during Paddle's own ops.
template <typename Call>
py::object Uninterrupted(const Call& call) {
  py::object interrupt;
  try {
    return call();
  } catch (py::error_already_set& error) {
    if (!error.matches(PyExc_KeyboardInterrupt) &&
        !error.matches(PyExc_SystemExit))
      throw;
    interrupt = error.value();
  }
  py::object out = call();
  Py_AddPendingCall(RaiseAgain, interrupt.release().ptr());
  return out;
}

struct PythonRule : Rule {
  py::object backward;
  std::vector<Watch> watches;
  std::vector<size_t> trainable;

  ~PythonRule() override {
    if (!Py_IsInitialized()) {  // Nothing of Python's can be freed any more.
      backward.release();
      new std::vector<Watch>(std::move(watches));
      return;
    }
    py::gil_scoped_acquire locked;
    backward = {};
    watches.clear();
  }

  bool HoldsTensors() const override { return true; }

  Tensors Gradients(const Tensors& grads, bool create_graph) const override {
    for (const Watch& watch : watches) watch.Check();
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

struct Identity : LinearMap {
  Tensors Apply(const Tensors& tensors) const override {
    Tensors others;
    for (const Tensor& t : tensors) others.emplace_back(t.impl());
    return others;
  }
  Tensors Adjoint(const Tensors& grads) const override { return Apply(grads); }
};

// Tensors with the same memory and history, for a rule to hold. If it held x
// itself, x.add_(op @ x) would make a cycle that nothing frees.
py::list Aliases(const py::list& tensors) {
  py::list out;
  Tensors computed;
  std::vector<size_t> places;
  for (py::handle item : tensors) {
    const Tensor t = Readable(item).value();
    if (!NeedsGradient(item)) {
      out.append(Tensor(t.impl()));
      continue;
    }
    // Paddle lets no op give a trainable leaf a history.
    if (!item.attr("is_leaf").cast<bool>()) {
      computed.push_back(t);
      places.push_back(out.size());
    }
    out.append(item);
  }
  if (computed.empty()) return out;
  const auto map = std::make_shared<Identity>();
  Tensors aliases = map->Apply(computed);
  const py::list tracked =
      Node::Record(std::make_shared<LinearRule>(map, true), computed, aliases);
  for (size_t i = 0; i < places.size(); ++i) out[places[i]] = tracked[i];
  return out;
}

// `values` as made from `inputs`, of which some are trainable. It is None if a
// tensor is not the kernel's to read. backward(grads, create_graph) returns a
// list with each input's gradient, and needs the `watched` matrices unchanged.
py::object Attach(const py::list& values, const py::list& inputs,
                  py::object backward, const py::list& watched) {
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
  for (py::handle matrices : watched) rule->watches.emplace_back(matrices);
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
