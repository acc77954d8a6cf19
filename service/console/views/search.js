// Look back: who talked to this, and since when?

import { exportButton } from "../actions.js";
import { find, search } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { CHANNEL_COLUMNS, hourlyCharts } from "../parts/channels.js";
import { incidentTable } from "../parts/incident_table.js";
import {
  dayField,
  endSearch,
  filter,
  movingKeys,
  pager,
  paging,
  searchBox,
  select,
  siteFilter,
} from "../parts/lists.js";
import { card, commas, cutShort, empty, hostLink, table, warning } from "../parts/widgets.js";

const MOST_INCIDENTS = 50;
const ORDERS = [
  ["", "Latest first"],
  ["earliest", "Earliest first"],
  ["largest", "Largest first"],
];

// The address has days in UTC, and both ends are included.
const dayStart = (day) => Date.parse(day) / 1000 || null;
const queryOf = (place) => ({
  search: place.q,
  sensor: place.site,
  since: dayStart(place.since),
  until: dayStart(place.until) && dayStart(place.until) + 86400,
  order: place.order ?? "latest",
});

export const intervalMs = 15_000;

export async function load({ place }) {
  const query = queryOf(place);
  if (!query.search?.trim()) return { query };
  const [found, incidents, channel] = await Promise.all([
    search("/channels", { ...query, ...paging(place) }),
    search("/incidents", { ...query, order: "urgent", limit: MOST_INCIDENTS }),
    place.item && find(`/channels/${encodeURIComponent(place.item)}`),
  ]);
  return { query, found, incidents, channel };
}

export const idsOf = ({ found }) => found?.items.map(({ id }) => id) ?? [];

export const keys = { ...movingKeys(idsOf), ESCAPE: () => endSearch("q") };

// Of the search in the field, which may be ahead of the rows.
const exportAs = (kind, place) =>
  exportButton(`Export ${kind.toUpperCase()}`, "/channels/export", `channels.${kind}`, {
    ...queryOf(place),
    format: kind,
  });

function covered({ sensors, since, until }) {
  const names = sensors.join(", ") || "any sensor";
  if (since == null) return `No traffic of that period is kept from ${names}.`;
  return `Searched ${names} from ${format.span(since, until)} UTC.`;
}

function results({ found, query }, place, hasSensors) {
  if (found.refusal) return empty(found.refusal);
  const { coverage } = found;
  const columns = { ...CHANNEL_COLUMNS, ...(hasSensors && { "~Sensor": ({ sensor }) => sensor }) };
  return html`
    ${coverage.too_wide ? warning("too much matches to search the whole period; narrow the search") : nothing}
    ${coverage.evicted_until ? warning(`traffic up to ${format.moment(coverage.evicted_until)} was evicted for want of space, and may have matched`) : nothing}
    ${table(columns, found.items, {
      key: ({ id }) => id,
      whenEmpty: `No channel that is kept matches ${query.search}.`,
      selected: ({ id }) => id === place.item,
      select: ({ id }) => select(id),
    })}
    <p class="muted">${covered(coverage)}</p>
    ${found.omitted ? html`<p class="muted">${format.plural(found.omitted, "connection")} came past the hourly limits, and cannot be searched.</p>` : nothing}
    ${found.items.length ? html`<div class="row">${exportAs("csv", place)}${exportAs("json", place)}</div>` : nothing}`;
}

function channelCard({ sensor, src, dst, port, hours }) {
  const aside = html`<span>Story of ${commas([src, dst].map((address) => hostLink(address, sensor)))}</span>`;
  return card(`${src} to ${format.endpoint(dst, port)}`, hourlyCharts(hours), { span: 12, aside });
}

export function render(data, { place, sensors }) {
  const { found, incidents, channel } = data;
  const body = html`
    <div class="row">
      ${searchBox("q", "Address, network, name or port")}${siteFilter(sensors)}
      ${dayField("since", "From")}${dayField("until", "to")}${filter("order", "Order", ORDERS)}
    </div>
    ${found ? results(data, place, sensors.length > 1) : empty("Search every channel that the sensors have seen, whether it alerted or not. All words must match.")}`;
  return html`
    <div class="grid">
      ${card("Look back", body, { span: 12, aside: found ? pager(found, place) : nothing })}
      ${channel && channel.id === place.item ? channelCard(channel) : nothing}
      ${incidents?.total ? card("Incidents that match", html`${incidentTable(incidents.items)}${cutShort(incidents.items.length, incidents.total)}`, { span: 12 }) : nothing}
    </div>`;
}
