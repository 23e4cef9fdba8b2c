import OpenAI from "openai";

export const API_KEY = "test-key";

export const AUTO_SHELL = { type: "shell", environment: { type: "container_auto" } } as const;

export const exited = (exit_code) => ({ type: "exit", exit_code });

/** A client of one server: the official SDK, and short ways to reach what the SDK does not know. */
export function apiAt(baseUrl, apiKey = API_KEY) {
  const client = new OpenAI({ baseURL: baseUrl, apiKey, maxRetries: 0 });
  const send = (method, path, body?, { headers = {}, ...init } = {} as RequestInit) =>
    fetch(baseUrl + path, {
      method,
      headers: { authorization: `Bearer ${apiKey}`, "content-type": "application/json", ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
      ...init,
    });
  const exec = async (id, body, options?) => (await client.post(`/containers/${id}/exec`, { body, ...options })).output;
  return {
    baseUrl,
    client,
    send,
    exec,
    create: async (options = {}) => (await client.containers.create({ name: "test", ...options })).id,
    run: async (id, command, options = {}) => (await exec(id, { commands: [command], ...options }))[0],
  };
}

export async function* eventsOf(response) {
  let buffered = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const frames = (buffered + text).split("\n\n");
    buffered = frames.pop();
    for (const frame of frames) if (!frame.startsWith(":")) yield JSON.parse(frame.slice(frame.indexOf("data: ") + 6));
  }
}

export async function collect(iterable) {
  const all = [];
  for await (const entry of iterable) all.push(entry);
  return all;
}

/** The stdout of each command in a response. */
export const stdoutOf = (response) =>
  response.output.flatMap((item) => (item.type === "shell_call_output" ? item.output.map(({ stdout }) => stdout) : []));

export const containerOf = (response) => response.tools[0].environment.container_id;
