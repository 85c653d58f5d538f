// From arranged tensors to the jobs that the arithmetic takes.

#pragma once

#include <atomic>

#include "../arithmetic/solvers.h"
#include "arrangement.h"

namespace {

using arithmetic::Job;
using arithmetic::Series;

// What all the tensors of one call have in common.
struct Common {
  std::optional<phi::DataType> dtype;
  Shape batch;

  bool IsWide() const { return dtype == phi::DataType::FLOAT64; }
  int64_t ItemSize() const { return IsWide() ? 8 : 4; }
};

// What each matrix of a tensor would otherwise ask Paddle for again.
struct Memory {
  explicit Memory(const Tensor& t)
      : data(static_cast<char*>(const_cast<void*>(t.data()))),
        strides(t.strides().Get()),
        dims(t.dims().Get()),
        rank(t.dims().size()) {}

  char* data;
  const int64_t *strides, *dims;
  int rank;
};

// A Python object's `arrangement` and `tensors`, or a layout for new tensors.
// Either outlives this.
class Arranged {
 public:
  explicit Arranged(py::handle matrices)
      : arrangement(matrices.attr("arrangement").cast<const Arrangement&>()),
        list_(matrices.attr("tensors")) {}
  explicit Arranged(const Arrangement& layout) : arrangement(layout) {}

  // Whether the tensors fit the arrangement and the call. Python may
  // have changed their dtype or their shape, so no call trusts an earlier one.
  bool Fits(Common& common) {
    if (list_.size() != arrangement.cores.size()) return false;
    tensors.reserve(list_.size());
    for (const Core& core : arrangement.cores) {
      PyObject* item = PyList_GET_ITEM(list_.ptr(), tensors.size());
      if (!paddle::pybind::PyCheckTensor(item)) return false;
      const Tensor& t = paddle::pybind::CastPyArg2Tensor(item, 0);
      if (!IsReadable(t) || t.numel() == 0) return false;
      const phi::DataType dtype = t.dtype();
      if (dtype != common.dtype.value_or(dtype)) return false;
      common.dtype = dtype;
      const phi::DDim& dims = t.dims();
      const int rank = dims.size();
      for (int back = 1; back <= core.rank; ++back) {
        const int64_t size = back > rank ? 1 : dims.Get()[rank - back];
        if (size != core.sizes[3 - back]) return false;
      }
      if (rank > core.rank && !Broadcast(common.batch, dims, core.rank))
        return false;
      tensors.push_back(&t);
    }
    return common.IsWide() || common.dtype == phi::DataType::FLOAT32;
  }

  Arranged& Read(Common& common) {
    RequireFit(common);
    memories_.reserve(tensors.size());
    for (const Tensor* t : tensors) memories_.emplace_back(*t);
    return *this;
  }

  // Makes new tensors, with the arrangement's shapes or else the whole batch.
  // It says whether several matrices of the batch share a place.
  bool Allocate(Common& common) {
    const std::vector<phi::DDim>& fixed = arrangement.shapes;
    bool fits = true, shared = false;
    for (const Shape& batch : arrangement.batches) {
      fits &= Broadcast(common.batch, phi::DDim(batch.data(), batch.size()), 0);
    }
    for (size_t i = 0; i < fixed.size(); ++i) {
      fits &= Broadcast(common.batch, fixed[i], arrangement.cores[i].rank);
    }
    if (!fits) throw py::value_error("The batches do not broadcast.");
    std::vector<Shape> shapes;
    for (const Core& core : arrangement.cores) {
      Shape shape = common.batch;
      shape.insert(shape.end(), core.sizes.end() - core.rank, core.sizes.end());
      if (!fixed.empty()) {
        const phi::DDim& dims = fixed[shapes.size()];
        const int64_t whole = Product(shape);
        shape.assign(dims.Get(), dims.Get() + dims.size());
        shared |= Product(shape) != whole;
      }
      shapes.push_back(std::move(shape));
    }
    made.reserve(shapes.size());
    for (const Shape& shape : shapes) {
      made.push_back(Make(shape, *common.dtype, [&](char* data, int64_t bytes) {
        if (shared || !arrangement.covers) std::memset(data, 0, bytes);
      }));
      memories_.emplace_back(made.back());
    }
    return shared;
  }

  // A run's matrices at one flat index of the batch. With `across`, it is their
  // first one instead, along the batch's last axis from that index on.
  Series SeriesOf(const Run& run, const Common& common, int64_t index,
                  bool across) const {
    const auto [data, strides, dims, rank] = memories_[run.tensor];
    const int core = arrangement.cores[run.tensor].rank;
    // A tensor of a lower rank lacks some axes of size 1. Any stride suits
    // those.
    const Index steps{rank > 2 ? strides[rank - 3] : 1,
                      rank > 1 ? strides[rank - 2] : 1,
                      rank > 0 ? strides[rank - 1] : 1};
    const auto offset = [&](const Index& at) {
      return at[0] * steps[0] + at[1] * steps[1] + at[2] * steps[2];
    };
    const int last = rank - core - 1;
    int64_t start = offset(run.origin), step = offset(run.step);
    auto size = common.batch.rbegin();
    for (int axis = last; axis >= 0; index /= *size++, --axis) {
      if (dims[axis] != 1) start += index % *size * strides[axis];
    }
    if (across) step = last >= 0 && dims[last] != 1 ? strides[last] : 0;
    return {data + start * common.ItemSize(),
            run.rows,
            run.cols,
            offset(run.down),
            offset(run.right),
            step};
  }

  const Arrangement& arrangement;
  std::vector<const Tensor*> tensors;  // Once they fit.
  Tensors made;

 private:
  void RequireFit(Common& common) {
    if (!Fits(common))
      throw py::value_error("The tensors do not fit the blocks.");
  }

  py::list list_;
  std::vector<Memory> memories_;
};

// A job, and which matrices it stands for.
struct Task {
  Job job;
  int64_t block, index;  // The first one's number, and its index in the batch.
  bool across;           // Whether it runs along the batch, and not the blocks.
};

// For an operation with fewer than three sides, give one of them again.
std::vector<Task> TasksFor(const Common& common, const Arranged& a,
                           const Arranged& b, const Arranged& c) {
  std::vector<Task> tasks;
  const Shape& batch = common.batch;
  const int64_t whole = Product(batch), last = batch.empty() ? 1 : batch.back();
  tasks.reserve(a.arrangement.runs.size());
  InStep<3>({&a.arrangement, &b.arrangement, &c.arrangement},
            [&](const std::array<Run, 3>& runs, int64_t count, int64_t first) {
              const bool across = count == 1 && last > 1;
              for (int64_t i = 0; i < whole; i += across ? last : 1) {
                const Job job{across ? last : count, common.IsWide(),
                              a.SeriesOf(runs[0], common, i, across),
                              b.SeriesOf(runs[1], common, i, across),
                              c.SeriesOf(runs[2], common, i, across)};
                tasks.push_back({job, first, i, across});
              }
            });
  return tasks;
}

void Advance(Series& m, int64_t elements, const Job& job) {
  m.data = static_cast<char*>(m.data) + elements * (job.wide ? 8 : 4);
}

// About so many multiplications take as long as writing a byte.
constexpr int64_t kTermsPerByte = 2;

// Calls work(job, memory) on all matrices, with a workspace for `largest` rows,
// and on several threads unless `serial`. It returns the lowest number of a
// block for which `work` reported a fault.
template <typename Work>
std::optional<int64_t> Perform(const std::vector<Task>& tasks, bool serial,
                               int64_t largest, const Work& work) {
  int64_t count = 0, terms = 0;
  for (const auto& [job, block, index, across] : tasks) {
    count += job.count;
    terms += job.count * job.a.rows * job.a.cols *
             std::max(job.c.cols, largest ? job.a.cols : 1);
  }
  std::optional<py::gil_scoped_release> unlocked;
  if (terms / kTermsPerByte >= kLargeFrom) unlocked.emplace();
  std::atomic<int64_t> fault = INT64_MAX;
  InParallel(
      count, serial ? 0 : terms / kTermsPerByte,
      [&](int64_t begin, int64_t end) {
        std::vector<char> memory(arithmetic::WorkspaceBytes(largest));
        for (const Task& task : tasks) {
          Job job = task.job;
          const int64_t skipped = std::max<int64_t>(begin, 0);
          job.count = std::min(end, job.count) - skipped;
          begin -= task.job.count;
          end -= task.job.count;
          if (job.count <= 0) continue;
          for (Series* m : {&job.a, &job.b, &job.c})
            Advance(*m, skipped * m->step, job);
          const int64_t found = work(job, memory.data());
          if (found == arithmetic::kNoFault) continue;
          const int64_t block =
              task.block + (task.across ? 0 : skipped + found);
          for (int64_t old = fault;
               block < old && !fault.compare_exchange_weak(old, block);) {
          }
        }
      });
  if (fault == INT64_MAX) return std::nullopt;
  return fault;
}

}  // namespace
