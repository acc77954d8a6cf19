// Try a threshold before applying it, set a policy, and undo.

import { get, send } from "../api.js";
import { axis, chart, colour, line } from "../chart.js";
import { onRoc, roc, rocPoints } from "../curves.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import {
  card,
  empty,
  field,
  labelAdvice,
  lifetimes,
  periodChoice,
  submitted,
  table,
} from "../widgets.js";
import { policyForm } from "./policy.js";

const proposals = new Map(); // by sensor
const prices = { miss_price: 10, false_alarm_price: 1 };

const proposedFor = ({ status }) => proposals.get(status.sensor) ?? status.threshold;

function propose(page, value) {
  proposals.set(page.status.sensor, Math.min(Math.max(value, 0), 1));
  page.redraw();
  page.refresh();
}

export async function load(page) {
  const { path, period, status } = page;
  const [changes, preview, scores] = await Promise.all([
    get(`${path}/changes`, { subject: "threshold", limit: 50 }),
    status.run && get(`${path}/preview`, { threshold: proposedFor(page), period, ...prices }),
    status.run && get(`${path}/scores`, { period }),
  ]);
  return { changes: changes.items, preview, scores };
}

function histogram(scores, page) {
  const bars = (label, counts, tone) => ({
    type: "bar",
    label,
    data: counts.map((y, at) => ({ x: scores.bars[at] + 0.01, y: y || null })),
    backgroundColor: colour(tone, 0.7),
    grouped: false,
    barPercentage: 0.9,
    categoryPercentage: 1,
  });
  const isSplit = scores.normal && scores.attacks;
  const proposed = proposedFor(page);
  const power = (value) => (Number.isInteger(Math.log10(value)) ? format.count(value) : null);
  return chart("Scores; drag to choose a threshold", {
    datasets: isSplit
      ? [bars("Attacks", scores.attacks, "attack"), bars("Normal", scores.normal, "normal")]
      : [bars("Connections", scores.connections, "normal")],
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
      title: "Connections, log scale",
      ticks: { maxTicksLimit: 99, autoSkip: false },
    }),
    marks: [
      { x: page.status.threshold, tone: "muted", text: "in force", isFaint: true },
      { x: proposed, tone: "amber", text: format.threshold(proposed) },
    ],
    legend: true,
    drag: ({ x }, scales) => propose(page, Number(scales.x.getValueForPixel(x).toFixed(3))),
  });
}

function draggableRoc({ scores, preview }, page) {
  if (!scores.curves) return empty("The ROC curve needs labels of both classes.");
  const spec = roc([{ name: "", curves: scores.curves, tone: "normal" }]);
  const dot = (name, { rates }, tone, pointRadius) =>
    line(name, [onRoc(rates.fp_rate, rates.tp_rate)], tone, {
      pointRadius,
      pointHoverRadius: pointRadius,
      clip: false,
      order: -1,
    });
  spec.datasets.unshift(
    dot("In force", preview.current, "muted", 4),
    dot("Proposed", preview.proposed, "amber", 8),
  );
  const drag = (pointer, { x, y }) => {
    const distance = (p) =>
      Math.hypot(x.getPixelForValue(p.x) - pointer.x, y.getPixelForValue(p.y) - pointer.y);
    const nearest = rocPoints(scores.curves).reduce((a, b) => (distance(b) < distance(a) ? b : a));
    propose(page, nearest.threshold);
  };
  return chart("ROC curve; drag to choose a threshold", { ...spec, legend: true, drag });
}

// Name, how to find it, how to show it, and whether more is better.
const FIGURES = [
  ["Attacks caught", (o) => o.rates.tp, format.count, true],
  ["Attacks missed", (o) => o.rates.fn, format.count, false],
  ["False alarms", (o) => o.rates.fp, format.count, false],
  ["False-positive rate", (o) => o.rates.fp_rate, format.percent, false],
  ["Alerts", (o) => o.alerts, format.count],
  ["Incidents an hour, about", (o) => o.incidents_an_hour, format.decimal(1)],
  ["Precision", (o) => o.rates.precision, format.percent, true],
  ["Lift", (o) => o.rates.lift, format.decimal(2), true],
  ["Cost", (o) => o.cost, format.count, false],
];

function comparison({ current, proposed }) {
  const verdictOn = ([, pick, show, isMoreBetter]) => {
    const [before, after] = [pick(current), pick(proposed)];
    if (before == null || after == null || before === after) return show(after);
    const tone =
      isMoreBetter === undefined ? "" : after > before === isMoreBetter ? "good" : "attack";
    return html`<strong class=${tone}>${show(after)} ${after > before ? "▲" : "▼"}</strong>`;
  };
  const columns = {
    "": ([name]) => name,
    [`#In force, ${format.threshold(current.threshold)}`]: ([, pick, show]) => show(pick(current)),
    [`#Proposed, ${format.threshold(proposed.threshold)}`]: verdictOn,
  };
  return table(columns, FIGURES);
}

function priceFields(page) {
  const input = (name) => html`
    <input type="number" min="0.001" step="any" .value=${String(prices[name])} @change=${({
      target,
    }) => {
      if (target.reportValidity() && target.value) prices[name] = target.valueAsNumber;
      page.refresh();
    }} />`;
  return html`
    <div class="row">
      ${field("Price of a miss", input("miss_price"))}
      ${field("Price of a false alarm", input("false_alarm_price"))}
    </div>`;
}

function applyForm(page) {
  const proposed = proposedFor(page);
  const typed = ({ target }) => target.value && propose(page, target.valueAsNumber);
  const apply = async ({ reason, lifetime }, form) => {
    const body = { threshold: proposedFor(page), reason, for_seconds: Number(lifetime) || null };
    if (
      await page.act(
        `The threshold is now ${body.threshold}`,
        send("PUT", `${page.path}/threshold`, body),
      )
    ) {
      proposals.delete(page.status.sensor);
      form.reset();
      page.refresh();
    }
  };
  return html`
    <div class="row">
      <input class="grow" type="range" aria-label="Proposed threshold" min="0" max="1" step="0.005" .value=${String(proposed)} @input=${typed} />
      <input type="number" aria-label="Proposed threshold, exactly" min="0" max="1" step="any" .value=${String(proposed)} @change=${typed} />
    </div>
    <form class="row" @submit=${submitted(apply)}>
      <div class="grow">${field("Why", html`<input name="reason" maxlength="500" />`)}</div>
      ${field("Lasts", lifetimes)}
      <button class="primary" ?disabled=${proposed === page.status.threshold && !page.status.policy}>
        Apply ${format.threshold(proposed)}
      </button>
    </form>`;
}

function history(changes, page) {
  const undo = (change) =>
    page.act("Undone", send("POST", `${page.path}/threshold/undo`, { change: change.id }));
  const columns = {
    "When, UTC": (c) => format.moment(c.time),
    Who: (c) => c.who,
    What: (c) =>
      `${c.action}${c.expires && c.action !== "step" ? `, until ${format.moment(c.expires)}` : ""}`,
    Threshold: (c) => `${format.threshold(c.before)} → ${format.threshold(c.threshold)}`,
    Why: (c) => c.reason,
  };
  const aside = page.status.undoes
    ? html`<button @click=${() => undo({ id: page.status.undoes })}>Undo</button>`
    : nothing;
  const selected = (change) => change.id === page.status.undoes;
  const body = table(columns, changes, {
    selected,
    whenEmpty: "The threshold has never been changed.",
  });
  return card("History", body, { span: 8, aside });
}

export function render(data, page) {
  const { preview, scores } = data;
  const withTraffic = (draw) =>
    preview?.current.connections ? draw() : empty("There is no traffic to try it on.");
  const scored = html`${withTraffic(() => histogram(scores, page))}${applyForm(page)}`;
  const outlook = withTraffic(() => html`${comparison(preview)}${priceFields(page)}`);
  return html`
    ${preview ? labelAdvice(preview.current.rates) : nothing}
    <div class="grid tall">
      ${card("Drag the threshold", scored, { span: 5 })}
      ${card(
        "Or along the ROC curve",
        withTraffic(() => draggableRoc(data, page)),
        { span: 3 },
      )}
      ${card("What it would have done", outlook, { aside: periodChoice(page) })}
      ${history(data.changes, page)}
      ${card("Policy", policyForm(page, prices))}
    </div>`;
}
