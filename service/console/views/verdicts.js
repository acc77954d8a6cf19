// A sensor's verdicts, what each changed, and a way to withdraw any of them.

import { get } from "../api.js";
import * as format from "../format.js";
import { html } from "../html.js";
import { verdictBadge, waiting, withdrawButton } from "../parts/judging.js";
import { pager, paging, reviewTabs } from "../parts/lists.js";
import { badge, card, commas, hostLink, table, when } from "../parts/widgets.js";
import { linkTo } from "../store.js";

export const needs = "sensor";

export const load = ({ place, path }) => get(`${path}/verdicts`, paging(place));

const isConnection = (id) => id.includes(".");
const nameOf = ({ id, description }) =>
  description || `${isConnection(id) ? "connection" : "incident"} ${id}`;

function effectOf(verdict, { sensor, frozen }) {
  const { effect, label, explains, origin } = verdict;
  const waits = `${waiting(verdict, frozen)} `;
  const resolved = explains ? ` It resolves ${format.plural(explains, "other incident")}.` : "";
  if (!effect) return `${waits}${origin ? `It came from the tuning of ${origin}.` : ""}`;
  const covers = label === "normal" ? ` ${effect.covers}` : "";
  const host = ({ address, removed, added }) =>
    html`${hostLink(address, sensor)} ${[removed && `−${format.count(removed)}`, added && `+${format.count(added)}`].filter(Boolean).join(" ")}`;
  return html`${waits}${format.sentence(effect.text)}${covers}${resolved}<small>${commas(effect.hosts.map(host))}</small>`;
}

export function render(verdicts, context) {
  const link = (verdict) =>
    linkTo({ view: isConnection(verdict.id) ? "queue" : "incidents", item: verdict.id, run: null });
  const columns = {
    "~When, UTC": ({ time }) => when(time),
    "~Who": ({ who, reason }) => html`${who}<small>${reason}</small>`,
    "*On": (verdict) => html`<a href=${link(verdict)}>${nameOf(verdict)}</a>`,
    Verdict: ({ label }) => (label ? verdictBadge(label) : badge("muted", "withdrawn")),
    "*What it changed": (verdict) => effectOf(verdict, context.status),
    "#": (verdict) =>
      withdrawButton({ subject: verdict.id, name: nameOf(verdict), verdict: verdict.label }),
  };
  const listed = table(columns, verdicts.items, {
    key: ({ id }) => id,
    whenEmpty: "No verdict has been given.",
  });
  return html`
    ${reviewTabs(context)}
    <div class="grid long">${card("Verdicts", listed, { span: 12, aside: pager(verdicts, context.place) })}</div>`;
}
