// All of the console's state that is not in the address. Views read it, and keep none themselves.

import { addressOf, carried, placeOf, tidy } from "./address.js";
import { noteScrolling } from "./scrolling.js";

const BRIEF_MS = 8000;

// What was typed about one incident or connection stays, wherever the user goes meanwhile.
const LASTING_DRAFT = /^(triage|verdict) /;

export const state = {
  place: placeOf(location),

  // From the service. Only loading.js writes these, and it writes none of the others.
  me: null, // who the token is, and its rights
  sensors: [],
  notReady: null,
  damage: [],
  listed: [], // the list's rows, when the selected one was last among them
  shown: null, // { screen, place, data, at }
  failure: null,

  // From the user.
  drafts: {}, // what has been typed, by form
  marked: [], // the incidents that are ticked
  given: [], // verdicts that U takes back, the latest last
  opensAt: 0, // the row at which a list opens: 0, -1 for the last, or null after a change of run
  typing: null, // the field whose text is going into the address, as one step for Back
  dialog: null, // { name, ...what it was opened on }
  busy: new Map(), // actions by key: "sending", then "sent" until the screen shows the result
  notices: [],
  pointedAt: 0, // when the pointer last moved over a table's rows
};

// "draw" after any change; "load" when the service must be asked again.
export const events = new EventTarget();

export function update(changes = {}) {
  Object.assign(state, changes);
  events.dispatchEvent(new Event("draw"));
}

// `afresh` discards any answer that is on its way, since it may be from before a change.
export function reload({ afresh = false } = {}) {
  events.dispatchEvent(new CustomEvent("load", { detail: afresh }));
}

// Changes part of the place. With `replace`, Back skips this step. `more` goes into the state.
export function go(changes, { replace = false, ...more } = {}) {
  const place = tidy({ ...state.place, ...changes });
  history[replace ? "replaceState" : "pushState"](null, "", addressOf(place));
  arrive(place, more);
}

export function arrive(place, more = {}) {
  const differs = (name) => place[name] !== state.place[name];
  const isElsewhere = differs("view") || differs("sensor") || differs("run") || differs("scope");
  const isSettling = !state.place.view || (!state.place.sensor && !differs("view"));
  const left = isElsewhere && !isSettling;
  const lasting = Object.entries(state.drafts).filter(([name]) => LASTING_DRAFT.test(name));
  noteScrolling(addressOf(state.place));
  update({
    place,
    opensAt: 0,
    ...(left && { drafts: Object.fromEntries(lasting), marked: [], given: [], dialog: null }),
    ...more,
  });
  reload();
}

// The address of another view, for the same sensor, run and period.
export const linkTo = (place) => addressOf({ ...carried(state.place), ...place });

// The address of this place, with some changes.
export const linkWith = (changes) => addressOf({ ...state.place, ...changes });

export const isDrill = (run) => run.startsWith("drill");

// What follows from a place: its sensor's status, its run and its period.
export function contextOf(place, sensors) {
  const status = place.sensor
    ? sensors.find(({ sensor }) => sensor === place.sensor)
    : (sensors.find(({ run }) => run && !isDrill(run)) ?? sensors[0]);
  const run = place.run && place.run !== "all" ? place.run : status?.run;
  const period = place.period ?? (status?.live ? "1d" : "run");
  return { place, sensors, status, run, period, path: status && `/sensors/${status.sensor}` };
}

// A "brief" notice fades, and gives way to the next. The others stay until they are dismissed.
export function say(text, tone = "brief") {
  const notice = { text, tone };
  const kept = state.notices.filter((other) => other.tone !== "brief" && other.text !== text);
  update({ notices: [...kept.slice(-3), notice] });
  if (tone === "brief") setTimeout(() => dismiss(notice), BRIEF_MS);
  return notice;
}

export function dismiss(notice) {
  update({ notices: state.notices.filter((other) => other !== notice) });
}
