// Home hosts across sensors, the one that most needs a look first.

import { get, search } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { incidentTable } from "../parts/incident_table.js";
import { endSearch, pager, paging, searchBox, siteFilter } from "../parts/lists.js";
import { runWarnings } from "../parts/run_notes.js";
import { card, cutShort, gist, hostLink, priority, table, when } from "../parts/widgets.js";
import { linkTo } from "../store.js";

const MOST_NOTED_SENSORS = 8;

export const intervalMs = 2000;

export async function load({ place, sensors }) {
  const noted = sensors.filter(({ sensor, run }) => run && (!place.site || sensor === place.site));
  const [hosts, urgent, ...runs] = await Promise.all([
    search("/hosts", { sensor: place.site, search: place.search, ...paging(place) }),
    get("/incidents", { sensor: place.site, status: "open", order: "urgent", limit: 8 }),
    ...noted
      .slice(0, MOST_NOTED_SENSORS)
      .map(({ sensor }) => get(`/sensors/${sensor}/runs`, { limit: 1 })),
  ]);
  return { hosts, urgent, runs: runs.flatMap(({ items }) => items.map(({ run }) => run)) };
}

export const keys = { ESCAPE: () => endSearch("search") };

function columns(hasSensors) {
  const about = ({ name, address, roles, serves, users, sensor }) => {
    const allRoles = new Set([...roles, ...serves.map(({ value }) => format.words(value))]);
    const parts = [name && address, ...allRoles, users[0]?.value, hasSensors && sensor];
    return parts.filter(Boolean).join(", ");
  };
  const counts = (host) =>
    Object.entries(host.counts)
      .filter(([, n]) => n)
      .map(([name, n]) => `${format.count(n)} ${name}`)
      .join(", ");
  return {
    Risk: ({ risk, priority: level }) =>
      html`<span class="risk"><meter class=${level} max="100" value=${risk}></meter>${format.count(risk)}</span>`,
    Host: (host) =>
      html`<strong>${hostLink(host.key, host.sensor, host.name ?? host.address)}</strong><small>${about(host)}</small>`,
    "*Why": (host) => html`${priority(host.priority)} ${gist(host.summary)}`,
    "~Incidents": counts,
    "~Last seen, UTC": (host) => when(host.last_seen),
  };
}

function homeOf({ home, home_assumed }) {
  const networks = home.join(", ");
  return home_assumed
    ? `is assumed to be ${networks}. Give --home if that is wrong`
    : `is ${networks}`;
}

const homes = (runs) =>
  [
    ...Map.groupBy(
      runs.filter(({ home }) => home.length),
      homeOf,
    ),
  ].map(
    ([text, own]) =>
      html`<p class="muted">Home for ${own.map(({ sensor }) => sensor).join(", ")} ${text}.</p>`,
  );

export function render({ hosts, urgent, runs }, { place, sensors }) {
  const listed = table(columns(sensors.length > 1), hosts.items, {
    key: ({ sensor, key }) => `${sensor} ${key}`,
    whenEmpty:
      hosts.refusal ??
      (place.search
        ? "No host with an incident matches. Look back finds any host."
        : "No home host has an incident."),
  });
  const body = html`
    <div class="row">${searchBox("search", "Address, network, name, port or word")}${siteFilter(sensors)}</div>
    ${listed}${homes(runs)}`;
  const sensor = place.site ?? urgent.items[0]?.sensor;
  const all = html`<a href=${linkTo({ view: "incidents", sensor, run: "all", status: "open" })}>Review them</a>`;
  return html`
    ${runs.map((run) => runWarnings(run, sensors.length > 1))}
    <div class="grid long">
      ${card("Hosts", body, { span: 12, aside: pager(hosts, place) })}
      ${card("Most urgent open incidents", html`${incidentTable(urgent.items, "None is open.")}${cutShort(urgent.items.length, urgent.total)}`, { span: 12, aside: urgent.total ? all : nothing })}
    </div>`;
}
