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

/* Up to 8 bytes, a value's key and size tell it from any other. Beyond, the key is a hash. */
uint64_t key_of(Bytes cell);
int32_t intern(Table *table, Column *column, Bytes cell);
void intern_all(Table *table, Column *column, const Probe *probes, size_t count, int32_t *indices);

INLINE int32_t index_in(Slot slot) { return slot.number - 1; }

/* Zero stays zero. */
INLINE uint64_t mix(uint64_t word) {
    uint128 product = (uint128)word * (0x9E3779B97F4A7C15ULL ^ (uintptr_t)&hash_salt << 1);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* A key is made from a value's words, last to first. In them a space is 0, as is any byte past the
 * value's end, so a padded field has the words of its value and then zeros, which add nothing. */
INLINE uint64_t key_word(const uint8_t *from) { return load64(from) ^ EACH_BYTE(' '); }
INLINE uint64_t key_step(uint64_t key, uint64_t word) { return mix(key) ^ word; }
INLINE uint64_t key_end(uint64_t key, size_t size) {
    return key ^ (mix(size) & -(uint64_t)(size > 8));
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
                        is_word ? low_bytes(key_word(cell.data), cell.size) : key_of(cell));
}

#endif
