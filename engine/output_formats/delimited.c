/* Joins Arrow columns of texts into lines, and quotes the texts that a reader would misread. */

#include <stdint.h>
#include <string.h>

struct column {
    const uint8_t *valid, *text;
    const int32_t *offsets;
    int64_t has_marks;
};

struct lines {
    struct column *columns;
    int64_t count, separator;
    /* Ends with a 0. A text with one of these is quoted. With none, nothing is. */
    const uint8_t *marks;
};

static int is_blank(uint8_t byte) { return byte == ' ' || byte == '\t'; }

/* Bare, an empty text would be read as null, and blanks at the ends would be trimmed. */
static int needs_quotes(const uint8_t *at, const uint8_t *end, const uint8_t *is_mark) {
    if (at == end || is_blank(*at) || is_blank(end[-1])) return 1;
    while (is_mark && at < end)
        if (is_mark[*at++]) return 1;
    return 0;
}

/* `out` has room for every text twice over, and three bytes more for each. Gives the size. */
int64_t mrweb_join(const struct lines *lines, int64_t rows, uint8_t *out) {
    struct column *const first = lines->columns, *const last = first + lines->count - 1;
    const int quotes = *lines->marks;
    uint8_t is_mark[256] = {0}, *to = out;
    for (const uint8_t *mark = lines->marks; *mark; mark++) is_mark[*mark] = 1;
    for (struct column *c = first; c <= last; c++) { /* most columns have no mark anywhere */
        c->has_marks = 0;
        for (const uint8_t *mark = lines->marks; *mark && c->offsets[rows] && !c->has_marks; mark++)
            c->has_marks = memchr(c->text, *mark, (size_t)c->offsets[rows]) != NULL;
    }
    for (int64_t row = 0; row < rows; row++) {
        for (const struct column *c = first; c <= last; c++) {
            const uint8_t *at = c->text + c->offsets[row], *end = c->text + c->offsets[row + 1];
            if (c->valid && !(c->valid[row / 8] >> row % 8 & 1)) {
            } else if (quotes && needs_quotes(at, end, c->has_marks ? is_mark : NULL)) {
                for (*to++ = '"'; at < end; *to++ = *at++)
                    if (*at == '"') *to++ = '"';
                *to++ = '"';
            } else if (at < end) {
                to = (uint8_t *)memcpy(to, at, (size_t)(end - at)) + (end - at);
            }
            *to++ = c == last ? '\n' : (uint8_t)lines->separator;
        }
    }
    return to - out;
}
