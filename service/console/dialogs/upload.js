// Replays the files or folders that are dropped on the page, or chosen.

import { act, button, may } from "../actions.js";
import { send } from "../api.js";
import { chosenFiles } from "../dropped.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { draft, field, problem, submitted } from "../parts/forms.js";
import { contextOf, dismiss, go, say, state, update } from "../store.js";

const SENSOR_NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;
const MOST_NAMED = 4;
const byPath = (a, b) => a.path.localeCompare(b.path, "en", { numeric: true });

export const title = "Replay a capture";

// Among other files, one that is named as labels are is taken for them. The form shows which.
function labelsAmong(files) {
  const only = (pattern) => {
    const found = files.filter(({ path }) => !path.includes("/") && pattern.test(path));
    return found.length === 1 && files.length > 1 ? found[0] : undefined;
  };
  return (
    only(/(label|truth).*\.(csv|txt|tsv)$(?<!\.labeled\.csv)/i) ?? only(/\.(csv|txt|tsv|list)$/i)
  );
}

// What is dropped on an open dialog joins what is there.
function withDropped({ inputs, labels }, dropped) {
  const latest = new Map([...inputs, ...dropped].map((one) => [one.path, one]));
  const files = [...latest.values()].sort(byPath);
  const found = labels ?? labelsAmong(files);
  return {
    inputs: files.filter(({ path }) => path !== found?.path),
    labels: latest.get(found?.path) ?? found,
  };
}

function nameOf(inputs) {
  const names = [...new Set(inputs.map(({ path }) => path.replace(/\/.*/, "/")))];
  const more = names.length - MOST_NAMED;
  return (
    names.slice(0, MOST_NAMED).join(", ") + (more > 0 ? ` and ${format.count(more)} more` : "")
  );
}

const theForm = () =>
  draft("upload", { inputs: [], sensor: state.dialog.sensor, answers: true, meanings: "" });

export function offerUpload(files = []) {
  if (!may("feed")) return say("This token lacks the right to feed.", "alarm");
  if (state.dialog?.name !== "upload") {
    const { status } = contextOf(state.place, state.sensors);
    const dialog = { name: "upload", sensor: status && !status.live ? status.sensor : "replay" };
    update({ dialog, drafts: { ...state.drafts, upload: undefined } });
  }
  const form = theForm();
  form.set(withDropped(form.values, files));
}

// An upload that failed comes back as it was filled in, with the reason.
function offerAgain(values, error) {
  if (error.status !== 202 && !state.dialog) {
    const dialog = { name: "upload", sensor: values.sensor, refusal: error.message };
    update({ dialog, drafts: { ...state.drafts, upload: values } });
  }
  throw error;
}

async function replay(values) {
  const { inputs, labels, sensor, answers, meanings } = values;
  const body = new FormData();
  for (const { file, path } of inputs) body.append("capture", file, path);
  if (labels) body.set("labels", labels.file);
  body.set("answers", answers);
  body.set("label_map", meanings.replaceAll(/\s*;\s*/g, "\n"));
  update({ dialog: null });
  const [waiting, { view }] = [say(`Replaying ${nameOf(inputs)}…`, "lasting"), state.place];
  const request = () =>
    send("POST", `/sensors/${sensor}/replays`, body).catch((error) => offerAgain(values, error));
  const done = await act("upload", request, {
    told: ({ connections }) =>
      `Replayed ${format.plural(connections, "connection")} into ${sensor}.`,
    about: `The replay of ${nameOf(inputs)} failed.`,
  });
  dismiss(waiting);
  if (!done) return;
  // The first screen shows the run's warnings. Someone who has gone on to other work is left there.
  if ((!view || view === state.place.view) && !state.dialog)
    go({ view: null, item: null, run: null, page: null, search: null, sensor });
  else for (const text of done.warnings) say(format.sentence(text), "warning");
}

// What has been given, with a button to clear it; or else a field to choose it.
function chooser(label, given, choose, isMultiple) {
  if (!given.length) {
    const input = html`<input type="file" ?multiple=${isMultiple} @change=${({ target }) => choose(chosenFiles(target.files))} />`;
    return field(label, input);
  }
  const size = format.bytes(given.reduce((sum, { file }) => sum + file.size, 0));
  return html`
    <div class="row" role="group" aria-label=${label}>
      <p class="grow"><small>${label}</small><br />${nameOf(given)} <small>${format.plural(given.length, "file")}, ${size}</small></p>
      <button type="button" @click=${() => choose([])}>Clear</button>
    </div>`;
}

export function render() {
  const form = theForm();
  const { inputs, labels, sensor } = form.values;
  const isNamed = SENSOR_NAME.test(sensor);
  return html`
    <form @submit=${submitted(() => replay(form.values))}>
      ${problem(state.dialog.refusal)}
      ${chooser("Captures, logs or tables; a folder can be dropped", inputs, (chosen) => form.set({ inputs: chosen.sort(byPath) }), true)}
      ${chooser("Their labels, if they have any", labels ? [labels] : [], ([chosen]) => form.set({ labels: chosen }), false)}
      ${form.text("sensor", "Sensor", { most: 64 })}
      ${problem(!isNamed && "A sensor's name has letters, digits, dots, dashes and underscores.")}
      ${form.text("meanings", "What unclear labels mean, if the service asks", { hint: "ok=normal; todo=unlabelled" })}
      ${labels ? form.check("answers", "The labels answer the learner's questions") : nothing}
      <div class="row">
        ${button("Replay", null, { key: "upload", tone: "primary", right: "feed", disabled: !inputs.length || !isNamed })}
        <button type="button" @click=${() => update({ dialog: null })}>Cancel</button>
      </div>
    </form>`;
}
