// The Review view's suppression rules.

import { send } from "../api.js";
import * as format from "../format.js";
import { html } from "../html.js";
import { card, field, lifetimes, options, submitted, table } from "../widgets.js";

const SIDES = { src: "Is the source", dst: "Is the target", either: "Is either end" };

function open(incident) {
  const dialog = document.querySelector("#suppression");
  const { network, side, port, activity } = dialog.querySelector("form").elements;
  side.value = incident.sources > 1 ? "dst" : "src";
  network.value = incident[side.value] ?? "";
  port.value = incident.port ?? "";
  activity.value = incident.src ? "" : incident.activity;
  dialog.showModal();
}

export function suppressionForm(incident, page) {
  const add = async ({ network, side, port, activity, reason, lifetime }, form) => {
    const rule = { network: network || null, side, port: port || null, activity: activity || null };
    const body = { rule, reason, for_seconds: Number(lifetime) || null };
    form.parentElement.close();
    await page.act("Suppressed", send("POST", `${page.path}/suppressions`, body));
  };
  return html`
    <button id="suppress" @click=${() => open(incident)}><kbd>S</kbd> Suppress</button>
    <dialog id="suppression" aria-label="Suppress">
      <form @submit=${submitted(add)}>
        <h3>Suppress alerts</h3>
        <p class="muted">Those that meet every condition are silenced and counted. The model learns nothing.</p>
        <div class="row">
          ${field("Address or network", html`<input name="network" />`)}
          ${field("Which", html`<select name="side">${options(SIDES, "src")}</select>`)}
          ${field("Port", html`<input name="port" type="number" min="0" max="65535" />`)}
        </div>
        <div class="row">
          ${field("Activity", html`<input name="activity" maxlength="100" />`)}
          ${field("Why", html`<input name="reason" maxlength="500" />`)}
          ${field("Lasts", lifetimes)}
        </div>
        <div class="row">
          <button class="primary">Add the rule</button>
          <button type="button" @click=${({ target }) => target.closest("dialog").close()}>Cancel</button>
        </div>
      </form>
    </dialog>`;
}

export function rulesCard(page) {
  const remove = (rule) =>
    page.act("The rule is removed", send("DELETE", `${page.path}/suppressions/${rule.id}`));
  const columns = {
    Silences: (rule) => rule.description,
    "#Alerts silenced": (rule) => format.count(rule.silenced),
    "Expires, UTC": (rule) => format.moment(rule.expires) || "never",
    Who: (rule) => rule.who,
    Why: (rule) => rule.reason,
    "#": (rule) => html`<button @click=${() => remove(rule)}>Remove</button>`,
  };
  return card("Suppression rules", table(columns, page.status.suppressions), { span: 12 });
}
