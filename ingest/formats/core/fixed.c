/* Lines of fixed-width text into columns, without the spaces around each cell. */
#include "intern.h"

/* A block stays in the processor's cache while it is read once for each column. */
enum { BLOCK_ROWS = 256 };

typedef struct {
    Bytes text;
    size_t length;          /* in the unit that fields count */
    size_t character, byte; /* the last place sought, as fields mostly come in order */
} Line;

INLINE bool is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }

/* Where the character at `at` ends. A byte that leads no sequence is a character of its own. */
INLINE size_t after_character(Bytes text, size_t at) {
    if (text.data[at++] >= 0xC2)
        while (at < text.size && is_continuation(text.data[at])) at++;
    return at;
}

static size_t count_characters(Bytes text) {
    size_t count = 0;
    for (size_t at = 0; at < text.size; at = after_character(text, at)) count++;
    return count;
}

INLINE size_t byte_of(Line *line, size_t character) {
    if (character >= line->length) return line->text.size;
    if (LIKELY(line->length == line->text.size)) return character;
    if (character < line->character) line->character = line->byte = 0;
    for (; line->character < character; line->character++)
        line->byte = after_character(line->text, line->byte);
    return line->byte;
}

INLINE Bytes trimmed(Bytes cell) {
    while (cell.size && cell.data[cell.size - 1] == ' ') cell.size--;
    while (cell.size && *cell.data == ' ') cell.data++, cell.size--;
    return cell;
}

INLINE Bytes cell_of(Line *line, FixedField field) {
    size_t start = byte_of(line, field.offset);
    size_t end = byte_of(line, (size_t)field.offset + field.size);
    return trimmed((Bytes){line->text.data + start, end - start});
}

/* Fields of one character are the most common, and need no hashing. */
static void read_characters(Table *table, Column *column, FixedField field, Line *lines,
                            size_t count) {
    int32_t *indices = column->indices + table->rows;
    int32_t *known = column->by_byte;
    for (size_t row = 0; row < count; row++) {
        Line *line = &lines[row];
        if (UNLIKELY(line->length != line->text.size || field.offset >= line->length)) {
            indices[row] = intern(table, column, cell_of(line, field));
            continue;
        }
        uint8_t byte = line->text.data[field.offset];
        if (UNLIKELY(!known[byte])) known[byte] = intern(table, column, cell_of(line, field)) + 2;
        indices[row] = known[byte] - 2;
    }
}

static void read_column(Table *table, Column *column, FixedField field, Line *lines, size_t count,
                        const uint8_t *end) {
    Probe probes[BLOCK_ROWS];
    for (size_t row = 0; row < count; row++)
        probes[row] = probe(column, cell_of(&lines[row], field), end);
    intern_all(table, column, probes, count, column->indices + table->rows);
}

/* Logs what is odd about a line. False if it is to be left out. */
static bool check_line(Line *line, FixedField surplus, LineLog *log) {
    if (!trimmed(line->text).size) {
        note(&log->blank, log->line);
        return false;
    }
    if (line->length < surplus.offset)
        note(&log->too_short, log->line);
    else if (line->length > surplus.offset)
        note(cell_of(line, surplus).size ? &log->too_long : &log->empty_surplus, log->line);
    return true;
}

size_t fixed_read(Table *table, Bytes input, const FixedField *fields, bool utf8, LineLog *log) {
    Line lines[BLOCK_ROWS];
    const uint8_t *end = input.data + input.size, *line_feed = input.data;
    size_t at = 0, room;
    while (line_feed && at < input.size && (room = table_room(table))) {
        size_t count = 0;
        while (count < room && count < BLOCK_ROWS &&
               (line_feed = memchr(input.data + at, '\n', input.size - at))) {
            Bytes text = {input.data + at, (size_t)(line_feed - input.data) - at};
            at += text.size + 1;
            text.size -= text.size && line_feed[-1] == '\r';
            lines[count] = (Line){text, utf8 ? count_characters(text) : text.size, 0, 0};
            count += check_line(&lines[count], fields[table->width - 1], log);
            log->line++;
        }
        for (size_t column = 0; column < table->width; column++) {
            if (fields[column].size == 1)
                read_characters(table, &table->columns[column], fields[column], lines, count);
            else
                read_column(table, &table->columns[column], fields[column], lines, count, end);
        }
        table->rows += count;
    }
    return at;
}
