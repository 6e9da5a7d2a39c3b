/* Numbers as people write them. Integers and decimals are exact or they do not fit. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cursor.h"

enum { MAX_DIGITS = 38, KEPT_DIGITS = 80 };

/* The value is `digits`, which has no zero at either end, times ten to the `exponent`. */
typedef struct {
    char digits[KEPT_DIGITS];
    int64_t count, exponent, written_scale;
    bool negative, marked, floating;
    double special; /* NaN or an infinity; otherwise 0 */
} Number;

static size_t take_digits(Bytes *text, Number *number, int64_t *zeros) {
    size_t taken = 0;
    for (; at_digit(text); taken++) {
        int digit = take_digit(text);
        if (!digit) {
            *zeros += number->count > 0;
            continue;
        }
        for (; *zeros >= 0; --*zeros, number->count++)
            if (number->count < KEPT_DIGITS)
                number->digits[number->count] = (char)('0' + (*zeros ? 0 : digit));
        *zeros = 0;
    }
    return taken;
}

static bool take_thousands_mark(Bytes *text, Notation notation) {
    return notation != EITHER_MARK &&
           (take(text, notation == POINT ? "," : ".") || take(text, " ") ||
            take(text, "\xC2\xA0") || take(text, "\xE2\x80\xAF"));
}

static bool take_exponent(Bytes *text, Number *number, bool needs_sign) {
    bool negative = take(text, "-");
    if (!negative && !take(text, "+") && needs_sign) return false;
    int exponent = take_number(text, 1, 3);
    number->exponent += negative ? -exponent : exponent;
    number->floating = true;
    return exponent >= 0;
}

static bool scan(Bytes text, const ColumnType *type, Number *number) {
    const bool strict = type->strict;
    *number = (Number){.negative = take(&text, "-") || take(&text, "\xE2\x88\x92")};
    if (!strict && !at_digit(&text)) {
        if (!number->negative) take(&text, "+");
        number->special = take(&text, "NaN") ? NAN : take(&text, "Infinity") ? INFINITY : 0;
        number->floating = number->special != 0;
        if (number->floating) return !text.size;
    }
    const bool zero_first = text.size && *text.data == '0';
    int64_t zeros = 0;
    size_t whole = take_digits(&text, number, &zeros), fraction = 0;
    if (strict && (!whole || (zero_first && whole > 1))) return false;
    if (whole && whole <= 3 && !zero_first)
        while (take_thousands_mark(&text, type->notation)) {
            if (take_digits(&text, number, &zeros) != 3) return false;
            number->marked |= text.data[-4] == '.' || text.data[-4] == ',';
        }
    if ((type->notation != COMMA && take(&text, ".")) ||
        (type->notation != POINT && take(&text, ","))) {
        fraction = take_digits(&text, number, &zeros);
        number->marked = true;
        if (strict && !fraction) return false;
    }
    number->exponent = zeros - (int64_t)fraction;
    number->written_scale = (int64_t)fraction;
    if ((take(&text, "e") || take(&text, "E")) &&
        !take_exponent(&text, number, strict && !fraction))
        return false;
    if (!number->count) number->exponent = 0;
    return whole + fraction && !text.size;
}

static bool to_scaled(const Number *number, int precision, int scale, __int128 *value) {
    int64_t zeros = number->exponent + scale;
    if (number->special != 0 || zeros < 0 || (number->count && number->count + zeros > precision))
        return false;
    *value = 0;
    for (int64_t at = 0; at < number->count; at++)
        *value = *value * 10 + (number->digits[at] - '0');
    while (zeros--) *value *= 10;
    if (number->negative) *value = -*value;
    return true;
}

static bool to_integer(const Number *number, int64_t *value) {
    __int128 wide;
    if (!to_scaled(number, MAX_DIGITS, 0, &wide) || wide < INT64_MIN || wide > INT64_MAX)
        return false;
    *value = (int64_t)wide;
    return true;
}

static bool to_float(const Number *number, double *value) {
    *value = number->special;
    if (number->count && number->count <= 15 && llabs(number->exponent) <= 22) {
        /* Both operands are exact, so the one rounding is the right one. */
        double power = 1;
        for (int64_t at = 0; at < number->count; at++)
            *value = *value * 10 + (number->digits[at] - '0');
        for (long long at = llabs(number->exponent); at; at--) power *= 10;
        *value = number->exponent < 0 ? *value / power : *value * power;
    } else if (number->count) {
        /* With no decimal mark in it, the locale cannot change how strtod reads this. */
        char plain[KEPT_DIGITS + 32];
        int kept = number->count < KEPT_DIGITS ? (int)number->count : KEPT_DIGITS;
        snprintf(plain, sizeof plain, "%.*se%lld", kept, number->digits,
                 (long long)(number->exponent + number->count - kept));
        *value = strtod(plain, NULL);
        if (*value == 0 || isinf(*value)) return false;
    }
    if (number->negative) *value = -*value;
    return true;
}

bool read_number(Bytes text, const ColumnType *type, uint8_t *value) {
    Number number;
    union {
        int64_t integer;
        __int128 decimal;
        double real;
    } read;
    if (!scan(text, type, &number)) return false;
    bool fits = type->kind == INTEGER ? to_integer(&number, &read.integer)
                : type->kind == FLOAT
                    ? to_float(&number, &read.real)
                    : to_scaled(&number, type->precision, type->scale, &read.decimal);
    if (fits) memcpy(value, &read, value_size(type->kind));
    return fits;
}

static void raise_to(int64_t *most, int64_t value) {
    if (value > *most) *most = value;
}

void measure_numbers(Strings strings, const ColumnType *type, Measure *measure) {
    for (size_t index = 0; index < strings.count; index++) {
        Bytes text = without_spaces(string_at(strings, index));
        Number number;
        int64_t integer;
        double real;
        if (!text.size) continue;
        if (!scan(text, type, &number) || (number.floating && !to_float(&number, &real))) {
            measure->misfits++;
            continue;
        }
        measure->numbers++;
        raise_to(&measure->whole_digits, number.count + number.exponent);
        raise_to(&measure->scale, number.floating ? -number.exponent : number.written_scale);
        raise_to(&measure->significant_digits, number.count);
        measure->marked |= number.marked;
        measure->floating |= number.floating;
        measure->beyond_int64 |=
            number.count + number.exponent > 18 && !to_integer(&number, &integer);
    }
}
