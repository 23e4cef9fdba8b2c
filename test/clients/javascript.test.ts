import { createOpenAI } from "@ai-sdk/openai";
import { HumanMessage } from "@langchain/core/messages";
import { ChatOpenAI } from "@langchain/openai";
import { Agent, OpenAIProvider, Runner, setTracingDisabled, shellTool, user } from "@openai/agents";
import { generateText, streamText } from "ai";
import OpenAI6 from "openai";
import OpenAI7 from "openai-7";
import { describe, expect, test } from "vitest";
import { API_KEY, AUTO_SHELL, collect } from "../support/api.js";
import { serverForFile } from "../support/server.js";
import { scriptTwoTurns } from "../support/two-turns.js";

const { baseUrl, upstream, send } = await serverForFile();
const connection = { baseURL: baseUrl, apiKey: API_KEY };
setTracingDisabled(true);

/** Each of these starts a conversation, and returns the function that takes a turn in it. */

const openai = (Sdk) => (stream) => {
  const { responses } = new Sdk(connection);
  let previous;
  return async (input) => {
    const request = { model: "m", input, tools: [AUTO_SHELL], previous_response_id: previous?.id };
    previous = await (stream ? responses.stream(request).finalResponse() : responses.create(request));
    return previous.output_text;
  };
};

const agents = (stream) => {
  const modelProvider = new OpenAIProvider(connection);
  const agent = new Agent({
    name: "test",
    model: "m",
    tools: [shellTool({ environment: { type: "container_auto" } })],
  });
  let history = [];
  return async (input) => {
    const result = await new Runner({ modelProvider }).run(agent, [...history, user(input)], { stream });
    if (stream) await collect(result);
    history = result.history;
    return result.finalOutput;
  };
};

const aiSdk = (store) => (stream) => {
  const provider = createOpenAI(connection);
  const tools = { shell: provider.tools.shell({ environment: { type: "containerAuto" } }) };
  const messages = [];
  return async (content) => {
    messages.push({ role: "user", content });
    const result = await (stream ? streamText : generateText)({
      model: provider.responses("m"),
      tools,
      messages,
      providerOptions: { openai: { store } },
    });
    expect(await result.toolResults).toMatchObject([{ output: { output: [{ outcome: { exitCode: 0 } }] } }]);
    messages.push(...(await result.response).messages);
    return result.text;
  };
};

const langChain = (stream) => {
  const model = new ChatOpenAI({
    model: "m",
    apiKey: API_KEY,
    configuration: connection,
    useResponsesApi: true,
  }).bindTools([AUTO_SHELL]);
  const messages = [];
  return async (input) => {
    messages.push(new HumanMessage(input));
    messages.push(
      stream
        ? (await collect(await model.stream(messages))).reduce((sum, chunk) => sum.concat(chunk))
        : await model.invoke(messages),
    );
    return messages.at(-1).text;
  };
};

describe.for([false, true])("streamed: %s", (stream) => {
  test.for([
    ["openai 6", openai(OpenAI6)],
    ["openai 7", openai(OpenAI7)],
    ["@openai/agents", agents],
    ["the AI SDK", aiSdk(true)],
    ["the AI SDK with store: false", aiSdk(false)],
    ["LangChain", langChain],
  ])("%s reads in turn two what turn one wrote", async ([, start]) => {
    const answer = scriptTwoTurns(upstream);
    const turn = start(stream);
    await turn("write");
    expect(await turn("read")).toBe(answer);
  });
});

test("the bare request of Agent Framework for .NET is served", async () => {
  const answer = scriptTwoTurns(upstream);
  const turn = async (text, previous_response_id?) => {
    const input = [{ type: "message", role: "user", content: [{ type: "input_text", text }] }];
    return (
      await send("POST", "/responses", {
        model: "m",
        instructions: "Help.",
        tools: [AUTO_SHELL],
        input,
        previous_response_id,
      })
    ).json();
  };
  expect((await turn("read", (await turn("write")).id)).output.at(-1).content[0].text).toBe(answer);
});
