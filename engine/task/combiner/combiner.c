/* Groups Arrow rows by their keys, and keeps counts, sums and extremes for each group.
 *
 * A group is a row of 64-bit words: a *cell* of two words for each key, and then a *state* for each
 * fold. Rows are taken a vector at a time, so that memory is fetched for many of them at once.
 * groups.py mirrors the structs and enums.
 */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../../views.h"

#define VECTOR 256

/* A state has the count of values that weren't null, then a number of two words, then a rest. */
enum fold { COUNT, SUM, MIN, MAX, SUM_DOUBLE, MIN_DOUBLE, MAX_DOUBLE, EXACT_SUM };

/* A cell is a view, or an integer with its sign extended. A long text's `high` is its address
 * while it is looked up, and its place in its column's texts once it is stored. */
static const struct view NULL_CELL = {0, 1};

struct column {
    int64_t bytes; /* of a value: 16 for a view of a text, and 4 for its offset */
    int64_t is_text;
    int64_t fold, word; /* where its cell or state is in a group */
    const uint8_t *valid, *values, *const *texts;
    int64_t texts_size;    /* of the only buffer that offsets have */
    const int64_t *places; /* if given, row i has the value at places[i], which is below `length` */
    int64_t length;
    uint8_t *stored; /* a key's long texts */
    int64_t stored_size, stored_room;
};

struct slot { uint32_t tag, group; }; /* groups count from 1; a tag's top bits are its home */

struct table {
    struct column *columns; /* the keys, and then the folds */
    int64_t keys, folds, words;
    uint64_t *groups;
    int64_t count, most_bytes;
    struct slot *slots;
    int64_t bits;
    int64_t stored_size; /* of all the keys */
    int64_t cleared; /* the groups that are in use, or all zeros */
};

INLINE double as_double(uint64_t word) {
    double value;
    return memcpy(&value, &word, 8), value;
}

INLINE int is_valid(const uint8_t *valid, int64_t row) { return !valid || valid[row / 8] >> row % 8 & 1; }

/* Only a sum can have more digits than fit its low word. */
INLINE int64_t number_at(const uint8_t *values, int64_t bytes, int64_t row) {
    return bytes == 8   ? ((const int64_t *)values)[row]
           : bytes == 4 ? ((const int32_t *)values)[row]
           : bytes == 2 ? ((const int16_t *)values)[row]
           : bytes == 1 ? ((const int8_t *)values)[row]
                        : ((const int64_t *)values)[2 * row];
}

/* --- Keys --- */

INLINE int is_long(const struct column *column, struct view cell) {
    return column->is_text && (uint32_t)cell.low > SHORT;
}

INLINE struct view view_at(const struct column *column, int64_t row) {
    if (column->bytes == 16)
        return (struct view){word_at(column->values + 16 * row), word_at(column->values + 16 * row + 8)};
    const uint32_t *offsets = (const uint32_t *)column->values + row;
    if (offsets[0] == offsets[1]) return (struct view){0, 0};
    return view_of(column->texts[0], column->texts_size, 0, offsets[0], offsets[1] - offsets[0]);
}

INLINE uint64_t mix(uint64_t a, uint64_t b) {
    const uint64_t one = a ^ 0x9e3779b97f4a7c15, other = b ^ 0xd6e8feb86659fd93;
    return (uint64_t)((unsigned __int128)one * other >> 64) + one * other + a;
}

/* `text` has the bytes of a long text, and is otherwise null. */
INLINE uint64_t hash_on(uint64_t hash, struct view cell, const uint8_t *text) {
    if (text) {
        const uint8_t *last = text + (uint32_t)cell.low - 8;
        for (; text < last; text += 8) hash = mix(hash, word_at(text));
        cell.high = word_at(last);
    }
    return mix(hash ^ cell.low, cell.high);
}

/* Tells whether any is a long text. */
static int read_keys(const struct column *given, int64_t first, int count, struct view *cells,
                     uint64_t *hashes) {
    const struct column column = *given;
    int has_long = 0;
    for (int i = 0; i < count; i++) {
        const int64_t row = column.places ? column.places[first + i] : first + i;
        struct view cell = NULL_CELL;
        const uint8_t *text = NULL;
        if ((column.places && row >= column.length) || !is_valid(column.valid, row)) {
        } else if (!column.is_text) {
            const int64_t number = number_at(column.values, column.bytes, row);
            cell = (struct view){(uint64_t)number, 0 - (uint64_t)(number < 0)};
        } else if ((uint32_t)(cell = view_at(&column, row)).low > SHORT) {
            text = column.texts[(uint32_t)cell.high] + (cell.high >> 32);
            cell.high = (uintptr_t)text;
            has_long = 1;
        }
        cells[i].low = cell.low;
        cells[i].high = cell.high;
        hashes[i] = hash_on(hashes[i], cell, text);
    }
    return has_long;
}

/* A row's cells are a vector apart. */
INLINE int has_keys(const struct table *table, int64_t keys, int has_long, const uint64_t *group,
                    const struct view *cells) {
    for (int64_t k = 0; k < keys; k++, group += 2, cells += VECTOR) {
        if (group[0] != cells->low) return 0;
        if (has_long && is_long(table->columns + k, *cells)
                ? memcmp(table->columns[k].stored + (group[1] >> 32), (const void *)cells->high, (uint32_t)cells->low)
                : group[1] != cells->high)
            return 0;
    }
    return 1;
}

INLINE int store_keys(struct table *table, int64_t keys, int has_long, uint64_t *group,
                      const struct view *cells) {
    for (int64_t k = 0; k < keys; k++, group += 2, cells += VECTOR) {
        group[0] = cells->low;
        group[1] = cells->high;
        if (!has_long || !is_long(table->columns + k, *cells)) continue;
        struct column *key = table->columns + k;
        const int64_t length = (uint32_t)cells->low, size = key->stored_size + length;
        if (size > key->stored_room) {
            uint8_t *larger = size > INT32_MAX ? NULL : realloc(key->stored, (size_t)(2 * size));
            if (!larger) return 0;
            key->stored = larger;
            key->stored_room = 2 * size < INT32_MAX ? 2 * size : INT32_MAX;
        }
        memcpy(key->stored + key->stored_size, (const void *)cells->high, (size_t)length);
        group[1] = (uint64_t)key->stored_size << 32;
        key->stored_size = size;
        table->stored_size += length;
    }
    return 1;
}

/* For a vector of new groups. Each collision is a mispredicted branch, so few slots are kept emptier. */
static int make_room(struct table *table) {
    if (table->cleared < table->count + VECTOR) {
        const int64_t more = table->count + VECTOR - table->cleared;
        memset(table->groups + table->words * table->cleared, 0, (size_t)(8 * table->words * more));
        table->cleared += more;
    }
    if (table->slots && (table->bits < 20 ? 4 : 2) * (table->count + VECTOR) <= 1LL << table->bits) return 1;
    const int64_t bits = table->slots ? table->bits + 1 + (table->bits < 20) : 12;
    struct slot *slots = calloc(1ULL << bits, sizeof *slots);
    if (!slots) return 0;
    for (int64_t old = 0; table->slots && old < 1LL << table->bits; old++) {
        if (!table->slots[old].group) continue;
        uint32_t at = table->slots[old].tag >> (32 - bits);
        while (slots[at].group) at = (at + 1) & ((1U << bits) - 1);
        slots[at] = table->slots[old];
    }
    free(table->slots);
    table->slots = slots;
    table->bits = bits;
    return 1;
}

INLINE int find_groups(struct table *table, int64_t keys, int has_long, int count,
                       const struct view *cells, const uint64_t *hashes, uint64_t **found) {
    struct slot *const slots = table->slots;
    uint64_t *const groups = table->groups;
    const int64_t words = table->words, shift = 64 - table->bits;
    const uint32_t mask = (1U << table->bits) - 1;
    if (table->bits > 14) { /* more than the nearer caches hold */
        for (int i = 0; i < count; i++) __builtin_prefetch(slots + (hashes[i] >> shift));
        for (int i = 0; i < count; i++) {
            const uint64_t *next = groups + words * slots[hashes[i] >> shift].group;
            __builtin_prefetch((const void *)((uintptr_t)next - 8 * (uint64_t)words));
            __builtin_prefetch((const void *)((uintptr_t)next - 8));
        }
    }
    for (int i = 0; i < count; i++) {
        const uint32_t tag = (uint32_t)(hashes[i] >> 32);
        for (uint32_t at = (uint32_t)(hashes[i] >> shift);; at = (at + 1) & mask) {
            const struct slot slot = slots[at];
            if (!slot.group) {
                found[i] = groups + words * table->count;
                if (!store_keys(table, keys, has_long, found[i], cells + i)) return 0;
                slots[at] = (struct slot){tag, (uint32_t)++table->count};
                break;
            }
            uint64_t *group = found[i] = groups + words * (slot.group - 1);
            if (slot.tag == tag && has_keys(table, keys, has_long, group, cells + i)) break;
        }
    }
    return 1;
}

/* --- Folds --- */

INLINE void add(uint64_t *state, __int128 number) {
    unsigned __int128 sum = ((unsigned __int128)state[2] << 64 | state[1]) + (unsigned __int128)number;
    state[1] = (uint64_t)sum;
    state[2] = (uint64_t)(sum >> 64);
}

/* Halves go up. `size` is not negative, and is below 1e19. */
INLINE double rounded(double size) {
    if (size >= 0x1p52) return size;
    const double below = (double)(int64_t)size;
    return below + (size - below >= 0.5);
}

/* Splits a value into billionths and a rest, exactly as engine/sql/sums.py does. */
INLINE void add_exactly(uint64_t *state, double value) {
    const double size = __builtin_fabs(value);
    double rest = value;
    if (size < 1e19) {
        double scale = 1e9;
        for (double limit = 2e6; size >= limit && scale > 1; limit *= 10) scale /= 10;
        double whole = rounded(size * scale);
        if (whole / scale != size) whole = rounded(size * (scale = 512));
        const __int128 billionths = (__int128)(uint64_t)whole * (int64_t)(1e9 / scale);
        add(state, value < 0 ? -billionths : billionths);
        rest = value - __builtin_copysign(whole / scale, value);
    }
    rest += as_double(state[3]);
    memcpy(state + 3, &rest, 8);
}

/* NaN is above all else, as in SQL. */
INLINE int is_below(double a, double b) { return a < b || (b != b && a == a); }

INLINE void fold_as(int fold, const struct column *given, int64_t first, int count, uint64_t **found) {
    const struct column column = *given;
    for (int i = 0; i < count; i++) {
        if (!is_valid(column.valid, first + i)) continue;
        uint64_t *state = found[i] + column.word;
        const int is_first = !state[0]++;
        if (fold == COUNT) continue;
        const int64_t number = number_at(column.values, column.bytes, first + i);
        const double value = as_double((uint64_t)number), held = as_double(state[1]);
        if (fold == SUM) {
            __int128 wide = number;
            if (column.bytes == 16) memcpy(&wide, column.values + 16 * (first + i), 16);
            add(state, wide);
        } else if (fold == SUM_DOUBLE) {
            const double sum = held + value;
            memcpy(state + 1, &sum, 8);
        } else if (fold == EXACT_SUM) {
            add_exactly(state, value);
        } else {
            const int wins = is_first | (fold == MIN          ? number < (int64_t)state[1]
                                         : fold == MAX        ? number > (int64_t)state[1]
                                         : fold == MIN_DOUBLE ? is_below(value, held)
                                                              : is_below(held, value));
            state[1] ^= (state[1] ^ (uint64_t)number) & (0 - (uint64_t)wins); /* with no branch */
            state[2] = 0 - (state[1] >> 63);
        }
    }
}

/* Adds the columns' rows from `first` up to `end`, or until the groups take `most_bytes`. They need
 * room for a vector more. Gives the row that it stopped at, or -1 if memory ran out. */
int64_t mrweb_group(struct table *table, int64_t first, int64_t end) {
    struct view *cells = malloc((size_t)table->keys * VECTOR * sizeof *cells);
    if (!cells) return -1;
    while (first < end && table->count * table->words * 8 + table->stored_size < table->most_bytes) {
        const int count = end - first < VECTOR ? (int)(end - first) : VECTOR;
        uint64_t hashes[VECTOR] = {0}, *found[VECTOR];
        const struct column *column = table->columns;
        int has_long = 0;
        for (int64_t k = 0; k < table->keys; k++)
            has_long |= read_keys(column++, first, count, cells + k * VECTOR, hashes);
        /* The commonest cases get loops of their own. */
#define FIND(keys, has_long) find_groups(table, keys, has_long, count, cells, hashes, found)
        if (!make_room(table) || !(has_long || table->keys > 2 ? FIND(table->keys, has_long)
                                   : table->keys == 2          ? FIND(2, 0)
                                                               : FIND(1, 0))) {
            first = -1;
            break;
        }
        for (int64_t f = 0; f < table->folds; f++, column++) switch (column->fold) {
#define AS(fold) case fold: fold_as(fold, column, first, count, found); break;
            AS(COUNT) AS(SUM) AS(MIN) AS(MAX)
            AS(SUM_DOUBLE) AS(MIN_DOUBLE) AS(MAX_DOUBLE) AS(EXACT_SUM)
        }
        first += count;
    }
    free(cells);
    return first;
}

/* --- Giving the groups back as columns --- */

/* Gives each group its row, in the order of its partition by the keys that have a bit in `by`.
 * `starts` comes zeroed, and gets each partition's first row, and then the end. */
void mrweb_partition(const struct table *table, uint64_t by, int64_t partitions, uint32_t *starts,
                     uint32_t *rows) {
    for (int64_t g = 0; g < table->count; g++) {
        const uint64_t *group = table->groups + table->words * g;
        uint64_t hash = 0;
        for (int64_t k = 0; k < table->keys; k++) {
            const struct view cell = {group[2 * k], group[2 * k + 1]};
            const struct column *key = table->columns + k;
            const uint8_t *text = is_long(key, cell) ? key->stored + (cell.high >> 32) : NULL;
            if (by >> k & 1) hash = hash_on(hash, cell, text);
        }
        starts[rows[g] = (uint32_t)((mix(hash, 0) >> 32) * (uint64_t)partitions >> 32)]++;
    }
    for (int64_t p = 1; p <= partitions; p++) starts[p] += starts[p - 1];
    for (int64_t g = table->count - 1; g >= 0; g--) rows[g] = --starts[rows[g]];
}

INLINE int64_t scatter(size_t bytes, const struct table *table, const uint32_t *rows, int64_t word,
                       int64_t counted, uint8_t *valid, uint8_t *values) {
    const uint64_t *group = table->groups;
    const int64_t count = table->count, words = table->words, is_key = word < 2 * table->keys;
    int64_t nulls = 0;
    for (int64_t g = 0; g < count; g++, group += words) {
        memcpy(values + bytes * rows[g], group + word, bytes);
        if (is_key ? group[word] == NULL_CELL.low && group[word + 1] == NULL_CELL.high
                   : counted && !group[counted]) {
            memset(values + bytes * rows[g], 0, bytes);
            valid[rows[g] / 8] &= (uint8_t) ~(1 << rows[g] % 8);
            nulls++;
        }
    }
    return nulls;
}

/* Copies `bytes` from each group's `word` to its row. If `counted` is given, a value is null where
 * that word is 0. Gives the number of nulls. */
int64_t mrweb_column(const struct table *table, const uint32_t *rows, int64_t word, int64_t bytes,
                     int64_t counted, uint8_t *valid, uint8_t *values) {
    memset(valid, 0xff, (size_t)(table->count + 7) / 8);
    return bytes == 16  ? scatter(16, table, rows, word, counted, valid, values)
           : bytes == 8 ? scatter(8, table, rows, word, counted, valid, values)
                        : scatter((size_t)bytes, table, rows, word, counted, valid, values);
}

void mrweb_empty(struct table *table) {
    for (struct column *key = table->columns; key < table->columns + table->keys; key++) {
        free(key->stored);
        key->stored = NULL;
        key->stored_size = key->stored_room = 0;
    }
    free(table->slots);
    table->slots = NULL;
    table->count = table->stored_size = table->cleared = 0;
}
