import type { Server } from "../../app/server.js";
import { Transport } from "../../client/transport.js";
import type { Container } from "../../protocol/containers.js";
import { parseRule } from "../../protocol/domains.js";
import type { ExecResult } from "../../protocol/exec.js";
import { tool } from "../../sandbox/supervisor-setup.js";
import { oneLine } from "../../util/escape.js";
import { quoteAll } from "../../util/shell-quote.js";
import { check } from "./check.js";

/** It runs in Shellyard's own Node, since an image need not have curl. */
const REQUEST = `
  const url = process.argv[1];
  const request = require(url.split(":")[0]).get(url, { timeout: 20000 }, ({ statusCode, statusMessage }) => {
    if (statusMessage.startsWith("Shellyard ")) request.destroy(new Error(statusMessage));
    else process.stdout.write(String(statusCode), () => process.exit());
  });
  request.on("timeout", () => request.destroy(new Error("No answer came in 20 seconds")));
  request.on("error", ({ message }) => process.stderr.write(message, () => process.exit(1)));`;

/** Asks for a domain's first page from inside a sandbox, as a command would. */
export async function checkDomain({ baseUrl, apiKey }: Server, domain: string): Promise<void> {
  const api = new Transport(baseUrl, apiKey.value);

  async function reach(id: string, host: string): Promise<string> {
    const rule = parseRule(host);
    if (rule?.wildcard) throw new Error("A pattern cannot be tried. Give one of its hosts.");
    const url = `${rule?.port === 80 ? "http" : "https"}://${host}/`;
    const commands = [quoteAll([...tool("node"), "-e", REQUEST, url])];
    const [result] = (await api.json<ExecResult>("POST", `/containers/${id}/exec`, { commands })).output;
    if (result?.stdout) return `${url} answered ${oneLine(result.stdout)}`;
    const said = oneLine(result?.stderr.trim().replaceAll("\n", " ") ?? "");
    const advice = said.includes("[shellyard]")
      ? ""
      : /certificate/i.test(said)
        ? ". If a company's proxy signs it, set outbound_ca."
        : ". Check the name. Behind a company's proxy, set outbound_proxy.";
    throw new Error(said + advice);
  }

  await check(`domain ${domain}`, async () => {
    const body = { name: "doctor", network_policy: { type: "allowlist", allowed_domains: [domain] } };
    const { id, network_policy } = await api.json<Container>("POST", "/containers", body);
    try {
      const findings: string[] = [];
      // A preset stands for several.
      for (const host of network_policy.type === "allowlist" ? network_policy.allowed_domains : [])
        findings.push(await reach(id, host));
      return findings.join(", and ");
    } finally {
      await api.json("DELETE", `/containers/${id}`);
    }
  });
}
