// What the memory tests share.
#include "../check.h"

#ifdef __cplusplus
extern "C" {
#endif
void *llvm_omp_target_alloc_host(size_t, int);
void *llvm_omp_target_alloc_shared(size_t, int);
void llvm_omp_target_free_host(void *, int);
void llvm_omp_target_free_shared(void *, int);
#ifdef __cplusplus
}
#endif
