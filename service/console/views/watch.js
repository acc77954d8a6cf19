// How a sensor's run is doing, over a period and as a whole.

import { get } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { chart } from "../parts/chart.js";
import { lift, roc } from "../parts/curves.js";
import { choice } from "../parts/forms.js";
import { hostRates } from "../parts/host_rates.js";
import { incidentTable } from "../parts/incident_table.js";
import { feedNote, runWarnings } from "../parts/run_notes.js";
import { markKeys, timelines } from "../parts/timelines.js";
import {
  card,
  counted,
  cutShort,
  labelAdvice,
  mayBeCutShort,
  periodChoice,
  table,
  tile,
  warning,
  when,
} from "../parts/widgets.js";
import { go, linkTo, linkWith } from "../store.js";

const MOST_RUNS = 100;
const TONES = ["attack", "good", "violet", "amber", "teal"];
const NOT_HARMLESS = ["open", "acknowledged", "closed", "attack"];

export const needs = "run";

export async function load({ path, period, run, status }) {
  const [quality, summary, preview, timeline, scores, changes, runs] = await Promise.all([
    ...["quality", "summary", "preview", "timeline", "scores"].map((what) =>
      get(`${path}/${what}`, { run, period }),
    ),
    get(`${path}/threshold/changes`),
    get(`${path}/runs`, { limit: MOST_RUNS }),
  ]);
  const { start: since, end: until } = summary;
  const within = { sensor: status.sensor, run, since, until };
  const [all, urgent] = await Promise.all([
    get("/incidents", { ...within, limit: 1 }),
    get("/incidents", { ...within, status: NOT_HARMLESS, order: "urgent", limit: 6 }),
  ]);
  const lists = { points: timeline.items, changes: changes.items, runs: runs.items };
  return {
    ...quality,
    ...lists,
    summary,
    scores,
    urgent,
    incidents: all.total,
    inForce: preview.current,
  };
}

function thresholdTile({ thresholds }, status) {
  const used = format.thresholds(thresholds ?? [status.threshold]);
  const kind = status.policy
    ? "moved by a policy"
    : status.expires
      ? `until ${format.moment(status.expires)}`
      : "fixed";
  const now = format.threshold(status.threshold);
  return tile("Threshold", used, used === now ? kind : `in this period; now ${now}`);
}

function tiles({ run, summary, incidents }, status) {
  const { rates, auc } = summary;
  const ceiling = rates.lift == null ? "" : `of at most ${rates.lift_ceiling.toFixed(2)}`;
  return html`
    <div class="tiles">
      ${thresholdTile(summary, status)}
      ${tile("Connections", format.count(summary.connections), format.plural(summary.alerts, "alert"))}
      ${tile("Incidents", format.count(incidents), "of any priority")}
      ${tile("True-positive rate", format.percent(rates.tp_rate), format.interval(rates.tp_interval), "good")}
      ${tile("False-positive rate", format.percent(rates.fp_rate), format.interval(rates.fp_interval), "attack")}
      ${tile("Lift", format.decimal(2)(rates.lift), ceiling)}
      ${tile("AUC", format.decimal(3)(auc), "")}
      ${tile("Drift", format.percent(run.drift), "unlike its training data")}
    </div>`;
}

function underNewThreshold({ summary, inForce: { threshold, alerts, rates } }, status) {
  if (status.policy || !summary.thresholds?.some((used) => used !== status.threshold))
    return nothing;
  const known = [
    ["true", rates.tp_rate],
    ["false", rates.fp_rate],
  ].filter(([, rate]) => rate != null);
  const effects = known.map(
    ([name, rate]) => `, a ${name}-positive rate of ${format.percent(rate)}`,
  );
  return html`
    <p class="note">
      These figures are from before the threshold changed, in whole or in part. At ${format.threshold(threshold)},
      this period would have had ${format.plural(alerts, "alert")}${effects}.
    </p>`;
}

function curveCards({ scores, attacks }, place) {
  if (!scores.curves) return nothing;
  const drawable = attacks.filter(({ curves }) => curves);
  const picked = drawable.filter(({ attack }) => attack === place.attack);
  const series = [
    { name: "all attacks", curves: scores.curves, tone: "normal" },
    ...(picked.length ? picked : drawable.slice(0, TONES.length)).map(({ attack, curves }, at) => ({
      name: format.activity(attack),
      curves,
      tone: TONES[at],
    })),
  ];
  const names = [
    ["", "Commonest attacks"],
    ...drawable.map(({ attack }) => [attack, format.activity(attack)]),
  ];
  const aside = drawable.length
    ? choice("Attack", names, place.attack ?? "", (attack) => go({ attack }))
    : nothing;
  return [
    card("ROC", chart("ROC curves", roc(series)), { aside }),
    card("Lift curve", chart("Lift curves", lift(series))),
  ];
}

function confusionCard(rates) {
  if (rates.tp == null && rates.fp == null) return nothing;
  const cell = (name, tone, text) =>
    html`<td class=${tone}><strong>${counted(rates, name)}</strong>${text}</td>`;
  const body = html`
    <table class="outcomes">
      <tr><td></td><th>Alerted</th><th>Did not</th></tr>
      <tr><th>Attack</th>${cell("tp", "right", "caught")}${cell("fn", "wrong", "missed")}</tr>
      <tr><th>Normal</th>${cell("fp", "wrong", "false alarms")}${cell("tn", "right", "left alone")}</tr>
    </table>`;
  return card(rates.basis === "verdicts" ? "Confusion, estimated" : "Confusion", body);
}

function attackingCard({ urgent }) {
  const aside = html`<a href=${linkTo({ view: "incidents" })}>Review them</a>`;
  return card(
    "What is attacking",
    html`${incidentTable(urgent.items, "Nothing, in this period.")}${cutShort(urgent.items.length, urgent.total)}`,
    { span: 12, aside },
  );
}

function activitiesCard({ alerts_by_activity }) {
  const columns = {
    Likely: ([name]) => format.activity(name),
    "#Alerts": ([, n]) => format.count(n),
  };
  return card("Alerts by activity", table(columns, Object.entries(alerts_by_activity)), {
    span: 4,
  });
}

function eachAttack({ attacks, confusion, run, summary }) {
  const takenFor = (label) =>
    Object.entries(confusion[label] ?? {})
      .sort(([, a], [, b]) => b - a)
      .slice(0, 3)
      .map(([name, number]) => `${format.activity(name)} ${format.count(number)}`)
      .join(", ");
  const columns = {
    Label: (a) => format.activity(a.attack),
    "#Connections": (a) => format.count(a.connections),
    "#Caught": (a) => format.percent(a.caught / a.connections),
    "~#AUC": (a) => format.decimal(3)(a.auc),
    "~Taken for": (a) => takenFor(a.attack),
  };
  const words = run.label_words
    ? html`<p class="muted">How the labels were read. ${format.sentence(run.label_words)}</p>`
    : nothing;
  const whenEmpty =
    summary.rates.tp + summary.rates.fn
      ? "This run is from an earlier release, which counted each attack only over the whole run."
      : "No attack is labelled in this period.";
  const listed = table(columns, attacks, { whenEmpty });
  return card("Each attack", html`${listed}${words}`, { span: 12 });
}

const RUN_COLUMNS = {
  "Began, UTC": ({ run }) => html`<a href=${linkWith({ run: run.id })}>${when(run.began)}</a>`,
  Input: ({ run }) => run.name,
  State: ({ run }) => run.state,
  "~#Threshold": ({ run }) => format.thresholds(run.thresholds.connections ?? [run.threshold]),
  "~#For findings": ({ run }) => format.thresholds(run.thresholds.findings ?? [null]),
  "#Alerts": ({ run }) => format.count(run.alerts),
  "~#TP rate": ({ overall }) => format.percent(overall.rates.tp_rate),
  "~#FP rate": ({ overall }) => format.percent(overall.rates.fp_rate),
  "~#AUC": ({ overall }) => format.decimal(3)(overall.auc),
};

export function render(data, context) {
  const { run, summary } = data;
  const hasLabels = summary.rates.basis === "labels";
  const runs = table(RUN_COLUMNS, data.runs, {
    key: (row) => row.run.id,
    selected: (row) => row.run.id === run.id,
  });
  return html`
    ${runWarnings(run)}
    ${run.warning ? warning(run.warning) : nothing}
    ${feedNote(run)}
    ${hostRates(run, data.scores.host_curves)}
    <h4>By connection</h4>
    <div class="toolbar">
      ${periodChoice(context)}${markKeys(data)}
      <span class="muted">Intervals are 95%. Times are the traffic's, in UTC.</span>
    </div>
    ${tiles(data, context.status)}
    ${underNewThreshold(data, context.status)}
    ${summary.connections ? labelAdvice(summary.rates) : nothing}
    <div class="grid">
      ${hasLabels ? nothing : attackingCard(data)}
      ${timelines(data)}
    </div>
    <div class="grid">
      ${curveCards(data, context.place)}
      ${confusionCard(summary.rates)}
      ${hasLabels ? [eachAttack(data), attackingCard(data)] : nothing}
    </div>
    <h4>Whole runs, whatever the period</h4>
    <div class="grid">${activitiesCard(run)}${card("Runs", html`${runs}${mayBeCutShort(data.runs.length, MOST_RUNS)}`, { span: 8 })}</div>`;
}
