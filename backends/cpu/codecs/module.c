/* Tells a file's format by its first bytes. */
#include "backends/cpu/codecs/codecs.h"

#define SIGNATURE(text) text, sizeof(text) - 1

static const struct {
    const char *signature;
    size_t size;
    image_decoder *decode;
} formats[] = {
    {SIGNATURE("\xFF\xD8\xFF"), decode_jpeg},
    {SIGNATURE("\x89PNG"), decode_png},
    {SIGNATURE("RIFF"), decode_webp},
    {SIGNATURE("II"), decode_tiff},
    {SIGNATURE("MM"), decode_tiff},
    {SIGNATURE("\0\0\0\x0CjP  "), decode_jp2},
    {SIGNATURE("\xFF\x4F\xFF\x51"), decode_j2k},
    {SIGNATURE("BM"), decode_bmp},
    {SIGNATURE("P"), decode_pnm},
};

static bool decode(image_file *file) {
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        if (file->size >= formats[i].size &&
            !memcmp(file->data, formats[i].signature, formats[i].size))
            return formats[i].decode(file);
    }
    return false;
}

__attribute__((visibility("default")))
const image_module tarn_image_module = {TARN_VERSION, decode};
