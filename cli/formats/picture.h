/* Decoding and resizing PNG, JPEG and BMP pictures. */
#ifndef TARN_CLI_FORMATS_PICTURE_H
#define TARN_CLI_FORMATS_PICTURE_H

#include <stdint.h>

#include "cli/support/files.h"
#include "cli/support/settings.h"

/* RGB bytes. The pixel at (y, x) is at origin + y * y_step + x * x_step, so that turning the
 * picture upright copies nothing. */
typedef struct picture {
    unsigned char *memory;
    const unsigned char *origin;
    int64_t height, width, y_step, x_step;
    bool grey; /* in the file */
} picture;

bool is_picture(file_bytes file);

/* Drops alpha, and applies any EXIF orientation. Failures do not name the file. */
bool picture_decode(file_bytes file, picture *p);
void picture_free(picture *p);

/* A new height x width x 3 array of values from 0 to 255. */
float *picture_resize(const picture *p, picture_fit fit, int64_t height, int64_t width);

#endif
