/** How a model's own words, in English, tell a call that it makes from one that it shows. */

const INTENT =
  /\b(?:I['’]ll|I will|I['’]m going to|I am going to|I (?:need to|have to|should|must)|let me(?! know)|let['’]s|we need|running|calling|executing)\b/i;
const EXAMPLE = /\bfor (?:example|instance)|\be\.g\.|\bshow you|\ban example(?: call)?:$|^\W*example\b(?![./]\w)/i;
/** These also occur before a real call, as in "Let me see what the file contains:". */
const HINT_OF_EXAMPLE =
  /\bexamples?\b(?![./]\w)|looks? like|like (?:this|so)|would (?:be|look|send|call|write|use)|you (?:can|could|would|should)|such as|\b(?:says?|said|contains?|reads|is|was|syntax|format):?$/i;

export const lastSentence = (text: string): string =>
  text
    .trimEnd()
    .slice(-200)
    .split(/[.!?]\s|\n/)
    .at(-1) ?? "";

export const announcesAction = (sentence: string): boolean => INTENT.test(sentence) && !EXAMPLE.test(sentence);

export const announcesExample = (sentence: string): boolean =>
  EXAMPLE.test(sentence) || (HINT_OF_EXAMPLE.test(sentence) && !INTENT.test(sentence));

/** This is how a model that was asked again is told to say so. */
export const callsItAnExample = (text: string): boolean =>
  /\b(?:is|was|as) (?:just |only |merely )?an example\b/i.test(text);

/** Whether a text ends with a script that the model says it will run, or with a colon before something that never came. */
export function promisesCall(text: string): boolean {
  const words = text.trimEnd();
  if (words.endsWith(":")) return announcesAction(lastSentence(words));
  const fence = words.endsWith("```") ? words.lastIndexOf("```", words.length - 4) : -1;
  if (fence < 0 || !/^```(?:ba)?sh(?:ell)?\n/.test(words.slice(fence, fence + 10))) return false;
  const sentence = lastSentence(words.slice(0, fence));
  return announcesAction(sentence) && /\b(?:run|execut)/i.test(sentence);
}
