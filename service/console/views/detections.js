// A sensor's Sigma rules: what each has matched, how often it was right, and what it lacks.

import { get } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { reviewTabs } from "../parts/lists.js";
import { card, table, warning } from "../parts/widgets.js";
import { linkTo } from "../store.js";

export const needs = "sensor";
export const intervalMs = 5000;

export const load = ({ path }) => get(`${path}/detections`);

const incidentsLink = ({ activity, incidents }) =>
  html`<a href=${linkTo({ view: "incidents", search: activity, run: "all" })}>${format.count(incidents)}</a>`;

const COLUMNS = {
  "*Rule": ({ title, lack }) =>
    html`${title}${lack ? html`<small class="amber">${format.sentence(lack)}</small>` : nothing}`,
  Level: ({ level }) => level,
  "#Matches in this run": ({ matches }) => format.count(matches),
  "#Incidents": (rule) => (rule.incidents ? incidentsLink(rule) : "0"),
  "~#Judged attack": ({ attack }) => format.count(attack),
  "~#Judged normal": ({ normal }) => format.count(normal),
  "#Precision": ({ precision }) => format.percent(precision),
};

export function render({ items, problems }, context) {
  const whenEmpty = "It has no Sigma rule. The setting detections gives the service some.";
  const listed = table(COLUMNS, items, { key: ({ activity }) => activity, whenEmpty });
  return html`
    ${reviewTabs(context)}
    ${problems.map(warning)}
    <div class="grid long">${card("Detections", listed, { span: 12 })}</div>`;
}
