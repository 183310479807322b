// The toolkit's libraries. They are one source, since most of the time goes on their headers.
// Not for clang-tidy: those headers hold PTX.

#include "libraries/cub.cuh"
#include "libraries/curand.cuh"
#include "libraries/groups.cuh"
#include "libraries/libcudacxx.cuh"
#include "libraries/unsupported.cuh"
