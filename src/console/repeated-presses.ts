/**
 * Makes a double click, or a key that is held down, press a button once. The second press would otherwise act again, or on
 * whatever has taken the button's place.
 */
export function ignoreRepeatedPresses(): void {
  const ignoreIf = (isRepeat: boolean, event: Event) => {
    if (!isRepeat || !(event.target instanceof Element) || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", (event) => ignoreIf(event.detail > 1, event), true);
  addEventListener("keydown", (event) => ignoreIf(event.repeat && event.key === "Enter", event), true);
}
