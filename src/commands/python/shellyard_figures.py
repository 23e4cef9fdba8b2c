"""Saves what a notebook would show as a picture, in the folder where the server looks after each call."""

import base64
import io
import os
import sys

import shellyard_events as events

PYPLOT = "matplotlib.pyplot"

folder = None
most = 0
count = 0


def begin(new_folder, new_most):
    global folder, most, count
    folder, most, count = new_folder, new_most, 0


def save(write):
    global count
    count += 1
    if count <= most:
        os.makedirs(folder, exist_ok=True)
        write(os.path.join(folder, "%02d.png" % count))
    elif count == most + 1:
        print("[shellyard] Only the first %d figures of a call are shown. Save the others as files." % most)


def show_figure(figure):
    def write(target):
        figure.savefig(target, format="png", bbox_inches="tight")

    try:
        if events.are_wanted():
            png = io.BytesIO()
            write(png)
            events.send_result(figure, False, png=png.getvalue())
        else:
            save(write)
    finally:
        if PYPLOT in sys.modules:
            sys.modules[PYPLOT].close(figure)


def show_open(*_, **__):
    """Stands in for `pyplot.show`, and ends each cell."""
    pyplot = sys.modules.get(PYPLOT)
    for number in pyplot.get_fignums() if pyplot else []:
        figure = pyplot.figure(number)
        # A blank figure has one child, its background.
        if len(figure.get_children()) > 1:
            show_figure(figure)
        pyplot.close(figure)


def is_a(value, module, kind):
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def is_figure(value):
    return is_a(value, "matplotlib.figure", "Figure")


def show_value(value):
    """Tells whether the value was a picture."""
    if is_figure(value):
        show_figure(value)
        return True
    if is_a(value, "PIL.Image", "Image"):
        save(value.convert("RGBA").save)
        return True
    for method, convert in (("_repr_png_", write_bytes), ("_repr_jpeg_", write_as_png)):
        content = events.representation(value, method)
        if content:
            save(convert(base64.b64decode(content) if isinstance(content, str) else content))
            return True
    return False


def write_as_png(content):
    from PIL import Image

    return Image.open(io.BytesIO(content)).convert("RGBA").save


def write_bytes(content):
    def write(path):
        with open(path, "wb") as file:
            file.write(content)

    return write
