// ROC and lift charts. Each series is { name, curves, tone }, with curves as the API gives them.

import * as format from "../format.js";
import { axis, line } from "./chart.js";

const LEAST_RATE = 0.0001; // a log scale has no 0, so smaller rates are drawn here

const pointsOf = (curves, x, y) =>
  curves.threshold.map((threshold, at) => ({ x: curves[x][at], y: curves[y][at], threshold }));

export const onRoc = (fp_rate, tp_rate) => ({
  x: Math.max(fp_rate, LEAST_RATE),
  y: tp_rate,
  fp_rate,
});

export const rocPoints = (curves) =>
  pointsOf(curves, "fp_rate", "tp_rate").map((point) => ({ ...point, ...onRoc(point.x, point.y) }));

// A curve of hosts may be a single point, which a line alone would not show.
const weight = (at, { threshold }) => ({
  borderWidth: at ? 1.5 : 3,
  order: at,
  ...(!at && threshold.length < 20 && { pointRadius: 3, clip: false }),
});
const guide = { borderWidth: 1, borderDash: [4, 4], order: 99 };

export function roc(series) {
  const chance = Array.from({ length: 41 }, (_, at) => 10 ** (at / 10 - 4)).map((rate) =>
    onRoc(rate, rate),
  );
  return {
    datasets: [
      ...series.map(({ name, curves, tone }, at) =>
        line(name, rocPoints(curves), tone, weight(at, curves)),
      ),
      line("", chance, "muted", guide),
    ],
    x: axis((rate) => `${rate === LEAST_RATE ? "≤" : ""}${Number((100 * rate).toFixed(2))}%`, {
      type: "logarithmic",
      min: LEAST_RATE,
      max: 1,
      title: "False-positive rate, log scale",
      afterBuildTicks: (scale) => {
        scale.ticks = [LEAST_RATE, 0.001, 0.01, 0.1, 1].map((value) => ({ value }));
      },
    }),
    y: axis((rate) => `${Math.round(100 * rate)}%`, {
      min: 0,
      max: 1,
      title: "True-positive rate",
    }),
    describe: ({ threshold, y, fp_rate }, name) =>
      `${name} at ${format.threshold(threshold)}: TP ${format.percent(y)}, FP ${format.percent(fp_rate)}`,
    legend: series.length > 1,
  };
}

export function lift(series, what = "connections alerting") {
  const lines = series.map(({ name, curves, tone }, at) =>
    line(name, pointsOf(curves, "alert_share", "lift"), tone, weight(at, curves)),
  );
  const chance = [0, 1].map((x) => ({ x, y: 1 }));
  return {
    datasets: [...lines, line("", chance, "muted", guide)],
    x: axis((share) => `${Math.round(100 * share)}%`, {
      min: 0,
      max: 1,
      title: `Share of ${what}`,
    }),
    y: axis(String, { min: 0, title: "Lift" }),
    describe: ({ threshold, y }, name) =>
      `${name} at ${format.threshold(threshold)}: lift ${y.toFixed(2)}`,
    legend: series.length > 1,
  };
}
