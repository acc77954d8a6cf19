// Lists with pages, a search and a selected row, all of which are in the address.

import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { go, linkTo, linkWith, state } from "../store.js";
import { choice } from "./forms.js";
import { tabs } from "./widgets.js";

const PAGE = 50;

export const REVIEW_LISTS = {
  incidents: "Incidents",
  queue: "Review queue",
  "near-misses": "Near misses",
  verdicts: "Verdicts",
  rules: "Suppression rules",
};

export function reviewTabs({ place }, hint = nothing) {
  const links = Object.entries(REVIEW_LISTS).map(([view, name]) => [
    name,
    linkTo({ view }),
    view === place.view,
  ]);
  return html`<div class="toolbar">${tabs("Lists", links)}<span class="muted keys">${hint}</span></div>`;
}

const pageOf = (place) => Math.max(Number.parseInt(place.page, 10) || 1, 1);

export const paging = (place) => ({ limit: PAGE, offset: (pageOf(place) - 1) * PAGE });

// Without a `total`, a full page is taken to have another after it.
export function pager({ items, total }, place) {
  const [page, { offset }] = [pageOf(place), paging(place)];
  const link = (text, to) =>
    html`<a href=${linkWith({ page: to > 1 ? to : null, item: null })}>${text}</a>`;
  const hasMore = total === undefined ? items.length === PAGE : offset + PAGE < total;
  const range =
    (page > 1 || hasMore) && items.length ? `${offset + 1} to ${offset + items.length}` : "";
  const found = total === undefined ? "" : `${format.count(total)} found`;
  return html`
    <span class="pager">
      <span class="muted">${[range, found].filter(Boolean).join(" of ")}</span>
      ${page > 1 ? link("Previous", page - 1) : nothing}${hasMore ? link("Next", page + 1) : nothing}
    </span>`;
}

const narrow = (changes, options) => go({ ...changes, page: null, item: null }, options);

export const filter = (name, label, choices) =>
  choice(label, choices, state.place[name] ?? "", (value) => narrow({ [name]: value }));

// For the views that cover every sensor.
export function siteFilter(sensors) {
  const names = new Set([...sensors.map(({ sensor }) => sensor), state.place.site].filter(Boolean));
  if (names.size < 2) return nothing;
  return filter("site", "Sensor", [["", "All sensors"], ...[...names].map((name) => [name, name])]);
}

// Enter leaves the field and keeps the search; Esc ends it. All the typing is one step back.
export function searchBox(name, hint) {
  const text = state.place[name] ?? "";
  const onKey = ({ key, target }) => {
    if (key === "Enter") target.blur();
    if (key === "Escape") endSearch(name);
  };
  return html`
    <input class="grow" type="search" aria-label="Search" aria-keyshortcuts="/" maxlength="200" placeholder=${hint}
      .value=${text} @keydown=${onKey}
      @input=${({ target }) => narrow({ [name]: target.value }, { replace: Boolean(text) })} />`;
}

export const endSearch = (name) => state.place[name] && narrow({ [name]: null });

export function select(item, { replace = false } = {}) {
  go({ item }, { replace });
  document.querySelector("tr[aria-current]")?.scrollIntoView({ block: "nearest" });
}

// The row `step` away from the selected one. From one that is not listed, it is the first.
export function neighbour(ids, step) {
  const at = ids.indexOf(state.place.item);
  return at < 0 ? ids[0] : ids[at + step];
}

export function movingKeys(idsOf) {
  const move = (step) => (data) => {
    const next = neighbour(idsOf(data), step);
    if (next) select(next, { replace: true });
  };
  return { J: move(1), K: move(-1) };
}

export const firstRow = (ids) => (!state.place.item && state.selectsFirst ? { item: ids[0] } : {});
