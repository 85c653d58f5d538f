// The operations on dense matrices that Python calls. They compute only the
// forward pass, and Python attaches the backward functions.
//
// Results are written into new tensors. The argument `target` says which
// tensors to allocate, and where in them each result matrix goes.

#pragma once

#include "jobs.h"

namespace {

using arithmetic::Form;
using arithmetic::kNoFault;

// Returns the number of elements in the largest block of an operation. Python
// uses this number to choose between this extension and Paddle's ops.
//
// `all` lists the operation's block-diagonal matrices, and `operands` lists its
// other tensors. For M @ x, `all` is [M] and `operands` is (x,).
//
// Returns 0 if the extension cannot run the operation, which is when:
// - the tensors are not all on the CPU, or not all float32 or all float64;
// - an operand is empty, or every block of one matrix is empty;
// - a batch axis has size 0.
int64_t LargestBlock(const py::list& all, const py::tuple& operands) {
  Common common;
  int64_t largest = 0;
  for (py::handle matrices : all) {
    Arranged m(matrices);
    int64_t own = 0;
    if (!m.Fits(common)) return 0;
    for (const Run& run : m.arrangement.runs) {
      own = std::max(own, run.rows * run.cols);
    }
    if (own == 0) return 0;
    largest = std::max(largest, own);
  }
  for (py::handle operand : operands) {
    const std::optional<Tensor> t = Readable(operand);
    if (!t || t->numel() == 0 || t->dtype() != common.dtype) return 0;
  }
  return Product(common.batch) == 0 ? 0 : largest;
}

// Returns the (height, width) of each block, if `blocks` is a list or a tuple
// of float32 or float64 CPU matrices. Returns None for any other input, which
// the Python caller must then validate itself.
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

// Returns the Arrangement of `matrices`: the shape of each tensor, and where in
// the tensors each matrix is. Pass the Arrangement as an operation's `target`
// to get a result that is stored like `matrices`. For example, a backward
// function passes the Arrangement of an input, so that the gradient has that
// input's shape.
Arrangement AsTarget(py::handle matrices) {
  Common common;
  Arranged m(matrices);
  const Arrangement& own = m.Read(common).arrangement;
  Arrangement out{own.runs, own.cores, own.covers};
  for (const Tensor* t : m.tensors) out.shapes.push_back(t->dims());
  return out;
}

// Throws unless check(a, b, c) holds for every task, where a and b are the
// task's input matrices and c is its output. The code in arithmetic/ does not
// check sizes, so a wrong size would make it access memory out of bounds.
template <typename Check>
void Require(const std::vector<Task>& tasks, const Check& check) {
  for (const Task& task : tasks) {
    if (!check(task.job.a, task.job.b, task.job.c)) {
      throw py::value_error("The sizes of the matrices do not fit.");
    }
  }
}

bool SameSize(const Series& a, const Series& b) {
  return a.rows == b.rows && a.cols == b.cols;
}

// Splits matrix products into smaller ones if there are too few to keep every
// thread busy. Each smaller product computes some rows or columns of one
// output. If there are enough products, returns `tasks` unchanged.
std::vector<Task> Sliced(std::vector<Task> tasks) {
  int64_t count = 0;
  for (const Task& task : tasks) count += task.job.count;
  const int64_t threads = ThreadSetting();
  if (threads == 1 || count >= 4 * threads) return tasks;
  std::vector<Task> slices;
  for (const Task& task : tasks) {
    Job whole = task.job;
    if (whole.c.cols > whole.c.rows) whole = whole.Transposed();
    const int64_t height = std::max<int64_t>(whole.c.rows / threads, 48);
    for (int64_t i = 0; i < whole.count; ++i) {
      for (int64_t top = 0; top < whole.c.rows; top += height) {
        Job job = whole;
        job.count = 1;
        job.a.rows = job.c.rows = std::min(height, whole.c.rows - top);
        Advance(job.a, i * job.a.step + top * job.a.down, job);
        Advance(job.b, i * job.b.step, job);
        Advance(job.c, i * job.c.step + top * job.c.down, job);
        slices.push_back({job, task.block, task.index, task.across});
      }
    }
  }
  return slices;
}

Tensors Times(py::handle left, py::handle right, const Arrangement& target,
              double scale) {
  Common common;
  Arranged a(left), b(right), c(target);
  a.Read(common);
  b.Read(common);
  const bool add = c.Allocate(common);
  std::vector<Task> tasks = TasksFor(common, a, b, c);
  Require(tasks, [](const Series& a, const Series& b, const Series& c) {
    return a.cols == b.rows && c.rows == a.rows && c.cols == b.cols &&
           (c.right == 1 || c.down == 1);
  });
  Perform(Sliced(std::move(tasks)), add, 0, [&](const Job& job, void*) {
    arithmetic::MultiplyAll(job, {scale, add});
    return kNoFault;
  });
  return std::move(c.made);
}

Tensors Copy(py::handle matrices, const Arrangement& target,
             std::array<double, 3> weights) {
  Common common;
  Arranged a(matrices), c(target);
  a.Read(common);
  const bool add = c.Allocate(common);
  const std::vector<Task> tasks = TasksFor(common, a, a, c);
  Require(tasks, [](auto& a, auto&, auto& c) { return SameSize(a, c); });
  Perform(tasks, true, 0, [&](const Job& job, void*) {
    arithmetic::MoveAll(job, {weights[0], weights[1], weights[2]}, add);
    return kNoFault;
  });
  return std::move(c.made);
}

// A solver's output tensors, and the index of the first block that it failed
// on. The index is nullopt if all blocks succeeded.
using Solved = std::pair<Tensors, std::optional<int64_t>>;

// The common part of all solvers: allocates the output, checks the sizes, and
// runs `work` on the matrices. `work` gets a Job and a scratch buffer.
//
// `more` selects the sizes to expect. The LU factors of an n x n matrix are
// stored as (n + 1) x n, with the pivots in the extra row.
//
//   more   left         right   output
//    0     n x n        n x k   n x k
//    1     (n + 1) x n  n x k   n x k        (`left` holds LU factors)
//   -1     n x n        n x n   (n + 1) x n  (the output holds LU factors)
template <typename Work>
Solved Solving(py::handle left, py::handle right, const Arrangement& target,
               int more, const Work& work) {
  Common common;
  Arranged a(left), b(right), c(target);
  a.Read(common);
  b.Read(common);
  const bool shared = c.Allocate(common);
  const std::vector<Task> tasks = TasksFor(common, a, b, c);
  Require(tasks, [&](const Series& a, const Series& b, const Series& c) {
    return a.rows == a.cols + std::max(more, 0) && a.cols == b.rows &&
           c.rows == b.rows + std::max(-more, 0) && c.cols == b.cols && !shared;
  });
  const auto bad = Perform(tasks, false, a.arrangement.Widest(), work);
  return {std::move(c.made), bad};
}

// Solves a @ x == b for each pair of matrices. If `upper` is true, only the
// upper triangle of `a` is read, and if it is false, only the lower one. If it
// is nullopt, all of `a` is read.
Solved Solve(py::handle a, py::handle b, const Arrangement& target,
             std::optional<bool> upper) {
  const Form form = !upper   ? Form::kFactors
                    : *upper ? Form::kUpper
                             : Form::kLower;
  return Solving(a, b, target, 0, [&](const Job& job, void* memory) {
    return arithmetic::SolveAll(job, form, false, memory);
  });
}

// Returns the LU factors and the pivots of each matrix. Pass them to Substitute
// to solve without factoring again.
Tensors Factor(py::handle a, const Arrangement& target) {
  return Solving(a, a, target, -1, arithmetic::FactorAll).first;
}

Solved Substitute(py::handle factors, py::handle b, const Arrangement& target,
                  bool transposed) {
  return Solving(factors, b, target, 1, [&](const Job& job, void* memory) {
    return arithmetic::SubstituteAll(job, transposed, memory);
  });
}

Solved Inverse(py::handle a, const Arrangement& target, bool lenient) {
  return Solving(a, a, target, 0, [&](Job job, void* memory) {
    job.b = {};
    return arithmetic::SolveAll(job, Form::kFactors, lenient, memory);
  });
}

Solved Cholesky(py::handle a, const Arrangement& target) {
  return Solving(a, a, target, 0, arithmetic::CholeskyAll);
}

// Returns sign(d) and log(abs(d)), where d is the product of all blocks'
// determinants. Both results have the shape of the batch.
Tensors Slogdet(py::handle matrices) {
  using arithmetic::Determinant;
  Common common;
  Arranged a(matrices);
  a.Read(common);
  const std::vector<Task> tasks = TasksFor(common, a, a, a);
  Require(tasks, [](auto& a, auto&, auto&) { return a.rows == a.cols; });
  std::vector<Determinant> found(Product(common.batch));
  std::vector<char> memory(
      arithmetic::WorkspaceBytes(a.arrangement.Widest()));
  {
    py::gil_scoped_release unlocked;
    for (const auto& [job, block, index, across] : tasks) {
      arithmetic::DeterminantsAll(job, &found[index], across, memory.data());
    }
  }
  Tensors outs;
  for (const auto part : {&Determinant::Sign, &Determinant::Log}) {
    outs.push_back(Make(common.batch, *common.dtype, [&](char* data, int64_t) {
      for (size_t i = 0; i < found.size(); ++i) {
        if (common.IsWide()) {
          reinterpret_cast<double*>(data)[i] = (found[i].*part)();
        } else {
          reinterpret_cast<float*>(data)[i] = (found[i].*part)();
        }
      }
    }));
  }
  return outs;
}

}  // namespace
