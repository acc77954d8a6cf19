// The Tune view's form for a policy. It shows the policy in force until something is typed.

import { act, button } from "../actions.js";
import { send } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { draft, LIFETIMES, numberIn, problem, shareIn, submitted } from "./forms.js";
import { warning } from "./widgets.js";

const GOALS = [
  ["fp_rate", "A false-positive rate"],
  ["incidents_an_hour", "Incidents an hour, above low"],
  ["false_incidents_a_day", "False incidents a day"],
  ["least_cost", "Least cost"],
];

function asTyped(policy, scope) {
  const goal = policy?.goal ?? (scope === "findings" ? "incidents_an_hour" : "fp_rate");
  const target = (name) => (policy?.goal === name ? policy.target : null);
  const { floor = 0.1, ceiling = 0.9, step = 0.05 } = policy ?? {};
  const percent = Number((100 * (target("fp_rate") ?? 0.005)).toPrecision(12));
  return {
    goal,
    percent,
    incidents: target("incidents_an_hour") ?? (scope === "findings" ? 0.5 : 5),
    falseOnes: target("false_incidents_a_day") ?? 2,
    floor,
    ceiling,
    step,
  };
}

// The policy that the form describes, or what is wrong with it.
function read({ goal, percent, incidents, falseOnes, ...typed }, prices) {
  const [floor, ceiling, step] = [typed.floor, typed.ceiling, typed.step].map(shareIn);
  const target = {
    fp_rate: shareIn(`${String(percent).replace("%", "")}%`),
    incidents_an_hour: numberIn(incidents),
    false_incidents_a_day: numberIn(falseOnes),
  }[goal];
  if (goal === "fp_rate" && !(target > 0 && target < 1))
    return { fault: "Give a target above 0% and under 100%." };
  if (goal.includes("incidents") && !target) return { fault: "Give a target above 0." };
  if (!prices) return { fault: "Give prices above 0." };
  if ([floor, ceiling, step].includes(null))
    return { fault: "The floor, ceiling and step are from 0 to 1." };
  if (floor > ceiling) return { fault: "The floor is above the ceiling." };
  if (step < 0.002) return { fault: "The smallest step is 0.002." };
  return { policy: { goal, target, floor, ceiling, step, ...prices } };
}

function present({ policy, policy_holds, policy_note }) {
  if (!policy)
    return html`<p class="muted">A policy moves the threshold a step each minute, towards a goal.</p>`;
  return html`
    <p>Following ${format.policy(policy)}.</p>
    ${policy_holds ? warning(`it is holding still: ${policy_holds}`) : nothing}
    ${policy_note ? html`<p class="note">On recent traffic, ${policy_note}.</p>` : nothing}`;
}

export function policyForm({ path, scope, setting }, prices) {
  const form = draft("policy", { ...asTyped(setting.policy, scope), reason: "", lifetime: "" });
  const { goal, reason, lifetime } = form.values;
  const { policy, fault } = read(form.values, prices);
  const change = async (method, route, body, told) => {
    if (
      await act("threshold", () => send(method, `${path}/${route}`, { scope, reason, ...body }), {
        told,
      })
    )
      form.clear();
  };
  const follow = () =>
    change(
      "PUT",
      "threshold",
      { policy, for_seconds: Number(lifetime) || null },
      "The policy is set.",
    );
  const end = () =>
    change("POST", "threshold/end-policy", {}, "The policy is ended, and the threshold stays.");
  const targets = {
    fp_rate: form.number("percent", "Target, %"),
    incidents_an_hour: form.number("incidents", "Target"),
    false_incidents_a_day: form.number("falseOnes", "Target"),
    least_cost: html`<span class="muted">At the two prices.</span>`,
  };
  // Findings are not sampled at random, so they have no false-positive rate.
  const unfit = scope === "findings" ? "fp_rate" : "false_incidents_a_day";
  const goals = GOALS.filter(([name]) => name !== unfit);
  return html`
    ${present(setting)}
    <form @submit=${submitted(follow)}>
      <div class="row">${form.select("goal", "Goal", goals)}${targets[goal]}</div>
      <div class="row">${form.number("floor", "Floor")}${form.number("ceiling", "Ceiling")}${form.number("step", "Step")}</div>
      <div class="row">${form.text("reason", "Reason for the policy")}${form.select("lifetime", "The policy lasts", LIFETIMES)}</div>
      ${problem(fault)}
      <div class="row">
        ${button("Follow", null, { key: "threshold", disabled: Boolean(fault) })}
        ${setting.policy ? button("End the policy", end, { key: "threshold" }) : nothing}
      </div>
    </form>`;
}
