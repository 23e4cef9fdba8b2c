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

    def handed_over(self):
        for descriptor in self.descriptors:
            os.close(descriptor)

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
        # One read empties a pipe, and the next finds its end, unless a program that the cell left behind still has it.
        for _ in range(2):
            self.read(select.select(list(self.kinds), [], [], 0)[0])
        self.flush()
        if self.kinds and os.fork() == 0:
            self.discard_rest()

    def discard_rest(self):
        """Keeps the pipes open for the programs that the cell has left running, which would die of a closed one."""
        os.setsid()
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        while self.kinds:
            for descriptor in select.select(list(self.kinds), [], [])[0]:
                if not os.read(descriptor, 1 << 20):
                    del self.kinds[descriptor]
        os._exit(0)

    def read(self, descriptors):
        for descriptor in descriptors:
            kind, data = self.kinds[descriptor], os.read(descriptor, 1 << 20)
            if not data:
                del self.kinds[descriptor]
                continue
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
