/* Declared shapes. */
#include "graph/import/model.h"

#include <stdio.h>

bool port_allows(const tarn_port *port, const shape *s) {
    if (port->rank >= 0 && port->rank != s->rank)
        return false;
    for (int a = 0; a < port->rank; a++) {
        if (port->dims[a] >= 0 && port->dims[a] != s->dims[a])
            return false;
    }
    return true;
}

port_text port_format(const tarn_port *port) {
    port_text result = {"["};
    size_t used = 1;
    for (int a = 0; a < port->rank && a < MAX_RANK; a++) {
        char *end = result.text + used;
        size_t room = sizeof result.text - used;
        const char *comma = a ? "," : "", *name = *port->dim_names[a] ? port->dim_names[a] : "?";
        used +=
            (size_t)(port->dims[a] < 0 ? snprintf(end, room, "%s%.32s", comma, name)
                                       : snprintf(end, room, "%s%" PRId64, comma, port->dims[a]));
    }
    result.text[used] = ']';
    return result;
}
