/* Which instructions beyond the baseline are used. Every result is the same without them. */
#include "core.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

bool has_avx2, has_pclmul;

/* The processor itself is asked, since under Zig __builtin_cpu_supports says no to everything. */
void choose_instructions(bool portable) {
#ifdef __x86_64__
    const unsigned wanted = bit_AVX2 | bit_BMI | bit_BMI2, vector_state = 6;
    unsigned a, b, c = 0, d, saved = 0;
    __get_cpuid(1, &a, &b, &c, &d);
    has_pclmul = !portable && c & bit_PCLMUL;
    if (c & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    has_avx2 = has_pclmul && (saved & vector_state) == vector_state &&
               __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & wanted) == wanted;
#endif
}
