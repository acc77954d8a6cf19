// All that surrounds a view: the header, notices, and the states in which there is nothing to show.

import { button, may } from "./actions.js";
import { addressOf } from "./address.js";
import { token } from "./api.js";
import { offerUpload } from "./dialogs/upload.js";
import * as format from "./format.js";
import { html, nothing } from "./html.js";
import { choice, field, submitted } from "./parts/forms.js";
import { REVIEW_LISTS } from "./parts/lists.js";
import { badge, warning } from "./parts/widgets.js";
import { viewAt } from "./routes.js";
import { dismiss, go, linkTo, linkWith, reload, state, update } from "./store.js";

const SILENCE_S = 15; // senders are heard every second

const SECTIONS = [
  { name: "Intrusions", key: "I", views: ["intrusions"] },
  { name: "Hosts", key: "H", views: ["hosts"] },
  { name: "Watch", key: "1", views: ["watch"] },
  { name: "Tune", key: "2", views: ["tune"] },
  { name: "Review", key: "3", views: Object.keys(REVIEW_LISTS) },
  { name: "Model", key: "4", views: ["model"] },
  { name: "Look back", key: "L", views: ["search"] },
];

export function titleOf({ place, status }) {
  const section = SECTIONS.find(({ views }) => views.includes(place.view));
  const name = REVIEW_LISTS[place.view] ?? section?.name;
  const subject = viewAt(place).isOneItem ? place.item : place.q;
  return [subject, name, viewAt(place).needs && status?.sensor, "flowgauge"]
    .filter(Boolean)
    .join(" · ");
}

export function applyTheme(theme = localStorage.getItem("theme")) {
  if (!theme) return;
  localStorage.setItem("theme", theme);
  document.documentElement.style.colorScheme = theme;
}

function switchTheme() {
  const isDark = localStorage.getItem("theme")
    ? localStorage.getItem("theme") === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  applyTheme(isDark ? "light" : "dark");
  update();
}

function activity(status) {
  if (!status.active) return badge("muted", status.run ? "replay ended" : "no traffic");
  if (status.last_traffic && Date.now() / 1000 - status.last_traffic > SILENCE_S)
    return badge("amber", `silent since ${format.moment(status.last_traffic)} UTC`);
  return badge("good", status.live ? "live" : "replaying");
}

function sensorChoice({ place, sensors, status }) {
  if (!status || !viewAt(place).needs) return nothing;
  const names = sensors.map(({ sensor }) => [sensor, sensor]);
  const choose = (sensor) => go({ sensor, run: null, item: null, page: null });
  return html`${state.failure ? nothing : activity(status)}${choice("Sensor", names, status.sensor, choose)}`;
}

function signOut() {
  token.forget();
  location.reload();
}

function identity() {
  if (!state.me || !token.get()) return nothing;
  return html`
    ${may("change") ? nothing : badge("amber", "read-only")}
    <button @click=${signOut}>Sign out ${state.me.who}</button>`;
}

function header(context) {
  const link = ({ name, key, views }) => html`
    <a href=${linkTo({ view: views[0] })} aria-keyshortcuts=${key} title="Key ${key}"
      aria-current=${views.includes(context.place.view) ? "page" : nothing}>${name}</a>`;
  return html`
    <header class="top">
      <h1><img src="console/gauge.svg" alt="" />flowgauge</h1>
      <nav aria-label="Views">${SECTIONS.map(link)}</nav>
      <div class="controls">
        ${sensorChoice(context)}
        ${button("Replay a capture", () => offerUpload(), { right: "feed" })}
        ${identity()}
        <button aria-label="Switch between light and dark" @click=${switchTheme}>◐</button>
      </div>
    </header>`;
}

const tour = html`
  <ol class="tour" aria-label="The demo, on synthetic traffic">
    <li><a href="#/intrusions">Intrusions</a> tells how two desks were taken, among the noise. All the traffic is synthetic.</li>
    <li><a href="#/watch">Watch</a> false alarms rise as a new monitoring server, 10.0.0.99, starts polling.</li>
    <li><a href="#/incidents?search=10.0.0.99">Review</a> its incident and press <kbd>N</kbd> for normal, and they fall.</li>
    <li><a href="#/tune">Tune</a>: drag the threshold, and apply it.</li>
  </ol>`;

function tokenForm() {
  const use = (form) => {
    token.set(form.elements.secret.value.trim());
    update({ me: null });
    reload({ afresh: true });
  };
  return html`
    <form class="card alone" @submit=${submitted(use)}>
      <h3>This service needs a token</h3>
      <p class=${token.get() ? "attack" : "muted"}>
        ${token.get() ? `That one did not work. ${state.failure.message}` : "It is kept only until this tab is closed."}
      </p>
      <p class="muted">If its settings have none, use the text of the file <code>token</code> in its state folder.</p>
      ${field("Token", html`<input name="secret" type="password" autofocus autocomplete="current-password" required pattern="[ -~]+" />`)}
      <button class="primary">Continue</button>
    </form>`;
}

export function lacking(what, { place, sensors }) {
  if (what === "traffic") {
    return html`
      <div class="card alone">
        <h3>No traffic yet</h3>
        <p>Drop a capture or a log on this page, with its labels if it has any, or run:</p>
        <code>flowgauge replay capture.pcap --url ${location.origin}</code>
      </div>`;
  }
  const link = ({ sensor }) =>
    html`<li><a href=${addressOf({ view: place.view, sensor })}>${sensor}</a></li>`;
  return html`
    <div class="card alone">
      <h3>There is no sensor called ${place.sensor}</h3>
      ${sensors.length ? html`<p>These are here:</p><ul>${sensors.map(link)}</ul>` : html`<p>None has begun yet.</p>`}
    </div>`;
}

export const refused = (message) => html`
  <div class="card alone">
    <h3>There is nothing at this address</h3>
    <p>${message}</p>
    <a href=${addressOf({ view: state.place.view, sensor: state.place.sensor })}>Start this view afresh</a>
  </div>`;

function trouble() {
  const { failure, shown, notReady } = state;
  if (failure) {
    const age = shown ? `What you see is from ${format.moment(shown.at)} UTC.` : "";
    return html`<p class="note alarm" role="alert"><strong>${failure.message}</strong> ${age} Trying again.</p>`;
  }
  return notReady
    ? html`<p class="note warning" role="status">The service is not ready: ${notReady}.</p>`
    : nothing;
}

function earlierRun({ place, status, run }) {
  if (!viewAt(place).needs || !status || run === status.run) return nothing;
  const latest = linkWith({ run: null, item: null, page: null });
  return html`<p class="note">This is an earlier run, ${run}. <a href=${latest}>Open the latest</a></p>`;
}

const toast = (notice) => html`
  <p class="toast ${notice.tone}">
    <span>${notice.text}</span>
    ${notice.tone === "brief" ? nothing : html`<button aria-label="Dismiss" @click=${() => dismiss(notice)}>✕</button>`}
  </p>`;

export function frame(context, content) {
  const needsToken = [401, 403].includes(state.failure?.status);
  const main = html`${trouble()}${state.damage.map(warning)}${earlierRun(context)}<main class=${state.failure ? "stale" : ""}>${content}</main>`;
  return html`
    ${header(context)}
    ${new URLSearchParams(location.search).has("tour") ? tour : nothing}
    ${needsToken ? tokenForm() : main}
    <div class="toasts" role="status">${state.notices.map(toast)}</div>`;
}
