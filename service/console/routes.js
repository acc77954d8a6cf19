// Which module shows which place.
//
// A view exports `load(context)` and `render(data, context)`, and may export:
//   needs      "sensor" or "run", if it is about one
//   isList     its `item` is the selected row
//   idsOf      returns the ids of its data's rows, if keys move through them
//   isOneItem  its `item` is what it is about
//   intervalMs how long it waits between loads, if its answers are costly
//   settle     returns what its data implies about the place
//   keys       handlers for keys that are not a button's

import * as losses from "./dialogs/losses.js";
import * as suppression from "./dialogs/suppression.js";
import * as upload from "./dialogs/upload.js";
import * as connections from "./views/connections.js";
import * as detections from "./views/detections.js";
import * as first from "./views/first.js";
import * as host from "./views/host.js";
import * as hosts from "./views/hosts.js";
import * as incidents from "./views/incidents.js";
import * as intrusions from "./views/intrusions.js";
import * as model from "./views/model.js";
import * as rules from "./views/rules.js";
import * as search from "./views/search.js";
import * as tune from "./views/tune.js";
import * as verdicts from "./views/verdicts.js";
import * as watch from "./views/watch.js";

const VIEWS = new Map(
  Object.entries({
    intrusions,
    hosts,
    watch,
    tune,
    incidents,
    queue: connections,
    "near-misses": connections,
    verdicts,
    rules,
    detections,
    model,
    search,
  }),
);

export const DIALOGS = { losses, suppression, upload };

export const viewAt = ({ view, item }) =>
  view === "hosts" && item ? host : (VIEWS.get(view) ?? first);
