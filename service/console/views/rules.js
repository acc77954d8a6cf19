// A sensor's suppression rules.

import { act, button } from "../actions.js";
import { send } from "../api.js";
import { offerSuppression } from "../dialogs/suppression.js";
import * as format from "../format.js";
import { html } from "../html.js";
import { reviewTabs } from "../parts/lists.js";
import { card, table, when } from "../parts/widgets.js";

export const needs = "sensor";

// The rules come with the sensor's status.
export const load = async () => ({});

export function render(_, context) {
  const { path, status } = context;
  const remove = ({ id, description }) =>
    act(`rule ${id}`, () => send("DELETE", `${path}/suppressions/${id}`), {
      told: `Removed the rule: ${description}.`,
    });
  const columns = {
    Silences: (rule) => rule.description,
    "#Silenced": (rule) => format.count(rule.silenced),
    "Expires, UTC": (rule) => (rule.expires ? when(rule.expires) : "never"),
    "~Who": (rule) => rule.who,
    "~Why": (rule) => rule.reason,
    "#": (rule) => button("Remove", () => remove(rule), { key: `rule ${rule.id}` }),
  };
  const listed = table(columns, status.suppressions, {
    key: ({ id }) => id,
    whenEmpty: "Nothing is suppressed.",
  });
  const aside = button("New rule", () => offerSuppression({ sensor: status.sensor }));
  return html`${reviewTabs(context)}<div class="grid long">${card("Suppression rules", listed, { span: 12, aside })}</div>`;
}
