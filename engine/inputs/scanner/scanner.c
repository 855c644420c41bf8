/* Finds the records and fields of delimited text, and writes the wanted ones as Arrow columns.
 *
 * It takes only text that is *clean*: that every parser would read alike. For anything else it
 * answers NOT_CLEAN, and the careful path in Python decides what the text means. Likewise it gives
 * a field its type only if it is spelled plainly, and otherwise marks the column a misfit.
 *
 * The text is taken a window at a time, small enough to stay in the processor's cache. `mark` finds
 * the window's separators and line ends, 64 bytes at a step, and `fill` then does a column at a
 * time. __init__.py mirrors the structs and enums.
 */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../../views.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

_Static_assert(sizeof(void *) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "mrweb needs a little-endian processor of 64 bits");

#define WINDOW 32768
#define NONE (-1)

enum answer { DONE, FULL, NOT_CLEAN, NO_MEMORY };
enum kind { TEXT, INTEGER, DOUBLE, DECIMAL, DATE, TIMESTAMP, BOOLEAN, LINE, NUMBER, WIDTH };

struct column {
    int64_t kind;
    int64_t field;  /* from 0 */
    int64_t among;  /* it is null unless the record has so many fields; 0 for any */
    int64_t bytes;  /* of an integer */
    int64_t scale;  /* of a decimal */
    int64_t most;   /* of an integer, or of a decimal's digits as one */
    uint8_t *values, *valid;
    int64_t nulls, misfit;
};

/* Takes the records that have `fields` fields. With 0, it takes those that no earlier table has. */
struct table {
    int64_t fields, count, rows;
    struct column *columns;
};

struct scan {
    const uint8_t *text;
    int64_t size, position;
    int64_t separator, quote, escape; /* a byte, or NONE */
    int64_t decimal_mark;
    /* In CSV a bare empty field is null, blanks around a field and leading zeros aren't plain, and
     * empty lines are skipped. */
    int64_t is_csv, quoted_nulls, null_rows, is_utf8;
    int64_t level;
    struct table *tables;
    int64_t count, capacity;
    uint8_t *unescaped; /* as long as the text; takes the fields that have doubled quotes */
    int64_t unescaped_size;
    int64_t records, line_ends;
};

struct record {
    uint32_t start, first, number; /* `first` is the index of its first mark */
    uint32_t fields, width;        /* a blank line has one field, and a width of 0 */
};

struct window {
    int64_t size;
    uint32_t *marks;  /* where each field ends */
    uint32_t *breaks; /* the index in `marks` of each record's end */
    struct record *records, *chosen;
    int64_t break_count, has_high_bytes, has_quoted_breaks;
};

/* --- Masks: a bit for each of 64 bytes, set if it equals `byte` or, for HIGH, isn't ASCII --- */

#define HIGH 256
typedef uint64_t (*masker)(const uint8_t *block, int byte);

static inline uint64_t mask_plain(const uint8_t *block, int byte) {
    uint64_t mask = 0;
    for (int i = 0; i < 64; i++)
        mask |= (uint64_t)(byte == HIGH ? block[i] >> 7 : block[i] == byte) << i;
    return mask;
}

#if defined(__x86_64__)
#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

static inline uint64_t mask_128(const uint8_t *block, int byte) {
    uint64_t mask = 0;
    for (int i = 0; i < 64; i += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(block + i));
        if (byte != HIGH) bytes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)byte));
        mask |= (uint64_t)(uint16_t)_mm_movemask_epi8(bytes) << i;
    }
    return mask;
}

AVX2 static inline uint64_t mask_256(const uint8_t *block, int byte) {
    uint64_t mask = 0;
    for (int i = 0; i < 64; i += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(block + i));
        if (byte != HIGH) bytes = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)byte));
        mask |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << i;
    }
    return mask;
}

/* The best `level` that this processor and its system support. */
int mrweb_level(void) {
    unsigned a, b, c, d, both = bit_OSXSAVE | bit_POPCNT, all = bit_AVX2 | bit_BMI | bit_BMI2;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & both) != both) return 1;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & 6) != 6) return 1;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & all) == all ? 2 : 1;
}
#elif defined(__aarch64__)
static inline uint64_t mask_128(const uint8_t *block, int byte) {
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t bits[4];
    for (int i = 0; i < 4; i++) {
        uint8x16_t bytes = vld1q_u8(block + 16 * i);
        bytes = byte == HIGH ? vcgeq_u8(bytes, vdupq_n_u8(128))
                             : vceqq_u8(bytes, vdupq_n_u8((uint8_t)byte));
        bits[i] = vandq_u8(bytes, weights);
    }
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(bits[0], bits[1]), vpaddq_u8(bits[2], bits[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

int mrweb_level(void) { return 1; }
#else
int mrweb_level(void) { return 0; }
#endif

/* --- Marking --- */

/* The bytes that follow the mask's. `carry` takes its last bit to the next block. */
INLINE uint64_t after(uint64_t mask, uint64_t *carry) {
    uint64_t moved = mask << 1 | *carry;
    *carry = mask >> 63;
    return moved;
}

/* From each opening quote up to its closing one: the bytes with an odd count of them so far. */
INLINE uint64_t within(uint64_t quotes) {
    for (int distance = 1; distance < 64; distance *= 2) quotes ^= quotes << distance;
    return quotes;
}

typedef uint32_t eight_marks __attribute__((vector_size(32), aligned(4)));
/* For each byte, the places of its set bits. */
static eight_marks places_of_bits[256] __attribute__((aligned(32)));

__attribute__((constructor)) static void list_places(void) {
    for (int byte = 0; byte < 256; byte++)
        for (int bit = 0, count = 0; bit < 8; bit++)
            if (byte >> bit & 1) places_of_bits[byte][count++] = (uint32_t)bit;
}

/* Both ways avoid branches by writing past the last mark. What they write there is unused. */
INLINE uint32_t *put_marks(uint32_t *marks, uint32_t at, uint64_t ends, int are_many) {
    if (are_many) {
#pragma GCC unroll 8
        for (uint32_t bit = 0; bit < 64; bit += 8) {
            *(eight_marks *)marks = places_of_bits[ends >> bit & 0xff] + (at + bit);
            marks += __builtin_popcountll(ends >> bit & 0xff);
        }
        return marks;
    }
    do {
        *marks = at + (uint32_t)__builtin_ctzll(ends | 1ULL << 63);
        marks += ends != 0;
    } while (ends &= ends - 1);
    return marks;
}

/* Marks the window that starts at the scan's position, which is the start of a record. The end of
 * the text counts as a line end, if it lacks one. Gives 0 if the window is not clean. */
INLINE int mark(const struct scan *scan, struct window *window, masker mask) {
    const int separator = (int)scan->separator, quote = (int)scan->quote;
    const int escape = (int)scan->escape, is_csv = (int)scan->is_csv;
    const int64_t size = scan->size, limit = scan->position + window->size;
    const int is_ended = scan->text[size - 1] == '\n' || scan->text[size - 1] == '\r';
    const int64_t stop = size + !is_ended < limit ? size + !is_ended : limit;
    uint32_t *marks = window->marks, *breaks_out = window->breaks;
    uint64_t open = 0, was_return = 0, was_end = 1, was_closed = 0, was_blank = 0;
    uint64_t errors = 0, high = 0, quoted_breaks = 0;

    for (int64_t at = scan->position; at < stop; at += 64) {
        const uint8_t *block = scan->text + at;
        uint64_t real = stop - at < 64 ? (1ULL << (stop - at)) - 1 : ~0ULL;
        uint8_t last[64];
        if (size - at < 64) {
            memset(last, '\n', 64);
            block = memcpy(last, block, (size_t)(size - at));
        }
        __builtin_prefetch((const void *)((uintptr_t)block + 1024));
        uint64_t returns = mask(block, '\r'), feeds = mask(block, '\n');
        uint64_t second_halves = feeds & after(returns, &was_return);
        uint64_t breaks = (returns | feeds) & real;
        uint64_t ends = breaks | (separator == NONE ? 0 : mask(block, separator) & real);
        high |= mask(block, HIGH);
        if (is_csv) {
            uint64_t quotes = quote == NONE ? 0 : mask(block, quote);
            uint64_t inside = within(quotes) ^ open;
            uint64_t blanks = (separator == ' ' ? 0 : mask(block, ' ')) |
                              (separator == '\t' ? 0 : mask(block, '\t'));
            open = 0 - (inside >> 63);
            quoted_breaks |= breaks & inside;
            ends &= ~inside;
            breaks &= ~inside;
            uint64_t starts = after(ends, &was_end), closed = after(quotes & ~inside, &was_closed);
            uint64_t wrong = (quotes & inside & ~(starts | closed)) | (closed & ~(ends | quotes)) |
                             (blanks & starts) | (after(blanks, &was_blank) & ends) |
                             mask(block, 0x1a) | (escape == NONE ? 0 : mask(block, escape) & inside);
            errors |= wrong & real;
        }
        ends &= ~second_halves;
        breaks &= ~second_halves;
        do { /* The first is written even if there is none, as that branch would be mispredicted. */
            int before = __builtin_popcountll(ends & ~breaks & (breaks - 1));
            *breaks_out = (uint32_t)(marks - window->marks + before);
            breaks_out += breaks != 0;
        } while (breaks &= breaks - 1);
        marks = put_marks(marks, (uint32_t)at, ends, separator != NONE);
    }
    window->break_count = breaks_out - window->breaks;
    window->has_high_bytes = high != 0;
    window->has_quoted_breaks = quoted_breaks != 0;
    return !errors;
}

#if defined(__x86_64__)
AVX2 static int mark_256(const struct scan *scan, struct window *window) {
    return mark(scan, window, mask_256);
}
#endif

static int mark_at_level(const struct scan *scan, struct window *window) {
#if defined(__x86_64__)
    if (scan->level == 2) return mark_256(scan, window);
#endif
#if defined(__x86_64__) || defined(__aarch64__)
    if (scan->level == 1) return mark(scan, window, mask_128);
#endif
    return mark(scan, window, mask_plain);
}

static int is_utf8(const uint8_t *at, const uint8_t *end) {
    while (at < end) {
        uint64_t eight;
        if (end - at >= 8 && (memcpy(&eight, at, 8), !(eight & 0x8080808080808080ULL))) {
            at += 8;
            continue;
        }
        uint8_t first = *at++;
        if (first < 0x80) continue;
        int more = first < 0xe0 ? 1 : first < 0xf0 ? 2 : 3;
        /* These rule out overlong forms, surrogates and what lies beyond Unicode. */
        uint8_t least = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
        uint8_t most = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
        if (first < 0xc2 || first > 0xf4 || end - at < more || *at < least || *at > most) return 0;
        for (; more; more--)
            if ((*at++ & 0xc0) != 0x80) return 0;
    }
    return 1;
}

static int64_t count_line_ends(const uint8_t *at, const uint8_t *end) {
    int64_t count = 0;
    for (uint8_t before = 0; at < end; before = *at++)
        count += *at == '\r' || (*at == '\n' && before != '\r');
    return count;
}

/* --- Values. Each gives 0 unless the text, which isn't empty, is spelled plainly. --- */

/* At most 18 digits. Gives how many there were. */
INLINE int read_digits(const uint8_t **at, const uint8_t *end, int room, int64_t *value) {
    int count = 0;
    for (; *at < end && count < room && (unsigned)(**at - '0') < 10; count++)
        *value = *value * 10 + (*(*at)++ - '0');
    return count;
}

/* As its digits, with the count of those after the mark. */
INLINE int read_number(const struct scan *scan, const uint8_t *at, const uint8_t *end, int room,
                       int64_t *digits, int *places) {
    at += *at == '-';
    const uint8_t *first = at;
    *digits = 0;
    *places = 0;
    int whole = read_digits(&at, end, room, digits);
    if (!whole || (whole > 1 && *first == '0' && scan->is_csv)) return 0;
    if (at == end) return 1;
    if (*at++ != scan->decimal_mark) return 0;
    *places = read_digits(&at, end, room - whole, digits);
    return *places && at == end;
}

INLINE int read_two(const uint8_t *at, int most) {
    unsigned tens = at[0] - '0', ones = at[1] - '0';
    return tens < 10 && ones < 10 && tens * 10 + ones <= (unsigned)most ? (int)(tens * 10 + ones) : -1;
}

/* The first ten bytes, as days from 1970. */
INLINE int read_date(const uint8_t *at, int64_t *days) {
    static const int16_t before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    int century = read_two(at, 99), within_it = read_two(at + 2, 99);
    int month = read_two(at + 5, 12), day = read_two(at + 8, 31);
    if (century < 10 || within_it < 0 || month < 1 || day < 1 || at[4] != '-' || at[7] != '-')
        return 0;
    int is_leap = (within_it ? within_it : century) % 4 == 0, past = century * 100 + within_it - 1;
    if (day > before[month] - before[month - 1] + (month == 2 && is_leap)) return 0;
    *days = past * 365 + past / 4 - past / 100 + past / 400 - 719163 + before[month - 1] +
            (month > 2 && is_leap) + day;
    return 1;
}

INLINE int read_timestamp(const uint8_t *at, const uint8_t *end, int64_t *micros) {
    int64_t days, fraction = 0;
    end -= end[-1] == 'Z';
    if (end - at < 19 || !read_date(at, &days) || (at[10] != ' ' && at[10] != 'T')) return 0;
    int hour = read_two(at + 11, 23), minute = read_two(at + 14, 59), second = read_two(at + 17, 59);
    if ((hour | minute | second) < 0 || at[13] != ':' || at[16] != ':') return 0;
    if ((at += 19) < end) {
        int places = *at++ == '.' ? read_digits(&at, end, 6, &fraction) : 0;
        if (!places || at < end) return 0;
        for (; places < 6; places++) fraction *= 10;
    }
    *micros = (((days * 24 + hour) * 60 + minute) * 60 + second) * 1000000 + fraction;
    return 1;
}

INLINE int spells(const uint8_t *at, const uint8_t *end, const char *word) {
    for (; at < end && *word; at++, word++)
        if ((*at | 0x20) != *word) return 0;
    return at == end && !*word;
}

static const int64_t TENS[] = {
    1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000, 10000000000,
    100000000000, 1000000000000, 10000000000000, 100000000000000, 1000000000000000,
    10000000000000000, 100000000000000000, 1000000000000000000,
};

INLINE int put_value(const struct scan *scan, const struct column *column, int kind, int64_t row,
                     const uint8_t *at, const uint8_t *end) {
    const int is_negative = *at == '-';
    int64_t value = 0;
    int places = 0;
    switch (kind) {
    case INTEGER:
        if (!read_number(scan, at, end, 18, &value, &places) || places || value > column->most ||
            (is_negative && !value && scan->is_csv))
            return 0;
        value = is_negative ? -value : value;
        /* Its low bytes come first. The rest is overwritten by the next row, or lies in the slack. */
        memcpy(column->values + row * column->bytes, &value, 8);
        return 1;
    case DOUBLE: /* One division of exact doubles rounds correctly. */
        if (!read_number(scan, at, end, 15, &value, &places)) return 0;
        double quotient = (double)value / (double)TENS[places];
        ((double *)column->values)[row] = is_negative ? -quotient : quotient;
        return 1;
    case DECIMAL:
        if (!read_number(scan, at, end, 18, &value, &places) || places > column->scale ||
            value > column->most / TENS[column->scale - places])
            return 0;
        value *= is_negative ? -TENS[column->scale - places] : TENS[column->scale - places];
        ((int64_t *)column->values)[2 * row] = value;
        ((int64_t *)column->values)[2 * row + 1] = value < 0 ? -1 : 0;
        return 1;
    case DATE:
        if (end - at != 10 || !read_date(at, &value)) return 0;
        ((int32_t *)column->values)[row] = (int32_t)value;
        return 1;
    case TIMESTAMP:
        return read_timestamp(at, end, (int64_t *)column->values + row);
    default:
        if (spells(at, end, "false")) column->values[row / 8] &= (uint8_t) ~(1 << row % 8);
        return spells(at, end, "false") || spells(at, end, "true");
    }
}

static void put_unescaped(struct scan *scan, uint8_t *view, const uint8_t *at, const uint8_t *end) {
    int64_t start = scan->unescaped_size;
    for (; at < end; at += 1 + (*at == scan->quote)) scan->unescaped[scan->unescaped_size++] = *at;
    uint32_t length = (uint32_t)(scan->unescaped_size - start);
    put_view(view, scan->unescaped, scan->unescaped_size, 1, (uint32_t)start, length);
}

/* --- Filling --- */

static int64_t value_bytes(const struct column *column) {
    static const int8_t bytes[] = {16, 0, 8, 16, 4, 8, 0, 16, 8, 4};
    return column->kind == INTEGER ? column->bytes : bytes[column->kind];
}

INLINE void fill_as(int kind, struct scan *scan, const struct window *window, struct column *column,
                    int64_t row, int64_t count) {
    const struct scan fixed = *scan;
    const struct column wanted = *column;
    const uint8_t *text = fixed.text;
    for (const struct record *r = window->chosen; r < window->chosen + count; r++, row++) {
        const uint32_t *ends = window->marks + r->first;
        if (kind == NUMBER) {
            ((int64_t *)wanted.values)[row] = fixed.records + r->number;
            continue;
        } else if (kind == WIDTH) {
            ((uint32_t *)wanted.values)[row] = r->width;
            continue;
        } else if (kind == LINE) {
            uint32_t length = ends[r->fields - 1] - r->start;
            put_view(wanted.values + 16 * row, text, fixed.size, 0, r->start, length);
            continue;
        }
        int is_null = wanted.field >= r->width || (wanted.among && wanted.among != r->width);
        if (!is_null) {
            const uint8_t *at = text + (wanted.field ? ends[wanted.field - 1] + 1 : r->start);
            const uint8_t *end = text + ends[wanted.field];
            const int is_quoted = at < end && *at == fixed.quote;
            at += is_quoted;
            end -= is_quoted;
            is_null = at == end &&
                      (kind != TEXT || (fixed.is_csv && (!is_quoted || fixed.quoted_nulls)));
            if (is_null) {
            } else if (kind != TEXT) {
                if ((column->misfit = !put_value(&fixed, &wanted, kind, row, at, end))) return;
            } else if (is_quoted && memchr(at, (int)fixed.quote, (size_t)(end - at))) {
                put_unescaped(scan, wanted.values + 16 * row, at, end);
            } else {
                uint32_t start = (uint32_t)(at - text), length = (uint32_t)(end - at);
                put_view(wanted.values + 16 * row, text, fixed.size, 0, start, length);
            }
        }
        if (is_null) {
            memset(wanted.values + row * value_bytes(&wanted), 0, (size_t)value_bytes(&wanted));
            wanted.valid[row / 8] &= (uint8_t) ~(1 << row % 8);
            column->nulls++;
        }
    }
}

/* Adds the window's chosen records to a table, with a loop compiled for each kind of column. */
static void fill(struct scan *scan, const struct window *window, struct table *table, int64_t count) {
    for (struct column *c = table->columns; c < table->columns + table->count; c++) {
#define AS(kind) case kind: fill_as(kind, scan, window, c, table->rows, count); break;
        if (!c->misfit) switch (c->kind) {
            AS(TEXT) AS(INTEGER) AS(DOUBLE) AS(DECIMAL) AS(DATE) AS(TIMESTAMP) AS(BOOLEAN)
            AS(LINE) AS(NUMBER) AS(WIDTH)
        }
    }
    table->rows += count;
}

static int has_only(const uint8_t *at, const uint8_t *end, int64_t one, int64_t other) {
    while (at < end && (*at == one || *at == other)) at++;
    return at == end;
}

/* Lists up to `room` of the window's records, and moves the scan past them. Gives their number, or
 * NONE if one is not clean. */
static int64_t take_records(struct scan *scan, struct window *window, int64_t room) {
    const uint8_t *text = scan->text;
    int64_t start = scan->position, count = 0, taken = 0, is_ended = 1;
    for (uint32_t first = 0; taken < window->break_count && count < room; taken++) {
        uint32_t end = window->marks[window->breaks[taken]];
        uint32_t fields = window->breaks[taken] + 1 - first, width = fields;
        if (!scan->is_csv) {
            if (fields == 1 && has_only(text + start, text + end, ' ', '\t')) width = 0;
        } else if (end == start && !scan->null_rows) {
            width = 0;
        } else if (fields != scan->tables[0].fields ||
                   (!scan->null_rows && has_only(text + start, text + end, scan->separator, scan->quote))) {
            return NONE;
        }
        if (width || !scan->is_csv) {
            window->records[count] = (struct record){(uint32_t)start, first, (uint32_t)count, fields, width};
            count++;
        }
        first += fields;
        is_ended = end < scan->size;
        start = end + is_ended;
        start += start < scan->size && text[end] == '\r' && text[start] == '\n';
    }
    if (scan->is_utf8 && window->has_high_bytes && !is_utf8(text + scan->position, text + start))
        return NONE;
    scan->line_ends += window->has_quoted_breaks
                           ? count_line_ends(text + scan->position, text + start)
                           : taken - !is_ended;
    scan->position = start;
    return count;
}

static void deal_records(struct scan *scan, struct window *window, int64_t count) {
    int64_t left = count;
    for (struct table *table = scan->tables; table < scan->tables + scan->count; table++) {
        int64_t chosen = 0, kept = 0;
        for (int64_t i = 0; i < left; i++) {
            struct record record = window->records[i];
            int is_chosen = !table->fields || record.width == table->fields;
            window->chosen[chosen] = window->records[kept] = record;
            chosen += is_chosen;
            kept += !is_chosen;
        }
        left = kept;
        fill(scan, window, table, chosen);
    }
    scan->records += count;
}

/* A window must hold a whole record. Every byte of it may be a mark, or a record. */
static int resize(struct window *window, int64_t size, int64_t records) {
    free(window->marks);
    records = records < size ? records : size;
    window->size = size;
    window->marks = malloc((size_t)(2 * size + 32) * 4 + (size_t)records * 2 * sizeof(struct record));
    if (!window->marks) return 0;
    window->breaks = window->marks + size + 16;
    window->records = (struct record *)(window->breaks + size + 16);
    window->chosen = window->records + records;
    return 1;
}

/* Goes on from the scan's position until the text ends, or the tables hold `capacity` records in
 * all. Each column needs room for that many values and 8 bytes more. The text is under 2 GiB. */
int mrweb_scan(struct scan *scan) {
    for (struct table *table = scan->tables; table < scan->tables + scan->count; table++) {
        table->rows = 0;
        for (struct column *c = table->columns; c < table->columns + table->count; c++) {
            c->nulls = 0;
            memset(c->valid, 0xff, (size_t)(scan->capacity + 7) / 8);
            if (c->kind == BOOLEAN) memset(c->values, 0xff, (size_t)(scan->capacity + 7) / 8);
        }
    }
    struct window window = {0};
    int64_t room = scan->capacity;
    enum answer answer = resize(&window, WINDOW, room) ? DONE : NO_MEMORY;
    while (answer == DONE && scan->position < scan->size) {
        int64_t count;
        if (!room) {
            answer = FULL;
        } else if (!mark_at_level(scan, &window)) {
            answer = NOT_CLEAN;
        } else if (!window.break_count) {
            if (scan->position + window.size > scan->size) answer = NOT_CLEAN; /* an open quote */
            else if (!resize(&window, 2 * window.size, room)) answer = NO_MEMORY;
        } else if ((count = take_records(scan, &window, room)) == NONE) {
            answer = NOT_CLEAN;
        } else {
            deal_records(scan, &window, count);
            room -= count;
        }
    }
    free(window.marks);
    return answer;
}
