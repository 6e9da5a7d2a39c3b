/* PKWare DCL "implode", the compression of DBC files.
 *
 * Bits are read from the low end of each byte. A 0 announces a literal, a 1 a match: a length,
 * then a distance. The three prefix codes are fixed, canonical, and stored inverted. */
#include "core.h"

/* The size in bits of each symbol's code, in hexadecimal. */
static const char LITERAL_SIZES[] =
    "BCCCCCCCC87CC7CCCCCCCCCCCCDCCCCC4A8CACA87789767876777787788CB79B"
    "C676657886B967667B66679899B8B9C8C566656665B756556A55558788ABBCCC"
    "DDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDDCCCCCCCCCCCCCCCC"
    "CCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCDCDDDCDDDCDDDDCDDDCCCDDDDDDDDDDD";
static const char LENGTH_SIZES[] = "2333444555566677";
static const char DISTANCE_SIZES[] =
    "2445555666666666666666777777777777777777777777778888888888888888";

enum { END_OF_STREAM = 519, LOOKAHEAD = 8, OUTPUT_SLACK = 600 };
enum { LITERAL_BITS = 13, LENGTH_BITS = 7, SIZE_BITS = 14, DISTANCE_BITS = 8 };

typedef struct {
    uint8_t size, symbol;
} Code;

/* A plain literal is read as a match of length 1 whose source is all_bytes, so that the loop has
 * no branch on which of the two comes next. Its distance takes no bits. */
enum { OF_LITERAL, OF_PAIR, OF_LONGER, DISTANCE_FORMATS };

typedef struct {
    uint8_t size, low_mask; /* the size of the code, and the mask of the low bits after it */
    uint16_t base;
} Distance;

/* What the first 8 bits of a token say. */
typedef struct {
    const Distance *distances;
    uint8_t size;       /* of all that precedes the distance */
    uint8_t fixed_size; /* of all but the distance's code */
    uint8_t code_size;  /* of all that precedes the length's extra bits */
    uint8_t extra_mask;
    uint32_t base;
} Token;

typedef struct {
    Token tokens[256];
    Distance distances[DISTANCE_FORMATS][256];
    /* A token's size, if its first bits settle it and its length is short; else 0. With this,
     * the next token waits for one lookup instead of two. */
    uint8_t short_sizes[1 << SIZE_BITS];
} Window;

static Code literals[1 << LITERAL_BITS];
static Window windows[3];
static uint8_t all_bytes[256 + 32];

/* Fills every entry whose low bits are a symbol's code. */
static void spread_codes(const char *sizes, Code *table, unsigned table_bits) {
    unsigned code = 0;
    for (unsigned size = 1; size <= table_bits; size++, code <<= 1)
        for (unsigned symbol = 0; sizes[symbol]; symbol++) {
            if (sizes[symbol] != "0123456789ABCD"[size]) continue;
            unsigned stored = 0;
            for (unsigned bit = 0; bit < size; bit++) stored = stored << 1 | (~code >> bit & 1);
            for (; stored < 1u << table_bits; stored += 1u << size)
                table[stored] = (Code){(uint8_t)size, (uint8_t)symbol};
            code++;
        }
}

static void fill_window(Window *window, uint8_t window_bits) {
    static const uint16_t bases[] = {3, 2, 4, 5, 6, 7, 8, 9, 10, 12, 16, 24, 40, 72, 136, 264};
    const uint8_t low_bits[DISTANCE_FORMATS] = {[OF_PAIR] = 2, [OF_LONGER] = window_bits};
    Code lengths[1 << LENGTH_BITS], highs[1 << DISTANCE_BITS];
    spread_codes(LENGTH_SIZES, lengths, LENGTH_BITS);
    spread_codes(DISTANCE_SIZES, highs, DISTANCE_BITS);
    for (unsigned bits = 0; bits < 256; bits++) {
        window->distances[OF_LITERAL][bits] = (Distance){.base = 1};
        for (int format = OF_PAIR; format <= OF_LONGER; format++)
            window->distances[format][bits] =
                (Distance){highs[bits].size, (uint8_t)((1 << low_bits[format]) - 1),
                           (uint16_t)((highs[bits].symbol << low_bits[format]) + 1)};
        const Code code = lengths[bits >> 1];
        const int extra_bits = code.symbol > 7 ? code.symbol - 7 : 0;
        const int format = bases[code.symbol] == 2 ? OF_PAIR : OF_LONGER;
        const Token literal = {window->distances[OF_LITERAL], .size = 9, .fixed_size = 9,
                               .base = 1};
        const Token match = {window->distances[format],
                             .size = (uint8_t)(1 + code.size + extra_bits),
                             .fixed_size = (uint8_t)(1 + code.size + extra_bits + low_bits[format]),
                             .code_size = (uint8_t)(1 + code.size),
                             .extra_mask = (uint8_t)((1 << extra_bits) - 1),
                             .base = bases[code.symbol]};
        window->tokens[bits] = bits & 1 ? match : literal;
    }
}

static void fill_short_sizes(Window *window) {
    for (unsigned bits = 0; bits < 1 << SIZE_BITS; bits++) {
        const Token *token = &window->tokens[bits & 0xFF];
        const unsigned length = token->base + (bits >> token->code_size & token->extra_mask);
        /* Canonical codes are ordered by size, so the extremes stand for every continuation. */
        const uint8_t one = token->distances[bits >> token->size & 0xFF].size;
        const uint8_t other =
            token->distances[(bits | ~0u << SIZE_BITS) >> token->size & 0xFF].size;
        window->short_sizes[bits] = length <= 32 && one == other ? token->fixed_size + one : 0;
    }
}

void explode_init(void) {
    spread_codes(LITERAL_SIZES, literals, LITERAL_BITS);
    for (uint8_t window = 0; window < 3; window++) {
        fill_window(&windows[window], 4 + window);
        fill_short_sizes(&windows[window]);
    }
    for (unsigned byte = 0; byte < 256; byte++) all_bytes[byte] = (uint8_t)byte;
}

/* Both copies may write up to 31 bytes too many, which OUTPUT_SLACK allows for. */
INLINE void copy_32(uint8_t *to, const uint8_t *from) {
    uint8_t __attribute__((vector_size(16))) first, second;
    memcpy(&first, from, 16);
    memcpy(&second, from + 16, 16);
    memcpy(to, &first, 16);
    memcpy(to + 16, &second, 16);
}

INLINE void copy_match(uint8_t *to, size_t distance, size_t length) {
    const uint8_t *from = to - distance;
    if (distance >= 32) {
        for (size_t at = 0; at < length; at += 32) copy_32(to + at, from + at);
    } else if (distance == 1) {
        uint8_t byte = *from;
        for (size_t at = 0; at < length; at += 32) memset(to + at, byte, 32);
    } else {
        for (size_t at = 0; at < length; at++) to[at] = from[at];
    }
}

INLINE uint64_t bits_at(Bytes input, size_t bit) { return load64(input.data + bit / 8) >> bit % 8; }

INLINE ExplodeStatus run(Explosion *state, Bytes input, uint8_t *output, size_t output_size,
                         bool coded_literals) {
    const size_t last_bit = (input.size - LOOKAHEAD) * 8, last_at = output_size - OUTPUT_SLACK;
    const Window *window = &windows[state->window_bits - 4];
    size_t bit = state->input_bit, at = state->output_at;
    ExplodeStatus status = EXPLODE_PAUSED;

    /* A load gives 57 bits, a short token takes 25 at most and any token 30. So the load made at
     * a short token holds the next one too, and decoding need not wait for memory. */
    uint64_t bits = bit <= last_bit ? bits_at(input, bit) : 0;
    while (bit <= last_bit && at <= last_at) {
        const uint64_t ahead = bits_at(input, bit);
        if (coded_literals && !(bits & 1)) {
            Code literal = literals[bits >> 1 & ((1 << LITERAL_BITS) - 1)];
            output[at++] = literal.symbol;
            bit += 1u + literal.size;
            bits = ahead >> (1u + literal.size);
            continue;
        }
        const Token *token = &window->tokens[bits & 0xFF];
        const uint64_t rest = bits >> token->size;
        const Distance *code = &token->distances[rest & 0xFF];
        const size_t length = token->base + (bits >> token->code_size & token->extra_mask);
        const size_t distance = code->base + (rest >> code->size & code->low_mask);
        size_t size = window->short_sizes[bits & ((1 << SIZE_BITS) - 1)];
        if (LIKELY(size && length <= distance && distance <= at)) {
            const uint8_t *sources[] = {&all_bytes[bits >> 1 & 0xFF], output + at - distance};
            copy_32(output + at, sources[bits & 1]);
            bits = ahead >> size;
        } else {
            if (!(bits & 1)) {
                output[at] = (uint8_t)(bits >> 1); /* the very first byte */
            } else if (length != END_OF_STREAM && distance <= at) {
                copy_match(output + at, distance, length);
            } else {
                status = length == END_OF_STREAM ? EXPLODE_ENDED : EXPLODE_CORRUPT;
                bit += token->size;
                break;
            }
            size = (size_t)token->fixed_size + code->size;
            if (bit + size <= last_bit) bits = bits_at(input, bit + size);
        }
        bit += size;
        at += length;
    }
    state->input_bit = bit;
    state->output_at = at;
    return status;
}

ExplodeStatus explode(Explosion *state, Bytes input, uint8_t *output, size_t output_size) {
    if (input.size < LOOKAHEAD || output_size < OUTPUT_SLACK) return EXPLODE_PAUSED;
    return state->coded_literals ? run(state, input, output, output_size, true)
                                 : run(state, input, output, output_size, false);
}
