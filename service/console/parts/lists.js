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
  detections: "Detections",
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
const hasMore = ({ items, total }, place) =>
  total === undefined ? items.length === PAGE : paging(place).offset + PAGE < total;

export function pager({ items, total }, place) {
  const [page, { offset }] = [pageOf(place), paging(place)];
  const link = (text, to) =>
    html`<a href=${linkWith({ page: to > 1 ? to : null, item: null })}>${text}</a>`;
  const hasNext = hasMore({ items, total }, place);
  const range =
    (page > 1 || hasNext) && items.length ? `${offset + 1} to ${offset + items.length}` : "";
  const found = total === undefined ? "" : `${format.count(total)} found`;
  return html`
    <span class="pager">
      <span class="muted">${[range, found].filter(Boolean).join(" of ")}</span>
      ${page > 1 ? link("Previous", page - 1) : nothing}${hasNext ? link("Next", page + 1) : nothing}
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

// All that is typed in one visit to a field is one step back.
const typeInto = (name, text) =>
  narrow({ [name]: text }, { replace: state.typing === name, typing: name });

function endTyping() {
  state.typing = null;
}

// While its year is being typed, a date passes through 0002, 0020 and 0202.
export function dayField(name, label) {
  const onChange = ({ target }) =>
    target.validity.valid ? typeInto(name, target.value) : undefined;
  return html`
    <label class="check muted">${label}
      <input type="date" min="1970-01-01" max="9999-12-31" .value=${state.place[name] ?? ""} @change=${onChange} @blur=${endTyping} />
    </label>`;
}

// Enter leaves the field and keeps the search; Esc ends it.
export function searchBox(name, hint) {
  const text = state.place[name] ?? "";
  const onKey = ({ key, target }) => {
    if (key === "Enter") target.blur();
    if (key === "Escape") endSearch(name);
  };
  return html`
    <input class="grow" type="search" aria-label="Search" aria-keyshortcuts="/" maxlength="200" placeholder=${hint}
      .value=${text} @keydown=${onKey} @blur=${endTyping}
      @input=${({ target }) => typeInto(name, target.value)} />`;
}

export const endSearch = (name) => state.place[name] && narrow({ [name]: null });

const showSelected = () =>
  document.querySelector("tr[aria-current]")?.scrollIntoView({ block: "nearest" });

export function select(item, { replace = false } = {}) {
  go({ item }, { replace });
  showSelected();
}

// The row `step` away from the selected one or, if that has left the list, from where it was.
export function neighbour(ids, step) {
  const { item } = state.place;
  if (ids.includes(item)) return ids[ids.indexOf(item) + step];
  const before = state.listed.slice(0, Math.max(state.listed.indexOf(item), 0));
  const above = ids.indexOf(before.findLast((id) => ids.includes(id)));
  return step > 0 ? ids[above + 1] : ids[Math.max(above, 0)];
}

// Keys act only on a row that is listed and highlighted.
export const isListed = (ids) => ids.includes(state.place.item);

// A view's data has its page of the list as `found`.
export function movingKeys(idsOf) {
  const move = (step) => (data) => {
    const { place, shown } = state;
    if (shown.place.page !== place.page) return;
    const [next, page] = [neighbour(idsOf(data), step), pageOf(place) + step];
    if (next) select(next, { replace: true });
    else if (step > 0 ? data.found && hasMore(data.found, place) : page > 0)
      go({ page: page > 1 ? page : null, item: null }, { opensAt: Math.min(step, 0) });
  };
  return { J: move(1), K: move(-1) };
}

export function firstRow(ids) {
  if (state.place.item || state.opensAt === null || !ids.length) return {};
  requestAnimationFrame(showSelected);
  return { item: ids.at(state.opensAt) };
}
