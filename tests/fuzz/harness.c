/* Feeds one input to a part of the C core, and aborts if a promise of core.h is broken.
 * The first byte picks the part, the next three its settings. Every buffer is allocated at its
 * exact size, so that the address sanitizer sees any step outside it. */
#include <assert.h>
#include <stdlib.h>

#include "core.h"

/* Of every result, for comparing processors. */
uint32_t digest;

static void absorb(const void *data, size_t size) {
    if (size) digest = crc32_update(digest, (Bytes){data, size});
}

static void check_table(Table *table) {
    assert(!table->failed && table->rows <= table->capacity);
    for (Column *column = table->columns; column < table->columns + table->width; column++) {
        uint8_t *bitmap = malloc((table->rows + 7) / 8);
        size_t empty = mark_filled(column->indices, table->rows, bitmap);
        for (size_t row = 0; row < table->rows; row++) {
            int32_t index = column->indices[row];
            assert(index >= EMPTY_CELL && index < (int32_t)column->distinct);
            assert((bitmap[row / 8] >> row % 8 & 1) == (index != EMPTY_CELL));
            empty -= index == EMPTY_CELL;
        }
        assert(!empty);
        for (size_t at = 0; at < column->distinct; at++)
            assert(column->offsets[at] < column->offsets[at + 1]);
        absorb(column->indices, table->rows * sizeof(int32_t));
        absorb(column->text, (size_t)column->offsets[column->distinct]);
        free(bitmap);
    }
    table_clear(table);
}

static void fuzz_explode(const uint8_t *settings, Bytes input) {
    const size_t size = 4096 + 600 + 8 * (size_t)settings[2];
    uint8_t *output = calloc(size, 1);
    Explosion state = {settings[0] & 1, 4 + settings[1] % 3u, 0, 0};
    for (;;) {
        size_t start = state.output_at;
        ExplodeStatus status = explode(&state, input, output, size);
        assert(state.output_at <= size && state.input_bit <= 8 * input.size);
        absorb(output + start, state.output_at - start);
        if (status != EXPLODE_PAUSED || state.output_at == start) break;
        size_t kept = state.output_at < 4096 ? state.output_at : 4096;
        memmove(output, output + state.output_at - kept, kept);
        state.output_at = kept;
    }
    free(output);
    uint32_t crc = 0;
    for (size_t at = 0; at < input.size; at++) crc = crc32_update(crc, (Bytes){input.data + at, 1});
    assert(crc == crc32_update(0, input));
}

/* Each live record's cell is its field without the padding. */
static void check_cells(const Column *column, Bytes input, size_t used, size_t record_size,
                        DbfField field) {
    const int32_t *index = column->indices;
    for (size_t at = 0; at < used; at += record_size) {
        if (input.data[at] == '*') continue;
        Bytes due = {input.data + at + field.offset, field.size}, found = {0};
        while (due.size && !(due.data[due.size - 1] & ~' ')) due.size--;
        while (field.trim_left && due.size && !(*due.data & ~' ')) due.data++, due.size--;
        if (*index != EMPTY_CELL)
            found = string_at((Strings){column->offsets, column->text, 0}, (size_t)*index);
        assert(found.size == due.size && (!due.size || !memcmp(found.data, due.data, due.size)));
        index++;
    }
}

static void fuzz_dbf(const uint8_t *settings, Bytes input) {
    const uint32_t first = settings[0] % 16, second = settings[1] % 128;
    const DbfField fields[] = {{1, first, settings[0] >> 7}, {1 + first, second, settings[1] >> 7}};
    const size_t record_size = 1 + first + second, capacity = 1 + 4 * (size_t)settings[2];
    int32_t *indices = malloc(2 * capacity * sizeof *indices);
    Table table;
    DbfLog log = {0};
    assert(table_open(&table, 2, capacity, indices));
    while (input.size >= record_size) {
        int64_t deleted = log.deleted;
        size_t used = dbf_read(&table, input, record_size, fields, &log);
        check_cells(&table.columns[0], input, used, record_size, fields[0]);
        check_cells(&table.columns[1], input, used, record_size, fields[1]);
        assert(used && used == (table.rows + (size_t)(log.deleted - deleted)) * record_size);
        input = (Bytes){input.data + used, input.size - used};
        check_table(&table);
    }
    table_close(&table);
    free(indices);
}

static void fuzz_csv(const uint8_t *settings, Bytes input) {
    const Csv csv = {input,
                     (uint8_t) ",;\t \n" [settings[0] % 5],
                     (int[]) { '"', '"', '\'', NO_CHARACTER }[settings[0] >> 3 & 3],
                     settings[0] >> 5 & 1 ? '\\' : NO_CHARACTER,
                     settings[0] >> 6 & 1,
                     settings[0] >> 7};
    const size_t width = 2 + settings[1] % 70, capacity = 1 + 4 * (size_t)settings[2];
    int32_t *indices = malloc(width * capacity * sizeof *indices);
    Table table;
    LineLog log = {0};
    const uint8_t *line_feed = memchr(input.data, '\n', input.size);
    const size_t usual = width - 1 + settings[2] % 2;
    const CsvShape shape = {usual,
                            settings[2] & 2 ? 1 : usual,
                            usual + (settings[2] & 4),
                            {(const uint8_t *)"a9?9", settings[1] % 5},
                            {input.data, line_feed ? (size_t)(line_feed - input.data) : 0},
                            settings[2] >> 6 & 1,
                            settings[2] >> 7};
    size_t at = 0;
    CsvCell cells[3];
    CsvRow row;
    assert(table_open(&table, width, capacity, indices));
    for (CsvStatus status = CSV_OK; status == CSV_OK && at < input.size; check_table(&table)) {
        status = csv_read(&table, &csv, &at, input.size, &shape, &log);
        if (status != CSV_ODD_ROW) continue;
        absorb(&at, sizeof at);
        status = csv_row(&csv, at, cells, 3, &row);
        assert(status == CSV_OK);
        at = row.next;
        log.line += (int64_t)row.line_breaks;
    }
    table_close(&table);
    free(indices);
    absorb(&log, sizeof log);

    /* Row by row, the same text must end at the same place and line. */
    size_t next = 0;
    for (; next < input.size && csv_row(&csv, next, cells, 3, &row) == CSV_OK; next = row.next) {
        assert(row.next > next && row.next <= input.size);
        for (size_t cell = 0; cell < 3 && cell < row.cells; cell++) {
            assert(cells[cell].start >= next && cells[cell].start + cells[cell].size <= row.end);
            uint8_t *value = malloc(cells[cell].size);
            absorb(value, csv_unescape(&csv, cells[cell], value));
            free(value);
        }
        log.line -= (int64_t)row.line_breaks;
    }
    assert(next == at && !log.line);
}

static void fuzz_fixed(const uint8_t *settings, Bytes input) {
    const uint32_t first = settings[0] % 16, length = settings[1] % 40;
    const FixedField fields[] = {{0, first}, {first, 1}, {first / 2, length}, {length, UINT32_MAX}};
    const size_t capacity = 1 + 4 * (size_t)settings[2];
    int32_t *indices = malloc(4 * capacity * sizeof *indices);
    Table table;
    LineLog log = {0};
    int64_t rows = 0, lines = 0;
    for (size_t at = 0; at < input.size; at++) lines += input.data[at] == '\n';
    assert(table_open(&table, 4, capacity, indices));
    for (size_t used; (used = fixed_read(&table, input, fields, settings[0] >> 7, &log));) {
        assert(used <= input.size && input.data[used - 1] == '\n');
        input = (Bytes){input.data + used, input.size - used};
        rows += (int64_t)table.rows;
        check_table(&table);
    }
    assert(log.line == lines && rows + log.blank.count == lines);
    absorb(&log, sizeof log);
    table_close(&table);
    free(indices);
}

static void fuzz_json(const uint8_t *settings, Bytes input) {
    const Json json = {input,
                       settings[0] & 1,
                       settings[0] >> 1 & 1,
                       settings[0] >> 2 & 1,
                       {settings[0] & 8 ? settings : NULL, settings[0] >> 4 & 3},
                       settings[1] % 12};
    JsonRows *rows = json_open(settings[0] >> 6);
    rows->table.capacity = 1 + (size_t)settings[2];
    for (size_t at = 0, turn = 0; at < input.size && turn < 12; at++, turn++) {
        JsonProgress read = {.at = at}, counted = read;
        const JsonStatus status = json_read(rows, &json, &read);
        if (status == JSON_TOO_WIDE) break;
        assert(status != JSON_NO_MEMORY && read.records == rows->table.rows);
        assert(read.at <= input.size && (read.at > at) == (read.records > 0));

        /* Counting takes the same records, and they end at the same place. */
        const Json same = {{input.data, read.at}, json.in_array, true, .depth = json.depth + 1};
        json_read(NULL, &same, &counted);
        assert(counted.records == read.records && counted.at == read.at);

        for (size_t column = 0; column < rows->table.width; column++)
            assert(json_fill(rows, column, read.records));
        if (rows->table.width) check_table(&rows->table);
        json_clear(rows);
        at = read.at;
    }
    json_close(rows);
}

static void fuzz_text(const uint8_t *settings, Strings strings) {
    static TextTally tally;
    static CodePage page;
    memset(page, settings[1], sizeof page);
    text_tally(strings, &tally);
    int32_t *offsets = malloc((strings.count + 1) * sizeof *offsets);
    uint8_t *text = malloc(3 * (size_t)strings.offsets[strings.count] + 1);
    text_recode(strings, page, settings[0] & 1, offsets, text);
    absorb(text, (size_t)offsets[strings.count]);
    free(offsets);
    free(text);
}

static void fuzz_values(const uint8_t *settings, Strings strings) {
    const ColumnType type = {settings[0] % KINDS, settings[0] / KINDS % NOTATIONS, settings[1] >> 7,
                             settings[1] % 39, settings[2] % 39};
    const size_t size = value_size(type.kind), rows = strings.count + 2;
    uint8_t *values = calloc(strings.count, size), *fits = malloc(strings.count);
    uint8_t *output = calloc(rows, size), *filled = calloc((rows + 7) / 8, 1);
    int32_t *indices = malloc(rows * sizeof *indices);
    for (size_t row = 0; row < rows; row++) indices[row] = (int32_t)row - 1;
    Measure measure = {0};
    measure_numbers(strings, &type, &measure);
    read_values(strings, &type, values, fits);
    spread_values(type.kind, values, (Bytes){fits, strings.count}, indices, rows, output,
                  filled);
    absorb(output, rows * size);
    absorb(&measure.whole_digits, sizeof measure.whole_digits);
    free(values), free(fits), free(output), free(filled), free(indices);
}

/* Each string starts with its size. */
static void with_strings(void (*fuzz)(const uint8_t *, Strings), const uint8_t *settings,
                         Bytes input) {
    int32_t *offsets = calloc(input.size + 1, sizeof *offsets);
    uint8_t *text = malloc(input.size);
    size_t count = 0;
    for (size_t at = 0, size; at < input.size; at += size, count++) {
        size = input.data[at++];
        if (size > input.size - at) size = input.size - at;
        memcpy(text + offsets[count], input.data + at, size);
        offsets[count + 1] = offsets[count] + (int32_t)size;
    }
    if (offsets[count])
        fuzz(settings, (Strings){offsets, text = realloc(text, (size_t)offsets[count]), count});
    free(offsets);
    free(text);
}

static void fuzz_part(const uint8_t *data, size_t size) {
    const Bytes input = {data + 4, size - 4};
    switch (data[0] % 7) {
    case 0: fuzz_explode(data + 1, input); break;
    case 1: fuzz_dbf(data + 1, input); break;
    case 2: fuzz_csv(data + 1, input); break;
    case 3: with_strings(fuzz_text, data + 1, input); break;
    case 4: with_strings(fuzz_values, data + 1, input); break;
    case 6: fuzz_json(data + 1, input); break;
    default: fuzz_fixed(data + 1, input);
    }
}

/* Each input runs twice, as vector instructions must change no result. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bool ready;
    if (!ready) crc32_init(), explode_init();
    ready = true;
    if (size < 4) return 0;
    const uint32_t before = digest;
    choose_instructions(true);
    fuzz_part(data, size);
    const uint32_t portable = digest;
    digest = before;
    choose_instructions(false);
    fuzz_part(data, size);
    assert(digest == portable);
    return 0;
}
