"""Saves what a notebook would show as a picture, in the folder where the server looks after each call."""

import importlib.machinery
import os
import sys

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
    try:
        save(lambda path: figure.savefig(path, format="png", bbox_inches="tight"))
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


def show_value(value):
    """Tells whether the value was a picture."""
    for module, kind, show in (
        ("matplotlib.figure", "Figure", show_figure),
        ("PIL.Image", "Image", lambda image: save(image.convert("RGBA").save)),
    ):
        if isinstance(value, getattr(sys.modules.get(module), kind, ())):
            show(value)
            return True
    return False


class PyplotFinder:
    """Replaces `show` as pyplot loads. A backend of our own would be undone by `matplotlib.use("Agg")`."""

    def find_spec(self, name, path, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == PYPLOT else None
        if spec:
            load = spec.loader.exec_module

            def load_and_replace_show(module):
                load(module)
                module.show = show_open

            spec.loader.exec_module = load_and_replace_show
        return spec


def watch_for_pyplot():
    sys.meta_path.insert(0, PyplotFinder())
