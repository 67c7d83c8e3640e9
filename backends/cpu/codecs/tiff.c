#include "backends/cpu/codecs/codecs.h"

#include <tiffio.h>

/* A strip or a tile has a size of its own, which a small image may claim to be huge. */
enum { MAX_ALLOCATION = 1 << 30 };

static tmsize_t read_bytes(thandle_t source, void *to, tmsize_t size) {
    return (tmsize_t)reader_copy(source, to, (size_t)size);
}

static tmsize_t refuse_writing(thandle_t source, void *from, tmsize_t size) {
    (void)source, (void)from, (void)size;
    return -1;
}

static toff_t file_size(thandle_t source) {
    return ((const reader *)source)->file->size;
}

static toff_t seek(thandle_t source, toff_t offset, int from) {
    reader *r = source;
    return r->at = offset + (from == SEEK_CUR ? r->at : from == SEEK_END ? file_size(r) : 0);
}

static int close_nothing(thandle_t source) {
    (void)source;
    return 0;
}

/* Returning 1 keeps a message from the process's handlers, which print. */
static int ignore_message(TIFF *tiff, void *user, const char *where, const char *format,
                          va_list arguments) {
    (void)tiff, (void)user, (void)where, (void)format, (void)arguments;
    return 1;
}

/* libtiff multiplies the colours by alpha, unless it is told that this has been done. */
static void ignore_alpha(TIFF *tiff) {
    uint16_t count, *kinds, associated = EXTRASAMPLE_ASSOCALPHA;
    if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) && count == 1)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &associated);
}

static bool read_first_page(TIFF *tiff, image_file *file) {
    uint32_t width = 0, height = 0;
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height);
    uint8_t *pixels = file->start(file, width, height);
    ignore_alpha(tiff);
    return pixels && TIFFReadRGBAImageOriented(tiff, width, height, (uint32_t *)pixels,
                                               ORIENTATION_TOPLEFT, 1);
}

bool decode_tiff(image_file *file) {
    reader source = {file};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return false;
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, MAX_ALLOCATION);
    TIFFOpenOptionsSetErrorHandlerExtR(options, ignore_message, NULL);
    TIFFOpenOptionsSetWarningHandlerExtR(options, ignore_message, NULL);
    TIFF *tiff = TIFFClientOpenExt("", "rm", &source, read_bytes, refuse_writing, seek,
                                   close_nothing, file_size, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    if (!tiff)
        return false;
    bool decoded = read_first_page(tiff, file);
    TIFFClose(tiff);
    return decoded;
}
