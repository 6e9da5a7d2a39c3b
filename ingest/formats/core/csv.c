/* Separated text into columns. Lines end in LF, CRLF or CR, and may mix them. */
#include <stdlib.h>

#include "cursor.h"
#include "intern.h"

/* Rows are split a block at a time, then stored column by column: branches predict better. */
enum { BLOCK_CELLS = 1 << 15, BLOCK_BYTES = 1 << 18 };
enum { MANY_LINES = 10 };
#define NOWHERE SIZE_MAX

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

INLINE CsvCell cell_between(size_t start, size_t end, bool doubled_quotes, bool escapes) {
    return (CsvCell){(uint32_t)start, (uint32_t)(end - start) & (CSV_MAX_INPUT - 1), doubled_quotes,
                     escapes};
}

/* An escape before any other byte is text, as in C:\dados. */
INLINE bool is_escapable(const Csv *csv, uint8_t byte) {
    return byte == csv->quote || byte == csv->escape || byte == csv->separator || is_break(byte);
}

/* Counts a line break, but not the second half of a CRLF. */
INLINE void count_break(const uint8_t *byte, CsvRow *row) {
    row->line_breaks += *byte == '\r' || (*byte == '\n' && byte[-1] != '\r');
}

/* As `find`, but passes over what is escaped, and says so in *escapes. */
static size_t find_unescaped(const Csv *csv, size_t at, uint8_t wanted, bool *escapes,
                             CsvRow *row) {
    if (csv->escape == NO_CHARACTER) return find(csv->input, at, wanted);
    const uint8_t *data = csv->input.data;
    const size_t size = csv->input.size;
    for (; at < size && data[at] != wanted && !is_break(data[at]); at++) {
        if (data[at] != csv->escape || at + 1 == size || !is_escapable(csv, data[at + 1])) continue;
        *escapes = true;
        count_break(data + ++at, row);
        at += data[at] == '\r' && at + 1 < size && data[at + 1] == '\n';
    }
    return at;
}

/* A quote that nobody doubled, as in "a "b" c" or "a" b. The cell ends at the first separator
 * that follows a quote or is outside any pair of them, and never runs past its line. */
static size_t stray_cell(const Csv *csv, size_t start, size_t at, CsvCell *cell) {
    const uint8_t *data = csv->input.data;
    for (bool inside = false; at < csv->input.size && !is_break(data[at]); at++) {
        if (data[at] == csv->separator && (!inside || data[at - 1] == csv->quote)) break;
        inside ^= data[at] == csv->quote;
    }
    bool wrapped = data[at - 1] == csv->quote;
    *cell = cell_between(start + wrapped, at - wrapped, false, false);
    return at;
}

/* Any cell that opens with a quote. Leaves *cursor where the cell ends. */
static CsvStatus quoted_cell(const Csv *csv, size_t *cursor, CsvCell *cell, CsvRow *row) {
    const uint8_t *data = csv->input.data, quote = (uint8_t)csv->quote;
    const size_t size = csv->input.size, start = *cursor, breaks_before = row->line_breaks;
    bool doubled = false, escapes = false;
    /* Where the cell ends if its writer doubles nothing, as in "TV 42"";"AC". */
    size_t undoubled_end = 0, at = start + 1;
    for (;; at++) {
        at = find_unescaped(csv, at, quote, &escapes, row);
        if (at == size) return csv->final ? CSV_OPEN_QUOTE : CSV_NEEDS_MORE;
        if (data[at] != quote) {
            count_break(data + at, row);
        } else if (at + 1 < size && data[at + 1] == quote) {
            doubled = true;
            at++;
            if (!undoubled_end && row->line_breaks == breaks_before && ends_cell(csv, at + 1))
                undoubled_end = at + 1;
        } else {
            break;
        }
    }
    size_t after = at + 1;
    while (!ends_cell(csv, after) && data[after] == ' ') after++;
    if (ends_cell(csv, after)) {
        *cell = cell_between(start + 1, at, doubled, escapes);
        *cursor = after;
        return CSV_OK;
    }
    if (!row->stray_quote) row->first_stray = start;
    row->stray_quote = true;
    if (undoubled_end) {
        row->line_breaks = breaks_before;
        *cell = cell_between(start + 1, undoubled_end - 1, false, false);
        *cursor = undoubled_end;
        return CSV_OK;
    }
    /* Across lines, it is more likely the next cell's opening quote: rows would be swallowed. */
    if (row->line_breaks != breaks_before) return CSV_OPEN_QUOTE;
    *cursor = stray_cell(csv, start, after, cell);
    return CSV_OK;
}

/* A quote at `lone_quote` is text. That and `has_escape` are constants wherever speed matters. */
INLINE CsvStatus split_row(const Csv *csv, size_t at, CsvCell *cells, size_t stride, size_t room,
                           bool has_escape, size_t lone_quote, CsvRow *row) {
    const Bytes input = csv->input;
    const uint8_t *data = input.data, separator = csv->separator;
    const int quote = csv->quote;
    const bool spaced = csv->spaced;
    size_t count = 0, surplus_start = 0;
    *row = (CsvRow){0};
    for (;;) {
        const size_t start = at;
        CsvCell cell;
        if (at < input.size && data[at] == quote && at != lone_quote) {
            at = find(input, at + 1, (uint8_t)quote) + 1;
            if (LIKELY(!has_escape && at < input.size && data[at - 1] == quote &&
                       data[at] == separator)) {
                cell = cell_between(start + 1, at - 1, false, false);
            } else {
                size_t cursor = start;
                CsvCell found;
                CsvStatus status = quoted_cell(csv, &cursor, &found, row);
                if (status != CSV_OK) return status;
                cell = found;
                at = cursor;
            }
        } else if (has_escape) {
            bool escapes = false;
            at = find_unescaped(csv, at, separator, &escapes, row);
            cell = cell_between(start, at, false, escapes);
        } else {
            at = find(input, at, separator);
            cell = cell_between(start, at, false, false);
        }
        if (LIKELY(count < room)) {
            cells[count * stride] = cell;
        } else {
            if (count == room) surplus_start = start;
            if (cell.size) row->surplus = cell_between(surplus_start, at, false, false);
        }
        count++;
        if (UNLIKELY(at == input.size || is_break(data[at]))) break;
        at++;
        if (UNLIKELY(spaced) && at < input.size && data[at] == ' ') at++;
    }
    /* One byte more is needed to tell CR from CRLF. */
    if (at + 1 >= input.size && !csv->final) return CSV_NEEDS_MORE;
    row->end = at;
    if (at < input.size)
        at += data[at] == '\r' && at + 1 < input.size && data[at + 1] == '\n' ? 2 : 1;
    row->cells = count;
    row->next = at;
    row->line_breaks++;
    return CSV_OK;
}

CsvStatus csv_row(const Csv *csv, size_t at, CsvCell *cells, size_t room, CsvRow *row) {
    return split_row(csv, at, cells, 1, room, csv->escape != NO_CHARACTER, NOWHERE, row);
}

#ifdef __x86_64__
/* A bit for each of 64 bytes that equals `byte`. */
AVX2 INLINE uint64_t places_of(const uint8_t *data, uint8_t byte) {
    const __m256i wanted = _mm256_set1_epi8((char)byte), *halves = (const __m256i *)data;
    const int low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(halves), wanted));
    const int high =
        _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(halves + 1), wanted));
    return (uint32_t)low | (uint64_t)(uint32_t)high << 32;
}

/* Each bit becomes the parity of those up to it. */
AVX2 INLINE uint64_t running_parity(uint64_t bits) {
    const __m128i word = _mm_cvtsi64_si128((long long)bits);
    return (uint64_t)_mm_cvtsi128_si64(_mm_clmulepi64_si128(word, _mm_set1_epi8(-1), 0));
}

/* Splits a row 64 bytes at a time, if it is one line whose quotes only surround whole cells. */
AVX2 static bool split_plain_row(const Csv *csv, size_t at, CsvCell *cells, size_t stride,
                                 size_t room, CsvRow *row) {
    const uint8_t *data = csv->input.data;
    const int quote = csv->quote;
    size_t count = 0, start = at;
    /* What the last byte of the previous 64 was. */
    uint64_t was_quoted = 0, was_end = 1, was_closing = 0;
    for (; at + 66 <= csv->input.size; at += 64) {
        const uint64_t breaks = places_of(data + at, '\n') | places_of(data + at, '\r');
        const uint64_t line = _blsmsk_u64(breaks);
        const uint64_t quotes = quote == NO_CHARACTER ? 0 : places_of(data + at, (uint8_t)quote);
        const uint64_t quoted = running_parity(quotes) ^ was_quoted, closing = quotes & ~quoted;
        uint64_t ends = (places_of(data + at, csv->separator) | breaks) & ~quoted & line;
        const uint64_t odd = (quotes & quoted & ~(ends << 1 | was_end)) |
                             ((closing << 1 | was_closing) & ~ends) | (breaks & quoted);
        if (odd & line || count + (size_t)__builtin_popcountll(ends) > room) return false;
        was_quoted = -(quoted >> 63), was_end = ends >> 63, was_closing = closing >> 63;
        for (; ends; ends &= ends - 1) {
            const size_t end = at + _tzcnt_u64(ends), wrapped = data[start] == quote;
            cells[count++ * stride] = cell_between(start + wrapped, end - wrapped, false, false);
            start = end + 1;
        }
        if (breaks) {
            const bool is_crlf = data[start - 1] == '\r' && data[start] == '\n';
            *row = (CsvRow){
                .cells = count, .end = start - 1, .next = start + is_crlf, .line_breaks = 1};
            return true;
        }
    }
    return false;
}
#endif

INLINE CsvStatus next_row(const Csv *csv, size_t at, CsvCell *cells, size_t stride, size_t room,
                          CsvRow *row) {
    if (UNLIKELY(csv->escape != NO_CHARACTER))
        return split_row(csv, at, cells, stride, room, true, NOWHERE, row);
#ifdef __x86_64__
    if (has_avx2 && !csv->spaced && split_plain_row(csv, at, cells, stride, room, row))
        return CSV_OK;
#endif
    return split_row(csv, at, cells, stride, room, false, NOWHERE, row);
}

/* In a,"b,c,"d" the first quote has no pair. It is taken as text if that mends the whole line. */
static void mend_row(const Csv *csv, size_t at, CsvCell *cells, size_t stride, size_t room,
                     size_t width, CsvRow *row) {
    const bool has_escape = csv->escape != NO_CHARACTER;
    Csv line = *csv;
    line.input.size = row->end;
    line.final = true;
    CsvRow mended;
    if (split_row(&line, at, cells, 1, 0, has_escape, row->first_stray, &mended) != CSV_OK ||
        mended.cells != width || mended.stray_quote)
        return;
    split_row(&line, at, cells, stride, room, has_escape, row->first_stray, &mended);
    row->cells = mended.cells;
    row->surplus = mended.surplus;
}

/* One line of a row that takes several. */
typedef struct {
    size_t cells, bytes;
    size_t hidden, punctuation; /* separators within quotes, and those that a word follows */
} InnerLine;

/* In a sentence or an address, one space and a word follow each comma. */
static bool is_punctuation(const Csv *csv, const uint8_t *byte, const uint8_t *end) {
    if (csv->spaced || (*byte != ',' && *byte != ';')) return false;
    return end - byte > 2 && byte[1] == ' ' && byte[2] != ' ';
}

static bool is_whole_row(InnerLine line, size_t width) {
    return line.cells + line.hidden == width && (!line.hidden || line.punctuation < line.hidden);
}

/* Whether the lines within a row's quotes would make rows of `width` cells without them. */
static bool hides_rows(const Csv *csv, const CsvRow *row, const CsvCell *cells, size_t stride,
                       size_t room, size_t width) {
    const size_t count = row->cells < room ? row->cells : room;
    size_t lines = 1, whole = 0;
    InnerLine line = {0};
    for (size_t at = 0; at < count; at++) {
        const uint8_t *byte = csv->input.data + cells[at * stride].start;
        const uint8_t *end = byte + cells[at * stride].size;
        line.cells++;
        if (find((Bytes){byte, (size_t)(end - byte)}, 0, '\n') == (size_t)(end - byte)) continue;
        for (; byte < end; byte++) {
            if (!is_break(*byte)) {
                line.bytes++;
                line.hidden += *byte == csv->separator;
                line.punctuation += *byte == csv->separator && is_punctuation(csv, byte, end);
                continue;
            }
            if (line.bytes || line.cells > 1) lines++, whole += is_whole_row(line, width);
            line = (InnerLine){.cells = 1};
        }
    }
    line.cells += row->cells - count;
    whole += is_whole_row(line, width);
    /* In a table of one column any line is a row, so only many of them are a sign. */
    return whole >= (width > 1 ? 2 : MANY_LINES) && 2 * whole > lines;
}

size_t csv_unescape(const Csv *csv, CsvCell cell, uint8_t *output) {
    const uint8_t *text = csv->input.data + cell.start;
    const size_t end = cell.size;
    size_t size = 0;
    for (size_t at = 0; at < end; at++) {
        if (at + 1 < end)
            at += (cell.doubled_quotes && text[at] == csv->quote) ||
                  (cell.escapes && text[at] == csv->escape && is_escapable(csv, text[at + 1]));
        output[size++] = text[at];
    }
    return size;
}

static int32_t intern_unescaped(Table *table, Column *column, const Csv *csv, CsvCell cell) {
    uint8_t *plain = malloc(cell.size);
    if (!plain) {
        table->failed = true;
        return EMPTY_CELL;
    }
    int32_t index = intern(table, column, (Bytes){plain, csv_unescape(csv, cell, plain)});
    free(plain);
    return index;
}

static void store_column(Table *table, Column *column, const Csv *csv, const CsvCell *cells,
                         size_t count) {
    const Bytes input = csv->input;
    int32_t *indices = column->indices + table->rows;
    Probe probes[MAX_PROBES];
    size_t done = 0;
    for (size_t row = 0; row < count; row++) {
        Bytes cell = {input.data + cells[row].start, cells[row].size};
        if (LIKELY(!cells[row].doubled_quotes && !cells[row].escapes)) {
            probes[row] = probe(column, cell, input.data + input.size);
            continue;
        }
        intern_all(table, column, probes + done, row - done, indices + done);
        indices[row] = intern_unescaped(table, column, csv, cells[row]);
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

/* The next byte that is not a quote or a space, in lower case; or -1 at the end. */
INLINE int next_letter(const Csv *csv, Bytes *text) {
    while (text->size) {
        const uint8_t byte = *text->data;
        text->data++, text->size--;
        if (byte != csv->quote && (byte != ' ' || byte == csv->separator))
            return byte >= 'A' && byte <= 'Z' ? byte + 32 : byte;
    }
    return -1;
}

/* Files that were joined keep their byte-order marks, and each has its own quoting. */
static bool is_header(const Csv *csv, Bytes text, Bytes header) {
    if (!header.size) return false;
    take(&text, "\xEF\xBB\xBF");
    for (int letter; (letter = next_letter(csv, &text)) == next_letter(csv, &header);)
        if (letter < 0) return true;
    return false;
}

/* Logs what is odd about the row that starts at `at`. False if it is to be left out. */
INLINE bool check_row(const Csv *csv, size_t at, const CsvRow *row, const CsvCell *cells,
                      size_t stride, size_t width, const CsvShape *shape, LineLog *log) {
    /* "" is how a table of one column writes an empty cell. */
    bool quoted_alone = width == 1 && csv->input.data[at] == csv->quote;
    if (!quoted_alone && is_blank(csv->input, cells, stride, width + 1)) {
        note(&log->blank, log->line);
        return false;
    }
    if (is_header(csv, (Bytes){csv->input.data + at, row->end - at}, shape->header)) {
        note(&log->repeated_header, log->line);
        return shape->keep_repeated_header;
    }
    if (row->surplus.size)
        note(&log->too_long, log->line);
    else if (row->cells < shape->cells)
        note(&log->too_short, log->line);
    else if (row->cells > shape->cells && row->cells != width)
        note(&log->empty_surplus, log->line);
    if (row->stray_quote) note(&log->stray_quote, log->line);
    if (row->line_breaks > 1 && hides_rows(csv, row, cells, stride, width, shape->cells))
        note(&log->hidden_rows, log->line);
    return true;
}

CsvStatus csv_read(Table *table, const Csv *csv, size_t *at, size_t stop, const CsvShape *shape,
                   LineLog *log) {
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
            status = next_row(csv, *at, cells, stride, width, &row);
            if (status != CSV_OK) break;
            if (UNLIKELY(row.stray_quote) && row.cells != shape->cells && row.line_breaks == 1)
                mend_row(csv, *at, cells, stride, width, shape->cells, &row);
            for (size_t cell = row.cells; cell < width; cell++) cells[cell * stride] = (CsvCell){0};
            cells[width * stride] = row.surplus;
            count += check_row(csv, *at, &row, cells, stride, width, shape, log);
            log->line += (int64_t)row.line_breaks;
            *at = row.next;
        }
        for (size_t column = 0; column < table->width; column++)
            store_column(table, &table->columns[column], csv, block + column * stride, count);
        table->rows += count;
    }
    free(block);
    return status;
}
