/* Dates and times. A year has four digits: 15/05/20 is never guessed at. */
#include "cursor.h"

#define SECOND INT64_C(1000000)
#define MINUTE (60 * SECOND)
#define DAY (24 * 60 * MINUTE)

static bool days_since_1970(int year, int month, int day, int32_t *days) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (year < 1 || month < 1 || month > 12 || day < 1) return false;
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (day > before[month] - before[month - 1] + (leap && month == 2)) return false;
    int past = year - 1;
    *days = past * 365 + past / 4 - past / 100 + past / 400 + before[month - 1] +
            (leap && month > 2) + day - 719163;
    return true;
}

static bool take_date(Bytes *text, const ColumnType *type, int32_t *days) {
    const bool year_first = type->notation == YMD;
    const size_t size = text->size;
    int first = year_first ? take_number(text, 4, 4) : take_number(text, 1, 2);
    const bool padded = size - text->size > 1;
    const char *mark = take(text, "-") ? "-" : take(text, "/") ? "/" : take(text, ".") ? "." : "";
    if (!*mark && (type->strict || !padded)) return false;
    const int least = *mark ? 1 : 2;
    int second = take_number(text, least, 2);
    if (!take(text, mark)) return false;
    int third = year_first ? take_number(text, least, 2) : take_number(text, 4, 4);
    if (year_first) return days_since_1970(first, second, third, days);
    if (type->notation == DMY) return days_since_1970(third, second, first, days);
    return days_since_1970(third, first, second, days);
}

static bool take_time(Bytes *text, int64_t *time) {
    int hour = take_number(text, 1, 2);
    int minute = take(text, ":") ? take_number(text, 2, 2) : -1;
    int second = 0;
    *time = 0;
    if (take(text, ":")) {
        second = take_number(text, 2, 2);
        if (take(text, ".")) {
            if (!at_digit(text)) return false;
            for (int64_t unit = SECOND / 10; at_digit(text); unit /= 10) {
                int digit = take_digit(text);
                if (digit && !unit) return false; /* finer than a microsecond */
                *time += digit * unit;
            }
        }
    }
    *time += (hour * 60 + minute) * MINUTE + second * SECOND;
    return hour >= 0 && hour < 24 && minute >= 0 && minute < 60 && second >= 0 && second < 60;
}

static bool take_zone(Bytes *text, int64_t *offset) {
    if (take(text, "Z")) return true;
    bool west = take(text, "-");
    if (!west && !take(text, "+")) return false;
    int hours = take_number(text, 2, 2);
    int minutes = take(text, ":") || text->size ? take_number(text, 2, 2) : 0;
    *offset = (west ? -1 : 1) * (hours * 60 + minutes) * MINUTE;
    return hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60;
}

bool read_moment(Bytes text, const ColumnType *type, uint8_t *value) {
    int32_t days = 0;
    int64_t time = 0, offset = 0;
    if (type->kind != TIME && !take_date(&text, type, &days)) return false;
    bool timed = type->kind == TIME || take(&text, " ") || take(&text, "T");
    if (timed && !take_time(&text, &time)) return false;
    if (type->kind == INSTANT && !(timed && take_zone(&text, &offset))) return false;
    if (text.size) return false;
    if (type->kind == DATE) {
        memcpy(value, &days, sizeof days);
        return !time && !(timed && type->strict);
    }
    time += days * DAY - offset;
    memcpy(value, &time, sizeof time);
    return true;
}
