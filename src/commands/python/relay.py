"""Joins a cell's stdout, stderr and events into lines of JSON on the client's stdout. It is loaded before the client."""

import codecs
import json
import os
import select
import sys
import time

# `print` writes its text and its line end apart, so output is gathered for this long.
GATHER_SECONDS = 0.05
MAX_GATHERED = 1 << 16


class Relay:
    def __init__(self):
        pipes = [os.pipe() for _ in range(3)]
        self.kinds = dict(zip((pipe[0] for pipe in pipes), ("stdout", "stderr", "event")))
        self.descriptors = [pipe[1] for pipe in pipes]
        self.decoders = {kind: codecs.getincrementaldecoder("utf-8")("replace") for kind in ("stdout", "stderr")}
        self.texts = {}
        self.gathered_since = 0
        self.event = []

    def wait(self, connection, seconds):
        """Passes output on until the connection can be read, which it tells, or the time is up."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            ready = select.select([connection, *self.kinds], [], [], GATHER_SECONDS)[0]
            if connection in ready:
                return True
            self.read(ready)
            if time.monotonic() - self.gathered_since > GATHER_SECONDS:
                self.flush()
        return False

    def finish(self):
        # One read empties a pipe. A program that the cell left behind could otherwise keep this going for ever.
        self.read(select.select(list(self.kinds), [], [], 0)[0])
        self.flush()

    def read(self, descriptors):
        for descriptor in descriptors:
            kind, data = self.kinds[descriptor], os.read(descriptor, 1 << 20)
            if kind == "event":
                self.flush()
                lines, end, rest = data.rpartition(b"\n")
                if end:
                    self.write(b"".join(self.event) + lines + end)
                    self.event.clear()
                self.event.append(rest)
                continue
            if not self.texts:
                self.gathered_since = time.monotonic()
            self.texts[kind] = self.texts.get(kind, "") + self.decoders[kind].decode(data)
            if len(self.texts[kind]) > MAX_GATHERED:
                self.flush()

    def flush(self):
        for kind, text in self.texts.items():
            if text:
                self.write(json.dumps({"type": kind, "text": text}).encode() + b"\n")
        self.texts = {}

    def write(self, lines):
        sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()


relay = Relay()
