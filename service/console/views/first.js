// The first screen: Intrusions if there are any. Or else Watch if there are labels to measure
// against, and otherwise Hosts.

import { get } from "../api.js";
import { nothing } from "../html.js";

export async function load({ place, status, path }) {
  const [intrusions, runs] = await Promise.all([
    get("/intrusions", { sensor: place.sensor, limit: 1 }),
    status.run ? get(`${path}/runs`, { limit: 1 }) : { items: [] },
  ]);
  // The demo's is only moments away.
  if (intrusions.total || new URLSearchParams(location.search).has("tour"))
    return { view: "intrusions" };
  return { view: runs.items[0]?.run.figures ? "watch" : "hosts" };
}

export const settle = ({ view }, { place }) => ({
  view,
  site: view === "watch" ? null : place.sensor,
  item: null,
});

export const render = () => nothing;
