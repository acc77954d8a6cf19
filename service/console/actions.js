// Changes. Each is made from a button, on what was drawn with that button.

import { ApiError, download } from "./api.js";
import { html, nothing } from "./html.js";
import { reload, say, state, update } from "./store.js";

export const may = (right) => state.me?.rights.includes(right) ?? false;

// Sends `request()`, says how it went, and returns its answer, or null if it failed.
// Buttons with the same `key` stay disabled until the screen shows the result.
// `about` opens the notice of a refusal. With `onlyReads`, no failure can have changed anything.
export async function act(key, request, { told, about = "Nothing changed.", onlyReads = false }) {
  state.busy.set(key, "sending");
  update();
  try {
    const answer = await request();
    if (told) say(typeof told === "string" ? told : told(answer));
    return answer ?? true;
  } catch (error) {
    if (!(error instanceof ApiError)) reportError(error);
    if (error.status === 202) {
      say(error.message, "warning");
      return null;
    }
    const unsure = "It is not known whether the change was made. Look before you try again.";
    say(
      error.isRefusal || onlyReads ? `${about} ${error.message}` : `${error.message} ${unsure}`,
      "alarm",
    );
    return null;
  } finally {
    state.busy.set(key, "sent");
    reload({ afresh: true });
  }
}

export function exportButton(text, ...file) {
  const words = { told: "Exported.", about: "Nothing was exported.", onlyReads: true };
  const save = () => act("export", () => download(...file), words);
  return button(text, save, { key: "export", right: "read" });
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
