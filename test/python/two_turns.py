"""Holds a two-turn conversation through one client, and prints the second answer: two_turns.py CLIENT [stream]"""

import asyncio
import subprocess
import sys
import uuid

SHELL = {"type": "shell", "environment": {"type": "container_auto"}}
TURNS = ["write", "read"]


async def openai_sdk(stream):
    from openai import OpenAI

    client, previous = OpenAI(), None
    for text in TURNS:
        request = {"model": "m", "input": text, "tools": [SHELL], "previous_response_id": previous}
        if stream:
            with client.responses.stream(**request) as events:
                response = events.get_final_response()
        else:
            response = client.responses.create(**request)
        previous = response.id
    return response.output_text


async def agents_sdk(stream):
    from agents import Agent, Runner, ShellTool, set_tracing_disabled

    set_tracing_disabled(True)
    agent, history = Agent(name="test", model="m", tools=[ShellTool(environment=SHELL["environment"])]), []
    for text in TURNS:
        history.append({"role": "user", "content": text})
        if stream:
            result = Runner.run_streamed(agent, history)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(agent, history)
        history = result.to_input_list()
    return result.final_output


async def agent_framework(stream, options=None, **shell_options):
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatClient

    client = OpenAIChatClient(model="m")
    agent = Agent(client=client, tools=[client.get_shell_tool(**shell_options)], default_options=options)
    session = agent.create_session()
    for text in TURNS:
        if stream:
            answer = (await agent.run(text, session=session, stream=True).get_final_response()).text
        else:
            answer = (await agent.run(text, session=session)).text
    return answer


async def agent_framework_unstored(stream):
    return await agent_framework(stream, options={"store": False})


async def agent_framework_local(stream):
    def run_here(command: str) -> str:
        return subprocess.run(command, shell=True, capture_output=True, text=True).stdout

    return await agent_framework(stream, func=run_here, approval_mode="never_require")


async def pydantic_ai(stream):
    """It drops shell items from its history, so only the session key leads back to the container."""
    from pydantic_ai import Agent

    agent, history = Agent("openai-responses:m"), None
    settings = {"openai_native_tools": [SHELL], "extra_headers": {"x-shellyard-session": str(uuid.uuid4())}}
    for text in TURNS:
        if stream:
            async with agent.run_stream(text, message_history=history, model_settings=settings) as result:
                answer = await result.get_output()
        else:
            result = await agent.run(text, message_history=history, model_settings=settings)
            answer = result.output
        history = result.all_messages()
    return answer


print(asyncio.run(globals()[sys.argv[1]]("stream" in sys.argv)))
