// The Watch view's charts over time.

import { axis, chart, colour, line } from "../chart.js";
import * as format from "../format.js";
import { card, empty } from "../widgets.js";

const STEPS = [
  60,
  300,
  600,
  1800,
  3600,
  3 * 3600,
  12 * 3600,
  86400,
  3 * 86400,
  30 * 86400,
  365 * 86400,
];
const share = (value) => `${Number((100 * value).toPrecision(3))}%`;

// Records without times count a thousand to the minute.
function timeAxis(points, isTimed) {
  const min = points[0].start;
  const max = points.at(-1).start + points.at(-1).span;
  const step = STEPS.find((seconds) => (max - min) / seconds <= 6) ?? max - min;
  const [from, to] = step < 86400 ? [11, 16] : step < 30 * 86400 ? [5, 10] : [0, 7];
  const show = (time) =>
    isTimed ? format.moment(time).slice(from, to) : `${Math.round(time / 60)}k`;
  const afterBuildTicks = (scale) => {
    scale.ticks = [];
    for (let value = Math.ceil(min / step) * step; value <= max; value += step)
      scale.ticks.push({ value });
  };
  return axis(show, {
    min,
    max,
    afterBuildTicks,
    title: isTimed ? "" : "Records",
    ticks: { maxTicksLimit: 8 },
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

export function timelines(data) {
  const { points } = data;
  if (!points.length)
    return card("Traffic", empty("There was no traffic in this period."), { span: 12 });
  const valuesOf = (pick) =>
    points.map((point) => ({ x: point.start + point.span / 2, y: pick(point) ?? null }));
  const dots = { pointRadius: points.length > 60 ? 1 : 2.5 };
  const plain = (name, pick, tone, more) => line(name, valuesOf(pick), tone, { ...dots, ...more });
  const banded = (name, key, tone) => {
    const edge = { borderWidth: 0, backgroundColor: colour(tone, 0.2) };
    return [
      plain(name, (point) => point.rates[`${key}_rate`], tone),
      line(
        "",
        valuesOf((point) => point.rates[`${key}_interval`]?.[0]),
        tone,
        edge,
      ),
      line(
        "",
        valuesOf((point) => point.rates[`${key}_interval`]?.[1]),
        tone,
        { ...edge, fill: "-1" },
      ),
    ];
  };
  const draw = (title, datasets, y, whenEmpty) => {
    if (datasets[0].data.every((point) => point.y === null)) return card(title, empty(whenEmpty));
    const describe = (point, name) => `${name}: ${y.ticks.callback(point.y)}`;
    const x = timeAxis(points, data.run.clock !== null);
    const legend = datasets.filter((dataset) => dataset.label).length > 1;
    return card(title, chart(title, { datasets, x, y, describe, legend, marks: marksOf(data) }));
  };
  const traffic = [
    plain("Connections", (point) => point.connections, "normal", {
      pointRadius: points.length > 1 ? 0 : 3,
      fill: true,
      backgroundColor: colour("normal", 0.12),
      order: 1,
    }),
    plain("Alerts", (point) => point.alerts, "attack", { pointRadius: points.length > 1 ? 0 : 3 }),
  ];
  const units =
    data.run.clock === null ? ["per 1,000 records", "per 60,000 records"] : ["a minute", "an hour"];
  const [unit, both] = [units[points[0].span === 60 ? 0 : 1], "It needs labels of both classes."];
  const rounded = (value) => String(Number(value.toFixed(4)));
  return [
    draw(`Connections and alerts ${unit}`, traffic, axis(format.count, { min: 0 })),
    draw(
      "False-positive rate",
      banded("FP rate", "fp", "attack"),
      axis(share, { min: 0 }),
      "It needs labels on normal traffic.",
    ),
    draw(
      "True-positive rate",
      banded("TP rate", "tp", "good"),
      axis(share, { min: 0, max: 1 }),
      "It needs labelled attacks.",
    ),
    draw(
      "Lift",
      [plain("Lift", (point) => point.rates.lift, "normal")],
      axis(rounded, { min: 0 }),
      both,
    ),
    draw(
      "AUC",
      [plain("AUC", (point) => point.auc, "normal")],
      axis(rounded, { suggestedMin: 0.9, max: 1 }),
      "It needs a labelled replay with both classes.",
    ),
    draw(
      "Drift",
      [plain("Drift", (point) => point.drift, "violet", { spanGaps: true })],
      axis(share, { min: 0, suggestedMax: 0.1 }),
      "It has not been measured in this period.",
    ),
  ];
}
