// The operations on arranged matrices. None records a history. Each makes new
// tensors in the arrangement of `like`; see Arranged::Allocate.

#pragma once

#include <string>

#include "jobs.h"

namespace {

using arithmetic::Form;
using arithmetic::kNoFault;

// Whether the operations take these matrices together.
bool Fit(const py::args& all) {
  Common common;
  return std::all_of(all.begin(), all.end(), [&](py::handle one) {
    return Arranged(one).Fits(common);
  });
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

void Refuse(std::optional<int64_t> block, const char* fault) {
  if (!block) return;
  throw py::value_error("Block " + std::to_string(*block) + " is " + fault +
                        ".");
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

Tensors Times(py::handle left, py::handle right, py::handle like,
              double scale) {
  Common common;
  Arranged a(left), b(right), c(like);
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

Tensors Move(py::handle matrices, py::handle like,
             std::array<double, 3> weights) {
  Common common;
  Arranged a(matrices), c(like);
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

// Calls work(job, memory) for square matrices a, and a result of b's sizes.
template <typename Work>
Tensors Factored(py::handle left, py::handle right, py::handle like,
                 const char* fault, const Work& work) {
  Common common;
  Arranged a(left), b(right), c(like);
  a.Read(common);
  b.Read(common);
  const bool shared = c.Allocate(common);
  const std::vector<Task> tasks = TasksFor(common, a, b, c);
  Require(tasks, [&](const Series& a, const Series& b, const Series& c) {
    return a.rows == a.cols && a.cols == b.rows && SameSize(b, c) && !shared;
  });
  Refuse(Perform(tasks, false, a.arrangement.Extremes().second, work), fault);
  return std::move(c.made);
}

// With `upper`, only that triangle of each matrix counts, or else the lower.
Tensors Solve(py::handle a, py::handle b, py::handle like,
              std::optional<bool> upper) {
  const Form form = !upper   ? Form::kFactors
                    : *upper ? Form::kUpper
                             : Form::kLower;
  return Factored(a, b, like, "singular", [&](const Job& job, void* memory) {
    return arithmetic::SolveAll(job, form, false, memory);
  });
}

Tensors Inverse(py::handle a, py::handle like, bool lenient) {
  return Factored(a, a, like, "singular", [&](Job job, void* memory) {
    job.b = {};
    return arithmetic::SolveAll(job, Form::kFactors, lenient, memory);
  });
}

Tensors Cholesky(py::handle a, py::handle like) {
  return Factored(a, a, like, "not positive definite", arithmetic::CholeskyAll);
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
