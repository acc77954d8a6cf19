// How the sensor is doing now, and over time.

import { get } from "../api.js";
import { chart } from "../chart.js";
import { lift, roc } from "../curves.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { card, choice, empty, labelAdvice, periodChoice, table, tile } from "../widgets.js";
import { timelines } from "./timelines.js";

const TONES = ["attack", "good", "violet", "amber", "teal"];
const NEEDS_LABELS = "It needs labels of both classes.";

let attackShown = "";

export const needsRun = true;

export async function load({ path, period }) {
  const [quality, timeline, scores, changes, runs] = await Promise.all([
    get(`${path}/quality`),
    get(`${path}/timeline`, { period }),
    get(`${path}/scores`, { period }),
    get(`${path}/changes`, { subject: "threshold" }),
    get(`${path}/runs`, { limit: 8 }),
  ]);
  return { ...quality, points: timeline.items, scores, changes: changes.items, runs: runs.items };
}

function tiles({ run, overall: { rates, auc } }, { status }) {
  const ceiling = rates.lift == null ? "" : `of at most ${rates.lift_ceiling.toFixed(2)}`;
  return html`
    <div class="tiles">
      ${tile("Threshold", format.threshold(status.threshold), status.policy ? "moved by a policy" : "fixed")}
      ${tile("Connections", format.count(run.connections), run.counts.packets ? format.plural(run.counts.packets, "packet") : "from records")}
      ${tile("Incidents", format.count(run.incidents), `from ${format.plural(run.alerts, "alert")}`)}
      ${tile("True-positive rate", format.percent(rates.tp_rate), format.interval(rates.tp_interval), "good")}
      ${tile("False-positive rate", format.percent(rates.fp_rate), format.interval(rates.fp_interval), "attack")}
      ${tile("Lift", format.decimal(2)(rates.lift), ceiling)}
      ${tile("AUC", format.decimal(4)(auc), `${format.plural(run.labels_learned, "label")} learned`)}
      ${tile("Drift", format.percent(run.drift), "unlike the training data")}
    </div>`;
}

function curveCards({ scores, attacks }, page) {
  const drawable = attacks.filter((attack) => attack.curves);
  const picked = drawable.filter(({ attack }) => attack === attackShown);
  const series = (picked.length ? picked : drawable.slice(0, TONES.length)).map(
    ({ attack, curves }, at) => ({ name: attack, curves, tone: TONES[at] }),
  );
  series.unshift({ name: "all attacks", curves: scores.curves, tone: "normal" });
  const names = Object.fromEntries([
    ["", "Commonest attacks"],
    ...drawable.map((a) => [a.attack, a.attack]),
  ]);
  const aside = choice("Attack", names, attackShown, (name) => {
    attackShown = name;
    page.redraw();
  });
  const drawn = (title, draw) => (scores.curves ? chart(title, draw(series)) : empty(NEEDS_LABELS));
  return [
    card("ROC", drawn("ROC curves", roc), { aside }),
    card("Lift curve", drawn("Lift curves", lift)),
  ];
}

function outcomes({ tp, fn, fp, tn }) {
  const cell = (value, tone, name) =>
    html`<td class=${tone}><strong>${format.count(value)}</strong>${name}</td>`;
  return html`
    <table class="outcomes">
      <tr><td></td><th>Alerted</th><th>Did not</th></tr>
      <tr><th>Attack</th>${cell(tp, "right", "caught")}${cell(fn, "wrong", "missed")}</tr>
      <tr><th>Normal</th>${cell(fp, "wrong", "false alarms")}${cell(tn, "right", "left alone")}</tr>
    </table>`;
}

function eachAttack({ attacks, confusion }) {
  const takenFor = (label) =>
    Object.entries(confusion[label])
      .sort(([, a], [, b]) => b - a)
      .slice(0, 3)
      .map(([name, number]) => `${name} ${format.count(number)}`)
      .join(", ");
  const columns = {
    Label: (a) => a.attack,
    "#Connections": (a) => format.count(a.connections),
    "#Caught": (a) => format.percent(a.caught / a.connections),
    "#AUC": (a) => format.decimal(4)(a.auc),
    "Taken for": (a) => takenFor(a.attack),
  };
  return table(columns, attacks, { whenEmpty: "It needs a replay with labelled attacks." });
}

const RUN_COLUMNS = {
  Began: ({ run }) => format.moment(run.began),
  Input: ({ run }) => run.name,
  State: ({ run }) => run.state,
  "#Threshold": ({ run }) => format.threshold(run.threshold),
  "#Alerts": ({ run }) => format.count(run.alerts),
  "#TP rate": ({ overall }) => format.percent(overall.rates.tp_rate),
  "#FP rate": ({ overall }) => format.percent(overall.rates.fp_rate),
  "#AUC": ({ overall }) => format.decimal(4)(overall.auc),
};

export const render = (data, page) => html`
  ${tiles(data, page)}
  ${labelAdvice(data.overall.rates)}
  ${data.run.warning ? html`<p class="note warning"><strong>Not a fair test:</strong> ${data.run.warning}.</p>` : nothing}
  <div class="toolbar">
    ${periodChoice(page)}
    <span class="key threshold">threshold changed</span><span class="key refit">model refitted</span>
    <span class="muted">Rates above cover ${page.status.live && !data.run.figures ? "7 days" : "the whole run"}. Intervals are 95%. Times are the traffic's, in UTC.</span>
  </div>
  <div class="grid">
    ${timelines(data)}
    ${curveCards(data, page)}
    ${card("Confusion", outcomes(data.overall.rates))}
    ${card("Each attack", eachAttack(data), { span: 5 })}
    ${card("Runs", table(RUN_COLUMNS, data.runs), { span: 7 })}
  </div>`;
