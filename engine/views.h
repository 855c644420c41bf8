/* What all of the engine's C shares: Arrow's string views. */

#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define SHORT 12 /* the longest text that lies within its view */

struct view { uint64_t low, high; };

INLINE uint64_t word_at(const void *at) {
    uint64_t word;
    return memcpy(&word, at, 8), word;
}

/* A view has a length, and then a short text itself, or the first bytes of a long one with its
 * buffer and its place there. So a long text isn't copied. */
INLINE struct view view_of(const uint8_t *base, int64_t base_size, uint32_t buffer, uint32_t start,
                           uint32_t length) {
    static const uint8_t kept[2 * SHORT] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    const uint8_t *at = base + start;
    uint8_t last[SHORT];
    if (length > SHORT) return (struct view){length | word_at(at) << 32, buffer | (uint64_t)start << 32};
    if ((int64_t)start + SHORT > base_size) at = memcpy(memset(last, 0, SHORT), at, length);
    const uint8_t *mask = kept + SHORT - length; /* a branch on the length would be mispredicted */
    return (struct view){length | (word_at(at) & word_at(mask)) << 32, word_at(at + 4) & word_at(mask + 4)};
}

INLINE void put_view(uint8_t *to, const uint8_t *base, int64_t base_size, uint32_t buffer,
                     uint32_t start, uint32_t length) {
    const struct view view = view_of(base, base_size, buffer, start, length);
    memcpy(to, &view.low, 8);
    memcpy(to + 8, &view.high, 8);
}
