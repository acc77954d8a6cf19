// The first screen: Watch if there are labels to measure against, and otherwise Hosts.

import { get } from "../api.js";
import { nothing } from "../html.js";

export async function load({ status, path }) {
  const runs = status.run ? (await get(`${path}/runs`, { limit: 1 })).items : [];
  return { hasLabels: Boolean(runs[0]?.run.figures) };
}

export const settle = ({ hasLabels }, { place }) => ({
  view: hasLabels ? "watch" : "hosts",
  site: hasLabels ? null : place.sensor,
  item: null,
});

export const render = () => nothing;
