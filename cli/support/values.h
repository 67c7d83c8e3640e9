/* Looking into values, and describing them to people. Each string is the caller's to free. */
#ifndef TARN_CLI_SUPPORT_VALUES_H
#define TARN_CLI_SUPPORT_VALUES_H

#include <tarn/tarn.h>

bool is_floating(tarn_dtype type); /* real ones only */
bool is_complex(tarn_dtype type);

/* Converts `count` elements of a tensor of real numbers or bools, starting at `first`. */
bool read_numbers(const tarn_value *tensor, size_t first, size_t count, double *numbers);

/* A tensor of real numbers or bools. */
bool holds_real_numbers(const tarn_value *value);

/* `*result` is the caller's to free, even after a failure. */
bool convert_tensor(const tarn_value *tensor, tarn_dtype type, tarn_value **result);

/* What an optional holds; any other value, and an empty optional, as it is. */
const tarn_value *unwrap_optional(const tarn_value *value);

/* A map, or a sequence of them. */
bool is_map(tarn_kind kind);

/* The values of a map, as a tensor. Anything else is as from unwrap_optional. */
const tarn_value *unwrap_map(const tarn_value *value);

const char *kind_name(tarn_kind kind);

/* "[1, 3, 224, 224]" */
char *dims_text(const int64_t *dims, size_t rank);

/* The coordinates of an element, in the same form. */
char *position_text(const tarn_value *tensor, size_t index);

/* "float32 [1, 10]", "sequence of 3 tensors", "map of 2 string to float32" or "empty optional" */
char *value_text(const tarn_value *value);

/* "float32 [batch, 3, ?, ?]" */
char *port_text(const tarn_port *port);

/* One element, with floating-point numbers to `digits` significant digits. */
char *element_text(const tarn_value *tensor, size_t index, int digits);

#endif
