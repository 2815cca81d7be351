/* Rows as compressed columns. docs/format.md specifies the bytes. */
#pragma once

#include "model/timeline.h"

#include <zstd.h>

enum { CHUNK_MAX_ROWS = 8192, CHUNK_MAX_BYTES = 8 << 20 };

typedef ARRAY(unsigned char) byte_array;

/* Scratch space, reused from chunk to chunk. A zeroed one is ready. */
struct codec {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    byte_array plain, packed;
    ARRAY(uint64_t) numbers;
};

void codec_free(struct codec *codec);

/* Encodes sorted rows into codec->packed. False when memory runs out. */
bool chunk_encode(struct codec *codec, enum stream stream, const void *rows, size_t count);
/* Decodes exactly `count` rows. False if the bytes are not such a chunk. The ids in them are unchecked. */
bool chunk_decode(struct codec *codec, enum stream stream, const void *data, size_t size, void *rows,
                  size_t count);
