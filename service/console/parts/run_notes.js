// What a run says of its input: a cut-off file, labels that matched nothing, one-sided traffic.

import { warning } from "./widgets.js";

export const runWarnings = ({ sensor, warnings }, namesSensor = false) =>
  warnings.map((text) => warning(namesSensor ? `${sensor}: ${text}` : text));
