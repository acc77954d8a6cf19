// Asks the service for what the place shows: at once when it changes, and then every second.
// An answer that comes late, for a screen that was left or from before a change, is dropped.

import { ApiError, get } from "./api.js";
import { activityWords } from "./format.js";
import { DIALOGS, viewAt } from "./routes.js";
import { contextOf, events, go, reload, say, state, update } from "./store.js";

const INTERVAL_MS = 1000;
const AIMING_MS = 1500; // rows hold still for so long after the pointer has moved over them

let current; // the load whose answer is awaited: { screen, isOutdated }
let timer;

// Data is shown only on the screen that it was loaded for.
export function screenOf({ place, status, run }) {
  const view = viewAt(place);
  return JSON.stringify([
    place.view,
    view.isOneItem && place.item,
    status?.sensor ?? place.sensor,
    run,
    place.scope,
  ]);
}

// Why a view has nothing to load, if so.
export function lackOf({ place, sensors, status, run }) {
  const { needs } = viewAt(place);
  if (!sensors.length && !place.sensor) return "traffic";
  if ((needs || place.sensor) && !status) return "sensor";
  return needs === "run" && !run ? "traffic" : null;
}

async function introduced() {
  const [me, words] = await Promise.all([get("/whoami"), get("/activities")]);
  for (const pair of Object.entries(words)) activityWords.set(...pair);
  return me;
}

async function fetched(place, isAwaited) {
  const [listed, me] = await Promise.all([get("/sensors"), state.me ?? introduced()]);
  if (!isAwaited()) return {};
  const context = contextOf(place, listed.items);
  const found = {
    me,
    sensors: listed.items,
    notReady: listed.trouble,
    damage: listed.damage,
    failure: null,
  };
  const shown = { screen: screenOf(context), place, at: Date.now() / 1000 };
  if (lackOf(context)) return { ...found, shown };
  try {
    const dialog = state.dialog && DIALOGS[state.dialog.name];
    [shown.data, shown.dialog] = await Promise.all([viewAt(place).load(context), dialog?.load?.()]);
  } catch (error) {
    if (![400, 404, 422].includes(error.status)) throw error;
    shown.refusal = error.message;
  }
  return { ...found, shown };
}

async function load(isRoutine) {
  clearTimeout(timer);
  const { place } = state;
  const mine = { screen: screenOf(contextOf(place, state.sensors)) };
  const sent = [...state.busy.keys()].filter((key) => state.busy.get(key) === "sent");
  current = mine;
  const answer = await fetched(place, () => current === mine).catch((failure) => {
    if (!(failure instanceof ApiError)) reportError(failure);
    return { failure };
  });
  if (current !== mine) return;
  current = undefined;
  timer = setTimeout(tick, (!answer.failure && viewAt(place).intervalMs) || INTERVAL_MS);
  if (!isRoutine || Date.now() - state.pointedAt > AIMING_MS) {
    for (const key of sent) if (state.busy.get(key) === "sent") state.busy.delete(key);
    show(answer, place);
  }
  if (mine.isOutdated && !current) load(false);
}

function show(answer, place) {
  const before = contextOf(state.place, state.sensors);
  const after = contextOf(state.place, answer.sensors ?? state.sensors);
  Object.assign(state, answer);
  if (before.run && after.run !== before.run && viewAt(place).isList && place.run !== "all")
    leaveRun();
  else if (place === state.place && answer.shown?.data) settle(after, answer.shown.data);
  update();
}

// Nothing is selected in the new run, so that a key meant for the old one lands nowhere.
function leaveRun() {
  go({ item: null, page: null }, { replace: true, opensAt: null, marked: [], given: [] });
  say("A new run has begun, and is now shown.");
}

// What was only implied, such as the sensor or the first row, goes into the address.
function settle(context, data) {
  const view = viewAt(context.place);
  const implied = {
    ...(view.needs && { sensor: context.status.sensor }),
    ...view.settle?.(data, context),
  };
  if (Object.entries(implied).some(([name, value]) => (value ?? undefined) !== state.place[name]))
    go(implied, { replace: true });
  const ids = view.idsOf?.(data) ?? [];
  if (ids.includes(state.place.item)) state.listed = ids;
}

function tick() {
  if (document.hidden) timer = setTimeout(tick, INTERVAL_MS);
  else load(true);
}

export function startLoading() {
  events.addEventListener("load", ({ detail: afresh }) => {
    const isSameScreen = current?.screen === screenOf(contextOf(state.place, state.sensors));
    if (isSameScreen && !afresh) current.isOutdated = true;
    else load(false);
  });
  reload();
}
