// Pieces that several views share.

import * as format from "./format.js";
import { html, nothing } from "./html.js";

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

export const field = (label, input) => html`<label><span>${label}</span>${input}</label>`;

export const options = (choices, chosen) =>
  Object.entries(choices).map(
    ([value, text]) => html`<option value=${value} .selected=${value === chosen}>${text}</option>`,
  );

export const choice = (label, choices, chosen, choose) => html`
  <select aria-label=${label} @change=${(event) => choose(event.target.value)}>
    ${options(choices, chosen)}
  </select>`;

// `columns` maps a heading to the function that fills its cell. A leading # aligns it as a number.
export function table(columns, rows, { whenEmpty = "None yet.", selected, select } = {}) {
  if (!rows.length) return empty(whenEmpty);
  const entries = Object.entries(columns);
  const align = (heading) => (heading.startsWith("#") ? "number" : "");
  const line = (row) => html`
    <tr aria-current=${selected?.(row) ? "true" : nothing} @click=${() => select?.(row)}>
      ${entries.map(([heading, cell]) => html`<td class=${align(heading)}>${cell(row)}</td>`)}
    </tr>`;
  return html`
    <div class="scroll" tabindex="0">
      <table class=${select ? "selectable" : ""}>
        <thead><tr>${entries.map(([h]) => html`<th class=${align(h)}>${h.replace("#", "")}</th>`)}</tr></thead>
        <tbody>${rows.map(line)}</tbody>
      </table>
    </div>`;
}

export const submitted = (handle) => (event) => {
  event.preventDefault();
  handle(Object.fromEntries(new FormData(event.target)), event.target);
};

export const lifetimes = html`
  <select name="lifetime">
    ${options({ "": "Until undone", 3600: "1 hour", 28800: "8 hours", 86400: "1 day", 604800: "1 week" }, "")}
  </select>`;

const PERIODS = {
  run: "Whole run",
  "5m": "Last 5 minutes",
  "1h": "Last hour",
  "1d": "Last day",
  weekend: "Last weekend",
  "7d": "Last 7 days",
  "14d": "Last 14 days",
};

export const periodChoice = (page) =>
  choice("Period", PERIODS, page.period, (period) => page.choose({ period }));

export function labelAdvice(rates) {
  if (rates.basis === "labels") return nothing;
  const have = `${format.count(rates.attack_labels)} on attacks and ${format.count(rates.normal_labels)} on normal traffic`;
  if (rates.tp_rate != null && rates.fp_rate != null) {
    return html`<p class="note">Error rates are estimated from verdicts on random connections: ${have}.</p>`;
  }
  return html`
    <p class="note warning">
      <strong>Too few labels.</strong> A rate needs 10 verdicts on random connections of its class;
      there are ${have}. <a href="#review/queue">Answer the review queue</a>, or replay with labels.
    </p>`;
}
