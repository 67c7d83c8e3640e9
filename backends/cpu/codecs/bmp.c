/* Windows bitmaps: with a palette, which may be run-length coded, or with bit fields. */
#include "backends/cpu/codecs/codecs.h"

enum { FILE_HEADER = 14, OLD_HEADER = 12, INFO_HEADER = 40 };
enum { PLAIN, RUNS_OF_BYTES, RUNS_OF_NIBBLES, BIT_FIELDS };

typedef struct bitmap {
    const image_file *file;
    int64_t width, height;
    bool top_first;
    int64_t bits, coding;
    int64_t first_row, palette, palette_entry;
    uint32_t masks[3];
    uint8_t *pixels;
} bitmap;

/* Little-endian. Bytes past the end are 0. */
static uint32_t field(const image_file *file, int64_t at, int64_t size) {
    uint32_t value = 0;
    reader_copy(&(reader){file, (uint64_t)at}, &value, (size_t)size);
    return value;
}

static bool read_header(bitmap *b) {
    const image_file *f = b->file;
    int64_t header = field(f, FILE_HEADER, 4);
    bool old = header == OLD_HEADER;
    b->first_row = field(f, 10, 4);
    b->width = (int32_t)field(f, 18, old ? 2 : 4);
    b->height = (int32_t)(old ? field(f, 20, 2) : field(f, 22, 4));
    b->top_first = b->height < 0;
    b->height = b->top_first ? -b->height : b->height;
    b->bits = field(f, old ? 24 : 28, 2);
    b->coding = old ? PLAIN : field(f, 30, 4);
    b->palette = FILE_HEADER + header;
    b->palette_entry = old ? 3 : 4;
    for (int channel = 0; channel < 3; channel++)
        b->masks[channel] = b->coding == BIT_FIELDS
                                ? field(f, FILE_HEADER + INFO_HEADER + 4 * channel, 4)
                            : b->bits == 16 ? 0x7C00u >> 5 * channel
                                            : 0xFF0000u >> 8 * channel;
    bool indexed = b->bits == 1 || b->bits == 2 || b->bits == 4 || b->bits == 8;
    bool direct = b->bits == 16 || b->bits == 24 || b->bits == 32;
    const bool fits[] = {indexed || direct, b->bits == 8, b->bits == 4, direct};
    return (old || header >= INFO_HEADER) && b->first_row >= b->palette &&
           b->coding <= BIT_FIELDS && fits[b->coding];
}

/* `y` counts rows as they are stored. A run may reach into the row's padding. */
static void put_pixel(const bitmap *b, int64_t x, int64_t y, uint32_t value) {
    if (x >= b->width || y >= b->height)
        return;
    uint8_t *pixel =
        b->pixels + ((b->top_first ? y : b->height - 1 - y) * b->width + x) * PIXEL_BYTES;
    if (b->bits <= 8)
        value = field(b->file, b->palette + value * b->palette_entry, 3);
    for (int channel = 0; channel < 3; channel++)
        pixel[channel] = sample_to_byte(value & b->masks[channel], b->masks[channel]);
}

/* Value `i` of those that start at byte `at`. Within a byte, the first has the highest bits. */
static uint32_t value_at(const bitmap *b, int64_t at, int64_t i) {
    uint32_t bytes = field(b->file, at + i * b->bits / 8, (b->bits + 7) / 8);
    return b->bits >= 8 ? bytes : bytes >> (8 - b->bits - i * b->bits % 8) & ((1u << b->bits) - 1);
}

static bool read_rows(const bitmap *b) {
    int64_t used = (b->width * b->bits + 7) / 8, stride = (used + 3) / 4 * 4;
    if (b->first_row + (b->height - 1) * stride + used > (int64_t)b->file->size)
        return false;
    for (int64_t y = 0; y < b->height; y++) {
        for (int64_t x = 0; x < b->width; x++)
            put_pixel(b, x, y, value_at(b, b->first_row + y * stride, x));
    }
    return true;
}

/* Each pair of bytes is a count and a value, or 0 and a command. Skipped pixels are black. */
static bool read_runs(const bitmap *b) {
    enum { END_OF_ROW, END_OF_IMAGE, MOVE };
    memset(b->pixels, 0, (size_t)(b->width * b->height) * PIXEL_BYTES);
    int64_t x = 0, y = 0;
    for (int64_t at = b->first_row; y < b->height; at += 2) {
        if (at + 2 > (int64_t)b->file->size)
            return false;
        int64_t count = b->file->data[at], command = b->file->data[at + 1];
        if (count) {
            for (int64_t i = 0; i < count; i++)
                put_pixel(b, x++, y, value_at(b, at + 1, i % (8 / b->bits)));
        } else if (command == END_OF_ROW) {
            x = 0;
            y++;
        } else if (command == END_OF_IMAGE) {
            break;
        } else if (command == MOVE) {
            at += 2;
            x += field(b->file, at, 1);
            y += field(b->file, at + 1, 1);
        } else {
            for (int64_t i = 0; i < command; i++)
                put_pixel(b, x++, y, value_at(b, at + 2, i));
            at += (command * b->bits + 15) / 16 * 2;
        }
    }
    return true;
}

bool decode_bmp(image_file *file) {
    bitmap b = {file};
    b.pixels = read_header(&b) ? file->start(file, b.width, b.height) : NULL;
    bool has_runs = b.coding == RUNS_OF_BYTES || b.coding == RUNS_OF_NIBBLES;
    return b.pixels && (has_runs ? read_runs(&b) : read_rows(&b));
}
