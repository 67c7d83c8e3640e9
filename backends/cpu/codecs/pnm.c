/* PBM, PGM and PPM, as text (P1 to P3) or as bytes (P4 to P6). */
#include "backends/cpu/codecs/codecs.h"

static bool is_digit(int c) {
    return c >= '0' && c <= '9';
}

/* The next character that is neither white space nor in a comment. */
static int next_mark(reader *r) {
    for (bool comment = false;;) {
        int c = reader_byte(r);
        comment = c == '#' || (comment && c != '\n' && c != '\r');
        if (c < 0 || (c > ' ' && !comment))
            return c;
    }
}

/* Also takes the character that ends it. -1 if there is none. */
static int64_t read_number(reader *r) {
    int c = next_mark(r);
    int64_t number = is_digit(c) ? 0 : -1;
    for (; is_digit(c) && number <= INT32_MAX; c = reader_byte(r))
        number = number * 10 + c - '0';
    return number <= INT32_MAX ? number : -1;
}

/* Negative if there is none. In a bitmap, 1 is black. */
static int64_t read_sample(reader *r, int kind, int64_t most, int64_t x, int64_t width) {
    if (kind == 1)
        return '1' - next_mark(r);
    if (kind <= 3)
        return read_number(r);
    int64_t byte = reader_byte(r);
    if (kind == 4 && byte >= 0) {
        r->at -= x % 8 < 7 && x + 1 < width;
        return ~byte >> (7 - x % 8) & 1;
    }
    if (most <= UINT8_MAX)
        return byte;
    return reader_left(r) ? 256 * byte + reader_byte(r) : -1;
}

bool decode_pnm(image_file *file) {
    reader r = {file, 1};
    int kind = reader_byte(&r) - '0';
    if (kind < 1 || kind > 6)
        return false;
    int64_t width = read_number(&r);
    int64_t height = read_number(&r);
    int64_t most = kind % 3 == 1 ? 1 : read_number(&r);
    uint8_t *pixel = most > 0 && most <= UINT16_MAX ? file->start(file, width, height) : NULL;
    if (!pixel)
        return false;
    for (int64_t i = 0; i < width * height; i++, pixel += PIXEL_BYTES) {
        for (int64_t channel = 0, sample = 0; channel < 3; channel++) {
            if (channel == 0 || kind % 3 == 0)
                sample = read_sample(&r, kind, most, i % width, width);
            if (sample < 0 || sample > most)
                return false;
            pixel[channel] = sample_to_byte((uint64_t)sample, (uint64_t)most);
        }
    }
    return true;
}
