// Acknowledging, noting and closing incidents and intrusions. None of these teaches the model.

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
export function triageForm(key, incidents, options = {}) {
  const name =
    incidents.length > 1 ? format.plural(incidents.length, "incident") : incidentName(incidents[0]);
  const ids = incidents.map(({ id }) => id);
  const request = (body) => send("POST", "/triage", { incidents: ids, ...body });
  return formFor(key, incidents, name, request, options);
}

export function intrusionTriage(intrusion) {
  const { id, hosts } = intrusion;
  const name = `the intrusion on ${hosts[0].name ?? hosts[0].address}`;
  const request = (body) => send("POST", `/intrusions/${id}/triage`, body);
  return formFor(`triage intrusion ${id}`, [intrusion], name, request, { hasKeys: true });
}

function formFor(key, subjects, name, request, { hasKeys = false, done = () => {} }) {
  const form = draft(key, { note: "" });
  const doing = (action) => async () => {
    const body = { action, note: form.values.note };
    const words = { told: `${DONE[action]} ${name}.`, about: `Nothing changed for ${name}.` };
    if (!(await act(key, () => request(body), words))) return;
    form.clear();
    done();
  };
  const offer = (text, action, shortcut, statuses) =>
    subjects.some(({ status }) => statuses.includes(status))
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
