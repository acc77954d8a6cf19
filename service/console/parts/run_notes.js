// What a run says of its input: a cut-off file, labels that matched nothing, one-sided traffic.

import { html, nothing } from "../html.js";
import { warning } from "./widgets.js";

export const runWarnings = ({ sensor, warnings }, namesSensor = false) =>
  warnings.map((text) => warning(namesSensor ? `${sensor}: ${text}` : text));

// What its feed can show, and what of the feed was not used.
export const feedNote = ({ counts, passed_over }) => {
  const parts = [
    counts.shows.length ? `Kinds of event in this feed: ${counts.shows.join(", ")}.` : "",
    passed_over ? `Passed over ${passed_over}.` : "",
  ].filter(Boolean);
  return parts.length ? html`<p class="muted">${parts.join(" ")}</p>` : nothing;
};
