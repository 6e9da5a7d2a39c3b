/* Which instructions beyond the baseline are used. Every result is the same without them. */
#include "core.h"

bool has_avx2, has_pclmul;

void choose_instructions(bool portable) {
#ifdef __x86_64__
    has_pclmul = !portable && __builtin_cpu_supports("pclmul");
    has_avx2 = has_pclmul && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
               __builtin_cpu_supports("bmi2");
#endif
}
