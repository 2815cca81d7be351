"""Chunks made by hand from docs/format.md, without gputally's own writer."""

import itertools
import struct

EVENTS, SAMPLES = 0, 1
PLAIN, CONSTANT, DELTA, DURATION, AFTER_END, READING = range(6)
EVENT_TAGS = {"kind": 3, "name": 4, "gpu": 5, "process": 6, "stream": 8, "thread": 9, "correlation": 10, "grid_x": 12}
ROWS = 8192


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def zigzag(difference):
    return 2 * difference if difference >= 0 else -2 * difference - 1


def column(tag, coding, numbers):
    body = b"".join(varint(number) * len(list(same)) for number, same in itertools.groupby(numbers))
    return struct.pack("<BBI", tag, coding, len(body)) + body


def frame(content):
    """A zstd frame of uncompressed blocks."""
    pieces = [content[at : at + 65536] for at in range(0, len(content), 65536)]
    blocks = ((len(piece) << 3 | (piece is pieces[-1])).to_bytes(3, "little") + piece for piece in pieces)
    return b"\x28\xb5\x2f\xfd\x00\x38" + b"".join(blocks)


def events(start_ns, count, step_ns, length_ns, extra=b"", **values):
    """A row of the table `chunks`, less its id. Each value is one number, or one for each event."""
    content = column(2, DURATION, [length_ns] * count)
    content += column(1, AFTER_END, [zigzag(start_ns)] + [zigzag(step_ns - length_ns)] * (count - 1))
    for name, value in values.items():
        coding, numbers = (CONSTANT, [value]) if isinstance(value, int) else (PLAIN, value)
        content += column(EVENT_TAGS[name], coding, numbers)
    return EVENTS, count, start_ns, start_ns + (count - 1) * step_ns + length_ns, frame(content + extra)


def samples(start_ns, step_ns, metric, values, gpus=None):
    """The same, for readings of the whole device."""
    content = column(1, DELTA, [zigzag(start_ns)] + [zigzag(step_ns)] * (len(values) - 1))
    content += column(2, PLAIN, gpus) if gpus else b""
    content += column(3, CONSTANT, [metric]) + column(4, CONSTANT, [0xFFFFFFFF])
    doubles = struct.unpack(f"<{len(values)}Q", struct.pack(f"<{len(values)}d", *values))
    content += column(5, READING, [number for bits in doubles for number in (1, bits)])
    return SAMPLES, len(values), start_ns, start_ns + (len(values) - 1) * step_ns, frame(content)
