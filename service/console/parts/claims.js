// What the traffic says of a host, each with the protocol that said it and when.

import * as format from "../format.js";
import { html } from "../html.js";
import { commas } from "./widgets.js";

const claim = ({ kind, value, basis, last_seen }) =>
  html`${kind === "role" ? format.words(value) : value} <span class="muted">by ${basis}, ${format.moment(last_seen).slice(0, 16)}</span>`;

export const claims = (list) => commas(list.map(claim));
