/* ImageDecoder. */
#ifndef TARN_GRAPH_OPS_NN_IMAGE_H
#define TARN_GRAPH_OPS_NN_IMAGE_H

/* The params. */
typedef enum pixel_format { PIXELS_RGB, PIXELS_BGR, PIXELS_GREY } pixel_format;

#endif
