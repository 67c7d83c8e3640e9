#include "backends/cpu/codecs/codecs.h"

#include <webp/decode.h>

bool decode_webp(image_file *file) {
    int width, height;
    if (!WebPGetInfo(file->data, file->size, &width, &height))
        return false;
    uint8_t *pixels = file->start(file, width, height);
    return pixels &&
           WebPDecodeRGBAInto(file->data, file->size, pixels,
                              (size_t)width * (size_t)height * PIXEL_BYTES, width * PIXEL_BYTES);
}
