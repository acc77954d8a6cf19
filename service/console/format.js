// Values as text. A figure that is null is unknown, and is never shown as 0.

const known = (show) => (value) => (value == null ? "unknown" : show(value));

export const count = known((value) => Math.round(value).toLocaleString("en"));
export const decimal = (digits) => known((value) => value.toFixed(digits));
export const threshold = known((value) => String(Number(value.toFixed(5))));
export const thresholds = (bounds) => [...new Set(bounds.map(threshold))].join(" to ");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const capitalised = (text) => text.replace(/^./, (letter) => letter.toUpperCase());

// The service fills this in, before anything is shown.
export const activityWords = new Map();
export const activity = (name) => activityWords.get(name) ?? words(name);

export const sentence = (text) =>
  text
    .replace(/^[a-z]+(?=[ ,])/, (word) => word[0].toUpperCase() + word.slice(1))
    .replace(/\.?$/, ".");

export const percent = known((share) => {
  const distance = Math.min(share, 1 - share);
  const digits = distance === 0 ? 0 : distance < 0.0001 ? 4 : distance < 0.01 ? 2 : 1;
  return `${(100 * share).toFixed(digits)}%`;
});

export const interval = (bounds, show = percent) => (bounds ? bounds.map(show).join(" to ") : "");

const inUnits = (units) =>
  known((value) => {
    const [name, size] = units.findLast(([, size, from = size]) => value >= from) ?? units[0];
    return `${Number((value / size).toPrecision(3))} ${name}`;
  });

export const bytes = inUnits(["B", "kB", "MB", "GB", "TB"].map((name, at) => [name, 1000 ** at]));
export const duration = inUnits([
  ["s", 1],
  ["min", 60, 1000],
  ["h", 3600, 7200],
  ["days", 86400, 172800],
]);

// Bytes of one direction. `oneSided` counts the connections of which one was not captured.
export const carried = (value, oneSided) => (value || !oneSided ? bytes(value) : "not captured");

export const moment = (seconds) =>
  seconds == null ? "" : new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");

// The second date is left out if it is the same.
export function span(first, last) {
  const [from, to] = [moment(first), moment(last)];
  if (from === to) return from;
  return `${from} to ${from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to}`;
}

export function endpoint(address, port) {
  if (!address) return "no address";
  const host = address.includes(":") ? `[${address}]` : address;
  return port == null ? address : `${host}:${port}`;
}

export function policy({ goal, target, miss_price, false_alarm_price, floor, ceiling }) {
  const goals = {
    fp_rate: () => `a false-positive rate of ${percent(target)}`,
    incidents_an_hour: () => `a budget of ${threshold(target)} an hour for incidents above low`,
    false_incidents_a_day: () =>
      `a budget of ${threshold(target)} a day for false incidents above low`,
    least_cost: () => `least cost, at ${miss_price} a miss and ${false_alarm_price} a false alarm`,
  };
  return `${goals[goal]()}, between ${threshold(floor)} and ${threshold(ceiling)}`;
}
