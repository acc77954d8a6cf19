// One intrusion in full: its story, its picture, its steps, and what to block.

import { exportButton } from "../actions.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { linkTo } from "../store.js";
import { claims } from "./claims.js";
import { artifactFacts, statusOf, techniqueLink, trail } from "./evidence.js";
import { incidentLink } from "./incident_table.js";
import { lanes } from "./lanes.js";
import { intrusionTriage } from "./triage.js";
import { card, commas, facts, hostLink, priority, searchLink, table } from "./widgets.js";

const EXPORTS = {
  "Markdown for a ticket": ["markdown", "md"],
  "List for a firewall": ["list", "txt"],
  "STIX 2.1": ["stix", "stix.json"],
};
const PEERS = ["address", "domain"];

export const hostsOf = ({ hosts }) =>
  hosts.filter(({ state }) => state === "affected").map(({ name, address }) => name ?? address);

export const intrusionLink = (intrusion) =>
  html`<a href=${linkTo({ view: "intrusions", item: intrusion.id, site: intrusion.sensor })}>the intrusion on ${hostsOf(intrusion)[0]}</a>`;

function story(intrusion, hasKeys) {
  const [first, ...others] = hostsOf(intrusion);
  const rest = others.length > 2 ? `${format.count(others.length)} more hosts` : others.join(", ");
  return html`
    <h3>${first}${rest && `, then ${rest}`} ${priority(intrusion.priority)} ${statusOf(intrusion)}</h3>
    <p class="story">${intrusion.story}</p>
    ${intrusionTriage(intrusion, { hasKeys })}
    ${trail(intrusion)}`;
}

function hostTable({ hosts, sensor }) {
  const called = new Map(hosts.map(({ key, name, address }) => [key, name ?? address]));
  const about = ({ name, address, roles }) =>
    [name && address, ...roles.map(format.words)].filter(Boolean).join(", ");
  const how = (host) => {
    const from = host.reached_from && `reached from ${called.get(host.reached_from)}`;
    if (host.state === "reached") return `${from}; no sign of its own yet`;
    return from ?? (host === hosts[0] ? "the first" : "has the same peer or habit");
  };
  const columns = {
    Host: (host) =>
      html`<strong>${hostLink(host.key, sensor, called.get(host.key))}</strong><small>${about(host)}</small>`,
    "*How": (host) => html`${how(host)}<small>${format.moment(host.since)}</small>`,
    Users: ({ users }) => claims(users),
  };
  return table(columns, hosts);
}

const step = (one, sensor) => html`
  <li class="stack" aria-label=${format.activity(one.activity)}>
    <p>
      <strong>${incidentLink({ id: one.incident, sensor }, format.activity(one.activity))}</strong>
      ${priority(one.priority)} ${one.status === "attack" ? statusOf(one) : nothing}
      <span class="muted">${format.span(one.first_seen, one.last_seen)}</span>
    </p>
    <p>${one.summary}</p>
    ${facts([
      ["ATT&CK", one.technique && html`${techniqueLink(one.technique)} ${one.technique_name}`],
      [
        "Evidence",
        one.evidence
          .filter((text) => !one.summary.includes(text))
          .map(format.sentence)
          .join(" "),
      ],
      ...artifactFacts(one.artifacts),
    ])}
  </li>`;

function steps({ steps: own, related, sensor }) {
  const other = (one) => html`<li>${incidentLink({ id: one.incident, sensor }, one.summary)}</li>`;
  return html`
    <ol class="steps">${own.map((one) => step(one, sensor))}</ol>
    ${related.length ? html`<h4>Also on these hosts, perhaps by chance</h4><ul>${related.map(other)}</ul>` : nothing}`;
}

const OBSERVABLE_COLUMNS = {
  "*What": ({ kind, value }) => (PEERS.includes(kind) ? searchLink(value) : value),
  "~Kind": ({ kind }) => format.words(kind),
  "*Who talked to it, besides these hosts": ({ who_else }) => who_else,
};

function blocking({ id, observables, left_out }) {
  const save = ([text, [form, suffix]]) =>
    exportButton(text, `/intrusions/${id}/export`, `intrusion-${id}.${suffix}`, { format: form });
  const shared = left_out.map(({ value }) => searchLink(value));
  return html`
    <div class="row">${Object.entries(EXPORTS).map(save)}</div>
    ${table(OBSERVABLE_COLUMNS, observables, { whenEmpty: "It has no peer of its own." })}
    ${shared.length ? html`<p class="muted">Left out, since this network or most others use them: ${commas(shared)}</p>` : nothing}`;
}

export const intrusionCards = (intrusion, hasKeys) => html`
  ${card("What happened", story(intrusion, hasKeys), { span: 5 })}
  ${card("Hosts and peers", html`${lanes(intrusion)}${hostTable(intrusion)}`, { span: 7 })}
  ${card("Steps", steps(intrusion), { span: 7 })}
  ${card("To block and to look for", blocking(intrusion), { span: 5 })}`;
