import { expect, test } from "vitest";
import { explain } from "../../src/models/explain-error.js";
import { withRetries } from "../../src/models/retries.js";
import { upstreamErrors } from "../../src/models/upstream-errors.js";
import { settingsSchema } from "../../src/settings/schema.js";
import { modelThatWrites, step } from "../support/models.js";

const label = { url: "http://model.test/v1" };
const failure = (status, waitMs) =>
  Object.assign(explain(label, "/chat/completions", { status, message: "" }), { waitMs });
const DOWN = upstreamErrors.unreachable(label, "refused");

/** Resolves with whether a step succeeds if the server fails for this long. */
async function outlives(error, seconds, { hasAnswered = true, settings = {}, ...fields } = {}) {
  let now = 0;
  let upAt = 0;
  const model = withRetries(
    {
      async *step() {
        if (now < upAt) throw error;
        yield* modelThatWrites(["ok"]).step();
      },
    },
    settingsSchema.parse(settings),
    {
      now: () => now,
      async sleep(ms) {
        now += ms;
      },
    },
  );
  if (hasAnswered) await step(model);
  upAt = seconds * 1000;
  return step(model, fields).then(
    () => true,
    () => false,
  );
}

test.each([
  ["a restart", DOWN, 19, {}, true],
  ["a long outage", DOWN, 21, {}, false],
  ["a server that has never answered", DOWN, 3, { hasAnswered: false }, false],
  ["a long outage, in the background", DOWN, 590, { hasAnswered: false, isBackground: true }, true],
  ["a longer one", DOWN, 610, { isBackground: true }, false],
  ["a model that is loading", failure(503), 19, {}, true],
  ["Retry-After: 61", failure(429, 61_000), 61, {}, false],
  ["Retry-After: 61, in the background", failure(429, 61_000), 61, { isBackground: true }, true],
  ["Retry-After: 0 again and again", failure(429, 0), 19, {}, true],
  ["a failure of the request itself", failure(500), 3, {}, false],
  ["the same, in the background", failure(500), 10, { isBackground: true }, true],
  ["a refusal", failure(400), 0.1, { isBackground: true }, false],
  ["anything, with upstream_retries: 0", DOWN, 0.1, { isBackground: true, settings: { upstream_retries: 0 } }, false],
])("%s", async (_name, error, seconds, fields, isOutlived) => {
  expect(await outlives(error, seconds, fields)).toBe(isOutlived);
});
