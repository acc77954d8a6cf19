// All that surrounds a view: the header, notices, and the states in which there is nothing to show.

import { token } from "./api.js";
import * as format from "./format.js";
import { html, nothing } from "./html.js";
import { offerUpload, uploadDialog } from "./upload.js";
import { choice, field, submitted } from "./widgets.js";

const SILENCE = 15; // seconds; senders are heard every second

export function applyTheme(theme = localStorage.getItem("theme")) {
  if (!theme) return;
  localStorage.setItem("theme", theme);
  document.documentElement.style.colorScheme = theme;
}

function switchTheme(page) {
  const isDark = localStorage.getItem("theme")
    ? localStorage.getItem("theme") === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  applyTheme(isDark ? "light" : "dark");
  page.redraw();
}

function activity({ status, failure }) {
  if (!status || failure) return nothing;
  if (!status.active)
    return html`<span class="badge muted">${status.run ? "replay ended" : "no traffic"}</span>`;
  if (Date.now() / 1000 - status.last_traffic > SILENCE) {
    return html`<span class="badge amber">silent since ${format.moment(status.last_traffic)} UTC</span>`;
  }
  return html`<span class="badge good">${status.live ? "live" : "replaying"}</span>`;
}

function header(page, names) {
  const sensors = Object.fromEntries(page.sensors.map(({ sensor }) => [sensor, sensor]));
  const link = (name, at) => html`
    <a href="#${name}" aria-current=${name === page.view ? "page" : nothing} aria-keyshortcuts=${at + 1} title="Key ${at + 1}">
      ${name[0].toUpperCase() + name.slice(1)}
    </a>`;
  return html`
    <header class="top">
      <h1><img src="console/gauge.svg" alt="" />flowgauge</h1>
      <nav aria-label="Views">${names.map(link)}</nav>
      <span class="grow"></span>
      ${activity(page)}
      ${page.status ? choice("Sensor", sensors, page.status.sensor, (sensor) => page.choose({ sensor })) : nothing}
      <button @click=${() => offerUpload(page)}>Replay a capture</button>
      <button aria-label="Switch between light and dark" @click=${() => switchTheme(page)}>◐</button>
    </header>`;
}

const tour = html`
  <ol class="tour" aria-label="The demo, on synthetic traffic">
    <li><a href="#watch">Watch</a> false alarms rise as a new monitoring server, 10.0.0.99, starts polling.</li>
    <li><a href="#review">Review</a> its incident, and press <kbd>N</kbd> for normal. Again if it returns.</li>
    <li><a href="#watch">Watch</a> them fall. All the traffic is synthetic.</li>
    <li><a href="#tune">Tune</a>: drag the threshold, and apply it.</li>
  </ol>`;

function tokenForm(page) {
  const use = ({ secret }) => {
    token.set(secret.trim());
    page.refresh();
  };
  return html`
    <form class="card alone" @submit=${submitted(use)}>
      <h3>This service needs a token</h3>
      <p class=${token.get() ? "attack" : "muted"}>
        ${token.get() ? `That one did not work: ${page.failure.message}.` : "It is kept only until this tab is closed."}
      </p>
      ${field("Token", html`<input name="secret" type="password" autocomplete="current-password" required pattern="[ -~]+" />`)}
      <button class="primary">Continue</button>
    </form>`;
}

export const noTraffic = html`
  <div class="card alone">
    <h3>No traffic yet</h3>
    <p>Drop a capture on this page, with its labels if it has any, or run:</p>
    <code>flowgauge replay capture.pcap --url ${location.origin}</code>
  </div>`;

function trouble({ failure, loadedAt, notReady }) {
  if (!failure)
    return notReady
      ? html`<p class="note warning" role="status">The service is not ready: ${notReady}.</p>`
      : nothing;
  const age = loadedAt ? ` What you see is from ${format.timeOfDay(loadedAt)} UTC.` : "";
  return html`<p class="note alarm" role="alert"><strong>${failure.message}.</strong>${age} Trying again.</p>`;
}

export function frame(page, names, content) {
  const needsToken = [401, 403].includes(page.failure?.status);
  return html`
    ${header(page, names)}
    ${new URLSearchParams(location.search).has("tour") ? tour : nothing}
    ${needsToken ? tokenForm(page) : html`${trouble(page)}<main class=${page.failure ? "stale" : ""}>${content}</main>`}
    <div role="status">${page.notice ? html`<p class="toast ${page.notice.tone}">${page.notice.text}</p>` : nothing}</div>
    ${uploadDialog(page)}`;
}
