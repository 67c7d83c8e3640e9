#include "graph/ops/nn/image.h"

#include "graph/parser.h"

static tarn_status *parse_image_decoder(parser *p, void *params) {
    *(pixel_format *)params = (pixel_format)attr_choice(p, "pixel_format", "RGB|BGR|Grayscale");
    return NULL;
}

const op_def image_ops[] = {
    {"ImageDecoder", 20, 1, 1, TYPE(UINT8), NULL, PARAMS(parse_image_decoder, pixel_format),
     .flags = OP_DYNAMIC},
    {0},
};
