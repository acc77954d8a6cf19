// Try a threshold before applying it, set a policy, and undo: for connections, or for findings.

import { act, button } from "../actions.js";
import { get, send } from "../api.js";
import { checkForLosses } from "../dialogs/losses.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { draggableHistogram, draggableRoc } from "../parts/dragging.js";
import { draft, LIFETIMES, numberIn, problem, shareIn, submitted } from "../parts/forms.js";
import { policyForm } from "../parts/policy.js";
import { historyCard, MOST_CHANGES } from "../parts/threshold_history.js";
import {
  card,
  empty,
  gist,
  hostLink,
  labelAdvice,
  mayBeCutShort,
  periodChoice,
  priority,
  table,
  tabs,
  warning,
} from "../parts/widgets.js";
import { linkWith, reload } from "../store.js";

const MOST_NEAR_FINDINGS = 20; // that the service gives

export const needs = "sensor";

// Which threshold this is, and what has been typed about it.
function tuning({ place, status, path }) {
  const scope = place.scope === "findings" ? "findings" : "connections";
  const setting = scope === "findings" ? status.findings : status;
  const proposal = draft("proposal", { threshold: format.threshold(setting.threshold) }, reload);
  const { miss_price = 10, false_alarm_price = 1 } = setting.policy ?? {};
  const pricing = draft("prices", { miss_price, false_alarm_price }, reload);
  const prices = Object.entries(pricing.values).map(([name, text]) => [name, numberIn(text)]);
  return {
    path,
    sensor: status.sensor,
    scope,
    setting,
    proposal,
    proposed: shareIn(proposal.values.threshold),
    propose: (threshold) => proposal.set({ threshold: format.threshold(Number(threshold)) }),
    pricing,
    prices: prices.every(([, price]) => price > 0 && price <= 1e12)
      ? Object.fromEntries(prices)
      : null,
  };
}

export async function load(context) {
  const { path, period, run } = context;
  const { scope, proposed, prices } = tuning(context);
  const [changes, preview, scores] = await Promise.all([
    get(`${path}/threshold/changes`, { scope, limit: MOST_CHANGES }),
    run && get(`${path}/preview`, { run, scope, period, threshold: proposed, ...prices }),
    run && get(`${path}/scores`, { run, scope, period }),
  ]);
  return { changes: changes.items, preview, scores };
}

// Name, how to find it, how to show it, whether more is better, and its interval if it has one.
const cell = (name, key, isMoreBetter) => [
  name,
  (o) => o.rates[key],
  format.count,
  isMoreBetter,
  (o) => o.rates.count_intervals?.[key],
];
const FIGURES = {
  connections: [
    cell("Attacks caught", "tp", true),
    cell("Attacks missed", "fn", false),
    cell("False alarms", "fp", false),
    ["False-positive rate", (o) => o.rates.fp_rate, format.percent, false],
    ["Alerts", (o) => o.alerts, format.count],
    ["Incidents an hour above low, about", (o) => o.incidents_an_hour, format.decimal(1)],
    ["Precision", (o) => o.rates.precision, format.percent, true],
    ["Lift", (o) => o.rates.lift, format.decimal(2), true],
    ["Cost", (o) => o.cost, format.count, false],
  ],
  findings: [
    ["Findings raised", (o) => o.alerts, format.count],
    ["Of them, above low", (o) => o.incidents, format.count],
    ["Above low, an hour", (o) => o.incidents_an_hour, format.decimal(2)],
    cell("True incidents", "tp", true),
    cell("True, not raised", "fn", false),
    cell("False incidents", "fp", false),
  ],
  hosts: [
    ["Compromised hosts caught", (o) => o.hosts.caught, format.count, true],
    ["Clean hosts accused", (o) => o.hosts.accused, format.count, false],
    ["Attacks caught", (o) => o.hosts.attacks_caught, format.count, true],
    ["False incidents a day", (o) => o.hosts.false_incidents_a_day, format.decimal(1), false],
  ],
};

const withHosts = ({ hosts, ...preview }, side) => ({ ...preview[side], hosts: hosts?.[side] });

function comparison(preview) {
  const { scope, hosts } = preview;
  const [current, proposed] = [withHosts(preview, "current"), withHosts(preview, "proposed")];
  const figures = [...(hosts ? FIGURES.hosts : []), ...FIGURES[scope]];
  const shown =
    (outlook) =>
    ([, pick, show, isMoreBetter, bounds]) => {
      const [before, value] = [pick(current), pick(outlook)];
      const interval = html`<small>${format.interval(bounds?.(outlook), show)}</small>`;
      if (before == null || value == null || before === value)
        return html`${show(value)}${interval}`;
      const tone =
        isMoreBetter === undefined ? "" : value > before === isMoreBetter ? "good" : "attack";
      return html`<strong class=${tone}>${show(value)} ${value > before ? "▲" : "▼"}</strong>${interval}`;
    };
  const columns = {
    "": ([name]) => name,
    [`#In force, ${format.threshold(current.threshold)}`]: shown(current),
    [`#Proposed, ${format.threshold(proposed.threshold)}`]: shown(proposed),
  };
  return table(
    columns,
    figures.filter(([, pick]) => scope === "connections" || pick(current) != null),
  );
}

function applyForm({ path, sensor, scope, setting, proposal, proposed, propose }) {
  const form = draft("apply", { reason: "", lifetime: "" });
  const { reason, lifetime } = form.values;
  const apply = async () => {
    const body = { scope, threshold: proposed, reason, for_seconds: Number(lifetime) || null };
    const request = async () => {
      const what = `A threshold of ${proposed}`;
      if (proposed > setting.threshold)
        await checkForLosses(sensor, { scope, threshold: proposed }, what);
      return send("PUT", `${path}/threshold`, body);
    };
    const words = { told: `The threshold is now ${proposed}.`, about: "The threshold stays." };
    if (!(await act("threshold", request, words))) return;
    form.clear();
    proposal.clear();
  };
  const changesNothing =
    proposed === setting.threshold && !setting.policy && !setting.expires && !lifetime;
  return html`
    <form @submit=${submitted(apply)}>
      <div class="row">
        <input class="grow" type="range" aria-label="Proposed threshold" min="0" max="1" step="0.005"
          .value=${String(proposed ?? setting.threshold)} @input=${({ target }) => propose(target.value)} />
        ${proposal.number("threshold", "Exactly")}
      </div>
      ${problem(proposed === null && "Write a number from 0 to 1, such as 0.7, or a percentage, such as 70%.")}
      ${proposed === 1 ? warning("at 1, next to nothing is detected") : nothing}
      <div class="row">
        ${form.text("reason", "Why")}${form.select("lifetime", "Lasts", LIFETIMES)}
        ${button(`Apply ${proposed ?? ""}`, null, { key: "threshold", tone: "primary", disabled: proposed === null || changesNothing })}
      </div>
      ${setting.policy ? html`<p class="muted">Applying a threshold ends the policy.</p>` : nothing}
    </form>`;
}

function nearFindings({ near_findings, proposed }, sensor) {
  const columns = {
    "#Probability": ({ probability }) => probability.toFixed(3),
    Priority: (near) => priority(near.priority),
    Host: ({ host }) => hostLink(host, sensor),
    "*What": ({ summary }) => gist(summary),
  };
  const selected = ({ probability }) => probability >= proposed.threshold;
  return card(
    "Findings that stayed under it",
    html`${table(columns, near_findings, { selected, whenEmpty: "None in this period." })}${mayBeCutShort(near_findings.length, MOST_NEAR_FINDINGS, "likeliest")}`,
    { span: 12 },
  );
}

function toolbar(context, { scope, setting }) {
  const { status } = context;
  const links = [
    [
      `Connections, ${format.threshold(status.threshold)}`,
      linkWith({ scope: null }),
      scope === "connections",
    ],
    [
      `Findings, ${format.threshold(status.findings.threshold)}`,
      linkWith({ scope: "findings" }),
      scope === "findings",
    ],
  ];
  const about =
    scope === "findings"
      ? "For beacons, tunnels and other behaviour over time."
      : "For single connections. It hides no finding.";
  return html`
    <div class="toolbar">${tabs("Thresholds", links)}<span class="muted">${about}</span>${periodChoice(context)}</div>
    ${setting.expires ? html`<p class="note">This ${setting.policy ? "policy" : "threshold"} ends at ${format.moment(setting.expires)} UTC, and the one before it returns.</p>` : nothing}`;
}

export function render({ preview, scores, changes }, context) {
  const tuned = tuning(context);
  const { scope, setting, proposed, propose, pricing } = tuned;
  const hasTraffic = preview?.current.connections > 0;
  const none = empty(
    scope === "findings"
      ? "There is no finding to try it on."
      : "There is no traffic to try it on.",
  );
  const dragging = {
    scope,
    inForce: setting.threshold,
    proposed: proposed ?? setting.threshold,
    propose,
  };
  const curves = scope === "findings" ? scores?.host_curves : scores?.curves;
  const hasRoc = curves?.threshold.length > 0;
  const outlook = html`
    ${hasTraffic ? comparison(preview) : none}
    <div class="row">${pricing.number("miss_price", "Price of a miss")}${pricing.number("false_alarm_price", "Price of a false alarm")}</div>
    ${problem(!tuned.prices && "A price is a number above 0.")}`;
  return html`
    ${toolbar(context, tuned)}
    ${hasTraffic && scope === "connections" ? labelAdvice(preview.current.rates) : nothing}
    <div class="grid tall">
      ${card("Drag the threshold", html`${hasTraffic ? draggableHistogram(scores, dragging) : none}${applyForm(tuned)}`, { span: hasRoc ? 5 : 8 })}
      ${hasRoc ? card(scope === "findings" ? "Or along the ROC of hosts" : "Or along the ROC curve", draggableRoc(curves, preview, propose), { span: 3 }) : nothing}
      ${card("What it would have done", outlook)}
      ${scope === "findings" && preview ? nearFindings(preview, context.status.sensor) : nothing}
      ${historyCard(changes, tuned, context.place)}
      ${card("Policy", policyForm(tuned, tuned.prices))}
    </div>`;
}
