/* Changes to a model that keep it well formed, and make its attributes, shapes, types or values
 * odd. */
#ifndef TARN_FUZZ_MUTATE_H
#define TARN_FUZZ_MUTATE_H

#include "base/memory.h"

#include <onnx/onnx-ml.pb-c.h>

/* An attribute whose name starts with this is a spare: no part of the model until it is chosen. */
enum { SPARE_MARK = '?' };

/* What a change needs is allocated in `memory`. */
void mutate_model(Onnx__ModelProto *model, region *memory, unsigned seed);

/* The graph's input of that name, or NULL. */
Onnx__ValueInfoProto *find_input(const Onnx__GraphProto *graph, const char *name);

#endif
