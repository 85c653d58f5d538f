// Turns Paddle tensors into Jobs, and runs those Jobs on several threads. A Job
// holds the pointers, sizes and strides for one operation on equally sized
// matrices, so the code in arithmetic/ needs nothing from Paddle.

#pragma once

#include <atomic>

#include "../arithmetic/solvers.h"
#include "arrangement.h"

namespace {

using arithmetic::Job;
using arithmetic::Series;

// The dtype of all tensors in one call, and the batch that they broadcast to.
struct Common {
  std::optional<phi::DataType> dtype;
  Shape batch;

  bool IsWide() const { return dtype == phi::DataType::FLOAT64; }
  int64_t ItemSize() const { return IsWide() ? 8 : 4; }
};

// Returns whether t is a dense tensor without elements. Paddle may give such a
// tensor no memory, so IsReadable can be false for it.
bool IsEmpty(const Tensor& t) {
  return t.defined() && t.is_dense_tensor() && t.numel() == 0;
}

// A tensor's address, strides and shape. They are read once for all matrices
// in the tensor, because each call into Paddle takes time.
struct Memory {
  explicit Memory(const Tensor& t)
      : data(t.numel() ? static_cast<char*>(const_cast<void*>(t.data()))
                       : nullptr),
        strides(t.strides().Get()),
        dims(t.dims().Get()),
        rank(t.dims().size()) {}

  char* data;
  const int64_t *strides, *dims;
  int rank;
};

// One input or output of an operation: its tensors, and the Arrangement that
// says where its matrices are in those tensors.
class Arranged {
  py::object owner_;  // Keeps an input's `arrangement` reference valid.
  py::list list_;
  std::vector<Memory> memories_;

 public:
  // Wraps an input. `matrices` is a Python object with the attributes
  // `arrangement` and `tensors`.
  explicit Arranged(py::handle matrices)
      : owner_(matrices.attr("arrangement")),
        list_(matrices.attr("tensors")),
        arrangement(owner_.cast<const Arrangement&>()) {}
  // Wraps an output. Call Allocate to create its tensors. `target` must outlive
  // this object.
  explicit Arranged(const Arrangement& target) : arrangement(target) {}

  // Returns whether the tensors have the shapes that the Arrangement expects,
  // and a dtype and batch shape that agree with `common`. Updates `common` to
  // include the tensors' dtype and batch shape.
  //
  // Do not cache the answer, because Python may change a tensor's dtype or
  // shape in place.
  bool Fits(Common& common) {
    if (list_.size() != arrangement.cores.size()) return false;
    tensors.reserve(list_.size());
    for (const Core& core : arrangement.cores) {
      PyObject* item = PyList_GET_ITEM(list_.ptr(), tensors.size());
      if (!paddle::pybind::PyCheckTensor(item)) return false;
      const Tensor& t = paddle::pybind::CastPyArg2Tensor(item, 0);
      if (!IsReadable(t) && !IsEmpty(t)) return false;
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

  // Reads the addresses and strides of an input's tensors, which SeriesOf
  // needs. Throws if their shapes or dtypes are wrong.
  Arranged& Read(Common& common) {
    if (!Fits(common)) {
      throw py::value_error("The tensors do not fit the blocks.");
    }
    memories_.reserve(tensors.size());
    for (const Tensor* t : tensors) memories_.emplace_back(*t);
    return *this;
  }

  // Allocates the output tensors. Returns true if several batch entries write
  // to the same output matrix, so that the caller must add to the output
  // instead of overwriting it. That happens for the gradient of a broadcast
  // input, which is a sum over the batch.
  bool Allocate(Common& common) {
    const std::vector<phi::DDim>& fixed = arrangement.shapes;
    bool fits = true, shared = false;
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

  // Converts a Run, which locates equally spaced matrices by tensor indices,
  // into a Series, which locates them by an address and strides. `index`
  // selects one entry of the flattened batch. Matrix k of the Series is:
  //
  //   if `across` is false: matrix k of `run`, in batch entry `index`;
  //   if `across` is true:  matrix 0 of `run`, in batch entry `index + k`.
  //
  // If `across` is true, the batch entries `index` to `index + k` must differ
  // only on the last batch axis, because a Series has one fixed step.
  Series SeriesOf(const Run& run, const Common& common, int64_t index,
                  bool across) const {
    const auto [data, strides, dims, rank] = memories_[run.tensor];
    const int core = arrangement.cores[run.tensor].rank;
    // The strides of the last three axes. If the tensor has fewer axes, 1 is a
    // placeholder for each missing stride.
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
  std::vector<const Tensor*> tensors;  // An input's tensors, set by Fits.
  Tensors made;                        // A result's tensors, set by Allocate.
};

// A Job, together with the block and the batch entry at which it starts.
struct Task {
  Job job;
  // The block index and the flat batch index of the Job's first matrix.
  int64_t block, index;
  // True if the Job's matrices are one block in successive batch entries, and
  // false if they are successive blocks in one batch entry.
  bool across;
};

// Returns the tasks that compute the output `c` from the inputs `a` and `b`. An
// operation with only one input passes it as both `a` and `b`. Output matrices
// without elements are skipped.
std::vector<Task> TasksFor(const Common& common, const Arranged& a,
                           const Arranged& b, const Arranged& c) {
  std::vector<Task> tasks;
  const Shape& batch = common.batch;
  const int64_t whole = Product(batch), last = batch.empty() ? 1 : batch.back();
  tasks.reserve(a.arrangement.runs.size());
  InStep<3>({&a.arrangement, &b.arrangement, &c.arrangement},
            [&](const std::array<Run, 3>& runs, int64_t count, int64_t first) {
              if (runs[2].rows == 0 || runs[2].cols == 0) return;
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

// This many multiplications take about as long as writing one byte. InParallel
// measures work in bytes, so divide a count of multiplications by this number.
constexpr int64_t kTermsPerByte = 2;

// Calls work(job, memory) for the job of each task, on several threads unless
// `serial` is true. `memory` is the thread's scratch buffer, with room to
// factor a matrix of `largest` rows.
//
// If `work` fails, say on a singular matrix, returns the index of the first
// block that failed. Otherwise returns nullopt.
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
