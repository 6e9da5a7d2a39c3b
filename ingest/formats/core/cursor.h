/* Reading a short text from the left. */
#ifndef INGEST_CURSOR_H
#define INGEST_CURSOR_H

#include "core.h"

INLINE bool take(Bytes *text, const char *wanted) {
    size_t size = strlen(wanted);
    if (text->size < size || memcmp(text->data, wanted, size)) return false;
    *text = (Bytes){text->data + size, text->size - size};
    return true;
}

INLINE bool at_digit(const Bytes *text) { return text->size && (uint8_t)(*text->data - '0') < 10; }

INLINE int take_digit(Bytes *text) {
    text->size--;
    return *text->data++ - '0';
}

/* A number of `least` to `most` digits (9 at most), or -1. */
INLINE int take_number(Bytes *text, int least, int most) {
    int value = 0, count = 0;
    for (; count < most && at_digit(text); count++) value = value * 10 + take_digit(text);
    return count < least ? -1 : value;
}

#endif
