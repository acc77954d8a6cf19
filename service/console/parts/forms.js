// Forms. What is typed is kept in the store as a draft, where no refresh can overwrite it.

import { html, nothing } from "../html.js";
import { state, update } from "../store.js";

export const LIFETIMES = [
  ["", "Until undone"],
  ["3600", "1 hour"],
  ["28800", "8 hours"],
  ["86400", "1 day"],
  ["604800", "1 week"],
];

export const field = (label, input, tone = "") =>
  html`<label class=${tone}><span>${label}</span>${input}</label>`;

// `choices` are pairs of a value and its text.
export const choice = (label, choices, chosen, choose) => html`
  <select aria-label=${label} @change=${({ target }) => choose(target.value)}>
    ${choices.map(([value, text]) => html`<option value=${value} .selected=${value === chosen}>${text}</option>`)}
  </select>`;

export const submitted = (handle) => (event) => {
  event.preventDefault();
  handle(event.target);
};

export const problem = (text) =>
  text ? html`<p class="attack" role="alert">${text}</p>` : nothing;

// A form's values: `defaults`, which may change with the data, beneath what has been typed.
export function draft(name, defaults, onChange = () => {}) {
  const values = { ...defaults, ...state.drafts[name] };
  const set = (changes) => {
    update({ drafts: { ...state.drafts, [name]: { ...state.drafts[name], ...changes } } });
    onChange();
  };
  const input = (key, { mode = "text", most = 500, hint } = {}) => html`
    <input inputmode=${mode} maxlength=${most} placeholder=${hint ?? nothing} autocomplete="off"
      .value=${String(values[key])} @input=${({ target }) => set({ [key]: target.value })} />`;
  const typed = state.drafts[name];
  return {
    values,
    set,
    // After a form was sent. It spares anything that has been typed since.
    clear() {
      if (state.drafts[name] === typed) update({ drafts: { ...state.drafts, [name]: undefined } });
    },
    text: (key, label, more) => field(label, input(key, more), "grow"),
    number: (key, label) => field(label, input(key, { mode: "decimal", most: 20 })),
    select: (key, label, choices) =>
      field(
        label,
        choice(label, choices, values[key], (value) => set({ [key]: value })),
      ),
    check: (key, label) => html`
      <label class="check">
        <input type="checkbox" .checked=${values[key]} @change=${({ target }) => set({ [key]: target.checked })} />
        ${label}
      </label>`,
  };
}

// 0.7, 0,7 and .7 are one number. Null for anything else, and for 1,000, which could be either.
export function numberIn(text) {
  const plain = String(text).trim();
  if (!/^(\d+[.,]?\d*|[.,]\d+)$/.test(plain) || /^[1-9]\d{0,2},\d{3}$/.test(plain)) return null;
  return Number(plain.replace(",", "."));
}

// A number from 0 to 1, or a percentage with its sign. Null for anything else, such as 70.
export function shareIn(text) {
  const [, digits, sign] = String(text).match(/^(.*?)(%?)\s*$/s);
  const number = numberIn(digits);
  const share = sign ? Number((number / 100).toPrecision(12)) : number;
  return number !== null && share <= 1 ? share : null;
}
