// Helpers that read Paddle's CPU tensors, and allocate the tensors that the
// extensions return.

#pragma once

#ifdef __FAST_MATH__
#error "Do not use -ffast-math: it would change the arithmetic of the whole process."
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
// Each thread must get at least this many bytes to write. For fewer, starting
// the thread takes more time than it saves.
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

// Returns whether `t` is a dense CPU tensor whose memory can be read directly.
//
// Tensors in oneDNN's layout are rejected, because only oneDNN knows the order
// of their elements. On Paddle 2.6, a function compiled by to_static may return
// a tensor in that layout.
bool IsReadable(const Tensor& t) {
  return t.defined() && t.is_dense_tensor() && t.initialized() && t.is_cpu() &&
         t.layout() != phi::DataLayout::ONEDNN;
}

// Returns the tensor that the Python object holds, or nullopt if the object is
// not a tensor or fails IsReadable.
//
// Do not use py::cast for this. Its conversion from Python to a Tensor calls
// EnableTensorOperantsToPhiMode, which changes how Paddle runs C++ operators on
// tensors, such as a + b, in the whole process.
std::optional<Tensor> Readable(py::handle object) {
  if (!paddle::pybind::PyCheckTensor(object.ptr())) return std::nullopt;
  const Tensor& t = paddle::pybind::CastPyArg2Tensor(object.ptr(), 0);
  if (!IsReadable(t)) return std::nullopt;
  return t;
}

// Broadcasts `batch` with the shape `dims`, and stores the new shape in
// `batch`. The last `rank` axes of `dims` are ignored. Returns false if the
// shapes do not broadcast.
//
// For example, with rank 2, dims {2, 1, 4, 4} counts as {2, 1}. So a batch of
// {3} becomes {2, 3}.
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

// Returns the number of threads that Paddle's own kernels may use.
int ThreadSetting() {
  // Look omp_get_max_threads up through Paddle's shared library. A process may
  // have loaded several OpenMP libraries, and only the one that Paddle uses has
  // Paddle's setting.
  static const auto get = [] {
    Dl_info paddle;
    dladdr(reinterpret_cast<void*>(&paddle::pybind::PyCheckTensor), &paddle);
    void* library = dlopen(paddle.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<int (*)()>(dlsym(library, "omp_get_max_threads"));
  }();
  return get ? get() : 1;
}

// Splits the rows [0, count) into ranges, and calls work(begin, end) for each
// range on a thread of its own. `bytes` is the size of all rows together, and
// decides how many threads are worth starting. Each call starts and joins its
// own threads, because a lasting thread pool would not survive a fork.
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
      break;  // The system refused a thread, so this thread does the rest.
    }
    count = begin;
  }
  work(0, count);
  for (std::thread& helper : helpers) helper.join();
}

char* AlignUp(char* data, uintptr_t alignment) {
  return data + -reinterpret_cast<uintptr_t>(data) % alignment;
}

// Asks Linux to back a large output with huge pages. Writing to new memory
// spends most of its time in page faults, and huge pages cause one fault for
// each 2 MB instead of each 4 KB.
void AdviseHugePages(char* data, int64_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < kHugePagesFrom) return;
  const int64_t page = sysconf(_SC_PAGESIZE);
  char* start = AlignUp(data, page);
  madvise(start, (data + bytes - start) / page * page, MADV_HUGEPAGE);
#endif
}

// An allocator that uses plain malloc, so that a large output can reuse the
// memory of a freed output. Paddle's allocator asks for page-aligned memory,
// and for such a request glibc may take new pages on every call. For an output
// of a few MB, the page faults then take five times as long as the writing.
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

// Returns a new tensor, after calling write(data, bytes) to fill it. The caller
// must hold the GIL, which is released while a large tensor is filled.
template <typename Write>
Tensor Make(const Shape& shape, phi::DataType dtype, const Write& write) {
  const int64_t bytes = Product(shape, phi::SizeOf(dtype));
  const bool large = bytes >= kLargeFrom;
  // In two cases, ask Paddle for only one element, and set the real shape
  // afterwards:
  // - The tensor is large. Its real memory then comes from Malloc, below.
  // - The tensor is empty. The spare element gives it storage, without which
  //   autograd in Paddle 2.6 would drop the tensor.
  const bool resized = large || bytes == 0;
  // Do not construct a DenseTensor here. sizeof(DenseTensor) depends on build
  // flags, so our code and Paddle's could disagree on the object's size.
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
