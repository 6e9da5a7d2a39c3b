/* zlib's CRC-32. zlib's own routine would take a third of the time of decompression. */
#include "core.h"

static uint32_t tables[8][256];

void crc32_init(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
        tables[0][byte] = crc;
    }
    for (int lane = 1; lane < 8; lane++)
        for (int byte = 0; byte < 256; byte++) {
            uint32_t crc = tables[lane - 1][byte];
            tables[lane][byte] = crc >> 8 ^ tables[0][crc & 0xFF];
        }
}

static uint32_t by_table(uint32_t crc, const uint8_t *data, size_t size) {
    for (; size >= 8; data += 8, size -= 8) {
        uint64_t word = load64(data) ^ crc;
        crc = 0;
        for (int lane = 0; lane < 8; lane++) crc ^= tables[7 - lane][word >> 8 * lane & 0xFF];
    }
    while (size--) crc = crc >> 8 ^ tables[0][(crc ^ *data++) & 0xFF];
    return crc;
}

#ifdef __x86_64__
/* Carry-less multiplication folds whole 64-byte blocks into one that has the same CRC. */
__attribute__((target("pclmul"))) static uint32_t by_folding(uint32_t crc, const uint8_t *data,
                                                             size_t size) {
    const __m128i powers = _mm_set_epi64x(0x1C6E41596, 0x154442BD4); /* x^480 and x^544 */
    __m128i lanes[4], next;
    memcpy(lanes, data, sizeof lanes);
    lanes[0] = _mm_xor_si128(lanes[0], _mm_cvtsi32_si128((int)crc));
    for (size_t at = 64; at < size; at += 64)
        for (size_t lane = 0; lane < 4; lane++) {
            memcpy(&next, data + at + 16 * lane, sizeof next);
            next = _mm_xor_si128(next, _mm_clmulepi64_si128(lanes[lane], powers, 0x00));
            lanes[lane] = _mm_xor_si128(next, _mm_clmulepi64_si128(lanes[lane], powers, 0x11));
        }
    return by_table(0, (const uint8_t *)lanes, sizeof lanes);
}
#endif

uint32_t crc32_update(uint32_t crc, Bytes input) {
    size_t done = 0;
    crc = ~crc;
#ifdef __x86_64__
    if (input.size >= 128 && has_pclmul) {
        done = input.size / 64 * 64;
        crc = by_folding(crc, input.data, done);
    }
#endif
    return ~by_table(crc, input.data + done, input.size - done);
}
