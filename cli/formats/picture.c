#include "cli/formats/picture.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <stb_image.h>

#include "cli/support/report.h"

enum { MAX_PIXELS = 1 << 28, JPEG_APP1 = 0xE1, JPEG_SCAN = 0xDA, EXIF_ORIENTATION = 0x0112 };

static bool is_jpeg(file_bytes file) {
    return starts_with(file, "\xFF\xD8\xFF");
}

static bool is_png(file_bytes file) {
    return starts_with(file, "\x89PNG");
}

/* Two letters are too few to go by, so its reserved bytes must be 0 as well. */
static bool is_bmp(file_bytes file) {
    return starts_with(file, "BM") && file.size >= 10 && memcmp(file.data + 6, "\0\0\0\0", 4) == 0;
}

bool is_picture(file_bytes file) {
    return is_png(file) || is_jpeg(file) || is_bmp(file);
}

/* The number of `width` bytes at `at` in a TIFF block; 0 past its end. */
static size_t tiff_number(const unsigned char *tiff, size_t size, size_t at, size_t width) {
    size_t number = 0;
    for (size_t i = 0; at + width <= size && i < width; i++)
        number = number << 8 | tiff[at + (tiff[0] == 'I' ? width - 1 - i : i)];
    return number;
}

static size_t tiff_orientation(const unsigned char *tiff, size_t size) {
    size_t directory = tiff_number(tiff, size, 4, 4);
    size_t entries = tiff_number(tiff, size, directory, 2);
    for (size_t i = 0; i < entries; i++) {
        size_t entry = directory + 2 + 12 * i;
        if (tiff_number(tiff, size, entry, 2) == EXIF_ORIENTATION)
            return tiff_number(tiff, size, entry + 8, 2);
    }
    return 1;
}

/* Cameras store the sensor's rows, and a tag from 1 to 8 that says which way is up. */
static size_t jpeg_orientation(file_bytes file) {
    const unsigned char *bytes = (const unsigned char *)file.data;
    for (size_t at = 2; at + 4 <= file.size && bytes[at] == 0xFF && bytes[at + 1] != JPEG_SCAN;) {
        size_t length = (size_t)bytes[at + 2] << 8 | bytes[at + 3];
        if (length > file.size - at - 2)
            break;
        if (bytes[at + 1] == JPEG_APP1 && length > 8 && memcmp(bytes + at + 4, "Exif\0", 6) == 0)
            return tiff_orientation(bytes + at + 10, length - 8);
        at += 2 + length;
    }
    return 1;
}

/* A chunk is its length, its name, its data and a checksum. Some writers keep JPEG's "Exif". */
static size_t png_orientation(file_bytes file) {
    const unsigned char *bytes = (const unsigned char *)file.data;
    for (size_t at = 8, length; at + 12 <= file.size; at += 12 + length) {
        length = (size_t)bytes[at] << 24 | (size_t)bytes[at + 1] << 16 |
                 (size_t)bytes[at + 2] << 8 | bytes[at + 3];
        if (length > file.size - at - 12)
            break;
        size_t skipped = length >= 6 && memcmp(bytes + at + 8, "Exif\0", 6) == 0 ? 6 : 0;
        if (memcmp(bytes + at + 4, "eXIf", 4) == 0)
            return tiff_orientation(bytes + at + 8 + skipped, length - skipped);
    }
    return 1;
}

/* The decoder would take zeros for the pixels that are missing. */
static bool is_cut_bmp(file_bytes file, int64_t width, int64_t height) {
    enum { HEADERS = 30, START = 10, HEADER_SIZE = 14, OLDEST_HEADER = 12 };
    const unsigned char *b = (const unsigned char *)file.data;
    if (file.size < HEADERS)
        return true;
    int64_t start = b[START] | b[START + 1] << 8 | b[START + 2] << 16 | (int64_t)b[START + 3] << 24;
    int64_t bits = b[b[HEADER_SIZE] == OLDEST_HEADER ? 24 : 28];
    return (int64_t)file.size < start + (width * bits + 31) / 32 * 4 * height;
}

static void turn_upright(picture *p, size_t orientation) {
    if (orientation >= 5 && orientation <= 8) {
        picture stored = *p;
        p->height = stored.width;
        p->width = stored.height;
        p->y_step = stored.x_step;
        p->x_step = stored.y_step;
    }
    if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7) {
        p->origin += (p->width - 1) * p->x_step;
        p->x_step = -p->x_step;
    }
    if (orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8) {
        p->origin += (p->height - 1) * p->y_step;
        p->y_step = -p->y_step;
    }
}

static bool cannot_decode(file_bytes file) {
    const char *reason = stbi_failure_reason();
    return fail("cannot decode the %s picture, which may be damaged or cut short (%s)",
                is_jpeg(file)  ? "JPEG"
                : is_png(file) ? "PNG"
                               : "BMP",
                reason && *reason ? reason : "no detail");
}

bool picture_decode(file_bytes file, picture *p) {
    const unsigned char *bytes = (const unsigned char *)file.data;
    int width, height, channels;
    if (file.size > INT_MAX)
        return fail("a picture file may have at most %d bytes", INT_MAX);
    if (!stbi_info_from_memory(bytes, (int)file.size, &width, &height, &channels))
        return cannot_decode(file);
    if (llabs((int64_t)width * height) > MAX_PIXELS)
        return fail("the picture has %dx%d pixels; the limit is %d", width, height, MAX_PIXELS);
    if (is_bmp(file) && (width <= 0 || !height || is_cut_bmp(file, width, llabs(height))))
        return fail("the BMP picture is empty, or cut short");
    unsigned char *rgb =
        stbi_load_from_memory(bytes, (int)file.size, &width, &height, &channels, 3);
    if (!rgb)
        return cannot_decode(file);
    *p = (picture){rgb, rgb, height, width, 3 * (int64_t)width, 3, .grey = channels < 3};
    turn_upright(p, is_jpeg(file)  ? jpeg_orientation(file)
                    : is_png(file) ? png_orientation(file)
                                   : 1);
    return true;
}

void picture_free(picture *p) {
    stbi_image_free(p->memory);
}
