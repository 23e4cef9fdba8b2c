/** Whether two lists hold the very same objects, in the same order. */
export const hasSameElements = <Element>(a: Element[], b: Element[]): boolean =>
  a.length === b.length && a.every((element, index) => element === b[index]);
