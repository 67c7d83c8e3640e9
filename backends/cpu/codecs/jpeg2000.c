#include "backends/cpu/codecs/codecs.h"

#include <openjpeg.h>

static OPJ_SIZE_T read_bytes(void *to, OPJ_SIZE_T size, void *source) {
    return reader_left(source) ? reader_copy(source, to, size) : (OPJ_SIZE_T)-1;
}

static OPJ_OFF_T skip(OPJ_OFF_T count, void *source) {
    ((reader *)source)->at += (uint64_t)count;
    return count;
}

static OPJ_BOOL seek(OPJ_OFF_T offset, void *source) {
    ((reader *)source)->at = (uint64_t)offset;
    return OPJ_TRUE;
}

static int64_t within(int64_t x, int64_t most) {
    return x < 0 ? 0 : x > most ? most : x;
}

static bool is_readable(const opj_image_comp_t *c) {
    return c->data && c->w && c->h && c->dx && c->dy && c->prec >= 1 && c->prec <= 31;
}

/* A component may have fewer samples than there are pixels. */
static uint8_t sample_at(const opj_image_comp_t *c, int64_t x, int64_t y) {
    int64_t most = ((int64_t)1 << c->prec) - 1;
    int64_t sample = c->data[within(y / c->dy, c->h - 1) * c->w + within(x / c->dx, c->w - 1)];
    return sample_to_byte((uint64_t)within(sample + (c->sgnd ? (most + 1) / 2 : 0), most),
                          (uint64_t)most);
}

static void luma_and_chroma_to_colours(uint8_t *pixel) {
    double luma = pixel[0] + 0.5, blue = pixel[1] - 128, red = pixel[2] - 128;
    pixel[0] = (uint8_t)within((int64_t)(luma + 1.402 * red), 255);
    pixel[1] = (uint8_t)within((int64_t)(luma - 0.344136 * blue - 0.714136 * red), 255);
    pixel[2] = (uint8_t)within((int64_t)(luma + 1.772 * blue), 255);
}

static void inks_to_colours(uint8_t *pixel, int black) {
    for (int channel = 0; channel < 3; channel++)
        pixel[channel] = (uint8_t)(((255 - pixel[channel]) * (255 - black) + 127) / 255);
}

static bool write_pixels(const opj_image_t *image, int64_t width, int64_t height, uint8_t *pixel) {
    bool colour = image->numcomps >= 3;
    for (uint32_t i = 0; i < image->numcomps; i++) {
        if (!is_readable(&image->comps[i]))
            return false;
    }
    for (int64_t y = 0; y < height; y++) {
        for (int64_t x = 0; x < width; x++, pixel += PIXEL_BYTES) {
            for (int channel = 0; channel < 3; channel++)
                pixel[channel] = sample_at(&image->comps[colour ? channel : 0], x, y);
            if (colour && image->color_space == OPJ_CLRSPC_SYCC)
                luma_and_chroma_to_colours(pixel);
            if (image->numcomps == 4 && image->color_space == OPJ_CLRSPC_CMYK)
                inks_to_colours(pixel, sample_at(&image->comps[3], x, y));
        }
    }
    return true;
}

static bool read_image(opj_codec_t *codec, opj_stream_t *stream, image_file *file,
                       opj_image_t **image) {
    opj_dparameters_t parameters;
    opj_set_default_decoder_parameters(&parameters);
    /* Thousands of components would get round the limit on pixels. */
    if (!opj_setup_decoder(codec, &parameters) || !opj_read_header(stream, codec, image) ||
        (*image)->numcomps > 4)
        return false;
    int64_t width = (int64_t)(*image)->x1 - (*image)->x0,
            height = (int64_t)(*image)->y1 - (*image)->y0;
    uint8_t *pixels = file->start(file, width, height);
    return pixels && opj_decode(codec, stream, *image) && (*image)->numcomps &&
           write_pixels(*image, width, height, pixels);
}

static bool decode(image_file *file, OPJ_CODEC_FORMAT format) {
    reader source = {file};
    opj_codec_t *codec = opj_create_decompress(format);
    opj_stream_t *stream = opj_stream_default_create(OPJ_TRUE);
    opj_image_t *image = NULL;
    bool decoded = codec && stream;
    if (decoded) {
        opj_stream_set_user_data(stream, &source, NULL);
        opj_stream_set_user_data_length(stream, file->size);
        opj_stream_set_read_function(stream, read_bytes);
        opj_stream_set_skip_function(stream, skip);
        opj_stream_set_seek_function(stream, seek);
        decoded = read_image(codec, stream, file, &image);
    }
    opj_image_destroy(image);
    opj_stream_destroy(stream);
    opj_destroy_codec(codec);
    return decoded;
}

bool decode_jp2(image_file *file) {
    return decode(file, OPJ_CODEC_JP2);
}

bool decode_j2k(image_file *file) {
    return decode(file, OPJ_CODEC_J2K);
}
