// The two charts along which a threshold can be dragged.

import * as format from "../format.js";
import { axis, chart, colour, line } from "./chart.js";
import { onRoc, roc, rocPoints } from "./curves.js";

const BAR_WIDTH = 0.02;

export function draggableHistogram(scores, { scope, inForce, proposed, propose }) {
  const bars = (label, counts, tone) => ({
    type: "bar",
    label,
    data: counts.map((y, at) => ({ x: scores.bars[at] + BAR_WIDTH / 2, y: y || null })),
    backgroundColor: colour(tone, 0.7),
    grouped: false,
    barPercentage: 0.9,
    categoryPercentage: 1,
  });
  const what = scope === "findings" ? "Findings" : "Connections";
  const isSplit = scope !== "findings" && scores.normal && scores.attacks;
  const power = (value) => (Number.isInteger(Math.log10(value)) ? format.count(value) : null);
  const pointedAt = ({ x }, scales) => Math.min(Math.max(scales.x.getValueForPixel(x), 0), 0.999);
  return chart("Scores; drag to choose a threshold", {
    datasets: isSplit
      ? [bars("Attacks", scores.attacks, "attack"), bars("Normal", scores.normal, "normal")]
      : [bars(what, scores.connections, "normal")],
    x: axis(format.threshold, {
      min: 0,
      max: 1,
      offset: false,
      title: "Probability of attack",
      grid: { display: false },
      ticks: { maxTicksLimit: 11 },
    }),
    y: axis(power, {
      type: "logarithmic",
      min: 0.5,
      suggestedMax: 10,
      title: `${what}, log scale`,
      ticks: { maxTicksLimit: 99, autoSkip: false },
    }),
    marks: [
      { x: inForce, tone: "muted", text: "in force", isFaint: true },
      { x: proposed, tone: "amber", text: format.threshold(proposed) },
    ],
    legend: isSplit,
    drag: (pointer, scales) => propose(Number(pointedAt(pointer, scales).toFixed(3))),
  });
}

export function draggableRoc(curves, preview, propose) {
  const spec = roc([{ name: "", curves, tone: "normal" }]);
  const ratesAt = (side) => preview.hosts?.[side] ?? preview[side].rates;
  const dot = (name, rates, tone, pointRadius) =>
    line(name, [onRoc(rates.fp_rate, rates.tp_rate)], tone, {
      pointRadius,
      pointHoverRadius: pointRadius,
      clip: false,
      order: -1,
    });
  spec.datasets.unshift(
    dot("In force", ratesAt("current"), "muted", 4),
    dot("Proposed", ratesAt("proposed"), "amber", 8),
  );
  const drag = (pointer, { x, y }) => {
    const distance = (p) =>
      Math.hypot(x.getPixelForValue(p.x) - pointer.x, y.getPixelForValue(p.y) - pointer.y);
    propose(rocPoints(curves).reduce((a, b) => (distance(b) < distance(a) ? b : a)).threshold);
  };
  return chart("ROC curve; drag to choose a threshold", { ...spec, legend: true, drag });
}
