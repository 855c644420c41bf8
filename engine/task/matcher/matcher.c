/* Finds a pattern's groups, or the words, in the lines that it can, and leaves the others to SQL.
 *
 * A pattern is matched at a line's start, by trying its choices in their order and going back on a
 * miss. So the first match found is the one that RE2 gives. That can take very long, so there are
 * only a few steps for each byte, and then the line is left to RE2. program.py mirrors the enum.
 */

#include <stdint.h>
#include <string.h>

#include "../../views.h"

#define DEPTH 512
#define MOST_GROUPS 128

enum code { BYTE, ONE, RUN, EITHER, JUMP, SAVE, START, END, MATCH };

/* BYTE has a byte, SAVE a group's edge, and EITHER and JUMP distances to steps. ONE and RUN have a
 * set and, if it lacks only one byte or two, those. */
struct step { int32_t code, first, second; };

struct program {
    const struct step *steps;
    int64_t count;
    const uint8_t (*sets)[256]; /* a set has all the characters beyond ASCII, or none */
    int64_t groups;
};

/* A way to go on. A run may end anywhere down to `least`. A step below 0 restores an edge. */
struct choice { int32_t step; uint32_t at, least; };

static inline int is_within_character(uint8_t byte) { return (byte & 0xc0) == 0x80; }

static inline uint32_t end_of_run(const uint8_t *set, int32_t stops, const uint8_t *line, uint32_t at,
                                  uint32_t length) {
    const uint64_t ones = 0x0101010101010101, one = ones * (stops & 0xff), other = ones * (uint8_t)(stops >> 8);
    for (uint64_t eight; stops >= 0 && at + 8 <= length; at += 8) {
        memcpy(&eight, line + at, 8);
        /* Its lowest bit is in the first byte that equals either. */
        const uint64_t found = (((eight ^ one) - ones) | ((eight ^ other) - ones)) & ~eight & ones << 7;
        if (found) return at + (uint32_t)__builtin_ctzll(found) / 8;
    }
    while (at < length && set[line[at]]) at++;
    return at;
}

static int matches(const struct program *program, const uint8_t *line, uint32_t length, uint32_t *edges) {
    struct choice choices[DEPTH];
    int depth = 0;
    uint32_t at = 0;
    int64_t steps_left = 6 * (int64_t)length + 2 * program->count;
    for (const struct step *step = program->steps; depth < DEPTH && steps_left-- > 0;) {
        const int32_t number = (int32_t)(step - program->steps);
        int holds = 1;
        switch (step->code) {
        case BYTE:
            holds = at < length && line[at++] == step->first;
            break;
        case ONE:
            holds = at < length && program->sets[step->first][line[at++]];
            while (at < length && is_within_character(line[at])) at++;
            break;
        case RUN: {
            const uint32_t least = at;
            at = end_of_run(program->sets[step->first], step->second, line, at, length);
            steps_left -= (at - least) / 4;
            choices[depth] = (struct choice){number + 1, at, least};
            depth += at > least;
            break;
        }
        case EITHER:
            choices[depth++] = (struct choice){number + step->second, at, at};
            /* fall through */
        case JUMP:
            step += step->first;
            continue;
        case SAVE:
            choices[depth++] = (struct choice){~step->first, edges[step->first], 0};
            edges[step->first] = at;
            break;
        case START:
            holds = at == 0;
            break;
        case END:
            holds = at == length;
            break;
        default:
            return 1;
        }
        if (holds) {
            step++;
            continue;
        }
        for (; depth && choices[depth - 1].step < 0; depth--)
            edges[~choices[depth - 1].step] = choices[depth - 1].at;
        if (!depth) return 0;
        struct choice *last = choices + depth - 1;
        while (last->at > last->least && is_within_character(line[--last->at])) continue;
        step = program->steps + last->step;
        at = last->at;
        depth -= at == last->least;
    }
    return 0;
}

/* Arrow's string views of `text`, and a bit for each to say that it was done here. */
struct lines {
    const uint8_t *text;
    int64_t size;
    const uint8_t *views;
    int64_t count;
    uint8_t *valid;
};

/* A line lies in the text or, if it is short, in its own view. */
struct line { const uint8_t *base; int64_t base_size; uint32_t start, length; };

INLINE struct line line_at(const struct lines *lines, int64_t row) {
    const uint8_t *view = lines->views + 16 * row;
    const uint32_t length = (uint32_t)word_at(view);
    if (length <= SHORT) return (struct line){view + 4, SHORT, 0, length};
    return (struct line){lines->text, lines->size, (uint32_t)(word_at(view + 8) >> 32), length};
}

/* Each of `groups` gets views of the text. Gives the number of lines that are left to RE2. */
int64_t mrweb_match(const struct lines *lines, const struct program *program, uint8_t *const *groups) {
    int64_t left = 0;
    memset(lines->valid, 0xff, (size_t)(lines->count + 7) / 8);
    for (int64_t row = 0; row < lines->count; row++) {
        const struct line line = line_at(lines, row);
        uint32_t edges[2 * MOST_GROUPS];
        memset(edges, 0, (size_t)program->groups * 8);
        /* Where most lines don't match, trying them all would only add to RE2's time. */
        if (left > 1000 + 3 * (row - left) || !matches(program, line.base + line.start, line.length, edges)) {
            memset(edges, 0, (size_t)program->groups * 8);
            lines->valid[row / 8] &= (uint8_t) ~(1 << row % 8);
            left++;
        }
        for (int64_t g = 0; g < program->groups; g++)
            put_view(groups[g] + 16 * row, line.base, line.base_size, 0, line.start + edges[2 * g],
                     edges[2 * g + 1] - edges[2 * g]);
    }
    return left;
}

/* Copies each line with a space for all but letters and digits. Gives the number of lines that are
 * left to SQL, as they are not ASCII. */
int64_t mrweb_space(const struct lines *lines, int64_t lowercase, uint32_t *offsets, uint8_t *out) {
    int64_t left = 0;
    memset(lines->valid, 0xff, (size_t)(lines->count + 7) / 8);
    offsets[0] = 0;
    for (int64_t row = 0; row < lines->count; row++) {
        const struct line line = line_at(lines, row);
        const uint8_t *from = line.base + line.start;
        uint8_t *restrict to = out + offsets[row], all = 0;
        for (uint32_t i = 0; i < line.length; i++) {
            const uint8_t byte = from[i], lower = byte | 0x20;
            const int is_kept = ((uint8_t)(lower - 'a') < 26) | ((uint8_t)(byte - '0') < 10);
            to[i] = !is_kept ? ' ' : lowercase ? lower : byte;
            all |= byte;
        }
        offsets[row + 1] = offsets[row] + line.length;
        if (all < 0x80) continue;
        lines->valid[row / 8] &= (uint8_t) ~(1 << row % 8);
        left++;
    }
    return left;
}
