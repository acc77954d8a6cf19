// <fg-chart .spec=${...}>: a Chart.js chart that is updated in place, in the page's colours.

import * as format from "../format.js";
import { html } from "../html.js";

// Canvas cannot read `light-dark()`, so the browser resolves it on an element first.
export function colour(name, opacity = 1) {
  const probe = document.head;
  probe.style.color = `var(--${name})`;
  return getComputedStyle(probe).color.replace("rgb(", "rgba(").replace(")", `, ${opacity})`);
}

export const chart = (label, spec) =>
  html`<fg-chart role="img" aria-label=${label} .spec=${spec}></fg-chart>`;

export const line = (label, data, tone, more = {}) => ({
  type: "line",
  label,
  data,
  borderColor: colour(tone),
  backgroundColor: colour(tone),
  borderWidth: 2,
  pointRadius: 0,
  clip: 8,
  ...more,
});

export const axis = (show, { title, ticks, ...more } = {}) => ({
  type: "linear",
  title: { display: Boolean(title), text: title, color: colour("muted") },
  grid: { color: colour("line", 0.6) },
  border: { display: false },
  ticks: { color: colour("muted"), maxTicksLimit: 6, maxRotation: 0, callback: show, ...ticks },
  ...more,
});

const DAY_S = 86400;
const TIME_STEPS_S = [1, 5, 15, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 43200].concat(
  [1, 2, 7, 30, 365].map((days) => days * DAY_S),
);

// Ticks are at round times in UTC. The first has its date beneath it, and so has each new day's.
export function timeAxis(min, max) {
  const afterBuildTicks = (scale) => {
    const most = Math.max(Math.floor(scale.chart.width / 80), 3);
    const step = TIME_STEPS_S.find((seconds) => (max - min) / seconds <= most) ?? max - min;
    scale.ticks = [];
    for (let value = Math.ceil(min / step) * step; value <= max; value += step)
      scale.ticks.push({ value, step });
  };
  const show = (value, at, ticks) => {
    const [date, time] = format.moment(value).split(" ");
    if (ticks[at].step >= DAY_S) return date;
    const clock = time.slice(0, ticks[at].step < 60 ? 8 : 5);
    return at && format.moment(ticks[at - 1].value).startsWith(date) ? clock : [clock, date];
  };
  return axis(show, {
    min,
    max,
    offset: false,
    afterBuildTicks,
    ticks: { maxTicksLimit: 99, autoSkip: false },
  });
}

// Draws `spec.marks`: a line at each { x, tone, text }, or a notch if it `isMinor`.
const marks = {
  id: "marks",
  afterDatasetsDraw({ ctx, chartArea: area, scales, canvas }) {
    for (const { x, tone, text, isMinor, isFaint } of canvas.parentElement?.marks ?? []) {
      const at = scales.x.getPixelForValue(x);
      if (at < area.left - 1 || at > area.right + 1) continue;
      ctx.save();
      ctx.strokeStyle = ctx.fillStyle = colour(tone);
      ctx.lineWidth = isFaint ? 1 : 2;
      ctx.setLineDash(isFaint ? [4, 3] : []);
      ctx.stroke(new Path2D(`M${at} ${area.bottom} V${isMinor ? area.bottom - 8 : area.top}`));
      ctx.font = `${Chart.defaults.font.size}px ${Chart.defaults.font.family}`;
      ctx.textAlign = at > area.right - 90 ? "right" : "left";
      const indent = ctx.textAlign === "left" ? 5 : -5;
      if (text)
        ctx.fillText(text, at + indent, area.top + Chart.defaults.font.size * (isFaint ? 1 : 2.3));
      ctx.restore();
    }
  },
};

class ChartElement extends HTMLElement {
  #chart;
  #spec;
  #drawn; // the spec as text, so that an unchanged chart is left alone

  set spec(spec) {
    this.#spec = spec;
    this.marks = spec.marks;
    this.classList.toggle("draggable", Boolean(spec.drag));
    if (this.isConnected) this.#draw();
  }

  connectedCallback() {
    this.onpointerdown = (event) => {
      this.setPointerCapture(event.pointerId);
      this.#drag(event);
    };
    this.onpointermove = (event) => this.hasPointerCapture(event.pointerId) && this.#drag(event);
    this.#draw();
  }

  disconnectedCallback() {
    this.#chart?.destroy();
    this.#chart = undefined;
    this.replaceChildren();
  }

  #drag({ clientX, clientY }) {
    const { left, top } = this.#chart.canvas.getBoundingClientRect();
    this.#spec.drag?.({ x: clientX - left, y: clientY - top }, this.#chart.scales);
  }

  #draw() {
    const { datasets, x, y, describe, legend = false, drag } = this.#spec;
    const text = JSON.stringify(this.#spec);
    if (this.#chart && text === this.#drawn) return;
    this.#drawn = text;
    const { fontFamily, fontSize } = getComputedStyle(document.body);
    Object.assign(Chart.defaults.font, {
      family: fontFamily,
      size: 0.82 * Number.parseFloat(fontSize),
    });
    const labels = {
      color: colour("muted"),
      boxWidth: 12,
      boxHeight: 3,
      filter: (item) => item.text,
    };
    const options = {
      animation: false,
      maintainAspectRatio: false,
      parsing: false,
      interaction: { mode: "nearest", intersect: false },
      scales: { x, y },
      plugins: {
        legend: { display: legend, position: "bottom", labels, onClick: null },
        tooltip: {
          enabled: !drag,
          filter: (item) => item.dataset.label,
          callbacks: { title: () => "", label: ({ raw, dataset }) => describe(raw, dataset.label) },
        },
      },
    };
    if (!this.#chart) {
      const canvas = this.appendChild(document.createElement("canvas"));
      this.#chart = new Chart(canvas, { type: "line", options, plugins: [marks] });
    }
    Object.assign(this.#chart, { options, data: { datasets } });
    this.#chart.update();
  }
}

customElements.define("fg-chart", ChartElement);
