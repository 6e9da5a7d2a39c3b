/* Fixed-width records into columns, without their padding of spaces and NULs. */
#include "intern.h"

/* A block stays in the processor's cache while it is read once for each column. */
enum { BLOCK_ROWS = MAX_PROBES };

#define NOT_PADDING EACH_BYTE(~' ')

INLINE size_t unpadded_size(uint64_t word) {
    uint64_t marks = word & NOT_PADDING;
    return (size_t)((71 - __builtin_clzll(marks | 1)) / 8 - !marks);
}

INLINE Bytes unpadded(Bytes cell, bool trim_left) {
    while (cell.size >= 8 && !(load64(cell.data + cell.size - 8) & NOT_PADDING)) cell.size -= 8;
    if (cell.size >= 8) cell.size -= 8 - unpadded_size(load64(cell.data + cell.size - 8));
    while (cell.size && !(cell.data[cell.size - 1] & ~' ')) cell.size--;
    while (trim_left && cell.size && !(*cell.data & ~' ')) cell.data++, cell.size--;
    return cell;
}

/* Fields of one byte are common, and need no hashing. */
static void read_bytes(Table *table, Column *column, DbfField field, const uint8_t *const *records,
                       size_t count) {
    int32_t *indices = column->indices + table->rows;
    int16_t known[256] = {0}; /* an index plus two */
    for (size_t row = 0; row < count; row++) {
        const uint8_t *byte = records[row] + field.offset;
        if (UNLIKELY(!known[*byte]))
            known[*byte] = (int16_t)(intern(table, column, unpadded((Bytes){byte, 1}, false)) + 2);
        indices[row] = known[*byte] - 2;
    }
}

static void read_column(Table *table, Column *column, DbfField field, const uint8_t *const *records,
                        size_t count, const uint8_t *end) {
    Probe probes[BLOCK_ROWS];
    size_t row = 0;
    if (field.size <= 8 && !field.trim_left) {
        const uint64_t mask = low_bytes(UINT64_MAX, field.size);
        const Column fixed = *column; /* a copy, which can stay in registers */
        for (; row < count && end - (records[row] + field.offset) >= 8; row++) {
            const uint8_t *data = records[row] + field.offset;
            uint64_t word = load64(data) & mask;
            size_t size = unpadded_size(word);
            probes[row] = probe_by_key(&fixed, (Bytes){data, size}, low_bytes(word, size));
        }
    }
    for (; row < count; row++) {
        Bytes cell = unpadded((Bytes){records[row] + field.offset, field.size}, field.trim_left);
        probes[row] = probe(column, cell, end);
    }
    intern_all(table, column, probes, count, column->indices + table->rows);
}

size_t dbf_read(Table *table, Bytes input, size_t record_size, const DbfField *fields,
                DbfLog *log) {
    const uint8_t *records[BLOCK_ROWS], *end = input.data + input.size;
    size_t at = 0, room;
    while (input.size - at >= record_size && (room = table_room(table))) {
        size_t count = 0;
        if (room > BLOCK_ROWS) room = BLOCK_ROWS;
        for (; count < room && input.size - at >= record_size; at += record_size) {
            uint8_t flag = input.data[at];
            if (flag == '*') {
                log->deleted++;
                continue;
            }
            log->oddly_flagged += flag != ' ';
            records[count++] = input.data + at;
        }
        for (size_t column = 0; column < table->width; column++) {
            if (fields[column].size == 1)
                read_bytes(table, &table->columns[column], fields[column], records, count);
            else
                read_column(table, &table->columns[column], fields[column], records, count, end);
        }
        table->rows += count;
    }
    return at;
}
