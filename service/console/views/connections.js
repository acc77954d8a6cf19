// The review queue and the near misses: single connections that wait for a verdict.

import { find, get } from "../api.js";
import * as format from "../format.js";
import { html } from "../html.js";
import { CONNECTION_COLUMNS, connectionDetails, connectionName } from "../parts/evidence.js";
import { takeBackButton, verdictBadge, verdictButtons, withdrawButton } from "../parts/judging.js";
import * as lists from "../parts/lists.js";
import { card, empty, table } from "../parts/widgets.js";

const WHEN_EMPTY = {
  queue: "The learner has no questions now. More come with more traffic.",
  "near-misses": "Nothing has come within half of the threshold.",
};

const ADVICE = {
  queue: "Answer in order. Some were drawn at random, and error rates rest on those.",
  "near-misses":
    "A sample of the connections that scored over half the threshold, and raised no alert.",
};

export const needs = "run";
export const isList = true;

export async function load({ place, path, run }) {
  const [found, full, usual] = await Promise.all([
    get(`${path}/${place.view}`, { run, ...lists.paging(place) }),
    place.item && find(`/connections/${encodeURIComponent(place.item)}`),
    get(`${path}/usual`, { run }),
  ]);
  return { found, full, asked: place.item, usual: usual.features };
}

export const idsOf = ({ found }) => found.items.map(({ subject }) => subject);

// A connection's subject begins with its run.
export function settle(data, { run }) {
  const own = data.full?.subject.split(".")[0];
  return own && own !== run ? { run: own } : lists.firstRow(idsOf(data));
}

export const keys = lists.movingKeys(idsOf);

const targetOf = (c) => ({ subject: c.subject, name: connectionName(c), verdict: c.verdict });
const verdictOf = (c) => html`${verdictBadge(c.verdict)} ${withdrawButton(targetOf(c))}`;

function details(data, { item }) {
  const connection =
    data.full?.subject === item
      ? data.full
      : data.found.items.find(({ subject }) => subject === item);
  if (!item) return empty("Nothing is selected.");
  if (!connection) return empty(data.asked === item ? "No such connection is kept." : "Loading…");
  return html`
    <h3>${connection.alert ? `Likely ${format.activity(connection.activity)}` : "No alert"} ${verdictOf(connection)}</h3>
    ${verdictButtons(targetOf(connection), idsOf(data))}
    ${connectionDetails(connection, data.usual)}`;
}

export function render(data, context) {
  const { place } = context;
  const isQueue = place.view === "queue";
  const listed = table(
    { ...CONNECTION_COLUMNS, ...(!isQueue && { Verdict: verdictOf }) },
    data.found.items,
    {
      key: ({ subject }) => subject,
      whenEmpty: WHEN_EMPTY[place.view],
      selected: ({ subject }) => subject === place.item,
      select: ({ subject }) => lists.select(subject),
    },
  );
  const advice = html`<p class="muted">${ADVICE[place.view]}</p>`;
  return html`
    ${lists.reviewTabs(context, html`<kbd>J</kbd> <kbd>K</kbd> move`)}
    <div class="grid review">
      ${card(lists.REVIEW_LISTS[place.view], html`${advice}${listed}`, { span: 7, aside: lists.pager(data.found, place) })}
      ${card("Evidence", details(data, place), { span: 5, aside: takeBackButton() })}
    </div>`;
}
