// Changes. Each is made from a button, on what was drawn with that button.

import { ApiError } from "./api.js";
import { html, nothing } from "./html.js";
import { reload, say, state, update } from "./store.js";

export const may = (right) => state.me?.rights.includes(right) ?? false;

// Sends `request()`, says how it went, and returns its answer, or null if it failed.
// Buttons with the same `key` stay disabled until the screen shows the result.
export async function act(key, request, { told, about = "" }) {
  state.busy.set(key, "sending");
  update();
  try {
    const answer = await request();
    if (told) say(typeof told === "string" ? told : told(answer));
    return answer ?? true;
  } catch (error) {
    if (!(error instanceof ApiError)) reportError(error);
    say(`${about} ${error.message}`.trim(), error.status === 202 ? "warning" : "alarm");
    return null;
  } finally {
    state.busy.set(key, "sent");
    reload({ afresh: true });
  }
}

// Without `click`, it submits its form. A key press is a click on the button with that `shortcut`.
export function button(text, click, { key, shortcut, tone = "", disabled, right = "change" } = {}) {
  const isDenied = !may(right);
  return html`
    <button type=${click ? "button" : "submit"} class=${tone} @click=${click ?? nothing}
      ?disabled=${isDenied || disabled || state.busy.has(key)}
      title=${isDenied ? `This token lacks the right to ${right}` : nothing}
      aria-keyshortcuts=${shortcut ?? nothing}>
      ${shortcut ? html`<kbd aria-hidden="true">${shortcut}</kbd> ` : nothing}${text}
    </button>`;
}
