/* A column's distinct texts into typed values, and those into one value per row. */
#include "core.h"

size_t value_size(Kind kind) {
    return kind == BOOLEAN ? 1 : kind == DATE ? 4 : kind == DECIMAL ? 16 : 8;
}

Bytes without_spaces(Bytes text) {
    while (text.size && (*text.data == ' ' || *text.data == '\t')) text.data++, text.size--;
    while (text.size && (text.data[text.size - 1] == ' ' || text.data[text.size - 1] == '\t'))
        text.size--;
    return text;
}

static bool is_word(Bytes text, const char *word) {
    if (text.size != strlen(word)) return false;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        if ((byte >= 'A' && byte <= 'Z' ? byte + 32 : byte) != (uint8_t)word[at]) return false;
    }
    return true;
}

static Fit read_boolean(Bytes text, bool strict, uint8_t *value) {
    static const char *const words[][2] = {{"false", "true"},
                                           {"f", "t"},
                                           {"n", "y"},
                                           {"0", "1"},
                                           {"no", "yes"},
                                           {"nao", "s"},
                                           {"n\xC3\xA3o", "sim"},
                                           {"n\xC3\x83o", "sim"}};
    for (size_t pair = 0; pair < (strict ? 1 : sizeof words / sizeof *words); pair++)
        for (*value = 0; *value < 2; ++*value)
            if (is_word(text, words[pair][*value])) return FITS;
    return !strict && is_word(text, "?") ? BLANK : MISFIT; /* dBase's "not set" */
}

void read_values(Strings strings, const ColumnType *type, uint8_t *values, uint8_t *fits) {
    for (size_t index = 0; index < strings.count; index++) {
        Bytes text = without_spaces(string_at(strings, index));
        uint8_t *value = values + index * value_size(type->kind);
        if (!text.size)
            fits[index] = BLANK;
        else if (type->kind == BOOLEAN)
            fits[index] = (uint8_t)read_boolean(text, type->strict, value);
        else
            fits[index] =
                (type->kind < BOOLEAN ? read_number : read_moment)(text, type, value);
    }
}

INLINE void spread(size_t size, const uint8_t *values, Bytes fits, const int32_t *indices,
                   size_t rows, uint8_t *output, uint8_t *filled) {
    for (size_t row = 0; row < rows; row++) {
        size_t index = (size_t)indices[row];
        if (index >= fits.size || fits.data[index] != FITS) continue;
        filled[row / 8] |= (uint8_t)(1 << row % 8);
        if (size == 1)
            output[row / 8] |= (uint8_t)((values[index] & 1) << row % 8);
        else
            memcpy(output + row * size, values + index * size, size);
    }
}

void spread_values(Kind kind, const uint8_t *values, Bytes fits, const int32_t *indices,
                   size_t rows, uint8_t *output, uint8_t *filled) {
    switch (value_size(kind)) { /* a constant size turns each copy into one move */
    case 1: spread(1, values, fits, indices, rows, output, filled); break;
    case 4: spread(4, values, fits, indices, rows, output, filled); break;
    case 8: spread(8, values, fits, indices, rows, output, filled); break;
    default: spread(16, values, fits, indices, rows, output, filled);
    }
}
