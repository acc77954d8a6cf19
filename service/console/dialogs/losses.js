// Asks before a change that would lose an incident which somebody has judged to be an attack.

import { ApiError, send } from "../api.js";
import * as format from "../format.js";
import { html } from "../html.js";
import { badge, table } from "../parts/widgets.js";
import { events, state, update } from "../store.js";

export const title = "This would hide a confirmed attack";

function ask(what, losses) {
  const dialog = { name: "losses", what, losses, agrees: false };
  update({ dialog });
  return new Promise((answer) => {
    const whenClosed = () => {
      if (state.dialog === dialog) return;
      events.removeEventListener("draw", whenClosed);
      answer(dialog.agrees);
    };
    events.addEventListener("draw", whenClosed);
  });
}

// Await it before sending the change that `proposal` describes. It throws if the user declines.
export async function checkForLosses(sensor, proposal, what) {
  const losses = await send("POST", `/sensors/${sensor}/tuning/losses`, proposal);
  if (!losses.lost.length && !losses.lowered.length) return;
  if (!(await ask(what, losses)))
    throw new ApiError(409, "it would have hidden a confirmed attack");
}

export function render() {
  const { dialog } = state;
  const { lost, lowered, attacks } = dialog.losses;
  const close = (agrees) => () => {
    dialog.agrees = agrees;
    update({ dialog: null });
  };
  const columns = {
    "": (one) => (lost.includes(one) ? badge("attack", "lost") : badge("amber", "lowered")),
    "*Incident": ({ summary, why }) => html`${summary}<small>${format.sentence(why)}</small>`,
  };
  const harms = [lost.length && `lose ${lost.length}`, lowered.length && `lower ${lowered.length}`];
  return html`
    <div class="stack">
      <p class="note alarm">${dialog.what} would ${harms.filter(Boolean).join(" and ")} of ${format.plural(attacks, "confirmed attack")}.</p>
      ${table(columns, [...lost, ...lowered])}
      <div class="row">
        <button type="button" class="primary" autofocus @click=${close(false)}>Leave it as it is</button>
        <button type="button" @click=${close(true)}>Go ahead</button>
      </div>
    </div>`;
}
