"""Runs an agent that edits files and runs commands in the current folder: edit_and_run.py AGENT [stream]"""

import asyncio
import subprocess
import sys
from pathlib import Path

from agents import Agent, ApplyPatchTool, RunConfig, Runner, ShellTool, apply_diff, set_tracing_disabled
from agents.sandbox import Manifest, SandboxAgent, SandboxRunConfig
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from agents.sandbox.snapshot import NoopSnapshotSpec


class Editor:
    def update_file(self, operation):
        path = Path(operation.path)
        path.write_text(apply_diff(path.read_text(), operation.diff))
        return f"Updated {path}"


def run_here(request):
    return "".join(subprocess.check_output(command, shell=True, text=True) for command in request.data.action.commands)


def patch_tool():
    return Agent(name="test", model="m", tools=[ApplyPatchTool(editor=Editor()), ShellTool(executor=run_here)]), None


def sandbox_agent():
    # By default the SDK keeps a snapshot of the workspace in the user's home.
    sandbox = SandboxRunConfig(
        client=UnixLocalSandboxClient(), manifest=Manifest(root=str(Path.cwd())), snapshot=NoopSnapshotSpec()
    )
    return SandboxAgent(name="test", model="m"), RunConfig(sandbox=sandbox)


async def main(agent, run_config, stream):
    if not stream:
        return (await Runner.run(agent, "go", run_config=run_config)).final_output
    result = Runner.run_streamed(agent, "go", run_config=run_config)
    async for _ in result.stream_events():
        pass
    return result.final_output


set_tracing_disabled(True)
print(asyncio.run(main(*globals()[sys.argv[1]](), "stream" in sys.argv)))
