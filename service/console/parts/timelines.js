// The Watch view's charts over time.

import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { axis, chart, colour, line, timeAxis } from "./chart.js";
import { card, empty } from "./widgets.js";

const share = (value) => `${Number((100 * value).toPrecision(3))}%`;
const rounded = (value) => String(Number(value.toFixed(4)));

// Records without times count a thousand to the minute.
function xAxis(points, isTimed) {
  const [min, max] = [points[0].start, points.at(-1).start + points.at(-1).span];
  if (isTimed) return timeAxis(min, max);
  return axis((time) => `${Math.round(time / 60)}k`, { min, max, title: "Records" });
}

// A line breaks where there was no traffic: a silence is drawn as nothing, and not as a slope.
function valuesOf(points, pick) {
  return points.flatMap((point, at) => {
    const value = { x: point.start + point.span / 2, y: pick(point) ?? null };
    const followsSilence = at && point.start > points[at - 1].start + point.span;
    return followsSilence ? [{ x: point.start, y: null }, value] : [value];
  });
}

function marksOf({ run, points, changes }) {
  const refits = points.filter((point, at) => at && point.refits > points[at - 1].refits);
  const changed = changes.filter((change) => change.run === run.id);
  return [
    ...refits.map(({ start, span }) => ({ x: start + span / 2, tone: "violet", isMinor: true })),
    ...changed.map(({ clock, threshold, action }) => ({
      x: clock,
      tone: "amber",
      text: action === "step" ? "" : format.threshold(threshold),
      isMinor: action === "step",
      isFaint: true,
    })),
  ];
}

export function markKeys(data) {
  const has = (tone) => marksOf(data).some((mark) => mark.tone === tone);
  return html`
    ${has("amber") ? html`<span class="key threshold">The threshold changed</span>` : nothing}
    ${has("violet") ? html`<span class="key refit">Refit: the model was rebuilt from the labels so far</span>` : nothing}`;
}

function series(points, name, pick, tone, more) {
  const values = valuesOf(points, pick);
  const isAlone = (at) => values[at - 1]?.y == null && values[at + 1]?.y == null;
  return line(name, values, tone, {
    pointRadius: values.map((_, at) => (isAlone(at) ? 2 : 0)),
    ...more,
  });
}

function banded(points, name, key, tone) {
  const edge = (side, more) =>
    line(
      "",
      valuesOf(points, (point) => point.rates[`${key}_interval`]?.[side]),
      tone,
      {
        borderWidth: 0,
        backgroundColor: colour(tone, 0.2),
        ...more,
      },
    );
  return [
    series(points, name, (point) => point.rates[`${key}_rate`], tone),
    edge(0),
    edge(1, { fill: "-1" }),
  ];
}

// A chart that would be empty for want of labels is left out.
export function timelines(data) {
  const { points, run } = data;
  if (!points.length)
    return card("Traffic", empty("There was no traffic in this period."), { span: 12 });
  const isTimed = run.clock !== null;
  const units = isTimed ? ["a minute", "an hour"] : ["per 1,000 records", "per 60,000 records"];
  const unit = units[points[0].span === 60 ? 0 : 1];
  const filled = { fill: true, backgroundColor: colour("normal", 0.12), order: 1 };
  const traffic = [
    series(points, "Connections", (point) => point.connections, "normal", filled),
    series(points, "Alerts", (point) => point.alerts, "attack"),
  ];
  const charts = [
    [
      `Connections and alerts ${unit}`,
      traffic,
      axis(format.count, { min: 0, ticks: { precision: 0 } }),
    ],
    ["False-positive rate", banded(points, "FP rate", "fp", "attack"), axis(share, { min: 0 })],
    [
      "True-positive rate",
      banded(points, "TP rate", "tp", "good"),
      axis(share, { min: 0, max: 1 }),
    ],
    [
      "Lift",
      [series(points, "Lift", (point) => point.rates.lift, "normal")],
      axis(rounded, { min: 0 }),
    ],
    [
      "AUC",
      [series(points, "AUC", (point) => point.auc, "normal")],
      axis(rounded, { suggestedMin: 0.9, max: 1 }),
    ],
    [
      "Drift",
      [series(points, "Drift", (point) => point.drift, "violet")],
      axis(share, { min: 0, suggestedMax: 0.1 }),
    ],
  ].filter(([, [first]]) => first.data.some(({ y }) => y !== null));
  const span = { 1: 12, 2: 6, 4: 6 }[charts.length] ?? 4;
  return charts.map(([title, datasets, y]) => {
    const describe = (point, name) =>
      `${isTimed ? `${format.moment(point.x).slice(0, 16)}, ` : ""}${name}: ${y.ticks.callback(point.y)}`;
    const legend = datasets.filter(({ label }) => label).length > 1;
    return card(
      title,
      chart(title, {
        datasets,
        x: xAxis(points, isTimed),
        y,
        describe,
        legend,
        marks: marksOf(data),
      }),
      { span },
    );
  });
}
