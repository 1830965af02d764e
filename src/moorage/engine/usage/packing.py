"""Gzipping a long JSON list in steps, and only as much of it as fits."""

import zlib
from collections.abc import Generator, Iterable
from itertools import islice

import msgspec

GZIP = 31  # As zlib's `wbits`.
ROWS_PER_STEP = 500

_CLOSING_BYTES_MAX = 32


class Packer:
    def __init__(self, opening: bytes = b"[", closing: bytes = b"]") -> None:
        self.count = 0  # Of the rows that it has taken.
        self._compressor, self._closing = zlib.compressobj(4, wbits=GZIP), closing
        self._packed = self._compressor.compress(opening)

    def take(self, rows: Iterable[object], bytes_max: int) -> Generator[None, None, bool]:
        """Returns whether they all fit. If not, it has taken some of the first."""
        remaining = iter(rows)
        while some := list(islice(remaining, ROWS_PER_STEP)):
            trial = self._compressor.copy()
            more = trial.compress(b"," * bool(self.count) + msgspec.json.encode(some)[1:-1]) + trial.flush(
                zlib.Z_SYNC_FLUSH
            )
            if len(self._packed) + len(more) + _CLOSING_BYTES_MAX > bytes_max:
                return False
            self._compressor, self._packed, self.count = trial, self._packed + more, self.count + len(some)
            yield
        return True

    def close(self) -> bytes:
        return self._packed + self._compressor.compress(self._closing) + self._compressor.flush()
