// Pieces that several views share.

import * as format from "../format.js";
import { html, nothing, repeat } from "../html.js";
import { go, linkTo } from "../store.js";
import { choice } from "./forms.js";

export const card = (title, body, { span = 4, aside = nothing } = {}) => html`
  <section class="card span-${span}" aria-label=${title}>
    <header><h2>${title}</h2>${aside}</header>
    ${body}
  </section>`;

export const tile = (title, value, note, tone = "") => html`
  <div class="tile ${tone}" role="group" aria-label=${title}>
    <span>${title}</span>
    <strong class=${value === "unknown" ? "unknown" : ""}>${value}</strong>
    <small>${note}</small>
  </div>`;

export const empty = (text) => html`<p class="empty">${text}</p>`;
export const badge = (tone, text) => html`<span class="badge ${tone}">${text}</span>`;
export const priority = (name) => (name ? badge(`priority ${name}`, name) : nothing);
export const when = (seconds) => html`<time>${format.moment(seconds)}</time>`;
export const warning = (text) => html`<p class="note warning">${format.sentence(text)}</p>`;
export const commas = (parts) => parts.map((part, at) => html`${at ? ", " : ""}${part}`);

// A summary says what happened, and then why it matters. In a list the first part stands out.
export function gist(summary, emphasise = (text) => text) {
  const [what, why] = summary.split(/(; .*)/s);
  return html`${emphasise(what)}<span class="muted">${why}</span>`;
}

// For a list that shows only some.
export const cutShort = (shown, total, which = "most urgent") =>
  total > shown
    ? html`<p class="muted">These are the ${format.count(shown)} ${which} of ${format.count(total)}.</p>`
    : nothing;

// For a list that was asked for `most` rows, and whose total is not known.
export const mayBeCutShort = (shown, most, which = "latest") =>
  shown >= most
    ? html`<p class="muted">Only the ${format.count(most)} ${which} are listed.</p>`
    : nothing;

// Pairs of a name and a value. Those without a value are left out.
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value != null && value !== false && value.length !== 0);
  return html`<dl>${given.map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;
}

const MARKS = { "~": "minor", "#": "number", "*": "prose" };

// `columns` maps a heading to the function that fills its cell. A heading may begin with marks:
// ~ is left out on a phone, # is a number, and * is a sentence, which has a line of its own there.
// `key` names a row, so that a click that begins on one row cannot end on another.
export function table(columns, rows, { whenEmpty = "None yet.", key, selected, select } = {}) {
  if (!rows.length) return empty(whenEmpty);
  const entries = Object.entries(columns).map(([heading, cell]) => {
    const [, marks, text] = heading.match(/^([~#*]*)(.*)/);
    return { text, cell, kind: [...marks].map((mark) => MARKS[mark]).join(" ") };
  });
  const clicked = (row) => (event) => event.target.closest("a, button, input") || select?.(row);
  const line = (row) => html`
    <tr aria-current=${selected?.(row) ? "true" : nothing} @click=${clicked(row)}>
      ${entries.map(({ cell, kind }) => html`<td class=${kind}>${cell(row)}</td>`)}
    </tr>`;
  return html`
    <div class="scroll" tabindex="0">
      <table class=${select ? "selectable" : ""}>
        <thead><tr>${entries.map(({ text, kind }) => html`<th class=${kind}>${text}</th>`)}</tr></thead>
        <tbody>${key ? repeat(rows, key, line) : rows.map(line)}</tbody>
      </table>
    </div>`;
}

export const tabs = (label, links) => html`
  <nav aria-label=${label}>
    ${links.map(([name, href, isCurrent]) => html`<a href=${href} aria-current=${isCurrent ? "page" : nothing}>${name}</a>`)}
  </nav>`;

export const hostLink = (address, sensor, text = address) =>
  html`<a href=${linkTo({ view: "hosts", item: address, sensor, run: null })}>${text}</a>`;

export const searchLink = (query, text = query) =>
  html`<a href=${linkTo({ view: "search", q: query })} title="Look back">${text}</a>`;

const PERIODS = {
  run: "Whole run",
  "5m": "Last 5 minutes",
  "1h": "Last hour",
  "1d": "Last day",
  weekend: "Last weekend",
  "7d": "Last 7 days",
  "14d": "Last 14 days",
};

// An address may name any period that the API knows.
export const periodChoice = ({ period }) =>
  choice("Period", Object.entries({ [period]: period, ...PERIODS }), period, (chosen) =>
    go({ period: chosen }),
  );

export function labelAdvice(rates) {
  if (rates.basis === "labels") return nothing;
  const have = `${format.count(rates.attack_labels)} on attacks and ${format.count(rates.normal_labels)} on normal traffic`;
  if (rates.tp_rate != null && rates.fp_rate != null) {
    return html`<p class="note">Error rates are estimated from verdicts on random connections: ${have}.</p>`;
  }
  return html`
    <p class="note warning">
      <strong>Too few labels.</strong> A rate needs 10 verdicts on random connections of its class;
      there are ${have}. <a href=${linkTo({ view: "queue" })}>Answer the review queue</a>, or replay with labels.
    </p>`;
}

// One cell of a confusion matrix. An estimate has its interval beneath it.
export function counted(rates, name) {
  const bounds = rates.count_intervals?.[name];
  return html`${format.count(rates[name])}${bounds ? html`<small>${format.interval(bounds, format.count)}</small>` : nothing}`;
}
