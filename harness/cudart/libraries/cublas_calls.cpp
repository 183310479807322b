// cuBLAS for real numbers: level 1, GEMV and the GEMM family. Everything is computed in double and
// rounded once, so a result is at least as accurate as the GPU's, and is not equal to it bit for
// bit.

#include <algorithm>
#include <array>
#include <cmath>

#include "harness/cudart/libraries/library_call.hpp"

namespace warpdiff::detail::harness {
namespace {

// cuBLAS's header is not needed to build warpdiff, so the numbers of its enumerations are here.
enum class BlasStatus {
  success = 0,
  not_initialized = 1,
  invalid_value = 7,
  execution_failed = 13,
  not_supported = 15
};
constexpr int device_pointer_mode = 1;
constexpr int most_operation = 2;

struct BlasHandle {
  cudaStream_t stream = nullptr;
  int pointer_mode = 0;
  int math_mode = 0;
  int atomics_mode = 0;
};

using Matrix = Eigen::MatrixXd;

/// An alpha or a beta. One in host memory is read at the call, and one on the device in the stream.
class Factor {
 public:
  Factor(const BlasHandle* handle, const void* place, cudaDataType type)
      : matrix_{place, type, 1, 1, 1} {
    if (handle != nullptr && handle->pointer_mode != device_pointer_mode && place != nullptr &&
        !is_device_only(place)) {
      value_ = read_number(place, type);
    }
  }

  [[nodiscard]] double in(LibraryMemory& memory) const {
    return value_ ? *value_ : memory.read(matrix_)(0, 0);
  }

 private:
  static bool is_device_only(const void* place) {
    const ContextLock lock;
    const Allocation* buffer = lock.context.allocations.holding(place);
    if (buffer != nullptr && !buffer->view) {
      RuntimeCall("cuBLAS").report(bad_host_access(fact::BadHostAccess::device_memory, false,
                                                   *buffer, address_of(place), CallSite::here()));
    }
    return buffer != nullptr && !buffer->view;
  }

  DeviceMatrix matrix_;
  std::optional<double> value_;
};

BlasStatus status_of(cudaError_t status) {
  return status == cudaSuccess ? BlasStatus::success : BlasStatus::execution_failed;
}

BlasStatus refuse(const char* name, const char* argument) {
  RuntimeCall(name).report(
      {.kind = Kind::invalid_launch, .fact = fact::BadLibraryArgument{name, argument}});
  return BlasStatus::invalid_value;
}

BlasStatus blas_call(const char* name, const BlasHandle* handle,
                     const std::function<void(LibraryMemory&)>& work, bool has_result = false) {
  return handle == nullptr ? BlasStatus::not_initialized
                           : status_of(submit_library_call(
                                 name, handle->stream,
                                 has_result && handle->pointer_mode != device_pointer_mode, work));
}

DeviceMatrix vector_at(const void* start, cudaDataType type, int count, int step) {
  return {start, type, 1, std::max(count, 0), step};
}

/// A call that gives one number, to host memory or to the device's as the pointer mode says.
BlasStatus reduce(const char* name, const BlasHandle* handle, void* result, cudaDataType type,
                  const std::function<double(LibraryMemory&)>& compute) {
  const bool is_on_device = handle != nullptr && handle->pointer_mode == device_pointer_mode;
  return blas_call(
      name, handle,
      [=](LibraryMemory& memory) {
        const double number = compute(memory);
        if (is_on_device) {
          memory.write({result, type, 1, 1, 1}, Matrix::Constant(1, 1, number));
        } else {
          write_number(result, type, number);
        }
      },
      /*has_result=*/true);
}

/// The position, from 1, of the first element with the greatest or the least magnitude.
double position_of(const Matrix& vector, bool is_greatest) {
  Eigen::Index best = 0;
  for (Eigen::Index index = 1; index < vector.size(); ++index) {
    const double difference = std::abs(vector(index)) - std::abs(vector(best));
    best = (is_greatest ? difference > 0 : difference < 0) ? index : best;
  }
  return vector.size() == 0 ? 0 : static_cast<double>(best + 1);
}

/// One of a product's three matrices, in each problem of a batch.
struct Operand {
  const void* start;
  cudaDataType type;
  int leading;
  long long stride = 0;
  /// `start` is an array of pointers in device memory.
  bool is_indirect = false;

  [[nodiscard]] DeviceMatrix at(LibraryMemory& memory, int problem, int rows, int columns) const {
    const void* first = pointer_at(address_of(start) + problem * stride * size_of(type));
    if (is_indirect) {
      memory.read_bytes(static_cast<const void* const*>(start) + problem, &first, sizeof first);
    }
    return {first, type, rows, columns, leading};
  }
};

struct Product {
  int a_operation;
  int b_operation;
  int m;
  int n;
  int k;
  const void* alpha;
  Operand a;
  Operand b;
  const void* beta;
  Operand c;
  cudaDataType scalar;
  int problems = 1;

  /// The name of the first argument that is not valid, or null.
  [[nodiscard]] const char* bad_argument() const {
    const std::array<std::pair<bool, const char*>, 6> checks{
        {{std::min(a_operation, b_operation) < 0 ||
              std::max(a_operation, b_operation) > most_operation,
          "operation"},
         {std::min({m, n, k, problems}) < 0, "size"},
         {a.leading < std::max(1, a_operation == 0 ? m : k), "lda"},
         {b.leading < std::max(1, b_operation == 0 ? k : n), "ldb"},
         {c.leading < std::max(1, m), "ldc"},
         {alpha == nullptr || beta == nullptr, "alpha or beta"}}};
    const auto* const bad = std::ranges::find(checks, true, &std::pair<bool, const char*>::first);
    return bad != checks.end() ? bad->second : nullptr;
  }
};

Matrix read_as(LibraryMemory& memory, const Operand& operand, int problem, int operation, int rows,
               int columns) {
  return operation == 0 ? memory.read(operand.at(memory, problem, rows, columns))
                        : Matrix(memory.read(operand.at(memory, problem, columns, rows))
                                     .transpose());  // NOLINT(readability-suspicious-call-argument)
}

/// Stores alpha * product + beta * target. As in BLAS, a target is not read if beta is 0.
void accumulate(LibraryMemory& memory, const DeviceMatrix& target, double alpha,
                const Matrix& product, double beta) {
  memory.write(target, beta == 0 ? Matrix(alpha * product)
                                 : Matrix(alpha * product + beta * memory.read(target)));
}

BlasStatus gemm(const char* name, const BlasHandle* handle, const Product& job) {
  if (size_of(job.a.type) == 0 || size_of(job.b.type) == 0 || size_of(job.c.type) == 0) {
    static_cast<void>(RuntimeCall(name).unsupported(fact::UnsupportedCall::function));
    return BlasStatus::success;
  }
  if (const char* argument = job.bad_argument()) {
    return refuse(name, argument);
  }
  const bool is_double = job.a.type == CUDA_R_64F;
  if (job.a.type != job.b.type || is_double != (job.c.type == CUDA_R_64F) ||
      is_double != (job.scalar == CUDA_R_64F) || size_of(job.c.type) < size_of(job.a.type)) {
    refuse(name, "combination of types");
    return BlasStatus::not_supported;
  }
  if (job.m == 0 || job.n == 0) {
    return BlasStatus::success;
  }
  return blas_call(name, handle,
                   [job, alpha = Factor(handle, job.alpha, job.scalar),
                    beta = Factor(handle, job.beta, job.scalar)](LibraryMemory& memory) {
                     for (int problem = 0; problem < job.problems; ++problem) {
                       const int k = alpha.in(memory) != 0 ? job.k : 0;
                       const Matrix product =
                           read_as(memory, job.a, problem, job.a_operation, job.m, k) *
                           read_as(memory, job.b, problem, job.b_operation, k, job.n);
                       accumulate(memory, job.c.at(memory, problem, job.m, job.n), alpha.in(memory),
                                  product, beta.in(memory));
                     }
                   });
}

/// The type of alpha and beta for a cublasComputeType_t.
cudaDataType scalar_type_of(int compute_type) {
  constexpr int first_compute_type = 64;
  switch ((compute_type - first_compute_type) / 2) {
    case 0:
      return CUDA_R_16F;
    case 3:
      return CUDA_R_64F;
    case 4:
      return CUDA_R_32I;
    default:
      return CUDA_R_32F;
  }
}

BlasStatus gemv(const char* name, const BlasHandle* handle, int operation, int m, int n,
                const void* alpha, const Operand& a, const Operand& x, const void* beta,
                const Operand& y) {
  if (m < 0 || n < 0 || a.leading < std::max(1, m) || x.leading == 0 || y.leading == 0) {
    return refuse(name, "size, lda or increment");
  }
  if (operation < 0 || operation > most_operation) {
    return refuse(name, "operation");
  }
  if (m == 0 || n == 0) {
    return BlasStatus::success;
  }
  const int rows = operation == 0 ? m : n;
  const int columns = operation == 0 ? n : m;
  return blas_call(name, handle,
                   [=, scale = Factor(handle, alpha, a.type),
                    keep = Factor(handle, beta, a.type)](LibraryMemory& memory) {
                     const Matrix product =
                         memory.read(vector_at(x.start, x.type, columns, x.leading)) *
                         Matrix(read_as(memory, a, 0, operation, rows, columns).transpose());
                     accumulate(memory, vector_at(y.start, y.type, rows, y.leading),
                                scale.in(memory), product, keep.in(memory));
                   });
}

/// Rotates the pairs of two vectors by a cosine and a sine, or swaps them if there are none.
BlasStatus rotate(const char* name, const BlasHandle* handle, const DeviceMatrix& x,
                  const DeviceMatrix& y, const std::optional<std::pair<Factor, Factor>>& angle) {
  return blas_call(name, handle, [=](LibraryMemory& memory) {
    const Matrix first = memory.read(x);
    const Matrix second = memory.read(y);
    const double cosine = angle ? angle->first.in(memory) : 0;
    const double sine = angle ? angle->second.in(memory) : 0;
    memory.write(x, angle ? Matrix(cosine * first + sine * second) : second);
    memory.write(y, angle ? Matrix(cosine * second - sine * first) : first);
  });
}

BlasStatus copy_matrix(const char* name, int rows, int columns, int size, const void* from,
                       int from_leading, void* to, int to_leading, cudaMemcpyKind kind,
                       std::optional<cudaStream_t> stream = std::nullopt) {
  if (std::min({rows, columns}) < 0 || std::min({size, from_leading, to_leading}) <= 0) {
    return refuse(name, "size or leading dimension");
  }
  const auto bytes = [&](int count) { return static_cast<std::size_t>(count) * size; };
  return status_of(submit(name,
                          CopyCommand{{to, bytes(to_leading)},
                                      {from, bytes(from_leading)},
                                      {bytes(rows), static_cast<std::size_t>(columns), 1},
                                      kind},
                          stream));
}

template <class Value>
BlasStatus exchange(const BlasHandle* handle, Value* to, const std::function<Value()>& value) {
  if (handle == nullptr || to == nullptr) {
    return handle == nullptr ? BlasStatus::not_initialized : BlasStatus::invalid_value;
  }
  *to = value();
  return BlasStatus::success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses): these are cuBLAS's names.

#define WARPDIFF_BLAS_SETTING(Name, Type, member)                                \
  BlasStatus warpdiff_cublasSet##Name(BlasHandle* handle, Type value) {          \
    return exchange<Type>(handle, handle != nullptr ? &handle->member : nullptr, \
                          [&] { return value; });                                \
  }                                                                              \
  BlasStatus warpdiff_cublasGet##Name(const BlasHandle* handle, Type* value) {   \
    return exchange<Type>(handle, value, [&] { return handle->member; });        \
  }

#define WARPDIFF_BLAS_COPIES(Verb, kind)                                                           \
  BlasStatus warpdiff_cublas##Verb##Vector(int n, int size, const void* x, int incx, void* y,      \
                                           int incy) {                                             \
    return copy_matrix("cublas" #Verb "Vector", 1, n, size, x, incx, y, incy, kind);               \
  }                                                                                                \
  BlasStatus warpdiff_cublas##Verb##VectorAsync(int n, int size, const void* x, int incx, void* y, \
                                                int incy, cudaStream_t stream) {                   \
    return copy_matrix("cublas" #Verb "VectorAsync", 1, n, size, x, incx, y, incy, kind, stream);  \
  }                                                                                                \
  BlasStatus warpdiff_cublas##Verb##Matrix(int m, int n, int size, const void* a, int lda,         \
                                           void* b, int ldb) {                                     \
    return copy_matrix("cublas" #Verb "Matrix", m, n, size, a, lda, b, ldb, kind);                 \
  }                                                                                                \
  BlasStatus warpdiff_cublas##Verb##MatrixAsync(int m, int n, int size, const void* a, int lda,    \
                                                void* b, int ldb, cudaStream_t stream) {           \
    return copy_matrix("cublas" #Verb "MatrixAsync", m, n, size, a, lda, b, ldb, kind, stream);    \
  }

#define WARPDIFF_BLAS_GEMMS(X, type)                                                            \
  BlasStatus warpdiff_cublas##X##gemm(                                                          \
      const BlasHandle* handle, int ta, int tb, int m, int n, int k, const void* alpha,         \
      const void* a, int lda, const void* b, int ldb, const void* beta, void* c, int ldc) {     \
    return gemm(                                                                                \
        "cublas" #X "gemm", handle,                                                             \
        {ta, tb, m, n, k, alpha, {a, type, lda}, {b, type, ldb}, beta, {c, type, ldc}, type});  \
  }                                                                                             \
  BlasStatus warpdiff_cublas##X##gemmBatched(const BlasHandle* handle, int ta, int tb, int m,   \
                                             int n, int k, const void* alpha, const void* a,    \
                                             int lda, const void* b, int ldb, const void* beta, \
                                             void* c, int ldc, int count) {                     \
    return gemm("cublas" #X "gemmBatched", handle,                                              \
                {ta,                                                                            \
                 tb,                                                                            \
                 m,                                                                             \
                 n,                                                                             \
                 k,                                                                             \
                 alpha,                                                                         \
                 {a, type, lda, 0, true},                                                       \
                 {b, type, ldb, 0, true},                                                       \
                 beta,                                                                          \
                 {c, type, ldc, 0, true},                                                       \
                 type,                                                                          \
                 count});                                                                       \
  }                                                                                             \
  BlasStatus warpdiff_cublas##X##gemmStridedBatched(                                            \
      const BlasHandle* handle, int ta, int tb, int m, int n, int k, const void* alpha,         \
      const void* a, int lda, long long sa, const void* b, int ldb, long long sb,               \
      const void* beta, void* c, int ldc, long long sc, int count) {                            \
    return gemm("cublas" #X "gemmStridedBatched", handle,                                       \
                {ta,                                                                            \
                 tb,                                                                            \
                 m,                                                                             \
                 n,                                                                             \
                 k,                                                                             \
                 alpha,                                                                         \
                 {a, type, lda, sa},                                                            \
                 {b, type, ldb, sb},                                                            \
                 beta,                                                                          \
                 {c, type, ldc, sc},                                                            \
                 type,                                                                          \
                 count});                                                                       \
  }

#define WARPDIFF_BLAS_VECTORS(X, x_, type)                                                         \
  BlasStatus warpdiff_cublas##X##gemv(const BlasHandle* handle, int ta, int m, int n,              \
                                      const void* alpha, const void* a, int lda, const void* x,    \
                                      int incx, const void* beta, void* y, int incy) {             \
    return gemv("cublas" #X "gemv", handle, ta, m, n, alpha, {a, type, lda}, {x, type, incx},      \
                beta, {y, type, incy});                                                            \
  }                                                                                                \
  BlasStatus warpdiff_cublas##X##axpy(const BlasHandle* handle, int n, const void* alpha,          \
                                      const void* x, int incx, void* y, int incy) {                \
    return blas_call("cublas" #X "axpy", handle,                                                   \
                     [=, scale = Factor(handle, alpha, type)](LibraryMemory& memory) {             \
                       accumulate(memory, vector_at(y, type, n, incy), scale.in(memory),           \
                                  memory.read(vector_at(x, type, n, incx)), 1);                    \
                     });                                                                           \
  }                                                                                                \
  BlasStatus warpdiff_cublas##X##scal(const BlasHandle* handle, int n, const void* alpha, void* x, \
                                      int incx) {                                                  \
    return blas_call("cublas" #X "scal", handle,                                                   \
                     [own = vector_at(x, type, incx > 0 ? n : 0, incx),                            \
                      scale = Factor(handle, alpha, type)](LibraryMemory& memory) {                \
                       accumulate(memory, own, scale.in(memory), memory.read(own), 0);             \
                     });                                                                           \
  }                                                                                                \
  BlasStatus warpdiff_cublas##X##copy(const BlasHandle* handle, int n, const void* x, int incx,    \
                                      void* y, int incy) {                                         \
    return blas_call("cublas" #X "copy", handle, [=](LibraryMemory& memory) {                      \
      memory.write(vector_at(y, type, n, incy), memory.read(vector_at(x, type, n, incx)));         \
    });                                                                                            \
  }                                                                                                \
  BlasStatus warpdiff_cublas##X##swap(const BlasHandle* handle, int n, void* x, int incx, void* y, \
                                      int incy) {                                                  \
    return rotate("cublas" #X "swap", handle, vector_at(x, type, n, incx),                         \
                  vector_at(y, type, n, incy), std::nullopt);                                      \
  }                                                                                                \
  BlasStatus warpdiff_cublas##X##rot(const BlasHandle* handle, int n, void* x, int incx, void* y,  \
                                     int incy, const void* cosine, const void* sine) {             \
    return rotate("cublas" #X "rot", handle, vector_at(x, type, n, incx),                          \
                  vector_at(y, type, n, incy),                                                     \
                  std::pair(Factor(handle, cosine, type), Factor(handle, sine, type)));            \
  }                                                                                                \
  BlasStatus warpdiff_cublas##X##dot(const BlasHandle* handle, int n, const void* x, int incx,     \
                                     const void* y, int incy, void* result) {                      \
    return reduce("cublas" #X "dot", handle, result, type, [=](LibraryMemory& memory) {            \
      return memory.read(vector_at(x, type, n, incx))                                              \
          .cwiseProduct(memory.read(vector_at(y, type, n, incy)))                                  \
          .sum();                                                                                  \
    });                                                                                            \
  }                                                                                                \
  WARPDIFF_BLAS_MEASURE(X##nrm2, type, type, vector.norm())                                        \
  WARPDIFF_BLAS_MEASURE(X##asum, type, type, vector.cwiseAbs().sum())                              \
  WARPDIFF_BLAS_MEASURE(I##x_##amax, type, CUDA_R_32I, position_of(vector, true))                  \
  WARPDIFF_BLAS_MEASURE(I##x_##amin, type, CUDA_R_32I, position_of(vector, false))

#define WARPDIFF_BLAS_MEASURE(name, type, result_type, expression)                           \
  BlasStatus warpdiff_cublas##name(const BlasHandle* handle, int n, const void* x, int incx, \
                                   void* result) {                                           \
    return reduce("cublas" #name, handle, result, result_type, [=](LibraryMemory& memory) {  \
      const Matrix vector = memory.read(vector_at(x, type, incx > 0 ? n : 0, incx));         \
      return expression;                                                                     \
    });                                                                                      \
  }

extern "C" {

BlasStatus warpdiff_cublasCreate(BlasHandle** handle) {
  return answer(handle, new BlasHandle) == cudaSuccess ? BlasStatus::success
                                                       : BlasStatus::invalid_value;
}

/// As in cuBLAS, this waits for the whole device.
BlasStatus warpdiff_cublasDestroy(const BlasHandle* handle) {
  const RuntimeCall call("cublasDestroy");
  call.context.queue.wait(call, call.context.streams.everything);
  const std::unique_ptr<const BlasHandle> ended(handle);
  return ended ? BlasStatus::success : BlasStatus::not_initialized;
}

BlasStatus warpdiff_cublasGetVersion(const BlasHandle* /*handle*/, int* version) {
  return status_of(answer(version, CUDART_VERSION * 10));
}

BlasStatus warpdiff_cublasSetWorkspace(const BlasHandle* handle) {
  return handle != nullptr ? BlasStatus::success : BlasStatus::not_initialized;
}

const char* warpdiff_cublasGetStatusName(BlasStatus status) {
  switch (status) {
    case BlasStatus::success:
      return "CUBLAS_STATUS_SUCCESS";
    case BlasStatus::not_initialized:
      return "CUBLAS_STATUS_NOT_INITIALIZED";
    case BlasStatus::invalid_value:
      return "CUBLAS_STATUS_INVALID_VALUE";
    default:
      return "CUBLAS_STATUS_EXECUTION_FAILED";
  }
}

const char* warpdiff_cublasGetStatusString(BlasStatus status) {
  return warpdiff_cublasGetStatusName(status);
}

WARPDIFF_BLAS_SETTING(Stream, cudaStream_t, stream)
WARPDIFF_BLAS_SETTING(PointerMode, int, pointer_mode)
WARPDIFF_BLAS_SETTING(MathMode, int, math_mode)
WARPDIFF_BLAS_SETTING(AtomicsMode, int, atomics_mode)
WARPDIFF_BLAS_COPIES(Set, cudaMemcpyHostToDevice)
WARPDIFF_BLAS_COPIES(Get, cudaMemcpyDeviceToHost)
WARPDIFF_BLAS_GEMMS(H, CUDA_R_16F)
WARPDIFF_BLAS_GEMMS(S, CUDA_R_32F)
WARPDIFF_BLAS_GEMMS(D, CUDA_R_64F)
WARPDIFF_BLAS_VECTORS(S, s, CUDA_R_32F)
WARPDIFF_BLAS_VECTORS(D, d, CUDA_R_64F)

BlasStatus warpdiff_cublasSgemmEx(const BlasHandle* handle, int ta, int tb, int m, int n, int k,
                                  const void* alpha, const void* a, cudaDataType a_type, int lda,
                                  const void* b, cudaDataType b_type, int ldb, const void* beta,
                                  void* c, cudaDataType c_type, int ldc) {
  return gemm("cublasSgemmEx", handle,
              {ta,
               tb,
               m,
               n,
               k,
               alpha,
               {a, a_type, lda},
               {b, b_type, ldb},
               beta,
               {c, c_type, ldc},
               CUDA_R_32F});
}

BlasStatus warpdiff_cublasGemmEx(const BlasHandle* handle, int ta, int tb, int m, int n, int k,
                                 const void* alpha, const void* a, cudaDataType a_type, int lda,
                                 const void* b, cudaDataType b_type, int ldb, const void* beta,
                                 void* c, cudaDataType c_type, int ldc, int compute_type) {
  return gemm("cublasGemmEx", handle,
              {ta,
               tb,
               m,
               n,
               k,
               alpha,
               {a, a_type, lda},
               {b, b_type, ldb},
               beta,
               {c, c_type, ldc},
               scalar_type_of(compute_type)});
}

BlasStatus warpdiff_cublasGemmBatchedEx(const BlasHandle* handle, int ta, int tb, int m, int n,
                                        int k, const void* alpha, const void* a,
                                        cudaDataType a_type, int lda, const void* b,
                                        cudaDataType b_type, int ldb, const void* beta, void* c,
                                        cudaDataType c_type, int ldc, int count, int compute_type) {
  return gemm("cublasGemmBatchedEx", handle,
              {ta,
               tb,
               m,
               n,
               k,
               alpha,
               {a, a_type, lda, 0, true},
               {b, b_type, ldb, 0, true},
               beta,
               {c, c_type, ldc, 0, true},
               scalar_type_of(compute_type),
               count});
}

BlasStatus warpdiff_cublasGemmStridedBatchedEx(const BlasHandle* handle, int ta, int tb, int m,
                                               int n, int k, const void* alpha, const void* a,
                                               cudaDataType a_type, int lda, long long sa,
                                               const void* b, cudaDataType b_type, int ldb,
                                               long long sb, const void* beta, void* c,
                                               cudaDataType c_type, int ldc, long long sc,
                                               int count, int compute_type) {
  return gemm("cublasGemmStridedBatchedEx", handle,
              {ta,
               tb,
               m,
               n,
               k,
               alpha,
               {a, a_type, lda, sa},
               {b, b_type, ldb, sb},
               beta,
               {c, c_type, ldc, sc},
               scalar_type_of(compute_type),
               count});
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)

}  // namespace warpdiff::detail::harness
