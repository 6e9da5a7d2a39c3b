/* Runs the harness without libFuzzer: on each file named, then on seeded mutations of it.
 * Prints a digest of all results, which must be the same on every processor. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MUTATIONS = 500 };

extern uint32_t digest;
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t below(size_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (size_t)(state >> 33) % limit;
}

int main(int count, char **names) {
    static uint8_t seed[1 << 16];
    for (int at = 1; at < count; at++) {
        FILE *file = fopen(names[at], "rb");
        size_t whole = file ? fread(seed, 1, sizeof seed, file) : 0;
        if (!whole) return perror(names[at]), 1;
        fclose(file);
        for (int round = 0; round <= MUTATIONS; round++) {
            size_t size = round % 4 == 3 ? 1 + below(whole) : whole;
            uint8_t *input = memcpy(malloc(size), seed, size);
            for (size_t changes = round ? 1 + below(6) : 0; changes; changes--) {
                size_t place = below(8) ? below(size) : below(4) % size;
                input[place] = below(2) ? seed[below(whole)] : (uint8_t)below(256);
            }
            LLVMFuzzerTestOneInput(input, size);
            free(input);
        }
    }
    printf("%d inputs, digest %08x\n", (count - 1) * (MUTATIONS + 1), digest);
    return 0;
}
