"""One call of the code interpreter: hands the code to the kernel, which it starts if need be, and keeps the time.

It runs as an ordinary command, and `request` comes from the line that loads it. For a cell with events, so does `relay`.
"""

import array
import json
import os
import select
import signal
import socket
import sys
import time

STATE_LOST = "All variables and imports are lost; files are kept."
POLL_SECONDS = 0.2
START_SECONDS = 30
ENDINGS = {b".": "finished", b"!": "raised"}
EXIT_CODES = {"finished": 0, "raised": 1, "crashed": 1, "late": 124}

home = request["home"]
socket_path = os.path.join(home, "socket")
pid_path = os.path.join(home, "pid")
relay = globals().get("relay")


def note(text):
    print("[shellyard] " + text, file=sys.stderr, flush=True)


def start_kernel():
    import subprocess  # Slow to load, and only the first call needs it.

    os.makedirs(home, exist_ok=True)
    for name, source in request["sources"].items():
        with open(os.path.join(home, name), "w", encoding="utf-8") as file:
            file.write(source)
    if os.path.exists(socket_path):
        os.unlink(socket_path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(socket_path)
        listener.listen()
        kernel = subprocess.Popen(
            [sys.executable, "-u", os.path.join(home, "kernel.py"), str(listener.fileno())],
            cwd=request.get("cwd"),
            stdin=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    with open(pid_path, "w") as file:
        file.write(str(kernel.pid))
    return kernel.pid


def last_kernel():
    try:
        with open(pid_path) as file:
            return int(file.read())
    except (OSError, ValueError):
        return None


def connect(timeout):
    """Gives a connection that the kernel has answered, or None."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(timeout)
    try:
        connection.connect(socket_path)
        if connection.recv(1):
            connection.settimeout(None)
            return connection
    except OSError:
        pass
    connection.close()
    return None


def signal_kernel(pid, number):
    try:
        os.killpg(pid, number)
    except OSError:
        pass


def is_alive(pid):
    try:
        return os.waitpid(pid, os.WNOHANG)[0] == 0
    except ChildProcessError:
        return os.path.exists("/proc/%d" % pid)


def wait_for_end(connection, pid, seconds):
    """A fork of the kernel can hold the connection open after a crash, so the process is watched as well."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if relay.wait(connection, POLL_SECONDS) if relay else select.select([connection], [], [], POLL_SECONDS)[0]:
            try:
                return ENDINGS.get(connection.recv(1), "crashed")
            except OSError:
                return "crashed"
        if not is_alive(pid):
            return "crashed"
    return "late"


def discard_kernel(pid):
    signal_kernel(pid, signal.SIGKILL)
    if os.path.exists(pid_path):
        os.unlink(pid_path)


def open_kernel():
    pid = last_kernel()
    # The kernel may still be ending a call that was cancelled.
    connection = pid and connect(2 * request["grace"])
    if connection:
        return connection, pid
    if pid:
        if is_kernel(pid):
            discard_kernel(pid)
        note("Python was restarted before this code ran. " + STATE_LOST)
    pid = start_kernel()
    connection = connect(START_SECONDS)
    if not connection:
        discard_kernel(pid)
        note("Python could not start, so the code did not run.")
        sys.exit(1)
    return connection, pid


def is_kernel(pid):
    """After a restart of the container, the number may be another process's."""
    try:
        with open("/proc/%d/cmdline" % pid, "rb") as file:
            return home.encode() in file.read()
    except OSError:
        return False


def main():
    connection, pid = open_kernel()
    outputs = array.array("i", relay.descriptors if relay else [sys.stdout.fileno()])
    connection.sendmsg([b"\0"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, outputs)])
    if relay:
        relay.handed_over()
    connection.sendall(json.dumps(dict(request["cell"], env=dict(os.environ))).encode() + b"\n")

    ending = wait_for_end(connection, pid, request["seconds"])
    if ending == "crashed":
        discard_kernel(pid)
        note("Python crashed or exited. " + STATE_LOST)
    if ending == "late":
        signal_kernel(pid, signal.SIGINT)
        late = "The code timed out after %g s (%s)" % (request["seconds"], request["setting"])
        if wait_for_end(connection, pid, request["grace"]) in ENDINGS.values():
            note(late + " and was interrupted. Variables are kept.")
        else:
            discard_kernel(pid)
            note(late + ", and Python had to be killed. " + STATE_LOST)
    if relay:
        connection.close()
        relay.finish()
    sys.exit(EXIT_CODES[ending])


main()
