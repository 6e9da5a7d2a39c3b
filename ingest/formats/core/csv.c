/* Separated text into columns. Lines end in LF, CRLF or CR, and may mix them. */
#include <stdlib.h>

#include "intern.h"

/* Rows are split a block at a time, then stored column by column: branches predict better. */
enum { BLOCK_CELLS = 1 << 15, BLOCK_BYTES = 1 << 18 };

INLINE bool is_break(uint8_t byte) { return byte == '\n' || byte == '\r'; }

INLINE bool ends_cell(const Csv *csv, size_t at) {
    return at == csv->input.size || csv->input.data[at] == csv->separator ||
           is_break(csv->input.data[at]);
}

/* The lowest bit set is in the first byte of `word` that equals `byte`. */
INLINE uint64_t matches(uint64_t word, uint8_t byte) {
    word ^= EACH_BYTE(byte);
    return (word - EACH_BYTE(1)) & ~word & EACH_BYTE(0x80);
}

/* The place of the next `wanted` or line break, or else the end. */
INLINE size_t find(Bytes input, size_t at, uint8_t wanted) {
    for (; LIKELY(at + 8 <= input.size); at += 8) {
        uint64_t word = load64(input.data + at);
        uint64_t found = matches(word, wanted) | matches(word, '\n') | matches(word, '\r');
        if (LIKELY(found)) return at + (size_t)__builtin_ctzll(found) / 8;
    }
    while (at < input.size && input.data[at] != wanted && !is_break(input.data[at])) at++;
    return at;
}

INLINE CsvCell cell_between(size_t start, size_t end, bool doubled_quotes) {
    return (CsvCell){(uint32_t)start, (uint32_t)(end - start) & INT32_MAX, doubled_quotes};
}

/* A quote that nobody doubled, as in "a "b" c" or "a" b. The cell ends at the first separator
 * that follows a quote or is outside any pair of them, and never runs past its line. */
static size_t stray_cell(const Csv *csv, size_t start, size_t at, CsvCell *cell) {
    const uint8_t *data = csv->input.data;
    for (bool inside = false; at < csv->input.size && !is_break(data[at]); at++) {
        if (data[at] == csv->separator && (!inside || data[at - 1] == '"')) break;
        inside ^= data[at] == '"';
    }
    bool wrapped = data[at - 1] == '"';
    *cell = cell_between(start + wrapped, at - wrapped, false);
    return at;
}

/* Any cell that opens with a quote. Leaves *cursor where the cell ends. */
static CsvStatus quoted_cell(const Csv *csv, size_t *cursor, CsvCell *cell, CsvRow *row) {
    const uint8_t *data = csv->input.data;
    const size_t size = csv->input.size, start = *cursor, breaks_before = row->line_breaks;
    bool doubled = false;
    size_t at = start + 1;
    for (;; at++) {
        at = find(csv->input, at, '"');
        if (at == size) return csv->final ? CSV_OPEN_QUOTE : CSV_NEEDS_MORE;
        if (data[at] != '"') {
            row->line_breaks += !(data[at] == '\n' && data[at - 1] == '\r');
        } else if (at + 1 < size && data[at + 1] == '"') {
            doubled = true;
            at++;
        } else {
            break;
        }
    }
    size_t after = at + 1;
    while (!ends_cell(csv, after) && data[after] == ' ') after++;
    if (ends_cell(csv, after)) {
        *cell = cell_between(start + 1, at, doubled);
        *cursor = after;
        return CSV_OK;
    }
    /* Across lines, it is more likely the next cell's opening quote: rows would be swallowed. */
    if (row->line_breaks != breaks_before) return CSV_OPEN_QUOTE;
    row->stray_quote = true;
    *cursor = stray_cell(csv, start, after, cell);
    return CSV_OK;
}

INLINE CsvStatus split_row(const Csv *csv, size_t at, CsvCell *cells, size_t stride, size_t room,
                           CsvRow *row) {
    const Bytes input = csv->input;
    const uint8_t *data = input.data, separator = csv->separator;
    const bool spaced = csv->spaced;
    size_t count = 0, surplus_start = 0;
    *row = (CsvRow){0};
    for (;;) {
        const size_t start = at;
        CsvCell cell;
        if (at < input.size && data[at] == '"') {
            at = find(input, at + 1, '"') + 1;
            if (LIKELY(at < input.size && data[at - 1] == '"' && data[at] == separator)) {
                cell = cell_between(start + 1, at - 1, false);
            } else {
                size_t cursor = start;
                CsvCell found;
                CsvStatus status = quoted_cell(csv, &cursor, &found, row);
                if (status != CSV_OK) return status;
                cell = found;
                at = cursor;
            }
        } else {
            at = find(input, at, separator);
            cell = cell_between(start, at, false);
        }
        if (LIKELY(count < room)) {
            cells[count * stride] = cell;
        } else {
            if (count == room) surplus_start = start;
            if (cell.size) row->surplus = cell_between(surplus_start, at, false);
        }
        count++;
        if (UNLIKELY(at == input.size || is_break(data[at]))) break;
        at++;
        if (UNLIKELY(spaced) && at < input.size && data[at] == ' ') at++;
    }
    /* One byte more is needed to tell CR from CRLF. */
    if (at + 1 >= input.size && !csv->final) return CSV_NEEDS_MORE;
    if (at < input.size)
        at += data[at] == '\r' && at + 1 < input.size && data[at + 1] == '\n' ? 2 : 1;
    row->cells = count;
    row->next = at;
    row->line_breaks++;
    return CSV_OK;
}

CsvStatus csv_row(const Csv *csv, size_t at, CsvCell *cells, size_t room, CsvRow *row) {
    return split_row(csv, at, cells, 1, room, row);
}

size_t csv_undouble(Bytes cell, uint8_t *output) {
    size_t size = 0;
    for (size_t at = 0; at < cell.size; at += cell.data[at] == '"' ? 2 : 1)
        output[size++] = cell.data[at];
    return size;
}

static int32_t intern_undoubled(Table *table, Column *column, Bytes cell) {
    uint8_t *plain = malloc(cell.size);
    if (!plain) {
        table->failed = true;
        return EMPTY_CELL;
    }
    int32_t index = intern(table, column, (Bytes){plain, csv_undouble(cell, plain)});
    free(plain);
    return index;
}

static void store_column(Table *table, Column *column, Bytes input, const CsvCell *cells,
                         size_t count) {
    int32_t *indices = column->indices + table->rows;
    Probe probes[MAX_PROBES];
    size_t done = 0;
    for (size_t row = 0; row < count; row++) {
        Bytes cell = {input.data + cells[row].start, cells[row].size};
        if (LIKELY(!cells[row].doubled_quotes)) {
            probes[row] = probe(column, cell, input.data + input.size);
            continue;
        }
        intern_all(table, column, probes + done, row - done, indices + done);
        indices[row] = intern_undoubled(table, column, cell);
        done = row + 1;
    }
    intern_all(table, column, probes + done, count - done, indices + done);
}

static bool is_blank(Bytes input, const CsvCell *cells, size_t stride, size_t count) {
    for (size_t at = 0; at < count; at++) {
        CsvCell cell = cells[at * stride];
        if (without_spaces((Bytes){input.data + cell.start, cell.size}).size) return false;
    }
    return true;
}

static void note(CsvOddity *oddity, int64_t line) {
    if ((uint64_t)oddity->count < CSV_LINES_KEPT) oddity->lines[oddity->count] = line;
    oddity->count++;
}

CsvStatus csv_read(Table *table, const Csv *csv, size_t *at, size_t stop, size_t required,
                   CsvLog *log) {
    const size_t width = table->width - 1;
    const size_t most =
        BLOCK_CELLS / table->width < MAX_PROBES ? BLOCK_CELLS / table->width : MAX_PROBES - 1;
    const size_t stride = most | 1; /* odd, to spread over the cache's sets */
    CsvCell *block = malloc(stride * table->width * sizeof *block);
    if (!block) table->failed = true;
    CsvStatus status = CSV_OK;
    size_t room;
    while (status == CSV_OK && *at < stop && (room = table_room(table))) {
        const size_t block_stop = stop - *at > BLOCK_BYTES ? *at + BLOCK_BYTES : stop;
        size_t count = 0;
        while (count < room && count < stride && *at < block_stop) {
            CsvCell *cells = block + count;
            CsvRow row;
            status = split_row(csv, *at, cells, stride, width, &row);
            if (status != CSV_OK) break;
            for (size_t cell = row.cells; cell < width; cell++) cells[cell * stride] = (CsvCell){0};
            cells[width * stride] = row.surplus;
            /* "" is how a table of one column writes an empty cell. */
            bool quoted_alone = width == 1 && csv->input.data[*at] == '"';
            if (!quoted_alone && is_blank(csv->input, cells, stride, table->width)) {
                note(&log->blank, log->line);
            } else {
                if (row.cells < required) note(&log->too_short, log->line);
                if (row.surplus.size) note(&log->too_long, log->line);
                if (row.stray_quote) note(&log->stray_quote, log->line);
                count++;
            }
            log->line += (int64_t)row.line_breaks;
            *at = row.next;
        }
        for (size_t column = 0; column < table->width; column++)
            store_column(table, &table->columns[column], csv->input, block + column * stride,
                         count);
        table->rows += count;
    }
    free(block);
    return status;
}
