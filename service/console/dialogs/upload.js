// Replays a file that is dropped on the page, or chosen.

import { act, button, may } from "../actions.js";
import { send } from "../api.js";
import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { draft, field, problem, submitted } from "../parts/forms.js";
import { contextOf, dismiss, go, say, state, update } from "../store.js";

const SENSOR_NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;

export const title = "Replay a capture";

// Of two files, the one that is named as text, or else the smaller, is the labels.
function sorted(files) {
  const isText = (file) => /\.(csv|txt|list|tsv|xml|json)$/i.test(file.name);
  const [capture, labels] = files.toSorted((a, b) => isText(a) - isText(b) || b.size - a.size);
  return { capture, labels, isPair: Boolean(labels) && isText(labels) };
}

// One file that is dropped on an open dialog joins the one that is there, if they make a pair.
function withDropped({ capture, labels }, dropped) {
  if (!dropped.length) return {};
  if (dropped.length > 1 || !capture) return sorted(dropped);
  const both = sorted([capture, dropped[0]]);
  return both.isPair ? both : { capture: dropped[0], labels };
}

const theForm = () => draft("upload", { sensor: state.dialog.sensor, answers: true, meanings: "" });

export function offerUpload(files = []) {
  if (!may("feed")) return say("This token lacks the right to feed.", "alarm");
  if (state.dialog?.name !== "upload") {
    const { status } = contextOf(state.place, state.sensors);
    const dialog = { name: "upload", sensor: status && !status.live ? status.sensor : "replay" };
    update({ dialog, drafts: { ...state.drafts, upload: undefined } });
  }
  const form = theForm();
  form.set(withDropped(form.values, [...files]));
}

// A refused upload comes back as it was filled in, with the reason.
function offerAgain(values, error) {
  if (error.status === 400 && !state.dialog) {
    const dialog = { name: "upload", sensor: values.sensor, refusal: error.message };
    update({ dialog, drafts: { ...state.drafts, upload: values } });
  }
  throw error;
}

async function replay(values) {
  const { capture, labels, sensor, answers, meanings } = values;
  const body = new FormData();
  body.set("capture", capture);
  if (labels) body.set("labels", labels);
  body.set("answers", answers);
  body.set("label_map", meanings.replaceAll(/\s*;\s*/g, "\n"));
  update({ dialog: null });
  const [waiting, { view }] = [say(`Replaying ${capture.name}…`, "lasting"), state.place];
  const request = () =>
    send("POST", `/sensors/${sensor}/replays`, body).catch((error) => offerAgain(values, error));
  const done = await act("upload", request, {
    told: ({ connections }) =>
      `Replayed ${format.plural(connections, "connection")} into ${sensor}.`,
    about: `${capture.name} was not replayed.`,
  });
  dismiss(waiting);
  if (!done) return;
  // The first screen shows the run's warnings. Someone who has gone on to other work is left there.
  if ((!view || view === state.place.view) && !state.dialog)
    go({ view: null, item: null, run: null, page: null, search: null, sensor });
  else for (const text of done.warnings) say(format.sentence(text), "warning");
}

function listOf(file) {
  const transfer = new DataTransfer();
  if (file) transfer.items.add(file);
  return transfer.files;
}

export function render() {
  const form = theForm();
  const { capture, labels, sensor } = form.values;
  const file = (name) =>
    html`<input type="file" .files=${listOf(form.values[name])} @change=${({ target }) => form.set({ [name]: target.files[0] })} />`;
  const isNamed = SENSOR_NAME.test(sensor);
  return html`
    <form @submit=${submitted(() => replay(form.values))}>
      ${problem(state.dialog.refusal)}
      ${field("A capture, a log or a table", file("capture"))}
      ${field("Its labels, if it has any", file("labels"))}
      ${form.text("sensor", "Sensor", { most: 64 })}
      ${problem(!isNamed && "A sensor's name has letters, digits, dots, dashes and underscores.")}
      ${form.text("meanings", "What unclear labels mean, if the service asks", { hint: "ok=normal; todo=unlabelled" })}
      ${labels ? form.check("answers", "The labels answer the learner's questions") : nothing}
      <div class="row">
        ${button("Replay", null, { key: "upload", tone: "primary", right: "feed", disabled: !capture || !isNamed })}
        <button type="button" @click=${() => update({ dialog: null })}>Cancel</button>
      </div>
    </form>`;
}
