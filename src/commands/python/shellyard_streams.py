"""The kernel's stdout and stderr, which no cell can spoil for the cells after it."""

import io
import os
import sys


class LastingFile(io.FileIO):
    """A cell's wrapper closes what it wraps when it is collected."""

    def close(self):
        pass


class LastingStream(io.TextIOWrapper):
    def close(self):
        self.flush()

    def detach(self):
        return self.buffer


def open_stream(descriptor, name):
    file = LastingFile(descriptor, "w", closefd=False)
    file.name = name
    stream = LastingStream(file, encoding="utf-8", write_through=True)
    stream.mode = "w"
    return stream


stdout, stderr = open_stream(1, "<stdout>"), open_stream(2, "<stderr>")


def restore():
    """Flushes whatever a cell has put in the streams' place, and puts them back."""
    for name in ("stdout", "stderr"):
        try:
            getattr(sys, name).flush()
        except Exception:
            pass  # It is closed, or is no stream.
    sys.stdout = sys.__stdout__ = stdout
    sys.stderr = sys.__stderr__ = stderr
    for stream in (stdout, stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n", write_through=True)


def send_to(descriptor, for_stderr=None):
    """By default both streams share one descriptor, which keeps their order. Subprocesses inherit them."""
    os.dup2(descriptor if for_stderr is None else for_stderr, 2)
    os.dup2(descriptor, 1)
    # One is 1 or 2 itself if a cell had closed that.
    for given in (descriptor, for_stderr):
        if given is not None and given > 2:
            os.close(given)
