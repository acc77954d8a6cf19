// A figure that is null is unknown, and is never shown as 0.

const known = (show) => (value) => (value == null ? "unknown" : show(value));

export const count = known((value) => Math.round(value).toLocaleString("en"));
export const decimal = (digits) => known((value) => value.toFixed(digits));
export const threshold = known((value) => String(Number(value.toFixed(5))));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const percent = known((share) => {
  const distance = Math.min(share, 1 - share);
  const digits = distance === 0 ? 0 : distance < 0.0001 ? 4 : distance < 0.01 ? 2 : 1;
  return `${(100 * share).toFixed(digits)}%`;
});

export const interval = (bounds) => (bounds ? bounds.map(percent).join(" to ") : "");

const iso = (seconds) => new Date(seconds * 1000).toISOString();
export const moment = (seconds) =>
  seconds == null ? "" : iso(seconds).slice(0, 19).replace("T", " ");
export const timeOfDay = (seconds) => (seconds == null ? "" : iso(seconds).slice(11, 19));

export function endpoint(address, port) {
  if (!address) return "no address";
  const host = address.includes(":") ? `[${address}]` : address;
  return port == null ? address : `${host}:${port}`;
}

export function policy({ goal, target, miss_price, false_alarm_price, floor, ceiling }) {
  const goals = {
    fp_rate: () => `a false-positive rate of ${percent(target)}`,
    incidents_an_hour: () => `${target} incidents an hour`,
    least_cost: () => `least cost, at ${miss_price} a miss and ${false_alarm_price} a false alarm`,
  };
  return `${goals[goal]()}, between ${floor} and ${ceiling}`;
}
