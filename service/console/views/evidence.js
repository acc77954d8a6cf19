// What the Review view shows of one incident or connection.

import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { table } from "../widgets.js";

const several = (number, noun, network) =>
  number > 1 ? `${format.plural(number, noun)} in ${network}` : network;

export function ends({ src, sources, dst, targets, port, ports, protocol }) {
  if (!src) return { from: "no address", to: "no address" };
  const service = protocol?.includes("ICMP")
    ? protocol
    : port === null
      ? format.plural(ports, "port")
      : `port ${port}`;
  return {
    from: several(sources, "source", src),
    to: `${several(targets, "host", dst)}, ${service}`,
  };
}

const badge = (tone, text) => html`<span class="badge ${tone}">${text}</span>`;
const verdictOf = ({ verdict }) =>
  verdict ? badge(verdict === "normal" ? "good" : "attack", verdict) : "";
export const statusOf = (incident) =>
  verdictOf(incident) || badge(incident.status === "open" ? "amber" : "muted", incident.status);

export const CONNECTION_COLUMNS = {
  Began: (c) => format.timeOfDay(c.ts),
  From: (c) => format.endpoint(c.src_ip, c.src_port),
  To: (c) => format.endpoint(c.dst_ip, c.dst_port),
  State: (c) => c.features.flag,
  "#Probability": (c) => c.probability.toFixed(3),
  Verdict: verdictOf,
};

const facts = (pairs) =>
  html`<dl>${pairs.filter(([, value]) => value != null && value !== "").map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;

const reasons = (list) =>
  list?.length
    ? html`<h4>Why it alerted</h4><ul>${list.map(({ text }) => html`<li>${text}</li>`)}</ul>`
    : nothing;

function wireshark(filter, page) {
  if (!filter) return nothing;
  // The clipboard is open only to pages on localhost or HTTPS.
  const copy = html`<button @click=${() => page.act("Copied", navigator.clipboard.writeText(filter))}>Copy</button>`;
  return html`
    <h4>Wireshark filter</h4>
    <div class="row"><code class="grow">${filter}</code>${navigator.clipboard ? copy : nothing}</div>`;
}

export function incidentDetails(incident, page) {
  const { from, to } = ends(incident);
  const { connections = [], first_seen, last_seen } = incident;
  const { Verdict, ...columns } = CONNECTION_COLUMNS;
  const labels = [...new Set(connections.map((connection) => connection.label).filter(Boolean))];
  return html`
    <h3>Likely ${incident.activity} ${statusOf(incident)}</h3>
    ${facts([
      ["From", from],
      ["To", to],
      [
        "Seen, UTC",
        (first_seen !== null && `${format.moment(first_seen)} to ${format.timeOfDay(last_seen)}`) ||
          null,
      ],
      [
        "Alerts",
        Object.entries(incident.activities)
          .map(([name, n]) => `${format.count(n)} ${name}`)
          .join(", "),
      ],
      ["Replay's label", labels.join(", ")],
    ])}
    ${reasons(incident.reasons)}
    ${wireshark(incident.filter, page)}
    <h4>Its first connections</h4>
    ${table(columns, connections, { whenEmpty: "None is stored." })}`;
}

export function connectionDetails(connection, page) {
  const features = Object.entries(connection.features).filter(([, value]) => value);
  return html`
    <h3>${connection.alert ? `Likely ${connection.activity}` : "No alert"} ${verdictOf(connection)}</h3>
    ${facts([
      ["From", CONNECTION_COLUMNS.From(connection)],
      ["To", CONNECTION_COLUMNS.To(connection)],
      ["Began, UTC", format.moment(connection.ts)],
      ["Probability", connection.probability.toFixed(3)],
      ["Replay's label", connection.label],
    ])}
    ${reasons(connection.reasons)}
    ${wireshark(connection.filter, page)}
    <h4>Features that are not 0</h4>
    ${table({ Feature: ([name]) => name, "#Value": ([, value]) => value }, features)}`;
}
