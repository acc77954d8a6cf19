// What is shown of one incident or connection.

import { act } from "../actions.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { beacon } from "./beacon.js";
import { verdictBadge } from "./judging.js";
import { badge, commas, facts, hostLink, searchLink, table, when } from "./widgets.js";

const TRIAGE_WORDS = {
  acknowledge: "acknowledged it",
  close: "closed it",
  reopen: "reopened it",
  note: "noted",
};

export function incidentName({ activity, src, sources, dst, targets }) {
  const from = sources > 1 ? format.plural(sources, "source") : (src ?? "no address");
  return `the ${format.activity(activity)} from ${from}${dst && targets <= 1 ? ` to ${dst}` : ""}`;
}

export const connectionName = (c) =>
  `${format.endpoint(c.src_ip, c.src_port)} to ${format.endpoint(c.dst_ip, c.dst_port)}`;

export function statusOf({ verdict, status, acts_again }) {
  const triage = badge(status === "open" ? "amber" : "muted", status);
  return html`${verdictBadge(verdict)} ${!verdict || status === "closed" ? triage : nothing} ${acts_again ? badge("attack", "acts again") : nothing}`;
}

export const CONNECTION_COLUMNS = {
  "Began, UTC": (c) => when(c.ts),
  From: (c) => format.endpoint(c.src_ip, c.src_port),
  To: (c) => html`${format.endpoint(c.dst_ip, c.dst_port)}<small>${c.name}</small>`,
  "~State": (c) => c.features.flag,
  "~#Probability": (c) => c.probability.toFixed(3),
};

// `usual` is by feature, among the connections that raised no alert.
function reasons(list, usual) {
  if (!list?.length) return nothing;
  const item = ({ feature, text }) =>
    html`<li>${text}${usual?.[feature] ? html` <span class="muted">(here ${usual[feature].text})</span>` : nothing}</li>`;
  return html`<h4>Why it alerted</h4><ul>${list.map(item)}</ul>`;
}

export function evidenceList(evidence) {
  const part = (title, items) =>
    items.length
      ? html`<h4>${title}</h4><ul>${items.map(({ text }) => html`<li>${format.sentence(text)}</li>`)}</ul>`
      : nothing;
  return html`
    ${part(
      "Evidence",
      evidence.filter(({ weight }) => !(weight < 0)),
    )}
    ${part(
      "Signs that it is harmless",
      evidence.filter(({ weight }) => weight < 0),
    )}`;
}

function wireshark(filter) {
  if (!filter) return nothing;
  const words = { told: "Copied.", about: "It was not copied.", onlyReads: true };
  const copy = () => act("copy", () => navigator.clipboard.writeText(filter), words);
  // The clipboard is open only to pages on localhost or HTTPS.
  return html`
    <h4>Wireshark filter</h4>
    <div class="row">
      <code class="grow">${filter}</code>${navigator.clipboard ? html`<button @click=${copy}>Copy</button>` : nothing}
    </div>`;
}

// The commonest few with their counts, and how many more there are.
function commonest(top, total, only, link) {
  if (total <= 1 || !top.length) return only == null ? null : link(only);
  const listed = top.map(
    ({ address, port, count }) =>
      html`${link(address ?? port)} <span class="muted">×${format.count(count)}</span>`,
  );
  return commas(
    total > top.length ? [...listed, `and ${format.count(total - top.length)} more`] : listed,
  );
}

// Only an id is a link, since a user's rule may name any technique.
export const techniqueLink = (id) =>
  /^T\d{4}(\.\d{3})?$/.test(id)
    ? html`<a href="https://attack.mitre.org/techniques/${id.replace(".", "/")}/" target="_blank" rel="noreferrer">${id}</a>`
    : id;

export const artifactFacts = (artifacts) =>
  Object.entries(artifacts).map(([kind, values]) => [
    format.capitalised(format.words(kind)),
    values.join(", "),
  ]);

function incidentFacts(incident) {
  const { sensor, hosts, finding, alerts, activities } = incident;
  const address = (text) => (hosts.includes(text) ? hostLink(text, sensor) : searchLink(text));
  const byActivity = Object.entries(activities).map(
    ([name, n]) => `${format.count(n)} ${format.activity(name)}`,
  );
  return facts([
    ["From", commonest(incident.top_sources, incident.sources, incident.src, address)],
    ["To", commonest(incident.top_targets, incident.targets, incident.dst, address)],
    ["Port", commonest(incident.top_ports, incident.ports, incident.port, (port) => String(port))],
    ["Protocol", incident.protocol],
    ["Names", commas(incident.names.map((name) => searchLink(name)))],
    ...artifactFacts(incident.artifacts),
    ["ATT&CK", incident.technique && techniqueLink(incident.technique)],
    ["Direction", incident.direction !== "unknown" && incident.direction],
    ["Seen, UTC", format.span(incident.first_seen, incident.last_seen)],
    ["Probability", incident.probability.toFixed(3)],
    ["Calls", finding?.subject === "channel" && format.count(finding.connections)],
    ["Alerts", alerts > 0 && byActivity.join(", ")],
    ["In the log", incident.source_ids.join(" ")],
  ]);
}

export function trail({ actions = [], verdict, verdict_by, verdict_time }) {
  const steps = actions.map(({ time, who, action, note }) => ({
    time,
    text: `${who} ${TRIAGE_WORDS[action] ?? action}${note ? `: ${note}` : ""}`,
  }));
  if (verdict) steps.push({ time: verdict_time, text: `${verdict_by} marked it as ${verdict}` });
  if (!steps.length) return nothing;
  const item = ({ time, text }) => html`<li><span class="muted">${when(time)}</span> ${text}</li>`;
  return html`<h4>What was done</h4><ul>${steps.toSorted((a, b) => a.time - b.time).map(item)}</ul>`;
}

export function incidentDetails(incident, usual) {
  const { connections = [] } = incident;
  const labels = [...new Set(connections.map(({ label }) => label).filter(Boolean))];
  return html`
    ${trail(incident)}
    ${beacon(incident.finding?.calls)}
    ${evidenceList(incident.evidence)}
    ${reasons(incident.reasons, usual)}
    ${incidentFacts(incident)}
    ${labels.length ? facts([["Replay's label", labels.join(", ")]]) : nothing}
    ${wireshark(incident.filter)}
    ${connections.length ? html`<h4>Its first connections</h4>${table(CONNECTION_COLUMNS, connections)}` : nothing}`;
}

export function connectionDetails(connection, usual) {
  const features = Object.entries(connection.features).filter(([, value]) => value);
  const end = (address, port) =>
    address ? searchLink(address, format.endpoint(address, port)) : null;
  const columns = {
    Feature: ([name]) => name,
    "#Value": ([, value]) => value.toLocaleString("en"),
    "On this sensor": ([name]) => html`<span class="muted">${usual?.[name]?.text}</span>`,
  };
  return html`
    ${facts([
      ["From", end(connection.src_ip, connection.src_port)],
      ["To", end(connection.dst_ip, connection.dst_port)],
      ["Name", connection.name && searchLink(connection.name)],
      ["Began, UTC", format.moment(connection.ts)],
      ["Probability", connection.probability.toFixed(3)],
      ["In the log", connection.source_id],
      ["Replay's label", connection.label],
    ])}
    ${reasons(connection.reasons, usual)}
    ${wireshark(connection.filter)}
    <h4>Features that are not 0</h4>
    ${table(columns, features)}`;
}
