// A run's error rates by host, attack and incident, from its labels or from verdicts.

import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { isDrill, linkTo } from "../store.js";
import { chart } from "./chart.js";
import { lift, roc } from "./curves.js";
import { card, priority, table, tile } from "./widgets.js";

const tenths = format.decimal(1);
const outOf = (part, whole, bounds) =>
  [`${format.count(part)} of ${format.count(whole)}`, format.interval(bounds)]
    .filter(Boolean)
    .join("; ");
const bounded = (rate, bounds) =>
  html`${format.percent(rate)}<small>${format.interval(bounds)}</small>`;

function basis({ id, state, by_host }) {
  const period = state === "live" ? "the last week" : "the whole run";
  if (isDrill(id)) return "A drill: its attacks were planted, and all else is presumed normal.";
  if (by_host.basis === "labels") return "From labels, over the whole run.";
  return `From verdicts, over ${period}. A compromise that raised nothing is not in these, nor an incident that nobody judged.`;
}

const tiles = (h) => html`
  <div class="tiles">
    ${tile("Hosts caught", format.percent(h.tp_rate), outOf(h.caught, h.compromised, h.tp_interval), "good")}
    ${tile("Clean hosts accused", format.percent(h.fp_rate), outOf(h.accused, h.clean, h.fp_interval), "attack")}
    ${tile("Attacks caught", format.percent(h.attack_tp_rate), outOf(h.attacks_caught, h.attacks, h.attack_tp_interval))}
    ${tile("False incidents", tenths(h.false_incidents_a_day), ["a day", format.interval(h.false_incidents_a_day_interval, tenths)].filter(Boolean).join("; "))}
    ${tile("Per 1,000 host-days", format.count(h.false_incidents_per_1000_host_days), `false, in ${tenths(h.host_days)} host-days`)}
    ${tile("Time to detection", format.duration(h.median_seconds_to_detect), "the median host's")}
    ${tile("Gain over chance", format.decimal(2)(h.lift), "the lift of hosts")}
    ${tile("Calibration error", format.decimal(3)(h.calibration_error), "of findings")}
  </div>`;

const PRECISION_COLUMNS = {
  Priority: ([name]) => priority(name),
  "#True": ([, judged]) => format.count(judged.true),
  "#False": ([, judged]) => format.count(judged.false),
  "#Precision": ([, judged]) => bounded(judged.precision, judged.precision_interval),
};

const ATTACK_COLUMNS = {
  Label: (a) => format.activity(a.attack),
  "#Attacks": (a) => format.count(a.attacks),
  "#Caught": (a) => bounded(a.tp_rate, a.tp_interval),
  "~#Median time": (a) => format.duration(a.median_seconds_to_detect),
};

export function hostRates(run, curves) {
  const hosts = run.by_host;
  if (!hosts) {
    return html`
      <p class="note">
        Rates by host are unknown. <a href=${linkTo({ view: "incidents" })}>Give verdicts on incidents</a>,
        replay with labels, or run <code>flowgauge drill</code>.
      </p>`;
  }
  const series = [{ name: "hosts", curves, tone: "normal" }];
  const hasCurves = curves?.threshold.length > 0;
  const attacks = html`<details><summary>${format.plural(hosts.by_attack.length, "label")} of attacks</summary>${table(ATTACK_COLUMNS, hosts.by_attack)}</details>`;
  return html`
    <h4>By host, counting incidents above low</h4>
    <p class="muted">${basis(run)}</p>
    ${tiles(hosts)}
    <div class="grid">
      ${hasCurves ? card("Hosts' ROC", chart("ROC of hosts", roc(series))) : nothing}
      ${hasCurves ? card("Hosts' lift", chart("Lift of hosts", lift(series, "hosts with an incident"))) : nothing}
      ${card("Precision of incidents", html`${table(PRECISION_COLUMNS, Object.entries(hosts.by_priority))}${hosts.by_attack.length ? attacks : nothing}`)}
    </div>`;
}
