/* How a kernel learns which elements are its work. */
#pragma once

#include "items.cuh"

namespace rowsort {

HOST_DEVICE_INLINE size_t divide_up(size_t count, size_t part) {
    return (count + part - 1) / part;
}

HOST_DEVICE_INLINE size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

struct alignas(16) Span {
    size_t begin;
    size_t length;

    /* The part that starts at `offset` and has at most `limit` elements; it may be empty. */
    DEVICE_INLINE Span part(size_t offset, size_t limit) const {
        return {begin + offset, offset < length ? smaller(limit, length - offset) : 0};
    }
};

struct Rows {
    size_t count;
    size_t length;          /* 0 if uneven */
    const int64_t *offsets; /* null if even */
    size_t element_count;

    size_t most_longer_than(size_t bound) const {
        return smaller(count, element_count / (bound + 1));
    }
    /* Bad offsets give an empty row, so that nothing outside the buffers is touched. */
    HOST_DEVICE_INLINE Span at(size_t row) const {
        if (offsets == nullptr)
            return {row * length, length};
        const size_t begin = size_t(offsets[row]), end = size_t(offsets[row + 1]);
        return begin <= end && end <= element_count ? Span{begin, end - begin} : Span{0, 0};
    }
    /* The last of the uneven rows low..high that starts at or before the element, or else row `low`. */
    DEVICE_INLINE size_t find(size_t element, size_t low, size_t high) const {
        while (low < high) {
            const size_t middle = high - (high - low) / 2;
            if (offsets[middle] <= int64_t(element))
                low = middle;
            else
                high = middle - 1;
        }
        return low;
    }
    /* The number of the only row that can hold the element. */
    DEVICE_INLINE size_t find(size_t element) const {
        return offsets != nullptr ? find(element, 0, count - 1) : element / length;
    }
};

inline Rows even_rows(size_t count, size_t length) {
    return {count, length, nullptr, count * length};
}

/* One block's share of a row, or all of it. */
struct Tile {
    Span row;
    uint32_t number;
};

/* Tiles that one kernel lists for another. Those of one row follow each other. */
struct TileList {
    Span *rows;
    uint32_t *numbers;         /* null if every row is one tile */
    unsigned long long *count; /* which overlapping rows can drive past the capacity */
    size_t capacity;
    size_t *row_numbers = nullptr; /* only where a sort needs them to find its outputs */
};

/* The tiles of a list if there is one, and otherwise those of all the rows. */
struct Work {
    Rows rows;
    uint32_t tiles_per_row;
    TileList list;

    HOST_DEVICE_INLINE bool is_listed() const {
        return list.capacity != 0;
    }
    HOST_DEVICE_INLINE size_t most_tiles() const {
        return is_listed() ? list.capacity : rows.count * tiles_per_row;
    }
    DEVICE_INLINE size_t tile_count() const {
        return is_listed() ? smaller(*list.count, list.capacity) : most_tiles();
    }
    /* For work whose rows are one tile each. */
    DEVICE_INLINE Span row(size_t index) const {
        return is_listed() ? list.rows[index] : rows.at(index);
    }
    DEVICE_INLINE Tile tile(size_t index) const {
        if (list.numbers != nullptr)
            return {list.rows[index], list.numbers[index]};
        if (tiles_per_row == 1)
            return {row(index), 0};
        return {rows.at(index / tiles_per_row), uint32_t(index % tiles_per_row)};
    }
};

/* Makes a sort write only the first elements of each row. */
struct Kept {
    size_t count = 0;     /* 0 for whole rows, which stay where they are */
    uint32_t longest = 0; /* if not 0, a power of two that fits a block; longer uneven rows are left out */
    const int64_t *offsets = nullptr; /* of the output's rows; null if each has `count` places */
    size_t room = 0;                  /* in the outputs, which bad offsets must not pass */

    /* Where a row belongs in the outputs, by its index in the work's list or rows. An empty one stays. */
    DEVICE_INLINE Span target(const Work &work, size_t index, Span row) const {
        if (count == 0 || row.length == 0)
            return row;
        const size_t number = work.is_listed() ? work.list.row_numbers[index] : index;
        const size_t begin = offsets != nullptr ? size_t(offsets[number]) : number * count;
        return Span{0, room}.part(begin, smaller(row.length, count));
    }
};

/* The sorted runs of a row that is too long for one block. Each pass merges 2^levels runs into one, from
 * one buffer to the other, and the row's last pass writes the output. */
struct Runs {
    size_t length; /* before the next pass */
    int levels;
    void *buffers[2];            /* the first is the last pass's source, so the second may be the output */
    bool has_tile_items = false; /* which compare faster, in rows that their indices can count */

    HOST_DEVICE_INLINE int passes_left(size_t row_length) const {
        int passes = 0;
        for (size_t merged = length; merged < row_length; merged <<= levels)
            passes++;
        return passes;
    }
    template <class T>
    DEVICE_INLINE T *buffer(int passes_left) const {
        return static_cast<T *>(passes_left % 2 == 1 ? buffers[0] : buffers[1]);
    }
};

} // namespace rowsort
