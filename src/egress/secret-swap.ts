import { Transform } from "node:stream";
import type { DomainRule } from "../protocol/domains.js";
import { refusal } from "./refusal.js";

export interface Secret {
  rule: DomainRule;
  name: string;
  placeholder: string;
  /** Absent after a restart of the server. */
  value: string | undefined;
}

const base64 = (text: string): string => Buffer.from(text, "latin1").toString("base64");

/** The ways in which servers commonly echo a value. */
const spellings = (value: string): string[] => {
  const json = JSON.stringify(value).slice(1, -1);
  return [value, encodeURIComponent(value), json, json.replaceAll("/", "\\/"), ...base64Cores(value)];
};

/** Inside a longer base64 text a value has three spellings, by where it starts. Their edges depend on its neighbours. */
const base64Cores = (value: string): string[] =>
  [0, 1, 2]
    .map((offset) =>
      base64(" ".repeat(offset) + value).slice(
        Math.ceil((offset * 4) / 3),
        Math.floor(((offset + value.length) * 4) / 3),
      ),
    )
    .filter((core) => core.length >= 8);

/** One exchange with a secret's domain: values go into the request, and come out of the answer. Text is bytes, as latin1. */
export class SecretSwap {
  private readonly replacements = new Map<string, string>();

  constructor(private readonly secrets: Secret[]) {
    for (const { value, placeholder } of secrets)
      for (const spelling of value ? spellings(value) : []) this.replacements.set(spelling, placeholder);
  }

  intoPath(path: string): string {
    return this.fill(path, encodeURIComponent);
  }

  intoHeader(header: string): string {
    const [, scheme, encoded] = /^(basic +)([A-Za-z0-9+/]+=*)$/i.exec(header) ?? [];
    if (!encoded) return this.fill(header);
    const login = Buffer.from(encoded, "base64").toString("latin1");
    const filled = this.fill(login);
    if (filled === login) return header;
    this.replacements.set(base64(filled), encoded);
    return scheme + base64(filled);
  }

  /** For header names, which arrive in lower case. */
  isIn(name: string): boolean {
    return [...this.replacements.keys()].some((secret) => name.includes(secret.toLowerCase()));
  }

  scrub(text: string): string {
    const longestFirst = [...this.replacements].sort(([a], [b]) => b.length - a.length);
    return longestFirst.reduce((rest, [secret, standIn]) => rest.split(secret).join(standIn), text);
  }

  /** Holds back only what could be the start of a secret, so that a stream of events stays live. */
  scrubber(): Transform {
    let held = "";
    return new Transform({
      transform: (chunk: Buffer, _, done) => {
        const text = this.scrub(held + chunk.toString("latin1"));
        const safe = text.length - this.longestPartial(text);
        held = text.slice(safe);
        done(null, Buffer.from(text.slice(0, safe), "latin1"));
      },
      flush: (done) => done(null, Buffer.from(held, "latin1")),
    });
  }

  private longestPartial(text: string): number {
    let longest = 0;
    for (const secret of this.replacements.keys()) {
      const first = secret.charAt(0);
      let start = text.indexOf(first, text.length - secret.length + 1);
      while (start >= 0 && !secret.startsWith(text.slice(start))) start = text.indexOf(first, start + 1);
      if (start >= 0) longest = Math.max(longest, text.length - start);
    }
    return longest;
  }

  private fill(text: string, encode = (value: string) => value): string {
    return this.secrets.reduce((rest, { name, placeholder, value }) => {
      if (!rest.includes(placeholder)) return rest;
      if (value !== undefined) return rest.split(placeholder).join(encode(value));
      throw refusal(
        `The secret ${name} is no longer in the server's memory, as the server has restarted. Send the container's network_policy again, with its domain_secrets.`,
      );
    }, text);
  }
}
