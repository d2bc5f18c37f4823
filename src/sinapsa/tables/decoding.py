"""A stream of bytes as pieces of text that end where a line does."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO

import chardet

READ_BYTES = 2**20
FIRST_PIECE, PIECE = 2**16, 2**20  # in characters; the first is read row by row, so it is short
MAX_ROW = 2**24
_NOT_ASCII = bytes(range(128, 256))


class Text:
    """Text with plain line ends. A file counts as ASCII until a byte says otherwise."""

    def __init__(self, start: bytes, stream: IO[bytes], name: str, encoding: str | None) -> None:
        """`start` holds the bytes already taken from the stream."""
        self.start, self.stream, self.name = start, stream, name
        self.stretch = 1  # each column of each piece has a fixed cost, so wide tables get longer pieces
        self.settled = encoding is not None
        self.encoding = encoding or self._detect(start)

    def pieces(self) -> Iterator[str]:
        rest, size = "", FIRST_PIECE
        for text in self._decoded():
            rest += text
            while end := rest.find("\n", size) + 1:
                yield rest[:end]
                rest, size = rest[end:], PIECE * self.stretch
            if len(rest) > size + MAX_ROW:
                raise ValueError(f"{self.name} has a line of over {MAX_ROW:,} characters, so it is no table")
        if rest:
            yield rest if rest.endswith("\n") else rest + "\n"

    def _decoded(self) -> Iterator[str]:
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        content, decoder = self.start, self._decoder()
        while True:
            if self.encoding == "ascii" and not self.settled and not content.isascii():
                content += self.stream.read(READ_BYTES)  # the first accent may be the last byte
                self.encoding = self._detect(content)
                decoder = self._decoder()
            try:
                text = line_ends.decode(decoder.decode(content, not content), not content)
            except UnicodeError as error:
                raise self._undecodable(error) from error
            yield text.replace("\0", "").replace("\ufeff", "")
            if not content:
                return
            content = self.stream.read(READ_BYTES)

    def _decoder(self) -> codecs.IncrementalDecoder:
        try:
            "".encode(self.encoding)  # refuses codecs such as zip, which give no text
            return codecs.getincrementaldecoder(self.encoding)()
        except (LookupError, UnicodeError) as error:
            raise self._undecodable(error) from error

    def _undecodable(self, error: Exception) -> ValueError:
        cause = error.reason if isinstance(error, UnicodeDecodeError) else error
        return ValueError(f"{self.name} cannot be read as {self.encoding} ({cause}); set --encoding")

    def _detect(self, content: bytes) -> str:
        encoding = chardet.detect(_wording(content), encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
        if encoding is None:
            raise ValueError(
                f"{self.name} is neither a text table nor a workbook, Parquet or NPY file; "
                "if it is text, give --encoding"
            )
        return encoding


def _wording(content: bytes) -> bytes:
    """The distinct words. Among pages of digits, chardet takes a German header for Chinese."""
    if content.isascii() or b"\0" in content[:100]:  # wide encodings cannot be cut at any byte
        return content[:FIRST_PIECE]
    if len(content) >= READ_BYTES and not (whole := content.rstrip(_NOT_ASCII)).isascii():
        content = whole  # the last letter may be cut in two
    words: list[bytes] = list(dict.fromkeys(re.findall(rb"[@-\xff]+", content)))
    words.sort(key=bytes.isascii)
    return b" ".join(words)
