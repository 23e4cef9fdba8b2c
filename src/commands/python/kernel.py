"""The Python process that lasts between calls of the code interpreter. It runs one cell for each connection."""

import array
import ast
import builtins
import importlib
import json
import linecache
import os
import re
import signal
import site
import socket
import sys
import threading
import time
import traceback
import types

import shellyard_display
import shellyard_events as events
import shellyard_figures as figures
import shellyard_streams as streams

PID = os.getpid()
MAY_AWAIT = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
IS_COROUTINE = 0x80

# The cells' own `__main__`, where pickle and multiprocessing look for what they define.
notebook = types.ModuleType("__main__")
is_interruptible = False
given_variables = dict(os.environ)
loop = None


def on_interrupt(*_):
    if is_interruptible:
        raise KeyboardInterrupt


def as_system_call(line):
    return "%s_ = __import__('os').system(%r)" % line.groups()


def parse(code, name):
    try:
        return compile(code, name, "exec", ast.PyCF_ONLY_AST)
    except SyntaxError:
        # Models write these as they would in a notebook.
        code = re.sub(r"(?m)^([ \t]*)%matplotlib\b.*", r"\1pass", code)
        code = re.sub(r"(?m)^([ \t]*)(?:!|%(?=pip ))(.+)", as_system_call, code)
    return compile(code, name, "exec", ast.PyCF_ONLY_AST)


def execute(code, name):
    linecache.cache[name] = (len(code), None, [line + "\n" for line in code.split("\n")], name)
    tree = parse(code, name)
    shows_last = tree.body and isinstance(tree.body[-1], ast.Expr) and not code.rstrip().endswith(";")
    last = ast.Expression(tree.body.pop().value) if shows_last else None
    evaluate(compile(tree, name, "exec", MAY_AWAIT))
    value = evaluate(compile(last, name, "eval", MAY_AWAIT)) if last else None
    if value is not None:
        notebook._ = value
        streams.restore()
        shellyard_display.show(value, is_main=True)


def evaluate(code):
    result = eval(code, vars(notebook))
    return wait_for(result) if code.co_flags & IS_COROUTINE else result


def wait_for(coroutine):
    """All cells share one loop, so a client or a task of one cell works in the next. Only a cell that awaits runs it."""
    import asyncio  # Slow to load.

    global loop
    if loop is None or loop.is_closed():
        loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    task = loop.create_task(coroutine)
    try:
        return loop.run_until_complete(task)
    finally:
        # An interrupted cell must not go on when a later one awaits.
        if task.cancel():
            loop.run_until_complete(asyncio.wait([task], timeout=1))
        elif not task.cancelled():
            task.exception()  # Or the loop would report it once more.


def print_error(error):
    report = traceback.TracebackException.from_exception(error)
    # The frames of the event loop come before those of a cell that awaits.
    cells = [index for index, frame in enumerate(report.stack) if frame.filename.startswith("<cell ")]
    del report.stack[: cells[0] if cells else 0]
    report.stack[:] = shellyard_display.other_frames(report.stack)
    report_error(error, "".join(report.format()))


def report_error(error, text):
    if events.are_wanted():
        events.send(type="error", name=type(error).__name__, value=message_of(error), traceback=text)
    else:
        report_text(text)


def message_of(error):
    try:
        return str(error)
    except Exception:
        return "<exception str() failed>"


def report_text(text):
    try:
        sys.stderr.write(text)
    except OSError:
        pass  # The cell has closed the descriptor itself.


def guarded(action, *arguments):
    """Returns whether the action succeeded."""
    global is_interruptible
    succeeded = False
    try:
        try:
            is_interruptible = True
            action(*arguments)
            succeeded = True
        finally:
            is_interruptible = False
            streams.restore()
    except SystemExit as exit:
        succeeded = not exit.code
        if exit.code:
            report_error(exit, "SystemExit: %s\n" % exit.code)
    except BaseException as error:
        print_error(error)
    if os.getpid() != PID:
        os._exit(0)  # The cell forked, and this is the child.
    return succeeded


def find_new_packages():
    """A package may have been installed since the last cell, into a folder that did not exist at the start."""
    if site.ENABLE_USER_SITE and os.path.isdir(site.getusersitepackages()):
        site.addsitedir(site.getusersitepackages())
    importlib.invalidate_caches()


def follow_variables(variables):
    """Takes on what has changed in the container's variables, and leaves what cells have set."""
    global given_variables
    for name in given_variables.keys() - variables.keys():
        os.environ.pop(name, None)
    os.environ.update(variables.items() - given_variables.items())
    given_variables = variables


def stop_if_abandoned(connection, finished, grace):
    """A cancelled call kills only the client. Its cell must not run on."""
    try:
        connection.recv(1)
    except OSError:
        pass
    if not finished.is_set():
        os.killpg(PID, signal.SIGINT)
        if not finished.wait(grace):
            os.killpg(PID, signal.SIGKILL)


def stop_when_removed(path):
    """A caller ends a kernel by removing its folder."""
    while os.path.exists(path):
        time.sleep(0.5)
    os.killpg(PID, signal.SIGKILL)


def serve(connection, number):
    connection.sendall(b"?")
    _, attached, _, _ = connection.recvmsg(1, socket.CMSG_SPACE(12))
    with connection.makefile("rb") as lines:
        cell = json.loads(lines.readline())
    stdout, stderr, for_events = [*array.array("i", attached[0][2]), None, None][:3]
    streams.send_to(stdout, stderr)
    events.send_to(for_events)
    if events.are_wanted():
        events.send(type="number_of_executions", execution_count=number)
        if number == 1:
            threading.Thread(target=stop_when_removed, args=(shellyard_display.HOME,), daemon=True).start()
    finished = threading.Event()
    threading.Thread(target=stop_if_abandoned, args=(connection, finished, cell["grace"]), daemon=True).start()

    figures.begin(cell["figures"], cell["most_figures"])
    follow_variables(cell["env"])
    find_new_packages()
    signal.signal(signal.SIGINT, on_interrupt)
    succeeded = guarded(execute, cell["code"], "<cell %d>" % number)
    guarded(figures.show_open)

    finished.set()
    events.send_to(None)
    streams.send_to(os.open(os.devnull, os.O_WRONLY))
    connection.sendall(b"." if succeeded else b"!")


def main():
    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.set_inheritable(False)
    streams.restore()
    sys.argv = [""]
    sys.path[0] = ""
    sys.modules["shellyard_kernel"] = sys.modules["__main__"]
    sys.modules["__main__"] = notebook
    builtins.display = shellyard_display.display
    shellyard_display.install()

    calls = 0
    while True:
        with listener.accept()[0] as connection:
            calls += 1
            connection.settimeout(None)  # A cell may have set a default timeout for all sockets.
            try:
                serve(connection, calls)
            except (OSError, ValueError):
                pass  # The client has gone.


main()
