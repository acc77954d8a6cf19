// Intrusions across sensors, the most urgent first, and the selected one in full.

import { get } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { statusOf } from "../parts/evidence.js";
import { hostsOf, intrusionCards } from "../parts/intrusion.js";
import {
  filter,
  firstRow,
  isListed,
  movingKeys,
  pager,
  paging,
  select,
  siteFilter,
} from "../parts/lists.js";
import { card, priority, table, when } from "../parts/widgets.js";
import { linkTo, state } from "../store.js";

export const idsOf = ({ found }) => found.items.map(({ id }) => id);

export const intervalMs = 3000;
export const keys = movingKeys(idsOf);

// The address may name it by any of its incidents.
export const settle = (data) => ({ item: data.shown?.id, ...firstRow(idsOf(data)) });

export async function load({ place }) {
  const closed = place.status === "closed";
  const found = await get("/intrusions", { sensor: place.site, closed, ...paging(place) });
  const id = place.item ?? found.items.at(state.opensAt)?.id;
  return { found, shown: id && (await get(`/intrusions/${encodeURIComponent(id)}`)) };
}

function columns(hasSensors) {
  const affected = (intrusion) => {
    const [first, ...others] = hostsOf(intrusion);
    return others.length ? `${first} and ${format.count(others.length)} more` : first;
  };
  return {
    Priority: (intrusion) => priority(intrusion.priority),
    Hosts: (one) =>
      html`<strong>${affected(one)}</strong><small>${hasSensors ? one.sensor : nothing}</small>`,
    "*What": ({ summary }) => summary,
    "~Last seen, UTC": ({ last_seen }) => when(last_seen),
    Status: statusOf,
  };
}

export function render(data, { place, sensors }) {
  const { found, shown } = data;
  const none = html`<span>There is none. <a href=${linkTo({ view: "hosts" })}>Hosts</a> ranks what else is worth a look.</span>`;
  const listed = table(columns(sensors.length > 1), found.items, {
    key: ({ id }) => id,
    selected: ({ id }) => id === place.item,
    select: ({ id }) => select(id),
    whenEmpty: none,
  });
  const statuses = [
    ["", "Unresolved"],
    ["closed", "Closed"],
  ];
  const aside = html`<span class="row">${filter("status", "Status", statuses)}${siteFilter(sensors)}${pager(found, place)}</span>`;
  return html`
    <div class="grid intrusions">
      ${card("Intrusions", listed, { span: 12, aside })}
      ${shown ? intrusionCards(shown, shown.id === place.item && isListed(idsOf(data))) : nothing}
    </div>`;
}
