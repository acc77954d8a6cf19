// Incidents, with the evidence for the selected one and all that can be done about it.

import { button } from "../actions.js";
import { find, get, search } from "../api.js";
import { offerSuppression } from "../dialogs/suppression.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { incidentDetails, incidentName, statusOf } from "../parts/evidence.js";
import { INCIDENT_COLUMNS, incidentLink, incidentTable } from "../parts/incident_table.js";
import { takeBackButton, verdictButtons, withdrawButton } from "../parts/judging.js";
import * as lists from "../parts/lists.js";
import { triageForm } from "../parts/triage.js";
import { card, cutShort, empty, gist, priority, table } from "../parts/widgets.js";
import { state, update } from "../store.js";

const STATUSES = [
  ["", "Any status"],
  ..."open acknowledged closed attack normal suppressed explained"
    .split(" ")
    .map((name) => [name, format.capitalised(name)]),
];
const PRIORITIES = [
  ["", "Any priority"],
  ["high", "High"],
  ["high,medium", "Medium or high"],
  ["low", "Low"],
];
const ORDERS = [
  ["", "Most urgent first"],
  ["latest", "Latest first"],
  ["largest", "Largest first"],
];

export const needs = "run";
export const isList = true;

export async function load({ place, status, path, run }) {
  const [found, full, usual] = await Promise.all([
    search("/incidents", {
      sensor: status.sensor,
      run: place.run === "all" ? null : run,
      search: place.search,
      status: place.status,
      priority: place.priority?.split(","),
      order: place.order ?? "urgent",
      ...lists.paging(place),
    }),
    place.item && find(`/incidents/${encodeURIComponent(place.item)}`, { limit: 30 }),
    get(`${path}/usual`, { run }),
  ]);
  return { found, full, asked: place.item, usual: usual.features };
}

export const idsOf = ({ found }) => found.items.map(({ id }) => id);

// An incident's address is enough to open it: its sensor and its run follow.
export function settle(data, { place, sensors, status, run }) {
  const { full } = data;
  if (!full) return lists.firstRow(idsOf(data));
  if (full.sensor === status.sensor && (full.run === run || place.run === "all")) return {};
  const isLatest = sensors.some((other) => other.run === full.run);
  return { sensor: full.sensor, run: isLatest ? null : full.run };
}

const mark = (ids, isMarked) =>
  update({ marked: [...state.marked.filter((id) => !ids.includes(id)), ...(isMarked ? ids : [])] });

export const keys = {
  ...lists.movingKeys(idsOf),
  X: (data, { place }) =>
    lists.isListed(idsOf(data)) && mark([place.item], !state.marked.includes(place.item)),
  ESCAPE: () => lists.endSearch("search"),
};

const targetOf = (incident) => ({
  subject: incident.id,
  name: incidentName(incident),
  verdict: incident.verdict,
  sensor: incident.sensor,
  isSoftware: incident.finding ? Boolean(incident.finding.example.peer) : !incident.background,
});

const COLUMNS = {
  "": (incident) => html`
    <input type="checkbox" aria-label="Tick ${incidentName(incident)}" .checked=${state.marked.includes(incident.id)}
      @change=${({ target }) => mark([incident.id], target.checked)} />`,
  ...INCIDENT_COLUMNS,
  "*What": ({ summary }) => gist(summary),
  Status: (incident) =>
    html`${INCIDENT_COLUMNS.Status(incident)} ${withdrawButton(targetOf(incident))}`,
};

function filters({ place, status }) {
  const runs = [
    ["", "Latest run"],
    ["all", "All runs"],
  ];
  if (place.run && place.run !== "all")
    runs.push([place.run, place.run === status.run ? "This run" : "An earlier run"]);
  return html`
    <div class="row">
      ${lists.searchBox("search", "Address, port or word")}
      ${lists.filter("priority", "Priority", PRIORITIES)}${lists.filter("status", "Status", STATUSES)}
      ${lists.filter("run", "Runs", runs)}${lists.filter("order", "Order", ORDERS)}
    </div>`;
}

// Only ticked rows that are on screen are acted on.
function ticked({ found }) {
  const incidents = found.items.filter(({ id }) => state.marked.includes(id));
  if (!incidents.length) return nothing;
  const untick = () =>
    mark(
      incidents.map(({ id }) => id),
      false,
    );
  return html`
    <div class="note row" role="group" aria-label="Ticked incidents">
      <button @click=${untick}>Untick ${format.count(incidents.length)}</button>
      <div class="grow wide">${triageForm("triage ticked", incidents, { done: untick })}</div>
    </div>`;
}

function unruledOut({ possible, possible_total }) {
  if (!possible_total) return nothing;
  return html`
    <h4>${format.plural(possible_total, "more incident")} had too many addresses or ports to rule this out</h4>
    ${incidentTable(possible)}${cutShort(possible.length, possible_total, "first")}`;
}

function relatives({ id, sensor, acts_again, follows, explained_by }) {
  const again =
    acts_again && acts_again !== id && incidentLink({ id: acts_again, sensor }, "a later incident");
  const cause = /^[^.~]+$/.test(explained_by ?? "")
    ? incidentLink({ id: explained_by, sensor }, "a verdict on another incident")
    : "other verdicts";
  return html`
    ${explained_by == null ? nothing : html`<p class="note">It would not be raised again, owing to ${cause}.</p>`}
    ${acts_again ? html`<p class="note alarm">It was closed, but its subject acts again${again ? html`, in ${again}` : nothing}.</p>` : nothing}
    ${follows ? html`<p class="note warning">Its subject had ${incidentLink({ id: follows, sensor }, "an earlier incident")}, which was closed.</p>` : nothing}`;
}

function details(data, { item }) {
  const incident =
    data.full?.id === item ? data.full : data.found.items.find(({ id }) => id === item);
  if (!item) return empty("Nothing is selected.");
  if (!incident) return empty(data.asked === item ? "No such incident is kept." : "Loading…");
  const hasKeys = lists.isListed(idsOf(data));
  return html`
    <h3>
      ${priority(incident.priority)} ${format.activity(incident.activity)} ${statusOf(incident)}
      <span class="grow"></span>${withdrawButton(targetOf(incident))}
      ${button("Suppress", () => offerSuppression(incident), { shortcut: hasKeys ? "S" : undefined })}
    </h3>
    <p>${incident.summary}</p>
    ${relatives(incident)}
    ${verdictButtons(targetOf(incident), idsOf(data))}
    ${triageForm(`triage ${incident.id}`, [incident], { hasKeys })}
    ${incidentDetails(incident, data.usual)}`;
}

export function render(data, context) {
  const { place } = context;
  const listed = table(COLUMNS, data.found.items, {
    key: ({ id }) => id,
    whenEmpty: data.found.refusal ?? "No incident matches.",
    selected: ({ id }) => id === place.item,
    select: ({ id }) => lists.select(id),
  });
  const body = html`${filters(context)}${listed}${ticked(data)}${unruledOut(data.found)}`;
  const tickAll = html`<button @click=${() => mark(idsOf(data), true)}>Tick all</button>`;
  const aside = html`<span class="pager">${lists.pager(data.found, place)}${tickAll}</span>`;
  const hint = html`<kbd>J</kbd> <kbd>K</kbd> move, <kbd>X</kbd> ticks, <kbd>/</kbd> searches, <kbd>Esc</kbd> ends the search`;
  return html`
    ${lists.reviewTabs(context, hint)}
    <div class="grid review">
      ${card("Incidents", body, { span: 7, aside })}
      ${card("Evidence", details(data, place), { span: 5, aside: takeBackButton() })}
    </div>`;
}
