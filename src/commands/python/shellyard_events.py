"""For a caller who is a program: results and errors as lines of JSON, in every form that a value offers."""

import base64
import json
import os
import threading

FORMS = ("html", "markdown", "svg", "png", "jpeg", "latex", "json", "javascript")
# A larger list or dict is given only as text.
MAX_JSON_LENGTH = 1 << 22

stream = None
lock = threading.Lock()


def send_to(descriptor):
    """With None, values are shown as they are to a model."""
    global stream
    earlier, stream = stream, None if descriptor is None else os.fdopen(descriptor, "w")
    if stream:
        os.set_inheritable(descriptor, False)
    try:
        if earlier:
            earlier.close()
    except OSError:
        pass  # The client has gone.


def are_wanted():
    return stream is not None


def send(**event):
    with lock:
        try:
            stream.write(json.dumps(event, default=repr) + "\n")
            stream.flush()
        except OSError:
            pass  # The client has gone.


def representation(value, method):
    """Calls one of the methods by which objects tell a notebook how they look. Its class must have it: a mock has all."""
    found = getattr(value, method)() if hasattr(type(value), method) else None
    return found[0] if isinstance(found, tuple) else found


def send_result(value, is_main, **forms):
    for form in FORMS:
        try:
            forms.setdefault(form, representation(value, "_repr_%s_" % form))
        except Exception:
            pass  # The other forms still show the value.
    text = value if type(value) is str else repr(value)
    if isinstance(value, (dict, list)) and len(text) < MAX_JSON_LENGTH:
        forms["json"] = value
    if not is_json(forms.get("json")):
        del forms["json"]
    found = {form: as_text(content) for form, content in forms.items() if content is not None}
    send(type="result", is_main_result=is_main, text=text, **found)


def is_json(value):
    try:
        return bool(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        return False


def as_text(content):
    return base64.b64encode(content).decode() if isinstance(content, bytes) else content
