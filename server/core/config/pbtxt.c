#include "server/core/config/pbtxt.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "config.pb-c.h"
#include "server/core/config/tokens.h"
#include "server/support/files.h"

typedef ProtobufCFieldDescriptor field_schema;
typedef ProtobufCMessageDescriptor message_schema;

typedef struct parser {
    tokens tokens;
    json_t *lines;
} parser;

bool field_is_map(const field_schema *field) {
    const message_schema *entry = field->descriptor;
    return field->type == PROTOBUF_C_TYPE_MESSAGE && entry->n_fields == 2 &&
           strcmp(entry->fields[0].name, "key") == 0;
}

enum { PLACE_BYTES = 2 * WORD_BYTES };

static const char *place_of(const json_t *message, const char *field, char place[PLACE_BYTES]) {
    snprintf(place, PLACE_BYTES, "%p%s", (const void *)message, field);
    return place;
}

int pbtxt_line(const pbtxt *p, const json_t *message, const char *field) {
    char place[PLACE_BYTES];
    const json_t *line = json_object_get(p->lines, place_of(message, field, place));
    return (int)json_integer_value(line ? line
                                        : json_object_get(p->lines, place_of(message, "", place)));
}

static bool note_line(parser *p, const json_t *message, const char *field) {
    char place[PLACE_BYTES];
    return json_object_set_new(p->lines, place_of(message, field, place),
                               json_integer(p->tokens.line)) == 0 ||
           no_memory(p->tokens.why);
}

static bool read_text(tokens *t, json_t **value) {
    buffer text = {0};
    tokens_peek(t);
    tokens start = *t;
    bool ok = tokens_string(t, &text) &&
              ((*value = json_stringn(text.size ? text.data : "", text.size)) ||
               tokens_fail(&start, "the text is not UTF-8"));
    buffer_clear(&text);
    return ok;
}

static json_t *integer_from(const char *word, ProtobufCType type) {
    char *end;
    errno = 0;
    long long number = strtoll(word, &end, 0);
    bool is_signed = type == PROTOBUF_C_TYPE_INT32 || type == PROTOBUF_C_TYPE_INT64;
    long long most = type == PROTOBUF_C_TYPE_INT32    ? INT32_MAX
                     : type == PROTOBUF_C_TYPE_UINT32 ? UINT32_MAX
                                                      : INT64_MAX;
    return !errno && !*end && number <= most && number >= (is_signed ? -most - 1 : 0)
               ? json_integer(number)
               : NULL;
}

static json_t *truth_from(const char *word) {
    static const char *const words[] = {"false", "true", "f", "t", "0", "1"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasecmp(word, words[i]) == 0)
            return json_boolean(i % 2);
    return NULL;
}

static json_t *choice_from(const char *word, const ProtobufCEnumDescriptor *choices) {
    for (unsigned i = 0; i < choices->n_values; i++) {
        char number[16];
        snprintf(number, sizeof number, "%d", choices->values[i].value);
        if (strcasecmp(word, choices->values[i].name) == 0 || strcmp(word, number) == 0)
            return json_string(choices->values[i].name);
    }
    return NULL;
}

static bool read_scalar(tokens *t, const field_schema *field, json_t **value) {
    char word[WORD_BYTES];
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return read_text(t, value);
    if (!tokens_word(t, word))
        return tokens_expected(t, "a value");
    *value = field->type == PROTOBUF_C_TYPE_BOOL   ? truth_from(word)
             : field->type == PROTOBUF_C_TYPE_ENUM ? choice_from(word, field->descriptor)
                                                   : integer_from(word, field->type);
    return *value || tokens_fail(t, "%s is not a valid %s", word, field->name);
}

/* Up to `closer`, with only its brackets and quotes checked. */
static bool skip_fields(tokens *t, char closer, int depth) {
    static const char openers[] = "{<[", closers[] = "}>]";
    if (depth > MAX_PBTXT_DEPTH)
        return tokens_fail(t, "it is nested more than %d deep", MAX_PBTXT_DEPTH);
    for (char c; (c = tokens_peek(t)) != closer;) {
        if (!c || strchr(closers, c))
            return tokens_expected(t, (char[]){'\'', closer, '\'', 0});
        const char *opener = strchr(openers, c);
        bool is_text = c == '"' || c == '\'';
        t->at += !is_text;
        buffer text = {0};
        bool ok = is_text ? tokens_string(t, &text)
                          : !opener || skip_fields(t, closers[opener - openers], depth + 1);
        buffer_clear(&text);
        if (!ok)
            return false;
    }
    t->at++;
    return true;
}

static bool read_fields(parser *p, const message_schema *schema, json_t *message, char closer);

/* The schema has no cycle, so it bounds the depth. `*value` needs freeing either way. */
static bool read_value(parser *p, const field_schema *field, json_t **value) {
    tokens *t = &p->tokens;
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        return read_scalar(t, field, value);
    char closer = tokens_accept(t, '{') ? '}' : tokens_accept(t, '<') ? '>' : 0;
    if (!closer)
        return tokens_expected(t, "'{'");
    if (!(*value = json_object()) || !note_line(p, *value, ""))
        return no_memory(t->why);
    return field->descriptor == &pb__unread__descriptor
               ? skip_fields(t, closer, 1)
               : read_fields(p, field->descriptor, *value, closer);
}

/* A later entry of a map replaces an earlier one. */
static bool add_item(parser *p, const field_schema *field, json_t *items) {
    json_t *item = NULL;
    bool ok = read_value(p, field, &item);
    if (ok && json_is_object(items)) {
        const char *key = json_string_value(json_object_get(item, "key"));
        json_t *value = json_object_get(item, "value");
        ok = key && value
                 ? json_object_set(items, key, value) == 0 || no_memory(p->tokens.why)
                 : tokens_fail(&p->tokens, "each of the %s needs a key and a value", field->name);
    } else if (ok) {
        ok = json_array_append(items, item) == 0 || no_memory(p->tokens.why);
    }
    /* Lines go by addresses, so an entry must not give up its own for another message. */
    if (ok && json_is_object(items))
        ok = json_array_append(json_object_get(p->lines, "entries"), item) == 0 ||
             no_memory(p->tokens.why);
    json_decref(item);
    return ok;
}

static bool read_repeated(parser *p, const field_schema *field, json_t *message) {
    tokens *t = &p->tokens;
    json_t *items = json_object_get(message, field->name);
    if (!items && json_object_set_new(message, field->name,
                                      items = field_is_map(field) ? json_object() : json_array()))
        return no_memory(t->why);
    if (!tokens_accept(t, '['))
        return add_item(p, field, items);
    while (!tokens_accept(t, ']')) {
        if (!add_item(p, field, items))
            return false;
        if (!tokens_accept(t, ',') && tokens_peek(t) != ']')
            return tokens_expected(t, "',' or ']'");
    }
    return true;
}

static bool read_single(parser *p, const message_schema *schema, const field_schema *field,
                        json_t *message) {
    if (json_object_get(message, field->name))
        return tokens_fail(&p->tokens, "%s is given twice", field->name);
    /* No message has more than one group of alternatives. */
    for (const field_schema *other = schema->fields; other < schema->fields + schema->n_fields;
         other++)
        if (field->flags & other->flags & PROTOBUF_C_FIELD_FLAG_ONEOF &&
            json_object_get(message, other->name))
            return tokens_fail(&p->tokens, "%s cannot stand beside %s", field->name, other->name);
    json_t *value = NULL;
    bool ok = read_value(p, field, &value) &&
              (json_object_set(message, field->name, value) == 0 || no_memory(p->tokens.why));
    json_decref(value);
    return ok;
}

static bool read_fields(parser *p, const message_schema *schema, json_t *message, char closer) {
    tokens *t = &p->tokens;
    while (tokens_peek(t) != closer) {
        char name[WORD_BYTES];
        if (!tokens_word(t, name))
            return tokens_expected(t, closer == '}' ? "a setting or '}'" : "a setting");
        const field_schema *field = NULL;
        for (unsigned i = 0; i < schema->n_fields && !field; i++)
            field = strcasecmp(schema->fields[i].name, name) == 0 ? &schema->fields[i] : NULL;
        if (!field)
            return tokens_fail(t, "there is no setting %s here", name);
        if (!note_line(p, message, field->name))
            return false;
        tokens_accept(t, ':');
        if (!(field->label == PROTOBUF_C_LABEL_REPEATED ? read_repeated(p, field, message)
                                                        : read_single(p, schema, field, message)))
            return false;
        if (!tokens_accept(t, ','))
            tokens_accept(t, ';');
    }
    t->at += closer != 0;
    return true;
}

bool pbtxt_parse(const char *text, size_t size, const message_schema *schema, pbtxt *result,
                 problem *why) {
    *result = (pbtxt){json_object(), json_pack("{s[]}", "entries")};
    problem cause;
    parser p = {{text_start(text, size, &cause), text + size, 1, why}, result->lines};
    if (!p.tokens.at)
        return tokens_fail(&p.tokens, "it %s", cause.message);
    if (!result->root || !note_line(&p, result->root, ""))
        return no_memory(why);
    return read_fields(&p, schema, result->root, 0);
}

void pbtxt_free(pbtxt *p) {
    json_decref(p->root);
    json_decref(p->lines);
    *p = (pbtxt){0};
}
