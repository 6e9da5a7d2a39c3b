/* The hot loops of conversion. Every input is taken to be hostile.
 * Only module.c knows Python, so the rest can be fuzzed and cross-compiled alone. */
#ifndef INGEST_CORE_H
#define INGEST_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || !defined(__SIZEOF_INT128__)
#error "Ingest needs GCC or Clang and a 64-bit little-endian processor."
#endif

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline))
#define EACH_BYTE(byte) (0x0101010101010101ULL * (uint8_t)(byte))

typedef unsigned __int128 uint128;

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

INLINE uint64_t load64(const uint8_t *from) {
    uint64_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

/* Arrow's string layout. `offsets` has count + 1 entries, in order and within `text`. */
typedef struct {
    const int32_t *offsets;
    const uint8_t *text;
    size_t count;
} Strings;

INLINE Bytes string_at(Strings strings, size_t index) {
    const int32_t *offset = strings.offsets + index;
    return (Bytes){strings.text + offset[0], (size_t)(offset[1] - offset[0])};
}

/* processor.c */

#define AVX2 __attribute__((target("avx2,bmi,bmi2,pclmul")))

extern __attribute__((visibility("hidden"))) bool has_avx2, has_pclmul;
void choose_instructions(bool portable);

/* crc32.c */

void crc32_init(void);
uint32_t crc32_update(uint32_t crc, Bytes input);

/* explode.c */

typedef enum { EXPLODE_PAUSED, EXPLODE_ENDED, EXPLODE_CORRUPT } ExplodeStatus;

typedef struct {
    bool coded_literals;
    unsigned window_bits; /* 4, 5 or 6 */
    size_t input_bit;
    size_t output_at; /* what lies before it is the history that matches copy from */
} Explosion;

void explode_init(void);
/* Pauses within 8 bytes of the input's end, or 600 of the output's. */
ExplodeStatus explode(Explosion *state, Bytes input, uint8_t *output, size_t output_size);

/* table.c: one row group, each column as its distinct values and an index per row. */

#define EMPTY_CELL (-1)

typedef struct {
    uint64_t key;   /* see key_of */
    uint32_t span;  /* the value's size plus one; 0 in a vacant slot */
    int32_t number; /* its index plus one, so that a vacant slot stands for the empty cell */
} Slot;

typedef struct {
    Slot *slots;
    size_t slot_count;
    int32_t *indices;
    int32_t *offsets;
    uint8_t *text;
    size_t text_room;
    size_t distinct;
    int32_t by_byte[256]; /* for fields of one byte: the index plus two, or 0 if not yet seen */
} Column;

typedef struct {
    Column *columns;
    size_t width, capacity, rows;
    size_t weight; /* roughly the bytes that the distinct values hold */
    bool failed;   /* memory ran out, and the content is void */
} Table;

/* `indices` has room for `capacity` rows of each column in turn, and stays the caller's. */
bool table_open(Table *table, size_t width, size_t capacity, int32_t *indices);
/* Adds a column, with no `indices`, to a table that started as all zeros. */
bool table_widen(Table *table);
/* Fills a table of one column with the cells of these rows, and so with their values alone. */
bool table_gather(Table *table, Strings strings, const int32_t *indices, const int32_t *rows);
void table_clear(Table *table);
void table_close(Table *table);
size_t table_room(const Table *table);
/* Sets a bit for each index that is not EMPTY_CELL, and returns how many are. */
size_t mark_filled(const int32_t *indices, size_t rows, uint8_t *bitmap);

/* dbf.c */

typedef struct {
    uint32_t offset, size, trim_left;
} DbfField;

typedef struct {
    int64_t deleted, oddly_flagged;
} DbfLog;

/* Takes one field per column, each within the record. Returns the bytes used. */
size_t dbf_read(Table *table, Bytes input, size_t record_size, const DbfField *fields, DbfLog *log);

/* What the readers of text found odd, and on which lines. */

#define LINES_KEPT 5

typedef struct {
    int64_t count, lines[LINES_KEPT];
} Oddity;

typedef struct {
    int64_t line;
    int64_t after_gap; /* the line below the last blank one */
    Oddity blank, too_short, too_long, empty_surplus, stray_quote;
} LineLog;

INLINE void note(Oddity *oddity, int64_t line) {
    if ((uint64_t)oddity->count < LINES_KEPT) oddity->lines[oddity->count] = line;
    oddity->count++;
}

/* csv.c */

#define CSV_MAX_INPUT ((size_t)1 << 30)
#define NO_CHARACTER (-1)

typedef struct {
    Bytes input;
    uint8_t separator;
    int quote, escape; /* either may be NO_CHARACTER; no two of the three are the same */
    bool spaced;       /* a space follows each separator */
    bool final;        /* the file ends where the input does */
} Csv;

/* What an ordinary row of the table is like. */
typedef struct {
    size_t cells;       /* most rows have this many */
    size_t least, most; /* and its writer may omit empty cells at the end, or add them */
    Bytes kinds;        /* for each column: '9' if it has numbers, 'a' if it has none, or '?' */
    Bytes names;        /* each ends in a line feed */
    bool watch_gaps;    /* a row below a blank line is odd */
    bool watch_cells;   /* so is one that may be a note, or whose quotes may be misplaced */
} CsvShape;

typedef struct {
    uint32_t start;
    uint32_t size : 30, doubled_quotes : 1, escapes : 1;
} CsvCell;

typedef struct {
    size_t cells, end, next, line_breaks; /* its line end lies from `end` to `next` */
    bool surplus;                         /* a cell that found no room has text */
    bool stray_quote;                     /* a quoted cell has one that is not doubled */
    bool loose_quote;                     /* a cell that opens with none ends with one */
} CsvRow;

typedef enum { CSV_OK, CSV_NEEDS_MORE, CSV_OPEN_QUOTE, CSV_ODD_ROW } CsvStatus;

CsvStatus csv_row(const Csv *csv, size_t at, CsvCell *cells, size_t room, CsvRow *row);
/* Whether the cell's value is its text. Spreadsheets are given ="007" so that they keep zeros. */
INLINE bool is_verbatim(const Csv *csv, CsvCell cell) {
    return !cell.doubled_quotes && !cell.escapes &&
           (!cell.size || csv->input.data[cell.start] != '=');
}
/* Writes the cell's value, which is never longer than its text, and returns its size. */
size_t csv_unescape(const Csv *csv, CsvCell cell, uint8_t *output);
/* Reads the rows that start from *at to before `stop`, and stops in front of one that is odd.
 * The last column stays empty: it is for lines that cannot be placed. */
CsvStatus csv_read(Table *table, const Csv *csv, size_t *at, size_t stop, const CsvShape *shape,
                   LineLog *log);

/* fixed.c */

typedef struct {
    uint32_t offset, size;
} FixedField;

/* Reads lines that end in LF or CRLF, and returns the bytes used. It takes one field per column,
 * and the last is for what lies past a line's due length. With `utf8`, fields count characters. */
size_t fixed_read(Table *table, Bytes input, const FixedField *fields, bool utf8, LineLog *log);

/* json.c */

#ifndef JSON_MAX_WIDTH /* MAX_COLUMNS of limits.py. The fuzzer has less, so that it gets there. */
#define JSON_MAX_WIDTH 16384
#endif

/* What a column's values were. Nested ones count as text. */
enum { JSON_TEXT = 1, JSON_NUMBER = 2, JSON_BOOLEAN = 4, JSON_POINT = 8 };

/* Links to columns are an index plus one, or 0. */
typedef struct {
    int32_t key;       /* among the names; EMPTY_CELL for "" */
    uint32_t repeat;   /* the column for the same key, when a record has it once more */
    size_t rows, room; /* of its indices */
    uint8_t kinds;
} JsonColumn;

typedef struct {
    uint32_t first, *next; /* `next` is the link to follow if it comes again in `record` */
    uint64_t record;
} JsonKey;

typedef struct {
    Table table, names;
    size_t named; /* this many of the first columns are those of an array's items */
    uint64_t records;
    JsonColumn columns[JSON_MAX_WIDTH];
    JsonKey keys[JSON_MAX_WIDTH + 2];
} JsonRows;

typedef struct {
    Bytes input;   /* UTF-8 */
    bool in_array; /* commas part the records, and not white space alone */
    bool final;    /* the file ends where the input does */
    bool flat;     /* the columns of a feature or a hit are lifted */
    Bytes label;   /* unless its data is NULL, each object's last value, under "key" */
    int depth;     /* the most levels that a value may have */
} Json;

typedef struct {
    size_t at, records, characters;
} JsonProgress;

/* After the last two, the rows can only be closed. */
typedef enum { JSON_OK, JSON_NEEDS_MORE, JSON_ODD, JSON_TOO_WIDE, JSON_NO_MEMORY } JsonStatus;

JsonRows *json_open(size_t named);
/* Reads whole records from `at`, and leaves it just after the last. It stops when the table is full
 * or has widened. With no rows, it only counts them. */
JsonStatus json_read(JsonRows *rows, const Json *json, JsonProgress *done);
/* Gives a column `count` indices, and room for one more. Its gaps cost nothing until then. */
bool json_fill(JsonRows *rows, size_t column, size_t count);
void json_clear(JsonRows *rows);
void json_close(JsonRows *rows);

/* text.c */

enum { NEAR_OTHER, NEAR_LOWER, NEAR_UPPER, NEAR_DIGIT, NEAR_HIGH, NEAR_KINDS };

typedef struct {
    int64_t utf8_sequences, other_bytes;
    int64_t latin_sequences;                   /* those of Western letters and punctuation */
    int64_t seen[NEAR_KINDS][NEAR_KINDS][128]; /* other bytes, by what precedes and follows */
} TextTally;

/* For each byte from 0x80: the size of its UTF-8 form, then that form. */
typedef uint8_t CodePage[128][4];

size_t utf8_length(Bytes utf8);
void text_tally(Strings strings, TextTally *tally);
/* `text` needs room for 3 bytes per input byte, plus one. */
void text_recode(Strings strings, const CodePage page, bool keep_utf8, int32_t *offsets,
                 uint8_t *text);

/* numbers.c, dates.c and values.c */

typedef enum { INTEGER, DECIMAL, FLOAT, BOOLEAN, DATE, TIME, TIMESTAMP, INSTANT, KINDS } Kind;
typedef enum { POINT, COMMA, EITHER_MARK, YMD, DMY, MDY, NOTATIONS } Notation;
typedef enum { MISFIT, FITS, BLANK } Fit;

typedef struct {
    Kind kind;
    Notation notation;
    bool strict;          /* refuse what may be a code: 007, +55, 2E10, 20240131, Y */
    int precision, scale; /* of a decimal: at most 38 */
} ColumnType;

typedef struct {
    int64_t numbers, misfits;
    int64_t whole_digits, scale, significant_digits; /* the most that any number has */
    bool marked, floating, beyond_int64;
} Measure;

size_t value_size(Kind kind);
Bytes without_spaces(Bytes text);
bool read_number(Bytes text, const ColumnType *type, uint8_t *value);
bool read_moment(Bytes text, const ColumnType *type, uint8_t *value);
void measure_numbers(Strings strings, const ColumnType *type, Measure *measure);
/* Fills one value and one Fit per string. */
void read_values(Strings strings, const ColumnType *type, uint8_t *values, uint8_t *fits);
/* Gives each row its value (a bit, for booleans) and its bit of `filled`; both start zeroed. */
void spread_values(Kind kind, const uint8_t *values, Bytes fits, const int32_t *indices,
                   size_t rows, uint8_t *output, uint8_t *filled);

#endif
