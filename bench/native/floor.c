/* What the memory system alone costs: yardsticks that no kernel can beat by much. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { VECTORS = 4 };
typedef uint64_t vector __attribute__((vector_size(32)));
typedef struct block {
    vector part[VECTORS];
} block;

/* Both streams advance together, as they do in a pool. Every byte read reaches the output, so the
 * compiler can drop nothing. */
static void stream(const block *input, size_t inputs, block *output, size_t outputs) {
    vector seen[VECTORS] = {{0}};
    size_t owed = 0;
    for (size_t out = 0; out < outputs; out++) {
        for (owed += inputs; owed >= outputs; owed -= outputs, input++) {
            for (int i = 0; i < VECTORS; i++)
                seen[i] ^= input->part[i];
        }
        for (int i = 0; i < VECTORS; i++)
            output[out].part[i] = seen[i];
    }
}

static size_t share(size_t count, int part, int parts) {
    return count * (size_t)part / (size_t)parts;
}

static void stream_part(const block *input, size_t inputs, block *output, size_t outputs, int part,
                        int parts) {
    size_t in = share(inputs, part, parts), out = share(outputs, part, parts);
    stream(input + in, share(inputs, part + 1, parts) - in, output + out,
           share(outputs, part + 1, parts) - out);
}

/* Reads the input and writes the output once, in whole blocks. Both are aligned to 32 bytes. */
void floor_pass(const void *input, size_t input_size, void *output, size_t output_size,
                int threads) {
    size_t inputs = input_size / sizeof(block), outputs = output_size / sizeof(block);
    if (threads == 1) {
        stream(input, inputs, output, outputs);
        return;
    }
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < threads; part++)
        stream_part(input, inputs, output, outputs, part, threads);
}

void copy_pass(const char *input, char *output, size_t size, int threads) {
    if (threads == 1) {
        memcpy(output, input, size);
        return;
    }
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < threads; part++) {
        size_t begin = share(size, part, threads);
        memcpy(output + begin, input + begin, share(size, part + 1, threads) - begin);
    }
}
