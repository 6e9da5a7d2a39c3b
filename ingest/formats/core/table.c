#include <stdlib.h>

#include "intern.h"

enum { MIN_SLOTS = 16, MAX_WEIGHT = 40 << 20, WEIGHT_PER_VALUE = 64 };

const char hash_salt = 0;
/* The empty cell is found like any value, which saves a branch that is hard to predict. */
static const Slot EMPTY_SLOT = {.span = 1};

/* A collision costs a mispredicted branch, but a large, sparse table costs cache misses. */
static size_t values_held_by(size_t slot_count) {
    return slot_count / (slot_count <= 256 ? 8 : slot_count <= 2048 ? 4 : 2);
}

static void place(Slot *slots, size_t slot_count, Slot slot) {
    size_t at = mix(slot.key);
    while (slots[at & (slot_count - 1)].span) at++;
    slots[at & (slot_count - 1)] = slot;
}

static bool resize(Column *column, size_t slot_count) {
    size_t offset_count = values_held_by(slot_count) + 1;
    int32_t *offsets = realloc(column->offsets, offset_count * sizeof *offsets);
    if (!offsets) return false;
    column->offsets = offsets;
    offsets[0] = 0;
    Slot *slots = calloc(slot_count, sizeof *slots);
    if (!slots) return false;
    place(slots, slot_count, EMPTY_SLOT);
    for (size_t at = 0; column->distinct && at < column->slot_count; at++)
        if (column->slots[at].span > 1) place(slots, slot_count, column->slots[at]);
    free(column->slots);
    column->slots = slots;
    column->slot_count = slot_count;
    return true;
}

static bool append(Column *column, Bytes cell, uint64_t key) {
    size_t start = (size_t)column->offsets[column->distinct], end = start + cell.size;
    if (end > INT32_MAX) return false;
    if (end > column->text_room) {
        uint8_t *text = realloc(column->text, 2 * end);
        if (!text) return false;
        column->text = text;
        column->text_room = 2 * end;
    }
    if (column->distinct == values_held_by(column->slot_count) &&
        !resize(column, 2 * column->slot_count))
        return false;
    memcpy(column->text + start, cell.data, cell.size);
    Slot slot = {key, (uint32_t)cell.size + 1, (int32_t)column->distinct + 1};
    place(column->slots, column->slot_count, slot);
    column->offsets[++column->distinct] = (int32_t)end;
    return true;
}

uint64_t key_of(Bytes cell) {
    uint64_t key = 0;
    if (cell.size <= 8) {
        for (size_t at = 0; at < cell.size; at++) key |= (uint64_t)(cell.data[at] ^ ' ') << 8 * at;
        return key;
    }
    key = key_word(cell.data + cell.size - 8) >> 8 * (-cell.size % 8);
    for (size_t word = (cell.size - 1) / 8; word--;)
        key = key_step(key, key_word(cell.data + 8 * word));
    return key_end(key, cell.size);
}

static int32_t add(Table *table, Column *column, const Probe *probe) {
    if (!append(column, (Bytes){probe->data, probe->span - 1}, probe->key)) {
        table->failed = true;
        return EMPTY_CELL;
    }
    table->weight += probe->span + WEIGHT_PER_VALUE;
    return (int32_t)column->distinct - 1;
}

INLINE int32_t find_or_add(Table *table, Column *column, const Probe *probe) {
    for (size_t at = probe->hash;; at++) {
        const Slot *slot = &column->slots[at & (column->slot_count - 1)];
        if (LIKELY(slot->key == probe->key && slot->span == probe->span) &&
            (LIKELY(probe->span <= 9) || !memcmp(column->text + column->offsets[index_in(*slot)],
                                                 probe->data, probe->span - 1)))
            return index_in(*slot);
        if (!slot->span) return add(table, column, probe);
    }
}

int32_t intern(Table *table, Column *column, Bytes cell) {
    Probe one = probe_by_key(column, cell, key_of(cell));
    return find_or_add(table, column, &one);
}

void intern_all(Table *table, Column *column, const Probe *probes, size_t count, int32_t *indices) {
    for (size_t at = 0; at < count; at++) indices[at] = find_or_add(table, column, &probes[at]);
}

bool table_open(Table *table, size_t width, size_t capacity, int32_t *indices) {
    *table = (Table){.columns = calloc(width, sizeof(Column)), .capacity = capacity};
    if (!table->columns) return false;
    table->width = width;
    for (Column *column = table->columns; column < table->columns + width; column++) {
        column->indices = indices;
        indices += capacity;
        if (!resize(column, MIN_SLOTS)) return false;
    }
    return true;
}

bool table_widen(Table *table) {
    const size_t width = table->width;
    if (!(width & (width - 1))) { /* the room is a power of two */
        Column *columns = realloc(table->columns, (width ? 2 * width : 1) * sizeof *columns);
        if (!columns) return false;
        table->columns = columns;
    }
    table->columns[table->width++] = (Column){0};
    return resize(&table->columns[width], MIN_SLOTS);
}

bool table_gather(Table *table, Strings strings, const int32_t *indices, const int32_t *rows) {
    /* For each old index plus one: the new one plus two, or 0 if not yet seen. */
    int32_t *known = calloc(strings.count + 1, sizeof *known);
    if (!known) return false;
    known[0] = EMPTY_CELL + 2;
    for (; table->rows < table->capacity; table->rows++) {
        const int32_t index = indices[rows[table->rows]];
        if (!known[index + 1])
            known[index + 1] = intern(table, table->columns, string_at(strings, (size_t)index)) + 2;
        table->columns->indices[table->rows] = known[index + 1] - 2;
    }
    free(known);
    return !table->failed;
}

void table_clear(Table *table) {
    for (Column *column = table->columns; column < table->columns + table->width; column++) {
        /* The next rows are likely to have as many distinct values as the last. */
        size_t slot_count = MIN_SLOTS;
        while (values_held_by(slot_count) < column->distinct) slot_count *= 2;
        free(column->text);
        column->text = NULL;
        column->text_room = column->distinct = 0;
        memset(column->by_byte, 0, sizeof column->by_byte);
        if (slot_count == column->slot_count) {
            memset(column->slots, 0, slot_count * sizeof *column->slots);
            place(column->slots, slot_count, EMPTY_SLOT);
        } else if (!resize(column, slot_count)) {
            table->failed = true;
        }
    }
    table->rows = table->weight = 0;
}

void table_close(Table *table) {
    for (size_t at = 0; at < table->width; at++) {
        free(table->columns[at].slots);
        free(table->columns[at].offsets);
        free(table->columns[at].text);
    }
    free(table->columns);
    *table = (Table){0};
}

size_t table_room(const Table *table) {
    const bool is_full = table->weight > MAX_WEIGHT || table->rows > table->capacity;
    return table->failed || is_full ? 0 : table->capacity - table->rows;
}

#ifdef __x86_64__
/* Only EMPTY_CELL is negative, so the signs of eight indices make a byte. */
AVX2 static size_t mark_by_signs(const int32_t *indices, size_t bytes, uint8_t *bitmap) {
    size_t empty = 0;
    for (size_t at = 0; at < bytes; at++) {
        const int signs = _mm256_movemask_ps(_mm256_loadu_ps((const float *)(indices + 8 * at)));
        bitmap[at] = (uint8_t)~signs;
        empty += (size_t)__builtin_popcount((unsigned)signs);
    }
    return empty;
}
#endif

size_t mark_filled(const int32_t *indices, size_t rows, uint8_t *bitmap) {
    size_t empty = 0, start = 0;
#ifdef __x86_64__
    if (has_avx2) empty = mark_by_signs(indices, rows / 8, bitmap), start = rows / 8 * 8;
#endif
    for (; start < rows; start += 256) {
        uint8_t filled[256] = {0};
        size_t count = rows - start < 256 ? rows - start : 256;
        for (size_t at = 0; at < count; at++) filled[at] = indices[start + at] != EMPTY_CELL;
        empty += count;
        for (size_t at = 0; at < count; at += 8) {
            /* Multiplying gathers eight flags into the top byte: as bits, then as their sum. */
            uint64_t flags = load64(filled + at);
            bitmap[(start + at) / 8] = (uint8_t)(flags * 0x0102040810204080ULL >> 56);
            empty -= flags * EACH_BYTE(1) >> 56;
        }
    }
    return empty;
}
