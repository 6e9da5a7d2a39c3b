/* Finding a cell among its column's distinct values. Inline, as it runs once for every cell. */
#ifndef INGEST_INTERN_H
#define INGEST_INTERN_H

#include "core.h"

/* Its address differs from run to run, so no file can be built to make every value collide. */
extern __attribute__((visibility("hidden"))) const char hash_salt;

enum { MAX_PROBES = 512 };

/* A cell whose slot is on its way from memory. Cells are looked up in two rounds, so that the
 * waits for their slots overlap. */
typedef struct {
    const uint8_t *data;
    uint64_t key;
    uint32_t span, hash;
} Probe;

uint64_t key_of(Bytes cell);
int32_t intern(Table *table, Column *column, Bytes cell);
void intern_all(Table *table, Column *column, const Probe *probes, size_t count, int32_t *indices);

INLINE uint64_t mix(uint64_t word) {
    uint128 product = (uint128)(word ^ (uintptr_t)&hash_salt) * 0x9E3779B97F4A7C15ULL;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

INLINE uint64_t low_bytes(uint64_t word, size_t count) {
    static const uint64_t masks[] = {0,
                                     0xFF,
                                     0xFFFF,
                                     0xFFFFFF,
                                     0xFFFFFFFF,
                                     0xFFFFFFFFFF,
                                     0xFFFFFFFFFFFF,
                                     0xFFFFFFFFFFFFFF,
                                     0xFFFFFFFFFFFFFFFF};
    return word & masks[count];
}

INLINE Probe probe_by_key(const Column *column, Bytes cell, uint64_t key) {
    uint32_t hash = (uint32_t)mix(key);
    __builtin_prefetch(&column->slots[hash & (column->slot_count - 1)]);
    return (Probe){cell.data, key, (uint32_t)cell.size + 1, hash};
}

/* Memory is readable up to `end`, which may lie beyond the cell. */
INLINE Probe probe(const Column *column, Bytes cell, const uint8_t *end) {
    bool is_word = LIKELY(cell.size <= 8 && end - cell.data >= 8);
    return probe_by_key(column, cell,
                        is_word ? low_bytes(load64(cell.data), cell.size) : key_of(cell));
}

#endif
