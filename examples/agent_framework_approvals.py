"""Agent Framework's approve-or-reject loop, on a Shellyard started with SHELLYARD_APPROVAL=client.

    OPENAI_BASE_URL=http://127.0.0.1:8787/v1 OPENAI_API_KEY=... python agent_framework_approvals.py MODEL TASK
"""

import asyncio
import sys

from agent_framework import Agent, Message
from agent_framework.openai import OpenAIChatClient


async def main(model: str, task: str) -> None:
    client = OpenAIChatClient(model=model)
    agent = Agent(client=client, tools=[client.get_shell_tool()])
    session = agent.create_session()

    result = await agent.run(task, session=session)
    while result.user_input_requests:
        answers = []
        for request in result.user_input_requests:
            approved = input(f"Run {request.function_call.arguments}? [y/n]\n") == "y"
            answers.append(request.to_function_approval_response(approved))
        result = await agent.run(Message("user", answers), session=session)
    print(result.text)


asyncio.run(main(*sys.argv[1:]))
