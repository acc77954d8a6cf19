// Replays a file that is dropped on the page, or chosen.

import { send } from "./api.js";
import * as format from "./format.js";
import { html } from "./html.js";
import { field, submitted } from "./widgets.js";

const dialog = () => document.querySelector("#upload");

function listOf(file) {
  const transfer = new DataTransfer();
  if (file) transfer.items.add(file);
  return transfer.files;
}

// Of two files, the one that is named as text, or else the smaller, is offered as the labels.
export function offerUpload(page, files = []) {
  const isText = (file) => /\.(csv|txt|list|tsv)$/i.test(file.name);
  const [capture, labels] = [...files].sort((a, b) => isText(a) - isText(b) || b.size - a.size);
  const fields = dialog().querySelector("form").elements;
  [fields.capture.files, fields.labels.files] = [listOf(capture), listOf(labels)];
  fields.sensor.value = page.status && !page.status.live ? page.status.sensor : "replay";
  dialog().showModal();
}

export function uploadDialog(page) {
  const upload = async ({ capture, labels, sensor, answers }) => {
    const body = new FormData();
    body.set("capture", capture);
    if (labels.name) body.set("labels", labels);
    body.set("answers", Boolean(answers));
    dialog().close();
    page.say(`Replaying ${capture.name}…`, "lasting");
    const told = (done) =>
      [`Replayed ${format.plural(done.connections, "connection")}`, ...done.warnings].join(". ");
    if (await page.act(told, send("POST", `/sensors/${sensor}/replays`, body)))
      page.choose({ sensor });
  };
  return html`
    <dialog id="upload" aria-label="Replay a capture">
      <form @submit=${submitted(upload)}>
        <h3>Replay a capture</h3>
        ${field("A capture, Zeek log or KDD-style table", html`<input name="capture" type="file" required />`)}
        ${field("Its labels, if it has any", html`<input name="labels" type="file" />`)}
        ${field("Sensor", html`<input name="sensor" required pattern="[A-Za-z0-9][A-Za-z0-9._\\-]{0,63}" />`)}
        <label class="check"><input name="answers" type="checkbox" checked /> The labels answer the learner's questions</label>
        <div class="row">
          <button class="primary">Replay</button>
          <button type="button" @click=${() => dialog().close()}>Cancel</button>
        </div>
      </form>
    </dialog>`;
}
