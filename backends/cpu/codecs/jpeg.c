#include "backends/cpu/codecs/codecs.h"

#include <turbojpeg.h>

/* Adobe's files store each ink inverted. */
static void inks_to_colours(uint8_t *pixel, int64_t count) {
    for (; count; count--, pixel += PIXEL_BYTES) {
        for (int channel = 0; channel < 3; channel++)
            pixel[channel] = (uint8_t)((pixel[channel] * pixel[3] + 127) / 255);
    }
}

static bool decompress(tjhandle jpeg, image_file *file) {
    int width = 0, height = 0, subsampling, space = TJCS_RGB;
    /* It also fails on a warning, and on sampling factors that it has no name for, after giving the
     * size. Decoding finds any real fault again. */
    tjDecompressHeader3(jpeg, file->data, file->size, &width, &height, &subsampling, &space);
    uint8_t *pixels = file->start(file, width, height);
    bool inks = space == TJCS_CMYK || space == TJCS_YCCK;
    /* A warning means missing or damaged data. Endless progressive scans would take hours. */
    if (!pixels ||
        tjDecompress2(jpeg, file->data, file->size, pixels, width, 0, height,
                      inks ? TJPF_CMYK : TJPF_RGBX, TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS))
        return false;
    if (inks)
        inks_to_colours(pixels, (int64_t)width * height);
    return true;
}

bool decode_jpeg(image_file *file) {
    tjhandle jpeg = tjInitDecompress();
    if (!jpeg)
        return false;
    bool decoded = decompress(jpeg, file);
    tjDestroy(jpeg);
    return decoded;
}
