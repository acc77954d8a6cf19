// Acknowledging, noting and closing incidents and intrusions. None of these teaches the model.

import { act, button } from "../actions.js";
import { send } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { incidentName } from "./evidence.js";
import { draft, submitted } from "./forms.js";

export const WAITING = ["open", "acknowledged", "attack"];

// Each is offered for, and sent with, only the subjects that have one of its statuses.
const ACTIONS = {
  acknowledge: { text: "Acknowledge", done: "Acknowledged", shortcut: "E", statuses: ["open"] },
  close: { text: "Close", done: "Closed", shortcut: "C", statuses: WAITING },
  reopen: { text: "Reopen", done: "Reopened", shortcut: "R", statuses: ["acknowledged", "closed"] },
  note: { done: "Added a note to" },
};

const nameOf = (incidents) =>
  incidents.length === 1 ? incidentName(incidents[0]) : format.plural(incidents.length, "incident");

// `key` names the form. `repeats` has, by id, the same incident in other runs, which goes with it.
export function triageForm(key, incidents, { repeats = {}, ...options } = {}) {
  const request = async (own, body) => {
    const ids = own.flatMap(({ id }) => [id, ...(repeats[id] ?? [])]);
    const { changed } = await send("POST", "/triage", { incidents: ids, ...body });
    return own.filter(({ id }) => changed.includes(id));
  };
  return formFor(key, incidents, nameOf, request, options);
}

export function intrusionTriage(intrusion, options) {
  const { id, hosts } = intrusion;
  const name = () => `the intrusion on ${hosts[0].name ?? hosts[0].address}`;
  const request = (own, body) => send("POST", `/intrusions/${id}/triage`, body).then(() => own);
  return formFor(`triage intrusion ${id}`, [intrusion], name, request, options);
}

// `request` gives the subjects that it changed. Somebody else may have got to the others first.
function formFor(key, subjects, name, request, { hasKeys = false, done = () => {} }) {
  const form = draft(key, { note: "" });
  const doing = (action, own) => async () => {
    const told = (changed) => {
      const others = own.filter((one) => !changed.includes(one));
      const did = changed.length ? `${ACTIONS[action].done} ${name(changed)}. ` : "";
      return others.length ? `${did}Somebody had already dealt with ${name(others)}.` : did;
    };
    const ask = () => request(own, { action, note: form.values.note });
    if (!(await act(key, ask, { told, about: `Nothing changed for ${name(own)}.` }))) return;
    form.clear();
    done();
  };
  const offer = (action) => {
    const { text, shortcut, statuses } = ACTIONS[action];
    const own = subjects.filter(({ status }) => statuses.includes(status));
    if (!own.length) return nothing;
    const label = subjects.length > 1 ? `${text} ${format.count(own.length)}` : text;
    return button(label, doing(action, own), { key, shortcut: hasKeys ? shortcut : undefined });
  };
  return html`
    <form class="row" @submit=${submitted(doing("note", subjects))}>
      ${offer("acknowledge")}${offer("close")}${offer("reopen")}
      ${form.text("note", "Note")}
      ${button("Add note", null, { key, disabled: !form.values.note.trim() })}
    </form>`;
}
