"""Uses each part of E2B's SDK, and prints what it saw as JSON. The argument `async` chooses the other client."""

import asyncio
import inspect
import json
import sys

import e2b
import e2b_code_interpreter as interpreter

IS_ASYNC = sys.argv[1] == "async"
Sandbox = interpreter.AsyncSandbox if IS_ASYNC else interpreter.Sandbox
seen = {}


async def call(function, *arguments, **options):
    result = function(*arguments, **options)
    return await result if inspect.isawaitable(result) else result


async def failure(function, *arguments, **options):
    try:
        await call(function, *arguments, **options)
    except Exception as error:
        return "%s: %s" % (type(error).__name__, error)


async def use_commands(sandbox):
    commands, pty = sandbox.commands, sandbox.pty
    seen["output"] = (await call(commands.run, "echo $(whoami) $PWD $A")).stdout
    seen["exit"] = await failure(commands.run, "exit 3")
    seen["timeout"] = await failure(commands.run, "sleep 600", timeout=0.5)

    reader = await call(commands.run, "cat", background=True, stdin=True)
    await call(reader.disconnect)
    seen["listed"] = ["cat" in each.args for each in await call(commands.list) if each.pid == reader.pid]
    reader = await call(commands.connect, reader.pid)
    await call(commands.send_stdin, reader.pid, "fed")
    await call(commands.close_stdin, reader.pid)
    seen["stdin"] = (await call(reader.wait)).stdout
    sleeper = await call(commands.run, "sleep 600", background=True)
    seen["killed"] = [await call(sleeper.kill), await call(sleeper.kill)]

    screen = []
    terminal = await call(pty.create, e2b.PtySize(rows=24, cols=80), **({"on_data": screen.append} if IS_ASYNC else {}))
    await call(pty.resize, terminal.pid, e2b.PtySize(rows=33, cols=101))
    await call(pty.send_stdin, terminal.pid, b"stty size; exit\n")
    await call(terminal.wait, **({} if IS_ASYNC else {"on_pty": screen.append}))
    seen["terminal"] = b"33 101" in b"".join(screen)

    await call(sandbox.git.init, "repo", initial_branch="main")
    seen["git"] = (await call(sandbox.git.status, "repo")).is_clean


async def use_files(files):
    await call(files.make_dir, "tree")
    events = []
    watcher = await call(files.watch_dir, "tree", *([events.append] if IS_ASYNC else []))
    await call(files.write, "tree/a", bytes([0, 255]), metadata={"kind": "note"})
    while len(events) < 2:
        events += [] if IS_ASYNC else watcher.get_new_events()
        await asyncio.sleep(0.02)
    await call(watcher.stop)
    seen["events"] = [event.type.value for event in events[:2]]

    await call(files.write_files, [{"path": "tree/é", "data": "text"}])
    moved = await call(files.rename, "tree/a", "tree/b")
    seen["moved"] = [moved.path, moved.size, moved.owner, moved.metadata]
    seen["bytes"] = list(await call(files.read, "tree/b", format="bytes"))
    await call(files.remove, "tree/b")
    seen["entries"] = [entry.name for entry in await call(files.list, "tree")]
    seen["missing"] = await failure(files.read, "tree/b")


async def use_interpreter(sandbox):
    run = await call(sandbox.run_code, "import pandas, matplotlib.pyplot as plt\nprint('hi')\nplt.plot([1]); plt.show()\npandas.DataFrame([5])")
    seen["cell"] = ["".join(run.logs.stdout), *(sorted(set(result.formats()) & {"png", "html"}) for result in run.results)]
    context = await call(sandbox.create_code_context)
    seen["error"] = (await call(sandbox.run_code, "pandas", context=context)).error.name
    await call(sandbox.restart_code_context, context)
    await call(sandbox.remove_code_context, context)
    seen["contexts"] = len(await call(sandbox.list_code_contexts))


async def use_lifecycle(sandbox, metadata):
    await call(sandbox.set_timeout, 600)
    seen["info"] = (await call(sandbox.get_info)).template_id
    seen["metrics"] = [reading.mem_total for reading in await call(sandbox.get_metrics)]
    seen["memory"] = await failure(sandbox.pause, mode="full")
    await call(sandbox.pause)
    listed = await call(Sandbox.list(query=e2b.SandboxQuery(metadata=metadata)).next_items)
    seen["paused"] = [await call(sandbox.is_running), *(each.state.value for each in listed)]

    sandbox = await call(Sandbox.connect, sandbox.sandbox_id)
    snapshot = await call(sandbox.create_snapshot)
    copies = [sandbox, await call(Sandbox.create, snapshot.snapshot_id), *await call(sandbox.fork)]
    seen["copies"] = [await call(copy.files.read, "tree/é") for copy in copies]
    seen["snapshots"] = [len(await call(sandbox.list_snapshots().next_items)), await call(Sandbox.delete_snapshot, snapshot.snapshot_id)]
    seen["host"] = sandbox.get_host(80).replace(sandbox.sandbox_id, "ID").split(":")[0]
    seen["ended"] = [await call(copy.kill) for copy in [*copies, sandbox]]
    seen["gone"] = await failure(sandbox.commands.run, "true")
    seen["volume"] = await failure((e2b.AsyncVolume if IS_ASYNC else e2b.Volume).create, "data")


async def main():
    metadata = {"client": sys.argv[1] + " & é"}
    sandbox = await call(Sandbox.create, metadata=metadata, envs={"A": "b"})
    await use_commands(sandbox)
    await use_files(sandbox.files)
    await use_interpreter(sandbox)
    await use_lifecycle(sandbox, metadata)
    print(json.dumps(seen))


asyncio.run(main())
