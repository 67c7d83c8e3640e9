/* ImageDecoder. */
#include "backends/cpu/support/image_module.h"
#include "backends/cpu/support/value_parts.h"
#include "base/module.h"
#include "graph/ops/nn/image.h"

#include <dlfcn.h>
#include <string.h>

/* A file of a few bytes can claim any size. */
enum { MAX_PIXELS = 1 << 27 };

static tarn_status *load_module(const image_module **module) {
    static const image_module *_Atomic loaded;
    if ((*module = loaded))
        return NULL;
    const module_path path = module_locate("TARN_IMAGE_MODULE", "libtarn_images.so");
    void *library = dlopen(path.text, RTLD_NOW | RTLD_LOCAL);
    *module = library ? dlsym(library, "tarn_image_module") : NULL;
    if (!*module)
        return fail(TARN_UNSUPPORTED,
                    "it needs the image module, which -DTARN_IMAGES=ON builds: %s", dlerror());
    if (strcmp((*module)->version, TARN_VERSION) != 0)
        return fail(TARN_UNSUPPORTED, "%s is from Tarn %s, not " TARN_VERSION, path.text,
                    (*module)->version);
    loaded = *module;
    return NULL;
}

typedef struct decoding {
    image_file file;
    region *memory;
    int64_t width, height;
    void *pixels;
    tarn_status *error;
} decoding;

static uint8_t *start_image(image_file *file, int64_t width, int64_t height) {
    decoding *d = (decoding *)file;
    if (width <= 0 || height <= 0)
        return NULL;
    d->width = width;
    d->height = height;
    d->error = width > MAX_PIXELS / height
                   ? fail(TARN_LIMIT_EXCEEDED,
                          "an image of %" PRId64 " by %" PRId64 " is past the limit of 2^27 pixels",
                          width, height)
                   : region_buffer(d->memory, (size_t)(width * height) * PIXEL_BYTES, &d->pixels);
    return d->error ? NULL : d->pixels;
}

static void write_pixels(const uint8_t *from, int64_t count, pixel_format format, uint8_t *to) {
    for (int64_t i = 0; i < count; i++, from += PIXEL_BYTES) {
        if (format == PIXELS_GREY) {
            /* The weights of ITU-R BT.601, in 16 bits. */
            *to++ = (uint8_t)((19595 * from[0] + 38470 * from[1] + 7471 * from[2] + 0x8000) >> 16);
        } else {
            for (int channel = 0; channel < 3; channel++)
                *to++ = from[format == PIXELS_RGB ? channel : 2 - channel];
        }
    }
}

static tarn_status *evaluate_image_decoder(evaluation *e) {
    pixel_format format = *(const pixel_format *)e->node->params;
    const image_module *module;
    tensor in;
    TRY(tensor_input(e, 0, "the encoded stream", TYPE(UINT8), &in));
    TRY(expect_rank(&in, "the encoded stream", 1, 1));
    TRY(load_module(&module));
    decoding d = {{in.data, tensor_bytes(&in), start_image}, e->memory};
    /* ONNX asks for an empty image, and no error, from a file that cannot be decoded. */
    if (!module->decode(&d.file))
        d.width = d.height = 0;
    TRY(d.error);
    shape s = {3, {d.height, d.width, format == PIXELS_GREY ? 1 : 3}};
    TRY(value_new_tensor(TARN_UINT8, &s, &e->out[0]));
    write_pixels(d.pixels, d.width * d.height, format, e->out[0]->tensor.data);
    return NULL;
}

const kernel portable_image_decoder_kernels[] = {
    {"ImageDecoder", .evaluate = evaluate_image_decoder},
    {0},
};
