/* Fixed-width records into columns, without their padding of spaces and NULs. */
#include "intern.h"

/* A block stays in the processor's cache while it is read once for each column. */
enum { BLOCK_ROWS = MAX_PROBES };

#define NOT_PADDING EACH_BYTE(~' ')

/* One field of neighbouring records. Memory is readable up to `end`. */
typedef struct {
    const uint8_t *first, *end;
    size_t count, stride, size;
    bool trim_left;
} Cells;

INLINE Bytes unpadded(Bytes cell, bool trim_left) {
    while (cell.size >= 8 && !(load64(cell.data + cell.size - 8) & NOT_PADDING)) cell.size -= 8;
    while (cell.size && !(cell.data[cell.size - 1] & ~' ')) cell.size--;
    while (trim_left && cell.size && !(*cell.data & ~' ')) cell.data++, cell.size--;
    return cell;
}

INLINE Bytes cell_at(Cells cells, size_t row) {
    return unpadded((Bytes){cells.first + row * cells.stride, cells.size}, cells.trim_left);
}

/* How many of the cells have `size` readable bytes from their start. */
static size_t with_room_for(Cells cells, size_t size) {
    const size_t room = (size_t)(cells.end - cells.first);
    const size_t count = room < size ? 0 : (room - size) / cells.stride + 1;
    return count < cells.count ? count : cells.count;
}

/* Fields of one byte are common, and need no hashing. */
static void read_bytes(Table *table, Column *column, Cells cells, int32_t *indices) {
    for (size_t row = 0; row < cells.count; row++) {
        int32_t *known = &column->by_byte[cells.first[row * cells.stride]];
        if (UNLIKELY(!*known)) *known = intern(table, column, cell_at(cells, row)) + 2;
        indices[row] = *known - 2;
    }
}

/* Spaces at the end do not change a short value's key, so a cell that was seen before is found
 * without being trimmed. Returns how many cells it read. */
INLINE size_t read_words(Table *table, Column *column, Cells cells, bool trim_left,
                         int32_t *indices) {
    const uint64_t mask = low_bytes(UINT64_MAX, cells.size);
    const size_t count = with_room_for(cells, 8);
    const Slot *slots = column->slots;
    size_t last = column->slot_count - 1;
    uint64_t keys[BLOCK_ROWS], hashes[BLOCK_ROWS];
    for (size_t row = 0; row < count; row++) {
        uint64_t key = key_word(cells.first + row * cells.stride) & mask;
        if (trim_left) key >>= __builtin_ctzll(key | 1ULL << 63) & 56;
        keys[row] = key;
        hashes[row] = mix(key);
        __builtin_prefetch(&slots[hashes[row] & last]);
    }
    for (size_t row = 0; row < count; row++) {
        const uint64_t key = keys[row];
        size_t at = hashes[row] & last;
        while (UNLIKELY(slots[at].key != key) && slots[at].span) at = (at + 1) & last;
        if (LIKELY(slots[at].key == key)) {
            indices[row] = index_in(slots[at]);
            continue;
        }
        indices[row] = intern(table, column, cell_at(cells, row));
        slots = column->slots;
        last = column->slot_count - 1;
    }
    return count;
}

#ifdef __x86_64__
/* Trims and hashes texts of up to 64 bytes with no branch on their size, which is hard to predict.
 * Returns how many cells it probed. */
AVX2 static size_t probe_texts(const Column *column, Cells cells, Probe *probes) {
    const __m256i spaces = _mm256_set1_epi8(' ');
    const __m256i places = _mm256_set_epi64x(0x1F1E1D1C1B1A1918, 0x1716151413121110,
                                             0x0F0E0D0C0B0A0908, 0x0706050403020100);
    const size_t count = with_room_for(cells, 64), halves = (cells.size + 31) / 32;
    for (size_t row = 0; row < count; row++) {
        const uint8_t *data = cells.first + row * cells.stride;
        __m256i text[2];
        uint64_t padding = 0, words[8], key = 0;
        for (size_t half = 0; half < halves; half++) {
            text[half] = _mm256_loadu_si256((const __m256i *)data + half);
            const __m256i is_padding = _mm256_cmpeq_epi8(text[half] | spaces, spaces);
            padding |= (uint64_t)(uint32_t)_mm256_movemask_epi8(is_padding) << 32 * half;
        }
        const uint64_t marks = _bzhi_u64(~padding, (unsigned)cells.size);
        const size_t size = (size_t)(64 - __builtin_clzll(marks | 1) - !marks);
        for (size_t half = 0; half < halves; half++) {
            const __m256i left = _mm256_set1_epi8((char)(size - 32 * half));
            _mm256_storeu_si256((__m256i *)words + half,
                                (text[half] ^ spaces) & _mm256_cmpgt_epi8(left, places));
        }
        for (size_t word = (cells.size + 7) / 8; word--;) key = key_step(key, words[word]);
        probes[row] = probe_by_key(column, (Bytes){data, size}, key_end(key, size));
    }
    return count;
}
#endif

static void read_column(Table *table, Column *column, Cells cells) {
    int32_t *indices = column->indices + table->rows;
    Probe probes[BLOCK_ROWS];
    size_t done = 0, row = 0;
    if (cells.size == 1) {
        read_bytes(table, column, cells, indices);
        return;
    }
    if (cells.size <= 8)
        row = done = cells.trim_left ? read_words(table, column, cells, true, indices)
                                     : read_words(table, column, cells, false, indices);
#ifdef __x86_64__
    else if (cells.size <= 64 && !cells.trim_left && has_avx2)
        row = probe_texts(column, cells, probes);
#endif
    for (; row < cells.count; row++) probes[row] = probe(column, cell_at(cells, row), cells.end);
    intern_all(table, column, probes + done, cells.count - done, indices + done);
}

size_t dbf_read(Table *table, Bytes input, size_t record_size, const DbfField *fields,
                DbfLog *log) {
    size_t at = 0, room;
    while (input.size - at >= record_size && (room = table_room(table))) {
        if (input.data[at] == '*') {
            log->deleted++;
            at += record_size;
            continue;
        }
        const uint8_t *first = input.data + at;
        size_t count = 0;
        if (room > BLOCK_ROWS) room = BLOCK_ROWS;
        for (; count < room && input.size - at >= record_size && input.data[at] != '*'; count++) {
            log->oddly_flagged += input.data[at] != ' ';
            at += record_size;
        }
        for (size_t column = 0; column < table->width; column++) {
            const DbfField field = fields[column];
            read_column(table, &table->columns[column],
                        (Cells){first + field.offset, input.data + input.size, count, record_size,
                                field.size, field.trim_left});
        }
        table->rows += count;
    }
    return at;
}
