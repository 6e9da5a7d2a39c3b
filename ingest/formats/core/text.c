/* The evidence for choosing an encoding, and recoding to UTF-8. */
#include "core.h"

/* The size of the well-formed multi-byte UTF-8 sequence at `at`, or 0. */
static size_t sequence_size(Bytes text, size_t at) {
    uint8_t lead = text.data[at];
    if (lead < 0xC2 || lead > 0xF4) return 0;
    size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (text.size - at < size) return 0;
    uint8_t least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (text.data[at + 1] < least || text.data[at + 1] > most) return 0;
    for (size_t next = 2; next < size; next++)
        if ((text.data[at + next] & 0xC0) != 0x80) return 0;
    return size;
}

static int kind_of(uint8_t byte) {
    if (byte >= 'a' && byte <= 'z') return NEAR_LOWER;
    if (byte >= 'A' && byte <= 'Z') return NEAR_UPPER;
    if (byte >= '0' && byte <= '9') return NEAR_DIGIT;
    return byte >= 0x80 ? NEAR_HIGH : NEAR_OTHER;
}

size_t utf8_length(Bytes utf8) {
    size_t count = utf8.size, at = 0;
    for (; utf8.size - at >= 8; at += 8) {
        const uint64_t word = load64(utf8.data + at);
        count -= (word >> 7 & ~word >> 6 & EACH_BYTE(1)) * EACH_BYTE(1) >> 56;
    }
    for (; at < utf8.size; at++) count -= (utf8.data[at] & 0xC0) == 0x80;
    return count;
}

void text_tally(Strings strings, TextTally *tally) {
    for (size_t index = 0; index < strings.count; index++) {
        Bytes text = string_at(strings, index);
        for (size_t at = 0, size; at < text.size;) {
            if (text.size - at >= 8 && text.data[at] < 0x80) {
                const uint64_t high = load64(text.data + at) & EACH_BYTE(0x80);
                at += high ? (size_t)__builtin_ctzll(high) / 8 : 8;
            } else if (text.data[at] < 0x80) {
                at++;
            } else if ((size = sequence_size(text, at))) {
                tally->utf8_sequences++;
                tally->latin_sequences += text.data[at] <= 0xC3 || text.data[at] == 0xE2;
                at += size;
            } else {
                int before = at ? kind_of(text.data[at - 1]) : NEAR_OTHER;
                int after = at + 1 < text.size ? kind_of(text.data[at + 1]) : NEAR_OTHER;
                tally->seen[before][after][text.data[at] - 0x80]++;
                tally->other_bytes++;
                at++;
            }
        }
    }
}

void text_recode(Strings strings, const CodePage page, bool keep_utf8, int32_t *offsets,
                 uint8_t *output) {
    size_t end = 0;
    offsets[0] = 0;
    for (size_t index = 0; index < strings.count; index++) {
        Bytes text = string_at(strings, index);
        for (size_t at = 0, size; at < text.size;) {
            if (text.size - at >= 8 && text.data[at] < 0x80) {
                const uint64_t high = load64(text.data + at) & EACH_BYTE(0x80);
                memcpy(output + end, text.data + at, 8);
                size = high ? (size_t)__builtin_ctzll(high) / 8 : 8;
                end += size;
                at += size;
            } else if (text.data[at] < 0x80) {
                output[end++] = text.data[at++];
            } else if (keep_utf8 && (size = sequence_size(text, at))) {
                memcpy(output + end, text.data + at, size);
                end += size;
                at += size;
            } else {
                const uint8_t *form = page[text.data[at++] - 0x80];
                memcpy(output + end, form + 1, 3);
                end += form[0] & 3;
            }
        }
        offsets[index + 1] = (int32_t)end;
    }
}
