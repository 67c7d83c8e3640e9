#include "cli/formats/image_input.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "cli/formats/picture.h"
#include "cli/support/report.h"
#include "cli/support/text.h"
#include "cli/support/values.h"

enum { MAX_TARGET_PIXELS = 1 << 28 };

/* The tensor to make. */
typedef struct target {
    tarn_dtype type;
    size_t rank; /* 3 without a batch axis */
    int64_t batch, channels, height, width;
    bool channels_last;
} target;

static bool is_channel_count(int64_t size) {
    return size == 1 || size == 3;
}

/* Reads the layout off the declared shape. Sizes that it leaves open stay negative. */
static bool read_port(const tarn_port *port, int64_t batch, target *t) {
    *t = (target){
        .type = port->type, .rank = 4, .batch = batch, .channels = -1, .height = -1, .width = -1};
    if (port->type != TARN_UINT8 && !is_floating(port->type))
        return fail("a picture needs a floating-point or uint8 input");
    if (port->rank < 0)
        return true;
    if (port->rank != 3 && port->rank != 4)
        return fail("a picture needs an input of 3 or 4 dimensions");
    int64_t wanted = port->rank == 3 ? 1 : port->dims[0];
    if (wanted >= 0 && wanted != batch)
        return fail("its batch size needs %" PRId64 " picture%s, not %" PRId64, wanted,
                    plural((size_t)wanted), batch);

    const int64_t *dims = port->dims + port->rank - 3;
    t->rank = (size_t)port->rank;
    t->channels_last = !is_channel_count(dims[0]) && is_channel_count(dims[2]);
    t->channels = dims[t->channels_last ? 2 : 0];
    t->height = dims[t->channels_last ? 0 : 1];
    t->width = dims[t->channels_last ? 1 : 2];
    if (t->channels >= 0 && !is_channel_count(t->channels))
        return fail("a picture needs 1 or 3 channels, first or last");
    return true;
}

static bool settle_size(int64_t *size, int64_t own, const shape *asked, size_t axis) {
    if (asked->rank > 0 && *size >= 0 && *size != asked->dims[axis])
        return fail("--size differs from the input's fixed size");
    if (*size < 0)
        *size = asked->rank > 0 ? asked->dims[axis] : own;
    return true;
}

static bool choose_target(const tarn_port *port, const picture *p, int64_t batch,
                          const image_settings *image, target *t) {
    if (!read_port(port, batch, t) || !settle_size(&t->height, p->height, &image->size, 0) ||
        !settle_size(&t->width, p->width, &image->size, 1))
        return false;
    if (t->channels < 0)
        t->channels = p->grey ? 1 : 3;
    if (t->height == 0 || t->width == 0 || t->height > MAX_TARGET_PIXELS / t->width)
        return fail("cannot resize to %" PRId64 "x%" PRId64 "; the limit is 1 to %d pixels",
                    t->height, t->width, MAX_TARGET_PIXELS);
    if (t->type == TARN_UINT8 && (image->mean.count || image->std.count))
        return fail("--mean and --std need a floating-point input");
    if (t->channels == 1 && (image->mean.count > 1 || image->std.count > 1))
        return fail("--mean and --std take one number for one channel");
    return true;
}

static float for_channel(const channel_values *given, int64_t channel, float otherwise) {
    return given->count ? given->values[given->count == 1 ? 0 : channel] : otherwise;
}

static void arrange(const float *rgb, const target *t, const image_settings *image, float *values) {
    int64_t pixels = t->height * t->width;
    for (int64_t c = 0; c < t->channels; c++) {
        int64_t colour = image->bgr ? t->channels - 1 - c : c;
        float mean = for_channel(&image->mean, colour, 0),
              std = for_channel(&image->std, colour, 1);
        for (int64_t i = 0; i < pixels; i++) {
            const float *pixel = rgb + 3 * i;
            float level = t->channels == 3
                              ? pixel[colour]
                              : (float)(0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2]);
            values[t->channels_last ? i * t->channels + c : c * pixels + i] =
                t->type == TARN_UINT8 ? roundf(level) : (level / 255 - mean) / std;
        }
    }
}

static bool make_tensor(const tarn_port *port, const picture *p, int64_t batch,
                        const image_settings *image, target *t, tarn_value **tensor) {
    if (!choose_target(port, p, batch, image, t)) {
        char *declared = port_text(port);
        prefix_failure("input \"%s\" is %s", port->name, declared);
        free(declared);
        return false;
    }
    const int64_t first[] = {t->batch, t->channels, t->height, t->width};
    const int64_t last[] = {t->batch, t->height, t->width, t->channels};
    const int64_t *dims = (t->channels_last ? last : first) + 4 - t->rank;
    return check(tarn_tensor_create(t->type, dims, t->rank, NULL, tensor));
}

static bool fill_sample(const picture *p, const target *t, const image_settings *image,
                        size_t sample, tarn_value *tensor) {
    size_t count = (size_t)(t->channels * t->height * t->width);
    float *rgb = picture_resize(p, (picture_fit)image->fit, t->height, t->width);
    float *values = allocate(count, sizeof *values);
    arrange(rgb, t, image, values);
    char *to = (char *)tarn_tensor_data(tensor) + sample * count * tarn_dtype_size(t->type);
    bool ok = check(tarn_convert(TARN_FLOAT32, values, t->type, to, count));
    free(values);
    free(rgb);
    return ok;
}

bool image_decode(const named_file *files, size_t count, const tarn_port *port,
                  const image_settings *image, tarn_value **tensor) {
    target t = {0};
    for (size_t i = 0; i < count; i++) {
        picture p;
        if (!picture_decode(files[i].file, &p))
            return fail_in("%s", files[i].path);
        bool ok = (i > 0 || make_tensor(port, &p, (int64_t)count, image, &t, tensor)) &&
                  fill_sample(&p, &t, image, i, *tensor);
        picture_free(&p);
        if (!ok)
            return fail_in("%s", files[i].path);
    }
    return true;
}
