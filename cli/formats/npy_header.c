/* The header of an .npy file: a Python dict literal with descr, fortran_order and shape. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/formats/npy.h"
#include "cli/support/report.h"

enum { MAGIC_SIZE = 6, DATA_ALIGNMENT = 64, MAX_WORD = 32 };

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

static const char kinds[] = {
    [TARN_BOOL] = 'b',   [TARN_INT8] = 'i',      [TARN_INT16] = 'i',      [TARN_INT32] = 'i',
    [TARN_INT64] = 'i',  [TARN_UINT8] = 'u',     [TARN_UINT16] = 'u',     [TARN_UINT32] = 'u',
    [TARN_UINT64] = 'u', [TARN_FLOAT16] = 'f',   [TARN_FLOAT32] = 'f',    [TARN_FLOAT64] = 'f',
    [TARN_STRING] = 'U', [TARN_COMPLEX64] = 'c', [TARN_COMPLEX128] = 'c',
};

char npy_kind(tarn_dtype type) {
    return (size_t)type < sizeof kinds ? kinds[type] : 0;
}

static bool malformed(void) {
    return fail("the .npy header is malformed");
}

static void skip_blanks(const char **at) {
    while (isspace((unsigned char)**at))
        ++*at;
}

/* Moves past `token` if it comes next. */
static bool take(const char **at, const char *token) {
    skip_blanks(at);
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    return true;
}

static bool take_quoted(const char **at, char word[MAX_WORD]) {
    if (!take(at, "'") && !take(at, "\""))
        return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || end - *at >= MAX_WORD)
        return false;
    snprintf(word, MAX_WORD, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

static bool parse_type(const char **at, npy_header *header) {
    char word[MAX_WORD];
    if (take(at, "["))
        return fail("holds a structured array; save one field of it");
    if (!take_quoted(at, word) || !word[0])
        return malformed();
    const char *code = word + (strchr("<>=|", word[0]) != NULL);
    header->swapped = (word[0] == '<' || word[0] == '>') && word[0] != NATIVE_ORDER;
    header->kind = code[0];
    if (code[0] == 'O')
        return fail("holds pickled Python objects; save numbers, or text with astype(str)");
    char *end;
    size_t size = code[0] && isdigit((unsigned char)code[1]) ? strtoull(code + 1, &end, 10) : 0;
    if (size > 0 && size <= INT32_MAX && *end == '\0') {
        header->item_size = code[0] == 'U' ? 4 * size : size;
        header->type = TARN_STRING;
        if (code[0] == 'U' || code[0] == 'S')
            return true;
        for (header->type = 0; (size_t)header->type < sizeof kinds; header->type++)
            if (kinds[header->type] == code[0] && tarn_dtype_size(header->type) == size)
                return true;
    }
    return fail("holds NumPy type '%s', which has no ONNX counterpart", word);
}

static bool parse_order(const char **at, npy_header *header) {
    header->fortran_order = take(at, "True");
    return header->fortran_order || take(at, "False") || malformed();
}

static bool parse_shape(const char **at, npy_header *header) {
    shape *s = &header->shape;
    if (!take(at, "("))
        return malformed();
    for (bool more = true; !take(at, ")"); more = take(at, ",")) {
        if (!more || !isdigit((unsigned char)**at))
            return malformed();
        if (s->rank == MAX_DIMS)
            return fail("the array has more than %d dimensions", MAX_DIMS);
        char *end;
        errno = 0;
        s->dims[s->rank++] = strtoll(*at, &end, 10);
        if (errno != 0)
            return fail("the array's size overflows");
        *at = end + (*end == 'L'); /* Python 2's long integers */
    }
    return true;
}

static bool parse_dict(const char *at, npy_header *header) {
    static const struct {
        const char *key;
        bool (*parse)(const char **at, npy_header *header);
    } fields[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    enum { FIELDS = sizeof fields / sizeof *fields };
    unsigned seen = 0;
    if (!take(&at, "{"))
        return malformed();
    for (bool more = true; !take(&at, "}"); more = take(&at, ",")) {
        char key[MAX_WORD];
        if (!more || !take_quoted(&at, key) || !take(&at, ":"))
            return malformed();
        unsigned i = 0;
        while (i < FIELDS && strcmp(key, fields[i].key) != 0)
            i++;
        if (i == FIELDS || seen & 1U << i)
            return malformed();
        seen |= 1U << i;
        if (!fields[i].parse(&at, header))
            return false;
    }
    return seen == (1U << FIELDS) - 1 || malformed();
}

bool npy_parse_header(file_bytes file, npy_header *header, size_t *size) {
    const unsigned char *bytes = (const unsigned char *)file.data;
    *header = (npy_header){0};
    if (file.size < MAGIC_SIZE + 6)
        return fail("the .npy header is cut short");
    unsigned version = bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return fail(".npy version %u is not known; 1 to 3 are", version);
    size_t start = MAGIC_SIZE + (version == 1 ? 4 : 6), length = 0;
    for (size_t i = start; i-- > MAGIC_SIZE + 2;)
        length = length << 8 | bytes[i];
    if (length > file.size - start)
        return fail("the .npy header is cut short");
    *size = start + length;
    char *dict = memcpy(allocate(length + 1, 1), file.data + start, length);
    bool ok = parse_dict(dict, header);
    free(dict);
    return ok;
}

void npy_write_header(FILE *stream, const npy_header *header) {
    bool ordered = header->item_size > 1 && header->kind != 'S';
    char *dict = format("{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                        ordered ? NATIVE_ORDER : '|', header->kind,
                        header->item_size / (header->kind == 'U' ? 4 : 1));
    for (size_t i = 0; i < header->shape.rank; i++)
        append(&dict, "%" PRId64 ", ", header->shape.dims[i]);
    append(&dict, ")}");
    int start = MAGIC_SIZE + 4;
    int length = ((start + (int)strlen(dict)) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT - start;
    fprintf(stream, NPY_MAGIC "%c%c%c%c%-*s\n", 1, 0, length & 0xFF, length >> 8, length - 1, dict);
    free(dict);
}
