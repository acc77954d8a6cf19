// The console. Start here, then read store.js, loading.js and routes.js.
//
// What is on screen follows from the address and one store. Loading writes only what came from
// the service, so it never overwrites what the user is doing.

import { addressOf, placeOf } from "./address.js";
import { takeTokenFromLink } from "./api.js";
import { offerUpload } from "./dialogs/upload.js";
import { droppedFiles } from "./dropped.js";
import { applyTheme, frame, lacking, refused, titleOf } from "./frame.js";
import { html, nothing, render } from "./html.js";
import { lackOf, screenOf, startLoading } from "./loading.js";
import { DIALOGS, viewAt } from "./routes.js";
import { restoreScrolling, returnTo } from "./scrolling.js";
import { arrive, contextOf, events, say, state, update } from "./store.js";

function content(context) {
  const { screen, data, refusal } = state.shown ?? {};
  if (screen !== screenOf(context))
    return state.failure ? nothing : html`<p class="empty">Loading…</p>`;
  if (refusal) return refused(refusal);
  return data ? viewAt(context.place).render(data, context) : lacking(lackOf(context), context);
}

function dialog() {
  if (!state.dialog) return nothing;
  const { title, render: body } = DIALOGS[state.dialog.name];
  return html`
    <dialog aria-label=${title} @cancel=${() => update({ dialog: null })}>
      <h3>${title}</h3>${body()}
    </dialog>`;
}

function draw() {
  const context = contextOf(state.place, state.sensors);
  render(html`${frame(context, content(context))}${dialog()}`, document.body);
  document.querySelector("dialog:not([open])")?.showModal();
  document.title = titleOf(context);
  // A disabled button would swallow the keys.
  if (document.activeElement?.disabled) document.activeElement.blur();
  if (document.activeElement === document.body) document.querySelector("[autofocus]")?.focus();
  if (state.shown?.place === state.place) restoreScrolling(addressOf(state.place));
}

// A list keeps the focus after a choice. It gives way to the keys that move, but to no others:
// typing N there means its choice "Normal", and not a verdict.
function isTyping({ target, key }) {
  if (target.matches("select")) return Boolean(target.form) || !/^[jk]$/i.test(key);
  return target.matches("input:not([type=range], [type=checkbox])");
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || state.dialog) return;
  if (isTyping(event)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const key = event.key.toUpperCase();
  const context = contextOf(state.place, state.sensors);
  const data = state.shown?.screen === screenOf(context) && state.shown.data;
  const handle = data && viewAt(state.place).keys?.[key];
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  if (!handle && !control) return;
  event.preventDefault();
  if (event.target.matches("select")) event.target.blur();
  if (handle) handle(data, context);
  else if (control.matches("input")) control.focus();
  // A key that is held down may move through a list, but must not judge all of it.
  else if (!event.repeat) control.click();
}

// By the second click of a double click, the button may be about something else.
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("keydown", onKey);
addEventListener("click", ignoreSecondClick, { capture: true });
addEventListener("popstate", () => {
  if (takeTokenFromLink()) return location.reload();
  arrive(placeOf(location), { typing: null });
  returnTo(addressOf(state.place));
});
addEventListener("pointermove", ({ target }) => {
  state.pointedAt = target.closest?.("tbody") ? Date.now() : 0;
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  droppedFiles(event.dataTransfer).then(offerUpload, () => say("That cannot be read.", "alarm"));
});
events.addEventListener("draw", draw);

if (takeTokenFromLink()) state.place = placeOf(location);

// A sensor that was named before the `#` moves behind it.
const opened = new URL(location);
opened.searchParams.delete("sensor");
history.replaceState(null, "", Object.assign(opened, { hash: addressOf(state.place) }));
applyTheme();
draw();
startLoading();
