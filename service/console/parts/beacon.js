// A channel's latest calls: when they came, and how their gaps and sizes are spread.
// A beacon shows as a level band and two narrow peaks; a person's traffic as a scatter.

import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { axis, chart, colour, line, timeAxis } from "./chart.js";

const FEWEST_CALLS = 6;
const BINS = 25;
const LONG_STEPS_S = [1200, 1800, 3600, 7200, 14400, 43200, 86400];

const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))];

// Scales start at 0, so that a small jitter looks small. A few long pauses do not set them.
const scaleEnd = (values) => Math.max(2 * quantile(values, 0.5), 1.2 * quantile(values, 0.9)) || 1;

// Long times are round in minutes and hours. Chart.js finds round numbers for all else.
function ticksTo(max, show) {
  const isLong = show === format.duration && max > LONG_STEPS_S[0];
  const stepSize = isLong ? LONG_STEPS_S.find((step) => max / step <= 4) : undefined;
  return { stepSize, maxTicksLimit: isLong ? 6 : 4, includeBounds: false };
}

function spread(title, values, show, tone) {
  const max = scaleEnd(values);
  const width = max / BINS;
  const bars = Array.from({ length: BINS }, (_, at) => ({ x: (at + 0.5) * width, y: 0 }));
  for (const value of values) bars[Math.min(Math.floor(value / width), BINS - 1)].y += 1;
  const range = (x) =>
    x > max - width
      ? `${show(x - width / 2)} or more`
      : `${show(x - width / 2)} to ${show(x + width / 2)}`;
  const spec = {
    datasets: [
      {
        type: "bar",
        label: title,
        data: bars,
        backgroundColor: colour(tone),
        barPercentage: 1,
        categoryPercentage: 0.9,
      },
    ],
    x: axis(show, {
      min: 0,
      max,
      offset: false,
      grid: { display: false },
      ticks: ticksTo(max, show),
    }),
    y: axis(format.count, { min: 0, ticks: { maxTicksLimit: 3, precision: 0 } }),
    describe: ({ x, y }) => `${range(x)}: ${format.plural(y, "call")}`,
  };
  const [low, middle, high] = [0.1, 0.5, 0.9].map((share) => show(quantile(values, share)));
  const most = low === high ? "8 in 10 the same" : `8 in 10 from ${low} to ${high}`;
  return html`
    <figure>
      <figcaption>${title}: <strong>${middle}</strong> <small>${most}</small></figcaption>
      ${chart(`Spread of ${title.toLowerCase()}`, spec)}
    </figure>`;
}

function overTime(starts, gaps, sizes) {
  const max = scaleEnd(gaps);
  const calls = gaps.map((gap, at) => ({
    x: starts[at + 1],
    y: Math.min(gap, max),
    gap,
    size: sizes[at + 1],
  }));
  const dots = {
    showLine: false,
    pointRadius: calls.map(({ gap }) => (gap > max ? 4 : 2)),
    pointStyle: calls.map(({ gap }) => (gap > max ? "triangle" : "circle")),
  };
  const spec = {
    datasets: [line("Call", calls, "attack", dots)],
    x: timeAxis(starts[1], starts.at(-1)),
    y: axis(format.duration, { min: 0, max, ticks: ticksTo(max, format.duration) }),
    describe: ({ x, gap, size }) =>
      `${format.moment(x)}: after ${format.duration(gap)}, ${format.bytes(size)}`,
  };
  const longer = gaps.some((gap) => gap > max) ? "; ▲ is a longer one" : "";
  return html`
    <figure class="whole">
      <figcaption>Its last ${format.plural(starts.length, "call")} <small>each at the height of the gap before it${longer}</small></figcaption>
      ${chart("Calls over time", spec)}
    </figure>`;
}

export function beacon({ starts = [], sizes = [] } = {}) {
  if (starts.length < FEWEST_CALLS) return nothing;
  const gaps = starts.slice(1).map((start, at) => start - starts[at]);
  return html`
    <div class="beacon">
      ${overTime(starts, gaps, sizes)}
      ${spread("Gaps", gaps, format.duration, "attack")}
      ${sizes.some(Boolean) ? spread("Sizes", sizes, format.bytes, "normal") : nothing}
    </div>`;
}
