"""Microsoft Agent Framework's hosted shell, on Shellyard. Only the base URL and key differ from OpenAI.

    pip install agent-framework-openai
    OPENAI_BASE_URL=http://127.0.0.1:8787/v1 OPENAI_API_KEY=... python agent_framework_shell.py MODEL
"""

import asyncio
import sys

from agent_framework import Agent
from agent_framework.openai import OpenAIChatClient


async def main(model: str) -> None:
    client = OpenAIChatClient(model=model)
    agent = Agent(client=client, instructions="You can run shell commands.", tools=[client.get_shell_tool()])

    result = await agent.run("Use a shell command to show the current date.")

    for message in result.messages:
        for content in message.contents:
            if content.type == "shell_tool_call":
                print(f"{content.type}: {content.commands}")
            elif content.type == "shell_tool_result":
                for output in content.outputs:
                    print(f"{content.type}: stdout={output.stdout!r} exit_code={output.exit_code}")
    print(f"answer: {result.text}")


asyncio.run(main(sys.argv[1]))
