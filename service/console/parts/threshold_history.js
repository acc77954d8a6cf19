// The Tune view's list of changes to one threshold, and its Undo.

import { act, button } from "../actions.js";
import { send } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { filter } from "./lists.js";
import { card, mayBeCutShort, table, when } from "./widgets.js";

export const MOST_CHANGES = 100; // of a policy's steps, and as many others

const until = (expires) => (expires ? `, until ${format.moment(expires)} UTC` : "");

// Of a threshold as it stands, or as a change left it.
const inWords = ({ threshold, policy, expires }) =>
  `${policy ? `the policy of ${format.policy(policy)}` : `a fixed ${format.threshold(threshold)}`}${until(expires)}`;

const ACTIONS = {
  set: ({ expires }) => `set it${until(expires)}`,
  policy: (change) => `began ${inWords(change)}`,
  end: () => "ended the policy",
  step: () => "step",
  undo: (change) => `undid, which brought back ${inWords(change)}`,
  expiry: (change) => `expired, which brought back ${inWords(change)}`,
};

const COLUMNS = {
  "When, UTC": (c) => when(c.time),
  "~Who": (c) => c.who,
  "*What": (c) => ACTIONS[c.action]?.(c) ?? c.action,
  "#Threshold": (c) => `${format.threshold(c.before)} → ${format.threshold(c.threshold)}`,
  "*Why": (c) => c.reason,
};

const STEPS = [
  ["", "A policy's last step"],
  ["all", "All of its steps"],
];

export function historyCard(changes, { path, scope, setting }, place) {
  const request = () => send("POST", `${path}/threshold/undo`, { scope, change: setting.undoes });
  const told = (status) =>
    `Undone. That brought back ${inWords(scope === "findings" ? status.findings : status)}.`;
  const undo = () => act("threshold", request, { told });
  // A policy's steps since the last other change are shown as the latest of them.
  const isRepeat = (c, at) => c.action === "step" && changes[at - 1]?.action === "step";
  const rows = place.steps ? changes : changes.filter((c, at) => !isRepeat(c, at));
  const steps = rows.filter(({ action }) => action === "step").length;
  const selected = ({ id }) => id === setting.undoes;
  const body = html`
    ${table(COLUMNS, rows, { selected, whenEmpty: "It has never been changed." })}
    ${mayBeCutShort(steps, MOST_CHANGES, "latest steps")}
    ${mayBeCutShort(rows.length - steps, MOST_CHANGES, "latest changes")}`;
  const aside = html`
    <span class="row">
      ${changes.some(isRepeat) ? filter("steps", "Steps", STEPS) : nothing}
      ${setting.undoes ? button("Undo", undo, { key: "threshold" }) : nothing}
    </span>`;
  return card("History", body, { span: 8, aside });
}
