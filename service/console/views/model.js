// The model in use, its versions, and a candidate in shadow.

import { download, get, send } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { card, empty, field, submitted, table, tile } from "../widgets.js";

export async function load({ path, status }) {
  const [versions, changes, quality] = await Promise.all([
    get(`${path}/models`),
    get(`${path}/changes`, { subject: "model", limit: 50 }),
    status.run && get(`${path}/quality`),
  ]);
  return { versions: versions.items, changes: changes.items, run: quality?.run };
}

function versions(list, page) {
  const { path, status } = page;
  const actions = ({ number: version }) => html`
    <button ?disabled=${version === status.promoted}
      @click=${() => page.act(`Version ${version} is promoted`, send("POST", `${path}/model/promote`, { version }))}>Promote</button>
    <button ?disabled=${version === status.shadow}
      @click=${() => page.act(`Version ${version} runs in shadow`, send("PUT", `${path}/model/shadow`, { version }))}>Shadow</button>
    <button @click=${() => page.act("Exported", download(`${path}/models/${version}`, `${status.sensor}-${version}.model`))}>Export</button>`;
  const columns = {
    Version: ({ number }) =>
      html`${number} ${number === status.promoted ? html`<span class="badge good">promoted</span>` : nothing}`,
    "Kept, UTC": (version) => format.moment(version.kept),
    From: (version) => version.origin,
    "#Labels": (version) => format.count(version.labels_learned),
    "#": actions,
  };
  const keep = () =>
    page.act(({ version }) => `Kept as version ${version}`, send("POST", `${path}/models`));
  return card("Versions", table(columns, list), {
    span: 7,
    aside: html`<button @click=${keep}>Keep what it has learned</button>`,
  });
}

function shadow(comparison, page) {
  if (!page.status.shadow) {
    return card(
      "Shadow",
      empty("A version in shadow scores the same traffic without alerting, to be compared."),
      { span: 5 },
    );
  }
  const stop = () => page.act("The shadow is stopped", send("DELETE", `${page.path}/model/shadow`));
  const withInterval = (rates, name) =>
    html`${format.percent(rates[`${name}_rate`])} <small>${format.interval(rates[`${name}_interval`])}</small>`;
  const rows = [
    ["Threshold", (side) => format.threshold(side.threshold)],
    ["Alerts", (side) => format.count(side.alerts)],
    ["TP rate", (side) => withInterval(side.rates, "tp")],
    ["FP rate", (side) => withInterval(side.rates, "fp")],
  ];
  const compared = () => html`
    ${table({ "": ([name]) => name, "#In use": ([, show]) => show(comparison.current), [`#Version ${comparison.version}`]: ([, show]) => show(comparison.candidate) }, rows)}
    <p class="muted">
      At equal alert volume, over ${format.plural(comparison.connections, "connection")}. Both raise
      ${format.plural(comparison.shared_alerts, "alert")}. A version that learned from this same traffic looks better than it is.
    </p>`;
  const body = comparison?.connections
    ? compared()
    : empty(`Version ${page.status.shadow} is waiting for traffic.`);
  return card("Shadow", body, { span: 5, aside: html`<button @click=${stop}>Stop</button>` });
}

function controls(page) {
  const { path, status } = page;
  const rollBack = ({ moment }) => {
    const time = moment ? Date.parse(`${moment}Z`) / 1000 : null;
    page.act(
      ({ promoted }) => `Rolled back to version ${promoted}`,
      send("POST", `${path}/model/rollback`, { time }),
    );
  };
  const freeze = () =>
    page.act(
      status.frozen ? "It learns again" : "It is frozen",
      send("PUT", `${path}/model/frozen`, { frozen: !status.frozen }),
    );
  const body = html`
    <form class="row" @submit=${submitted(rollBack)}>
      ${field("To a time in UTC, or else to before the last promotion", html`<input name="moment" type="datetime-local" />`)}
      <button>Roll back</button>
    </form>
    <div class="row">
      <button @click=${freeze}>${status.frozen ? "Learn again" : "Freeze"}</button>
      <button @click=${() => page.act("Exported", download(`${path}/labelled-records`, `${status.sensor}-verdicts.csv`))}>Export the verdicts' records</button>
    </div>`;
  return card("Control", body, { span: 5 });
}

const CHANGE_COLUMNS = {
  "When, UTC": (change) => format.moment(change.time),
  Who: (change) => change.who,
  What: (change) =>
    `${change.action} ${change.version ? `version ${change.version}` : change.detail}`,
  Why: (change) => change.reason,
};

export function render({ run, ...data }, page) {
  const { status } = page;
  return html`
    <div class="tiles">
      ${tile("Promoted", `Version ${status.promoted}`, status.live ? "and what it has learned since" : "each replay starts from it")}
      ${tile("Learning", status.frozen ? "Frozen" : "On", `${format.plural(status.totals.verdicts, "verdict")} in all`)}
      ${tile("Labels learned", format.count(run?.labels_learned ?? 0), "in this run")}
      ${tile("Refits", format.count(run?.refits_adopted ?? 0), `${format.count(run?.refits_refused ?? 0)} refused as worse`)}
    </div>
    <div class="grid">
      ${versions(data.versions, page)}
      ${shadow(run?.shadow, page)}
      ${card("History", table(CHANGE_COLUMNS, data.changes), { span: 7 })}
      ${controls(page)}
    </div>`;
}
