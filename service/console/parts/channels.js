// Channels as rows, and their traffic by the hour.

import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { axis, chart, colour, timeAxis } from "./chart.js";
import { searchLink, table, when } from "./widgets.js";

const HOUR_S = 3600;
const FEWEST_HOURS = 3; // that make a chart

export const CHANNEL_COLUMNS = {
  From: ({ src }) => searchLink(src),
  To: ({ dst, name }) =>
    html`${searchLink(dst)}${name ? html`<small>${searchLink(name)}</small>` : nothing}`,
  Port: ({ port, protocol }) =>
    protocol?.includes("ICMP") ? protocol : `${port ?? ""} ${protocol ?? ""}`,
  "~#Connections": ({ connections, unanswered, queries }) => html`
    ${connections ? format.count(connections) : queries ? "" : "still open"}
    ${unanswered ? html`<small>${format.count(unanswered)} unanswered</small>` : nothing}
    ${queries ? html`<small>${format.count(queries)} DNS ${queries === 1 ? "query" : "queries"}</small>` : nothing}`,
  // Bytes count when a connection ends, and a row of DNS queries has none of its own.
  "~#Sent": (row) => (row.connections ? format.carried(row.src_bytes, row.one_sided) : ""),
  "~#Received": (row) => (row.connections ? format.carried(row.dst_bytes, row.one_sided) : ""),
  "First, UTC": ({ first_seen }) => when(first_seen),
  "~Last, UTC": ({ last_seen }) => when(last_seen),
};

const HOUR_COLUMNS = {
  "The hour from, UTC": ({ hour }) => when(hour),
  "#Connections": ({ connections }) => format.count(connections),
  "#Sent": CHANNEL_COLUMNS["~#Sent"],
  "#Received": CHANNEL_COLUMNS["~#Received"],
};

const MEASURES = {
  "Connections an hour": [({ connections }) => connections, format.count],
  "Bytes an hour": [({ src_bytes, dst_bytes }) => src_bytes + dst_bytes, format.bytes],
};

export const makeCharts = (hours) => hours.length >= FEWEST_HOURS;

export function hourlyCharts(hours) {
  if (!makeCharts(hours)) return table(HOUR_COLUMNS, hours, { whenEmpty: "None is kept." });
  const starts = hours.map(({ hour }) => hour);
  const end = Math.max(...starts) + HOUR_S;
  const start = Math.min(...starts);
  const figure = ([title, [pick, show]]) => {
    // Each hour is an outline of its own, so that silent hours stay empty.
    const data = hours.flatMap((row) =>
      [
        [0, 0],
        [0, 1],
        [1, 1],
        [1, 0],
      ].map(([across, up]) => ({ x: row.hour + across * HOUR_S, y: up * pick(row), row })),
    );
    const area = { type: "line", label: title, data, fill: true, borderWidth: 0, pointRadius: 0 };
    const spec = {
      datasets: [{ ...area, backgroundColor: colour("normal", 0.6) }],
      x: timeAxis(start, end),
      y: axis(show, { min: 0, ticks: { maxTicksLimit: 4, precision: 0 } }),
      describe: ({ row }) => `From ${format.moment(row.hour)}: ${show(pick(row))}`,
    };
    return html`<figure><figcaption>${title}</figcaption>${chart(title, spec)}</figure>`;
  };
  return html`<div class="pair">${Object.entries(MEASURES).map(figure)}</div>`;
}
