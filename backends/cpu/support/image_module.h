/* What libtarn asks of libtarn_images.so, which is backends/cpu/codecs. It is loaded at first use,
 * so that other models need none of its libraries. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_IMAGE_MODULE_H
#define TARN_BACKENDS_CPU_SUPPORT_IMAGE_MODULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Red, green, blue, and a byte that means nothing. */
enum { PIXEL_BYTES = 4 };

typedef struct image_file {
    const uint8_t *data;
    size_t size;
    /* A decoder calls this once, as soon as it knows the size, and before it allocates anything
     * large. It gives room for the rows of pixels, top first; or NULL, to make the decoder stop. */
    uint8_t *(*start)(struct image_file *file, int64_t width, int64_t height);
} image_file;

/* False for a file that is corrupt or of an unknown kind. */
typedef bool image_decoder(image_file *file);

/* The module exports one, as tarn_image_module. */
typedef struct image_module {
    const char *version;
    image_decoder *decode;
} image_module;

#endif
