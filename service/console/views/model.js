// The model in use, its versions, and a candidate in shadow.

import { act, button, exportButton } from "../actions.js";
import { get, send } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { draft, field, submitted } from "../parts/forms.js";
import { badge, card, empty, mayBeCutShort, table, tile, when } from "../parts/widgets.js";

const MOST_CHANGES = 50;

export const needs = "sensor";

export async function load({ path, run }) {
  const [versions, changes, quality] = await Promise.all([
    get(`${path}/models`),
    get(`${path}/changes`, { subject: "model", limit: MOST_CHANGES }),
    run && get(`${path}/quality`, { run }),
  ]);
  return { versions: versions.items, changes: changes.items, run: quality?.run };
}

const change = (told, ...request) => act("model", () => send(...request), { told });
const changeButton = (text, click, disabled) => button(text, click, { key: "model", disabled });

function versions(list, { path, status }) {
  const actions = ({ number: version }) => html`
    <span class="row actions">
      ${changeButton("Promote", () => change(`Version ${version} is promoted.`, "POST", `${path}/model/promote`, { version }), version === status.promoted)}
      ${changeButton("Shadow", () => change(`Version ${version} runs in shadow.`, "PUT", `${path}/model/shadow`, { version }), version === status.shadow)}
      ${exportButton("Export", `${path}/models/${version}`, `${status.sensor}-${version}.model`)}
    </span>`;
  const columns = {
    Version: ({ number }) =>
      html`${number} ${number === status.promoted ? badge("good", "promoted") : nothing}`,
    "~Kept, UTC": (version) => when(version.kept),
    From: (version) => version.origin,
    "~#Labels": (version) => format.count(version.labels_learned),
    "": actions,
  };
  const keep = () =>
    change(({ version }) => `Kept as version ${version}.`, "POST", `${path}/models`);
  const aside = changeButton("Keep what it has learned", keep);
  return card("Versions", table(columns, list, { key: ({ number }) => number }), {
    span: 7,
    aside,
  });
}

const withInterval =
  (name) =>
  ({ rates }) =>
    html`${format.percent(rates[`${name}_rate`])}<small>${format.interval(rates[`${name}_interval`])}</small>`;

const COMPARED = [
  ["Threshold", (side) => format.threshold(side.threshold)],
  ["Alerts", (side) => format.count(side.alerts)],
  ["TP rate", withInterval("tp")],
  ["FP rate", withInterval("fp")],
];

function compared({ warning, name, version, current, candidate, connections, shared_alerts }) {
  const columns = {
    "": ([figure]) => figure,
    "#In use": ([, show]) => show(current),
    [`#${name ?? `Version ${version}`}`]: ([, show]) => show(candidate),
  };
  return html`
    ${warning ? html`<p class="note warning"><strong>Not a fair comparison:</strong> ${warning}.</p>` : nothing}
    ${table(columns, COMPARED)}
    <p class="muted">
      At equal alert volume, over ${format.plural(connections, "connection")}.
      Both raise ${format.plural(shared_alerts, "alert")}.
    </p>`;
}

function shadow(comparison, { path, status }) {
  if (status.shadow === null)
    return card(
      "Shadow",
      empty("A version in shadow scores the same traffic without alerting, to be compared."),
      { span: 5 },
    );
  const body = comparison?.connections
    ? compared(comparison)
    : empty("The candidate is waiting for traffic.");
  const stop = () => change("The shadow is stopped.", "DELETE", `${path}/model/shadow`);
  return card("Shadow", body, { span: 5, aside: changeButton("Stop", stop) });
}

function controls({ path, status }) {
  const form = draft("rollback", { moment: "" });
  const { moment } = form.values;
  const rollBack = () =>
    change(
      ({ promoted }) => `Rolled back to version ${promoted}.`,
      "POST",
      `${path}/model/rollback`,
      {
        time: moment ? Date.parse(`${moment}Z`) / 1000 : null,
      },
    );
  const freeze = () =>
    change(status.frozen ? "It learns again." : "It is frozen.", "PUT", `${path}/model/frozen`, {
      frozen: !status.frozen,
    });
  const time = html`<input type="datetime-local" .value=${moment} @change=${({ target }) => form.set({ moment: target.value })} />`;
  const body = html`
    <form class="row" @submit=${submitted(rollBack)}>
      ${field("To a time in UTC, or else to before the last promotion", time)}${changeButton("Roll back", null)}
    </form>
    <div class="row">
      ${changeButton(status.frozen ? "Learn again" : "Freeze", freeze)}
      ${exportButton("Export the verdicts' records", `${path}/labelled-records`, `${status.sensor}-verdicts.csv`)}
    </div>`;
  return card("Control", body, { span: 5 });
}

const CHANGE_COLUMNS = {
  "When, UTC": ({ time }) => when(time),
  Who: ({ who }) => who,
  What: ({ action, version, detail }) => `${action} ${version ? `version ${version}` : detail}`,
  Why: ({ reason }) => reason,
};

export function render({ run, ...data }, context) {
  const { status } = context;
  return html`
    <div class="tiles">
      ${tile("Promoted", `Version ${status.promoted}`, "with the verdicts that stand")}
      ${tile("Learning", status.frozen ? "Frozen" : "On", `${format.plural(status.totals.verdicts, "verdict")} in all`)}
      ${tile("Labels learned", format.count(run?.labels_learned ?? 0), "in this run")}
      ${tile("Refits", format.count(run?.refits_adopted ?? 0), `${format.count(run?.refits_refused ?? 0)} refused as worse`)}
    </div>
    <div class="grid">
      ${versions(data.versions, context)}
      ${shadow(run?.shadow, context)}
      ${card("History", html`${table(CHANGE_COLUMNS, data.changes)}${mayBeCutShort(data.changes.length, MOST_CHANGES)}`, { span: 7 })}
      ${controls(context)}
    </div>`;
}
