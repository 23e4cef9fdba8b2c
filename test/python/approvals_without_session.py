"""The approval loop as Agent Framework's samples write it when there is no session: approvals_without_session.py MODEL TASK"""

import asyncio
import sys

from agent_framework import Agent, Message
from agent_framework.openai import OpenAIChatClient


async def main(model, task):
    client = OpenAIChatClient(model=model)
    agent = Agent(client=client, tools=[client.get_shell_tool()])
    inputs = [task]
    result = await agent.run(inputs)
    while result.user_input_requests:
        for request in result.user_input_requests:
            approved = input(f"Run {request.function_call.arguments}? [y/n]\n") == "y"
            inputs += [Message("assistant", [request]), Message("user", [request.to_function_approval_response(approved)])]
        result = await agent.run(inputs)
    print(result.text)


asyncio.run(main(*sys.argv[1:]))
