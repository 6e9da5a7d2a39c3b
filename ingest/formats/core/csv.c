/* Separated text into columns. Lines end in LF, CRLF or CR, and may mix them. */
#include <stdlib.h>

#include "cursor.h"
#include "intern.h"

/* Rows are split a block at a time, then stored column by column: branches predict better. */
enum { BLOCK_CELLS = 1 << 15, BLOCK_BYTES = 1 << 18 };
enum { MANY_LINES = 10 };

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

/* `has_escape` is a constant wherever speed matters. */
INLINE CsvStatus split_row(const Csv *csv, size_t at, CsvCell *cells, size_t stride, size_t room,
                           bool has_escape, CsvRow *row) {
    const Bytes input = csv->input;
    const uint8_t *data = input.data, separator = csv->separator;
    const int quote = csv->quote;
    const bool spaced = csv->spaced;
    size_t count = 0;
    *row = (CsvRow){0};
    for (;;) {
        const size_t start = at;
        CsvCell cell;
        if (at < input.size && data[at] == quote) {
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
            if (UNLIKELY(at > start && data[at - 1] == quote) && data[start] != '=')
                row->loose_quote = true;
        }
        if (LIKELY(count < room))
            cells[count * stride] = cell;
        else if (cell.size)
            row->surplus = true;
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
    return split_row(csv, at, cells, 1, room, csv->escape != NO_CHARACTER, row);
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
        return split_row(csv, at, cells, stride, room, true, row);
#ifdef __x86_64__
    if (has_avx2 && !csv->spaced && split_plain_row(csv, at, cells, stride, room, row))
        return CSV_OK;
#endif
    return split_row(csv, at, cells, stride, room, false, row);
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
    if (size < 3 || output[0] != '=' || output[1] != csv->quote ||
        memchr(output + 2, csv->quote, size - 2) != output + size - 1)
        return size;
    memmove(output, output + 2, size - 3);
    return size - 3;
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
                         size_t count, bool may_have_formulas) {
    const Bytes input = csv->input;
    int32_t *indices = column->indices + table->rows;
    Probe probes[MAX_PROBES];
    size_t done = 0;
    for (size_t row = 0; row < count; row++) {
        Bytes cell = {input.data + cells[row].start, cells[row].size};
        if (LIKELY(may_have_formulas ? is_verbatim(csv, cells[row])
                                     : !cells[row].doubled_quotes && !cells[row].escapes)) {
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

/* A row's cells. They lie `stride` apart. */
typedef struct {
    const uint8_t *input;
    const CsvCell *cells;
    size_t stride, count;
} RowCells;

INLINE Bytes cell_at(RowCells row, size_t at) {
    const CsvCell cell = row.cells[at * row.stride];
    return (Bytes){row.input + cell.start, cell.size};
}

INLINE bool is_digit_byte(uint8_t byte) { return (uint8_t)(byte - '0') < 10; }
INLINE bool is_letter_byte(uint8_t byte) { return (uint8_t)((byte | 32) - 'a') < 26 || byte > 127; }

/* A bit for each of the header's names, by its hash. */
typedef struct {
    uint64_t bits[64];
    bool has_number; /* some name starts with a digit */
} NameFilter;

/* Of its first four letters and digits. Case, quotes, accents and byte-order marks do not count. */
INLINE unsigned name_bit(Bytes text) {
    uint32_t key = 0;
    if (LIKELY(text.size >= 4)) memcpy(&key, text.data, 4);
    /* Bit 6 is set in the letters of ASCII. */
    if ((key & 0xC0C0C0C0) != 0x40404040) {
        key = 0;
        for (size_t at = 0, taken = 0; at < text.size && taken < 4; at++)
            if ((text.data[at] & 0xC0) == 0x40 || is_digit_byte(text.data[at]))
                key |= (uint32_t)text.data[at] << 8 * taken++;
    }
    return (key | 0x20202020) * 0x9E3779B1u >> 20;
}

static void fill_filter(NameFilter *filter, Bytes names) {
    for (size_t at = 0, end; at < names.size; at = end + 1) {
        end = find(names, at, '\n');
        const unsigned bit = name_bit((Bytes){names.data + at, end - at});
        filter->bits[bit / 64] |= 1ULL << bit % 64;
        filter->has_number |= is_digit_byte(names.data[at]);
    }
}

/* Whether its cells may be the header's names in any order, with at most one other. */
INLINE bool may_be_header(RowCells row, const NameFilter *filter) {
    size_t hits = 0, misses = 0;
    for (size_t at = 0; at < row.count && misses < 2; at++) {
        const Bytes cell = cell_at(row, at);
        if (!cell.size) continue;
        const unsigned bit = name_bit(cell);
        filter->bits[bit / 64] >> bit % 64 & 1 ? hits++ : misses++;
    }
    return misses < 2 && hits > 1;
}

/* Whether it has one cell, a label such as "Fonte:", or words in place of its numbers. */
INLINE bool may_be_note(RowCells row, Bytes kinds, bool has_numbers) {
    const Bytes first = cell_at(row, 0);
    if (first.size && !is_digit_byte(first.data[0]) &&
        (first.size < 8 ? first.data[first.size - 1] == ':' : matches(load64(first.data), ':')))
        return true;
    if (!has_numbers && first.size && cell_at(row, 1).size) return false;
    size_t filled = 0, words = 0;
    for (size_t at = 0; at < row.count && at < kinds.size; at++) {
        const Bytes cell = cell_at(row, at);
        if (!cell.size) continue;
        if (kinds.data[at] == '9' && filled && is_digit_byte(cell.data[cell.size - 1]) &&
            !is_letter_byte(cell.data[0]))
            return words > 1;
        words += kinds.data[at] == '9' && cell.size > 2 && is_letter_byte(cell.data[0]);
        filled++;
    }
    return filled < 2 || words;
}

/* Whether a word is in a column of numbers, or a number in one of words. */
static bool is_shifted(RowCells row, Bytes kinds) {
    for (size_t at = 0; at < row.count && at < kinds.size; at++) {
        const Bytes cell = cell_at(row, at);
        if (cell.size && kinds.data[at] == (is_digit_byte(cell.data[0]) ? 'a' : '9')) return true;
    }
    return false;
}

INLINE bool starts_with_digit(Bytes cell) { return cell.size && is_digit_byte(cell.data[0]); }

/* `amount` is a column of numbers other than the first, or 0. */
INLINE bool is_odd(const Csv *csv, const CsvRow *row, RowCells cells, const CsvShape *shape,
                   const NameFilter *names, size_t amount) {
    if (UNLIKELY(row->cells != shape->cells) &&
        (row->cells < shape->least || row->cells > shape->most || row->stray_quote ||
         is_shifted(cells, shape->kinds)))
        return true;
    if (UNLIKELY(row->surplus || row->end == csv->input.size)) return true;
    if (UNLIKELY(row->line_breaks > 1) &&
        (row->stray_quote ||
         hides_rows(csv, row, cells.cells, cells.stride, cells.count, shape->cells)))
        return true;
    if (shape->watch_cells && (row->stray_quote || row->loose_quote)) return true;
    /* Most rows show at once that they are data: no note or header starts with two numbers. */
    if (LIKELY(!names->has_number && amount && starts_with_digit(cell_at(cells, 0)) &&
               starts_with_digit(cell_at(cells, amount))))
        return false;
    const bool has_numbers = amount || (shape->kinds.size && shape->kinds.data[0] == '9');
    return cells.count > 1 &&
           (may_be_header(cells, names) ||
            (shape->watch_cells && may_be_note(cells, shape->kinds, has_numbers)));
}

CsvStatus csv_read(Table *table, const Csv *csv, size_t *at, size_t stop, const CsvShape *shape,
                   LineLog *log) {
    const size_t width = table->width - 1;
    const size_t most =
        BLOCK_CELLS / table->width < MAX_PROBES ? BLOCK_CELLS / table->width : MAX_PROBES - 1;
    const size_t stride = most | 1; /* odd, to spread over the cache's sets */
    CsvCell *block = malloc(stride * table->width * sizeof *block);
    if (!block) table->failed = true;
    NameFilter names = {0};
    fill_filter(&names, shape->names);
    size_t amount = 0;
    for (size_t column = 1; !amount && column < width && column < shape->kinds.size; column++)
        amount = shape->kinds.data[column] == '9' ? column : 0;
    CsvStatus status = CSV_OK;
    size_t room;
    while (status == CSV_OK && *at < stop && (room = table_room(table))) {
        const size_t block_stop = stop - *at > BLOCK_BYTES ? *at + BLOCK_BYTES : stop;
        const size_t block_start = *at;
        size_t count = 0;
        while (count < room && count < stride && *at < block_stop) {
            CsvCell *cells = block + count;
            CsvRow row;
            status = next_row(csv, *at, cells, stride, width, &row);
            if (status != CSV_OK) break;
            for (size_t cell = row.cells; cell < width; cell++) cells[cell * stride] = (CsvCell){0};
            cells[width * stride] = (CsvCell){0};
            /* "" is how a table of one column writes an empty cell. */
            const bool quoted_alone = width == 1 && csv->input.data[*at] == csv->quote;
            const RowCells found = {csv->input.data, cells, stride, width};
            if (!quoted_alone && !row.surplus && is_blank(csv->input, cells, stride, width)) {
                note(&log->blank, log->line);
                log->after_gap = log->line + (int64_t)row.line_breaks;
            } else if ((shape->watch_gaps && log->line == log->after_gap) ||
                       is_odd(csv, &row, found, shape, &names, amount)) {
                status = CSV_ODD_ROW;
                break;
            } else {
                if (row.stray_quote) note(&log->stray_quote, log->line);
                count++;
            }
            log->line += (int64_t)row.line_breaks;
            *at = row.next;
        }
        const bool has_equals = memchr(csv->input.data + block_start, '=', *at - block_start);
        for (size_t column = 0; count && column < table->width; column++)
            store_column(table, &table->columns[column], csv, block + column * stride, count,
                         has_equals);
        table->rows += count;
    }
    free(block);
    return status;
}
