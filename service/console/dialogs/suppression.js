// A new suppression rule. It starts as narrow as the incident, and cannot be added before what it
// would have hidden is on screen.

import { act, button } from "../actions.js";
import { tidy } from "../address.js";
import { get, send } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { draft, LIFETIMES, problem, submitted } from "../parts/forms.js";
import { INCIDENT_COLUMNS } from "../parts/incident_table.js";
import { cutShort, table } from "../parts/widgets.js";
import { reload, state, update } from "../store.js";
import { checkForLosses } from "./losses.js";

export const title = "Suppress";

function fieldsOf({ network, side, peer, port, domain, activity }) {
  const [from, to] = side === "dst" ? [peer, network] : [network, peer];
  const plain = (end) => end?.replace(end.includes(":") ? /\/128$/ : /\/32$/, "") ?? "";
  const others = { port: String(port ?? ""), domain: domain ?? "", activity: activity ?? "" };
  return { from: plain(from), to: plain(to), ...others };
}

export async function offerSuppression(incident) {
  const ask = () => get(`/incidents/${incident.id}/suppression`);
  const rule = incident.id
    ? await act("offer", ask, { about: "No rule can be offered.", onlyReads: true })
    : {};
  if (!rule) return;
  const start = { ...fieldsOf(rule), reason: "", lifetime: "" };
  const dialog = { name: "suppression", sensor: incident.sensor, incident: incident.id, start };
  update({ dialog, drafts: { ...state.drafts, suppression: undefined } });
  reload();
}

const theForm = () => draft("suppression", state.dialog.start, reload);

function ruleOf(values) {
  const [from, to, port, domain, activity] = ["from", "to", "port", "domain", "activity"].map(
    (name) => values[name].trim(),
  );
  const ends = from ? { network: from, side: "src", peer: to } : to && { network: to, side: "dst" };
  return tidy({ ...ends, port, domain, activity });
}

export async function load() {
  const { sensor } = state.dialog;
  const rule = ruleOf(theForm().values);
  const of = JSON.stringify([sensor, rule]);
  if (!Object.keys(rule).length) return { of, refusal: "Give at least one condition." };
  try {
    return { of, ...(await get(`/sensors/${sensor}/suppressions/preview`, rule)) };
  } catch (error) {
    if (error.status === 400) return { of, refusal: error.message };
    if (error.status !== 422) throw error;
    return {
      of,
      refusal:
        "Give addresses or networks such as 10.0.0.0/24, a port up to 65535, and a domain such as example.com.",
    };
  }
}

function consequences({ refusal, covered, covered_total, touched, touched_total, overlaps }, own) {
  if (refusal) return problem(refusal);
  const isOther = ({ id }) => id !== own;
  const others = [...covered.filter(isOther), ...touched.filter(isOther)];
  const isOwn = (list) => Number(!list.every(isOther));
  const total = covered_total + touched_total - isOwn(covered) - isOwn(touched);
  const columns = {
    Priority: INCIDENT_COLUMNS.Priority,
    "*What": ({ summary }) => summary,
    Status: INCIDENT_COLUMNS.Status,
    Hidden: (incident) => (covered.includes(incident) ? "all of it" : "in part"),
  };
  const other = own ? "other incident" : "incident";
  return html`
    ${own && !isOwn(covered) ? html`<p class="note">It covers ${isOwn(touched) ? "only part" : "none"} of this incident.</p>` : nothing}
    <p class="note ${total ? "warning" : ""}">It would have hidden ${total ? format.plural(total, other) : `no ${other}`}${total ? ", wholly or in part" : ""}.</p>
    ${others.length ? table(columns, others) : nothing}
    ${cutShort(others.length, total)}
    ${overlaps.map(({ description }) => html`<p class="muted">It overlaps a rule: ${description}.</p>`)}`;
}

export function render() {
  const { dialog } = state;
  const form = theForm();
  const rule = ruleOf(form.values);
  const preview =
    state.shown?.dialog?.of === JSON.stringify([dialog.sensor, rule]) && state.shown.dialog;
  // The tick holds for the rule that it was given for, and not for one that is typed later.
  const attacks = preview?.attacks?.length;
  const confirmed = Boolean(attacks) && form.values.confirmed === preview.of;
  const confirmation = html`
    <label class="check attack">
      <input type="checkbox" .checked=${confirmed} @change=${({ target }) => form.set({ confirmed: target.checked && preview.of })} />
      It hides ${format.plural(attacks ?? 0, "incident")} judged to be an attack. Add it all the same.
    </label>`;
  const add = async () => {
    const body = {
      rule,
      confirmed,
      reason: form.values.reason,
      for_seconds: Number(form.values.lifetime) || null,
    };
    const request = async () => {
      if (!confirmed) await checkForLosses(dialog.sensor, { rule }, "This rule");
      return send("POST", `/sensors/${dialog.sensor}/suppressions`, body);
    };
    update({ dialog: null });
    const offerAgain = (error) => {
      if (error.status !== 202 && !state.dialog)
        update({ dialog, drafts: { ...state.drafts, suppression: form.values } });
      throw error;
    };
    const words = { told: "The rule is added.", about: "The rule was not added." };
    await act("suppress", () => request().catch(offerAgain), words);
  };
  return html`
    <form @submit=${submitted(add)}>
      <p class="muted">What meets every condition is silenced and counted. The model learns nothing.</p>
      <div class="row">
        ${form.text("from", "From", { hint: "anywhere" })}${form.text("to", "To", { hint: "anywhere" })}
        ${form.text("port", "Port", { hint: "any", mode: "numeric", most: 5 })}
      </div>
      <div class="row">
        ${form.text("domain", "Domain, with its subdomains", { hint: "any", most: 253 })}
        ${form.text("activity", "Activity", { hint: "any", most: 100 })}
      </div>
      <div class="row">${form.text("reason", "Why")}${form.select("lifetime", "Lasts", LIFETIMES)}</div>
      ${attacks ? confirmation : nothing}
      <div class="row">
        ${button("Add the rule", null, { key: "suppress", tone: "primary", disabled: !preview || preview.refusal || (attacks && !confirmed) })}
        <button type="button" @click=${() => update({ dialog: null })}>Cancel</button>
      </div>
      <div class="stack preview">${preview ? consequences(preview, dialog.incident) : html`<p class="muted">Finding what it would have hidden…</p>`}</div>
    </form>`;
}
