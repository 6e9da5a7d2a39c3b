/* JSON records into columns. It takes what Python's parser takes, and leaves it to that parser to
 * say what is wrong with the rest. Nested values are written as json/stream.py's to_text does. */
#include <stdlib.h>

#include "intern.h"

enum { LONGEST_TOKEN = 16, MOST_GROWTH = 6 /* a control character becomes \u00XX */ };

typedef struct {
    Bytes key, value;
    const uint8_t *source; /* where its value starts in the input */
    uint8_t kinds;
    uint32_t column;
    Probe probe;
} Field;

/* A step that fails leaves `at` on the fault. What it passes is copied to `out`. */
typedef struct {
    const uint8_t *at, *end;
    uint8_t *out;
    Field *fields; /* the first JSON_MAX_WIDTH */
    size_t count;
} Scan;

#define WORD(text) ((Bytes){(const uint8_t *)(text), sizeof(text) - 1})

INLINE bool are_equal(Bytes one, Bytes other) {
    return one.size == other.size && !memcmp(one.data, other.data, one.size);
}

/* The next byte that is not white space, or 0 at the end. */
INLINE uint8_t peek(Scan *scan) {
    for (const uint8_t *at = scan->at; LIKELY(at < scan->end); at++)
        if (*at > ' ' || (*at != ' ' && *at != '\n' && *at != '\r' && *at != '\t'))
            return *(scan->at = at);
    scan->at = scan->end;
    return 0;
}

INLINE bool copy_mark(Scan *scan, uint8_t mark) {
    if (peek(scan) != mark) return false;
    scan->at++;
    *scan->out++ = mark;
    return true;
}

INLINE bool copy_word(Scan *scan, Bytes word) {
    if ((size_t)(scan->end - scan->at) < word.size || memcmp(scan->at, word.data, word.size))
        return false;
    memcpy(scan->out, word.data, word.size);
    scan->at += word.size, scan->out += word.size;
    return true;
}

INLINE bool copy_digits(Scan *scan) {
    const uint8_t *const start = scan->at, *const end = scan->end, *at = start;
    uint8_t *out = scan->out;
    while (at < end && (uint8_t)(*at - '0') < 10) *out++ = *at++;
    scan->at = at, scan->out = out;
    return at > start;
}

INLINE bool copy_number(Scan *scan, uint8_t *kinds) {
    *kinds = JSON_NUMBER;
    const bool is_signed = copy_word(scan, WORD("-"));
    if (!copy_word(scan, WORD("0")) && !copy_digits(scan))
        return copy_word(scan, WORD("Infinity")) || (!is_signed && copy_word(scan, WORD("NaN")));
    if (copy_word(scan, WORD("."))) {
        *kinds |= JSON_POINT;
        if (!copy_digits(scan)) return false;
    }
    if (!copy_word(scan, WORD("e")) && !copy_word(scan, WORD("E"))) return true;
    if (!copy_word(scan, WORD("+"))) copy_word(scan, WORD("-"));
    return copy_digits(scan);
}

/* The number in a \uXXXX, or -1. */
static int32_t escaped_unit(const uint8_t *at, const uint8_t *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int place = 2; place < 6; place++) {
        const uint8_t digit = (uint8_t)(at[place] - '0'),
                      letter = (uint8_t)((at[place] | 32) - 'a');
        if (digit > 9 && letter > 5) return -1;
        unit = unit << 4 | (digit <= 9 ? digit : letter + 10);
    }
    return unit;
}

static const char LETTERS[] = "\"\\bfnrt/", MEANINGS[] = "\"\\\b\f\n\r\t/";

/* The character that an escape stands for, or -1. */
static int32_t take_escape(Scan *scan) {
    const int32_t unit = escaped_unit(scan->at, scan->end);
    if (unit < 0) {
        const char *letter = scan->end - scan->at > 1 ? memchr(LETTERS, scan->at[1], 8) : NULL;
        if (!letter) return -1;
        scan->at += 2;
        return MEANINGS[letter - LETTERS];
    }
    scan->at += 6;
    const int32_t low = unit >> 10 == 0x36 ? escaped_unit(scan->at, scan->end) : -1;
    if (low < 0xDC00 || low > 0xDFFF) return unit;
    scan->at += 6;
    return 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF));
}

/* Half a surrogate pair has no UTF-8 form, so it stays an escape. */
static uint8_t *put_character(uint8_t *out, int32_t code, bool is_quoted) {
    const char *meaning = is_quoted && code < 0x80 ? memchr(MEANINGS, code, 7) : NULL;
    if (meaning) {
        *out++ = '\\', *out++ = (uint8_t)LETTERS[meaning - MEANINGS];
    } else if ((is_quoted && code < ' ') || code >> 11 == 0x1B) {
        *out++ = '\\', *out++ = 'u';
        for (int shift = 12; shift >= 0; shift -= 4)
            *out++ = (uint8_t) "0123456789abcdef"[code >> shift & 15];
    } else if (code < 0x80) {
        *out++ = (uint8_t)code;
    } else {
        int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        *out++ = (uint8_t)(0xFF80 >> more | code >> 6 * more);
        while (more--) *out++ = (uint8_t)(0x80 | (code >> 6 * more & 0x3F));
    }
    return out;
}

/* Copies up to a quote, a backslash or a control character. */
INLINE void copy_plain(Scan *scan) {
    const uint8_t *at = scan->at, *const end = scan->end;
    uint8_t *out = scan->out;
    for (; LIKELY(end - at >= 8); at += 8, out += 8) {
        const uint64_t word = load64(at);
        memcpy(out, &word, 8);
        /* Flipping a bit puts the quote next to the controls. Only the lowest flag is exact. */
        const uint64_t low = (word ^ EACH_BYTE(2)) - EACH_BYTE('!');
        const uint64_t backslash = (word ^ EACH_BYTE('\\')) - EACH_BYTE(1);
        const uint64_t flags = (low | backslash) & ~word & EACH_BYTE(0x80);
        if (flags) {
            const int size = __builtin_ctzll(flags) / 8;
            scan->at = at + size, scan->out = out + size;
            return;
        }
    }
    while (at < end && *at >= ' ' && *at != '"' && *at != '\\') *out++ = *at++;
    scan->at = at, scan->out = out;
}

/* A string within a nested value keeps its quotes, and the escapes that it needs. */
INLINE bool copy_string(Scan *scan, bool is_quoted) {
    if (peek(scan) != '"') return false;
    scan->at++;
    if (is_quoted) *scan->out++ = '"';
    for (;;) {
        copy_plain(scan);
        if (UNLIKELY(scan->at == scan->end)) return false;
        if (LIKELY(*scan->at == '"')) break;
        const int32_t code = *scan->at == '\\' ? take_escape(scan) : *scan->at++;
        if (code < 0) return false;
        scan->out = put_character(scan->out, code, is_quoted);
    }
    scan->at++;
    if (is_quoted) *scan->out++ = '"';
    return true;
}

static bool copy_nested(Scan *scan, int depth);

INLINE bool copy_value(Scan *scan, int depth, bool is_quoted, uint8_t *kinds) {
    switch (peek(scan)) {
    case '"': return *kinds = JSON_TEXT, copy_string(scan, is_quoted);
    case '{':
    case '[': return *kinds = JSON_TEXT, copy_nested(scan, depth);
    case 't': return *kinds = JSON_BOOLEAN, copy_word(scan, WORD("true"));
    case 'f': return *kinds = JSON_BOOLEAN, copy_word(scan, WORD("false"));
    case 'n': return *kinds = 0, copy_word(scan, WORD("null"));
    default: return copy_number(scan, kinds);
    }
}

static bool copy_nested(Scan *scan, int depth) {
    const uint8_t closing = *scan->at == '{' ? '}' : ']';
    uint8_t kinds;
    if (!depth) return false;
    *scan->out++ = *scan->at++;
    if (copy_mark(scan, closing)) return true;
    do {
        if (closing == '}' && !(copy_string(scan, true) && copy_mark(scan, ':'))) return false;
        if (!copy_value(scan, depth - 1, true, &kinds)) return false;
    } while (copy_mark(scan, ','));
    return copy_mark(scan, closing);
}

INLINE void push(Scan *scan, Field field) {
    if (scan->count < JSON_MAX_WIDTH) scan->fields[scan->count] = field;
    scan->count++;
}

INLINE bool scan_field(Scan *scan, Bytes key, int depth) {
    Field field = {key, {scan->out, 0}, .source = scan->at};
    if (!copy_value(scan, depth, false, &field.kinds)) return false;
    if (field.kinds) field.value.size = (size_t)(scan->out - field.value.data);
    push(scan, field);
    return true;
}

/* The items of an array get no key. A lone value gets the key "value". */
static bool scan_record(Scan *scan, int depth) {
    const uint8_t opening = peek(scan), closing = opening == '{' ? '}' : ']';
    if (opening == 'n') return copy_word(scan, WORD("null"));
    if (opening != '{' && opening != '[') return scan_field(scan, WORD("value"), depth);
    scan->at++;
    if (copy_mark(scan, closing)) return true;
    do {
        Bytes key = {0};
        if (opening == '{') {
            key.data = scan->out;
            if (!copy_string(scan, false)) return false;
            key.size = (size_t)(scan->out - key.data);
            if (!copy_mark(scan, ':')) return false;
        }
        if (!scan_field(scan, key, depth)) return false;
    } while (copy_mark(scan, ','));
    return copy_mark(scan, closing);
}

/* As json/reader.py's _flat. The first key holds the columns, and the next `kept` follow them. */
static bool lift(Scan *scan, int depth, const Bytes *keys, size_t kept) {
    Field last[3] = {0};
    size_t order[2], known = 0;
    for (size_t at = 0; at < scan->count; at++) {
        size_t key = 0;
        while (!are_equal(scan->fields[at].key, keys[key]))
            if (!keys[++key].data) return false;
        if (key > kept) continue;
        if (key && !last[key].source) order[known++] = key;
        last[key] = scan->fields[at];
    }
    Scan inner = {last[0].source, scan->end, scan->out, scan->fields, 0};
    if (!inner.at || peek(&inner) != '{') return false;
    scan_record(&inner, depth);
    scan->count = inner.count;
    for (size_t at = 0; at < known; at++) push(scan, last[order[at]]);
    return true;
}

static void flatten(Scan *scan, int depth) {
    const Bytes feature[] = {WORD("attributes"), WORD("geometry"), WORD("centroid"), {0}};
    const Bytes hit[] = {WORD("_source"),  WORD("_id"),  WORD("_index"),   WORD("_type"),
                         WORD("_score"),   WORD("sort"), WORD("_version"), WORD("_routing"),
                         WORD("_ignored"), {0}};
    if (scan->count <= JSON_MAX_WIDTH && !lift(scan, depth, feature, 2)) lift(scan, depth, hit, 1);
}

static int32_t key_by_position(JsonRows *rows, size_t at) {
    if (at < rows->named && at < rows->table.width) return rows->columns[at].key;
    uint8_t name[32], *const end = name + sizeof name, *start = end;
    for (size_t number = at + 1; number; number /= 10) *--start = (uint8_t)('0' + number % 10);
    memcpy(start -= 7, "column_", 7);
    return intern(&rows->names, rows->names.columns, (Bytes){start, (size_t)(end - start)});
}

bool json_fill(JsonRows *rows, size_t at, size_t count) {
    JsonColumn *state = &rows->columns[at];
    Column *column = &rows->table.columns[at];
    if (UNLIKELY(count >= state->room)) {
        int32_t *indices = realloc(column->indices, (count + count / 2 + 16) * sizeof *indices);
        if (!indices) return rows->table.failed = true, false;
        column->indices = indices, state->room = count + count / 2 + 16;
    }
    while (state->rows < count) column->indices[state->rows++] = EMPTY_CELL;
    return true;
}

/* A key that comes again in its record goes to one more column. */
static JsonStatus store(JsonRows *rows, Field *fields, size_t count) {
    Table *table = &rows->table;
    if (count > JSON_MAX_WIDTH) return JSON_TOO_WIDE;
    rows->records++;
    for (size_t at = 0; at < count; at++) {
        Field *field = &fields[at];
        const int32_t name = field->key.data ? intern(&rows->names, rows->names.columns, field->key)
                                             : key_by_position(rows, at);
        if (rows->names.failed) return table->failed = true, JSON_OK;
        JsonKey *key = &rows->keys[name + 1];
        uint32_t *link = key->record == rows->records ? key->next : &key->first;
        if (UNLIKELY(!*link)) {
            if (table->width == JSON_MAX_WIDTH) return JSON_TOO_WIDE;
            if (!table_widen(table)) return table->failed = true, JSON_OK;
            *link = (uint32_t)table->width;
            rows->columns[*link - 1].key = name;
        }
        field->column = *link - 1;
        key->record = rows->records, key->next = &rows->columns[field->column].repeat;
        field->probe =
            probe_by_key(&table->columns[field->column], field->value, key_of(field->value));
    }
    for (const Field *field = fields; field < fields + count; field++) {
        JsonColumn *state = &rows->columns[field->column];
        Column *column = &table->columns[field->column];
        if (!field->value.size || !json_fill(rows, field->column, table->rows)) continue;
        intern_all(table, column, &field->probe, 1, &column->indices[state->rows++]);
        state->kinds |= field->kinds;
    }
    table->rows++;
    return JSON_OK;
}

static JsonStatus read_all(JsonRows *rows, const Json *json, Scan *scan, JsonProgress *done) {
    uint8_t *const start = scan->out, kinds;
    const size_t width = rows ? rows->table.width : 0;
    for (;;) {
        scan->out = start, scan->count = 0;
        const bool is_object = peek(scan) == '{';
        const bool is_valid =
            rows ? scan_record(scan, json->depth) : copy_value(scan, json->depth, true, &kinds);
        if (!json->final && scan->end - scan->at < LONGEST_TOKEN) return JSON_NEEDS_MORE;
        if (!is_valid) return JSON_ODD;
        if (rows) {
            if (is_object && json->flat) flatten(scan, json->depth);
            if (is_object && json->label.data)
                push(scan, (Field){WORD("key"), json->label, .kinds = JSON_TEXT});
            if (store(rows, scan->fields, scan->count) != JSON_OK) return JSON_TOO_WIDE;
        }
        done->records++;
        done->at = (size_t)(scan->at - json->input.data);
        if (rows && (rows->table.width != width || !table_room(&rows->table))) return JSON_OK;
        if (json->in_array ? !copy_mark(scan, ',') : !peek(scan)) return JSON_OK;
    }
}

JsonStatus json_read(JsonRows *rows, const Json *json, JsonProgress *done) {
    const uint8_t *const start = json->input.data + done->at;
    const size_t size = json->input.size - done->at;
    /* Only what one record touches costs memory. A feature's attributes are copied twice. */
    Scan scan = {start, start + size, NULL, NULL, 0};
    scan.fields = malloc(JSON_MAX_WIDTH * sizeof(Field) + 2 * MOST_GROWTH * size + 1);
    if (!scan.fields) return JSON_NO_MEMORY;
    scan.out = (uint8_t *)(scan.fields + JSON_MAX_WIDTH);
    const JsonStatus status = read_all(rows, json, &scan, done);
    free(scan.fields);
    done->characters = utf8_length((Bytes){start, (size_t)(json->input.data + done->at - start)});
    return rows && rows->table.failed ? JSON_NO_MEMORY : status;
}

JsonRows *json_open(size_t named) {
    JsonRows *rows = calloc(1, sizeof *rows);
    if (!rows) return NULL;
    rows->named = named;
    return table_widen(&rows->names) ? rows : (json_close(rows), NULL);
}

void json_clear(JsonRows *rows) {
    for (size_t at = 0; at < rows->table.width; at++)
        rows->columns[at].rows = rows->columns[at].kinds = 0;
    if (rows->table.width) table_clear(&rows->table);
    rows->table.rows = 0;
}

void json_close(JsonRows *rows) {
    for (size_t at = 0; at < rows->table.width; at++) free(rows->table.columns[at].indices);
    table_close(&rows->table);
    table_close(&rows->names);
    free(rows);
}
