"""How values, warnings and tracebacks look to a model, which has no terminal and no browser."""

import importlib.machinery
import os
import sys
import traceback
import types
import warnings

import shellyard_events as events
import shellyard_figures as figures

HOME = os.path.dirname(__file__)
WIDTH = 200

# The container's own variables come first.
VARIABLES = {
    "COLUMNS": str(WIDTH),
    "NO_COLOR": "1",
    "PAGER": "cat",
    "POLARS_FMT_MAX_COLS": "50",
    "POLARS_FMT_STR_LEN": "100",
    "TQDM_MININTERVAL": "30",
}


def display(*values, display_id=None, **_):
    for value in values:
        show(value)
    # What has been printed cannot change, so an update is shown below it.
    return types.SimpleNamespace(update=display, display=display) if display_id else None


def show(value, is_main=False):
    if events.are_wanted() and not figures.is_figure(value):
        events.send_result(value, is_main)
    elif not figures.show_value(value):
        print(as_text(value))


def as_text(value):
    kind = type(value).__module__
    # IPython's Markdown, HTML and their like, and pandas' styled tables, have no content in their repr.
    if kind.startswith("IPython.") and isinstance(getattr(value, "data", None), (str, dict, list)):
        return value.data
    return value.to_string() if kind == "pandas.io.formats.style" else repr(value)


def set_up_pandas(pandas):
    """By default it fits a table into 80 characters by leaving out the middle columns."""
    for option, value in (("max_columns", 50), ("width", WIDTH), ("max_colwidth", 100)):
        pandas.set_option("display." + option, value)


AFTER_IMPORT = {
    # A backend of our own would be undone by `matplotlib.use("Agg")`.
    figures.PYPLOT: lambda pyplot: setattr(pyplot, "show", figures.show_open),
    "IPython.display": lambda module: setattr(module, "display", display),
    "numpy": lambda numpy: numpy.set_printoptions(linewidth=WIDTH),
    "pandas": set_up_pandas,
}


class LibraryFinder:
    """Sets a library up when a cell first imports it."""

    def find_spec(self, name, path, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in AFTER_IMPORT else None
        if not spec or not spec.loader:
            return None
        load = spec.loader.exec_module

        def load_and_set_up(module):
            load(module)
            try:
                AFTER_IMPORT[name](module)
            except AttributeError:
                pass  # It is the user's own file of that name.

        spec.loader.exec_module = load_and_set_up
        return spec


def other_frames(stack):
    return [frame for frame in stack if not frame.filename.startswith(HOME)]


def hide_own_files():
    """A model that is shown the kernel's lines sets out to mend them."""
    format_stack, format_warning = traceback.StackSummary.format, warnings.formatwarning

    def format_other_frames(stack, **options):
        return format_stack(traceback.StackSummary(other_frames(stack)), **options)

    def format_without_place(message, category, filename, *place, **options):
        if filename.startswith(HOME):
            return "%s: %s\n" % (category.__name__, message)
        return format_warning(message, category, filename, *place, **options)

    traceback.StackSummary.format = format_other_frames
    warnings.formatwarning = format_without_place


def install():
    for name, value in VARIABLES.items():
        os.environ.setdefault(name, value)
    sys.meta_path.insert(0, LibraryFinder())
    hide_own_files()
