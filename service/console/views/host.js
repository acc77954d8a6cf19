// One host's story: its incidents in time, then all that it talked to.

import { get } from "../api.js";
import * as format from "../format.js";
import { html, nothing, repeat, svg } from "../html.js";
import { beacon } from "../parts/beacon.js";
import { CHANNEL_COLUMNS, hourlyCharts } from "../parts/channels.js";
import { claims } from "../parts/claims.js";
import { evidenceList, statusOf } from "../parts/evidence.js";
import { incidentLink, incidentTable } from "../parts/incident_table.js";
import { intrusionLink } from "../parts/intrusion.js";
import { triageForm } from "../parts/triage.js";
import {
  card,
  commas,
  empty,
  facts,
  hostLink,
  priority,
  searchLink,
  table,
  when,
} from "../parts/widgets.js";

const LEVELS = ["high", "medium"];
const MOST_IN_FULL = 12; // incidents; the less urgent are only listed
const HARMLESS = ["normal", "suppressed", "explained"];

export const isOneItem = true;
export const intervalMs = 5000;

export async function load({ place }) {
  const host = await get(`/hosts/${encodeURIComponent(place.item)}`, { sensor: place.sensor });
  const { items } = await get("/intrusions", { sensor: host.sensor });
  const intrusions = items.filter(({ hosts }) => hosts.some(({ key }) => key === host.key));
  return { ...host, intrusions };
}

export const settle = ({ sensor }) => ({ sensor });

// Where an incident lies in the time for which the host has been seen.
function extent({ first_seen, last_seen, priority: level }, host) {
  const length = host.last_seen - host.first_seen;
  if (!(length > 0) || first_seen === null) return nothing;
  const at = (time) => Math.min(Math.max((100 * (time - host.first_seen)) / length, 0), 99.4);
  const width = Math.max(at(last_seen) - at(first_seen), 0.6);
  return html`
    <svg class="extent ${level}" aria-hidden="true">
      ${svg`<rect x="${at(first_seen)}%" width="${width}%" height="100%" rx="3"></rect>`}
    </svg>`;
}

const chapter = (incident, host) => html`
  <article class="chapter" aria-label=${format.words(incident.activity)}>
    <div class="stack">
      <p class="muted">${format.span(incident.first_seen, incident.last_seen)}</p>
      ${extent(incident, host)}
      <p>${priority(incident.priority)} <strong>${incidentLink(incident, format.words(incident.activity))}</strong> ${statusOf(incident)}</p>
      <p>${incident.summary}</p>
      ${evidenceList(incident.evidence)}
    </div>
    ${beacon(incident.finding?.calls)}
  </article>`;

function story(host) {
  if (!host.story.length) return empty("It has had no incident.");
  const urgent = LEVELS.flatMap((level) =>
    host.story
      .filter((incident) => incident.priority === level && !HARMLESS.includes(incident.status))
      .sort((a, b) => b.probability - a.probability),
  );
  const told = new Set(urgent.slice(0, MOST_IN_FULL));
  // Each priority in order of time.
  const chapters = LEVELS.flatMap((level) =>
    host.story.filter((incident) => told.has(incident) && incident.priority === level),
  );
  const others = host.story.filter((incident) => !told.has(incident));
  return html`
    ${repeat(
      chapters,
      ({ id }) => id,
      (incident) => chapter(incident, host),
    )}
    ${others.length ? html`<h4>Less urgent, or found harmless</h4>${incidentTable(others)}` : nothing}`;
}

function heading(host) {
  const waiting = host.story.filter(({ status }) => ["open", "acknowledged"].includes(status));
  const triage = html`
    <h4>Its ${format.plural(waiting.length, "waiting incident")}, at once</h4>
    ${waiting.length ? triageForm(`triage ${host.key}`, waiting) : nothing}`;
  return html`
    <h3>${host.name ?? host.address} ${priority(host.priority)}</h3>
    <p>${host.summary}</p>
    ${facts([
      ["Risk", `${format.count(host.risk)} of 100`],
      ["Part of", commas(host.intrusions.map(intrusionLink))],
      ["Addresses", commas(host.addresses.map((address) => searchLink(address)))],
      ["One host by", host.basis],
      ["Known as", claims(host.known_as)],
      ["Users", claims(host.users)],
      ["Roles", host.roles.join(", ")],
      ["Serves as", claims(host.serves)],
      ["Sensor", host.sensor],
      [
        "Also seen by",
        commas(host.also_at.map((sensor) => hostLink(host.address, sensor, sensor))),
      ],
      ["Seen, UTC", format.span(host.first_seen, host.last_seen)],
    ])}
    ${waiting.length ? triage : nothing}`;
}

const PEER_COLUMNS = {
  Peer: ({ address, name }) => html`${searchLink(address)}<small>${name}</small>`,
  "#Sent": ({ sent_bytes }) => format.bytes(sent_bytes),
  "~#Received": ({ received_bytes }) => format.bytes(received_bytes),
  "Who else talks to it": ({ others, others_total }) => {
    const more =
      others_total > others.length
        ? [`and ${format.count(others_total - others.length)} more`]
        : [];
    return others_total ? commas([...others.map((other) => searchLink(other)), ...more]) : "nobody";
  },
};

const NAME_COLUMNS = {
  Domain: ({ name }) => searchLink(name),
  "#Names": ({ names }) => format.count(names),
  "#Queries": ({ queries }) => format.count(queries),
  "~#Connections": ({ connections }) => format.count(connections),
  "~First, UTC": ({ first_seen }) => when(first_seen),
};

export function render(host) {
  const channels = table(CHANNEL_COLUMNS, host.channels, {
    key: ({ id }) => id,
    whenEmpty: "None is kept.",
  });
  const all = searchLink(host.address, `Search all ${format.count(host.channels_total)}`);
  return html`
    <div class="grid">
      ${card("Host", heading(host), { span: 5 })}
      ${card("Traffic", hourlyCharts(host.hours), { span: 7 })}
      ${card("Story", story(host), { span: 12 })}
      ${card("Peers", table(PEER_COLUMNS, host.peers, { whenEmpty: "None is kept." }), { span: 6 })}
      ${card("Names", table(NAME_COLUMNS, host.names, { whenEmpty: "The input had none for this host." }), { span: 6 })}
      ${card("Channels", channels, { span: 12, aside: host.channels_total ? all : nothing })}
    </div>`;
}
