// Incidents, the learner's questions and near misses, and the verdicts on them.

import { get, send } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { card, choice, empty, table } from "../widgets.js";
import {
  CONNECTION_COLUMNS,
  connectionDetails,
  ends,
  incidentDetails,
  statusOf,
} from "./evidence.js";
import { rulesCard, suppressionForm } from "./suppression.js";

const LISTS = { incidents: "Incidents", queue: "Review queue", "near-misses": "Near misses" };
const STATUSES = {
  "": "Any status",
  open: "Open",
  attack: "Attack",
  normal: "Normal",
  suppressed: "Suppressed",
};
const WHEN_EMPTY = {
  incidents: "No incident matches.",
  queue: "The learner has no questions now. More come with more traffic.",
  "near-misses": "Nothing has come within half of the threshold.",
};
const PAGE = 100;

const filters = { search: "", status: "", order: "latest", runs: "current", offset: 0 };
const given = []; // verdicts that can be taken back, each with the one that it replaced
let chosen; // stays under the user's eyes, and keys, while the list moves on
let isJudging = false;

const subjectOf = (item) => item?.subject ?? item?.id;
const listOf = (page) => (page.section in LISTS ? page.section : "incidents");

export const needsRun = true;

export async function load(page) {
  const [list, { runs, ...query }] = [listOf(page), filters];
  const { sensor, run } = page.status;
  const found = await (list === "incidents"
    ? get("/incidents", { ...query, sensor, run: runs === "current" ? run : null, limit: PAGE })
    : get(`${page.path}/${list}`, { limit: PAGE }));
  const place = `${sensor}/${list}`;
  const held = chosen?.place === place ? chosen.item : undefined;
  const item =
    found.items.find((other) => subjectOf(other) === subjectOf(held)) ?? held ?? found.items[0];
  if (!held) chosen = item && { place, item };
  const incident =
    list === "incidents" && item && (await get(`/incidents/${item.id}`, { limit: 30 }));
  return { ...found, list, place, selected: incident || item };
}

function select(item, data, page) {
  chosen = item && { place: data.place, item };
  data.selected = item;
  page.redraw();
  document.querySelector("tr[aria-current]")?.scrollIntoView({ block: "nearest" });
  page.refresh();
}

function neighbour({ items, selected }, step) {
  return items[items.findIndex((item) => subjectOf(item) === subjectOf(selected)) + step];
}

async function judge(label, data, page) {
  const item = data.selected;
  if (!item || isJudging) return;
  isJudging = true;
  const next = neighbour(data, 1) ?? (data.list === "queue" ? undefined : item);
  const told = (verdict) =>
    `Marked as ${verdict.label}${verdict.learned ? "" : ", but not learned"}. U takes it back`;
  if (await page.act(told, send("PUT", `/verdicts/${subjectOf(item)}`, { label }))) {
    given.push({ item, place: data.place });
    select(next, data, page);
  }
  isJudging = false;
}

async function takeBack(page) {
  const last = given.pop();
  if (!last) return;
  const [path, label] = [`/verdicts/${subjectOf(last.item)}`, last.item.verdict];
  chosen = last;
  await page.act(
    "The verdict is taken back",
    label ? send("PUT", path, { label }) : send("DELETE", path),
  );
}

function move(step) {
  return (data, page) => select(neighbour(data, step) ?? data.selected, data, page);
}

export const keys = {
  j: move(1),
  k: move(-1),
  a: (data, page) => judge("attack", data, page),
  n: (data, page) => judge("normal", data, page),
  u: (_, page) => takeBack(page),
  s: () => document.querySelector("#suppress")?.click(),
  "/": () => document.querySelector("input[type=search]")?.focus(),
};

const INCIDENT_COLUMNS = {
  "Last seen": (i) => format.timeOfDay(i.last_seen),
  Likely: (i) => i.activity,
  From: (i) => ends(i).from,
  To: (i) => ends(i).to,
  "#Alerts": (i) => format.count(i.alerts),
  "#Highest": (i) => i.probability.toFixed(3),
  Status: statusOf,
};

function filterBar(data, page) {
  const set = (name) => (value) => {
    Object.assign(filters, { offset: 0, [name]: value });
    chosen = undefined;
    page.refresh();
  };
  const pager = (text, offset) =>
    offset >= 0 && offset < data.total
      ? html`<button @click=${() => set("offset")(offset)}>${text}</button>`
      : nothing;
  return html`
    <div class="row">
      <input class="grow" type="search" aria-label="Search" maxlength="200" placeholder="Address, network, port or activity"
        .value=${filters.search} @input=${(event) => set("search")(event.target.value)} />
      ${choice("Status", STATUSES, filters.status, set("status"))}
      ${choice("Runs", { current: "This run", all: "All runs" }, filters.runs, set("runs"))}
      ${choice("Order", { latest: "Latest first", largest: "Largest first" }, filters.order, set("order"))}
      ${pager("Previous", filters.offset - PAGE)}${pager("Next", filters.offset + PAGE)}
    </div>`;
}

function details(data, page) {
  const { selected, list } = data;
  if (!selected) return empty("Nothing is selected.");
  const isIncident = list === "incidents";
  return html`
    <div class="row">
      <button class="attack" @click=${() => judge("attack", data, page)}><kbd>A</kbd> Attack</button>
      <button class="good" @click=${() => judge("normal", data, page)}><kbd>N</kbd> Normal</button>
      <button ?disabled=${!given.length} @click=${() => takeBack(page)}><kbd>U</kbd> Take back</button>
      ${isIncident ? suppressionForm(selected, page) : nothing}
    </div>
    ${(isIncident ? incidentDetails : connectionDetails)(selected, page)}`;
}

export function render(data, page) {
  const isIncidents = data.list === "incidents";
  const listed = table(isIncidents ? INCIDENT_COLUMNS : CONNECTION_COLUMNS, data.items, {
    whenEmpty: WHEN_EMPTY[data.list],
    selected: (item) => subjectOf(item) === subjectOf(data.selected),
    select: (item) => select(item, data, page),
  });
  const tabs = Object.entries(LISTS).map(
    ([list, name]) =>
      html`<a href="#review/${list}" aria-current=${list === data.list ? "page" : nothing}>${name}</a>`,
  );
  const advice = html`<p class="muted">Answer in order. Some were drawn at random, and error rates rest on those.</p>`;
  const body = html`${isIncidents ? filterBar(data, page) : data.list === "queue" ? advice : nothing}${listed}`;
  const aside = isIncidents
    ? html`<span class="muted">${format.count(data.total)} found</span>`
    : nothing;
  return html`
    <div class="toolbar">
      <nav aria-label="Lists">${tabs}</nav>
      <span class="muted"><kbd>J</kbd> <kbd>K</kbd> move, <kbd>/</kbd> searches, <kbd>Esc</kbd> leaves a field</span>
    </div>
    <div class="grid review">
      ${card(LISTS[data.list], body, { span: 7, aside })}
      ${card("Evidence", details(data, page), { span: 5 })}
      ${page.status.suppressions.length ? rulesCard(page) : nothing}
    </div>`;
}
