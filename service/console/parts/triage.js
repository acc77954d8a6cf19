// Acknowledging, noting and closing incidents. None of these teaches the model.

import { act, button } from "../actions.js";
import { send } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { incidentName } from "./evidence.js";
import { draft, submitted } from "./forms.js";

const DONE = {
  acknowledge: "Acknowledged",
  close: "Closed",
  reopen: "Reopened",
  note: "Added a note to",
};

// `key` names the form. Only the one for the selected incident has keys.
export function triageForm(key, incidents, { hasKeys = false, done = () => {} } = {}) {
  const form = draft(key, { note: "" });
  const name =
    incidents.length > 1 ? format.plural(incidents.length, "incident") : incidentName(incidents[0]);
  const doing = (action) => async () => {
    const body = { incidents: incidents.map(({ id }) => id), action, note: form.values.note };
    const words = { told: `${DONE[action]} ${name}.`, about: `Nothing changed for ${name}.` };
    if (!(await act(key, () => send("POST", "/triage", body), words))) return;
    form.clear();
    done();
  };
  const offer = (text, action, shortcut, statuses) =>
    incidents.some(({ status }) => statuses.includes(status))
      ? button(text, doing(action), { key, shortcut: hasKeys ? shortcut : undefined })
      : nothing;
  return html`
    <form class="row" @submit=${submitted(doing("note"))}>
      ${offer("Acknowledge", "acknowledge", "E", ["open"])}
      ${offer("Close", "close", "C", ["open", "acknowledged", "attack"])}
      ${offer("Reopen", "reopen", "R", ["acknowledged", "closed"])}
      ${form.text("note", "Note")}
      ${button("Add note", null, { key, disabled: !form.values.note.trim() })}
    </form>`;
}
