#include "backends/cpu/codecs/codecs.h"

#include <png.h>

static void on_error(png_structp png, png_const_charp message) {
    (void)message;
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) {
    (void)png, (void)message;
}

static void read_bytes(png_structp png, png_bytep to, size_t size) {
    if (reader_copy(png_get_io_ptr(png), to, size) != size)
        png_error(png, "the file ends early");
}

static bool read_rows(png_structp png, png_infop info, image_file *file) {
    /* Skips the chunks that hold no pixels, of which text could inflate to any size. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    size_t width = png_get_image_width(png, info), height = png_get_image_height(png, info);
    uint8_t *pixels = file->start(file, (int64_t)width, (int64_t)height);
    if (!pixels)
        return false;
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    png_set_filler(png, 0, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_rowbytes(png, info) != width * PIXEL_BYTES)
        return false;
    for (size_t row = 0; row < (size_t)passes * height; row++)
        png_read_row(png, pixels + row % height * width * PIXEL_BYTES, NULL);
    return true;
}

static bool try_reading(png_structp png, png_infop info, image_file *file) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    return read_rows(png, info, file);
}

bool decode_png(image_file *file) {
    reader source = {file};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &source, read_bytes);
    bool decoded = info && try_reading(png, info, file);
    png_destroy_read_struct(&png, &info, NULL);
    return decoded;
}
