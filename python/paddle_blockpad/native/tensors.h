// Reading CPU tensors, and making new ones whose bytes the kernel writes.

#pragma once

#ifdef __FAST_MATH__
#error "With -ffast-math, loading this would change all arithmetic of a process."
#endif

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "paddle/common/ddim.h"
#include "paddle/extension.h"
#include "paddle/phi/core/dense_tensor.h"
#include "rows.h"

namespace {

namespace py = pybind11;
using paddle::Tensor;
using Tensors = std::vector<Tensor>;
using Shape = std::vector<int64_t>;

constexpr int64_t kAlignment = 64;
constexpr int64_t kLargeFrom = int64_t{64} << 10;
// Starting a thread costs about as much as it saves on a share of this size.
constexpr int64_t kBytesPerThread = int64_t{4} << 20;
constexpr int64_t kHugePagesFrom = int64_t{4} << 20;

[[noreturn]] void TooLarge() {
  throw py::value_error("The output would take more than 2**63 bytes.");
}

int64_t Add(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) TooLarge();
  return a;
}

int64_t Multiply(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) TooLarge();
  return a;
}

int64_t Product(const Shape& shape, int64_t product = 1) {
  for (int64_t size : shape) product = Multiply(product, size);
  return product;
}

int64_t ItemSize(const Tensor& t) { return phi::SizeOf(t.dtype()); }

// A compiled function's output may be in one of oneDNN's own layouts (2.6).
bool IsReadable(const Tensor& t) {
  return t.defined() && t.is_dense_tensor() && t.initialized() && t.is_cpu() &&
         t.layout() != phi::DataLayout::ONEDNN;
}

// The tensor in `object`, if its memory can be read here. The pybind11 caster
// is not used, since it also changes Paddle's process-wide operator mode.
std::optional<Tensor> Readable(py::handle object) {
  if (!paddle::pybind::PyCheckTensor(object.ptr())) return std::nullopt;
  const Tensor& t = paddle::pybind::CastPyArg2Tensor(object.ptr(), 0);
  if (!IsReadable(t)) return std::nullopt;
  return t;
}

// Broadcasts `batch` with the axes of `dims` before its last `rank`, if it can.
bool Broadcast(Shape& batch, const phi::DDim& dims, int rank) {
  const size_t own = std::max(dims.size() - rank, 0);
  if (own > batch.size()) batch.insert(batch.begin(), own - batch.size(), 1);
  for (size_t axis = 0; axis < own; ++axis) {
    const int64_t size = dims.Get()[axis];
    int64_t& goal = batch[batch.size() - own + axis];
    if (goal == 1) goal = size;
    if (size != 1 && size != goal) return false;
  }
  return true;
}

// The number of threads that Paddle's own kernels may use.
int ThreadSetting() {
  // A process may hold several OpenMP libraries; ask the one Paddle calls.
  static const auto get = [] {
    Dl_info paddle;
    dladdr(reinterpret_cast<void*>(&paddle::pybind::PyCheckTensor), &paddle);
    void* library = dlopen(paddle.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<int (*)()>(dlsym(library, "omp_get_max_threads"));
  }();
  return get ? get() : 1;
}

// Calls work(begin, end) on ranges that cover `count` rows of `bytes` in all.
// No thread outlives the call, so a fork has nothing to lose.
template <typename Work>
void InParallel(int64_t count, int64_t bytes, const Work& work) {
  int64_t parts = std::min(count, bytes / kBytesPerThread);
  if (parts > 1) parts = std::min<int64_t>(parts, ThreadSetting());
  std::vector<std::thread> helpers;
  for (; parts > 1; --parts) {
    const int64_t begin = count - count / parts;
    try {
      helpers.emplace_back(work, begin, count);
    } catch (const std::system_error&) {
      break;  // No more threads are to be had; this one does the rest.
    }
    count = begin;
  }
  work(0, count);
  for (std::thread& helper : helpers) helper.join();
}

char* AlignUp(char* data, uintptr_t alignment) {
  return data + -reinterpret_cast<uintptr_t>(data) % alignment;
}

// Page faults are most of the time that a large, fresh output takes. With
// huge pages there is one for each 2 MB instead of each 4 KB.
void AdviseHugePages(char* data, int64_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < kHugePagesFrom) return;
  const int64_t page = sysconf(_SC_PAGESIZE);
  char* start = AlignUp(data, page);
  madvise(start, (data + bytes - start) / page * page, MADV_HUGEPAGE);
#endif
}

// Memory from plain malloc. Paddle's allocator asks for page alignment, which
// keeps glibc from reusing the largest freed block: an output of a few MB is
// then faulted in anew on every call, at five times the cost of writing it.
struct Malloc : phi::Allocator {
  AllocationPtr Allocate(size_t bytes) override {
    char* block = static_cast<char*>(std::malloc(Add(bytes, kAlignment)));
    if (block == nullptr) throw std::bad_alloc();
    char* data = AlignUp(block, kAlignment);
    return AllocationPtr(new phi::Allocation(data, bytes, phi::CPUPlace()),
                         [block](phi::Allocation* allocation) {
                           delete allocation;
                           std::free(block);
                         });
  }
};

// A new tensor, whose bytes write(data, bytes) sets. The caller has the GIL.
template <typename Write>
Tensor Make(const Shape& shape, phi::DataType dtype, const Write& write) {
  const int64_t bytes = Product(shape, phi::SizeOf(dtype));
  const bool large = bytes >= kLargeFrom;
  // Paddle itself must make the DenseTensor: its size depends on build flags.
  // An empty one gets storage too, or autograd would drop it (2.6).
  const bool resized = large || bytes == 0;
  Tensor out =
      paddle::empty(resized ? Shape{1} : shape, dtype, paddle::CPUPlace());
  auto* dense = static_cast<phi::DenseTensor*>(out.impl().get());
  if (resized) dense->Resize(phi::DDim(shape.data(), shape.size()));
  if (bytes == 0) return out;
  std::optional<py::gil_scoped_release> unlocked;
  if (large) {
    Malloc allocator;
    dense->AllocateFrom(&allocator, dtype);
    unlocked.emplace();
  }
  char* data = static_cast<char*>(out.data());
  AdviseHugePages(data, bytes);
  write(data, bytes);
  return out;
}

}  // namespace
