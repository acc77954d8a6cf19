// The Tune view's form for a policy.

import { send } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { choice, field, submitted } from "../widgets.js";

const GOALS = {
  fp_rate: "A false-positive rate",
  incidents_an_hour: "Incidents an hour",
  least_cost: "Least cost",
};

let goal = "fp_rate";

const number = (name, value, max) =>
  html`<input name=${name} type="number" min="0" max=${max} step="any" required value=${value} />`;

const TARGETS = {
  fp_rate: () => field("Target, %", number("percent", 0.5, 99)),
  incidents_an_hour: () => field("Target", number("incidents", 5, 1e6)),
  least_cost: () => html`<span class="muted">At the prices above.</span>`,
};

function present({ policy, policy_holds }) {
  if (!policy)
    return html`<p class="muted">A policy moves the threshold a step each minute, towards a goal.</p>`;
  return html`
    <p>Following ${format.policy(policy)}.</p>
    ${policy_holds ? html`<p class="note warning">It is holding still: ${policy_holds}.</p>` : nothing}`;
}

export function policyForm(page, prices) {
  const follow = ({ percent, incidents, ...limits }) => {
    const target = { fp_rate: percent / 100, incidents_an_hour: Number(incidents) }[goal];
    const policy = { goal, target, ...prices, ...limits };
    page.act("The policy is set", send("PUT", `${page.path}/threshold`, { policy }));
  };
  const chooseGoal = (chosen) => {
    goal = chosen;
    page.redraw();
  };
  return html`
    ${present(page.status)}
    <form @submit=${submitted(follow)}>
      <div class="row">${field("Goal", choice("Goal", GOALS, goal, chooseGoal))}${TARGETS[goal]()}</div>
      <div class="row">
        ${field("Floor", number("floor", 0.1, 1))}
        ${field("Ceiling", number("ceiling", 0.9, 1))}
        ${field("Step", number("step", 0.05, 1))}
        <button>Follow</button>
      </div>
    </form>`;
}
