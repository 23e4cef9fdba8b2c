import { isPicture, type Message, replacePictures } from "../../models/model.js";
import { sum } from "../../util/sum.js";
import { createGroup, type Group } from "./groups.js";

export const PICTURE_REMOVED = "[A picture was here. It has been removed to fit the context.]";

export const countPictures = (messages: Message[]): number =>
  sum(messages.map((message) => (message.role === "tool" ? message.content.filter(isPicture).length : 0)));

/** Returns the groups with only their latest pictures. */
export function keepLatestPictures(groups: Group[], kept: number): Group[] {
  let excess = sum(groups.map(({ messages }) => countPictures(messages))) - kept;
  return groups.map((group) => {
    if (excess <= 0 || countPictures(group.messages) === 0) return group;
    const messages = group.messages.map((message) => {
      const replaced = replacePictures(message, PICTURE_REMOVED, excess);
      excess -= countPictures([message]);
      return replaced;
    });
    return { ...group, ...createGroup(group.kind, messages) };
  });
}
