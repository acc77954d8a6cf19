// One host's story: its incidents in time, then all that it talked to.

import { get } from "../api.js";
import * as format from "../format.js";
import { html, nothing, repeat, svg } from "../html.js";
import { beacon } from "../parts/beacon.js";
import { CHANNEL_COLUMNS, hourlyCharts, makeCharts } from "../parts/channels.js";
import { claims } from "../parts/claims.js";
import { evidenceList, statusOf } from "../parts/evidence.js";
import { incidentLink, incidentTable } from "../parts/incident_table.js";
import { intrusionLink } from "../parts/intrusion.js";
import { triageForm, WAITING } from "../parts/triage.js";
import {
  card,
  commas,
  cutShort,
  empty,
  facts,
  hostLink,
  mayBeCutShort,
  priority,
  searchLink,
  table,
  when,
} from "../parts/widgets.js";
import { linkTo } from "../store.js";

const LEVELS = ["high", "medium"];
const MOST_IN_FULL = 12; // incidents; the less urgent are only listed
const MOST_NAMED = 5; // other hosts
const MOST = { incidents: 200, peers: 20, names: 100 }; // that the service gives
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

// Its evidence goes beside it, unless its picture does.
function chapter(incident, host) {
  const [picture, evidence] = [beacon(incident.finding?.calls), evidenceList(incident.evidence)];
  return html`
  <article class="chapter" aria-label=${format.activity(incident.activity)}>
    <div class="stack">
      <p class="muted">${format.span(incident.first_seen, incident.last_seen)}</p>
      ${extent(incident, host)}
      <p>${priority(incident.priority)} <strong>${incidentLink(incident, format.activity(incident.activity))}</strong> ${statusOf(incident)}</p>
      <p>${incident.summary}</p>
      ${picture === nothing ? nothing : evidence}
    </div>
    ${picture === nothing ? html`<div class="stack">${evidence}</div>` : picture}
  </article>`;
}

function story(incidents, host) {
  if (!incidents.length) return empty("It has had no incident.");
  const urgent = LEVELS.flatMap((level) =>
    incidents
      .filter((incident) => incident.priority === level && !HARMLESS.includes(incident.status))
      .sort((a, b) => b.probability - a.probability),
  );
  const told = new Set(urgent.slice(0, MOST_IN_FULL));
  // Each priority in order of time.
  const chapters = LEVELS.flatMap((level) =>
    incidents
      .filter((incident) => told.has(incident) && incident.priority === level)
      .sort((a, b) => a.first_seen - b.first_seen),
  );
  const others = incidents.filter((incident) => !told.has(incident));
  return html`
    ${repeat(
      chapters,
      ({ id }) => id,
      (incident) => chapter(incident, host),
    )}
    ${others.length ? html`<h4>Less urgent, or found harmless</h4>${incidentTable(others)}` : nothing}
    ${mayBeCutShort(incidents.length, MOST.incidents, "most urgent")}`;
}

// Those that wait, and those that were closed last, so that a closing can be taken back here.
function triage(host) {
  const waiting = host.story.filter(({ status }) => WAITING.includes(status));
  const closed = host.story.filter(
    ({ status, last_action }) => status === "closed" && last_action.action === "close",
  );
  const latest = Math.max(...closed.map(({ last_action }) => last_action.time));
  const own = [...waiting, ...closed.filter(({ last_action }) => last_action.time === latest)];
  if (!own.length) return nothing;
  const othersIn = ({ hosts }) => hosts.filter((address) => !host.addresses.includes(address));
  const shared = waiting.filter((incident) => othersIn(incident).length);
  const others = [...new Set(shared.flatMap(othersIn))];
  const named = others.slice(0, MOST_NAMED).map((address) => hostLink(address, host.sensor));
  if (others.length > MOST_NAMED)
    named.push(`and ${format.count(others.length - MOST_NAMED)} more`);
  return html`
    <h4>${waiting.length ? `Its ${format.plural(waiting.length, "waiting incident")}` : "Its incidents are closed"}</h4>
    ${shared.length ? html`<p class="note warning">Closing also lowers the risk of ${commas(named)}, through ${format.plural(shared.length, "shared incident")}.</p>` : nothing}
    ${triageForm(`triage ${host.sensor} ${host.key}`, own, { repeats: host.repeats })}`;
}

function summaryOf({ priority: level, summary, peer_in }) {
  if (level || !peer_in.length) return summary;
  return `It took part in ${format.plural(peer_in.length, "incident")}, listed below.`;
}

function heading(host) {
  return html`
    <h3>${host.name ?? host.address} ${priority(host.priority)}</h3>
    <p>${summaryOf(host)}</p>
    ${facts([
      [
        "Risk",
        host.is_home
          ? `${format.count(host.risk)} of 100`
          : "Not ranked, since it is not a home host",
      ],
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
    ${triage(host)}`;
}

const PEER_COLUMNS = {
  Peer: ({ address, name }) => html`${searchLink(address)}<small>${name}</small>`,
  "#Sent": (peer) => format.carried(peer.sent_bytes, peer.one_sided),
  "~#Received": (peer) => format.carried(peer.received_bytes, peer.one_sided),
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
  const { story: own, peer_in: others, peers, names, channels } = host;
  const peerList = html`
    ${table(PEER_COLUMNS, peers, { whenEmpty: "None is kept." })}
    ${mayBeCutShort(peers.length, MOST.peers, "largest or most suspect")}`;
  const nameList = html`
    ${table(NAME_COLUMNS, names, { whenEmpty: "The input had none for this host." })}
    ${mayBeCutShort(names.length, MOST.names, "newest")}`;
  const channelList = html`
    ${table(CHANNEL_COLUMNS, channels, { key: ({ id }) => id, whenEmpty: "None is kept." })}
    ${cutShort(channels.length, host.channels_total, "latest")}`;
  const lookBack = linkTo({ view: "search", q: host.address, site: host.sensor });
  const all = html`<a href=${lookBack}>Look back, with its DNS queries</a>`;
  // An hour or two make only a small table, so the peers then take the place at the top.
  const pair = [
    ["Traffic", hourlyCharts(host.hours)],
    ["Peers", peerList],
  ];
  const [upper, lower] = makeCharts(host.hours) ? pair : pair.toReversed();
  return html`
    <div class="grid">
      ${card("Host", heading(host), { span: 5 })}
      ${card(...upper, { span: 7 })}
      ${own.length || !others.length ? card("Story", story(own, host), { span: 12 }) : nothing}
      ${others.length ? card("Other hosts' incidents that it took part in", story(others, host), { span: 12 }) : nothing}
      ${card(...lower, { span: 6 })}
      ${card("Names", nameList, { span: 6 })}
      ${card("Channels", channelList, { span: 12, aside: all })}
    </div>`;
}
