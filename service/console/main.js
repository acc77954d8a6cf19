// Loads the current view every second, and draws it. A view exports `load`, `render` and any `keys`.

import { ApiError, get } from "./api.js";
import { applyTheme, frame, noTraffic } from "./frame.js";
import { nothing, render } from "./html.js";
import { offerUpload } from "./upload.js";
import * as model from "./views/model.js";
import * as review from "./views/review.js";
import * as tune from "./views/tune.js";
import * as watch from "./views/watch.js";

const VIEWS = { watch, tune, review, model };
const NAMES = Object.keys(VIEWS);
const INTERVAL = 1000;
const NOTICE_TIMES = { brief: 4000, alarm: 15_000 }; // any other stays until the next

let loaded; // { place, data }
let wake = () => {};
let isWanted = false;
let noticeTimer;

const page = {
  sensors: [],
  chosen: { sensor: new URLSearchParams(location.search).get("sensor") },
  get status() {
    return this.sensors.find(({ sensor }) => sensor === this.chosen.sensor) ?? this.sensors[0];
  },
  get path() {
    return `/sensors/${this.status.sensor}`;
  },
  get period() {
    return this.chosen.period ?? (this.status.live ? "1d" : "run");
  },
  get view() {
    return NAMES.find((name) => name === location.hash.slice(1).split("/")[0]) ?? "watch";
  },
  get section() {
    return location.hash.split("/")[1];
  },

  choose(choices) {
    Object.assign(this.chosen, choices);
    const address = new URL(location);
    if (choices.sensor) address.searchParams.set("sensor", choices.sensor);
    history.replaceState(null, "", address);
    this.refresh();
  },

  // However often this is asked for, one load runs at a time.
  refresh() {
    isWanted = true;
    wake();
  },

  redraw() {
    const data = currentData();
    const content = data
      ? VIEWS[this.view].render(data, this)
      : data === null
        ? noTraffic
        : nothing;
    render(frame(this, NAMES, content), document.body);
  },

  say(text, tone = "brief") {
    this.notice = text && { text, tone };
    clearTimeout(noticeTimer);
    if (text && tone in NOTICE_TIMES)
      noticeTimer = setTimeout(() => this.say(""), NOTICE_TIMES[tone]);
    this.redraw();
  },

  // Says how a change went, and returns whether it worked. `told` is text, or makes it from the answer.
  async act(told, request) {
    try {
      const answer = await request;
      this.say(typeof told === "string" ? told : told(answer));
      return true;
    } catch (error) {
      this.say(error.message, "alarm");
      return false;
    } finally {
      this.refresh();
    }
  },
};

const placeNow = () => `${page.status?.sensor}/${page.view}/${page.section}`;
const currentData = () => (loaded?.place === placeNow() ? loaded.data : undefined);

async function load() {
  try {
    ({ items: page.sensors, trouble: page.notReady } = await get("/sensors"));
    const [place, view] = [placeNow(), VIEWS[page.view]];
    const hasSomething = view.needsRun ? page.status?.run : page.status;
    loaded = { place, data: hasSomething ? await view.load(page) : null };
    [page.failure, page.loadedAt] = [undefined, Date.now() / 1000];
  } catch (error) {
    page.failure = error;
    if (!(error instanceof ApiError)) reportError(error);
  }
  page.redraw();
}

function onKey(event) {
  const isTyping = event.target.matches("input:not([type=range]), select");
  if (isTyping && event.key === "Escape") event.target.blur();
  if (
    isTyping ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    document.querySelector("dialog[open]")
  )
    return;
  const [name, handle] = [NAMES[event.key - 1], VIEWS[page.view].keys?.[event.key.toLowerCase()]];
  if (name) location.hash = name;
  if (handle && currentData()) {
    event.preventDefault();
    // A key that is held down may move through a list, but must not judge all of it.
    if (!event.repeat || "jk".includes(event.key)) handle(currentData(), page);
  }
}

addEventListener("keydown", onKey);
addEventListener("hashchange", () => page.refresh());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  offerUpload(page, event.dataTransfer.files);
});
applyTheme();

for (;;) {
  isWanted = false;
  if (!document.hidden) await load();
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, isWanted ? 0 : INTERVAL);
  });
}
