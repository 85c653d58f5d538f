// The operations on arranged matrices. None records a history. Each makes new
// tensors in the arrangement `layout`; see Arranged::Allocate.

#pragma once

#include "jobs.h"

namespace {

using arithmetic::Form;
using arithmetic::kNoFault;

// Whether the operations take these matrices and these operands together.
bool Fit(const py::sequence& all, const py::tuple& operands) {
  Common common;
  for (py::handle matrices : all) {
    if (!Arranged(matrices).Fits(common)) return false;
  }
  return std::all_of(operands.begin(), operands.end(), [&](py::handle one) {
    const std::optional<Tensor> t = Readable(one);
    return t && t->numel() > 0 && t->dtype() == common.dtype;
  });
}

// The arrangement of the matrices, with the shapes of their tensors.
Arrangement LayoutOf(py::handle matrices) {
  Common common;
  Arranged m(matrices);
  Arrangement out{m.arrangement.runs, m.arrangement.cores, m.arrangement.covers};
  for (const Tensor* t : m.Read(common).tensors) out.shapes.push_back(t->dims());
  return out;
}

// The arithmetic trusts the sizes, so a wrong one must not get to it.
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

// Few, large products in slices of their results, so that each thread gets
// some.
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

Tensors Times(py::handle left, py::handle right, const Arrangement& layout,
              double scale) {
  Common common;
  Arranged a(left), b(right), c(layout);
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

Tensors Copy(py::handle matrices, const Arrangement& layout,
             std::array<double, 3> weights) {
  Common common;
  Arranged a(matrices), c(layout);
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

// A solver's result, and the number of the first block that it failed on.
using Solved = std::pair<Tensors, std::optional<int64_t>>;

// Calls work(job, memory) for square matrices a, and a result of b's sizes.
// Factors have `more` rows than that: in a, or in c if `more` is negative.
template <typename Work>
Solved Solving(py::handle left, py::handle right, const Arrangement& layout,
               int more, const Work& work) {
  Common common;
  Arranged a(left), b(right), c(layout);
  a.Read(common);
  b.Read(common);
  const bool shared = c.Allocate(common);
  const std::vector<Task> tasks = TasksFor(common, a, b, c);
  Require(tasks, [&](const Series& a, const Series& b, const Series& c) {
    return a.rows == a.cols + std::max(more, 0) && a.cols == b.rows &&
           c.rows == b.rows + std::max(-more, 0) && c.cols == b.cols && !shared;
  });
  const auto bad = Perform(tasks, false, a.arrangement.Extremes().second, work);
  return {std::move(c.made), bad};
}

// With `upper`, only that triangle of each matrix counts, or else the lower.
Solved Solve(py::handle a, py::handle b, const Arrangement& layout,
             std::optional<bool> upper) {
  const Form form = !upper   ? Form::kFactors
                    : *upper ? Form::kUpper
                             : Form::kLower;
  return Solving(a, b, layout, 0, [&](const Job& job, void* memory) {
    return arithmetic::SolveAll(job, form, false, memory);
  });
}

// What Substitute needs of each matrix. The layout has a row more for that.
Tensors Factor(py::handle a, const Arrangement& layout) {
  return Solving(a, a, layout, -1, arithmetic::FactorAll).first;
}

Solved Substitute(py::handle factors, py::handle b, const Arrangement& layout,
                  bool transposed) {
  return Solving(factors, b, layout, 1, [&](const Job& job, void* memory) {
    return arithmetic::SubstituteAll(job, transposed, memory);
  });
}

Solved Inverse(py::handle a, const Arrangement& layout, bool lenient) {
  return Solving(a, a, layout, 0, [&](Job job, void* memory) {
    job.b = {};
    return arithmetic::SolveAll(job, Form::kFactors, lenient, memory);
  });
}

Solved Cholesky(py::handle a, const Arrangement& layout) {
  return Solving(a, a, layout, 0, arithmetic::CholeskyAll);
}

// The sign and the log of the product of all determinants, for each of the
// batch.
Tensors Slogdet(py::handle matrices) {
  using arithmetic::Determinant;
  Common common;
  Arranged a(matrices);
  a.Read(common);
  const std::vector<Task> tasks = TasksFor(common, a, a, a);
  Require(tasks, [](auto& a, auto&, auto&) { return a.rows == a.cols; });
  std::vector<Determinant> found(Product(common.batch));
  std::vector<char> memory(
      arithmetic::WorkspaceBytes(a.arrangement.Extremes().second));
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
