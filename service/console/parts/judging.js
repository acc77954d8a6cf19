// Giving verdicts and taking them back. Each request says which verdict was on screen, so the
// service refuses it if somebody else has judged meanwhile.

import { act, button } from "../actions.js";
import { send } from "../api.js";
import { checkForLosses } from "../dialogs/losses.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { contextOf, state, update } from "../store.js";
import { draft, submitted } from "./forms.js";
import { isListed, neighbour, select } from "./lists.js";
import { badge } from "./widgets.js";

const keyOf = (subject) => `verdict ${subject}`;
const forget = (entry) => update({ given: state.given.filter((other) => other !== entry) });

// The service takes an unknown word for an attack's name only if it is told so.
const asSent = (label) => (["normal", "attack"].includes(label) ? label : `attack:${label}`);

const WAITS = "It takes effect when the model is no longer frozen.";
export const waiting = ({ learned }, isFrozen = true) => (isFrozen && !learned ? WAITS : "");

// Verdicts can be given faster than they are checked, and must be sent in their order.
let checked = Promise.resolve();

// An empty label withdraws.
function change({ subject, name, sensor }, label, expected, everywhere = false) {
  const path = `/verdicts/${encodeURIComponent(subject)}`;
  const own = sensor ?? contextOf(state.place, state.sensors).status.sensor;
  const request = async () => {
    const check = () =>
      label === "normal" &&
      checkForLosses(own, { normal: subject, everywhere }, `Calling ${name} normal`);
    checked = checked.then(check, check);
    await checked;
    if (!label) return send("DELETE", path, null, { expected });
    return send("PUT", path, { label: asSent(label), expected, everywhere });
  };
  const told = ({ effect, learned, explains, reopened }) =>
    [
      label ? `Marked ${name} as ${label}.` : `The verdict on ${name} is taken back.`,
      effect?.text && format.sentence(effect.text),
      label === "normal" && effect?.covers,
      explains && `It resolves ${format.plural(explains, "other incident")}.`,
      reopened && `It opens ${format.plural(reopened, "explained incident")} again.`,
      waiting({ learned }),
    ]
      .filter(Boolean)
      .join(" ");
  return act(keyOf(subject), request, { told, about: `Nothing changed for ${name}.` });
}

// It moves on at once: a move after the answer would undo whatever the user had done since.
async function judge(target, label, next, everywhere) {
  const entry = { target, label, answer: change(target, label, target.verdict ?? "", everywhere) };
  update({ given: [...state.given, entry] });
  if (next) select(next, { replace: true });
  const answer = await entry.answer;
  if (!answer) forget(entry);
  return answer;
}

async function takeBack(entry) {
  forget(entry);
  select(entry.target.subject, { replace: true });
  const given = await entry.answer;
  if (given) await change(entry.target, entry.target.verdict ?? "", given.label);
}

// `target` is { subject, name, verdict }, and for an incident also `sensor` and `isSoftware`.
export function withdrawButton(target) {
  const withdraw = () => {
    update({ given: state.given.filter((entry) => entry.target.subject !== target.subject) });
    change(target, "", target.verdict);
  };
  return target.verdict ? button("Withdraw", withdraw, { key: keyOf(target.subject) }) : nothing;
}

export const verdictBadge = (verdict) =>
  verdict ? badge(verdict === "normal" ? "good" : "attack", verdict) : nothing;

export function takeBackButton() {
  const last = state.given.at(-1);
  if (!last) return nothing;
  return button(`Take back “${last.label}” on ${last.target.name}`, () => takeBack(last), {
    shortcut: "U",
    tone: "wraps",
  });
}

// `ids` are the rows that are listed. Only among them does it have keys, and go on to the next.
export function verdictButtons(target, ids) {
  const next = isListed(ids) && neighbour(ids, 1);
  const shortcut = (letter) => (isListed(ids) ? letter : undefined);
  const key = keyOf(target.subject);
  const form = draft(key, { name: "" });
  const named = form.values.name.trim();
  const attack = async () => {
    document.activeElement.blur();
    if (await judge(target, /^(normal)?$/i.test(named) ? "attack" : named, next)) form.clear();
  };
  return html`
    <form class="row" @submit=${submitted(attack)}>
      ${button("Attack", null, { key, shortcut: shortcut("A"), tone: "attack" })}
      ${button("Normal", () => judge(target, "normal", next), { key, shortcut: shortcut("N"), tone: "good" })}
      ${target.isSoftware ? button("Fine on every host", () => judge(target, "normal", next, true), { key }) : nothing}
      ${form.text("name", "The attack's name, if you know it", { most: 64 })}
    </form>`;
}
